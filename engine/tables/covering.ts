// An index entry's key spells its columns' values, and the entry holds its row's key. A query that wants no others
// need not fetch the row.
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { ROW_ID, type StorageId } from '../../catalog/schema/placement.ts';
import { integerKey, KeyReader, textKey } from '../../catalog/types/key.ts';
import type { Row, TypeId, Value } from '../../catalog/types/type.ts';
import { isIntegerKey, typeOfColumn } from './layout.ts';

/** Other types' keys lose something, such as a numeric's scale, or are not worth reading back. */
function isSpelledOut(catalog: Catalog, oid: TypeId): boolean {
  const { order, storage } = catalog.type(oid);
  const key: unknown = order?.key;
  return storage === 'text' ? key === textKey : key === integerKey && (storage === 'integer' || storage === 'bigint');
}

/** For each leading part of a key, where its value goes among `wanted`, or -1. It ends with the last that is wanted. */
function placesOf(catalog: Catalog, table: Table, columns: readonly number[], wanted: readonly number[]): number[] {
  const end = columns.findIndex((number) => number < 0 || !isSpelledOut(catalog, typeOfColumn(table, number)));
  const places = columns.slice(0, end < 0 ? undefined : end).map((number) => wanted.indexOf(number));
  return places.slice(0, places.findLastIndex((place) => place >= 0) + 1);
}

function fill(row: Value[], places: readonly number[], key: string): void {
  const reader = new KeyReader(key);
  for (const place of places) {
    const value = reader.next();
    if (place >= 0) row[place] = value;
  }
}

/** Makes the wanted columns from an entry, which is its row's key and then its own. Undefined if it lacks some. */
export function coveringOf(
  catalog: Catalog,
  table: Table,
  entries: StorageId,
  wanted: readonly number[],
): ((entry: Row) => Value[]) | undefined {
  const { indexes, rowKey } = table.placement;
  const index = table.indexes.find(({ oid }) => indexes[oid]?.entries === entries);
  // A row's id is wanted by those who write or lock it, and they must see the row itself.
  if (!index || wanted.includes(ROW_ID)) return undefined;
  const columns = index.keys.map(({ column }) => column);
  if (!wanted.every((number) => columns.includes(number) || rowKey.includes(number))) return undefined;
  const [inKey, inRowKey] = [placesOf(catalog, table, columns, wanted), placesOf(catalog, table, rowKey, wanted)];
  if (!wanted.every((_, place) => inKey.includes(place) || inRowKey.includes(place))) return undefined;
  const isInteger = isIntegerKey(rowKey.map((number) => typeOfColumn(table, number)));
  const blank: Value[] = wanted.map(() => null);
  return (entry) => {
    const row = blank.slice();
    fill(row, inKey, entry[1] as string);
    if (!isInteger) fill(row, inRowKey, entry[0] as string);
    else if (inRowKey.length > 0) row[inRowKey[0] as number] = entry[0] as Value;
    return row;
  };
}
