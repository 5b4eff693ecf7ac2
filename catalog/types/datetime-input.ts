// Reads dates and times in every form that PostgreSQL does (manual, appendix B, "Date/Time Input Interpretation").
import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import {
  civilFromDays,
  daysFromCivil,
  daysInMonth,
  JULIAN_EPOCH,
  MICROS_PER_DAY,
  microsAt,
  splitTime,
  splitTimestamp,
} from './calendar.ts';
import {
  type Clock,
  type Field,
  fractionMicros,
  Input,
  LABELS,
  MONTHS,
  readClock,
  splitFields,
  WEEKDAYS,
} from './datetime-fields.ts';
import { dateStyle, sessionZone } from './datetime-settings.ts';
import { findAbbreviation, findZone, offsetOfLocal, periodAt, toLocal, unknownZone, type Zone } from './time-zone.ts';

export interface Reading {
  /** May be an infinity. */
  readonly days: number;
  readonly time: number;
  /** Absent if the text names no zone. */
  readonly offset?: number;
}

// What the text has given so far. No part may be given twice.
const YEAR = 1;
const MONTH = 2;
const DAY = 4;
const HOUR = 8;
const MINUTE = 16;
const SECOND = 32;
const ZONE = 64;
const DAYLIGHT = 128;
const MERIDIEM = 256;
const ERA = 512;
const WEEKDAY = 1024;
const SPECIAL = 2048;
const DATE = YEAR | MONTH | DAY;
const TIME = HOUR | MINUTE | SECOND;

const DAYS_FROM_TODAY = new Map(Object.entries({ yesterday: -1, today: 0, tomorrow: 1 }));
const SPECIAL_DAYS = new Map(Object.entries({ epoch: -10_957, infinity: Infinity, '-infinity': -Infinity }));

/** Each method that reads a field returns the parts that it gave. */
class Reader {
  #seen = 0;
  #year = 0;
  #month = 0;
  #day = 0;
  #dayOfYear: number | undefined;
  #clock: Clock = [0, 0, 0, 0];
  #offset: number | undefined;
  #zone: Zone | undefined;
  #daylightShift = 0;
  /** Says what the next field is. */
  #label = '';
  #meridiem = '';
  #bc = false;
  #twoDigitYear = false;
  #astronomicalYear = false;
  #textMonth = false;
  #special: number | undefined;

  constructor(
    private readonly input: Input,
    private readonly fields: readonly Field[],
    private readonly env: Env,
    private readonly timeOnly: boolean,
  ) {}

