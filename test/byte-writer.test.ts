import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decimal } from '../catalog/types/decimal.ts';
import { numeric } from '../catalog/types/numeric.ts';
import { ByteWriter } from '../storage/byte-writer.ts';

test('a numeric is written as its type would print it', () => {
  const units = fc.oneof(fc.nat(120), fc.integer(), fc.maxSafeInteger());
  const values = fc.oneof(
    fc.tuple(units, fc.nat(12)).map(([whole, scale]) => decimal(whole, scale)),
    fc.constantFrom(Number.NaN, Infinity).map((special) => decimal(special)),
  );
  const check = (value) => {
    expect(`${new ByteWriter().utf8('x').formatted(numeric, value).take()}`).toBe(`x${numeric.format(value)}`);
  };
  fc.assert(fc.property(values, check), { seed: 1, numRuns: 1000 });
});
