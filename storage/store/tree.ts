// The words that a store and its callers share. All of it is plain data, since callers may be on another node.
import type { Comparison } from '../../catalog/functions/function.ts';
import type { Datum, Row, StorageClass, TypeId, Value } from '../../catalog/types/type.ts';

export type Timestamp = number;
/** `node:run:session:number`. */
export type TransactionId = string;

export const sessionOf = (id: TransactionId): string => id.slice(0, id.lastIndexOf(':'));

/** An integer, or an order-preserving string (`catalog/types/key.ts`). One tree has only one sort. */
export type Key = number | bigint | string;

/** How one of a fragment's conformal copies makes a row's key. */
export interface OrderSpec {
  readonly storage: number;
  readonly integerKey: boolean;
  readonly columns: readonly number[];
  /** Built-in ones, so that a store needs no catalog. */
  readonly types: readonly TypeId[];
}

/** A tree is rows in key order: a fragment of a table, or of an index. It comes into being with its first row. */
export interface TreeSpec {
  readonly name: string;
  readonly integerKey: boolean;
  /** By position in the row. A later spec of the same tree only ever adds to them. */
  readonly columns: readonly StorageClass[];
  /** Given if it is one of these, which have the same rows: each transaction that changes a row does so in all. */
  readonly orders?: readonly OrderSpec[];
}

/** An absent end is unbounded. */
export interface KeyRange {
  readonly low?: Key;
  readonly lowOpen?: boolean;
  readonly high?: Key;
  readonly highOpen?: boolean;
}

/** What a reader sees: all that committed by `snapshot`, and its own transaction's earlier statements. */
export interface ReadView {
  readonly snapshot: Timestamp;
  readonly transaction: TransactionId;
  readonly statement: number;
}

/** The positions to read. Reuse the object: a store keeps its prepared statements under it. */
export interface Projection {
  readonly columns: readonly number[];
  /** By position: the value in rows that are too short to have it. NULL if not given. */
  readonly missing?: Readonly<Record<number, Value>>;
}

/** An inexact filter: every matching row is returned, and maybe others, so the caller checks again. */
export interface ColumnFilter {
  readonly column: number;
  readonly comparison: Comparison;
  readonly value: Datum;
}

/** Counts the rows that a scan looks at, those that its filters hold back too. */
export interface Examined {
  rows: number;
}

export interface ScanRequest {
  readonly tree: string;
  readonly projection: Projection;
  readonly range: KeyRange;
  readonly filters?: readonly ColumnFilter[];
  readonly reverse?: boolean;
  readonly examined?: Examined;
}

export function project(row: Row, { columns, missing }: Projection): Value[] {
  const projected = Array<Value>(columns.length);
  for (let i = 0; i < columns.length; i++) {
    const position = columns[i] as number;
    projected[i] = (position < row.length ? row[position] : missing?.[position]) ?? null;
  }
  return projected;
}
