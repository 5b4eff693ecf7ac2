// Which partition takes which values.

import { must } from '../errors.ts';
import { hashValue } from '../types/hash.ts';
import { type Datum, type Ordering, orderOf, type Row, type SqlType } from '../types/type.ts';
import type { Catalog } from './catalog.ts';
import type { PartitionBound, RangeBound } from './definitions.ts';
import { defineGrouping } from './grouping.ts';
import type { Oid, Table } from './objects.ts';

type Orders = readonly (Ordering<Datum> & { readonly type: SqlType })[];

const byParent = defineGrouping<Table>((object) =>
  object.kind === 'table' && object.partitionOf ? [[object.partitionOf.table, object]] : [],
);

export const partitionsOf = (catalog: Catalog, table: Oid): readonly Table[] => catalog.group(byParent, table);

/** The tables that hold a table's rows: itself, unless it is partitioned. */
export const leavesOf = (catalog: Catalog, table: Table): Table[] =>
  table.partitioning ? partitionsOf(catalog, table.oid).flatMap((partition) => leavesOf(catalog, partition)) : [table];

export const keyOrders = (catalog: Catalog, table: Table): Orders =>
  must(table.partitioning).keys.map(({ type }) => ({ ...orderOf(catalog.type(type)), type: catalog.type(type) }));

export function compareBounds(orders: Orders, a: RangeBound, b: RangeBound): number {
  const rank = (part: RangeBound[number]) => (part === 'minvalue' ? -1 : part === 'maxvalue' ? 1 : 0);
  for (const [i, left] of a.entries()) {
    const right = b[i];
    if (right === undefined) break;
    if (typeof left === 'string' || typeof right === 'string') return rank(left) - rank(right);
    const order = must(orders[i]).compare(must(left.value), must(right.value));
    if (order !== 0) return order;
  }
  return 0;
}

const HASH_SEED = 0x7a5b22367996dcfdn;
let hashed: { values: Row; hash: bigint } | undefined;

/** As PostgreSQL's, so that a dump of each partition restores into the same one. One key is tried against many bounds. */
function hashOf(orders: Orders, values: Row): bigint {
  if (hashed?.values === values) return hashed.hash;
  let hash = 0n;
  for (const [i, value] of values.entries()) {
    if (value === null) continue;
    const part = hashValue(must(orders[i]).type, value, HASH_SEED);
    hash = BigInt.asUintN(64, hash ^ (part + 0x49a0f4dd15e5a8e3n + (hash << 54n) + (hash >> 7n)));
  }
  hashed = { values, hash };
  return hash;
}

/** False for the default partition, which takes what no other does. */
export function boundAccepts(orders: Orders, bound: PartitionBound, values: Row): boolean {
  switch (bound.kind) {
    case 'default':
      return false;
    case 'list': {
      const [value = null] = values;
      return bound.values.some((listed) =>
        listed === null || value === null ? listed === value : must(orders[0]).compare(listed, value) === 0,
      );
    }
    case 'range': {
      if (values.includes(null)) return false;
      const point = values.map((value) => ({ value }));
      return compareBounds(orders, bound.from, point) <= 0 && compareBounds(orders, point, bound.to) < 0;
    }
    case 'hash':
      return hashOf(orders, values) % BigInt(bound.modulus) === BigInt(bound.remainder);
  }
}

export function boundsOverlap(orders: Orders, a: PartitionBound, b: PartitionBound): boolean {
  if (a.kind === 'list') return a.values.some((value) => boundAccepts(orders, b, [value]));
  if (a.kind === 'range' && b.kind === 'range')
    return compareBounds(orders, a.from, b.to) < 0 && compareBounds(orders, b.from, a.to) < 0;
  if (a.kind !== 'hash' || b.kind !== 'hash') return a.kind === b.kind;
  const modulus = Math.min(a.modulus, b.modulus);
  return a.remainder % modulus === b.remainder % modulus;
}

/** The partition for values of the partition key. */
export function partitionFor(partitions: readonly Table[], orders: Orders, values: Row): Table | undefined {
  const boundOf = (table: Table) => must(table.partitionOf).bound;
  return (
    partitions.find((partition) => boundAccepts(orders, boundOf(partition), values)) ??
    partitions.find((partition) => boundOf(partition).kind === 'default')
  );
}
