// How an inverted index lies in its tree, beside one fragment's rows. All of it is ordinary entries, so it is as
// transactional, durable and replicated as they are.
//
// A **pack** is immutable. It numbers up to 65,536 rows, and has for each term the numbers of those that had it.
// A **mark** lists the keys of rows that a statement wrote, until they are packed. Neither is told when a row changes
// or goes: a search gives keys that may match, and its caller reads the rows and checks.
import type { Term } from '../../catalog/inverted/terms.ts';
import type { Row } from '../../catalog/types/type.ts';
import { decode, encode } from '../codec.ts';
import type { Key, KeyRange, Projection, Timestamp, TreeSpec } from '../store/tree.ts';

export const PACK_ROWS = 2 ** 16;
export const KEYS_PER_PAGE = 128;

export interface Pack {
  readonly id: number;
  readonly rows: number;
  /** The pages of terms. Those of row keys follow them, unless the keys count up from `firstKey`. */
  readonly termPages: number;
  readonly firstKey?: number;
  /** The rows that were too large to have terms. */
  readonly unindexed: readonly number[];
  /** Set if no further row would fit. */
  readonly isFull: boolean;
}

export interface Manifest {
  readonly packs: readonly Pack[];
  /** When the rows were last read. A transaction that builds an index may itself be reading at an older snapshot. */
  readonly asOf: Timestamp;
}

export const NO_PACKS: Manifest = { packs: [], asOf: 0 };

/** An entry is some bytes, and for a mark the number of keys in them. */
export const invertedTree = (name: string): TreeSpec => ({ name, integerKey: true, columns: ['blob', 'integer'] });
export const BYTES: Projection = { columns: [0] };
export const MARK_SIZE: Projection = { columns: [1] };

export const entryOf = (data: Manifest | readonly Key[]): Row => [encode(data), null];
export const markOf = (keys: readonly Key[]): Row => [encode(keys), keys.length];
export const dataIn = <T>([bytes]: Row): T => decode(bytes as Buffer);

export const MANIFEST_KEY = 0;
export const pageKey = ({ id }: Pick<Pack, 'id'>, page: number): number => id * 2 ** 20 + page;
export const FIRST_MARK = 2 ** 52;
export const MARKS: KeyRange = { low: FIRST_MARK };

export const pageCount = ({ termPages, firstKey, rows }: Pack): number =>
  termPages + (firstKey === undefined ? Math.ceil(rows / KEYS_PER_PAGE) : 0);

export const pageOfTerm = (term: Term, pages: number): number =>
  Math.floor(((Math.imul(term ^ (term >>> 15), 0x2c1b3c6d) >>> 0) * pages) / 2 ** 32);

// A page is a run of lists. Each is its term in four bytes, its length in two, and then its row numbers: as a bitmap
// if that is shorter, and otherwise as the gaps between them, seven bits to a byte.
export const LIST_HEADER = 6;
export const bitmapBytes = (rows: number): number => 4 * Math.ceil(rows / 32);

/** Row numbers of one pack, a bit for each. */
export type RowSet = Int32Array;

export const emptyRowSet = ({ rows }: Pack): RowSet => new Int32Array(bitmapBytes(rows) / 4);

export function eachRow(set: RowSet, use: (row: number) => void): void {
  for (let i = 0; i < set.length; i++)
    for (let bits = set[i] as number; bits !== 0; bits &= bits - 1) use(32 * i + 31 - Math.clz32(bits & -bits));
}

/** Where the list that begins at `at` ends. */
export const endOfList = (page: Buffer, at: number): number => at + LIST_HEADER + page.readUInt16LE(at + 4);
export const termOfList = (page: Buffer, at: number): Term => page.readInt32LE(at);

const isBitmap = (page: Buffer, at: number, pack: Pack) => page.readUInt16LE(at + 4) === bitmapBytes(pack.rows);

export function eachRowInList(page: Buffer, at: number, pack: Pack, use: (row: number) => void): void {
  if (isBitmap(page, at, pack)) eachRow(readList(page, at, pack, emptyRowSet(pack)), use);
  else eachGap(page, at, use);
}

function eachGap(page: Buffer, at: number, use: (row: number) => void): void {
  for (let i = at + LIST_HEADER, end = endOfList(page, at), row = 0, shift = 0; i < end; i++) {
    const byte = page[i] as number;
    row += (byte & 127) << shift;
    shift = byte > 127 ? shift + 7 : 0;
    if (shift === 0) use(row);
  }
}

/** Into a set that is empty. */
export function readList(page: Buffer, at: number, pack: Pack, rows: RowSet): RowSet {
  if (isBitmap(page, at, pack)) page.copy(new Uint8Array(rows.buffer), 0, at + LIST_HEADER, endOfList(page, at));
  else
    eachGap(page, at, (row) => {
      (rows[row >> 5] as number) |= 1 << row;
    });
  return rows;
}
