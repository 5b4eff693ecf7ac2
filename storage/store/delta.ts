import sortedBtree from 'sorted-btree';
import { compareNative, type Row } from '../../catalog/types/type.ts';
import type { RowLock } from './lock-modes.ts';
import type { Overflow } from './spill/overflow.ts';
import type { Run } from './spill/run.ts';
import type { StoreTransaction } from './transaction.ts';
import type { Key, KeyRange, ReadView, TransactionId } from './tree.ts';

const BTree = sortedBtree.default;

/** A row lock. It lasts until its owner ends, or rolls back to before `statement`. */
export interface Hold {
  readonly entry: Entry;
  readonly owner: StoreTransaction;
  readonly statement: number;
  readonly mode: RowLock;
}

/** A write, which is also its own lock. */
export interface Version extends Hold {
  /** Null deletes. */
  readonly row: Row | null;
  /** For a delete that is half of an update: the row as it went to its new key or fragment. */
  readonly movedTo: Row | undefined;
  /** What it did to the tree's row count. */
  readonly growth: number;
  previous: Version | undefined;
}

/** All that the delta knows about one key. Versions run from newest to oldest, and only rivals' are open together. */
export class Entry {
  newest: Version | undefined = undefined;
  holds: Hold[] | undefined = undefined;
  /** Where the delta has it: waiting to be sorted, in order, or not any more. A `copy` was never there. */
  place: 'unsorted' | 'sorted' | 'gone' | 'copy' = 'unsorted';

  constructor(
    readonly delta: Delta,
    readonly key: Key,
  ) {}

  /** The version that a reader sees, undefined for the base's, or a transaction to wait for before asking again. */
  visibleTo({ snapshot, transaction, statement }: ReadView): Version | StoreTransaction | undefined {
    for (let version = this.newest; version; version = version.previous) {
      const { owner } = version;
      if (owner.state === 'committed') {
        if (owner.timestamp <= snapshot) return version;
      } else if (owner.id === transaction) {
        if (version.statement < statement) return version;
      } else if (owner.state === 'pending' && owner.timestamp <= snapshot) return owner;
    }
    return undefined;
  }

  /** Takes off the newest version whose owner is leaving memory, with all older ones. */
  detachLeaving(): Version | undefined {
    let newer: Version | undefined;
    for (let version = this.newest; version; newer = version, version = version.previous) {
      if (!version.owner.leaving) continue;
      if (newer) newer.previous = undefined;
      else this.newest = undefined;
      this.delta.removeIfEmpty(this);
      return version;
    }
    return undefined;
  }

  remove(doomed: Version): void {
    if (this.newest === doomed) this.newest = doomed.previous;
    else {
      let newer = this.newest;
      while (newer && newer.previous !== doomed) newer = newer.previous;
      if (newer) newer.previous = doomed.previous;
    }
    this.delta.removeIfEmpty(this);
  }

  release(hold: Hold): void {
    const others = this.holds?.filter((other) => other !== hold);
    this.holds = others?.length ? others : undefined;
    this.delta.removeIfEmpty(this);
  }
}

/** One tree's changes since the base. Keys are sorted only when a range is read, which many trees never need. */
export class Delta {
  readonly #entries = new Map<Key, Entry>();
  readonly #sorted = new BTree<Key, Entry>(undefined, compareNative);
  #unsorted: Entry[] = [];
  /** The changes that are out of memory. One transaction's runs are oldest first. */
  runs: readonly Run[] = [];
  /** Large transactions that have writes to this tree which they have not yet sorted. */
  readonly backlogs = new Map<TransactionId, Overflow>();
  /** The rows that the versions here add to the base's, open ones included. */
  growth = 0;

  constructor(readonly name: string) {}

  /** 0 if it has nothing, in memory or out. */
  get size(): number {
    return this.#entries.size + this.runs.length + this.backlogs.size;
  }

  mayHaveSpilled(key: Key): boolean {
    for (const run of this.runs) if (key <= run.last && key >= run.first) return true;
    return false;
  }

  /** Only what is in memory, here and in `within`. */
  find(key: Key): Entry | undefined {
    return this.#entries.size === 0 ? undefined : this.#entries.get(key);
  }

  entryFor(key: Key): Entry {
    let entry = this.#entries.get(key);
    if (!entry) {
      entry = new Entry(this, key);
      this.#entries.set(key, entry);
      this.#unsorted.push(entry);
    }
    return entry;
  }

  removeIfEmpty(entry: Entry): void {
    if (entry.newest || entry.holds || entry.place === 'gone') return;
    this.#entries.delete(entry.key);
    if (entry.place === 'sorted') this.#sorted.delete(entry.key);
    entry.place = 'gone';
    if (this.#unsorted.length > 2 * this.#entries.size)
      this.#unsorted = this.#unsorted.filter(({ place }) => place !== 'gone');
  }

  /** Up to `limit` entries from one end of a range. */
  within({ low, lowOpen, high, highOpen }: KeyRange, reverse: boolean, limit: number): Entry[] {
    for (const entry of this.#unsorted) {
      if (entry.place === 'gone') continue;
      this.#sorted.set(entry.key, entry);
      entry.place = 'sorted';
    }
    this.#unsorted = [];
    const found: Entry[] = [];
    for (const [key, entry] of reverse ? this.#sorted.entriesReversed(high) : this.#sorted.entries(low)) {
      if (reverse ? low !== undefined && key < low : high !== undefined && key > high) break;
      if ((lowOpen && key === low) || (highOpen && key === high)) continue;
      if (found.push(entry) === limit) break;
    }
    return found;
  }
}
