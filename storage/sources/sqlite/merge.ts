import type { ColumnDescription, TableDescription } from '../description.ts';
import { commonColumn } from './column-types.ts';

function mergeTwo(a: TableDescription, b: TableDescription): TableDescription {
  // A table that cannot be read in one file fails only the queries that need that file.
  if (a.problem || b.problem) return a.problem ? b : a;
  const columns = new Map<string, ColumnDescription>();
  const inBoth = new Set<string>();
  for (const column of [...a.columns, ...b.columns]) {
    const other = columns.get(column.name);
    if (other) inBoth.add(column.name);
    columns.set(column.name, other ? commonColumn(other, column) : column);
  }
  return {
    ...a,
    columns: [...columns.values()].map((column) => (inBoth.has(column.name) ? column : { ...column, notNull: false })),
    rows: a.rows + b.rows,
  };
}

/** The tables of many files as one set of tables, with tables and columns matched by name. */
export function mergeTables(tables: Iterable<TableDescription>): TableDescription[] {
  const merged = new Map<string, TableDescription>();
  for (const table of tables) {
    const other = merged.get(table.name);
    merged.set(table.name, other ? mergeTwo(other, table) : table);
  }
  return [...merged.values()];
}
