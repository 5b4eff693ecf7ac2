// The queries that constraints run on their own behalf.
import { must } from '../../catalog/errors.ts';
import { columnAt, type Table } from '../../catalog/schema/objects.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import type { Row, TypeId } from '../../catalog/types/type.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';

/** A table and some of its columns, as SQL text. */
export const sqlNames = ({ catalog }: Statement, table: Table, columns: readonly number[]): [string, string[]] => [
  `${quoteIdentifier(must(catalog.find(table.parent)).name)}.${quoteIdentifier(table.name)}`,
  columns.map((number) => quoteIdentifier(columnAt(table, number).name)),
];

/** Runs with the rights of the table's owner, and sees rows that committed after the transaction's snapshot too. */
export function* constraintQuery(
  statement: Statement,
  table: Table,
  sql: string,
  values: Row,
  types: readonly TypeId[],
): Task<Batch> {
  const { session } = statement;
  const { definer } = session;
  session.definer = table.owner;
  try {
    return yield* statement.query(sql, values, types, 'latest');
  } finally {
    session.definer = definer;
  }
}
