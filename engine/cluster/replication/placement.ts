// Brings stores into being, and says when they are where they should be.
import type { NodeName, StoreId } from '../../../catalog/schema/placement.ts';
import { type Task, wait } from '../../../storage/stream.ts';
import { placementWaits } from '../../routines/await-placement.ts';
import { update } from '../coordinator.ts';
import type { Node } from '../node.ts';
import { newRecord, parseStoreId, type StoreRecord, wantedNodes } from './store-record.ts';

const NEW_STORE_MS = 15_000;
const POLL_MS = 250;

/** Chained declustering: the copies of what is at `position` are on the nodes that follow it. */
export const chainAt = (nodes: readonly NodeName[], position: number, copies: number): NodeName[] =>
  Array.from({ length: copies }, (_, step) => nodes[(position + step) % nodes.length] as NodeName);

/** Whether each live node that should have a copy has one, no other does, and the preferred one is the primary. */
export function isInPlace(node: Node, store: StoreId): boolean {
  const { map } = node;
  const record = map.stores.get(store);
  if (!record) return false;
  if (!node.lease) return node.stores.has(store) || node.copies.refusalFor(store).final;
  const wanted = wantedNodes(map, store, record, node.rebuildAfterMs);
  const live = wanted.filter((name) => map.isAlive(name));
  const hasSource = record.reigns.length === 0 || record.inSync.some((name) => map.isAlive(name));
  if (live.length === 0 || !hasSource) return true;
  return (
    record.primary === live[0] &&
    record.term === map.terms.get(record.primary) &&
    live.every((name) => record.inSync.includes(name)) &&
    (live.length < wanted.length || record.inSync.length === live.length)
  );
}

/** Makes the stores that do not exist yet, and gives their backups time to join before anything is written. */
export function* ensureStores(node: Node, stores: readonly StoreId[]): Task<void> {
  const missing = [...new Set(stores)].filter((store) => !node.map.stores.get(store)?.reigns.length);
  if (missing.length === 0) return;
  for (const store of missing) {
    const fresh = newRecord(parseStoreId(store).home);
    yield* wait(update<StoreRecord>(node.options.coordinator, `stores/${store}`, (record = fresh) => record));
  }
  yield* wait(node.map.changed.until(() => missing.every((store) => isInPlace(node, store)), NEW_STORE_MS));
}

export function* awaitStoresInPlace(node: Node): Task<void> {
  while (![...node.map.stores.keys()].every((store) => isInPlace(node, store))) yield node.map.changed.next(POLL_MS);
}

placementWaits.push(({ node }) => awaitStoresInPlace(node));
