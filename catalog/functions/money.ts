import { divisionByZero, outOfRange, SqlError, SqlState } from '../errors.ts';
import { decimal, isSpecial, roundDecimal } from '../types/decimal.ts';
import { addExact, divideExact, type Exact, multiplyExact, narrow, subtractExact } from '../types/exact.ts';
import { float4, float8, roundHalfEven } from '../types/float.ts';
import { fitsInt8, int2, int4, int8 } from '../types/integer.ts';
import { money } from '../types/money.ts';
import { numeric } from '../types/numeric.ts';
import type { SqlType } from '../types/type.ts';
import { defineMinMax, folding } from './aggregates.ts';
import { defineCast } from './cast.ts';
import { aggregate, defineComparisons, operator } from './function.ts';

function checked(cents: Exact): Exact {
  if (!fitsInt8(cents)) throw outOfRange('money out of range');
  return cents;
}

function rounded(cents: number): Exact {
  if (!Number.isFinite(cents)) throw outOfRange('money out of range');
  return checked(narrow(BigInt(roundHalfEven(cents))));
}

function divisor<T extends Exact>(value: T): T {
  if (Number(value) === 0) throw divisionByZero();
  return value;
}

const add = (a: Exact, b: Exact) => checked(addExact(a, b));

defineComparisons(money);
defineMinMax(money);
aggregate(
  'sum',
  [money],
  money,
  folding(add, (total: Exact) => total),
);
operator('+', [money, money], money, add);
operator('-', [money, money], money, (a, b) => checked(subtractExact(a, b)));
operator('/', [money, money], float8, (a, b) => Number(a) / Number(divisor(b)));

for (const type of [int2, int4, int8] as SqlType<Exact>[]) {
  const times = (a: Exact, b: Exact) => checked(multiplyExact(a, b));
  operator('*', [money, type], money, times);
  operator('*', [type, money], money, times);
  operator('/', [money, type], money, (a, b) => checked(divideExact(a, divisor(b))));
  if (type !== int2) defineCast(type, money, 'assignment', (units) => times(units, 100), 'stable');
}
for (const type of [float4, float8]) {
  operator('*', [money, type], money, (a, b) => rounded(Number(a) * b));
  operator('*', [type, money], money, (a, b) => rounded(a * Number(b)));
  operator('/', [money, type], money, (a, b) => rounded(Number(a) / divisor(b)));
}

defineCast(money, numeric, 'assignment', (cents) => decimal(cents, 2), 'stable');
defineCast(
  numeric,
  money,
  'assignment',
  (value) => {
    if (isSpecial(value)) throw new SqlError(SqlState.featureNotSupported, 'cannot convert NaN or infinity to money');
    return checked(roundDecimal(value, 2).units);
  },
  'stable',
);
