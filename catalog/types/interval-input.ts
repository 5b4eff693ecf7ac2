// Reads intervals: PostgreSQL's own form, the SQL standard's, and ISO 8601's.
import { SqlError, SqlState } from '../errors.ts';
import { datetimeOverflow, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE } from './calendar.ts';
import { type Field, findUnit, Input, readClock, splitFields, type Unit } from './datetime-fields.ts';
import { addExact, type Exact, multiplyExact, negateExact, parseExact } from './exact.ts';
import { roundHalfEven } from './float.ts';
import { fitsInt8 } from './integer.ts';
import type { Interval } from './interval.ts';

/** The bits by which the grammar names the fields in `interval day to second`, from the largest field down. */
const FIELD_BITS = { year: 4, month: 2, day: 8, hour: 1024, minute: 2048, second: 4096 } as const;
export const ALL_FIELDS = 0x7fff;

export const fieldsIn = (range: number) =>
  (Object.keys(FIELD_BITS) as (keyof typeof FIELD_BITS)[]).filter((field) => range & FIELD_BITS[field]);

const MICROS_IN: Partial<Record<Unit, number>> = {
  microsecond: 1,
  millisecond: 1000,
  second: 1e6,
  minute: MICROS_PER_MINUTE,
  hour: MICROS_PER_HOUR,
};
const YEARS_IN: Partial<Record<Unit, number>> = { year: 1, decade: 10, century: 100, millennium: 1000 };

/** Adds up quantities. A fraction spills into the smaller fields. */
class Sum {
  years = 0;
  months = 0;
  days = 0;
  micros: Exact = 0;

  constructor(readonly input: Input) {}

  add(unit: Unit, whole: Exact, fraction = 0): void {
    const [micros, years] = [MICROS_IN[unit], YEARS_IN[unit]];
    const plus = (total: number, more: number) => this.input.int32(total + this.input.int32(more));
    if (micros) {
      this.#addMicros(multiplyExact(whole, micros));
      this.#addFraction(fraction * micros);
    } else if (years) {
      this.years = plus(this.years, Number(whole) * years);
      this.months = plus(this.months, roundHalfEven(fraction * years * 12));
    } else if (unit === 'day') {
      this.days = plus(this.days, Number(whole));
      this.#addFraction(fraction * MICROS_PER_DAY);
    } else if (unit === 'week' || unit === 'month') {
      if (unit === 'week') this.days = plus(this.days, Number(whole) * 7);
      else this.months = plus(this.months, Number(whole));
      const days = fraction * (unit === 'week' ? 7 : 30);
      this.add('day', Math.trunc(days), days - Math.trunc(days));
    } else throw this.input.malformed();
  }

  #addFraction(micros: number): void {
    const whole = Math.trunc(micros);
    this.#addMicros(Math.abs(micros - whole) > 0.5 ? whole + Math.sign(micros) : whole);
  }

  #addMicros(micros: Exact): void {
    this.micros = addExact(this.micros, micros);
    if (!fitsInt8(micros) || !fitsInt8(this.micros)) throw this.input.overflow();
  }

  negate(): void {
    const { input, years, months, days, micros } = this;
    [this.years, this.months, this.days] = [input.int32(-years), input.int32(-months), input.int32(-days)];
    this.micros = 0;
    this.#addMicros(negateExact(micros));
  }

  result(): Interval {
    const months = this.years * 12 + this.months;
    if (months !== (months | 0)) throw datetimeOverflow('interval out of range');
    return { months, days: this.days, micros: this.micros };
  }
}

