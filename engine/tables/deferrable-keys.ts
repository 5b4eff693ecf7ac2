// A DEFERRABLE unique key may be taken twice for a while, so its index is stored as a plain one. It is checked by
// locking the key and then counting its rows. Of two transactions with one key, the later to check sees the other's.
import type { Index, Table } from '../../catalog/schema/objects.ts';
import { columnAt, keyColumns } from '../../catalog/schema/objects.ts';
import { RowLock } from '../../storage/store/lock-modes.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { constraintQuery, sqlNames } from './constraint-queries.ts';
import { pick, TableLayout } from './layout.ts';
import { uniqueViolation } from './violations.ts';
import { WriteSet } from './write-set.ts';

export function* checkUnique(statement: Statement, oid: number, index: Index, rows: Batch): Task<void> {
  const table = statement.catalog.get(oid, 'table');
  const columns = keyColumns(index);
  const keyed = rows.filter((row) => index.nullsNotDistinct || !pick(row, columns).includes(null));
  const layout = TableLayout.of(statement.catalog, table);
  const locks = new WriteSet<null>(table);
  for (const row of keyed) locks.add(null, layout.reservationOf(index, row), 'reserve', RowLock.update);
  yield* locks.send(statement, { statement: statement.transaction.nextStatement() });

  const [name, names] = sqlNames(statement, table, columns);
  const types = columns.map((number) => columnAt(table, number).type);
  for (const row of keyed) {
    const values = pick(row, columns);
    const where = names
      .map((column, i) => (values[i] === null ? `${column} IS NULL` : `${column} = $${i + 1}`))
      .join(' AND ');
    // The row lock waits for a transaction that is removing the other row.
    const sql = `SELECT FROM ${name} WHERE ${where} LIMIT 2 FOR KEY SHARE`;
    if ((yield* constraintQuery(statement, table, sql, values, types)).length > 1)
      throw uniqueViolation(statement, table, index, row);
  }
}

export function queueUniqueCheck(statement: Statement, table: Table, index: Index, rows: Batch): void {
  if (rows.length === 0 || !index.constraint) return;
  const { deferred } = statement.transaction;
  const parked = deferred.park(statement, rows);
  deferred.add(statement, index.constraint, table.oid, (current) => checkUnique(current, table.oid, index, parked()));
}
