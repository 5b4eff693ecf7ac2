// The parts of parity that need no cluster.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseSlot, RowWriter, rowsOf, slotsOf, sumOf } from '../storage/parity/block.ts';
import { coefficient, combine, MAX_MEMBERS } from '../storage/parity/code.ts';
import { decodeStripe, encodeStripe } from '../storage/parity/stripe.ts';

const check = (property) => fc.assert(property, { seed: 1, numRuns: 300 });
const block = fc.uint8Array({ maxLength: 40 }).map((bytes) => Buffer.from([...bytes, 1]));
const readingOf = (row, blocks, staged = []) => ({ ...encodeStripe(row, blocks), row, staged });

test('the first row of the code is plain XOR, and products are those of GF(2^8)', () => {
  expect(Array.from({ length: MAX_MEMBERS }, (_, member) => coefficient(0, member))).toEqual(Array(16).fill(1));
  // x * x^7 = x^8, which is x^4 + x^3 + x^2 + 1.
  expect([...combine([[2, Buffer.of(0x80, 1, 0)]])]).toEqual([0x1d, 2]);
});

test('any rows give back as many lost members', () =>
  check(
    fc.property(
      fc.array(block, { minLength: 1, maxLength: MAX_MEMBERS }),
      fc.uniqueArray(fc.nat(239), { minLength: 1, maxLength: 4 }),
      fc.uniqueArray(fc.nat(15), { minLength: 4, maxLength: 4 }),
      (blocks, rows, picks) => {
        const lost = picks.slice(0, rows.length).map((pick) => pick % blocks.length);
        const left = blocks.map((bytes, member) => (lost.includes(member) ? null : bytes));
        const readings = rows.map((row) => readingOf(row, blocks));
        for (const member of lost)
          expect(decodeStripe(member, sumOf(blocks[member]), left, readings)).toEqual(blocks[member]);
      },
    ),
  ));

test('two members are decoded whichever step each checkpoint had reached', () =>
  check(
    fc.property(fc.array(fc.tuple(block, block, fc.nat(6)), { minLength: 4, maxLength: 4 }), (members) => {
      // The steps: staged on one piece, on both, committed, folded into the first, into the second, into both.
      const readings = [0, 1].map((row) => {
        const isFolded = (step) => step === 4 + row || step === 6;
        const staged = members.map(([old, next, step]) => {
          const delta = combine([old, next].map((bytes) => [1, bytes]));
          return step > row && !isFolded(step) ? { was: sumOf(old), sum: sumOf(next), delta } : null;
        });
        const held = members.map(([old, next, step]) => (isFolded(step) ? next : old));
        return readingOf(row, held, staged);
      });
      const left = members.map(([old, next, step], member) => (member < 2 ? null : step >= 3 ? next : old));
      const [old, next, step] = members[0];
      const wanted = step >= 4 ? next : old;
      expect(decodeStripe(0, sumOf(wanted), left, readings)).toEqual(wanted);
    }),
  ));

test('a damaged stripe is passed over, and never gives wrong bytes', () => {
  const blocks = ['one', 'two', 'three'].map((text) => Buffer.from(text));
  const [damaged, good] = [0, 1].map((row) => readingOf(row, blocks));
  damaged.bytes[1] ^= 4;
  expect(decodeStripe(0, sumOf(blocks[0]), blocks, [damaged, good])).toEqual(blocks[0]);
  expect(decodeStripe(0, sumOf(blocks[0]), blocks, [damaged])).toBeUndefined();
  expect(decodeStripe(0, sumOf(blocks[0]), [null, null, null], [good])).toBeUndefined();
});

test('a block gives back its rows exactly', () => {
  const value = fc.oneof(
    fc.constant(null),
    fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
    fc.tuple(fc.nat(62), fc.bigInt(-1n, 1n), fc.constantFrom(1n, -1n)).map(([n, d, s]) => s * 2n ** BigInt(n) + d),
    fc.double({ noNaN: true }),
    fc.string({ unit: 'binary' }),
    fc.nat(9000).map((length) => Buffer.alloc(length, length % 3)),
  );
  check(
    fc.property(fc.array(fc.array(value), { minLength: 1 }), (tails) => {
      const rows = tails.map((tail) => ['key', ...tail, 0n]);
      const writer = new RowWriter();
      for (const row of rows) writer.add([...row, null]);
      assert.deepEqual(rowsOf(slotsOf({ tree: 't1_0', low: '' }, writer.bytes()).map(parseSlot)), rows);
    }),
  );
});

test('the bytes of a block are fixed, since stored parity depends on them', () => {
  const rows = new RowWriter().add([7n, -129n, null, 1.5, 'é', Buffer.of(9), 0n, null]).bytes();
  const [slot] = slotsOf({ tree: 't', low: 7n }, rows);
  expect(slot.toString('hex')).toBe('0f740407030401000407057fff0102000000000000f83f11c3a90e09030001');
});
