// to_date and to_timestamp: reading a date and time by a template.
import { SqlError, SqlState } from '../errors.ts';
import {
  civilFromDays,
  DAY_NAMES,
  datetimeOverflow,
  daysFromCivil,
  daysInMonth,
  isoYearStart,
  JULIAN_EPOCH,
  MONTH_NAMES,
} from '../types/calendar.ts';
import type { Reading } from '../types/datetime-input.ts';
import { romanNumeral } from './common.ts';
import { type Piece, templateOf } from './datetime-template.ts';

type Slot =
  | 'year'
  | 'century'
  | 'bc'
  | 'month'
  | 'day'
  | 'dayOfYear'
  | 'weekday'
  | 'week'
  | 'weekOfMonth'
  | 'julian'
  | 'quarter'
  | 'hour'
  | 'pm'
  | 'minute'
  | 'second'
  | 'secondOfDay'
  | 'millis'
  | 'micros'
  | 'zoneHour'
  | 'zoneMinute';

/** Where each number goes, and its width if that is not its keyword's. */
const NUMBERS: Readonly<Record<string, readonly [Slot, width?: number]>> = {
  HH: ['hour'],
  HH12: ['hour', 2],
  HH24: ['hour', 2],
  MI: ['minute'],
  SS: ['second'],
  SSSS: ['secondOfDay'],
  SSSSS: ['secondOfDay'],
  MM: ['month'],
  DD: ['day'],
  DDD: ['dayOfYear'],
  IDDD: ['dayOfYear', 3],
  D: ['weekday'],
  ID: ['weekday', 1],
  WW: ['week'],
  IW: ['week'],
  W: ['weekOfMonth'],
  Q: ['quarter'],
  CC: ['century'],
  J: ['julian'],
  TZM: ['zoneMinute', 2],
};

const short = (names: readonly string[]) => names.map((name) => name.slice(0, 3));

/** Where each word goes, the words, and the number of the first. */
const WORDS: Readonly<Record<string, readonly [Slot, readonly string[], first: number]>> = {
  AM: ['pm', ['AM', 'PM'], 0],
  PM: ['pm', ['AM', 'PM'], 0],
  'A.M.': ['pm', ['A.M.', 'P.M.'], 0],
  'P.M.': ['pm', ['A.M.', 'P.M.'], 0],
  AD: ['bc', ['AD', 'BC'], 0],
  BC: ['bc', ['AD', 'BC'], 0],
  'A.D.': ['bc', ['A.D.', 'B.C.'], 0],
  'B.C.': ['bc', ['A.D.', 'B.C.'], 0],
  MONTH: ['month', MONTH_NAMES, 1],
  MON: ['month', short(MONTH_NAMES), 1],
  RM: ['month', MONTH_NAMES.map((_, i) => romanNumeral(i + 1)), 1],
  DAY: ['weekday', DAY_NAMES, 1],
  DY: ['weekday', short(DAY_NAMES), 1],
};

