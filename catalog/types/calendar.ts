// Days and microseconds, counted from 2000-01-01 as PostgreSQL counts them.
import { SqlError, SqlState } from '../errors.ts';
import { addExact, divideExact, type Exact, multiplyExact, remainderExact } from './exact.ts';

export const MICROS_PER_MINUTE = 60_000_000;
export const MICROS_PER_HOUR = 3_600_000_000;
export const SECONDS_PER_DAY = 86_400;
/** The Julian day number of 2000-01-01. */
export const JULIAN_EPOCH = 2_451_545;
/** Seconds from 1970 to 2000. */
export const UNIX_EPOCH = 946_684_800;
export const MICROS_PER_DAY = 86_400_000_000;
const DAYS_PER_ERA = 146_097;
/** Days from 0000-03-01 to 2000-01-01. Counting years from March puts the leap day last. */
const EPOCH_OFFSET = 730_425;

/** Days since 2000-01-01 in the proleptic Gregorian calendar. Year 0 is 1 BC. */
export function daysFromCivil(year: number, month: number, day: number): number {
  const marchYear = month <= 2 ? year - 1 : year;
  const leapDays = Math.floor(marchYear / 4) - Math.floor(marchYear / 100) + Math.floor(marchYear / 400);
  return marchYear * 365 + leapDays + Math.floor((153 * ((month + 9) % 12) + 2) / 5) + day - 1 - EPOCH_OFFSET;
}

/** Within an era of 400 years all is small and positive, so it can use integer division. */
export function civilFromDays(days: number): [year: number, month: number, day: number] {
  const era = Math.floor((days + EPOCH_OFFSET) / DAYS_PER_ERA);
  const dayOfEra = (days + EPOCH_OFFSET - era * DAYS_PER_ERA) | 0;
  const leapDays = ((dayOfEra / 1460) | 0) - ((dayOfEra / 36_524) | 0) + ((dayOfEra / 146_096) | 0);
  const year = ((dayOfEra - leapDays) / 365) | 0;
  const dayOfYear = dayOfEra - (year * 365 + (year >> 2) - ((year / 100) | 0));
  const marchMonth = ((5 * dayOfYear + 2) / 153) | 0;
  const day = dayOfYear - (((153 * marchMonth + 2) / 5) | 0) + 1;
  return [era * 400 + year + (marchMonth < 10 ? 0 : 1), marchMonth < 10 ? marchMonth + 3 : marchMonth - 9, day];
}

export function splitTimestamp(micros: Exact): [days: number, timeOfDay: number] {
  // The remainder of a double is slow. A whole number of days is even, so this product is exact.
  const isSmall = typeof micros === 'number';
  const days = isSmall ? Math.floor(micros / MICROS_PER_DAY) : Number(divideExact(micros, MICROS_PER_DAY));
  const time = isSmall ? micros - days * MICROS_PER_DAY : Number(remainderExact(micros, MICROS_PER_DAY));
  return [time < 0 ? days - 1 : days, time < 0 ? time + MICROS_PER_DAY : time];
}

export const isInfinite = (value: Exact): value is number => value === Infinity || value === -Infinity;

export const datetimeOverflow = (message: string) => new SqlError(SqlState.datetimeFieldOverflow, message);

export const isValidDate = (days: number): boolean => days >= -JULIAN_EPOCH && days < 2_145_031_949;

export function checkDate(days: number): number {
  if (isInfinite(days) || isValidDate(days)) return days;
  throw datetimeOverflow('date out of range');
}

export const isValidTimestamp = (micros: Exact): boolean =>
  typeof micros === 'number' || (micros >= -211_813_488_000_000_000n && micros < 9_223_371_331_200_000_000n);

export function checkTimestamp(micros: Exact): Exact {
  if (!isValidTimestamp(micros)) throw datetimeOverflow('timestamp out of range');
  return micros;
}

/** Unchecked, since a local time may lie just outside the range that its instant is in. */
export const microsAt = (days: number, timeOfDay: Exact): Exact =>
  addExact(multiplyExact(days, MICROS_PER_DAY), timeOfDay);

export const joinTimestamp = (days: number, timeOfDay: number): Exact =>
  isInfinite(days) ? days : checkTimestamp(microsAt(days, timeOfDay));

export function modulo(value: number, size: number): number {
  const rest = value % size;
  return rest < 0 ? rest + size : rest + 0;
}

export function daysInMonth(year: number, month: number): number {
  if (month !== 2) return 30 + ((month + (month >> 3)) & 1);
  return year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0) ? 29 : 28;
}

/** Sunday is 0. */
export const dayOfWeek = (days: number): number => modulo(days + 6, 7);

export const mondayOf = (days: number): number => days - modulo(days + 5, 7);

/** The Monday of the week that holds January 4th. */
export const isoYearStart = (year: number): number => mondayOf(daysFromCivil(year, 1, 4));

export function isoWeekOf(days: number): [year: number, week: number] {
  const [year] = civilFromDays(mondayOf(days) + 3);
  return [year, Math.floor((days - isoYearStart(year)) / 7) + 1];
}

export function splitTime(micros: number): [hour: number, minute: number, microsOfMinute: number] {
  const minutes = Math.floor(micros / MICROS_PER_MINUTE);
  return [Math.floor(minutes / 60), minutes % 60, micros - minutes * MICROS_PER_MINUTE];
}

export const MONTH_NAMES =
  'January February March April May June July August September October November December'.split(' ');
export const DAY_NAMES = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');
