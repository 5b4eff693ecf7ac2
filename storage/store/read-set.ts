// What a SERIALIZABLE transaction has read in one store. It may commit only if none of that changed between its
// snapshot and its commit timestamp: it then behaves as if it had run whole at that timestamp.
import type { Oid } from '../../catalog/schema/objects.ts';
import type { Delta, Entry } from './delta.ts';
import { Merge } from './spill/merge.ts';
import type { StoreTransaction } from './transaction.ts';
import type { Key, KeyRange, Timestamp } from './tree.ts';

/** Past this many, a tree counts as read whole. That bounds memory, and can only add failures. */
const MAX_READS_PER_TREE = 20_000;

interface TreeReads {
  readonly keys: Set<Key>;
  readonly ranges: KeyRange[];
}

export class ReadSet {
  readonly tables = new Set<Oid>();
  readonly #trees = new Map<string, TreeReads | 'whole'>();

  constructor(
    private readonly reader: StoreTransaction,
    readonly snapshot: Timestamp,
  ) {}

  addKey(tree: string, key: Key): void {
    this.#readsOf(tree)?.keys.add(key);
  }

  addRange(tree: string, range: KeyRange): void {
    this.#readsOf(tree)?.ranges.push(range);
  }

  /** A writer that is not yet pending will get a later timestamp, so it does not count. */
  isStale(deltas: ReadonlyMap<string, Delta>, commit: Timestamp): boolean {
    for (const [tree, reads] of this.#trees) {
      const delta = deltas.get(tree);
      if (!delta?.size) continue;
      const { keys, ranges } = reads === 'whole' ? { keys: [], ranges: [{}] } : reads;
      for (const key of keys)
        if (this.#changed(delta.find(key), commit) || this.#changedInRuns(delta, { low: key, high: key }, commit))
          return true;
      for (const range of ranges) {
        if (delta.within(range, false, Infinity).some((entry) => this.#changed(entry, commit))) return true;
        if (this.#changedInRuns(delta, range, commit)) return true;
      }
    }
    return false;
  }

  #intervenes(owner: StoreTransaction, commit: Timestamp): boolean {
    if (owner === this.reader || owner.state === 'active' || owner.timestamp > commit) return false;
    return owner.state === 'pending' || owner.timestamp > this.snapshot;
  }

  #changed(entry: Entry | undefined, commit: Timestamp): boolean {
    for (let version = entry?.newest; version && version.owner.rank > this.snapshot; version = version.previous)
      if (this.#intervenes(version.owner, commit)) return true;
    return false;
  }

  #changedInRuns(delta: Delta, range: KeyRange, commit: Timestamp): boolean {
    if (delta.runs.length === 0) return false;
    const runs = delta.runs.filter(
      ({ locks, owner, maxStamp }) => !locks && (owner ? this.#intervenes(owner, commit) : maxStamp > this.snapshot),
    );
    for (const merge = new Merge(runs, range); merge.top; merge.advance()) {
      const { run, block, index } = merge.top;
      if (run.rankOf(block.stamp(index)) > this.snapshot) return true;
    }
    return false;
  }

  #readsOf(tree: string): TreeReads | undefined {
    const reads = this.#trees.get(tree) ?? { keys: new Set(), ranges: [] };
    const whole = reads === 'whole' || reads.keys.size + reads.ranges.length >= MAX_READS_PER_TREE;
    this.#trees.set(tree, whole ? 'whole' : reads);
    return whole ? undefined : reads;
  }
}
