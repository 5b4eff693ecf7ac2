// A relation as the names of a query see it.

import type { Alias } from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { displayName, findInSchemas, type QualifiedName } from '../../catalog/schema/names.ts';
import { liveColumns, type Relation } from '../../catalog/schema/objects.ts';
import { int8, oid } from '../../catalog/types/integer.ts';
import { tid, xid } from '../../catalog/types/system.ts';
import { type ColumnRef, constant } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { stringsOf } from './ast.ts';
import type { Binder } from './binder.ts';
import type { Range } from './scope.ts';

export function requireRelation(env: Env, name: QualifiedName, location?: number): Relation {
  const found = findInSchemas(env, 'relation', name) as Relation | undefined;
  if (!found)
    throw new SqlError(SqlState.undefinedTable, `relation "${displayName(name)}" does not exist`, { location });
  if (found.name !== name.name)
    throw new SqlError(SqlState.wrongObjectType, `"${name.name}" is an index`, { location });
  return found;
}

/** A range over a relation's rows. */
export function rangeOver(
  binder: Binder,
  relation: Relation,
  alias = relation.name,
): Range & { row: readonly ColumnRef[] } {
  const row = [
    binder.newColumn({ type: int8.oid }),
    ...relation.columns.map((column) => binder.newColumn(column, column.name, alias)),
  ];
  const columns = liveColumns(relation).map(({ name, number }) => ({
    name,
    value: must(row[number]),
    origin: { table: relation.oid, column: number },
  }));
  const rowType = relation.kind === 'systemTable' || relation.kind === 'foreignTable' ? undefined : relation.oid;
  const system = [
    { name: 'ctid', value: { ...must(row[0]), type: tid.oid, name: 'ctid', qualifier: alias } },
    { name: 'tableoid', value: constant(oid.oid, relation.oid) },
  ];
  // Tools ask which of the catalog's rows are newer than their last look. All count as of its last change.
  const ofCatalog = () => [
    ...system.slice(1),
    { name: 'xmin', value: constant(xid.oid, binder.catalog.version % 2 ** 32) },
  ];
  const hidden = relation.kind === 'table' ? system : relation.kind === 'systemTable' ? ofCatalog() : undefined;
  return { alias, columns, hidden, relation, row, rowType };
}

export const scanOf = (relation: Relation, alias: string, row: readonly ColumnRef[]): Plan => ({
  kind: 'scan',
  relation: relation.oid,
  alias,
  columns: row.map((column, number) => ({ column, number })),
});

export function renamed(range: Range, alias: Alias | undefined): Range {
  if (!alias) return range;
  const names = stringsOf(alias.colnames);
  if (names.length > range.columns.length) {
    const message = `table "${alias.aliasname}" has ${range.columns.length} columns available but ${names.length} columns specified`;
    throw new SqlError(SqlState.invalidColumnReference, message);
  }
  return {
    ...range,
    alias: alias.aliasname,
    columns: range.columns.map((column, i) => ({ ...column, name: names[i] ?? column.name })),
  };
}
