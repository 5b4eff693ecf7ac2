// All that `--http-port` adds to a node. Nothing in this folder is loaded without the flag.
import { readFile } from 'node:fs/promises';
import type { Node } from '../../engine/cluster/node.ts';
import { type ClientFlags, clientPolicy } from '../cli/client-policy.ts';
import { Api } from './api.ts';
import { HttpListener, type Routes } from './http.ts';
import { monitoringRoutes } from './monitoring.ts';

/** The build puts the page beside the bundle. */
const asset = (name: string, type: string) => async () => ({
  type,
  body: await readFile(new URL(`./console/${name}`, import.meta.url)),
});

const PAGE: Routes = {
  'GET /': asset('index.html', 'text/html'),
  'GET /main.js': asset('main.js', 'text/javascript'),
  'GET /style.css': asset('style.css', 'text/css'),
  'GET /icon.svg': asset('icon.svg', 'image/svg+xml'),
};

export async function openConsole(flags: ClientFlags, host: string, port: number) {
  const listener = new HttpListener(flags);
  await listener.listen(host, port);
  let api: Api | undefined;
  return {
    port: listener.port,
    serve(node: Node): void {
      api = new Api(node, clientPolicy(flags), process.env.SKERRY_LAB_FOLDER);
      listener.serve(node, { ...PAGE, ...monitoringRoutes(node), ...api.routes });
    },
    async close(): Promise<void> {
      listener.close();
      await api?.close();
    },
  };
}
