// LOCK TABLE. It holds off writers and lockers at each of the table's stores. Plain reads take no lock, so they go on.
import type { LockStmt } from 'libpg-query';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Relation } from '../../catalog/schema/objects.ts';
import { denied, hasPrivilege } from '../../catalog/schema/privileges.ts';
import { TableLock } from '../../storage/store/lock-modes.ts';
import type { Task } from '../../storage/stream.ts';
import { defineCommand } from '../commands/command.ts';
import type { Statement } from '../session/statement.ts';
import { beginStatement } from '../session/statement.ts';
import { allAs, nameOfRange } from '../sql/ast.ts';
import { requireRelation } from '../sql/ranges.ts';
import { StaleCatalog } from './stale-catalog.ts';
import { lockWhole } from './whole-table-locks.ts';

function checkMayLock(statement: Statement, relation: Relation, mode: TableLock): void {
  if (relation.kind === 'sequence')
    throw new SqlError(SqlState.wrongObjectType, `cannot lock relation "${relation.name}"`);
  const weak = mode === TableLock.rowExclusive ? (['INSERT'] as const) : [];
  const enough =
    mode === TableLock.accessShare ? (['SELECT'] as const) : ([...weak, 'UPDATE', 'DELETE', 'TRUNCATE'] as const);
  if (!enough.some((privilege) => hasPrivilege(statement, relation, privilege)))
    throw denied(`permission denied for table ${relation.name}`);
}

function* lockRelation(statement: Statement, relation: Relation, mode: TableLock, noWait: boolean): Task<void> {
  const { transaction, number, snapshot, catalog } = statement;
  const stores = relation.kind === 'table' ? relation.placement.fragments.map(({ store }) => store) : [];
  const lock = { statement: number, tables: [[relation.oid, stores] as const], mode, asOf: snapshot.timestamp, noWait };
  if (!(yield* lockWhole(transaction, lock)))
    throw new SqlError(SqlState.lockNotAvailable, `could not obtain lock on relation "${relation.name}"`);
  const parts = relation.kind === 'view' ? (relation.dependsOn ?? []).map(({ oid }) => catalog.find(oid)) : [];
  for (const part of new Set(parts))
    if (part?.kind === 'table' || part?.kind === 'view') yield* lockRelation(statement, part, mode, noWait);
}

function* lockAll(statement: Statement, { relations, mode, nowait = false }: LockStmt): Task<void> {
  for (const range of allAs(relations, 'RangeVar')) {
    const relation = requireRelation(statement, nameOfRange(range));
    checkMayLock(statement, relation, mode as TableLock);
    yield* lockRelation(statement, relation, mode as TableLock, nowait);
  }
}

defineCommand('LockStmt', {
  // It does not fix a REPEATABLE READ snapshot, so the first query sees all that committed before the lock was won.
  *onSession(session, node) {
    if (session.block === 'implicit' && !session.inBatch && !session.transaction.hasRead)
      throw new SqlError(SqlState.noActiveSqlTransaction, 'LOCK TABLE can only be used in transaction blocks');
    for (;;) {
      const statement = yield* beginStatement(session, 'latest');
      try {
        yield* lockAll(statement, node);
        return { tag: 'LOCK TABLE' };
      } catch (error) {
        if (!(error instanceof StaleCatalog)) throw error;
      } finally {
        statement.close();
      }
    }
  },
});
