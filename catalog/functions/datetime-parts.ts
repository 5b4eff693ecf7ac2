// EXTRACT, date_part, date_trunc and date_bin.
import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import {
  checkTimestamp,
  civilFromDays,
  datetimeOverflow,
  dayOfWeek,
  daysFromCivil,
  isInfinite,
  isoWeekOf,
  JULIAN_EPOCH,
  MICROS_PER_DAY,
  MICROS_PER_HOUR,
  MICROS_PER_MINUTE,
  microsAt,
  mondayOf,
  SECONDS_PER_DAY,
  splitTimestamp,
  UNIX_EPOCH,
} from '../types/calendar.ts';
import { date, time, timestamp, timestamptz, timetz, utcMicros } from '../types/datetime.ts';
import { findUnit } from '../types/datetime-fields.ts';
import { sessionZone } from '../types/datetime-settings.ts';
import { addDecimal, type Decimal, decimal, decimalToFloat, divideDecimal } from '../types/decimal.ts';
import { addExact, divideExact, type Exact, remainderExact, subtractExact } from '../types/exact.ts';
import { float8 } from '../types/float.ts';
import { fitsInt8 } from '../types/integer.ts';
import { type Interval, interval, makeInterval, spanOf } from '../types/interval.ts';
import { numeric } from '../types/numeric.ts';
import { text } from '../types/text.ts';
import { fromLocal, periodAt, requireZone, UTC, type Zone } from '../types/time-zone.ts';
import type { Datum, SqlType } from '../types/type.ts';
import { defineFunction, fn, STABLE } from './function.ts';

const OTHER_UNITS = /^(epoch|dow|doy|isodow|isoyear|julian)$/;

/** Looks a unit up in one type's table. The last answer is kept, since the unit is nearly always a constant. */
function unitLookup<T>(type: SqlType, table: Readonly<Record<string, T>>, takesOthers: boolean): (word: string) => T {
  let last: { word: string; entry: T } | undefined;
  return (word) => {
    if (last?.word === word) return last.entry;
    const lower = word.toLowerCase();
    const other = lower === 'j' || lower === 'jd' ? 'julian' : lower === 'mm' ? 'minute' : OTHER_UNITS.exec(lower)?.[0];
    const unit = findUnit(lower) ?? (takesOthers ? other : undefined);
    const entry = unit && table[unit];
    if (!entry) {
      const message = `unit "${lower}" not ${unit ? 'supported' : 'recognized'} for type ${type.displayName}`;
      throw new SqlError(unit ? SqlState.featureNotSupported : SqlState.invalidParameterValue, message);
    }
    last = { word, entry };
    return entry;
  };
}

/** A whole number stays a plain one until EXTRACT needs it as a numeric. */
type Part = number | Decimal | null;
type Parts<T> = Record<string, (value: T, env: Env) => Part>;

const mapTable = <A, B>(table: Record<string, A>, change: (entry: A, unit: string) => B): Record<string, B> =>
  Object.fromEntries(Object.entries(table).map(([unit, entry]) => [unit, change(entry, unit)]));

const through = <A, B>(parts: Parts<B>, convert: (value: A, env: Env) => B): Parts<A> =>
  mapTable(parts, (part) => (value: A, env: Env) => part(convert(value, env), env));

const withoutYearZero = (year: number) => (year > 0 ? year : year - 1);
const yearOf = (days: number) => civilFromDays(days)[0];
const ordinal = (year: number, size: number) => withoutYearZero(Math.ceil(year / size));

const DATE_PARTS: Parts<number> = {
  day: (days) => civilFromDays(days)[2],
  month: (days) => civilFromDays(days)[1],
  quarter: (days) => Math.ceil(civilFromDays(days)[1] / 3),
  week: (days) => isoWeekOf(days)[1],
  year: (days) => withoutYearZero(yearOf(days)),
  decade: (days) => Math.floor(yearOf(days) / 10),
  century: (days) => ordinal(yearOf(days), 100),
  millennium: (days) => ordinal(yearOf(days), 1000),
  isoyear: (days) => withoutYearZero(isoWeekOf(days)[0]),
  dow: dayOfWeek,
  isodow: (days) => dayOfWeek(days) || 7,
  doy: (days) => days - daysFromCivil(yearOf(days), 1, 0),
  julian: (days) => days + JULIAN_EPOCH,
  epoch: (days) => days * SECONDS_PER_DAY + UNIX_EPOCH,
};

