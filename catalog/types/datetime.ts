import { SqlError, SqlState, unsupported } from '../errors.ts';
import { defineSetting } from '../settings.ts';
import { addExact, divideExact, divideRounding, type Exact, multiplyExact, remainderExact } from './exact.ts';
import { int4Binary, int8Binary, integerOrder } from './integer.ts';
import { defineType } from './type.ts';

const reported = { kind: 'string', reported: true } as const;
defineSetting({
  ...reported,
  name: 'DateStyle',
  initial: 'ISO, MDY',
  description: 'How dates are printed and read.',
  canonical: (text) => (/^iso(, *mdy)?$/i.test(text) ? 'ISO, MDY' : undefined),
});
defineSetting({ ...reported, name: 'IntervalStyle', initial: 'postgres', description: 'How intervals are printed.' });
defineSetting({ ...reported, name: 'TimeZone', initial: 'UTC', description: 'The zone in which times are shown.' });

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

export function civilFromDays(days: number): [year: number, month: number, day: number] {
  let year = Math.floor(((days + EPOCH_OFFSET) * 400) / DAYS_PER_ERA) + 1;
  while (daysFromCivil(year, 3, 1) > days) year--;
  const dayOfYear = days - daysFromCivil(year, 3, 1);
  const marchMonth = Math.floor((5 * dayOfYear + 2) / 153);
  const month = ((marchMonth + 2) % 12) + 1;
  return [month <= 2 ? year + 1 : year, month, dayOfYear - Math.floor((153 * marchMonth + 2) / 5) + 1];
}

export function splitTimestamp(micros: Exact): [days: number, timeOfDay: number] {
  const days = Number(divideExact(micros, MICROS_PER_DAY));
  const time = Number(remainderExact(micros, MICROS_PER_DAY));
  return time < 0 ? [days - 1, time + MICROS_PER_DAY] : [days, time];
}

export const isInfinite = (value: Exact): value is number => value === Infinity || value === -Infinity;

export function checkDate(days: number): number {
  if (isInfinite(days) || (days >= -2_451_545 && days < 2_145_031_949)) return days;
  throw new SqlError(SqlState.datetimeFieldOverflow, 'date out of range');
}

export function joinTimestamp(days: number, timeOfDay: number): Exact {
  if (isInfinite(days)) return days;
  if (days >= 106_751_983) throw new SqlError(SqlState.datetimeFieldOverflow, 'timestamp out of range');
  return addExact(multiplyExact(days, MICROS_PER_DAY), timeOfDay);
}

const DATE_TIME =
  /^(\d+)[-/](\d\d?)[-/](\d+)(?:[ T]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d*)?))?)? *(?:z|[+-][\d:]+)? *(bc|ad)?$/i;

function parseDateTime(text: string, typeName: string): [days: number, timeOfDay: number] {
  const word = text.trim();
  if (/^-?infinity$/i.test(word)) return [word.startsWith('-') ? -Infinity : Infinity, 0];
  const match = DATE_TIME.exec(word);
  if (!match)
    throw new SqlError(SqlState.invalidDatetimeFormat, `invalid input syntax for type ${typeName}: "${text}"`);
  const [a = 0, b = 0, c = 0, hour = 0, minute = 0, second = 0] = match.slice(1, 7).map((field) => Number(field ?? 0));
  const yearFirst = String(match[1]).length > 2;
  if (!yearFirst && String(match[3]).length <= 2) throw unsupported('a two-digit year');
  const [written, month, day] = yearFirst ? [a, b, c] : [c, a, b];
  const days = daysFromCivil(match[7]?.toLowerCase() === 'bc' ? 1 - written : written, month, day);
  const time = (hour * 60 + minute) * 60_000_000 + Math.round(second * 1e6);
  if (written === 0 || civilFromDays(days)[1] !== month || minute > 59 || second >= 61 || time > MICROS_PER_DAY) {
    throw new SqlError(SqlState.datetimeFieldOverflow, `date/time field value out of range: "${text}"`);
  }
  return [checkDate(days), time];
}

const pad = (value: number, width = 2): string => String(value).padStart(width, '0');

function formatDateTime(days: number, time?: number): string {
  if (isInfinite(days)) return days > 0 ? 'infinity' : '-infinity';
  const [year, month, day] = civilFromDays(days);
  let text = `${pad(year > 0 ? year : 1 - year, 4)}-${pad(month)}-${pad(day)}`;
  if (time !== undefined) {
    const seconds = Math.floor(time / 1e6);
    text += ` ${pad(Math.floor(seconds / 3600))}:${pad(Math.floor(seconds / 60) % 60)}:${pad(seconds % 60)}`;
    if (time % 1e6 !== 0) text += `.${pad(time % 1e6, 6).replace(/0+$/, '')}`;
  }
  return year > 0 ? text : `${text} BC`;
}

/** On the wire the infinities are the smallest and largest integers. */
function withInfinities<T extends Exact>(binary: { read(bytes: Buffer): T; write(value: T): Buffer }, min: T, max: T) {
  return {
    read(bytes: Buffer): T | number {
      const value = binary.read(bytes);
      return value === min ? -Infinity : value === max ? Infinity : value;
    },
    write: (value: T) => binary.write(value === Infinity ? max : value === -Infinity ? min : value),
  };
}

/** Days since 2000-01-01, or an infinity. */
export const date = defineType<number>({
  oid: 1082,
  arrayOid: 1182,
  name: 'date',
  displayName: 'date',
  category: 'D',
  byteLength: 4,
  storage: 'integer',
  parse: (text) => parseDateTime(text, 'date')[0],
  format: (days) => formatDateTime(days),
  binary: withInfinities(int4Binary, -(2 ** 31), 2 ** 31 - 1),
  order: integerOrder,
});

/** Microseconds since 2000-01-01 00:00, or an infinity. */
export const timestamp = defineType<Exact>({
  oid: 1114,
  arrayOid: 1115,
  name: 'timestamp',
  displayName: 'timestamp without time zone',
  category: 'D',
  byteLength: 8,
  storage: 'bigint',
  parse: (text) => joinTimestamp(...parseDateTime(text, 'timestamp')),
  format: (micros) => (isInfinite(micros) ? formatDateTime(micros) : formatDateTime(...splitTimestamp(micros))),
  binary: withInfinities<Exact>(int8Binary, -(2n ** 63n), 2n ** 63n - 1n),
  order: integerOrder,
  modifier: {
    parse: ([precision = 6]) => Math.min(precision, 6),
    describe: (precision) => `timestamp(${precision}) without time zone`,
    apply(micros, precision) {
      const step = 10 ** (6 - precision);
      return isInfinite(micros) ? micros : multiplyExact(divideRounding(micros, step), step);
    },
  },
});
