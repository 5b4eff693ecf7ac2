// Casts, comparisons and arithmetic among dates and times.
import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import { bool } from '../types/boolean.ts';
import {
  checkDate,
  checkTimestamp,
  civilFromDays,
  datetimeOverflow,
  daysFromCivil,
  daysInMonth,
  isInfinite,
  isValidTimestamp,
  joinTimestamp,
  MICROS_PER_DAY,
  microsAt,
  modulo,
  splitTimestamp,
} from '../types/calendar.ts';
import { date, time, timestamp, timestamptz, timetz, utcMicros, type ZonedTime } from '../types/datetime.ts';
import { sessionZone } from '../types/datetime-settings.ts';
import { addExact, type Exact, remainderExact, subtractExact } from '../types/exact.ts';
import { int4 } from '../types/integer.ts';
import { type Interval, interval, makeInterval } from '../types/interval.ts';
import { text } from '../types/text.ts';
import {
  fixedZone,
  fromLocal,
  offsetOfLocal,
  periodAt,
  requireZone,
  toLocal,
  UTC,
  type Zone,
} from '../types/time-zone.ts';
import { type Datum, orderOf, type SqlType } from '../types/type.ts';
import { defineMinMax } from './aggregates.ts';
import { defineCast } from './cast.ts';
import { defineComparisons, fn, nullableFn, operator, STABLE } from './function.ts';
import { justifyHours, negateInterval } from './interval.ts';

for (const type of [date, time, timetz, timestamp, timestamptz] as SqlType[]) defineComparisons(type);
for (const type of [time, timetz, timestamptz] as SqlType[]) defineMinMax(type);

const midnight = (days: number): Exact => joinTimestamp(days, 0);
export const dateOf = (local: Exact): number => (isInfinite(local) ? local : splitTimestamp(local)[0]);
const timeOf = (local: Exact): number | null => (isInfinite(local) ? null : splitTimestamp(local)[1]);
export const localOf = (instant: Exact, env: Env): Exact => toLocal(sessionZone(env), instant);
const instantOf = (local: Exact, env: Env): Exact => checkTimestamp(fromLocal(sessionZone(env), local));
const wrapTime = (micros: Exact): number => modulo(Number(remainderExact(micros, MICROS_PER_DAY)), MICROS_PER_DAY);

export function zonedTimeOf(instant: Exact, env: Env): ZonedTime | null {
  const micros = timeOf(localOf(instant, env));
  return micros === null ? null : { micros, offset: periodAt(sessionZone(env), instant).offset };
}

export function withTodaysOffset(micros: number, env: Env): ZonedTime {
  const today = dateOf(localOf(env.transactionTime, env));
  return { micros, offset: offsetOfLocal(sessionZone(env), microsAt(today, micros)) };
}

/** Holds a time that is out of range just outside it, where it still compares rightly. */
const clamped = (micros: Exact): Exact =>
  isValidTimestamp(micros) ? micros : micros > 0 ? 2n ** 63n - 2n : 2n - 2n ** 63n;
const unchecked = (days: number): Exact => (isInfinite(days) ? days : microsAt(days, 0));
const comparedInstant = (local: Exact, env: Env) => clamped(fromLocal(sessionZone(env), local));

defineCast(date, timestamp, 'implicit', midnight, 'immutable', (days) => clamped(unchecked(days)));
defineCast(
  date,
  timestamptz,
  'implicit',
  (days, env) => instantOf(midnight(days), env),
  'stable',
  (days, env) => comparedInstant(unchecked(days), env),
);
defineCast(timestamp, date, 'assignment', dateOf);
defineCast(timestamp, time, 'assignment', timeOf);
defineCast(timestamp, timestamptz, 'implicit', instantOf, 'stable', comparedInstant);
defineCast(timestamptz, date, 'assignment', (instant, env) => dateOf(localOf(instant, env)), 'stable');
defineCast(timestamptz, time, 'assignment', (instant, env) => timeOf(localOf(instant, env)), 'stable');
defineCast(timestamptz, timetz, 'assignment', zonedTimeOf, 'stable');
defineCast(timestamptz, timestamp, 'assignment', (instant, env) => checkTimestamp(localOf(instant, env)), 'stable');
defineCast(time, timetz, 'implicit', withTodaysOffset, 'stable');
defineCast(time, interval, 'implicit', (micros) => makeInterval(0, 0, micros));
defineCast(timetz, time, 'assignment', ({ micros }) => micros);
defineCast(interval, time, 'assignment', ({ micros }) => wrapTime(micros));