const microsOfMinute = (micros: Exact) => Number(remainderExact(micros, MICROS_PER_MINUTE));
const TIME_PARTS: Parts<Exact> = {
  microsecond: microsOfMinute,
  millisecond: (micros) => decimal(microsOfMinute(micros), 3),
  second: (micros) => decimal(microsOfMinute(micros), 6),
  minute: (micros) => (Number(divideExact(micros, MICROS_PER_MINUTE)) % 60) + 0,
  hour: (micros) => Number(divideExact(micros, MICROS_PER_HOUR)),
  epoch: (micros) => decimal(micros, 6),
};

const ZONE_PARTS: Parts<number> = {
  timezone: (offset) => offset,
  timezone_hour: (offset) => Math.trunc(offset / 3600) + 0,
  timezone_minute: (offset) => (Math.trunc(offset / 60) % 60) + 0,
};

const unixSeconds = (micros: Exact) => decimal(addExact(micros, UNIX_EPOCH * 1e6), 6);
const TIMESTAMP_PARTS: Parts<Exact> = {
  ...through(DATE_PARTS, (local: Exact) => splitTimestamp(local)[0]),
  ...through(TIME_PARTS, (local: Exact) => splitTimestamp(local)[1]),
  epoch: unixSeconds,
  julian(local) {
    const [days, micros] = splitTimestamp(local);
    return addDecimal(decimal(days + JULIAN_EPOCH), divideDecimal(decimal(micros), decimal(MICROS_PER_DAY)));
  },
};

const inMonths = (size: number) => (span: Interval) => Math.trunc(span.months / size) + 0;
const INTERVAL_PARTS: Parts<Interval> = {
  ...through(TIME_PARTS, (span: Interval) => span.micros),
  day: (span) => span.days,
  month: (span) => (span.months % 12) + 0,
  quarter: (span) => Math.trunc((span.months % 12) / 3) + 1,
  year: inMonths(12),
  decade: inMonths(120),
  century: inMonths(1200),
  millennium: inMonths(12_000),
  // Here a year has 365.25 days, which is 5.25 more than its twelve months.
  epoch: (span) => decimal(addExact(spanOf(span), divideExact(microsAt(inMonths(12)(span) * 21, 0), 4)), 6),
};

/** An infinite time has an infinite year, but no month. */
function orInfinite<T extends Exact>(parts: Parts<T>): Parts<T> {
  return mapTable(parts, (part, unit) => {
    const grows = /year|decade|century|millennium|julian|epoch/.test(unit);
    return (value: T, env: Env) => (isInfinite(value) ? (grows ? value : null) : part(value, env));
  });
}

function defineParts<T extends Datum>(type: SqlType<T>, parts: Parts<T>, floatParts = parts): void {
  const define = (name: string, returns: SqlType, table: Parts<T>, finish: (part: number | Decimal) => Datum) =>
    defineFunction({
      kind: 'function',
      name,
      args: [text.oid, type.oid],
      returns: returns.oid,
      volatility: type.oid === timestamptz.oid ? 'stable' : 'immutable',
      implement() {
        const partFor = unitLookup(type, table, true);
        return (unit: string, value: T, env: Env) => {
          const part = partFor(unit)(value, env);
          return part === null ? null : finish(part);
        };
      },
    });
  define('extract', numeric, parts, (part) => (typeof part === 'number' ? decimal(part) : part));
  define('date_part', float8, floatParts, (part) => (typeof part === 'number' ? part : decimalToFloat(part)));
}

const offsetAt = (instant: Exact, env: Env) => periodAt(sessionZone(env), instant).offset;

