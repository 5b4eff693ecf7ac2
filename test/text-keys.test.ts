import fc from 'fast-check';
import { expect, test } from 'vitest';
import { textKey } from '../catalog/types/key.ts';
import { orderOfKeys } from '../storage/store/spill/sort.ts';
import { TextKeys } from '../storage/store/spill/text-keys.ts';

test('keys kept as bytes sort as strings do, latest first among equals, and come back whole', () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'b', '\x01', 'é', '表', '\uffff', '😀'), maxLength: 5 });
  const check = (texts) => {
    const keys = texts.map(textKey);
    const kept = new TextKeys();
    for (const key of keys) kept.push(key);
    const expected = [...keys.keys()].sort((a, b) => (keys[a] < keys[b] ? -1 : keys[a] > keys[b] ? 1 : b - a));
    const order = orderOfKeys(kept);
    expect([...order]).toEqual(expected);
    expect(kept.at(order)).toEqual(expected.map((position) => keys[position]));
  };
  fc.assert(fc.property(fc.array(text, { maxLength: 400, size: 'max' }), check), { seed: 1, numRuns: 60 });
});
