import { divisionByZero } from '../errors.ts';
import { datetimeOverflow, MICROS_PER_DAY, SECONDS_PER_DAY } from '../types/calendar.ts';
import { addExact, divideExact, type Exact, narrow, remainderExact, subtractExact } from '../types/exact.ts';
import { float8, roundHalfEven } from '../types/float.ts';
import { type Interval, interval, makeInterval } from '../types/interval.ts';
import { averaging, defineMinMax, folding } from './aggregates.ts';
import { aggregate, defineComparisons, fn, operator } from './function.ts';

const ZERO_INTERVAL = makeInterval(0, 0, 0);

export const addIntervals = (a: Interval, b: Interval): Interval =>
  makeInterval(a.months + b.months, a.days + b.days, addExact(a.micros, b.micros));

export const subtractIntervals = (a: Interval, b: Interval): Interval =>
  makeInterval(a.months - b.months, a.days - b.days, subtractExact(a.micros, b.micros));

export const negateInterval = (value: Interval): Interval => subtractIntervals(ZERO_INTERVAL, value);

export function wholeMicros(micros: number): Exact {
  if (!Number.isFinite(micros)) throw datetimeOverflow('interval out of range');
  return narrow(BigInt(roundHalfEven(micros)));
}

/** Scales each field, and passes its fraction down to the next. */
function scale(value: Interval, times: (field: number) => number): Interval {
  const toMicros = (amount: number) => roundHalfEven(amount * 1e6) / 1e6;
  const { months, days } = makeInterval(Math.trunc(times(value.months)), Math.trunc(times(value.days)), 0);
  const spareDays = toMicros((times(value.months) - months) * 30);
  const seconds = toMicros((times(value.days) - days + spareDays - Math.trunc(spareDays)) * SECONDS_PER_DAY);
  const carried = Math.trunc(seconds / SECONDS_PER_DAY);
  const micros = times(Number(value.micros)) + (seconds - carried * SECONDS_PER_DAY) * 1e6;
  return makeInterval(months, days + carried + Math.trunc(spareDays), wholeMicros(micros));
}

export const multiplyInterval = (value: Interval, factor: number): Interval => scale(value, (field) => field * factor);

function divideInterval(value: Interval, divisor: number): Interval {
  if (divisor === 0) throw divisionByZero();
  return scale(value, (field) => field / divisor);
}

/** Moves whole `size`s of `small` into `large`, and leaves the two with one sign. */
function carry(large: number, small: Exact, size: number): [number, number] {
  const total = large + Number(divideExact(small, size));
  const rest = Number(remainderExact(small, size));
  return total * rest < 0 ? [total - Math.sign(total), rest + Math.sign(total) * size] : [total, rest];
}

export const justifyHours = ({ months, days, micros }: Interval): Interval =>
  makeInterval(months, ...carry(days, micros, MICROS_PER_DAY));

function justifyInterval(value: Interval): Interval {
  const [allDays, micros] = carry(value.months * 30 + value.days, value.micros, MICROS_PER_DAY);
  return makeInterval(...carry(0, allDays, 30), micros);
}

defineComparisons(interval);
defineMinMax(interval);
operator('+', [interval, interval], interval, addIntervals);
operator('-', [interval, interval], interval, subtractIntervals);
operator('-', [interval], interval, negateInterval);
operator('*', [interval, float8], interval, multiplyInterval);
operator('*', [float8, interval], interval, (factor, value) => multiplyInterval(value, factor));
operator('/', [interval, float8], interval, divideInterval);
fn('justify_hours', [interval], interval, justifyHours);
fn('justify_days', [interval], interval, ({ months, days, micros }) =>
  makeInterval(...carry(months, days, 30), micros),
);
fn('justify_interval', [interval], interval, justifyInterval);
aggregate(
  'sum',
  [interval],
  interval,
  folding(addIntervals, (total) => total),
);
aggregate('avg', [interval], interval, averaging(ZERO_INTERVAL, addIntervals, divideInterval));
