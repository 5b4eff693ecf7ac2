import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { publicSchema } from '../../catalog/schema/builtins.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { sleep } from '../../storage/host.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { Sessions } from '../session/sessions.ts';
import type { Statement } from '../session/statement.ts';
import { optionsOf } from '../sql/ast.ts';
import { createObject, newOid } from './catalog-changes.ts';
import { defineDdl } from './command.ts';
import { dropObjects } from './drop.ts';

/** Options that ask for what every database has anyway. */
const ACCEPTED: Readonly<Record<string, RegExp>> = {
  encoding: /^(utf-?8|unicode)$/i,
  template: /^template[01]$/,
  locale: /^(C|POSIX)$/,
  lc_collate: /^(C|POSIX)$/,
  lc_ctype: /^(C|POSIX)$/,
};

export function refuseInBlock({ session }: Statement, command: string): void {
  if (session.block === 'implicit' && !session.inBatch) return;
  throw new SqlError(SqlState.activeSqlTransaction, `${command} cannot run inside a transaction block`);
}

defineDdl('CreatedbStmt', 'CREATE DATABASE', function* (statement, { dbname: name = '', options }) {
  refuseInBlock(statement, 'CREATE DATABASE');
  for (const [option, value] of optionsOf(options)) {
    if (!ACCEPTED[option]?.test(value)) throw unsupported(`CREATE DATABASE with ${option} = ${value}`);
  }
  const [oid, owner] = [yield* newOid(statement), statement.user];
  yield* createObject(statement, { kind: 'database', oid, name, parent: 0, owner });
  yield* createObject(statement, publicSchema(yield* newOid(statement), oid));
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

defineDdl('DropdbStmt', 'DROP DATABASE', function* (statement, { dbname: name = '', missing_ok }) {
  refuseInBlock(statement, 'DROP DATABASE');
  const database = statement.catalog.named('database', 0, name);
  if (!database) {
    if (missing_ok) return statement.notice(`database "${name}" does not exist, skipping`);
    throw new SqlError(SqlState.invalidCatalogName, `database "${name}" does not exist`);
  }
  if (database.oid === statement.database)
    throw new SqlError(SqlState.objectInUse, 'cannot drop the currently open database');
  yield* awaitNoSessions(statement, database.oid, name);
  yield* dropObjects(statement, [database], true);
});
