// A node's background work.
import { SqlError } from '../../catalog/errors.ts';
import { SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { nextTurn, sleep } from '../../storage/host.ts';
import type { Store } from '../../storage/store/store.ts';
import { runTask } from '../../storage/stream.ts';
import { unusedTrees } from '../growth/store-images.ts';
import { recoverTransactions } from '../transactions/two-phase.ts';
import { advanceHorizon, sendHeartbeat } from './heartbeat.ts';
import type { Node } from './node.ts';

const SETTLE_MS = 50;
const HEARTBEAT_MS = 250;
const VERSIONS_PER_TURN = 1024;
const CHECKPOINT_BYTES = 32 * 2 ** 20;
const CHECKPOINT_MS = 30_000;

/** Runs `work` again `intervalMs` after each run ends, until the node stops. */
export function repeat(node: Node, intervalMs: number, work: () => Promise<void> | void, goOn = () => true): void {
  const run = async () => {
    if (node.stopped || !goOn()) return;
    try {
      await work();
    } catch (error) {
      // A peer that is down, or a store that has failed, is reported where it is found, and is tried again.
      if (!(error instanceof SqlError)) node.host.log.error({ err: error }, 'background work failed');
    }
    node.host.clock.after(intervalMs, run);
  };
  node.host.clock.after(intervalMs, run);
}

/** Those who call it while `work` is under way share that run. */
export function oneAtATime<T>(work: () => Promise<T>): () => Promise<T> {
  let running: Promise<T> | undefined;
  return () => {
    running ??= work().finally(() => {
      running = undefined;
    });
    return running;
  };
}

const starters: ((node: Node) => void)[] = [];

/** For a feature that has background work of its own. */
export const onNodeStart = (start: (node: Node) => void): void => void starters.push(start);

export function startUpkeep(node: Node): void {
  for (const start of starters) start(node);
  const greeted = new Set([node.name]);
  repeat(node, SETTLE_MS, () => {
    advanceHorizon(node);
    for (const peer of node.map.nodes.keys()) {
      if (!greeted.has(peer)) repeat(node, HEARTBEAT_MS, () => sendHeartbeat(node, peer));
      greeted.add(peer);
    }
  });
  repeat(node, HEARTBEAT_MS, () => node.peers.closeSilent());
}

/** The background work of one copy of a store, for as long as that is open. */
export function keepUp(node: Node, store: Store, isOpen: () => boolean): void {
  const every = (intervalMs: number, work: () => Promise<void> | void) => repeat(node, intervalMs, work, isOpen);
  every(SETTLE_MS, () => settle(node, store));
  const recover = recoverTransactions(node, store);
  every(HEARTBEAT_MS, () => (node.stores.get(store.id) === store ? recover() : undefined));
  every(CHECKPOINT_MS, () => (store.bytesSinceCheckpoint > 0 ? store.checkpoint() : undefined));
  if (store.id !== SYSTEM_STORE) every(1000, dropUnusedTrees(node, store));
}

async function settle(node: Node, store: Store): Promise<void> {
  const { clock } = node.host;
  for (let { uses } = store.trees; ; ) {
    const start = clock.monotonicMs();
    if (!store.settle(node.snapshots.horizon, VERSIONS_PER_TURN)) break;
    // Clients get as much time as this took. With only a turn, each of their statements would wait out a whole step.
    const givesWay = store.trees.uses !== uses && store.settler.canWait;
    uses = store.trees.uses;
    await (givesWay ? sleep(clock, clock.monotonicMs() - start) : nextTurn(clock));
  }
  if (store.bytesSinceCheckpoint > CHECKPOINT_BYTES) await store.checkpoint();
}

/**
 * A tree that no table has was dropped, rewritten, split or rolled back. Its rows reach the base only below
 * the horizon, where the catalog is known, so a tree that is merely new still has entries in the delta, and stays.
 */
function dropUnusedTrees(node: Node, store: Store): () => Promise<void> {
  let earlier = new Set<string>();
  let unusedAsOf = 0;
  return async () => {
    const { catalog, catalogAsOf, horizon } = node.snapshots;
    if (horizon < unusedAsOf || catalog.version === 0) return;
    const unused = runTask(unusedTrees(store.trees, catalog, horizon));
    // It had to wait for a split that is committing, and more may have reached the base meanwhile.
    if (unused instanceof Promise) return void (await unused);
    for (const name of unused) if (earlier.has(name)) store.dropTree(name);
    earlier = new Set(unused.filter((name) => !store.trees.deltas.get(name)?.size));
    unusedAsOf = catalogAsOf;
  };
}
