// Tables that are colocated have the same fragments, and so change them together.
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { generationOf, withImage } from '../../catalog/schema/image.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import type { Fragment, IndexStorage, NodeName, Placement, StoreId } from '../../catalog/schema/placement.ts';
import type { Task } from '../../storage/stream.ts';
import { sendHeartbeat } from '../cluster/heartbeat.ts';
import type { Node } from '../cluster/node.ts';
import { parseStoreId } from '../cluster/replication/store-record.ts';
import { newOid } from '../commands/catalog-changes.ts';
import { needsGuard, type Spread, spreadOf } from '../commands/storage-options.ts';
import type { Statement } from '../session/statement.ts';
import { treeName } from '../tables/layout.ts';
import type { Relocation } from './relocate.ts';

/** The first table's options say where all of them may be. */
export type Group = readonly [Table, ...Table[]];

export function groupsOf(catalog: Catalog): Group[] {
  const groups = new Map<string, Table[]>();
  for (const table of catalog.all('table')) {
    const { colocation, fragments } = table.placement;
    const key = `${colocation ?? table.oid} ${fragments.map(({ id, store }) => `${id}:${store}`)}`;
    const group = groups.get(key) ?? [];
    groups.set(key, group);
    if (colocation === undefined) group.unshift(table);
    else group.push(table);
  }
  return [...groups.values()] as unknown as Group[];
}

export const groupOf = (catalog: Catalog, table: Table): Group =>
  catalog.derive(groupsOf).find((group) => group.some(({ oid }) => oid === table.oid)) ?? [table];

export const homeOf = (store: StoreId): NodeName => parseStoreId(store).home[0] as NodeName;

export const spreadOfGroup = (node: Node, [first]: Group): Spread => spreadOf(node, first.options);

export const rowsIn = (node: Node, table: Table, { id, store }: Fragment): number =>
  node.estimatedRows(store, treeName(table.placement.rows, id));

export async function refreshRowCounts(node: Node): Promise<void> {
  const others = node.map.nodeNames().filter((name) => name !== node.name && node.peers.isUp(name));
  await Promise.allSettled(others.map((name) => sendHeartbeat(node, name)));
}

/** Makes fragments under ids that the group has never used, since old snapshots may still read the earlier trees. */
export function fragmentMaker([{ placement }]: Group): (number: number, store: StoreId) => Fragment {
  let id = generationOf(placement.fragments);
  return (number, store) => ({ id: ++id, number, store });
}

/** The group with other fragments. A unique index that comes to span several of them gets its guard. */
export function* withFragments(
  statement: Statement,
  group: Group,
  fragments: readonly Fragment[],
  bounds?: Extract<Placement['distribution'], { kind: 'range' }>['bounds'],
): Task<Relocation[]> {
  const relocations: Relocation[] = [];
  for (const old of group) {
    const { placement } = old;
    const indexes: Record<number, IndexStorage> = { ...placement.indexes };
    for (const index of old.indexes) {
      if (needsGuard(index, placement.distribution) && placement.fragments.length === 1 && fragments.length > 1)
        indexes[index.oid] = { ...indexes[index.oid], guard: yield* newOid(statement) };
    }
    const next = withImage({ ...old, placement: { ...placement, indexes } }, { fragments, bounds });
    relocations.push({ old, next });
  }
  return relocations;
}
