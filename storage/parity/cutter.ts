import type { Base } from '../store/base.ts';
import type { Key } from '../store/tree.ts';
import { type BlockName, EMPTY, RowWriter, roomIn, type StoredKey, type StoredRow, slotsOf, sumOf } from './block.ts';
import type { Directory, SlotEntry } from './directory.ts';

const BLOCKS_PER_STEP = 32;
/** How many unchanged blocks may be cut again to use up a small remainder. Parity is as long as the fullest block. */
const MAX_NEIGHBOURS = 2;

/** A key above `before`, and no higher than `key`. It is short, since every parity node keeps it. */
function boundBetween(before: StoredKey, key: StoredKey): StoredKey {
  if (typeof key !== 'string') return key;
  let shared = 0;
  while (shared < key.length && key[shared] === (before as string)[shared]) shared++;
  return key.slice(0, shared + 1);
}

/** Fills blocks with rows, in order. */
class Packer {
  readonly #rows = new RowWriter();
  readonly #starts: [low: StoredKey, offset: number][];
  #offset = 0;
  #room: number;
  #lastKey: StoredKey;

  constructor(private readonly first: BlockName) {
    this.#starts = [[first.low, 0]];
    this.#room = roomIn(first);
    this.#lastKey = first.low;
  }

  get count(): number {
    return this.#starts.length;
  }

  get endsHalfEmpty(): boolean {
    return this.#rows.length - this.#offset < this.#room / 2;
  }

  /** Gives the key that it stopped at, if it has done enough for one step. */
  fill(rows: Iterable<StoredRow>): StoredKey | undefined {
    for (const row of rows) {
      const [start, before] = [this.#rows.length, this.#lastKey];
      this.#lastKey = row[0] as StoredKey;
      if (this.#rows.add(row).length - this.#offset <= this.#room || start === this.#offset) continue;
      const low = boundBetween(before, this.#lastKey);
      if (start >= BLOCKS_PER_STEP * this.#room) {
        this.#rows.length = start;
        return low;
      }
      this.#starts.push([low, start]);
      [this.#offset, this.#room] = [start, roomIn({ tree: this.first.tree, low })];
    }
    return undefined;
  }

  blocks(): [low: StoredKey, slots: Buffer[]][] {
    const { tree } = this.first;
    return this.#starts.map(([low, start], i) => [
      low,
      slotsOf({ tree, low }, this.#rows.bytes(start, this.#starts[i + 1]?.[1])),
    ]);
  }
}

/** Keeps the directory of a base in step with its rows. After each step the directory is whole, so work may stop there. */
export class Cutter {
  /** The slots that may differ from the last commit's. */
  readonly touched = new Set<number>();
  /** By tree: where each block begins whose rows have changed since it was cut. */
  readonly #dirty = new Map<string, Set<StoredKey>>();
  readonly #holes: number[] = [];

  constructor(
    private readonly base: Base,
    private readonly directory: Directory,
    /** No slot from this one on is in use. */
    public slots: number,
    /** Asked of each committed slot before it is given up, since parity will need its old contents. */
    private readonly isKnown: (entry: SlotEntry) => boolean,
    private readonly onCut: (entry: SlotEntry, bytes: Buffer) => void,
  ) {}

  get hasWork(): boolean {
    return this.#dirty.size > 0 || this.#holes.length > 0;
  }

  noteChanges(tree: string, keys: readonly Key[]): void {
    let low: StoredKey | undefined;
    let end: StoredKey | undefined;
    for (const key of keys) {
      if (low !== undefined && key >= low && (end === undefined || key < end)) continue;
      low = this.directory.lowOf(tree, key);
      end = this.directory.endOf({ tree, low });
      this.markDirty({ tree, low });
    }
  }

  markDirty({ tree, low }: BlockName): void {
    this.#dirty.set(tree, (this.#dirty.get(tree) ?? new Set<StoredKey>()).add(low));
  }

  /** Each item is one step. It is a block whose old contents are not known, if that is what stopped the step. */
  *steps(): Generator<BlockName | undefined> {
    while (this.hasWork) {
      for (const [tree, lows] of this.#dirty) {
        const pending = [...lows].sort((a, b) => (a < b ? 1 : -1));
        for (let low = pending.pop(); low !== undefined; low = pending.pop())
          if (lows.has(low)) yield this.#cut({ tree, low }, lows, pending);
        if (lows.size === 0) this.#dirty.delete(tree);
      }
      while (this.#holes.length > 0 && this.#dirty.size === 0) yield this.#fillHole();
    }
  }

  /** Cuts a run of blocks again, from `first` on. */
  #cut(first: BlockName, dirty: Set<StoredKey>, pending: StoredKey[]): BlockName | undefined {
    const { directory } = this;
    const { tree } = first;
    const packer = new Packer(first);
    const lows: StoredKey[] = [];
    const old: SlotEntry[] = [];
    let rest: StoredKey | undefined;
    for (let { low } = first, neighbours = 0; ; ) {
      const parts = directory.partsOf({ tree, low });
      if (!parts.every((entry) => this.#mayGiveUp(entry))) return { tree, low };
      lows.push(low);
      for (const entry of parts) old.push(entry);
      const end = directory.endOf({ tree, low });
      if (this.base.rowCounts.has(tree)) rest = packer.fill(directory.rows(tree, low, end));
      if (rest !== undefined || end === undefined || lows.length >= 2 * BLOCKS_PER_STEP) break;
      if (!dirty.has(end) && (!packer.endsHalfEmpty || neighbours++ >= MAX_NEIGHBOURS)) break;
      low = end;
    }
    for (const low of lows) dirty.delete(low);
    for (const { slot } of old.reverse()) {
      directory.remove(slot);
      this.touched.add(slot);
      this.#holes.push(slot);
    }
    for (const [low, slots] of packer.blocks())
      for (const [part, bytes] of slots.entries()) this.onCut(this.#add({ tree, low, part, sum: sumOf(bytes) }), bytes);
    if (rest === undefined) return undefined;
    this.#add({ tree, low: rest, part: 0, sum: EMPTY });
    dirty.add(rest);
    pending.push(rest);
    return undefined;
  }

  /** The last block moves into a hole, since a slot that is empty here takes as much parity as one that is full. */
  #fillHole(): BlockName | undefined {
    const last = this.#findLast();
    if (!last || last.slot < (this.#holes.at(-1) as number)) return void this.#holes.pop();
    if (!this.#mayGiveUp(last)) return last;
    this.touched.add(last.slot);
    // It replaces its own entry, which has the same key.
    this.#add(last);
    this.#findLast();
    return undefined;
  }

  #findLast(): SlotEntry | undefined {
    const [last] = this.directory.entries('true ORDER BY slot DESC LIMIT 1');
    this.slots = (last?.slot ?? -1) + 1;
    return last;
  }

  #mayGiveUp(entry: SlotEntry): boolean {
    return this.touched.has(entry.slot) || this.isKnown(entry);
  }

  #add(fields: Omit<SlotEntry, 'slot'>): SlotEntry {
    while ((this.#holes.at(-1) ?? -1) >= this.slots) this.#holes.pop();
    const entry = { ...fields, slot: this.#holes.pop() ?? this.slots++ };
    this.directory.put(entry);
    this.touched.add(entry.slot);
    return entry;
  }
}
