// From the id of a storage to the table or index that it holds.
import type { Catalog } from './catalog.ts';
import { defineGrouping } from './grouping.ts';
import type { Index, Table } from './objects.ts';
import { rowStorages, type StorageId } from './placement.ts';

interface Owner {
  readonly table: Table;
  /** Absent for the table's rows. */
  readonly index?: Index;
}

const byStorage = defineGrouping<Owner>((table) => {
  if (table.kind !== 'table') return [];
  const owned = rowStorages(table.placement).map((id): [StorageId, Owner] => [id, { table }]);
  for (const [oid, { entries, guard }] of Object.entries(table.placement.indexes)) {
    const index = table.indexes.find((candidate) => candidate.oid === Number(oid));
    for (const id of [entries, guard]) if (id !== undefined) owned.push([id, { table, index }]);
  }
  return owned;
});

export const ownerOfStorage = (catalog: Catalog, storage: StorageId): Owner | undefined =>
  catalog.group(byStorage, storage).at(-1);