const invalid = (message: string) => new SqlError(SqlState.invalidDatetimeFormat, message);
const isSpace = (character = '') => /[ \t-\r]/.test(character);
const isSeparator = (character = '') => /[ \t-\r!-/:-@[-`{-~]/.test(character);

/** A year of fewer than four digits is the one nearest to 2020. */
const nearestYear = (year: number) =>
  year + (year < 70 ? 2000 : year < 100 ? 1900 : year < 520 ? 2000 : year < 1000 ? 1000 : 0);

class Scanner {
  /** As in PostgreSQL, a zero counts as not given. */
  readonly found: Partial<Record<Slot, number>> = {};
  calendar: 'gregorian' | 'iso' | undefined;
  twelveHours = false;
  yearDigits = 0;
  zoneSign = 0;
  precision = 6;
  readonly #text: readonly string[];
  #at = 0;
  /** Spaces that were skipped beyond those of the template. */
  #spare = 0;
  #exact: boolean;

  /** `standard` asks for the SQL standard's strictness, as JSON paths do. */
  constructor(
    text: string,
    private readonly standard: boolean,
  ) {
    this.#text = [...text];
    this.#exact = standard;
  }

  scan(pieces: readonly Piece[]): void {
    for (const [i, piece] of pieces.entries()) {
      if (this.#at >= this.#text.length) {
        if (this.standard) throw invalid('input string is too short for datetime format');
        return;
      }
      const { keyword } = piece;
      if (!this.#exact && keyword !== 'FX' && (keyword || i === 0)) this.#spare += this.#skipSpaces();
      if (!keyword) {
        this.#literal(piece);
        continue;
      }
      this.#field(piece, keyword, pieces[i + 1]);
      if (!this.#exact) this.#spare = this.#skipSpaces();
    }
    this.#skipSpaces();
    if (this.standard && this.#at < this.#text.length)
      throw invalid('trailing characters remain in input string after datetime format');
  }

  #skipSpaces(): number {
    const start = this.#at;
    while (isSpace(this.#text[this.#at])) this.#at++;
    return this.#at - start;
  }

  #ahead(length: number): string {
    return this.#text.slice(this.#at, this.#at + length).join('');
  }

  #literal({ written, quoted }: Piece): void {
    if (this.standard && this.#text[this.#at] !== written) throw invalid(`unmatched format character "${written}"`);
    if (this.#exact) this.#at++;
    else if (!quoted && isSeparator(written)) isSeparator(this.#text[this.#at]) ? this.#at++ : this.#spare--;
    else this.#spare > 0 ? this.#spare-- : this.#at++;
  }

  #set(slot: Slot, value: number, keyword: string): void {
    if ((this.found[slot] || value) !== value)
      throw invalid(`conflicting values for "${keyword}" field in formatting string`);
    this.found[slot] = value;
  }

  /** A number has a fixed width only where another follows it at once. */
  #number(piece: Piece, width: number, next: Piece | undefined): [value: number, length: number] {
    const start = this.#at;
    this.#skipSpaces();
    const adjoins =
      next &&
      (next.keyword ? next.keyword in NUMBERS || /^(Y|I|[MU]S|FF)/.test(next.keyword) : /\d/.test(next.written));
    const fixed = adjoins && !piece.fill && !piece.ordinal;
    const ahead = this.#ahead(fixed ? width : 32);
    if (fixed && ahead.length < width) throw invalid(`source string too short for "${piece.written}" formatting field`);
    const digits = /^[+-]?\d+/.exec(ahead)?.[0];
    if (!digits || (fixed && digits.length < width))
      throw invalid(`invalid value "${ahead.slice(0, width)}" for "${piece.written}"`);
    const value = Number(digits);
    if (value !== (value | 0)) throw datetimeOverflow(`value for "${piece.written}" in source string is out of range`);
    this.#at += digits.length;
    const length = this.#at - start;
    if (piece.ordinal) this.#at += 2;
    return [value, length];
  }

  #field(piece: Piece, keyword: string, next: Piece | undefined): void {
    const calendar = keyword.startsWith('I')
      ? 'iso'
      : /^(D+$|MM|MON|RM|W|Y)/.test(keyword)
        ? 'gregorian'
        : this.calendar;
    if (calendar !== (this.calendar ?? calendar)) throw invalid('invalid combination of date conventions');
    this.calendar = calendar;
    this.twelveHours ||= /^(HH|HH12|[AP]\.?M\.?)$/.test(keyword);
    const [number, word] = [NUMBERS[keyword], WORDS[keyword]];
    const read = (width: number) => this.#number(piece, width, next);
    if (number) {
      const [value] = read(number[1] ?? keyword.length);
      if (keyword !== 'Q') this.#set(number[0], keyword === 'ID' ? (value >= 7 ? 1 : value + 1) : value, keyword);
      if (keyword === 'TZM') this.zoneSign ||= 1;
    } else if (word) {
      const [slot, names, first] = word;
      const index = names.findLastIndex((name) => this.#ahead(name.length).toUpperCase() === name.toUpperCase());
      if (index < 0) throw invalid(`invalid value "${this.#ahead(32).split(/\s/)[0]}" for "${piece.written}"`);
      this.#at += names[index]?.length ?? 0;
      this.#set(slot, index + first, keyword);
    } else if (keyword === 'Y,YYY') {
      const [whole, thousands, rest] = /^([+-]?\d+),(\d{1,3})/.exec(this.#ahead(32)) ?? [];
      if (!whole) throw invalid('invalid input string for "Y,YYY"');
      this.#at += whole.length + (piece.ordinal ? 2 : 0);
      this.#set('year', Number(thousands) * 1000 + Number(rest), keyword);
      this.yearDigits = 4;
    } else if (/^[IY]/.test(keyword)) {
      const [year, length] = read(keyword.length);
      this.#set('year', keyword.length < 4 && length < 4 ? nearestYear(year) : year, keyword);
      this.yearDigits = keyword.length;
    } else if (/^([MU]S|FF)/.test(keyword)) {
      const width = keyword === 'MS' ? 3 : 6;
      if (keyword.startsWith('FF')) this.precision = Number(keyword[2]);
      const [value, length] = read(keyword.startsWith('FF') ? this.precision : width);
      this.#set(keyword === 'MS' ? 'millis' : 'micros', value * 10 ** Math.max(width - length, 0), keyword);
    } else if (keyword === 'TZH') {
      // A minus may already have been taken for a separator.
      const signed = /[-+ ]/.test(this.#ahead(1));
      this.zoneSign = (signed ? this.#text[this.#at++] : this.#spare > 0 && this.#text[this.#at - 1]) === '-' ? -1 : 1;
      this.#set('zoneHour', read(2)[0], keyword);
    } else if (keyword === 'FX') this.#exact = true;
    else
      throw new SqlError(
        SqlState.featureNotSupported,
        `formatting field "${piece.written}" is only supported in to_char`,
      );
  }
}

/** Astronomical: 0 is 1 BC. Undefined if none was given. */
function yearOf({ found: { year = 0, century = 0, bc }, yearDigits }: Scanner): number | undefined {
  const hundreds = bc ? -century : century;
  if (year && !(century && yearDigits <= 2)) {
    const signed = bc ? -year : year;
    return signed < 0 ? signed + 1 : signed;
  }
  if (!century) return undefined;
  if (!year) return hundreds >= 0 ? (hundreds - 1) * 100 + 1 : hundreds * 100 + 1;
  if (year % 100 === 0) return hundreds * 100 + Number(hundreds < 0);
  return hundreds >= 0 ? (hundreds - 1) * 100 + (year % 100) : (hundreds + 1) * 100 - (year % 100) + 1;
}

function daysOf(scanner: Scanner, overflow: () => SqlError): number {
  const { found, calendar } = scanner;
  let year = yearOf(scanner);
  let [month, day, dayOfYear] = [0, 0, found.dayOfYear];
  if (found.julian) [year, month, day] = civilFromDays(found.julian - JULIAN_EPOCH);
  if (found.week && calendar === 'iso') {
    const weekday = found.weekday ? (found.weekday > 1 ? found.weekday - 2 : 6) : 0;
    [year, month, day] = civilFromDays(isoYearStart(year ?? 0) + (found.week - 1) * 7 + weekday);
  } else if (found.week) dayOfYear = (found.week - 1) * 7 + 1;
  day = found.weekOfMonth ? (found.weekOfMonth - 1) * 7 + 1 : found.day || day;
  month = found.month || month;
  if (dayOfYear && (month <= 1 || day <= 1)) {
    if (!year && !found.bc) throw invalid('cannot calculate day of year without year information');
    const first = calendar === 'iso' ? isoYearStart(year ?? 0) : daysFromCivil(year ?? 0, 1, 1);
    const date = civilFromDays(first + dayOfYear - 1);
    if (calendar === 'iso') [year, month, day] = date;
    else if (date[0] !== (year ?? 0)) throw overflow();
    else [month, day] = [month > 1 ? month : date[1], day > 1 ? day : date[2]];
  }
  if (month < 0 || month > 12 || day < 0 || day > (year === undefined || !month ? 31 : daysInMonth(year, month)))
    throw overflow();
  return daysFromCivil(year ?? 0, month || 1, day || 1);
}

export function readFormatted(text: string, template: string, standard = false): Reading & { precision: number } {
  const pieces = templateOf(template);
  const stray =
    standard && pieces.find(({ keyword, quoted, written }) => !keyword && !quoted && !"-./,':; ".includes(written));
  if (stray) throw invalid(`invalid datetime format separator: "${stray.written}"`);
  const scanner = new Scanner(text, standard);
  scanner.scan(pieces);
  const { found, zoneSign, precision } = scanner;
  const { secondOfDay = 0, millis = 0, zoneHour = 0, zoneMinute = 0 } = found;
  const overflow = () => datetimeOverflow(`date/time field value out of range: "${text}"`);
  let hour = found.hour || Math.trunc(secondOfDay / 3600);
  const minute = found.minute || Math.trunc(secondOfDay / 60) % 60;
  const second = found.second || secondOfDay % 60;
  const micros = millis * 1000 + (found.micros ?? 0);
  if (scanner.twelveHours) {
    if (hour < 1 || hour > 12) throw invalid(`hour "${hour}" is invalid for the 12-hour clock`);
    hour = (hour % 12) + (found.pm ? 12 : 0);
  }
  const days = daysOf(scanner, overflow);
  if (Math.min(hour, minute, second, micros) < 0 || hour > 23 || minute > 59 || second > 59 || micros >= 1e6)
    throw overflow();
  if (Math.min(zoneHour, zoneMinute) < 0 || zoneHour > 15 || zoneMinute > 59) {
    throw new SqlError(SqlState.invalidTimeZoneDisplacementValue, `time zone displacement out of range: "${text}"`);
  }
  const offset = zoneSign === 0 ? undefined : zoneSign * (zoneHour * 60 + zoneMinute) * 60 + 0;
  return { days, time: ((hour * 60 + minute) * 60 + second) * 1e6 + micros, offset, precision };
}
