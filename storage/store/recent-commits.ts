import type { Timestamp, TransactionId } from './tree.ts';

const GENERATION = 2 ** 14;

/** The ids of a copy's latest commits, so that it can tell a caller whose answer was lost with the old primary. */
export class RecentCommits {
  #newer = new Set<TransactionId>();
  #older = new Set<TransactionId>();
  #latestInOlder: Timestamp;
  #latest: Timestamp;

  /** It knows of every commit after `forgottenUpTo`. */
  constructor(private forgottenUpTo: Timestamp) {
    this.#latest = this.#latestInOlder = forgottenUpTo;
  }

  add(id: TransactionId, timestamp: Timestamp): void {
    this.#latest = Math.max(this.#latest, timestamp);
    if (this.#newer.add(id).size < GENERATION) return;
    [this.forgottenUpTo, this.#latestInOlder] = [this.#latestInOlder, this.#latest];
    [this.#older, this.#newer] = [this.#newer, new Set()];
  }

  /** Whether a transaction that has ended, and could only have committed after `after`, did. Undefined if forgotten. */
  has(id: TransactionId, after: Timestamp): boolean | undefined {
    if (this.#newer.has(id) || this.#older.has(id)) return true;
    return this.forgottenUpTo <= after ? false : undefined;
  }
}
