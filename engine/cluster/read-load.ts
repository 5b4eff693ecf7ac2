import type { NodeName, StoreId } from '../../catalog/schema/placement.ts';
import type { Node } from './node.ts';

/**
 * Chained declustering: with a node gone, the one `d` steps after it, in a run of `L` live nodes, serves d/L of its
 * own reads and leaves the rest to its backup. Each survivor then has the same load.
 */
export function ownShare(ring: readonly NodeName[], node: NodeName, isAlive: (node: NodeName) => boolean): number {
  const at = ring.indexOf(node);
  if (at < 0 || ring.every(isAlive)) return 1;
  const liveRun = (direction: number) => {
    let steps = 0;
    while (isAlive(ring.at((at + direction * (steps + 1)) % ring.length) as NodeName)) steps++;
    return steps;
  };
  const steps = liveRun(-1) + 1;
  return steps / (steps + liveRun(1));
}

/** How many long reads each node is serving, and so where the next should go. */
export class ReadLoad {
  /** By the node that serves them: the reads that this node has under way. */
  readonly own = new Map<NodeName, number>();
  /** The same for each other node, as its last heartbeat told. */
  readonly reported = new Map<NodeName, ReadonlyMap<NodeName, number>>();
  readonly #owedToBackup = new Map<StoreId, number>();

  constructor(private readonly node: Node) {}

  count(target: NodeName, change: number): void {
    this.own.set(target, (this.own.get(target) ?? 0) + change);
  }

  /** A backup costs a call to the primary, and its caches are colder, so it must have much less to do. */
  choose(store: StoreId): NodeName {
    const { map, peers } = this.node;
    const primary = map.primaryOf(store);
    const [backup] = (map.stores.get(store)?.inSync ?? [])
      .filter((name) => name !== primary && peers.isUp(name))
      .sort((a, b) => this.#loadOf(a) - this.#loadOf(b));
    if (backup === undefined || !peers.isUp(primary)) return primary;
    const share = ownShare(map.workingNodes(), primary, (name) => map.isAlive(name));
    if (share === 1) return 2 * this.#loadOf(backup) + 2 < this.#loadOf(primary) ? backup : primary;
    const owed = (this.#owedToBackup.get(store) ?? 0) + 1 - share;
    this.#owedToBackup.set(store, owed % 1);
    return owed >= 1 ? backup : primary;
  }

  #loadOf(target: NodeName): number {
    let load = this.own.get(target) ?? 0;
    for (const [reader, counts] of this.reported) if (this.node.peers.isUp(reader)) load += counts.get(target) ?? 0;
    return load;
  }
}
