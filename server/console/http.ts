// The HTTP port: its socket, its headers and its refusals. What it serves is a table of routes.
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { SqlState } from '../../catalog/errors.ts';
import { asSqlError } from '../../engine/cluster/channel.ts';
import type { Node } from '../../engine/cluster/node.ts';
import type { ClientFlags } from '../cli/client-policy.ts';
import { UsageError } from '../cli/data-folder.ts';

export interface Reply {
  readonly status?: number;
  readonly type: string;
  readonly body: string | Buffer;
}

/** By method and path, such as `GET /health`. */
export type Routes = Readonly<Record<string, (request: http.IncomingMessage) => Reply | Promise<Reply>>>;

export const json = (value: unknown, status = 200): Reply => ({
  status,
  type: 'application/json',
  body: JSON.stringify(value),
});

const HEADERS = {
  'Content-Security-Policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; '),
  'Cross-Origin-Resource-Policy': 'same-origin',
  'X-Content-Type-Options': 'nosniff',
  'Cache-Control': 'no-store',
};

/** By SQLSTATE, or else by its class. */
const STATUSES: Readonly<Record<string, number>> = {
  [SqlState.insufficientPrivilege]: 403,
  [SqlState.programLimitExceeded]: 413,
  28: 401,
  53: 503,
  57: 503,
  58: 503,
  XX: 500,
};

async function answer(node: Node, routes: Routes, request: http.IncomingMessage): Promise<Reply> {
  const method = request.method === 'HEAD' ? 'GET' : request.method;
  const route = routes[`${method} ${request.url?.split('?')[0]}`];
  try {
    return route ? await route(request) : json({ error: { message: 'there is no such page' } }, 404);
  } catch (thrown) {
    const { code, message } = asSqlError(node.host, thrown);
    return json({ error: { code, message } }, STATUSES[code] ?? STATUSES[code.slice(0, 2)] ?? 400);
  }
}

/** It is bound before the node starts, and answers 503 until `serve`. With a certificate, it speaks only HTTPS. */
export class HttpListener {
  readonly #server: http.Server;
  #answer = async (_: http.IncomingMessage) => json({ status: 'starting' }, 503);

  constructor({ tlsCert, tlsKey, maxConnections }: ClientFlags) {
    this.#server =
      tlsCert && tlsKey
        ? https.createServer({ cert: fs.readFileSync(tlsCert), key: fs.readFileSync(tlsKey) })
        : http.createServer();
    this.#server.maxConnections = Math.max(maxConnections, 100);
    this.#server.on('request', async (request, response) => {
      const { status = 200, type, body } = await this.#answer(request);
      response.writeHead(status, { ...HEADERS, 'Content-Type': `${type}; charset=utf-8` }).end(body);
    });
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  async listen(host: string, port: number): Promise<void> {
    await once(this.#server.listen({ host, port }), 'listening').catch((error) => {
      if (error.code !== 'EADDRINUSE') throw error;
      throw new UsageError(
        `port ${port} on ${host} is in use: stop what is using it, or choose another with --http-port`,
      );
    });
  }

  serve(node: Node, routes: Routes): void {
    this.#answer = (request) => answer(node, routes, request);
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }
}
