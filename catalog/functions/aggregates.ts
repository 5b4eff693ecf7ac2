import { date, timestamp } from '../types/datetime.ts';
import { addDecimal, type Decimal, decimal, divideDecimal } from '../types/decimal.ts';
import { addExact, type Exact } from '../types/exact.ts';
import { float4, float8 } from '../types/float.ts';
import { checkInt8, int2, int4, int8, oid } from '../types/integer.ts';
import { numeric } from '../types/numeric.ts';
import { any } from '../types/pseudo.ts';
import { bpchar, text } from '../types/text.ts';
import { type Datum, orderOf, type SqlType } from '../types/type.ts';
import { addFloat } from './float.ts';
import { aggregate, type FunctionOptions } from './function.ts';

const counter = {
  init: () => 0,
  step: (count: number) => count + 1,
  merge: (count: number, other: number) => count + other,
  fromTotal: (_: unknown, count: number) => count,
  final: (count: number) => count,
};
aggregate('count', [], int8, counter);
aggregate('count', [any], int8, counter);

/** An aggregate whose state is its values folded together, or NULL before the first. */
export function folding<T, R>(combine: (a: T, b: T) => T, finish: (total: T) => R) {
  const step = (total: T | null, value: T | null) =>
    total === null ? value : value === null ? total : combine(total, value);
  return {
    init: (): T | null => null,
    step,
    merge: step,
    final: (total: T | null) => (total === null ? null : finish(total)),
  };
}

export function averaging<T, R>(zero: T, add: (a: T, b: T) => T, divide: (total: T, count: number) => R) {
  type State = { total: T; count: number };
  const include = (state: State, total: T, count: number) => {
    state.total = add(state.total, total);
    state.count += count;
    return state;
  };
  return {
    init: (): State => ({ total: zero, count: 0 }),
    step: (state: State, value: T) => include(state, value, 1),
    merge: (state: State, other: State) => include(state, other.total, other.count),
    fromTotal: (total: T, count: number): State => ({ total: add(zero, total), count }),
    final: ({ total, count }: State) => (count === 0 ? null : divide(total, count)),
  };
}

const summing = <T, R>(add: (a: T, b: T) => T, finish: (total: T) => R) => ({
  ...folding(add, finish),
  fromTotal: (total: T, count: number) => (count === 0 ? null : total),
});

const same = <T>(value: T): T => value;
const decimalMean = (total: Decimal, count: number) => divideDecimal(total, decimal(count));

aggregate('sum', [int2], int8, summing(addExact, checkInt8));
aggregate('sum', [int4], int8, summing(addExact, checkInt8));
aggregate('sum', [int8], numeric, summing(addExact, decimal));
aggregate('sum', [numeric], numeric, summing(addDecimal, same));
aggregate(
  'sum',
  [float4],
  float4,
  folding((a: number, b: number) => Math.fround(addFloat(a, b)), same),
);
aggregate('sum', [float8], float8, summing(addFloat, same));

for (const type of [int2, int4, int8] as SqlType<Exact>[]) {
  aggregate(
    'avg',
    [type],
    numeric,
    averaging<Exact, Decimal>(0, addExact, (total, count) => decimalMean(decimal(total), count)),
  );
}
aggregate('avg', [numeric], numeric, averaging(decimal(0), addDecimal, decimalMean));
for (const type of [float4, float8]) {
  aggregate(
    'avg',
    [type],
    float8,
    averaging(0, addFloat, (total, count) => total / count),
  );
}

export function defineMinMax(type: SqlType, options?: Pick<FunctionOptions, 'schema' | 'extension'>): void {
  const { compare } = orderOf(type);
  aggregate(
    'min',
    [type],
    type,
    folding((a: Datum, b: Datum) => (compare(a, b) < 0 ? a : b), same),
    options,
  );
  aggregate(
    'max',
    [type],
    type,
    folding((a: Datum, b: Datum) => (compare(a, b) > 0 ? a : b), same),
    options,
  );
}

for (const type of [int2, int4, int8, oid, float4, float8, numeric, text, bpchar, date, timestamp]) defineMinMax(type);
