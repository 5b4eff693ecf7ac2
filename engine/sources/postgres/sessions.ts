// Connections to PostgreSQL servers: a node's pools, a statement's snapshot, and a transaction that writes.

import type { Env } from '../../../catalog/env.ts';
import { SqlError, SqlState } from '../../../catalog/errors.ts';
import type { Options, Server } from '../../../catalog/schema/foreign.ts';
import { PostgresPool, PostgresSession } from '../../../storage/sources/postgres/connection.ts';
import { writePostgres } from '../../../storage/sources/postgres/rows.ts';
import type { WriteRequest } from '../../../storage/sources/query.ts';
import { Unavailable } from '../../../storage/sources/unavailable.ts';
import type { Node } from '../../cluster/node.ts';
import type { Statement } from '../../session/statement.ts';
import { SourceAccess } from '../access.ts';
import { sourceTimeout } from '../servers.ts';
import { SourceTransaction } from '../transaction.ts';
import type { Writer } from '../wrapper.ts';

/** The server's options with those of the role's user mapping. */
function connectionOptions({ catalog, user }: Env, server: Server): Options {
  const role = catalog.get(user, 'role');
  const mapping = [user, 0].map((oid) => server.mappings.find(({ role }) => role === oid)).find(Boolean);
  if (!mapping) throw new SqlError(SqlState.undefinedObject, `user mapping not found for "${role.name}"`);
  return { user: role.name, ...server.options, ...mapping.options };
}

class Pools {
  readonly #pools = new Map<string, PostgresPool>();

  constructor(private readonly node: Node) {}

  of(name: string, options: Options): PostgresPool {
    const key = JSON.stringify([name, options]);
    const pool = this.#pools.get(key) ?? new PostgresPool(name, options, this.node.host.clock);
    this.#pools.set(key, pool);
    return pool;
  }
}

export const poolFor = (statement: Statement, server: Server): PostgresPool =>
  statement.node.service(Pools).of(server.name, connectionOptions(statement, server));

const beginSession = (statement: Statement, server: Server, mode: string) =>
  new PostgresSession(poolFor(statement, server), `BEGIN ISOLATION LEVEL ${mode};`, sourceTimeout(statement));

export class ServerWriter implements Writer {
  readonly session: PostgresSession;
  readonly begun = Promise.resolve();

  constructor(statement: Statement, server: Server) {
    this.session = beginSession(statement, server, statement.transaction.isolation);
  }

  enter(statement: Statement): void {
    this.session.timeoutMs = sourceTimeout(statement);
  }

  leavesDoubt = (error: unknown) => error instanceof Unavailable;
  write = (request: WriteRequest) => writePostgres(this.session, request);
  savepoint = (number: number) => this.session.query(`SAVEPOINT s${number}`);
  rollBackTo = (savepoint: number) => this.session.query(`ROLLBACK TO s${savepoint}`);
  /** The SELECT fails if the remote transaction has, where COMMIT alone would roll back and say nothing. */
  commit = () => this.session.query('SELECT; COMMIT');
  release = () => this.session.release();
}

/** A transaction that has written to the server reads it the same way, and so sees its own writes. */
export function sessionFor(statement: Statement, server: Server): PostgresSession {
  const writer = SourceTransaction.joinedBy(statement, server)?.writer;
  if (writer instanceof ServerWriter) return writer.session;
  const begin = () => beginSession(statement, server, 'REPEATABLE READ, READ ONLY');
  return SourceAccess.of(statement).hold(`session on ${server.oid}`, begin);
}
