// EXCLUDE constraints. Those who write a table take turns, and each then looks for conflicts among all rows so far.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { columnAt, type Index, type Table } from '../../catalog/schema/objects.ts';
import { ROW_ID, SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { quoteIdentifier, sqlNameOf } from '../../catalog/schema/quote.ts';
import { arrayOf, arrayType } from '../../catalog/types/array.ts';
import { tid } from '../../catalog/types/system.ts';
import { TableLock } from '../../storage/store/lock-modes.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';

export function* checkExclusion(statement: Statement, table: Table, index: Index, rows: Batch): Task<void> {
  const { keys, predicate = 'true', excludes = [] } = index;
  const { session, transaction } = statement;
  yield* transaction.lock(SYSTEM_STORE, statement.number, {
    table: index.oid,
    mode: TableLock.exclusive,
    asOf: statement.snapshot.timestamp,
  });
  const values = keys.map(
    ({ column, expression }, i) => `${expression?.text ?? quoteIdentifier(columnAt(table, column).name)} AS k${i}`,
  );
  const side = `(SELECT ctid AS id, ${values} FROM ${sqlNameOf(statement, table)} WHERE ${predicate})`;
  const clash = excludes.map((operator, i) => `a.k${i} ${operator} b.k${i}`).join(' AND ');
  const sql = `SELECT FROM ${side} a, ${side} b WHERE a.id = ANY ($1) AND a.id <> b.id AND ${clash} LIMIT 1`;
  const ids = arrayOf(rows.map((row) => row[ROW_ID] ?? null));
  const { definer } = session;
  session.definer = table.owner;
  try {
    if ((yield* statement.query(sql, [ids], [arrayType(tid).oid], 'latest')).length === 0) return;
  } finally {
    session.definer = definer;
  }
  const message = `conflicting key value violates exclusion constraint "${index.name}"`;
  throw new SqlError(SqlState.exclusionViolation, message, { table: table.name, constraint: index.name });
}

export function queueExclusionChecks(statement: Statement, table: Table, rows: Batch): void {
  for (const index of table.indexes) {
    if (index.excludes && index.constraint && rows.length > 0)
      statement.transaction.deferred.add(statement, index.constraint, table.oid, (current) =>
        checkExclusion(current, table, index, rows),
      );
  }
}
