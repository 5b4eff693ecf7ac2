// Versions out of memory are kept in blocks, sorted by key. The same bytes go to the scratch file and to the log.
import type { Row } from '../../../catalog/types/type.ts';
import { decode, encode } from '../../codec.ts';
import { valueBytes } from '../../footprint.ts';
import type { RowLock } from '../lock-modes.ts';
import type { Key } from '../tree.ts';
import { type Column, type PackedRows, packColumn, packRows, unpackColumn, unpackRows } from './columns.ts';
import { orderOfKeys } from './sort.ts';

/** A lookup decodes a whole block, and memory holds an index entry for each. */
const BLOCK_RECORDS = 256;
const BLOCK_BYTES = 128 * 1024;

/** A version's lock mode, and what it did to the row count, in one byte. */
export const markOf = (mode: RowLock, growth: number): number => mode + 4 * (growth + 1);
export const modeOf = (mark: number): RowLock => (mark & 3) as RowLock;
export const growthOf = (mark: number): number => (mark >> 2) - 1;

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
    for (let i = start; i < end; i++) {
      growth += growthOf(this.marks[i] as number);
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
      head: encode([packColumn(this.keys.slice(start, end)), stamps, Buffer.from(this.marks.slice(start, end))]),
      body: encode([this.rows, ...(this.movedTo ? [this.movedTo] : [])].map((rows) => packRows(rows, start, end))),
    };
  }
}

export class OpenBlock {
  readonly keys: Key[];
  readonly marks: Buffer;
  readonly #stamps: number[] | number;
  /** The rows, and then where deleted ones moved to, if any did. */
  #body: (Row | null)[][] | undefined;

  constructor(
    head: Buffer,
    private readonly readBody: () => Buffer,
  ) {
    const [packedKeys, stamps, marks] = decode<[Column, number[] | number, Buffer]>(head);
    this.keys = unpackColumn(packedKeys) as Key[];
    this.#stamps = stamps;
    this.marks = marks;
  }

  stamp(i: number): number {
    return typeof this.#stamps === 'number' ? this.#stamps : (this.#stamps[i] as number);
  }

  row(i: number): Row | null {
    return this.#decoded()[0]?.[i] ?? null;
  }

  movedTo(i: number): Row | undefined {
    return this.row(i) === null ? (this.#decoded()[1]?.[i] ?? undefined) : undefined;
  }

  /** A long row has a block to itself. It is not kept, as every run has a block open. */
  #decoded(): (Row | null)[][] {
    if (this.#body) return this.#body;
    const bytes = this.readBody();
    const body = decode<PackedRows[]>(bytes).map(unpackRows);
    if (this.keys.length > 1 || bytes.length < BLOCK_BYTES) this.#body = body;
    return body;
  }

  /** The first position whose key is above `key`, or with `orEqual` not below it. */
  seek(key: Key, orEqual: boolean): number {
    const { keys } = this;
    let [low, high] = [0, keys.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (orEqual ? (keys[middle] as Key) < key : (keys[middle] as Key) <= key) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