function addMonths(days: number, months: number): number {
  const [year, month, day] = civilFromDays(days);
  const total = year * 12 + month - 1 + months;
  const [newYear, newMonth] = [Math.floor(total / 12), modulo(total, 12) + 1];
  return daysFromCivil(newYear, newMonth, Math.min(day, daysInMonth(newYear, newMonth)));
}

/** Months and days move the wall clock of `zone`, and the rest is elapsed time. */
export function addInterval(start: Exact, { months, days, micros }: Interval, zone: Zone = UTC): Exact {
  if (isInfinite(start)) return start;
  let moment: Exact = start;
  if (months !== 0) {
    const [day, timeOfDay] = splitTimestamp(toLocal(zone, moment));
    moment = checkTimestamp(fromLocal(zone, microsAt(addMonths(day, months), timeOfDay)));
  }
  if (days !== 0) moment = checkTimestamp(fromLocal(zone, microsAt(days, toLocal(zone, moment))));
  return checkTimestamp(addExact(moment, micros));
}

/** Defines `value + span`, `span + value` and `value - span`. */
function defineShifts<T extends Datum, R extends Datum>(
  type: SqlType<T>,
  result: SqlType<R>,
  shift: (value: T, span: Interval, env: Env) => R,
  options = {},
): void {
  const operand = type as SqlType;
  operator('+', [operand, interval], result, (value, span, env) => shift(value as T, span, env), options);
  operator('+', [interval, operand], result, (span, value, env) => shift(value as T, span, env), options);
  operator(
    '-',
    [operand, interval],
    result,
    (value, span, env) => shift(value as T, negateInterval(span), env),
    options,
  );
}

const shiftTime = (micros: number, span: Interval) => wrapTime(addExact(micros, span.micros));
const shiftZonedTime = ({ micros, offset }: ZonedTime, span: Interval) => ({ micros: shiftTime(micros, span), offset });
const shiftTimestamp = (local: Exact, span: Interval) => addInterval(local, span);
const shiftInstant = (instant: Exact, span: Interval, env: Env) => addInterval(instant, span, sessionZone(env));

defineShifts(date, timestamp, (days, span) => addInterval(midnight(days), span));
defineShifts(timestamp, timestamp, shiftTimestamp);
defineShifts(timestamptz, timestamptz, shiftInstant, STABLE);
defineShifts(time, time, shiftTime);
defineShifts(timetz, timetz, shiftZonedTime);

const atZonedTime = (days: number, value: ZonedTime) => joinTimestamp(days, utcMicros(value));

operator('+', [date, int4], date, (days, more) => checkDate(days + more));
operator('+', [int4, date], date, (more, days) => checkDate(days + more));
operator('-', [date, int4], date, (days, fewer) => checkDate(days - fewer));
operator('-', [date, date], int4, (a, b) => {
  if (!Number.isFinite(a - b)) throw datetimeOverflow('cannot subtract infinite dates');
  return a - b;
});
operator('+', [date, time], timestamp, joinTimestamp);
operator('+', [time, date], timestamp, (micros, days) => joinTimestamp(days, micros));
operator('+', [date, timetz], timestamptz, atZonedTime);
operator('+', [timetz, date], timestamptz, (value, days) => atZonedTime(days, value));
operator('-', [time, time], interval, (a, b) => makeInterval(0, 0, a - b));
fn('timestamp', [date, time], timestamp, joinTimestamp);
fn('timestamptz', [date, timetz], timestamptz, atZonedTime);
fn(
  'timestamptz',
  [date, time],
  timestamptz,
  (days, micros, env) => instantOf(joinTimestamp(days, micros), env),
  STABLE,
);

/** The difference in calendar fields, borrowing from the earlier one's month. */
function age(a: Exact, b: Exact): Interval {
  if (isInfinite(a) || isInfinite(b)) throw datetimeOverflow('cannot subtract infinite timestamps');
  if (a < b) return negateInterval(age(b, a));
  const [[lateDays, lateTime], [earlyDays, earlyTime]] = [splitTimestamp(a), splitTimestamp(b)];
  const [late, early] = [civilFromDays(lateDays), civilFromDays(earlyDays)];
  const days = late[2] - early[2] - Number(lateTime < earlyTime);
  return makeInterval(
    (late[0] - early[0]) * 12 + late[1] - early[1] - Number(days < 0),
    days < 0 ? days + daysInMonth(early[0], early[1]) : days,
    modulo(lateTime - earlyTime, MICROS_PER_DAY),
  );
}

