// The storage definition (DSDL): where a table's rows live, and in what order.
import type { Datum } from '../types/type.ts';

export type NodeName = string;
/** Names the nodes that the store belongs on. */
export type StoreId = string;
/** Names one generation of a physical structure. A rewrite takes a new one, so old snapshots keep the old. */
export type StorageId = number;

/** Holds the catalog. */
export const SYSTEM_STORE: StoreId = 'system';

/** The position of a row's immutable id, which stands in wherever a column number is expected. */
export const ROW_ID = 0;

export type Distribution =
  /** Linear hashing. Round robin is the same, on the row's id. */
  | Readonly<{ kind: 'hash' | 'round_robin'; columns: readonly number[] }>
  /** Fragment i takes first-column values from `bounds[i - 1]` up to but excluding `bounds[i]`. NULL goes last. */
  | Readonly<{ kind: 'range'; columns: readonly number[]; bounds: readonly Datum[] }>
  /** Fragment i takes `bounds[i]`, and the last one all other values. */
  | Readonly<{ kind: 'list'; columns: readonly number[]; bounds: readonly Datum[] }>
  /** Every fragment holds every row. The first decides who gets a lock. */
  | Readonly<{ kind: 'replicated'; columns: readonly [] }>
  | Readonly<{ kind: 'single'; columns: readonly [] }>;

export interface Fragment {
  /** Part of its trees' names. A move or a split makes new trees, under a new id. */
  readonly id: number;
  /** What users call it, and its bucket for linear hashing, if that is not its id. */
  readonly number?: number;
  readonly store: StoreId;
}

export const fragmentNumber = ({ id, number }: Fragment): number => number ?? id;

export interface IndexStorage {
  /** Entries beside each fragment's rows. Absent when the rows themselves are kept in this index's order. */
  readonly entries?: StorageId;
  /** For a unique index that lacks the distribution key: its keys, hashed over the fragments by their own value. */
  readonly guard?: StorageId;
}

/** All of a table's rows, in one order. */
export interface OrderedRows {
  readonly rows: StorageId;
  /** The columns that order and identify rows in a fragment. */
  readonly rowKey: readonly number[];
}

export interface Placement extends OrderedRows {
  /** Conformal copies: each fragment's rows again, in the further orders of `cluster_by`. Locks are on the first. */
  readonly otherOrders?: readonly OrderedRows[];
  readonly distribution: Distribution;
  readonly fragments: readonly Fragment[];
  /** The table that heads those that it is colocated with. */
  readonly colocation?: number;
  /** By index OID. */
  readonly indexes: Readonly<Record<number, IndexStorage>>;
}

export const rowStorages = ({ rows, otherOrders = [] }: Placement): StorageId[] => [
  rows,
  ...otherOrders.map((order) => order.rows),
];

/** FNV-1a with a final mix, over a value's key. It decides where stored rows are, so it never changes. */
export const hashKey = (key: string): number => finishHash(hashText(HASH_START, key));

export const HASH_START = 0x811c9dc5 | 0;

export const hashCharacter = (hash: number, code: number): number => Math.imul(hash ^ code, 0x01000193);

export function hashText(hash: number, text: string): number {
  for (let i = 0; i < text.length; i++) hash = hashCharacter(hash, text.charCodeAt(i));
  return hash;
}

export function finishHash(hash: number): number {
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 1;
}

/** Linear hashing: adding a bucket splits exactly one other. */
export function bucketOf(hash: number, buckets: number): number {
  const span = 1 << (32 - Math.clz32(buckets));
  const bucket = hash & (span - 1);
  return bucket < buckets ? bucket : bucket - span / 2;
}
