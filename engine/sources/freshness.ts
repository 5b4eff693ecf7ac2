// Before a statement reads attached files, and when a name is unknown, the nodes that hold them are asked to look again.

import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { ForeignTable, Server } from '../../catalog/schema/foreign.ts';
import { liveColumns, type Oid } from '../../catalog/schema/objects.ts';
import { describeType } from '../../catalog/types/type.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { declareProcedure } from '../cluster/procedure.ts';
import { isReachable } from '../cluster/reachable.ts';
import type { Profile } from '../partial/profile.ts';
import type { Statement } from '../session/statement.ts';
import { StaleCatalog } from '../transactions/stale-catalog.ts';
import { locationsOf, serversIn } from './servers.ts';

export function widenedColumns({ catalog }: Pick<Statement, 'catalog'>, table: ForeignTable): string[] {
  return liveColumns(table).flatMap(({ name, type, typmod, note }) =>
    note
      ? `column "${name}" of "${table.name}" is attached as ${describeType(catalog.type(type), typmod)}: ${note}`
      : [],
  );
}

/** A statement goes on with the definitions that it has, sooner than wait longer for new ones. */
const MAX_DELAY_MS = 5000;

/** Gives the catalog's version after the last change that the server's files caused. */
export const follow = declareProcedure<[server: Oid, thorough: boolean], number>('source.follow');

/** Whether the files have changed the definitions since the statement read them. */
function* isOvertaken(statement: Statement, servers: readonly Server[], thorough = false): Task<boolean> {
  const { node, catalog, transaction } = statement;
  // A transaction that holds locks on definitions, or on the file, would only wait for itself.
  if (transaction.isolation !== 'read committed' || transaction.outside || catalog !== statement.snapshot.catalog)
    return false;
  if (node.lease?.held === false) return false;
  const places = servers.flatMap((server) =>
    locationsOf(server).map((place) => ({ server: server.oid, target: place.node })),
  );
  const asked = places
    .filter(({ target }) => isReachable(node, target))
    .map(({ server, target }) => (async () => node.call(target, follow, [server, thorough]))().catch(() => 0));
  if (asked.length === 0) return false;
  let cancel = () => {};
  const late = new Promise<number[]>((resolve) => {
    cancel = node.host.clock.after(MAX_DELAY_MS, () => resolve([]));
  });
  const versions = yield* wait(Promise.race([Promise.all(asked), late]).finally(cancel));
  return versions.some((version) => version > catalog.version);
}

/** An unknown table or column may be one that a file has just gained. If so, the statement should start again. */
export function* hasGainedName(statement: Statement, error: unknown): Task<boolean> {
  const isUnknown =
    error instanceof SqlError && (error.code === SqlState.undefinedTable || error.code === SqlState.undefinedColumn);
  if (!isUnknown || !(yield* isOvertaken(statement, serversIn(statement), true))) return false;
  statement.transaction.rollBackTo(statement.number);
  return true;
}

const told = new WeakMap<Statement['session'], Set<string>>();

/** Also tells each session once of the columns whose types are not the declared ones. */
export function* beforeReading(statement: Statement, { tables, written, readsCatalog }: Profile): Task<void> {
  const { catalog, session } = statement;
  const foreign = [...tables, ...written.map((oid) => catalog.find(oid))].filter(
    (table) => table?.kind === 'foreignTable',
  );
  const servers = readsCatalog
    ? serversIn(statement)
    : [...new Set(foreign.map(({ server }) => catalog.get(server, 'server')))];
  if (yield* isOvertaken(statement, servers)) throw new StaleCatalog();
  for (const remark of foreign.flatMap((table) => widenedColumns(statement, table))) {
    const known = told.get(session) ?? new Set();
    if (!known.has(remark)) statement.notice(remark);
    told.set(session, known.add(remark));
  }
}
