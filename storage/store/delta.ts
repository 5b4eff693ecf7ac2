import sortedBtree from 'sorted-btree';
import { compareNative, type Row } from '../../catalog/types/type.ts';
import type { RowLock } from './lock-modes.ts';
import type { StoreTransaction } from './transaction.ts';
import type { Key, KeyRange, ReadView, Timestamp, TreeSpec } from './tree.ts';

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

/** All that the delta knows about one key. Versions run from newest to oldest, and only one owner's are open. */
export class Entry {
  newest: Version | undefined = undefined;
  holds: Hold[] | undefined = undefined;
  /** Where the delta has it: waiting to be sorted, in order, or not at all any more. */
  place: 'unsorted' | 'sorted' | 'gone' = 'unsorted';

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

  /** Takes off the newest version that committed by `horizon`, with all older ones. */
  detachSettled(horizon: Timestamp): Version | undefined {
    let newer: Version | undefined;
    for (let version = this.newest; version; newer = version, version = version.previous) {
      if (version.owner.state !== 'committed' || version.owner.timestamp > horizon) continue;
      if (newer) newer.previous = undefined;
      else this.newest = undefined;
      return version;
    }
    return undefined;
  }
}

/** One tree's changes since the base. Keys are sorted only when a range is read, which many trees never need. */
export class Delta {
  readonly #entries = new Map<Key, Entry>();
  readonly #sorted = new BTree<Key, Entry>(undefined, compareNative);
  #unsorted: Entry[] = [];
  /** The rows that the versions here add to the base's, open ones included. */
  growth = 0;

  constructor(public spec: TreeSpec) {}

  get size(): number {
    return this.#entries.size;
  }

  find(key: Key): Entry | undefined {
    return this.#entries.get(key);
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
