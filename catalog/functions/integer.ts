import { divisionByZero, outOfRange } from '../errors.ts';
import {
  absExact,
  addExact,
  divideExact,
  type Exact,
  multiplyExact,
  negateExact,
  remainderExact,
  subtractExact,
} from '../types/exact.ts';
import { checkInt2, checkInt4, checkInt8, int2, int4, int8, oid } from '../types/integer.ts';
import type { SqlType } from '../types/type.ts';
import { defineCast } from './cast.ts';
import { defineComparisons, fn, operator } from './function.ts';

/** From narrow to wide, each with its range check. */
export const INTEGER_TYPES: readonly { type: SqlType<Exact>; check: (value: Exact) => Exact }[] = [
  { type: int2, check: checkInt2 },
  { type: int4, check: checkInt4 },
  { type: int8, check: checkInt8 },
];

function divisor(value: Exact): Exact {
  if (value === 0) throw divisionByZero();
  return value;
}

for (const left of INTEGER_TYPES) {
  for (const right of INTEGER_TYPES) {
    const widens = left.type.byteLength < right.type.byteLength;
    const { type, check } = widens ? right : left;
    const args = [left.type, right.type] as const;
    defineComparisons(...args);
    operator('+', args, type, (a, b) => check(addExact(a, b)));
    operator('-', args, type, (a, b) => check(subtractExact(a, b)));
    operator('*', args, type, (a, b) => check(multiplyExact(a, b)));
    operator('/', args, type, (a, b) => check(divideExact(a, divisor(b))));
    if (widens) defineCast(...args, 'implicit');
    else if (left !== right) defineCast(...args, 'assignment', right.check);
  }
}

for (const { type, check } of INTEGER_TYPES) {
  const remainder = (a: Exact, b: Exact) => remainderExact(a, divisor(b));
  const absolute = (a: Exact) => check(absExact(a));
  operator('%', [type, type], type, remainder);
  fn('mod', [type, type], type, remainder);
  operator('@', [type], type, absolute);
  fn('abs', [type], type, absolute);
  operator('-', [type], type, (a) => check(negateExact(a)));
  operator('+', [type], type, (a) => a);
}

defineComparisons(oid);
defineCast(int2, oid, 'implicit', (value) => value >>> 0);
defineCast(int4, oid, 'implicit', (value) => value >>> 0);
defineCast(int8, oid, 'implicit', (value) => {
  if (value < 0 || value >= 2 ** 32) throw outOfRange('OID out of range');
  return Number(value);
});
defineCast(oid, int4, 'assignment', (value) => value | 0);
defineCast(oid, int8, 'assignment');
