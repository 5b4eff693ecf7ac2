// Which partition takes which values.

import { bisect } from '../bisect.ts';
import { must } from '../errors.ts';
import { groupBy } from '../group-by.ts';
import { hashValue } from '../types/hash.ts';
import { type Datum, type Ordering, orderOf, type Row, type SqlType, type Value } from '../types/type.ts';
import type { Catalog } from './catalog.ts';
import type { PartitionBound, Partitioning, RangeBound } from './definitions.ts';
import { BTree, defineGrouping } from './grouping.ts';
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

/** As PostgreSQL's wherever `hashValue` is, so that a dump of each partition restores into the same one. */
function hashOf(orders: Orders, values: Row): bigint {
  let hash = 0n;
  for (const [i, value] of values.entries()) {
    if (value === null) continue;
    const part = hashValue(must(orders[i]).type, value, HASH_SEED);
    hash = BigInt.asUintN(64, hash ^ (part + 0x49a0f4dd15e5a8e3n + (hash << 54n) + (hash >> 7n)));
  }
  return hash;
}

/** NULL is a value like any other in a list, and sorts first. */
const compareListed = (orders: Orders, a: Value, b: Value): number =>
  a === null || b === null ? Number(b === null) - Number(a === null) : must(orders[0]).compare(a, b);

export function boundsOverlap(orders: Orders, a: PartitionBound, b: PartitionBound): boolean {
  if (a.kind === 'list' && b.kind === 'list')
    return a.values.some((value) => b.values.some((other) => compareListed(orders, value, other) === 0));
  if (a.kind === 'range' && b.kind === 'range')
    return compareBounds(orders, a.from, b.to) < 0 && compareBounds(orders, b.from, a.to) < 0;
  if (a.kind !== 'hash' || b.kind !== 'hash') return a.kind === b.kind;
  const modulus = Math.min(a.modulus, b.modulus);
  return a.remainder % modulus === b.remainder % modulus;
}

/** Gives the partition whose bound takes the values of a partition key. */
export type Router = (values: Row) => Table | undefined;

const boundsOfKind = <K extends PartitionBound['kind']>(partitions: readonly Table[], kind: K) =>
  partitions.flatMap((partition) => {
    const { bound } = must(partition.partitionOf);
    return bound.kind === kind ? { ...(bound as Extract<PartitionBound, { kind: K }>), partition } : [];
  });

const ROUTERS: Record<Partitioning['strategy'], (partitions: readonly Table[], orders: Orders) => Router> = {
  range(partitions, orders) {
    const ranges = boundsOfKind(partitions, 'range').sort((a, b) => compareBounds(orders, a.from, b.from));
    return (values) => {
      if (values.includes(null)) return undefined;
      const point = values.map((value) => ({ value }));
      const range = ranges[bisect(0, ranges.length, (i) => compareBounds(orders, must(ranges[i]).to, point) <= 0)];
      return range && compareBounds(orders, range.from, point) <= 0 ? range.partition : undefined;
    };
  },
  list(partitions, orders) {
    const listed = boundsOfKind(partitions, 'list').flatMap(({ values, partition }) =>
      values.map((value): [Value, Table] => [value, partition]),
    );
    const byValue = new BTree(listed, (a, b) => compareListed(orders, a, b));
    return ([value = null]) => byValue.get(value);
  },
  hash(partitions, orders) {
    const byModulus = [...groupBy(boundsOfKind(partitions, 'hash'), ({ modulus }) => BigInt(modulus))].map(
      ([modulus, bounds]) => ({ modulus, byRemainder: new Map(bounds.map((b) => [b.remainder, b.partition])) }),
    );
    return (values) => {
      const hash = hashOf(orders, values);
      for (const { modulus, byRemainder } of byModulus) {
        const partition = byRemainder.get(Number(hash % modulus));
        if (partition) return partition;
      }
      return undefined;
    };
  },
};

const routers = (_: Catalog) => new WeakMap<Table, Router>();

export function routerOf(catalog: Catalog, table: Table): Router {
  const known = catalog.derive(routers);
  if (!known.has(table)) known.set(table, compileRouter(catalog, table));
  return must(known.get(table));
}

/** The default partition takes what no other does. */
function compileRouter(catalog: Catalog, table: Table): Router {
  const partitions = partitionsOf(catalog, table.oid);
  const route = ROUTERS[must(table.partitioning).strategy](partitions, keyOrders(catalog, table));
  const [byDefault] = boundsOfKind(partitions, 'default');
  return (values) => route(values) ?? byDefault?.partition;
}
