import { bisect } from '../../../catalog/bisect.ts';
import type { StoreTransaction } from '../transaction.ts';
import type { Key, KeyRange, ReadView, Timestamp } from '../tree.ts';
import { growthOf, OpenBlock, type PackedBlock } from './block.ts';
import { filterHash, KeyFilter } from './key-filter.ts';
import type { Spill } from './spill.ts';

interface StoredBlock {
  readonly last: Key;
  readonly minStamp: number;
  readonly maxStamp: number;
  readonly growth: number;
  readonly offset: number;
  readonly headBytes: number;
  readonly bodyBytes: number;
}

const FILTERED_BLOCKS_PER_MISS = 8;

/** Spilled versions of one tree, or spilled row locks, in key order. Only an index of its blocks is in memory. */
export class Run {
  /** Absent for history: the commits of many transactions, each record stamped with its timestamp. */
  readonly owner: StoreTransaction | undefined;
  readonly blocks: StoredBlock[] = [];
  /** Rises as the base takes its records. Those below it are left unread. */
  first: Key = 0;
  last: Key = 0;
  count = 0;
  bytes = 0;
  minStamp = Infinity;
  maxStamp = 0;
  /** How many lookups have read a block in vain. */
  misses = 0;
  #opened: OpenBlock | undefined;
  #openedAt = -1;
  /** Built a little with each miss, so that runs that are only scanned never pay for it. */
  #filter: KeyFilter | undefined;
  #filteredBlocks = 0;

  constructor(
    private readonly spill: Spill,
    readonly locks: boolean,
  ) {
    this.owner = spill.owner;
  }

  append({ first, last, count, minStamp, maxStamp, growth, head, body }: PackedBlock): void {
    if (this.count === 0) this.first = first;
    this.last = last;
    this.count += count;
    this.bytes += head.length + body.length;
    this.minStamp = Math.min(this.minStamp, minStamp);
    this.maxStamp = Math.max(this.maxStamp, maxStamp);
    const offset = this.spill.write(head, body);
    this.blocks.push({ last, minStamp, maxStamp, growth, offset, headBytes: head.length, bodyBytes: body.length });
  }

  overlaps({ low, high }: KeyRange): boolean {
    const { first, last } = this;
    return first <= last && !(low !== undefined && low > last) && !(high !== undefined && high < first);
  }

  /** Orders a record among a key's versions. Open ones come after all commits. */
  rankOf(stamp: number): Timestamp {
    return this.owner ? this.owner.rank : stamp;
  }

  /** Whether a reader could see, or have to wait for, any of it. */
  concerns({ snapshot, transaction, statement }: ReadView): boolean {
    const { owner } = this;
    if (this.locks) return false;
    if (!owner) return this.minStamp <= snapshot;
    return owner.state === 'active'
      ? owner.id === transaction && this.minStamp < statement
      : owner.timestamp <= snapshot;
  }

  isUndone(stamp: number): boolean {
    return this.spill.isUndone(stamp);
  }

  /** Among one key's records, which begin at `start`, the one for a reader that the run concerns. -1 if none. */
  visibleIn(block: OpenBlock, start: number, view: ReadView): number {
    const { owner } = this;
    for (let i = start; i === start || block.repeatsKey(i); i++) {
      const stamp = block.stamp(i);
      if (
        owner ? !this.isUndone(stamp) && (owner.state !== 'active' || stamp < view.statement) : stamp <= view.snapshot
      )
        return i;
    }
    return -1;
  }

  /** What the records of a statement and all later ones still add to the row count. */
  growthSince(statement: number): number {
    let sum = 0;
    for (const [position, { minStamp, maxStamp, growth }] of this.blocks.entries()) {
      if (maxStamp < statement) continue;
      if (minStamp === maxStamp) sum += this.isUndone(minStamp) ? 0 : growth;
      else {
        const block = this.open(position);
        for (const [i, mark] of block.marks.entries())
          if (block.stamp(i) >= statement && !this.isUndone(block.stamp(i))) sum += growthOf(mark);
      }
    }
    return sum;
  }

  open(position: number): OpenBlock {
    if (position !== this.#openedAt) {
      const { offset, headBytes, bodyBytes } = this.blocks[position] as StoredBlock;
      this.#opened = new OpenBlock(this.spill.read(offset, headBytes), () =>
        this.spill.read(offset + headBytes, bodyBytes),
      );
      this.#openedAt = position;
    }
    return this.#opened as OpenBlock;
  }

  /** The first block that ends at or after `key`. */
  blockFor(key: Key): number {
    return bisect(0, this.blocks.length, (i) => (this.blocks[i] as StoredBlock).last < key);
  }

  /** The block that has a key within the run's bounds, if it is there. */
  find(key: Key): OpenBlock | undefined {
    let block = this.#opened;
    if (this.#filteredBlocks === this.blocks.length && !this.#filter?.mayHave(hashOnce(key))) return undefined;
    const atHand = block !== undefined && key >= block.first && key <= block.last;
    if (!block || !atHand) block = this.open(this.blockFor(key));
    if (block.key(block.seek(key, true)) === key) return block;
    if (!atHand) this.#noteMiss();
    return undefined;
  }

  #noteMiss(): void {
    this.misses++;
    if (!this.#filter || this.#filter.capacity < this.count) {
      // A run that has outgrown one filter is likely to go on growing.
      this.#filter = new KeyFilter(this.#filter ? 2 * this.count : this.count);
      this.#filteredBlocks = 0;
    }
    const end = Math.min(this.#filteredBlocks + FILTERED_BLOCKS_PER_MISS, this.blocks.length);
    while (this.#filteredBlocks < end) {
      const block = this.open(this.#filteredBlocks++);
      for (let i = 0; i < block.count; i++) this.#filter.add(filterHash(block.key(i)));
    }
  }
}

let hashedKey: Key | undefined;
let hash = 0;

/** One key is looked for in many runs in turn. */
function hashOnce(key: Key): number {
  if (key !== hashedKey) [hashedKey, hash] = [key, filterHash(key)];
  return hash;
}