const startOfToday = (env: Env) => midnight(dateOf(localOf(env.transactionTime, env)));
fn('age', [timestamp, timestamp], interval, age);
fn('age', [timestamptz, timestamptz], interval, (a, b, env) => age(localOf(a, env), localOf(b, env)), STABLE);
fn('age', [timestamp], interval, (local, env) => age(startOfToday(env), local), STABLE);
fn('age', [timestamptz], interval, (instant, env) => age(startOfToday(env), localOf(instant, env)), STABLE);

for (const type of [timestamp, timestamptz]) {
  operator('-', [type, type], interval, (a, b) => {
    if (isInfinite(a) || isInfinite(b)) throw datetimeOverflow('cannot subtract infinite timestamps');
    return justifyHours(makeInterval(0, 0, subtractExact(a, b)));
  });
}
for (const type of [date, timestamp, timestamptz] as SqlType<Exact>[])
  fn('isfinite', [type], bool, (value) => !isInfinite(value));
fn('isfinite', [interval], bool, () => true);

function zoneOfInterval(span: Interval, env: Env): Zone {
  if (span.months === 0 && span.days === 0) return fixedZone(Math.trunc(Number(span.micros) / 1e6) + 0);
  const message = `interval time zone "${interval.format(span, env)}" must not include months or days`;
  throw new SqlError(SqlState.invalidParameterValue, message);
}

// AT TIME ZONE.
for (const [type, zoneOf] of [
  [text, requireZone],
  [interval, zoneOfInterval],
] as [SqlType, (value: Datum, env: Env) => Zone][]) {
  fn('timezone', [type, timestamptz], timestamp, (zone, instant, env) =>
    isInfinite(instant) ? instant : checkTimestamp(toLocal(zoneOf(zone, env), instant)),
  );
  fn('timezone', [type, timestamp], timestamptz, (zone, local, env) =>
    isInfinite(local) ? local : checkTimestamp(fromLocal(zoneOf(zone, env), local)),
  );
  const convert = (zone: Datum, value: ZonedTime, env: Env) => {
    const { offset } = periodAt(zoneOf(zone, env), env.transactionTime);
    return { micros: wrapTime(utcMicros(value) + offset * 1e6), offset };
  };
  fn('timezone', [type, timetz], timetz, convert, type === interval ? {} : STABLE);
}

/** OVERLAPS, where each end is given as a time or, with `shift`, as a length. */
function defineOverlaps(type: SqlType, shift?: (value: never, span: Interval, env: Env) => Datum): void {
  const { compare } = orderOf(type);
  const endTypes: SqlType[] = shift ? [type, interval] : [type];
  const period = (start: Datum | null, end: Datum | null, endType: SqlType, env: Env) => {
    const stop =
      endType === type || end === null
        ? end
        : start === null
          ? null
          : (shift?.(start as never, end as Interval, env) ?? null);
    return start === null || (stop !== null && compare(start, stop) > 0)
      ? ([stop, start] as const)
      : ([start, stop] as const);
  };
  for (const [left, right] of endTypes.flatMap((first) => endTypes.map((second) => [first, second] as const))) {
    const overlaps = (a: Datum | null, b: Datum | null, c: Datum | null, d: Datum | null, env: Env) => {
      const [[start1, end1], [start2, end2]] = [period(a, b, left, env), period(c, d, right, env)];
      if (start1 === null || start2 === null) return null;
      const order = compare(start1, start2);
      const [laterStart, earlierEnd] = order > 0 ? [start1, end2] : [start2, end1];
      if (order !== 0 && earlierEnd !== null && compare(laterStart, earlierEnd) < 0) return true;
      return end1 === null || end2 === null ? null : order === 0;
    };
    nullableFn(
      'overlaps',
      [type, left, type, right],
      bool,
      overlaps,
      type === timestamptz && [left, right].includes(interval) ? STABLE : {},
    );
  }
}

defineOverlaps(timestamp, shiftTimestamp);
defineOverlaps(timestamptz, shiftInstant);
defineOverlaps(time, shiftTime);
defineOverlaps(timetz);
