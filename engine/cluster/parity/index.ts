// Parity's background work, and its part in skerry.await_placement.
import type { Catalog } from '../../../catalog/schema/catalog.ts';
import { type StoreId, SYSTEM_STORE } from '../../../catalog/schema/placement.ts';
import { nextTurn, sleep } from '../../../storage/host.ts';
import type { Timestamp } from '../../../storage/store/tree.ts';
import { wait } from '../../../storage/stream.ts';
import { placementWaits } from '../../routines/await-placement.ts';
import { defineProcedure } from '../procedure.ts';
import { ROUND_MS } from '../replication/crew.ts';
import { awaitStoresInPlace } from '../replication/placement.ts';
import { isServedWhole } from '../replication/store-record.ts';
import { onNodeStart, repeat } from '../upkeep.ts';
import { tryCall } from './blocks.ts';
import { groupOfStore, planSeats, updateGroup } from './group.ts';
import { Heir } from './heir.ts';
import { Holdings } from './holding.ts';
import { autoParity } from './option.ts';

/** A group with a node gone has one loss fewer to spare, so it waits only about as long as a restart takes. */
const SEAT_MS = 10_000;
/** How long the horizon is given to pass the latest commits. An old snapshot can hold it back for ever. */
const HORIZON_MS = 1500;
const POLL_MS = 25;
const VERSIONS_PER_TURN = 1024;

/** By group: the fragments of its largest table. */
function sizesOfGroups(catalog: Catalog): Map<string, number> {
  const sizes = new Map<string, number>();
  for (const { fragments } of catalog.all('table').map(({ placement }) => placement)) {
    for (const store of new Set(fragments.map(({ store }) => store))) {
      const id = groupOfStore(store)?.id;
      if (id !== undefined) sizes.set(id, Math.max(sizes.get(id) ?? 0, fragments.length));
    }
  }
  return sizes;
}

/** Runs on the system store's primary alone, so that one node's view of who is alive decides. */
const planGroups = defineProcedure('parity.plan', async (node, _: null) => {
  const { map, authority, rebuildAfterMs } = node;
  const patienceMs = Math.min(SEAT_MS, rebuildAfterMs);
  const groups = [...map.stores.keys()].flatMap((store) => groupOfStore(store) ?? []);
  const planned = [];
  for (const [id, group] of authority ? new Map(groups.map((group) => [group.id, group])) : []) {
    const fragments = node.snapshots.catalog.derive(sizesOfGroups).get(id) ?? 0;
    const m = group.isAuto ? autoParity(group.data.length, fragments) : group.m;
    const old = map.groups.get(id);
    const isRight = JSON.stringify(old) === JSON.stringify(planSeats(map, group, old, patienceMs, m));
    const { homes } = old && isRight ? old : await updateGroup(node, group, patienceMs, m);
    planned.push([id, homes.length] as const);
  }
  return planned;
});

/** Has parity encode the commits up to a time, so that their log need not be kept. */
const encodeStore = defineProcedure('parity.encode', async (node, [id, upTo]: [StoreId, Timestamp]) => {
  const { clock } = node.host;
  const { store, coded } = node.copies.of(id);
  if (!store || !coded) return;
  const deadline = clock.monotonicMs() + HORIZON_MS;
  while (node.snapshots.horizon < Math.min(upTo, store.latestCommit) && clock.monotonicMs() < deadline)
    await sleep(clock, POLL_MS);
  const horizon = Math.min(upTo, node.snapshots.horizon);
  // Nothing settles while a checkpoint is under way, and settling a large commit begins some.
  for (let more = true; more && !store.trees.failure; await nextTurn(clock)) {
    if (store.changeBase(() => true)) more = store.settle(horizon, VERSIONS_PER_TURN);
    else await store.checkpoint();
  }
  await store.checkpoint();
});

onNodeStart((node) => {
  if (!node.lease) return;
  repeat(node, ROUND_MS, async () => void (node.serves(SYSTEM_STORE) && (await planGroups.run(node, null))));
  repeat(node, 4 * ROUND_MS, () => node.service(Holdings).eraseSurplus());
  void (async () => {
    for (; !node.stopped; await node.map.changed.next(ROUND_MS)) node.service(Heir).review();
  })();
});

placementWaits.push(function* ({ node, snapshot }) {
  const { map } = node;
  const stores = [...map.stores.keys()].filter((store) => groupOfStore(store));
  if (!node.lease || stores.length === 0) return;
  const planned = yield* wait(node.callStore(SYSTEM_STORE, planGroups, null));
  while (planned.some(([id, homes]) => (map.groups.get(id)?.homes.length ?? 0) < homes)) yield map.changed.next();
  yield* awaitStoresInPlace(node);
  const encode = async (store: StoreId) => {
    const record = map.stores.get(store);
    if (record && isServedWhole(map, record))
      await tryCall(node, record.primary, encodeStore, [store, snapshot.timestamp]);
  };
  yield* wait(Promise.all(stores.map(encode)));
});
