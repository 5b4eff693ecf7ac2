import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Base } from './base.ts';
import { Delta } from './delta.ts';
import type { ReadSet } from './read-set.ts';
import type { ReadView, Timestamp, TransactionId } from './tree.ts';

/** A store's contents: the base as of `timestamp`, and each tree's changes since. */
export class Trees {
  readonly deltas = new Map<string, Delta>();
  /** What each SERIALIZABLE transaction has read. */
  readonly readers = new Map<TransactionId, ReadSet>();
  timestamp: Timestamp;
  /** Rises with each step of a read or write, so that background work can tell when it is in the way. */
  uses = 0;
  /** Set once the store can no longer vouch for its contents, or has closed. */
  failure: SqlError | undefined;

  constructor(readonly base: Base) {
    this.timestamp = base.recovered.timestamp;
  }

  deltaFor(name: string): Delta {
    let delta = this.deltas.get(name);
    if (!delta) {
      delta = new Delta(name);
      this.deltas.set(name, delta);
    }
    return delta;
  }

  /** Must hold in the same synchronous step as each read. */
  checkReadable(snapshot: Timestamp): void {
    this.uses++;
    if (this.failure) throw this.failure;
    if (snapshot < this.timestamp) throw new SqlError(SqlState.snapshotTooOld, 'snapshot too old');
  }

  /** Where to note a read, if it will have to be validated. A constraint's look at the latest commits need not be. */
  readSetOf({ transaction, snapshot }: ReadView): ReadSet | undefined {
    const reads = this.readers.size === 0 ? undefined : this.readers.get(transaction);
    return reads?.snapshot === snapshot ? reads : undefined;
  }

  names(): Set<string> {
    return new Set([...this.base.rowCounts.keys(), ...this.deltas.keys()]);
  }

  estimatedRows(name: string): number {
    return Math.max(0, (this.base.rowCounts.get(name) ?? 0) + (this.deltas.get(name)?.growth ?? 0));
  }
}
