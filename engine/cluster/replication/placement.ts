// Brings stores into being, and says when they are where they should be.
import { must } from '../../../catalog/errors.ts';
import type { NodeName, StoreId } from '../../../catalog/schema/placement.ts';
import { type Task, wait } from '../../../storage/stream.ts';
import { placementWaits } from '../../routines/await-placement.ts';
import type { ClusterMap } from '../cluster-map.ts';
import { update } from '../coordinator.ts';
import type { Node } from '../node.ts';
import { canRebuild, groupOfStore, isGroupWhole, planSeats, seatsIn, updateGroup } from '../parity/group.ts';
import {
  isServed,
  isServedWhole,
  newRecord,
  parityOf,
  parseStoreId,
  type Roster,
  type StoreRecord,
  wantedNodes,
} from './store-record.ts';

const NEW_STORE_MS = 15_000;
const POLL_MS = 250;

/** Chained declustering: the copies of what is at `position` are on the nodes that follow it. */
export const chainAt = (nodes: readonly NodeName[], position: number, copies: number): NodeName[] =>
  Array.from({ length: copies }, (_, step) => nodes[(position + step) % nodes.length] as NodeName);

/** Whether each live node that is wanted is in sync, and, once they all are, no other is. */
function isSettled(map: ClusterMap, { wanted, inSync }: Roster): boolean {
  const live = wanted.filter((name) => map.isAlive(name));
  return live.every((name) => inSync.includes(name)) && (live.length < wanted.length || inSync.length === live.length);
}

/** A lost node counts as due to be replaced if there is a spare for it. */
function isInPlaceWithParity(map: ClusterMap, store: StoreId, record: StoreRecord): boolean {
  const group = must(groupOfStore(store));
  const { own, parity } = seatsIn(planSeats(map, group, map.groups.get(group.id), 0), group);
  const holders = record.reigns.length === 0 ? [...own, ...parity] : record.inSync;
  if (!isServedWhole(map, record)) return !holders.some((name) => map.isAlive(name)) && !canRebuild(map, store);
  const { wanted, inSync } = parityOf(record);
  // Those that are no longer wanted stay for as long as any member needs them.
  const counted = isGroupWhole(map, group) ? inSync : inSync.filter((name) => wanted.includes(name));
  return (
    String([record.wanted, wanted]) === String([own, parity]) &&
    own.every((name) => name === record.primary || !map.isAlive(name)) &&
    isSettled(map, record) &&
    isSettled(map, { wanted, inSync: counted })
  );
}

/** Whether each live node that should have a copy has one, no other does, and the preferred one is the primary. */
function isInPlace(node: Node, store: StoreId): boolean {
  const { map } = node;
  const record = map.stores.get(store);
  if (!record) return false;
  if (!node.lease) return node.stores.has(store) || node.copies.refusalFor(store).final;
  if (groupOfStore(store)) return isInPlaceWithParity(map, store, record);
  const wanted = wantedNodes(map, store, record, node.rebuildAfterMs);
  const live = wanted.filter((name) => map.isAlive(name));
  const hasSource = record.reigns.length === 0 || record.inSync.some((name) => map.isAlive(name));
  if (live.length === 0 || !hasSource) return true;
  return record.primary === live[0] && isServed(map, record) && isSettled(map, { wanted, inSync: record.inSync });
}

async function firstRecordOf(node: Node, store: StoreId): Promise<StoreRecord> {
  const group = groupOfStore(store);
  if (!group) return newRecord(parseStoreId(store).home);
  const { own, parity } = seatsIn(await updateGroup(node, group, 0), group);
  return { ...newRecord(own), parity: { wanted: parity, inSync: [] } };
}

/** Makes the stores that do not exist yet, and gives their backups time to join before anything is written. */
export function* ensureStores(node: Node, stores: readonly StoreId[]): Task<void> {
  const missing = [...new Set(stores)].filter((store) => !node.map.stores.get(store)?.reigns.length);
  if (missing.length === 0) return;
  for (const store of missing) {
    const fresh = yield* wait(firstRecordOf(node, store));
    yield* wait(update<StoreRecord>(node.options.coordinator, `stores/${store}`, (record = fresh) => record));
  }
  yield* wait(node.map.changed.until(() => missing.every((store) => isInPlace(node, store)), NEW_STORE_MS));
}

export function* awaitStoresInPlace(node: Node): Task<void> {
  while (![...node.map.stores.keys()].every((store) => isInPlace(node, store))) yield node.map.changed.next(POLL_MS);
}

placementWaits.push(({ node }) => awaitStoresInPlace(node));
