import { divisionByZero, outOfRange } from '../errors.ts';
import { narrow } from '../types/exact.ts';
import { float4, float8, roundHalfEven } from '../types/float.ts';
import { defineCast } from './cast.ts';
import { defineComparisons, fn, operator } from './function.ts';
import { INTEGER_TYPES } from './integer.ts';

/** Refuses a result that became infinite or zero where the inputs do not explain it. */
export function checkFloat(result: number, mayBeInfinite: boolean, mayBeZero: boolean): number {
  if (!mayBeInfinite && Math.abs(result) === Infinity) throw outOfRange('value out of range: overflow');
  if (!mayBeZero && result === 0) throw outOfRange('value out of range: underflow');
  return result;
}

export const addFloat = (a: number, b: number): number =>
  checkFloat(a + b, !Number.isFinite(a) || !Number.isFinite(b), true);

const infinite = (value: number): boolean => !Number.isFinite(value);

for (const left of [float4, float8]) {
  for (const right of [float4, float8]) {
    const type = left === right ? left : float8;
    const round = type === float4 ? Math.fround : (value: number) => value;
    const args = [left, right] as const;
    defineComparisons(...args);
    operator('+', args, type, (a, b) => checkFloat(round(a + b), infinite(a) || infinite(b), true));
    operator('-', args, type, (a, b) => checkFloat(round(a - b), infinite(a) || infinite(b), true));
    operator('*', args, type, (a, b) => checkFloat(round(a * b), infinite(a) || infinite(b), a === 0 || b === 0));
    operator('/', args, type, (a, b) => {
      if (b === 0 && !Number.isNaN(a)) throw divisionByZero();
      return checkFloat(round(a / b), infinite(a), a === 0 || infinite(b));
    });
  }
  operator('-', [left], left, (a) => -a);
  operator('+', [left], left, (a) => a);
  operator('@', [left], left, (a) => Math.abs(a));
  fn('abs', [left], left, (a) => Math.abs(a));
  for (const { type, check } of INTEGER_TYPES) {
    defineCast(
      type,
      left,
      'implicit',
      left === float4 ? (value) => Math.fround(Number(value)) : (value) => Number(value),
    );
    defineCast(left, type, 'assignment', (value) => {
      if (infinite(value)) throw outOfRange(`${type.displayName} out of range`);
      return check(narrow(BigInt(roundHalfEven(value))));
    });
  }
}

defineCast(float4, float8, 'implicit');
defineCast(float8, float4, 'assignment', (value) => checkFloat(Math.fround(value), infinite(value), value === 0));
fn('round', [float8], float8, (a) => roundHalfEven(a));
