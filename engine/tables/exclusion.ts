// EXCLUDE constraints. Those who write a table take turns, and each then looks for conflicts among all rows so far.

import { SqlError, SqlState } from '../../catalog/errors.ts';
import { columnAt, type Index, liveColumns, type Table } from '../../catalog/schema/objects.ts';
import { ROW_ID, SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { quoteIdentifier, sqlNameOf } from '../../catalog/schema/quote.ts';
import { arrayOf, arrayType } from '../../catalog/types/array.ts';
import { tid } from '../../catalog/types/system.ts';
import type { Row, TypeId } from '../../catalog/types/type.ts';
import { TableLock } from '../../storage/store/lock-modes.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { withSchemas } from '../sql/parse.ts';
import { constraintQuery } from './constraint-queries.ts';

/** Whether any row of `others`, which is SQL for some rows with the table's columns, clashes with a stored one. */
function* clashes(
  statement: Statement,
  table: Table,
  index: Index,
  others: string,
  values: Row,
  types: readonly TypeId[],
): Task<boolean> {
  const { keys, predicate, excludes = [] } = index;
  yield* statement.transaction.lock(SYSTEM_STORE, statement.number, {
    table: index.oid,
    mode: TableLock.exclusive,
    asOf: statement.snapshot.timestamp,
  });
  const terms = keys.map(
    ({ column, expression }, i) =>
      `${expression ? withSchemas(expression.text) : quoteIdentifier(columnAt(table, column).name)} AS k${i}`,
  );
  const condition = predicate ? withSchemas(predicate) : 'true';
  const side = (rows: string) => `(SELECT ctid AS id, ${terms} FROM ${rows} WHERE ${condition})`;
  const clash = excludes.map((operator, i) => `a.k${i} ${operator} b.k${i}`).join(' AND ');
  const pairs = `${side(`(${others}) ${quoteIdentifier(table.name)}`)} a, ${side(sqlNameOf(statement, table))} b`;
  const sql = `SELECT FROM ${pairs} WHERE a.id IS DISTINCT FROM b.id AND ${clash} LIMIT 1`;
  return (yield* constraintQuery(statement, table, sql, values, types)).length > 0;
}

export function* checkExclusion(statement: Statement, table: Table, index: Index, rows: Batch): Task<void> {
  const written = `SELECT ctid, * FROM ${sqlNameOf(statement, table)} WHERE ctid = ANY ($1)`;
  const ids = arrayOf(rows.map((row) => row[ROW_ID] ?? null));
  if (!(yield* clashes(statement, table, index, written, [ids], [arrayType(tid).oid]))) return;
  const message = `conflicting key value violates exclusion constraint "${index.name}"`;
  throw new SqlError(SqlState.exclusionViolation, message, { table: table.name, constraint: index.name });
}

/** For a row that has not been inserted yet. */
export function isExcluded(statement: Statement, table: Table, index: Index, row: Row): Task<boolean> {
  const columns = [{ name: 'ctid', number: ROW_ID, type: tid.oid }, ...liveColumns(table)];
  const proposed = `SELECT ${columns.map(({ name }, i) => `$${i + 1} AS ${quoteIdentifier(name)}`)}`;
  return clashes(
    statement,
    table,
    index,
    proposed,
    columns.map(({ number }) => row[number] ?? null),
    columns.map(({ type }) => type),
  );
}

export function queueExclusionChecks(statement: Statement, table: Table, rows: Batch): void {
  for (const index of table.indexes) {
    if (index.excludes && index.constraint && rows.length > 0)
      statement.transaction.deferred.add(statement, index.constraint, table.oid, (current) =>
        checkExclusion(current, table, index, rows),
      );
  }
}
