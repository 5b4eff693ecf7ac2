import fc from 'fast-check';
import { expect, test } from 'vitest';
import { hashKey } from '../catalog/schema/placement.ts';
import { decimal } from '../catalog/types/decimal.ts';
import { narrow } from '../catalog/types/exact.ts';
import { float8 } from '../catalog/types/float.ts';
import { int8 } from '../catalog/types/integer.ts';
import { KeyReader } from '../catalog/types/key.ts';
import { numeric } from '../catalog/types/numeric.ts';
import { text } from '../catalog/types/text.ts';
import { hashOfKey, textKeyOf } from '../engine/tables/keys.ts';

const integers = fc.oneof(fc.integer({ min: -120, max: 120 }), fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map(narrow));

test.each([
  ['bigint', int8, integers],
  ['double precision', float8, fc.double()],
  ['numeric', numeric, fc.tuple(integers, fc.nat(4)).map(([units, scale]) => decimal(units, scale))],
  [
    'text',
    text,
    fc.string({ unit: fc.constantFrom('\x01', '\x02', 'a', 'é', '\ud7ff', '\ue000', '😀'), maxLength: 4 }),
  ],
])('compound keys of %s sort as their values do, in JavaScript and in UTF-8', (_, { order }, values) => {
  const property = fc.property(values, values, values, values, (a, b, c, d) => {
    const [left, right] = [order.key(a) + order.key(b), order.key(c) + order.key(d)];
    const expected = Math.sign(order.compare(a, c) || order.compare(b, d));
    expect(left < right ? -1 : Number(left > right)).toBe(expected);
    expect(Buffer.compare(Buffer.from(left), Buffer.from(right))).toBe(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('a whole number has the same key as a number and as a BigInt', () => {
  const edges = [...Array(16).keys()].flatMap((power) => [10 ** power - 1, 10 ** power, 2 ** 52 - 497 + power]);
  for (const value of [...edges, ...fc.sample(fc.maxSafeNat(), { seed: 1, numRuns: 2000 })])
    expect(int8.order.key(value)).toBe(int8.order.key(BigInt(value)));
});

test('whole numbers and texts can be read back from a key', () => {
  const words = fc.string({ unit: fc.constantFrom('\x01', '\x02', '1', "'", '\ud7ff', '\uffff', '😀'), maxLength: 4 });
  const numbers = fc.oneof(integers, fc.constantFrom(Infinity, -Infinity, 2 ** 53 - 1, 2n ** 53n, -(2n ** 53n)));
  const property = fc.property(fc.tuple(fc.option(numbers), fc.option(words), numbers, words), (values) => {
    const reader = new KeyReader(textKeyOf([int8.order, text.order, int8.order, text.order], values));
    expect(values.map(() => reader.next())).toEqual(values);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('values hash as their keys do', () => {
  const orders = [int8.order, text.order, int8.order];
  const rows = fc.tuple(fc.option(integers), fc.option(fc.string()), fc.nat());
  const property = fc.property(rows, (row) => hashOfKey(orders, row) === hashKey(textKeyOf(orders, row)));
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
