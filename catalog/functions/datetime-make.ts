// Dates and times from the clock, and from their fields.
import type { Env } from '../env.ts';
import { invalidParameter, must } from '../errors.ts';
import {
  checkDate,
  checkTimestamp,
  datetimeOverflow,
  daysFromCivil,
  daysInMonth,
  isInfinite,
  MICROS_PER_DAY,
  MICROS_PER_MINUTE,
  microsAt,
  UNIX_EPOCH,
} from '../types/calendar.ts';
import { date, time, timestamp, timestamptz, timetz } from '../types/datetime.ts';
import { readTime } from '../types/datetime-input.ts';
import { pad } from '../types/datetime-output.ts';
import { sessionZone } from '../types/datetime-settings.ts';
import { addExact, type Exact, multiplyExact } from '../types/exact.ts';
import { float8, roundHalfEven } from '../types/float.ts';
import { int4 } from '../types/integer.ts';
import { interval, makeInterval } from '../types/interval.ts';
import { text } from '../types/text.ts';
import { fixedZone, fromLocal, requireZone, type Zone } from '../types/time-zone.ts';
import { dateOf, localOf, zonedTimeOf } from './datetime.ts';
import { fn, STABLE } from './function.ts';
import { wholeMicros } from './interval.ts';

const zonedNow = (env: Env) => must(zonedTimeOf(env.transactionTime, env));

for (const name of ['now', 'transaction_timestamp', 'current_timestamp']) {
  fn(name, [], timestamptz, (env) => env.transactionTime, STABLE);
}
fn('statement_timestamp', [], timestamptz, (env) => env.statementTime, STABLE);
fn('localtimestamp', [], timestamp, (env) => localOf(env.transactionTime, env), STABLE);
fn('current_date', [], date, (env) => dateOf(localOf(env.transactionTime, env)), STABLE);
fn('current_time', [], timetz, zonedNow, STABLE);
fn('localtime', [], time, (env) => zonedNow(env).micros, STABLE);

/** A negative year is BC. */
function makeDate(year: number, month: number, day: number): number {
  const astronomical = year < 0 ? year + 1 : year;
  if (year === 0 || month < 1 || month > 12 || day < 1 || day > daysInMonth(astronomical, month)) {
    throw datetimeOverflow(`date field value out of range: ${year}-${pad(month)}-${pad(day)}`);
  }
  return checkDate(daysFromCivil(astronomical, month, day));
}

function makeTime(hour: number, minute: number, second: number): number {
  const rest = roundHalfEven(second * 1e6);
  const micros = (hour * 60 + minute) * MICROS_PER_MINUTE + rest;
  if (hour >= 0 && minute >= 0 && minute < 60 && rest >= 0 && rest <= 60e6 && micros <= MICROS_PER_DAY) return micros;
  throw datetimeOverflow(`time field value out of range: ${hour}:${pad(minute)}:${pad(second)}`);
}

const makeLocal = (year: number, month: number, day: number, hour: number, minute: number, second: number): Exact =>
  microsAt(makeDate(year, month, day), makeTime(hour, minute, second));

/** Here a signed number counts eastward, as it does in a literal. */
function zoneArgument(name: string, env: Env): Zone {
  if (/^\d/.test(name)) throw invalidParameter(`invalid input syntax for type numeric time zone: "${name}"`);
  if (!/^[+-][\d:]+$/.test(name)) return requireZone(name);
  try {
    return fixedZone(must(readTime(`0:00${name}`, 'time', env).offset));
  } catch {
    throw invalidParameter(`numeric time zone "${name}" out of range`);
  }
}

const FIELDS = [int4, int4, int4, int4, int4, float8] as const;
const dateNames = ['year', 'month', 'day'];
const fieldNames = ['year', 'month', 'mday', 'hour', 'min', 'sec'];

fn('make_date', [int4, int4, int4], date, makeDate, { argNames: dateNames });
fn('make_time', [int4, int4, float8], time, makeTime, { argNames: fieldNames.slice(3) });
fn('make_timestamp', FIELDS, timestamp, (y, m, d, h, min, s) => checkTimestamp(makeLocal(y, m, d, h, min, s)), {
  argNames: fieldNames,
});
fn(
  'make_timestamptz',
  FIELDS,
  timestamptz,
  (y, m, d, h, min, s, env) => checkTimestamp(fromLocal(sessionZone(env), makeLocal(y, m, d, h, min, s))),
  { ...STABLE, argNames: fieldNames },
);
fn(
  'make_timestamptz',
  [...FIELDS, text],
  timestamptz,
  (y, m, d, h, min, s, zone, env) => checkTimestamp(fromLocal(zoneArgument(zone, env), makeLocal(y, m, d, h, min, s))),
  { ...STABLE, argNames: [...fieldNames, 'timezone'] },
);
fn(
  'make_interval',
  [int4, ...FIELDS],
  interval,
  (years, months, weeks, days, hours, minutes, seconds) => {
    const micros = addExact(multiplyExact(hours * 60 + minutes, MICROS_PER_MINUTE), wholeMicros(seconds * 1e6));
    return makeInterval(years * 12 + months, weeks * 7 + days, micros);
  },
  { argNames: ['years', 'months', 'weeks', 'days', 'hours', 'mins', 'secs'], defaults: Array(7).fill('0') },
);

fn('to_timestamp', [float8], timestamptz, (seconds) => {
  if (Number.isNaN(seconds)) throw datetimeOverflow('timestamp cannot be NaN');
  return isInfinite(seconds) ? seconds : checkTimestamp(wholeMicros((seconds - UNIX_EPOCH) * 1e6));
});
