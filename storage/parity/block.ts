// The bytes that parity encodes. A block is a run of one tree's rows, and is never stored: whoever has the rows must
// be able to make the very same bytes again, with any version of any library. So the format is Skerry's own.
import { hash } from 'node:crypto';

/** As SQLite holds it, with integers as BigInts. */
export type StoredValue = null | bigint | number | string | Buffer;
/** The key comes first. */
export type StoredRow = readonly StoredValue[];
export type StoredKey = bigint | string;

/** In SQLite's order a blob follows every number and every text. */
export const AFTER_ALL_KEYS = Buffer.of(0);

/** A block has the rows from `low` up to the next block's. */
export interface BlockName {
  readonly tree: string;
  readonly low: StoredKey;
}

/** A block takes one slot, unless it is a single long row. That much parity just fills a page of SQLite's. */
export const SLOT_BYTES = 3950;

/** Names a slot's contents, and shows any damage to them. */
export type Sum = number;
export const EMPTY: Sum = 0;
export const SUM_BYTES = 6;

export const sumOf = (bytes: Buffer): Sum =>
  bytes.length === 0 ? EMPTY : Number.parseInt(hash('sha256', bytes).slice(0, 2 * SUM_BYTES), 16) || 1;

/** The tag before each value. An integer's adds its length, and a string's twice its length. */
const Tag = { endOfRow: 0, null: 1, float: 2, integer: 3, longInteger: 10, blob: 12, text: 13 } as const;
const SHORT_INTEGER = 2 ** 47;
/** Ends a slot, so that the zeros that pad it can be told from its contents. */
const END_OF_SLOT = Buffer.of(1);

export class RowWriter {
  length = 0;
  #bytes = Buffer.allocUnsafe(2 * SLOT_BYTES);

  /** Trailing nulls are left out, so that adding a column to the table changes no block. */
  add(row: StoredRow): this {
    let width = row.length;
    while (row[width - 1] === null) width--;
    for (let i = 0; i < width; i++) this.#addValue(row[i] as StoredValue);
    this.#addTag(Tag.endOfRow, 0);
    return this;
  }

  /** Valid until the next row is added. */
  bytes(start = 0, end = this.length): Buffer {
    return this.#bytes.subarray(start, end);
  }

  #addValue(value: StoredValue): void {
    if (value === null) this.#addTag(Tag.null, 0);
    else if (typeof value === 'bigint') this.#addInteger(value);
    else if (typeof value === 'number') {
      this.#addTag(Tag.float, 8);
      this.length = this.#bytes.writeDoubleLE(value, this.length);
    } else if (typeof value === 'string') {
      const length = Buffer.byteLength(value);
      this.#addTag(Tag.text + 2 * length, length);
      this.length += this.#bytes.write(value, this.length, length);
    } else {
      this.#addTag(Tag.blob + 2 * value.length, value.length);
      this.length += value.copy(this.#bytes, this.length);
    }
  }

  #addInteger(value: bigint): void {
    const number = Number(value);
    const magnitude = Math.abs(number);
    if (magnitude >= SHORT_INTEGER) {
      this.#addTag(Tag.longInteger, 8);
      this.length = this.#bytes.writeBigInt64LE(value, this.length);
      return;
    }
    let length = Number(magnitude > 0);
    for (let limit = 128; magnitude >= limit; limit *= 256) length++;
    this.#addTag(Tag.integer + length, length);
    if (length > 0) this.length = this.#bytes.writeIntLE(number, this.length, length);
  }

  /** Seven bits to a byte. Makes room for the `length` bytes that follow. */
  #addTag(tag: number, length: number): void {
    const needed = this.length + 5 + length;
    if (needed > this.#bytes.length) this.#bytes = Buffer.concat([this.bytes()], 2 * needed);
    for (; tag >= 128; tag >>>= 7) this.#bytes[this.length++] = tag | 128;
    this.#bytes[this.length++] = tag;
  }
}

function readRow(bytes: Buffer, start: number): [row: StoredValue[], end: number] {
  const row: StoredValue[] = [];
  for (let at = start; ; ) {
    let tag = 0;
    for (let scale = 1, more = true; more; scale *= 128) {
      const byte = bytes.readUInt8(at++);
      tag += (byte & 127) * scale;
      more = byte >= 128;
    }
    if (tag === Tag.endOfRow) return [row, at];
    let length = 8;
    if (tag >= Tag.blob) {
      length = (tag - Tag.blob) >>> 1;
      row.push(tag & 1 ? bytes.toString('utf8', at, at + length) : bytes.subarray(at, at + length));
    } else if (tag === Tag.float) row.push(bytes.readDoubleLE(at));
    else if (tag === Tag.longInteger) row.push(bytes.readBigInt64LE(at));
    else if (tag === Tag.null) {
      length = 0;
      row.push(null);
    } else {
      length = tag - Tag.integer;
      row.push(length === 0 ? 0n : BigInt(bytes.readIntLE(at, length)));
    }
    at += length;
  }
}

const headers = new RowWriter();

function headerOf({ tree, low }: BlockName, part: number, parts: number): Buffer {
  headers.length = 0;
  return headers.add([tree, low, BigInt(part), BigInt(parts)]).bytes();
}

/** Says which part of which block a slot has. */
export function labelOf({ tree, low, part }: BlockName & { readonly part: number }): Buffer {
  headers.length = 0;
  return Buffer.from(headers.add([tree, low, BigInt(part)]).bytes());
}

export const parseLabel = (label: Buffer): StoredRow => readRow(label, 0)[0];

/** How many bytes of rows fit in one of a block's slots. */
export const roomIn = (block: BlockName): number =>
  Math.max(SLOT_BYTES / 2, SLOT_BYTES - headerOf(block, 0, 0).length - 6);

/** The contents of each slot that a block takes. */
export function slotsOf(block: BlockName, rows: Buffer): Buffer[] {
  const room = roomIn(block);
  const parts = Math.ceil(rows.length / room);
  return Array.from({ length: parts }, (_, part) =>
    Buffer.concat([headerOf(block, part, parts), rows.subarray(part * room, (part + 1) * room), END_OF_SLOT]),
  );
}

export interface BlockPart extends BlockName {
  readonly part: number;
  readonly parts: number;
  readonly body: Buffer;
}

export function parseSlot(bytes: Buffer): BlockPart {
  const [[tree, low, part, parts], end] = readRow(bytes, 0);
  const body = bytes.subarray(end, -END_OF_SLOT.length);
  return { tree: tree as string, low: low as StoredKey, part: Number(part), parts: Number(parts), body };
}

/** From all the parts of one block, in order. */
export function rowsOf(parts: readonly BlockPart[]): StoredValue[][] {
  const bytes = Buffer.concat(parts.map(({ body }) => body));
  const rows: StoredValue[][] = [];
  for (let at = 0; at < bytes.length; ) {
    const [row, end] = readRow(bytes, at);
    rows.push(row);
    at = end;
  }
  return rows;
}
