import { NULL_KEY } from './key.ts';
import type { Datum, Ordering, Row } from './type.ts';

export type Orders = readonly Ordering<Datum>[];

/** The key of `values`, which may be only a prefix of the columns. */
export function textKeyOf(orders: Orders, values: Row): string {
  let key = '';
  for (let i = 0; i < values.length; i++) {
    const value = values[i] ?? null;
    key += value === null ? NULL_KEY : (orders[i] as Ordering<Datum>).key(value);
  }
  return key;
}
