import { createRequire } from 'node:module';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { packRows, unpackRows } from '../engine/executor/row-packing.ts';
import { decode, encode, LinkCodec } from '../storage/codec.ts';

const shape = fc.dictionary(fc.constantFrom(...'abcdefg'), fc.integer(), { noNullPrototype: true });
const nested = fc.dictionary(fc.constantFrom(...'stuvw'), fc.array(shape, { maxLength: 40 }), {
  noNullPrototype: true,
});

const text = fc
  .tuple(fc.constantFrom('', '', '\ufeff'), fc.string({ unit: 'binary', maxLength: 90, size: 'max' }))
  .map((parts) => parts.join(''));

test('strings and numbers come back as they were, wherever they are held', () => {
  const holders = [(x) => x, (x) => [1, [x]], (x) => ({ x }), (x) => new Map([[1, x]])];
  const value = fc.oneof(text, fc.double(), fc.constant(-0));
  fc.assert(
    fc.property(value, fc.constantFrom(...holders), (x, hold) => void expect(decode(encode(hold(x)))).toEqual(hold(x))),
    { seed: 1, numRuns: 1000 },
  );
});

test('the native reader of strings, which is unsafe with threads, is not loaded', () => {
  expect(Object.keys(createRequire(import.meta.url).cache).filter((file) => /msgpackr-extract/.test(file))).toEqual([]);
});

test('a link gives back each message, however many shapes it has seen and whatever could not be sent', () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(nested, fc.boolean()), { minLength: 40, maxLength: 60 }), (messages) => {
      const [near, far] = [new LinkCodec(), new LinkCodec()];
      for (const [i, [message, fails]] of messages.entries()) {
        if (fails && i % 8 === 0) expect(() => near.encode([{ [`new${i}`]: 1 }, Symbol()])).toThrow();
        const sent = [message, { [`new${i}`]: i % 9 === 1 ? -0 : i }];
        expect(far.decode(Buffer.from(near.encode(sent)))).toEqual(sent);
      }
    }),
    { seed: 1, numRuns: 10 },
  );
});

test('packed rows come back as they were', () => {
  const whole = fc.oneof(fc.nat(300), fc.integer(), fc.maxSafeInteger());
  const decimal = (units, scale) => fc.record({ units, scale }, { noNullPrototype: true });
  const kinds = [
    ...[200, 60_000, 2 ** 32].map((span) => fc.nat(span).map((n) => n - 2 ** 40)),
    fc.constantFrom(0, -0, 1),
    fc.constantFrom(1, Number.NaN, Infinity, 0.5),
    fc.oneof(whole, fc.bigInt(2n ** 60n, 2n ** 70n)),
    decimal(fc.nat(999), fc.constant(2)),
    decimal(whole, fc.nat(1)),
    fc.oneof(fc.nat(9), decimal(fc.nat(9), fc.constant(0))),
    fc.nat(9).map((count) => ({ units: 1, scale: 0, count })),
    fc.string(),
    text,
    fc.oneof(text, fc.nat(9)),
    fc.constantFrom(0, 1, 2048, 4095, 4096, 5000).map((length) => `${length}é`.repeat(length).slice(0, length)),
    fc.constant(null),
  ];
  const column = fc.constantFrom(...kinds, ...kinds.map((kind) => fc.option(kind)));
  const batches = fc
    .array(column, { maxLength: 4 })
    .chain((columns) => fc.array(fc.tuple(...columns), { minLength: 28, maxLength: 70, size: 'max' }));
  fc.assert(
    fc.property(batches, (rows) => void expect(unpackRows(packRows(rows))).toEqual(rows)),
    { seed: 1, numRuns: 300 },
  );
});
