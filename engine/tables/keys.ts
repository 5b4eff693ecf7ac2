// Turns column values into the keys of trees, and into the fragments that they belong in.
import type { Catalog } from '../../catalog/schema/catalog.ts';
import {
  bucketOf,
  type Distribution,
  finishHash,
  HASH_START,
  hashCharacter,
  hashText,
} from '../../catalog/schema/placement.ts';
import { type Orders, textKeyOf } from '../../catalog/types/compound-key.ts';
import { integerKey, NULL_KEY } from '../../catalog/types/key.ts';
import { type Datum, type Ordering, orderOf, type Row, type TypeId, type Value } from '../../catalog/types/type.ts';

export { type Orders, textKeyOf };

export const ordersOf = (catalog: Catalog, types: readonly TypeId[]): Orders =>
  types.map((type) => orderOf(catalog.type(type)));

/** Goes on with the characters of `integerKey(value)`, without making that string. The value is not negative. */
function hashDigits(hash: number, value: number, length: number): number {
  const rest = (value / 10) | 0;
  const before = rest === 0 ? hashCharacter(hash, 0x60 + length) : hashDigits(hash, rest, length + 1);
  return hashCharacter(before, 0x30 + value - 10 * rest);
}

/** The same as `hashKey(textKeyOf(orders, values))`. */
export function hashOfKey(orders: Orders, values: Row): number {
  let hash = HASH_START;
  for (let i = 0; i < values.length; i++) {
    const value = values[i] ?? null;
    const order = orders[i] as Ordering<Datum>;
    hash =
      typeof value === 'number' && order.key === integerKey && value >= 0 && value <= 0x7fffffff
        ? hashDigits(hash, value | 0, 1)
        : hashText(hash, value === null ? NULL_KEY : order.key(value));
  }
  return finishHash(hash);
}

/** Gives the position of the fragment for the distribution columns' values. */
export function router(distribution: Distribution, orders: Orders, fragments: number): (values: Row) => number {
  if (fragments === 1) return () => 0;
  const compare = (a: Datum, b: Datum) => (orders[0] as Ordering<Datum>).compare(a, b);
  const firstWhere = (bounds: readonly Datum[], value: Value, test: (order: number) => boolean) => {
    const position = value === null ? -1 : bounds.findIndex((bound) => test(compare(value, bound)));
    return position < 0 ? bounds.length : position;
  };
  switch (distribution.kind) {
    case 'hash':
    case 'round_robin':
      return (values) =>
        bucketOf(distribution.kind === 'hash' ? hashOfKey(orders, values) : Number(values[0]) | 0, fragments);
    case 'range':
      return ([value = null]) => firstWhere(distribution.bounds, value, (order) => order < 0);
    case 'list':
      return ([value = null]) => firstWhere(distribution.bounds, value, (order) => order === 0);
    default:
      return () => 0;
  }
}
