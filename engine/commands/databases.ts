import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { ownEntry } from '../../catalog/own-entry.ts';
import { publicSchema } from '../../catalog/schema/builtins.ts';
import type { Database, Oid } from '../../catalog/schema/objects.ts';
import { requireRole } from '../../catalog/schema/privileges.ts';
import { parseBoolean } from '../../catalog/settings.ts';
import { sleep } from '../../storage/host.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { changedSettings, requireDatabase } from '../access/roles.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { clusterActivity, signalBackend } from '../session/activity.ts';
import { Sessions } from '../session/sessions.ts';
import type { Statement } from '../session/statement.ts';
import { type Ast, optionsOf } from '../sql/ast.ts';
import { createObject, newOid, replaceObject } from './catalog-changes.ts';
import { defineDdl, refuseInBlock } from './command.ts';
import { dropObjects } from './drop.ts';

/** Options that ask for what every database has anyway. */
const ACCEPTED: Readonly<Record<string, RegExp>> = {
  encoding: /^(utf-?8|unicode|6)$/i,
  template: /^template[01]$/,
  locale: /^(C|POSIX)$/,
  lc_collate: /^(C|POSIX)$/,
  lc_ctype: /^(C|POSIX)$/,
  locale_provider: /^libc$/,
  tablespace: /^pg_default$/,
  strategy: /^(wal_log|file_copy)$/i,
};

function withOptions(statement: Statement, database: Database, options: readonly Ast[] | undefined): Database {
  const changes = optionsOf(options).map(([option, value]): Partial<Database> => {
    if (option === 'owner') return { owner: requireRole(statement.catalog, value).oid };
    if (option === 'connection_limit') return { connectionLimit: Number(value) };
    if (option === 'allow_connections') return { refusesConnections: !parseBoolean(value) };
    if (option === 'is_template') return { isTemplate: parseBoolean(value) };
    if (ownEntry(ACCEPTED, option)?.test(value)) return {};
    throw unsupported(`a database with ${option} = ${value}`);
  });
  return Object.assign({}, database, ...changes);
}

defineDdl('CreatedbStmt', 'CREATE DATABASE', function* (statement, { dbname: name = '', options }) {
  refuseInBlock(statement, 'CREATE DATABASE');
  const oid = yield* newOid(statement);
  yield* createObject(
    statement,
    withOptions(statement, { kind: 'database', oid, name, parent: 0, owner: statement.user }, options),
  );
  yield* createObject(statement, publicSchema(yield* newOid(statement), oid));
});

defineDdl('AlterDatabaseStmt', 'ALTER DATABASE', (statement, { dbname, options }) =>
  replaceObject(statement, withOptions(statement, requireDatabase(statement, dbname), options)),
);

defineDdl('AlterDatabaseSetStmt', 'ALTER DATABASE', (statement, { dbname, setstmt = {} }) => {
  const database = requireDatabase(statement, dbname);
  return replaceObject(statement, { ...database, settings: changedSettings(statement, setstmt, database.settings) });
});

const isInUse = defineProcedure('database.isInUse', (node, database: Oid) =>
  [...node.service(Sessions).values()].some((session) => session.database === database),
);

/** As PostgreSQL does, it gives sessions that are just closing a few seconds. */
function* awaitNoSessions({ node }: Statement, oid: Oid, name: string): Task<void> {
  const deadline = node.host.clock.monotonicMs() + 5000;
  for (const peer of node.map.nodeNames()) {
    while (node.peers.isUp(peer) && (yield* wait(node.call(peer, isInUse, oid)))) {
      if (node.host.clock.monotonicMs() > deadline)
        throw new SqlError(SqlState.objectInUse, `database "${name}" is being accessed by other users`);
      yield* wait(sleep(node.host.clock, 10));
    }
  }
}

defineDdl('DropdbStmt', 'DROP DATABASE', function* (statement, { dbname: name = '', missing_ok, options }) {
  refuseInBlock(statement, 'DROP DATABASE');
  const database = statement.catalog.named('database', 0, name);
  if (!database) {
    if (missing_ok) return statement.notice(`database "${name}" does not exist, skipping`);
    throw new SqlError(SqlState.invalidCatalogName, `database "${name}" does not exist`);
  }
  if (database.oid === statement.database)
    throw new SqlError(SqlState.objectInUse, 'cannot drop the currently open database');
  for (const session of options ? yield* wait(clusterActivity(statement.node)) : [])
    if (session.database === database.oid) yield* signalBackend(statement, session.id, true);
  yield* awaitNoSessions(statement, database.oid, name);
  yield* dropObjects(statement, [database], true);
});
