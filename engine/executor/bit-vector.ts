// A Bloom filter of a hash join's build keys, which lets other nodes hold back probe rows that cannot match.

import type { Catalog } from '../../catalog/schema/catalog.ts';
import { hashKey } from '../../catalog/schema/placement.ts';
import type { Row, TypeId } from '../../catalog/types/type.ts';
import { mapBatches, type Stream } from '../../storage/stream.ts';
import type { ColumnRef } from '../algebra/expression.ts';
import type { Plan, PlanOf, Probe } from '../algebra/plan.ts';
import { outputOf, somePlan } from '../algebra/walk.ts';
import { ordersOf } from '../tables/keys.ts';
import { compilePlan } from './compile.ts';
import type { Frame, Runner } from './frame.ts';
import { positionsOf } from './row-order.ts';

/** Past this many, the filter would be too large to send. */
export const MAX_FILTER_KEYS = 2 ** 21;
const BITS_PER_KEY = 8;

export interface BitFilter {
  readonly bits: Uint8Array;
  /** Of the keys in a probe row. */
  readonly positions: readonly number[];
  readonly types: readonly TypeId[];
}

function hasher(catalog: Catalog, positions: readonly number[], types: readonly TypeId[]): (row: Row) => number {
  const orders = ordersOf(catalog, types);
  return (row) => {
    let hash = 0;
    for (let i = 0; i < positions.length; i++) {
      const value = row[positions[i] as number] ?? null;
      const order = orders[i] as (typeof orders)[number];
      const part =
        value === null ? 0 : typeof value === 'number' ? value ^ (value / 2 ** 32) : hashKey(order.key(value));
      hash = Math.imul(hash ^ part, 0x9e3779b1);
      hash ^= hash >>> 15;
    }
    return hash;
  };
}

/** A key's two bits lie in one byte. */
const byteOf = (hash: number, { length }: Uint8Array): number => hash & (length - 1);
const maskOf = (hash: number): number => (1 << (hash >>> 29)) | (1 << ((hash >>> 26) & 7));

const typesOf = (columns: readonly ColumnRef[]) => columns.map(({ type }) => type);
const slotOf = (id: number) => `bit vector ${id}`;

/** Where in a frame's memo the filters that a plan builds are left. */
export function filtersBuiltIn(plan: Plan): string[] {
  const slots: string[] = [];
  somePlan(plan, (part) => {
    if (part.kind === 'bitVector') slots.push(slotOf(part.id));
    return false;
  });
  return slots;
}

function* building(input: Stream, frame: Frame, id: number, hashOf: (row: Row) => number): Stream {
  const hashes: number[] = [];
  for (const item of input) {
    if (!(item instanceof Promise) && hashes.length <= MAX_FILTER_KEYS)
      for (const row of item) hashes.push(hashOf(row));
    yield item;
  }
  if (hashes.length > MAX_FILTER_KEYS) return;
  const bits = new Uint8Array(2 ** Math.ceil(Math.log2(8 + (hashes.length * BITS_PER_KEY) / 8)));
  for (const hash of hashes) bits[byteOf(hash, bits)] = (bits[byteOf(hash, bits)] as number) | maskOf(hash);
  frame.memo.set(slotOf(id), bits);
}

export function compileBitVector(catalog: Catalog, plan: PlanOf<'bitVector'>): Runner {
  const input = compilePlan(catalog, plan.input);
  const hashOf = hasher(catalog, positionsOf(outputOf(plan), plan.keys), typesOf(plan.keys));
  return (frame) => {
    frame.memo.delete(slotOf(plan.id));
    return building(input(frame), frame, plan.id, hashOf);
  };
}

/** The filter for a probe side, if its join has finished building one. It serves once, so it is never out of date. */
export function takeFilter(frame: Frame, { id, keys }: Probe, columns: readonly ColumnRef[]): BitFilter | undefined {
  const bits = frame.memo.get(slotOf(id)) as Uint8Array | undefined;
  frame.memo.delete(slotOf(id));
  return bits && { bits, positions: positionsOf(columns, keys), types: typesOf(keys) };
}

export function applyFilter(catalog: Catalog, input: Stream, { bits, positions, types }: BitFilter): Stream {
  const hashOf = hasher(catalog, positions, types);
  const mayMatch = (row: Row) => {
    const hash = hashOf(row);
    return ((bits[byteOf(hash, bits)] as number) & maskOf(hash)) === maskOf(hash);
  };
  return mapBatches(input, (batch) => batch.filter(mayMatch));
}
