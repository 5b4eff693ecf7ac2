import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Base } from './base.ts';
import { Delta } from './delta.ts';
import type { Timestamp, TreeSpec } from './tree.ts';

/** A store's contents: the base as of `timestamp`, and each tree's changes since. */
export class Trees {
  readonly deltas = new Map<string, Delta>();
  timestamp: Timestamp;
  /** Set once the store can no longer vouch for its contents, or has closed. */
  failure: SqlError | undefined;

  constructor(readonly base: Base) {
    this.timestamp = base.recovered.timestamp;
  }

  deltaFor(spec: TreeSpec): Delta {
    let delta = this.deltas.get(spec.name);
    if (!delta) {
      delta = new Delta(spec);
      this.deltas.set(spec.name, delta);
    }
    return delta;
  }

  /** Must hold in the same synchronous step as each read. */
  checkReadable(snapshot: Timestamp): void {
    if (this.failure) throw this.failure;
    if (snapshot < this.timestamp) throw new SqlError(SqlState.snapshotTooOld, 'snapshot too old');
  }

  names(): Set<string> {
    return new Set([...this.base.rowCounts.keys(), ...this.deltas.keys()]);
  }

  estimatedRows(name: string): number {
    return Math.max(0, (this.base.rowCounts.get(name) ?? 0) + (this.deltas.get(name)?.growth ?? 0));
  }
}
