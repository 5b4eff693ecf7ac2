// to_char for dates, times and intervals.
import { SqlError, SqlState } from '../errors.ts';
import {
  civilFromDays,
  DAY_NAMES,
  dayOfWeek,
  daysFromCivil,
  isoWeekOf,
  isoYearStart,
  JULIAN_EPOCH,
  MONTH_NAMES,
  modulo,
  splitTime,
  splitTimestamp,
} from '../types/calendar.ts';
import { pad } from '../types/datetime-output.ts';
import type { Exact } from '../types/exact.ts';
import type { Interval } from '../types/interval.ts';
import { intervalParts } from '../types/interval-output.ts';
import type { Period } from '../types/time-zone.ts';
import { ordinalSuffix, romanNumeral } from './common.ts';
import { type Piece, templateOf } from './datetime-template.ts';

interface Fields {
  readonly year: number;
  readonly month: number;
  readonly day: number;
  readonly hour: number;
  readonly minute: number;
  /** Of the minute. */
  readonly micros: number;
  /** Since 2000-01-01. */
  readonly days: number;
  readonly period?: Period;
  readonly isInterval?: boolean;
}

const { trunc, abs } = Math;
const shownYear = (year: number, { isInterval }: Fields) => (isInterval || year > 0 ? year : 1 - year);
const dayOfYear = (f: Fields) =>
  f.isInterval ? (f.year * 12 + f.month) * 30 + f.day : f.days - daysFromCivil(f.year, 1, 0);
const secondOfDay = (f: Fields) => f.hour * 3600 + f.minute * 60 + trunc(f.micros / 1e6);
const clockHour = (f: Fields) => f.hour % 12 || 12;

/** Each number's width, and its value. */
const NUMBERS = new Map(
  Object.entries<[width: number, value: (fields: Fields) => number]>({
    HH: [2, clockHour],
    HH12: [2, clockHour],
    HH24: [2, (f) => f.hour],
    MI: [2, (f) => f.minute],
    SS: [2, (f) => trunc(f.micros / 1e6)],
    SSSS: [0, secondOfDay],
    SSSSS: [0, secondOfDay],
    MM: [2, (f) => f.month],
    DD: [2, (f) => f.day],
    DDD: [3, dayOfYear],
    IDDD: [3, (f) => f.days - isoYearStart(isoWeekOf(f.days)[0]) + 1],
    D: [0, (f) => dayOfWeek(f.days) + 1],
    ID: [0, (f) => dayOfWeek(f.days) || 7],
    W: [0, (f) => trunc((f.day - 1) / 7) + 1],
    WW: [2, (f) => trunc((dayOfYear(f) - 1) / 7) + 1],
    IW: [2, (f) => isoWeekOf(f.days)[1]],
    Q: [0, (f) => trunc((f.month - 1) / 3) + 1],
    CC: [
      2,
      ({ year, isInterval }) =>
        isInterval ? trunc(year / 100) : year > 0 ? Math.ceil(year / 100) : trunc(year / 100) - 1,
    ],
    J: [0, (f) => f.days + JULIAN_EPOCH],
  }),
);
for (const width of [1, 2, 3, 4]) {
  const limit = 10 ** width;
  const lastDigits = (year: number, f: Fields) => (width < 4 ? shownYear(year, f) % limit : shownYear(year, f));
  NUMBERS.set('Y'.repeat(width), [width, (f) => lastDigits(f.year, f)]);
  NUMBERS.set('I'.padEnd(width, 'Y'), [width, (f) => lastDigits(isoWeekOf(f.days)[0], f)]);
}

/** In the case that the keyword has. */
const cased = (name: string, { keyword, written }: Piece) =>
  written === keyword ? name.toUpperCase() : /^[a-z]/.test(written) ? name.toLowerCase() : name;

