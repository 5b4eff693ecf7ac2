// The manual's "Bit String Functions and Operators".
import { outOfRange, SqlError, SqlState } from '../errors.ts';
import { bit, varbit } from '../types/bit.ts';
import { type Exact, narrow } from '../types/exact.ts';
import { int4, int8 } from '../types/integer.ts';
import type { SqlType } from '../types/type.ts';
import { folding } from './aggregates.ts';
import { checkBit, checkIndex } from './bytea.ts';
import { defineCast } from './cast.ts';
import { aggregate, defineComparisons, fn, operator } from './function.ts';
import { defineSequenceFunctions } from './slicing.ts';

defineComparisons(bit);
defineComparisons(varbit);
defineCast(bit, varbit, 'implicit');
defineCast(varbit, bit, 'implicit');
defineSequenceFunctions(bit, {
  length: (bits) => bits.length,
  slice: (bits, start, end) => bits.slice(start, end),
  join: (...parts) => parts.join(''),
});

for (const type of [int4, int8] as SqlType<Exact>[]) {
  const width = type.byteLength * 8;
  // An integer keeps its rightmost bits, where a bit string would keep its leftmost.
  defineCast(type, bit, 'explicit', (value, _, typmod = -1) => {
    const length = Math.max(typmod, 1);
    return BigInt.asUintN(length, BigInt(value)).toString(2).padStart(length, '0');
  });
  defineCast(bit, type, 'explicit', (bits) => {
    if (bits.length > width) throw outOfRange(`${type.displayName} out of range`);
    return narrow(BigInt.asIntN(width, BigInt(`0b0${bits}`)));
  });
}

const LOGIC: [symbol: string, name: string, (a: number, b: number) => number][] = [
  ['&', 'and', (a, b) => a & b],
  ['|', 'or', (a, b) => a | b],
  ['#', 'xor', (a, b) => a ^ b],
];

for (const [symbol, name, compute] of LOGIC) {
  const combine = (a: string, b: string) => {
    if (a.length === b.length) return Array.from(a, (digit, i) => compute(Number(digit), Number(b[i]))).join('');
    throw new SqlError(
      SqlState.stringDataLengthMismatch,
      `cannot ${name.toUpperCase()} bit strings of different sizes`,
    );
  };
  operator(symbol, [bit, bit], bit, combine);
  aggregate(
    `bit_${name}`,
    [bit],
    bit,
    folding(combine, (bits) => bits),
  );
}

const shiftLeft = (bits: string, count: number): string =>
  count >= 0 ? bits.slice(count).padEnd(bits.length, '0') : bits.slice(0, count).padStart(bits.length, '0');

operator('~', [bit], bit, (bits) => bits.replace(/./g, (digit) => (digit === '0' ? '1' : '0')));
operator('<<', [bit, int4], bit, shiftLeft);
operator('>>', [bit, int4], bit, (bits, count) => shiftLeft(bits, -count));
operator('||', [varbit, varbit], varbit, (a, b) => a + b);
fn('length', [bit], int4, (bits) => bits.length);
fn('bit_length', [bit], int4, (bits) => bits.length);
fn('octet_length', [bit], int4, (bits) => Math.ceil(bits.length / 8));
fn('bit_count', [bit], int8, (bits) => bits.replaceAll('0', '').length);
fn('position', [bit, bit], int4, (bits, part) => (bits === '' ? 0 : bits.indexOf(part) + 1));
fn('get_bit', [bit, int4], int4, (bits, at) => Number(bits[checkIndex(at, bits.length)]));
fn(
  'set_bit',
  [bit, int4, int4],
  bit,
  (bits, at, digit) => bits.slice(0, checkIndex(at, bits.length)) + checkBit(digit) + bits.slice(at + 1),
);
