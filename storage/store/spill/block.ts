// Versions out of memory are kept in blocks, sorted by key. The same bytes go to the scratch file and to the log.
import { bisect } from '../../../catalog/bisect.ts';
import type { Row } from '../../../catalog/types/type.ts';
import { decodeInPlace, encode } from '../../codec.ts';
import { valueBytes } from '../../footprint.ts';
import type { RowLock } from '../lock-modes.ts';
import type { Key } from '../tree.ts';
import { Cells, type Column, type PackedRows, packColumn, packRows, RowCells } from './columns.ts';
import { orderOfKeys } from './sort.ts';

/** A lookup reads a whole block, and memory holds an index entry for each. */
const BLOCK_RECORDS = 256;
const BLOCK_BYTES = 128 * 1024;

/** A version's lock mode, and what it did to the row count, in one byte. */
export const markOf = (mode: RowLock, growth: number): number => mode + 4 * (growth + 1);
export const modeOf = (mark: number): RowLock => (mark & 3) as RowLock;
export const growthOf = (mark: number): number => ((mark >> 2) & 3) - 1;
/** Added to a mark in a block, so that a key's records are found without making the keys. */
const REPEATS_KEY = 16;

export interface PackedBlock {
  readonly first: Key;
  readonly last: Key;
  readonly count: number;
  readonly minStamp: number;
  readonly maxStamp: number;
  readonly growth: number;
  /** Keys, stamps and marks, apart from the rows so that looking for a key does not decode those. */
  readonly head: Buffer;
  readonly body: Buffer;
}

/** Versions or locks on their way into blocks. A stamp is a statement's number, or in history a commit's timestamp. */
export class Records {
  readonly keys: Key[] = [];
  readonly stamps: number[] = [];
  readonly marks: number[] = [];
  readonly rows: (Row | null)[] = [];
  movedTo: (Row | undefined)[] | undefined;

  add(key: Key, stamp: number, mark: number, row: Row | null, movedTo?: Row): void {
    if (movedTo) {
      this.movedTo ??= [];
      this.movedTo[this.keys.length] = movedTo;
    }
    this.keys.push(key);
    this.stamps.push(stamp);
    this.marks.push(mark);
    this.rows.push(row);
  }

  /** Records that were added from oldest to newest, by key and then newest first. */
  sorted(): Records {
    const { keys, stamps, marks, rows, movedTo } = this;
    const order = orderOfKeys(keys);
    const sorted = new Records();
    for (const i of order)
      sorted.add(keys[i] as Key, stamps[i] as number, marks[i] as number, rows[i] ?? null, movedTo?.[i]);
    return sorted;
  }

  /** They must be in order. All of a key's records go in one block. */
  pack(): PackedBlock[] {
    const { keys, rows } = this;
    const size = Math.ceil(keys.length / Math.ceil(keys.length / BLOCK_RECORDS));
    const blocks: PackedBlock[] = [];
    for (let start = 0, end = 0; start < keys.length; start = end) {
      const most = Math.min(start + size, keys.length);
      let bytes = valueBytes(rows[end++]);
      for (; end < most; end++) {
        bytes += valueBytes(rows[end]);
        if (bytes > BLOCK_BYTES) break;
      }
      while (keys[end] === keys[end - 1]) end++;
      blocks.push(this.#block(start, end));
    }
    return blocks;
  }

  #block(start: number, end: number): PackedBlock {
    let [minStamp, maxStamp, growth] = [Infinity, 0, 0];
    const marks = Buffer.allocUnsafe(end - start);
    for (let i = start; i < end; i++) {
      const mark = (this.marks[i] as number) & ~REPEATS_KEY;
      marks[i - start] = i > start && this.keys[i] === this.keys[i - 1] ? mark | REPEATS_KEY : mark;
      growth += growthOf(mark);
      minStamp = Math.min(minStamp, this.stamps[i] as number);
      maxStamp = Math.max(maxStamp, this.stamps[i] as number);
    }
    const stamps = minStamp === maxStamp ? minStamp : this.stamps.slice(start, end);
    return {
      first: this.keys[start] as Key,
      last: this.keys[end - 1] as Key,
      count: end - start,
      minStamp,
      maxStamp,
      growth,
      head: encode([packColumn(this.keys.slice(start, end)), stamps, marks]),
      body: encode([this.rows, ...(this.movedTo ? [this.movedTo] : [])].map((rows) => packRows(rows, start, end))),
    };
  }
}

export class OpenBlock {
  readonly count: number;
  readonly first: Key;
  readonly last: Key;
  readonly marks: Buffer;
  readonly #keys: Cells;
  readonly #stamps: number[] | number;
  /** The rows, and then where deleted ones moved to, if any did. */
  #body: RowCells[] | undefined;

  constructor(
    head: Buffer,
    private readonly readBody: () => Buffer,
  ) {
    const [keys, stamps, marks] = decodeInPlace<[Column, number[] | number, Buffer]>(head);
    this.count = marks.length;
    this.#keys = new Cells(keys, this.count);
    this.#stamps = stamps;
    this.marks = marks;
    this.first = this.key(0);
    this.last = this.key(this.count - 1);
  }

  key(i: number): Key {
    return this.#keys.at(i) as Key;
  }

  /** Whether a record has the same key as the one before it. */
  repeatsKey(i: number): boolean {
    return i < this.count && ((this.marks[i] as number) & REPEATS_KEY) !== 0;
  }

  stamp(i: number): number {
    return typeof this.#stamps === 'number' ? this.#stamps : (this.#stamps[i] as number);
  }

  /** With `wanted`, the other positions are NULL. */
  row(i: number, wanted?: readonly number[]): Row | null {
    return (this.#decoded()[0] as RowCells).at(i, wanted);
  }

  movedTo(i: number): Row | undefined {
    const [rows, moved] = this.#decoded();
    return moved && !rows?.has(i) ? (moved.at(i) ?? undefined) : undefined;
  }

  /** A long row has a block to itself. It is not kept, as every run has a block open. */
  #decoded(): RowCells[] {
    if (this.#body) return this.#body;
    const bytes = this.readBody();
    const body = decodeInPlace<PackedRows[]>(bytes).map((rows) => new RowCells(rows, this.count));
    if (this.count > 1 || bytes.length < BLOCK_BYTES) this.#body = body;
    return body;
  }

  /** The first position whose key is above `key`, or with `orEqual` not below it. */
  seek(key: Key, orEqual: boolean): number {
    return bisect(0, this.count, (i) => (orEqual ? this.key(i) < key : this.key(i) <= key));
  }
}
