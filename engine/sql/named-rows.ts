// The rows that a WITH query's name stands for.

import type { CommonTableExpr } from 'libpg-query';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { ColumnRef } from '../algebra/expression.ts';
import { stringsOf } from './ast.ts';
import type { NamedColumn, Scope } from './scope.ts';
import type { BoundQuery } from './targets.ts';

/** What a name in FROM stands for. Only their names reach the `hidden` columns, and `*` does not. */
export type NamedRows = (location?: number) => BoundQuery & { readonly hidden?: readonly NamedColumn[] };

/** Finds a WITH query by its name. */
export type WithQueries = (name: string) => NamedRows | undefined;

export function withColumnNames(node: CommonTableExpr, query: BoundQuery): BoundQuery {
  const names = stringsOf(node.aliascolnames);
  if (names.length > query.columns.length) {
    const message = `WITH query "${node.ctename}" has ${query.columns.length} columns available but ${names.length} columns specified`;
    throw new SqlError(SqlState.invalidColumnReference, message, { location: node.location });
  }
  return { ...query, columns: query.columns.map((column, i) => ({ ...column, name: names[i] ?? column.name })) };
}

/** A scan of the rows that are kept under `id`. */
export function scanOfKept(
  { binder }: Scope,
  id: number,
  name: string,
  { columns }: Pick<BoundQuery, 'columns'>,
  outer: readonly ColumnRef[] = [],
  isRecursive = false,
): BoundQuery {
  const own = columns.map((output) => ({ ...output, column: binder.newColumn(output.column, output.name, name) }));
  return {
    plan: { kind: 'cteScan', id, name, columns: own.map(({ column }) => column), outer, isRecursive },
    columns: own,
  };
}
