import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decimal } from '../catalog/types/decimal.ts';
import { OpenBlock, Records } from '../storage/store/spill/block.ts';

const KINDS = [
  fc.integer(),
  fc.double(),
  fc.bigInt(),
  fc.boolean(),
  fc.string({ unit: 'grapheme' }),
  fc.constant('same'),
  fc.tuple(fc.bigInt(), fc.nat(3)).map(([units, scale]) => decimal(units, scale)),
  fc.array(fc.double(), { maxLength: 2 }).map((items) => ({ items })),
];
const column = fc.constantFrom(...KINDS, ...KINDS.map((kind) => fc.option(kind)));
const rows = fc.array(column, { maxLength: 5 }).chain((columns) => {
  const row = fc.tuple(fc.tuple(...columns), fc.nat(12)).map(([values, width]) => values.slice(0, width));
  return fc.array(fc.tuple(fc.nat(40), fc.option(row)), { minLength: 1, maxLength: 70, size: 'max' });
});

test('each record of a block reads back alone, whole or in part, in any order', () => {
  const check = (written) => {
    const added = new Records();
    for (const [stamp, [key, row]] of written.entries()) added.add(`k${key}`, stamp, 0, row);
    const records = added.sorted();
    const [{ head, body }] = records.pack();
    const block = new OpenBlock(head, () => body);
    for (const [i, row] of [...records.rows.entries()].reverse()) {
      expect([block.key(i), block.stamp(i)]).toEqual([records.keys[i], records.stamps[i]]);
      expect(block.repeatsKey(i)).toBe(records.keys[i] === records.keys[i - 1]);
      expect(block.row(i, [3, 1])).toEqual(row?.map((value, at) => (at === 1 || at === 3 ? value : null)) ?? null);
      expect(block.row(i)).toEqual(row);
    }
  };
  fc.assert(fc.property(rows, check), { seed: 1, numRuns: 60 });
});
