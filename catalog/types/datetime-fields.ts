// The first step of reading a date, time or interval: cutting the text into fields (manual, appendix B).
import { SqlError, SqlState } from '../errors.ts';
import { DAY_NAMES, datetimeOverflow, MONTH_NAMES } from './calendar.ts';
import { roundHalfEven } from './float.ts';

export interface Field {
  readonly kind: 'number' | 'date' | 'time' | 'offset' | 'word';
  /** In lower case. */
  readonly text: string;
}

/** The text being read, for error messages. */
export class Input {
  constructor(
    readonly text: string,
    readonly typeName: string,
  ) {}

  malformed(): SqlError {
    const message = `invalid input syntax for type ${this.typeName}: "${this.text}"`;
    return new SqlError(SqlState.invalidDatetimeFormat, message);
  }

  overflow(): SqlError {
    if (this.typeName !== 'interval') return datetimeOverflow(`date/time field value out of range: "${this.text}"`);
    return new SqlError(SqlState.intervalFieldOverflow, `interval field value out of range: "${this.text}"`);
  }

  int32(value: number): number {
    if (value !== (value | 0)) throw this.overflow();
    return value + 0;
  }
}

export const MONTHS = new Map([
  ['sept', 9],
  ...MONTH_NAMES.flatMap((name, i) => [name, name.slice(0, 3)].map((word) => [word.toLowerCase(), i + 1] as const)),
]);

export const WEEKDAYS = new Set([
  ...['tues', 'weds', 'thur', 'thurs'],
  ...DAY_NAMES.flatMap((name) => [name.toLowerCase(), name.slice(0, 3).toLowerCase()]),
]);

/** Letters that say what the number after them is, as in `J2451187` or `y2001m02d04`. */
export const LABELS = new Set('y m d h mm s j jd julian dow doy isodow isoyear'.split(' '));

const OTHER_KEYWORDS = /^(t|ad|bc|am|pm|at|on|dst|allballs|epoch|infinity|now|today|tomorrow|yesterday)$/;
const isKeyword = (word: string) =>
  MONTHS.has(word) || WEEKDAYS.has(word) || LABELS.has(word) || OTHER_KEYWORDS.test(word);

const PATTERNS: readonly [RegExp, Field['kind'] | undefined][] = [
  [/\d+:[\d:.]*/y, 'time'],
  [/\d+\.\d+\.[\d.]*|\d+-\d+(?:-[\d-]*)?|\d+\/\d+(?:\/[\d/]*)?|\d+([-/.])(?!\d)(?:[a-z\d]|\1)*/y, 'date'],
  [/\d+(?:\.\d+)?|\.\d*/y, 'number'],
  [/[a-z]+/y, 'word'],
  [/[+-]\s*\d[\d:.-]*/y, 'offset'],
  [/[+-]\s*[a-z]+/y, 'word'],
  [/[ \t-\r!-*,/:-@[-`{-~]+/y, undefined],
];
const ZONE_NAME_TAIL = /[-+/_.:a-z\d]+/y;
const MAX_FIELDS = 25;
const MAX_LENGTH = 256;

/** Undefined if the text holds something that no date has. */
export function splitFields(source: string): Field[] | undefined {
  const text = source.toLowerCase();
  const fields: Field[] = [];
  const take = (pattern: RegExp, at: number) => {
    pattern.lastIndex = at;
    return pattern.test(text) ? pattern.lastIndex : at;
  };
  let length = 0;
  for (let at = 0; at < text.length; ) {
    const found = PATTERNS.find(([pattern]) => take(pattern, at) > at);
    if (!found) return undefined;
    let [{ lastIndex: end }, kind] = found;
    if (kind === 'word' && /[a-z]/.test(text.charAt(at))) {
      const next = text.charAt(end);
      if (/[-/.]/.test(next) || (/[+\d]/.test(next) && !isKeyword(text.slice(at, end)))) {
        [kind, end] = ['date', take(ZONE_NAME_TAIL, end)];
      }
    }
    if (kind) {
      length += end - at;
      if (fields.push({ kind, text: text.slice(at, end).replace(/\s+/, '') }) > MAX_FIELDS) return undefined;
    }
    at = end;
  }
  return length > MAX_LENGTH ? undefined : fields;
}

/** `.5` as 500000. */
export const fractionMicros = (text = ''): number => roundHalfEven(Number(`0${text}`) * 1e6);

export type Clock = [hour: number, minute: number, second: number, micros: number];

/** Reads `h:m`, `h:m:s.f` or `m:s.f`. `minutesFirst` makes two plain parts minutes and seconds too. */
export function readClock(input: Input, text: string, minutesFirst = false): Clock {
  const match = /^(\d+):(\d*)(?::(\d*))?(\.\d*)?$/.exec(text);
  if (!match) throw input.malformed();
  const parts = [match[1], match[2], match[3]].map((part) => Number(part ?? 0));
  if (match[3] === undefined && (minutesFirst || match[4])) parts.unshift(0);
  const [hour = 0, minute = 0, second = 0] = parts;
  if (minute > 59 || second > 60) throw input.overflow();
  return [hour, minute, second, fractionMicros(match[4])];
}

const UNIT_SPELLINGS = {
  microsecond: 'us usec usecs usecond useconds microsecon',
  millisecond: 'ms msec msecs msecond mseconds millisecon',
  second: 's sec secs seconds',
  minute: 'm min mins minutes',
  hour: 'h hr hrs hours',
  day: 'd days',
  week: 'w weeks',
  month: 'mon mons months',
  quarter: 'qtr',
  year: 'y yr yrs years',
  decade: 'dec decs decades',
  century: 'c cent centuries',
  millennium: 'mil mils millennia',
  timezone: '',
  timezone_hour: 'timezone_h',
  timezone_minute: 'timezone_m',
};
export type Unit = keyof typeof UNIT_SPELLINGS;

const UNITS = new Map(
  Object.entries(UNIT_SPELLINGS).flatMap(([unit, others]) =>
    `${unit} ${others}`
      .trim()
      .split(' ')
      .map((word) => [word, unit as Unit] as const),
  ),
);

/** As in PostgreSQL, only the first ten letters count. */
export const findUnit = (word: string): Unit | undefined => UNITS.get(word.slice(0, 10));
