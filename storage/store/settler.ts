import type { Row } from '../../catalog/types/type.ts';
import type { Delta } from './delta.ts';
import type { LogPosition } from './log.ts';
import type { StoreTransaction } from './transaction.ts';
import type { Key, Timestamp, TreeSpec } from './tree.ts';
import type { Trees } from './trees.ts';

interface BaseChanges {
  spec: TreeSpec;
  readonly keys: Key[];
  readonly rows: Row[];
  readonly removed: Key[];
  growth: number;
}

/** Moves committed versions from the delta to the base, once no snapshot can tell the difference. */
export class Settler {
  /** In order of commit here, which is close to timestamp order. */
  readonly #queue = new Set<StoreTransaction>();
  /** How many versions of the first transaction are done. */
  #done = 0;

  constructor(private readonly trees: Trees) {}

  add(transaction: StoreTransaction): void {
    this.#queue.add(transaction);
    // Only committed rows may shape the base: a column that was added and rolled back could return as another type.
    for (const { entry, row } of transaction.versions) {
      if (row && row.length >= entry.delta.spec.columns.length)
        entry.delta.spec = transaction.specs.get(entry.delta) as TreeSpec;
    }
  }

  /** The first log record that the base still lacks. */
  get oldestLogged(): LogPosition {
    let oldest = Infinity;
    for (const { logged } of this.#queue) oldest = Math.min(oldest, logged ?? Infinity);
    return oldest;
  }

  /** Settles up to `limit` versions, and returns how many it did. */
  settle(horizon: Timestamp, limit: number): number {
    const byTree = new Map<Delta, BaseChanges>();
    let count = 0;
    for (const transaction of this.#queue) {
      if (transaction.timestamp > horizon) break;
      this.trees.timestamp = Math.max(this.trees.timestamp, horizon);
      for (const { entry, growth } of transaction.versions.slice(this.#done, this.#done + limit - count)) {
        const { delta } = entry;
        const changes = byTree.get(delta) ?? { spec: delta.spec, keys: [], rows: [], removed: [], growth: 0 };
        byTree.set(delta, changes);
        changes.growth += growth;
        // A hot row's many versions settle as one write: later visits find nothing left.
        const version = entry.detachSettled(horizon);
        if (version?.row) {
          changes.keys.push(entry.key);
          changes.rows.push(version.row);
        } else if (version) changes.removed.push(entry.key);
        delta.removeIfEmpty(entry);
        this.#done++;
        count++;
      }
      if (this.#done < transaction.versions.length) break;
      transaction.versions = [];
      this.#queue.delete(transaction);
      this.#done = 0;
    }
    for (const [delta, changes] of byTree) this.#write(delta, changes);
    return count;
  }

  #write(delta: Delta, { spec, keys, rows, removed, growth }: BaseChanges): void {
    const { base } = this.trees;
    const table = base.tableFor(spec);
    if (rows.length > 0) table.put(spec, keys, rows);
    if (removed.length > 0) table.remove(removed);
    base.rowCounts.set(spec.name, (base.rowCounts.get(spec.name) ?? 0) + growth);
    delta.growth -= growth;
  }
}
