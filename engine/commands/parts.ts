// Copies of definitions with one part changed.
import { columnsOf, membersOf, type PartList } from '../../catalog/schema/dependencies.ts';
import type { CatalogObject, Column, Oid } from '../../catalog/schema/objects.ts';

export const withColumn = <T extends CatalogObject>(object: T, number: number, fields: Partial<Column>): T => ({
  ...object,
  columns: columnsOf(object).map((column) => (column.number === number ? { ...column, ...fields } : column)),
});

/** Checks are tested, and triggers fired, in order of name. */
export const byName = <T extends { readonly name: string }>(items: readonly T[]): T[] =>
  items.toSorted((a, b) => (a.name < b.name ? -1 : 1));

export function withMember<T extends CatalogObject>(object: T, list: PartList, id: Oid, fields: object): T {
  const members = membersOf(object, list).map((member) => (member.oid === id ? { ...member, ...fields } : member));
  return { ...object, [list]: list === 'checks' || list === 'triggers' ? byName(members) : members };
}

export const withoutMember = <T extends CatalogObject>(object: T, list: PartList, id: Oid): T => ({
  ...object,
  [list]: membersOf(object, list).filter(({ oid }) => oid !== id),
});