function wordOf(piece: Piece, keyword: string, f: Fields): string {
  const padded = (name: string, width: number) => cased(name, piece).padEnd(piece.fill || piece.translated ? 0 : width);
  const dotted = (word: string) => cased(keyword.includes('.') ? word.replace(/./g, '$&.') : word, piece);
  const offset = f.period?.offset ?? 0;
  const hours = (width: number) => `${offset < 0 ? '-' : '+'}${pad(trunc(abs(offset) / 3600), width)}`;
  const minutes = () => pad(trunc(abs(offset) / 60) % 60);
  switch (keyword.replaceAll('.', '')) {
    case 'AM':
    case 'PM':
      return dotted(f.hour % 24 >= 12 ? 'PM' : 'AM');
    case 'AD':
    case 'BC':
      return dotted(f.year > 0 ? 'AD' : 'BC');
    case 'MONTH':
      return padded(MONTH_NAMES[f.month - 1] ?? '', 9);
    case 'MON':
      return padded(MONTH_NAMES[f.month - 1]?.slice(0, 3) ?? '', 3);
    case 'DAY':
      return padded(DAY_NAMES[dayOfWeek(f.days)] ?? '', 9);
    case 'DY':
      return padded(DAY_NAMES[dayOfWeek(f.days)]?.slice(0, 3) ?? '', 3);
    case 'RM':
      if (f.month === 0 && f.year === 0) return '';
      return padded(romanNumeral(f.month > 0 ? f.month : f.month < 0 || f.year < 0 ? modulo(f.month, 12) + 1 : 12), 4);
    case 'TZ':
      return cased(f.period?.abbreviation ?? '', piece);
    case 'TZH':
      return hours(2);
    case 'TZM':
      return minutes();
    case 'OF':
      return hours(piece.fill ? 0 : 2) + (offset % 3600 === 0 ? '' : `:${minutes()}`);
    default:
      return '';
  }
}

const signed = (value: number, width: number) => (value < 0 ? `-${pad(-value, width)}` : pad(value, width));

function digitsOf({ fill }: Piece, keyword: string, f: Fields): string | undefined {
  const number = NUMBERS.get(keyword);
  if (number) {
    if (keyword === 'Q' && f.month === 0) return undefined;
    const value = number[1](f);
    // In these the sign takes the place of a digit.
    return signed(value, fill ? 0 : number[0] - Number(value < 0 && /^(DDD?|WW)$/.test(keyword)));
  }
  if (keyword === 'Y,YYY') return `${trunc(shownYear(f.year, f) / 1000)},${signed(shownYear(f.year, f) % 1000, 3)}`;
  const width = keyword === 'MS' ? 3 : keyword === 'US' ? 6 : keyword.startsWith('FF') ? Number(keyword[2]) : 0;
  return width === 0
    ? undefined
    : signed(trunc((f.micros % 1e6) / 10 ** (6 - width)), width - Number(f.micros % 1e6 <= -(10 ** (6 - width))));
}

const NEEDS_CALENDAR = /^(TZ.?|OF|A\.?D\.?|B\.?C\.?|MON(TH)?|DA?Y|I?D)$/;

function write(template: string, fields: Fields): string {
  let result = '';
  for (const piece of templateOf(template)) {
    const { keyword, ordinal } = piece;
    if (keyword && fields.isInterval && NEEDS_CALENDAR.test(keyword)) {
      throw new SqlError(SqlState.invalidDatetimeFormat, 'invalid format specification for an interval value', {
        hint: 'Intervals are not tied to specific calendar dates.',
      });
    }
    const digits = keyword && digitsOf(piece, keyword, fields);
    if (digits) result += ordinal ? digits + ordinalSuffix(digits, ordinal) : digits;
    else result += keyword ? wordOf(piece, keyword, fields) : piece.written;
  }
  return result;
}

export function writeTimestamp(local: Exact, template: string, period?: Period): string {
  const [days, time] = splitTimestamp(local);
  const [year, month, day] = civilFromDays(days);
  const [hour, minute, micros] = splitTime(time);
  return write(template, { year, month, day, hour, minute, micros, days, period, isInterval: false });
}

export function writeInterval(span: Interval, template: string): string {
  const [year, month, day, hour, minute, micros] = intervalParts(span);
  const days = daysFromCivil(year + Math.floor((month - 1) / 12), modulo(month - 1, 12) + 1, day);
  return write(template, { year, month, day, hour, minute, micros, days, period: undefined, isInterval: true });
}
