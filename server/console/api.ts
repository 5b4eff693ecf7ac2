// What the page may ask. It learns everything about the cluster by SQL, with the rights of the role that logged in.
import type { IncomingMessage } from 'node:http';
import { invalidParameter, SqlError, SqlState } from '../../catalog/errors.ts';
import { denied } from '../../catalog/schema/privileges.ts';
import type { Node } from '../../engine/cluster/node.ts';
import { askLab } from '../lab/control.ts';
import type { ClientPolicy } from '../pgwire/admission.ts';
import { LARGE_STATEMENT } from '../pgwire/large-statements.ts';
import { json, type Routes } from './http.ts';
import { Logins } from './logins.ts';
import { isServing } from './monitoring.ts';
import type { Identity } from './protocol.ts';
import { runQuery } from './statements.ts';
import { Visit } from './visit.ts';

type Fields = Readonly<Record<string, unknown>>;

const [SHOWN_ROWS, MAX_ROWS] = [1000, 100_000];
const LAB_COMMANDS = ['status', 'add', 'kill', 'start', 'pause', 'resume', 'isolate', 'heal', 'link'];

/** A browser sends JSON to another site only if that site agrees, and this one never does. */
async function fieldsOf(request: IncomingMessage): Promise<Fields> {
  const { origin, host, 'sec-fetch-site': site, 'content-type': type, 'content-length': length } = request.headers;
  if (site ? site !== 'same-origin' : origin && origin.replace(/^https?:\/\//, '') !== host)
    throw denied('requests from other sites are refused');
  if (type?.split(';')[0] !== 'application/json' || !length)
    throw invalidParameter('the body must be JSON of a stated length');
  if (Number(length) > LARGE_STATEMENT)
    throw new SqlError(SqlState.programLimitExceeded, `the console takes at most ${LARGE_STATEMENT / 1024} kB at once`);
  try {
    return { ...JSON.parse(Buffer.concat(await request.toArray()).toString()) };
  } catch {
    throw invalidParameter('the body is not valid JSON');
  }
}

function text(fields: Fields, name: string, fallback?: string): string {
  const value = fields[name] ?? fallback;
  if (typeof value !== 'string') throw invalidParameter(`"${name}" must be a string`);
  return value;
}

function count(fields: Fields, name: string, fallback: number, most: number): number {
  const value = fields[name] ?? fallback;
  if (typeof value !== 'number' || !Number.isInteger(value) || value < 0 || value > most)
    throw invalidParameter(`"${name}" must be a whole number up to ${most}`);
  return value;
}

export class Api {
  readonly #logins: Logins;
  readonly #running = new Map<Visit, Promise<unknown>>();

  constructor(
    private readonly node: Node,
    private readonly policy: ClientPolicy,
    /** Set if the node is one of a lab's. */
    private readonly labFolder: string | undefined,
  ) {
    this.#logins = new Logins(node, policy);
  }

  get routes(): Routes {
    const post = (handle: (request: IncomingMessage, fields: Fields) => unknown) => async (request: IncomingMessage) =>
      json((await handle(request, await fieldsOf(request))) ?? {});
    return {
      'POST /api/login': post((_, fields) => this.#logIn(fields)),
      'POST /api/logout': post((request) => this.#logins.close(request)),
      'POST /api/identity': post((request) => this.#identify(request)),
      'POST /api/query': post((request, fields) => this.#query(request, fields)),
      ...(this.labFolder && { 'POST /api/lab': post((request, fields) => this.#askLab(request, fields)) }),
    };
  }

  /** Lets commits that are under way finish, and rolls back the rest. */
  async close(): Promise<void> {
    const reason = new SqlError(SqlState.adminShutdown, 'terminating connection due to administrator command');
    for (const visit of this.#running.keys()) visit.end(reason);
    await Promise.all(this.#running.values());
  }

  async #logIn(fields: Fields) {
    const database = text(fields, 'database', 'postgres');
    return { token: await this.#logins.open(text(fields, 'user'), text(fields, 'password'), database) };
  }

  /** A fault must be curable even when it has stopped the cluster, so the last known catalog will then do. */
  #checkEvenIfStopped(request: IncomingMessage) {
    return this.#logins.check(request, () => isServing(this.node));
  }

  async #identify(request: IncomingMessage): Promise<Identity> {
    const { role, database } = await this.#checkEvenIfStopped(request);
    return { user: role.name, database, node: this.node.name, mayCauseFaults: !!this.labFolder && !!role.superuser };
  }

  async #query(request: IncomingMessage, fields: Fields) {
    const login = await this.#logins.check(request);
    const { explain } = fields;
    if (explain !== undefined && explain !== 'plan' && explain !== 'analyze')
      throw invalidParameter('"explain" must be "plan" or "analyze"');
    const [sql, maxRows] = [text(fields, 'sql'), count(fields, 'maxRows', SHOWN_ROWS, MAX_ROWS)];
    const visit = new Visit(this.node, this.policy, login, request.socket);
    const outcome = runQuery(visit, { sql, explain, maxRows, partial: fields.partial === true });
    this.#running.set(visit, outcome);
    return outcome.finally(() => this.#running.delete(visit));
  }

  async #askLab(request: IncomingMessage, fields: Fields) {
    const { role } = await this.#checkEvenIfStopped(request);
    if (!role.superuser) throw denied('must be a superuser to control the lab');
    const command = text(fields, 'command');
    if (!LAB_COMMANDS.includes(command)) throw invalidParameter(`the lab's commands are ${LAB_COMMANDS.join(', ')}`);
    const shape = {
      delayMs: count(fields, 'delay', 0, 65_535),
      megabitsPerSecond: count(fields, 'bandwidth', 0, 65_535) || undefined,
    };
    const args = [text(fields, 'node', ''), text(fields, 'other', ''), shape];
    return { message: await askLab(this.labFolder as string, command, args) };
  }
}
