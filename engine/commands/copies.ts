// Carries parts of one table over to another whose columns have the same names, for LIKE and for partitions.

import { must } from '../../catalog/errors.ts';
import type { Dependency } from '../../catalog/schema/definitions.ts';
import { columnsOf } from '../../catalog/schema/dependencies.ts';
import type { CatalogObject, Check, Column, Index, Table } from '../../catalog/schema/objects.ts';
import type { Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { newOid } from './catalog-changes.ts';
import { checkConstraintName, withIndex } from './constraints.ts';
import { requireColumn } from './object-kinds.ts';

/** The number in `to` of a column of `from`. */
export const numberIn = (from: CatalogObject, to: Table, number: number): number =>
  number < 0 ? number : requireColumn(to, must(columnsOf(from)[number - 1]).name).number;

export const copiedDependencies = (
  from: CatalogObject,
  to: Table,
  all?: readonly Dependency[],
): Dependency[] | undefined =>
  all?.map((on) => (on.oid === from.oid && on.column ? { oid: to.oid, column: numberIn(from, to, on.column) } : on));

export function copiedColumn(from: CatalogObject, to: Table, column: Column): Column {
  const { name, type, typmod, notNull, collation, generated } = column;
  const [number, dependsOn] = [numberIn(from, to, column.number), copiedDependencies(from, to, column.dependsOn)];
  return { number, name, type, typmod, notNull, collation, generated, default: column.default, dependsOn };
}

export function* copiedCheck(statement: Statement, from: Table, to: Table, check: Check): Task<Check> {
  checkConstraintName(to, check.name);
  const dependsOn = copiedDependencies(from, to, check.dependsOn);
  return { ...check, oid: yield* newOid(statement), dependsOn, inheritedFrom: undefined };
}

export function copiedIndex(from: Table, to: Table, index: Index): Index {
  return {
    ...index,
    keys: index.keys.map((key) => ({ ...key, column: numberIn(from, to, key.column) })),
    include: index.include?.map((number) => numberIn(from, to, number)),
    dependsOn: copiedDependencies(from, to, index.dependsOn),
  };
}

export const withCopiedIndex = (
  statement: Statement,
  from: Table,
  to: Table,
  index: Index,
  inheritedFrom?: number,
): Task<Table> => withIndex(statement, to, { ...copiedIndex(from, to, index), name: undefined, inheritedFrom });