/** Reads from the right, so that each number meets its unit first. */
function readFields(input: Input, fields: readonly Field[], range: number, sqlStandard: boolean): Interval {
  const sum = new Sum(input);
  const seen = new Set<Unit>();
  const note = (...units: Unit[]) => {
    if (units.some((unit) => seen.has(unit))) throw input.malformed();
    for (const unit of units) seen.add(unit);
  };
  // In the standard a lone leading minus applies to every field.
  const allNegative =
    sqlStandard && fields[0]?.text[0] === '-' && !fields.slice(1).some(({ text }) => /^[+-]/.test(text));
  let unit: Unit | 'ago' = fieldsIn(range).at(-1) ?? 'second';
  let ago = false;
  for (const { kind, text } of fields.toReversed()) {
    const negative = allNegative || text[0] === '-';
    const signed = (value: Exact) => (negative ? negateExact(value) : value);
    if (kind === 'word') {
      const found = text === 'ago' ? text : findUnit(text);
      if (!found) throw input.malformed();
      unit = found;
      ago ||= found === 'ago';
    } else if (kind === 'time' || (kind === 'offset' && text.includes(':'))) {
      const minutesFirst = range === (FIELD_BITS.minute | FIELD_BITS.second);
      const [hour, minute, second, micros] = readClock(input, text.replace(/^[+-]/, ''), minutesFirst);
      if (!Number.isSafeInteger(hour)) throw input.overflow();
      sum.micros = 0;
      sum.add(
        'microsecond',
        signed(addExact(multiplyExact(hour, MICROS_PER_HOUR), (minute * 60 + second) * 1e6 + micros)),
      );
      note('hour', 'minute', 'second', 'millisecond', 'microsecond');
      unit = 'day';
    } else {
      const [, digits = '', months, fraction, rest] = /^[+-]?(\d*)(?:-(\d*)|(\.\d*))?(.*)$/.exec(text) ?? [];
      let whole = parseExact(digits);
      if (!fitsInt8(signed(whole)) || Number(months) > 11) throw input.overflow();
      if (months !== undefined) [unit, whole] = ['month', addExact(multiplyExact(whole, 12), Number(months))];
      if (rest !== '' || unit === 'ago') throw input.malformed();
      const part = Number(`0${fraction ?? ''}`);
      sum.add(unit, signed(whole), negative ? -part : part);
      if (unit === 'second' && part !== 0) note('millisecond', 'microsecond');
      note(unit);
      if (unit === 'hour') unit = 'day';
    }
  }
  if (seen.size === 0) throw input.malformed();
  if (ago) sum.negate();
  return sum.result();
}

const ISO_NUMBER = /-?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?/iy;
const ISO_DATE = { designators: { Y: 'year', M: 'month', W: 'week', D: 'day' }, separator: '-', width: 8 } as const;
const ISO_TIME = { designators: { H: 'hour', M: 'minute', S: 'second' }, separator: ':', width: 6 } as const;

/** One half of `P1Y2M3DT4H5M6S`, `P0001-02-03T04:05:06` or `P00010203T040506`. */
function readIsoHalf(sum: Sum, text: string, half: typeof ISO_DATE | typeof ISO_TIME): void {
  const { input } = sum;
  const designators: Readonly<Record<string, Unit>> = half.designators;
  const positions = Object.values(designators).filter((unit) => unit !== 'week');
  let position = 0;
  for (let at = 0; at < text.length; ) {
    ISO_NUMBER.lastIndex = at;
    const number = ISO_NUMBER.exec(text)?.[0];
    if (!number) throw input.malformed();
    if (Math.abs(Number(number)) > 1e15) throw input.overflow();
    const whole = Math.trunc(Number(number)) + 0;
    const fraction = Number(number) - whole;
    const isFirst = at === 0;
    const mark = text.charAt(at + number.length);
    at += number.length + 1;
    const designated = position === 0 ? designators[mark] : undefined;
    if (designated) sum.add(designated, whole, fraction);
    else if (isFirst && mark === '' && /\d+/.exec(number)?.[0].length === half.width) {
      const parts = [Math.trunc(whole / 10_000), Math.trunc(whole / 100) % 100, whole % 100];
      for (const [i, unit] of positions.entries()) sum.add(unit, parts[i] ?? 0);
      sum.add(half === ISO_DATE ? 'day' : 'microsecond', 0, fraction);
    } else {
      const unit = positions[position];
      const continues = mark === half.separator && at < text.length;
      if (!unit || (position === 0 && !isFirst) || (mark !== '' && !continues)) throw input.malformed();
      sum.add(unit, whole, fraction);
      position++;
    }
  }
}

function readIso(input: Input): Interval {
  if (input.text.length < 2 || input.text[0] !== 'P') throw input.malformed();
  const sum = new Sum(input);
  for (const [i, half] of input.text.slice(1).split('T').entries())
    readIsoHalf(sum, half, i === 0 ? ISO_DATE : ISO_TIME);
  return sum.result();
}

export function parseInterval(text: string, range = ALL_FIELDS, sqlStandard = false): Interval {
  const input = new Input(text, 'interval');
  const fields = splitFields(text);
  try {
    if (fields) return readFields(input, fields, range, sqlStandard);
  } catch (error) {
    if (!(error instanceof SqlError) || error.code !== SqlState.invalidDatetimeFormat) throw error;
  }
  return readIso(input);
}