defineParts(
  date,
  orInfinite(DATE_PARTS),
  orInfinite(through(TIMESTAMP_PARTS, (days: number) => checkTimestamp(microsAt(days, 0)))),
);
defineParts(time, TIME_PARTS);
defineParts(timetz, {
  ...through(TIME_PARTS, ({ micros }: { micros: number }) => micros),
  ...through(ZONE_PARTS, ({ offset }: { offset: number }) => offset),
  epoch: (value) => decimal(utcMicros(value), 6),
});
defineParts(timestamp, orInfinite(TIMESTAMP_PARTS));
defineParts(
  timestamptz,
  orInfinite<Exact>({
    ...through(TIMESTAMP_PARTS, (instant: Exact, env) => addExact(instant, offsetAt(instant, env) * 1e6)),
    ...through(ZONE_PARTS, offsetAt),
    epoch: unixSeconds,
  }),
);
defineParts(interval, INTERVAL_PARTS);

const TIME_STEPS = { microsecond: 1, millisecond: 1000, second: 1e6, minute: MICROS_PER_MINUTE, hour: MICROS_PER_HOUR };
const MONTH_STEPS = { month: 1, quarter: 3, year: 12, decade: 120, century: 1200, millennium: 12_000 };

function startOfPeriod(days: number, months: number): number {
  const [year, month] = civilFromDays(days);
  if (months <= 12) return daysFromCivil(year, month - ((month - 1) % months), 1);
  // Centuries and millennia start in a year that ends in 1.
  const [years, first] = [months / 12, Number(months > 120)];
  return daysFromCivil(Math.floor((year - first) / years) * years + first, 1, 1);
}

/** A number is a step within the day, and a function gives the first day. */
const TRUNCATIONS: Record<string, number | ((days: number) => number)> = {
  ...TIME_STEPS,
  ...mapTable(MONTH_STEPS, (months) => (days: number) => startOfPeriod(days, months)),
  day: (days) => days,
  week: mondayOf,
};

function truncator(type: SqlType) {
  const truncationFor = unitLookup(type, TRUNCATIONS, false);
  return (unit: string, moment: Exact, zone: Zone): Exact => {
    if (isInfinite(moment)) return moment;
    const truncation = truncationFor(unit);
    const [days, micros] = splitTimestamp(addExact(moment, periodAt(zone, moment).offset * 1e6));
    if (typeof truncation === 'number') return subtractExact(moment, micros % truncation);
    return checkTimestamp(fromLocal(zone, microsAt(truncation(days), 0)));
  };
}

const [truncateLocal, truncateInstant] = [truncator(timestamp), truncator(timestamptz)];
fn('date_trunc', [text, timestamp], timestamp, (unit, local) => truncateLocal(unit, local, UTC));
fn(
  'date_trunc',
  [text, timestamptz],
  timestamptz,
  (unit, instant, env) => truncateInstant(unit, instant, sessionZone(env)),
  STABLE,
);
fn('date_trunc', [text, timestamptz, text], timestamptz, (unit, instant, zone) =>
  isInfinite(instant) ? instant : truncateInstant(unit, instant, requireZone(zone)),
);

const intervalTruncation = unitLookup<(span: Interval) => Interval>(
  interval,
  {
    ...mapTable(
      TIME_STEPS,
      (step) =>
        ({ months, days, micros }: Interval) =>
          makeInterval(months, days, subtractExact(micros, remainderExact(micros, step))),
    ),
    ...mapTable(
      MONTH_STEPS,
      (step) =>
        ({ months }: Interval) =>
          makeInterval(months - (months % step), 0, 0),
    ),
    day: ({ months, days }) => makeInterval(months, days, 0),
  },
  false,
);
fn('date_trunc', [text, interval], interval, (unit, span) => intervalTruncation(unit)(span));

function bin(stride: Interval, moment: Exact, origin: Exact): Exact {
  if (isInfinite(moment)) return moment;
  if (isInfinite(origin)) throw datetimeOverflow('origin out of range');
  if (stride.months !== 0) {
    const message = 'timestamps cannot be binned into intervals containing months or years';
    throw new SqlError(SqlState.featureNotSupported, message);
  }
  const [step, distance] = [spanOf(stride), subtractExact(moment, origin)];
  if (step <= 0) throw datetimeOverflow('stride must be greater than zero');
  if (!fitsInt8(step) || !fitsInt8(distance)) throw datetimeOverflow('interval out of range');
  const excess = remainderExact(distance, step);
  return checkTimestamp(subtractExact(moment, excess < 0 ? addExact(excess, step) : excess));
}

for (const type of [timestamp, timestamptz]) fn('date_bin', [interval, type, type], type, bin);