  read(): Reading {
    for (const [i, field] of this.fields.entries()) this.#note(this.#field(field, i));
    if (this.#special !== undefined) return { days: this.#special, time: 0, offset: 0 };
    this.#checkDate();
    const time = this.#timeOfDay();
    const hasDate = this.#has(DATE);
    if (this.timeOnly ? !this.#has(TIME) : !hasDate) throw this.input.malformed();
    if (this.#daylightShift && this.#offset === undefined) throw this.input.malformed();
    const days = hasDate ? daysFromCivil(this.#year, this.#month, this.#day) : this.#now()[0];
    const zone = this.#zone;
    const needsDate = zone
      ? !zone.fixed && (zone.meaningOf || this.#seen & DATE)
      : !this.#has(ZONE) && this.#seen & DATE;
    if (needsDate && !hasDate) throw this.input.malformed();
    if (zone) return { days, time, offset: offsetOfLocal(zone, microsAt(days, time)) };
    return { days, time, offset: this.#offset === undefined ? undefined : this.#offset + this.#daylightShift };
  }

  #has(parts: number, seen = this.#seen): boolean {
    return (seen & parts) === parts;
  }

  #note(parts: number): void {
    if (parts & this.#seen) throw this.input.malformed();
    this.#seen |= parts;
  }

  #now(): [days: number, time: number] {
    return splitTimestamp(toLocal(sessionZone(this.env), this.env.transactionTime));
  }

  #setDays(days: number): number {
    [this.#year, this.#month, this.#day] = civilFromDays(days);
    this.#astronomicalYear = true;
    return DATE;
  }

  #setTime(micros: number): number {
    const [hour, minute, rest] = splitTime(micros);
    this.#clock = [hour, minute, 0, rest];
    return TIME;
  }

  #field({ kind, text }: Field, position: number): number {
    switch (kind) {
      case 'date':
        return this.#dateOrZone(text, position);
      case 'time':
        if (!this.timeOnly) this.#useTimeLabel();
        this.#clock = readClock(this.input, text);
        if (!this.timeOnly) this.#checkedTime();
        return TIME;
      case 'offset':
        return this.#readOffset(text);
      case 'number':
        return this.#label ? this.#labelled(text) : this.#unlabelled(text, position);
      case 'word':
        return this.#word(text, position);
    }
  }

  #useTimeLabel(): void {
    if (this.#label !== '' && this.#label !== 't') throw this.input.malformed();
    this.#label = '';
  }

  #dateOrZone(text: string, position: number): number {
    const { fields } = this;
    const isDate = this.timeOnly
      ? position === 0 && fields.length > 1 && (fields.at(-1)?.kind === 'date' || fields[1]?.kind === 'time')
      : this.#label === '' && !this.#has(MONTH | DAY);
    if (isDate) return this.#date(text);
    if (this.#label === '' && !/^\d/.test(text)) {
      this.#zone = findZone(text);
      if (!this.#zone) throw unknownZone(text);
      return ZONE;
    }
    // A number with an offset stuck to it, such as 040506-08.
    const dash = text.indexOf('-');
    if (dash < 0 || this.#has(TIME)) throw this.input.malformed();
    this.#readOffset(text.slice(dash));
    if (this.#label[0] === 'j' && !this.timeOnly) return this.#labelled(text.slice(0, dash)) | TIME | ZONE;
    this.#useTimeLabel();
    return this.#runTogether(text.slice(0, dash), this.#seen | (this.timeOnly ? DATE : 0)) | ZONE;
  }

  #readOffset(text: string): number {
    const [, digits = '', minutes, seconds = '', rest] = /^[+-](\d*)(?::(\d*)(?::(\d*))?)?(.*)$/.exec(text) ?? [];
    const packed = minutes === undefined && rest === '' && digits.length > 2;
    const hour = packed ? Math.floor(Number(digits) / 100) : Number(digits);
    const minute = packed ? Number(digits) % 100 : Number(minutes ?? 0);
    if (hour > 15 || minute > 59 || Number(seconds) > 59) {
      const message = `time zone displacement out of range: "${this.input.text}"`;
      throw new SqlError(SqlState.invalidTimeZoneDisplacementValue, message);
    }
    if (rest !== '') throw this.input.malformed();
    this.#daylightShift = 0;
    this.#offset = (text[0] === '-' ? -1 : 1) * (hour * 3600 + minute * 60 + Number(seconds)) + 0;
    return ZONE;
  }

  /** A month's name is taken first, since it settles what the numbers are. */
  #date(text: string): number {
    if (/[^a-z\d]{2}$/.test(text)) throw this.input.malformed();
    const parts = text.match(/\d+|[a-z]+/g) ?? [];
    const names = parts.filter((part) => /[a-z]/.test(part));
    for (const name of names) {
      const month = MONTHS.get(name);
      if (!month) throw this.input.malformed();
      this.#month = month;
      this.#note(MONTH);
    }
    for (const part of parts) if (!names.includes(part)) this.#note(this.#number(part, names.length > 0, this.#seen));
    if ((this.#seen & ~ZONE) !== DATE) throw this.input.malformed();
    return 0;
  }

  #labelled(text: string): number {
    const label = this.#label;
    this.#label = '';
    const [, digits, fraction] = /^(\d*)(\.\d*)?$/.exec(text) ?? [];
    const value = this.input.int32(Number(digits));
    if (label === 't') return this.#runTogether(text, this.#seen | DATE);
    if (label[0] === 'j') {
      const time = fraction ? this.#setTime(Math.trunc(Number(`0${fraction}`) * MICROS_PER_DAY)) : 0;
      return this.#setDays(value - JULIAN_EPOCH) | time;
    }
    if (fraction && label !== 's') throw this.input.malformed();
    switch (label === 'm' && this.#has(MONTH | HOUR) ? 'mm' : label) {
      case 'y':
        this.#year = value;
        return YEAR;
      case 'm':
        this.#month = value;
        return MONTH;
      case 'd':
        this.#day = value;
        return DAY;
      case 'h':
        this.#clock[0] = value;
        return HOUR;
      case 'mm':
        this.#clock[1] = value;
        return MINUTE;
      case 's':
        this.#clock.splice(2, 2, value, fractionMicros(fraction));
        return SECOND;
      default:
        throw this.input.malformed();
    }
  }

  #unlabelled(text: string, position: number): number {
    const point = text.indexOf('.');
    if (this.timeOnly) {
      if (point >= 0 && position === 0 && this.fields.at(-1)?.kind === 'date') return this.#date(text);
      if (point >= 0 && point <= 2) throw this.input.malformed();
      return this.#runTogether(text, this.#seen | DATE);
    }
    if (point >= 0 && !(this.#seen & DATE)) return this.#date(text);
    if (point > 2 || (text.length >= 6 && !(this.#seen & DATE && this.#seen & TIME))) {
      return this.#runTogether(text, this.#seen);
    }
    return this.#number(text, this.#textMonth, this.#seen);
  }

  /** Such as 19990108 or 040506.789. */
  #runTogether(text: string, seen: number): number {
    const [, digits = '', fraction] = /^(\d*)(\.\d*)?$/.exec(text) ?? [];
    const part = (start: number, end?: number) => Number(digits.slice(start, end));
    if (!fraction && !this.#has(DATE, seen) && digits.length >= 6) {
      [this.#year, this.#month, this.#day] = [this.input.int32(part(0, -4)), part(-4, -2), part(-2)];
      this.#twoDigitYear = digits.length === 6;
      return DATE;
    }
    if (this.#has(TIME, seen) || (digits.length !== 4 && digits.length !== 6)) throw this.input.malformed();
    this.#clock = [part(0, 2), part(2, 4), part(4), fractionMicros(fraction)];
    return TIME;
  }

  /** One number of a date, whose meaning follows from what came before and from DateStyle. */
  #number(text: string, textMonth: boolean, seen: number): number {
    const [, digits, fraction] = /^(\d+)(\.\d*)?$/.exec(text) ?? [];
    if (!digits) throw this.input.malformed();
    const value = this.input.int32(Number(digits));
    if (fraction) this.#clock[3] = fractionMicros(fraction);
    if (text.length === 3 && (seen & DATE) === YEAR && value >= 1 && value <= 366) {
      this.#dayOfYear = value;
      return MONTH | DAY;
    }
    const order = dateStyle(this.env).slice(-3);
    const isYear = text.length >= 3 || order === 'YMD';
    let part: number;
    switch (seen & DATE) {
      case 0:
        part = isYear ? YEAR : order === 'DMY' ? DAY : MONTH;
        break;
      case MONTH:
        part = textMonth && isYear ? YEAR : DAY;
        break;
      case YEAR | MONTH:
        if (textMonth && text.length >= 3 && this.#twoDigitYear) {
          [this.#day, this.#year, this.#twoDigitYear] = [this.#year, value, false];
          return DAY;
        }
        part = DAY;
        break;
      case YEAR:
      case DAY:
        part = MONTH;
        break;
      case MONTH | DAY:
        part = YEAR;
        break;
      case DATE:
        return this.#runTogether(text, seen);
      default:
        throw this.input.malformed();
    }
    if (part === YEAR) [this.#year, this.#twoDigitYear] = [value, text.length <= 2];
    else if (part === MONTH) this.#month = value;
    else this.#day = value;
    return part;
  }

  #word(word: string, position: number): number {
    const abbreviation = findAbbreviation(word);
    if (abbreviation?.fixed) {
      const { offset, daylight } = abbreviation.at(0);
      this.#offset = offset;
      return daylight ? ZONE | DAYLIGHT : ZONE;
    }
    if (LABELS.has(word) || word === 't') {
      const next = this.fields[position + 1]?.kind ?? 'word';
      if (word === 't' && (next === 'word' || next === 'offset' || !(this.timeOnly || this.#has(DATE)))) {
        throw this.input.malformed();
      }
      this.#label = word;
      return 0;
    }
    const parts = this.#timeWord(word) ?? (this.timeOnly ? undefined : this.#dateWord(word));
    if (parts !== undefined) return parts;
    this.#zone = abbreviation ?? findZone(word);
    if (!this.#zone) throw this.input.malformed();
    return ZONE;
  }

  #timeWord(word: string): number | undefined {
    switch (word) {
      case 'at':
      case 'on':
        return 0;
      case 'am':
      case 'pm':
        this.#meridiem = word;
        return MERIDIEM;
      case 'ad':
      case 'bc':
        this.#bc = word === 'bc';
        return ERA;
      case 'dst':
        this.#daylightShift = 3600;
        return DAYLIGHT;
      case 'allballs':
        this.#offset = 0;
        return this.#setTime(0) | ZONE;
      case 'now': {
        const [days, time] = this.#now();
        if (this.timeOnly) return this.#setTime(time);
        this.#offset = periodAt(sessionZone(this.env), this.env.transactionTime).offset;
        return this.#setDays(days) | this.#setTime(time) | ZONE;
      }
      default:
        return undefined;
    }
  }

  #dateWord(word: string): number | undefined {
    const month = MONTHS.get(word);
    if (month) {
      // A number that was taken for the month turns out to be the day.
      const wasDay =
        (this.#seen & (MONTH | DAY)) === MONTH && !this.#textMonth && this.#month >= 1 && this.#month <= 31;
      if (wasDay) this.#day = this.#month;
      [this.#month, this.#textMonth] = [month, true];
      return wasDay ? DAY : MONTH;
    }
    const shift = DAYS_FROM_TODAY.get(word);
    if (shift !== undefined) return this.#setDays(this.#now()[0] + shift);
    if (!SPECIAL_DAYS.has(word)) return WEEKDAYS.has(word) ? WEEKDAY : undefined;
    this.#special = SPECIAL_DAYS.get(word);
    return SPECIAL;
  }

  #checkDate(): void {
    if (this.#has(YEAR) && !this.#astronomicalYear) {
      if (this.#twoDigitYear && !this.#bc) this.#year += this.#year < 70 ? 2000 : 1900;
      else if (this.#year <= 0) throw this.input.overflow();
      else if (this.#bc) this.#year = 1 - this.#year;
    }
    if (this.#dayOfYear) this.#setDays(daysFromCivil(this.#year, 1, this.#dayOfYear));
    const longest = this.#has(DATE) ? daysInMonth(this.#year, this.#month) : 31;
    if (this.#has(MONTH) && (this.#month < 1 || this.#month > 12)) throw this.input.overflow();
    if (this.#has(DAY) && (this.#day < 1 || this.#day > longest)) throw this.input.overflow();
  }

  #timeOfDay(): number {
    if (this.#meridiem) {
      if (this.#clock[0] > 12) throw this.input.overflow();
      this.#clock[0] = (this.#clock[0] % 12) + (this.#meridiem === 'pm' ? 12 : 0);
    }
    return this.timeOnly ? this.#checkedTime() : clockMicros(this.#clock);
  }

  #checkedTime(): number {
    const time = clockMicros(this.#clock);
    if (this.#clock[1] > 59 || this.#clock[2] > 60 || time > MICROS_PER_DAY) throw this.input.overflow();
    return time;
  }
}

const clockMicros = ([hour, minute, second, micros]: Clock): number =>
  ((hour * 60 + minute) * 60 + second) * 1e6 + micros;

const ISO_FORM =
  /^\d{4}-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?(?:Z|[+-](?:0\d|1[0-5])(?::[0-5]\d)?)?)?$/;

const pairAt = (text: string, at: number): number => (text.charCodeAt(at) - 48) * 10 + text.charCodeAt(at + 1) - 48;

/** The form that drivers and dumps send, read without the general machinery. */
function readIso(text: string): Reading | undefined {
  if (!ISO_FORM.test(text)) return undefined;
  const year = pairAt(text, 0) * 100 + pairAt(text, 2);
  const month = pairAt(text, 5);
  const day = pairAt(text, 8);
  if (year === 0 || month < 1 || month > 12 || day < 1 || day > daysInMonth(year, month)) return undefined;
  const days = daysFromCivil(year, month, day);
  if (text.length === 10) return { days, time: 0, offset: undefined };
  let time = ((pairAt(text, 11) * 60 + pairAt(text, 14)) * 60 + pairAt(text, 17)) * 1e6;
  let at = 19;
  if (text[at] === '.') {
    for (let unit = 100_000; ++at < text.length && text[at] !== 'Z' && text.charCodeAt(at) >= 48; unit /= 10)
      time += (text.charCodeAt(at) - 48) * unit;
  }
  if (at === text.length || text[at] === 'Z') return { days, time, offset: at === text.length ? undefined : 0 };
  const minutes = pairAt(text, at + 1) * 60 + (at + 3 < text.length ? pairAt(text, at + 4) : 0);
  return { days, time, offset: text[at] === '-' ? 0 - minutes * 60 : minutes * 60 };
}

function read(text: string, typeName: string, env: Env, timeOnly: boolean): Reading {
  const input = new Input(text, typeName);
  const fields = splitFields(text);
  if (!fields) throw input.malformed();
  return new Reader(input, fields, env, timeOnly).read();
}

export const readDateTime = (text: string, typeName: string, env: Env): Reading =>
  readIso(text) ?? read(text, typeName, env, false);

/** Its `days` is today's date unless the text has one. */
export const readTime = (text: string, typeName: string, env: Env): Reading => read(text, typeName, env, true);
