// Bit operators and divisors of integers.
import { absExact, divideExact, type Exact, multiplyExact, narrow, remainderExact } from '../types/exact.ts';
import { int2, int4, int8 } from '../types/integer.ts';
import { fn, operator } from './function.ts';
import { INTEGER_TYPES } from './integer.ts';

export function greatestCommonDivisor(first: Exact, second: Exact): Exact {
  let [a, b] = [first, second];
  while (b !== 0) [a, b] = [b, remainderExact(a, b)];
  return absExact(a);
}

for (const { type, check } of INTEGER_TYPES.slice(1)) {
  fn('gcd', [type, type], type, (a, b) => check(greatestCommonDivisor(a, b)));
  fn('lcm', [type, type], type, (a, b) =>
    a === 0 || b === 0 ? 0 : check(absExact(multiplyExact(divideExact(a, greatestCommonDivisor(a, b)), b))),
  );
}

for (const type of [int2, int4]) {
  const unused = 32 - type.byteLength * 8;
  operator('&', [type, type], type, (a, b) => a & b);
  operator('|', [type, type], type, (a, b) => a | b);
  operator('#', [type, type], type, (a, b) => a ^ b);
  operator('~', [type], type, (a) => ~a);
  operator('<<', [type, int4], type, (a, count) => ((a << count) << unused) >> unused);
  operator('>>', [type, int4], type, (a, count) => a >> count);
}

const isSmall = (value: Exact): value is number => typeof value === 'number' && value === (value | 0);

operator('&', [int8, int8], int8, (a, b) => (isSmall(a) && isSmall(b) ? a & b : narrow(BigInt(a) & BigInt(b))));
operator('|', [int8, int8], int8, (a, b) => (isSmall(a) && isSmall(b) ? a | b : narrow(BigInt(a) | BigInt(b))));
operator('#', [int8, int8], int8, (a, b) => (isSmall(a) && isSmall(b) ? a ^ b : narrow(BigInt(a) ^ BigInt(b))));
operator('~', [int8], int8, (a) => narrow(~BigInt(a)));
operator('<<', [int8, int4], int8, (a, count) => narrow(BigInt.asIntN(64, BigInt(a) << BigInt(count & 63))));
operator('>>', [int8, int4], int8, (a, count) => narrow(BigInt(a) >> BigInt(count & 63)));
