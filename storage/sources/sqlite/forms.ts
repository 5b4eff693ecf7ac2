// Inside a pushed statement every value is in a *working form*, which SQLite compares and adds as PostgreSQL would
// the value itself: integers for booleans, times and decimal units, reals for floats, and text for text. NaN is the
// text 'NaN', which like PostgreSQL's equals itself and follows every number.
import type { ForeignColumn } from '../../../catalog/schema/foreign.ts';
import {
  compareDecimal,
  type Decimal,
  decimal,
  decimalToFloat,
  isSpecial,
  parseDecimal,
  truncateDecimal,
} from '../../../catalog/types/decimal.ts';
import { type Exact, narrow } from '../../../catalog/types/exact.ts';
import { numericPrecision, numericScale } from '../../../catalog/types/numeric.ts';
import type { Datum, TypeId, Value } from '../../../catalog/types/type.ts';
import { isInteger, isText, isTime, TYPE } from '../types.ts';
import { EPOCH_SECONDS, FIRST_MILLISECONDS, JULIAN_DAYS, LAST_MILLISECONDS } from './times.ts';
import type { Stored } from './values.ts';

type Typed = Readonly<{ type: TypeId; scale?: number }>;

/** SQLite cannot compute this exactly, so the engine must. */
export class Inexact extends Error {}

export const MAX_SCALE = 9;
/** Doubles hold every integer up to here. */
export const EXACT_REALS = '9e15';

export const hasWorkingForm = (type: TypeId): boolean =>
  isInteger(type) ||
  isText(type) ||
  isTime(type) ||
  type === TYPE.bool ||
  type === TYPE.float8 ||
  type === TYPE.numeric;

/** A `numeric` with no fixed scale is worked on as the number that is stored, which is good for comparing only. */
export function scaleOf({ type, typmod }: ForeignColumn): number | undefined {
  const scale = type === TYPE.numeric && typmod >= 0 ? numericScale(typmod) : -1;
  return scale >= 0 && scale <= MAX_SCALE ? scale : undefined;
}

export const fitsReal = (value: Decimal): boolean =>
  Math.abs(decimalToFloat(value)) < 9e15 && compareDecimal(parseDecimal(String(decimalToFloat(value))), value) === 0;

function decimalToWorking(value: Decimal, scale: number | undefined): Stored {
  if (isSpecial(value)) return Number.isNaN(value.units) ? 'NaN' : Number(value.units);
  const whole = truncateDecimal(value, scale ?? 0);
  const order = compareDecimal(value, whole);
  const units = BigInt(whole.units);
  if (order === 0 && BigInt.asIntN(64, units) === units) return units;
  if (scale === undefined && fitsReal(value)) return decimalToFloat(value);
  // Between two units, any point compares as well as another.
  if (scale !== undefined && Math.abs(Number(units)) < 2 ** 51) return Number(units) + Math.sign(order) / 2;
  if (scale !== undefined && Math.abs(Number(units)) > 2 ** 64) return Number(units);
  throw new Inexact();
}

export function toWorking(value: Value, { type, scale }: Typed): Stored | null {
  if (value === null) return null;
  if (type === TYPE.numeric) return decimalToWorking(value as Decimal, scale);
  if (type === TYPE.float8) return Number.isNaN(value) ? 'NaN' : (value as number);
  if (typeof value === 'string' || value === Infinity || value === -Infinity) return value;
  return BigInt(value as Exact | boolean);
}

export function fromWorking({ type, scale }: Typed): (working: Stored) => Datum {
  const whole = (working: Stored) => {
    // SQLite's integers turn into reals when they overflow.
    if (typeof working !== 'bigint') throw new Inexact();
    return narrow(working);
  };
  if (type === TYPE.numeric)
    return (working) => (scale === undefined ? parseDecimal(String(working)) : decimal(whole(working), scale));
  if (type === TYPE.float8) return Number;
  if (type === TYPE.bool) return (working) => working !== 0n;
  return isText(type) ? (working) => working : whole;
}

/** For a stored value `c` that is spelled as expected: a test for that, and its working form. Both are plain SQL. */
export interface FastPath {
  test(c: string): string;
  value(c: string): string;
}

const same = (c: string) => c;
const integerBetween = (low: number, high: number) => (c: string) =>
  `typeof(${c}) = 'integer' AND ${c} BETWEEN ${low} AND ${high}`;

function timePath({ type, spelling }: ForeignColumn): FastPath | undefined {
  const { form, like = type === TYPE.date ? '0000-00-00' : '0000-00-00 00:00:00' } = spelling ?? {};
  if (form === 'seconds' && type !== TYPE.date) {
    const test = integerBetween(Math.ceil(JULIAN_DAYS[1]), FIRST_MILLISECONDS - 1);
    return { test, value: (c) => `(${c} - ${EPOCH_SECONDS}) * 1000000` };
  }
  if (form === 'milliseconds' && type !== TYPE.date) {
    const test = integerBetween(FIRST_MILLISECONDS, LAST_MILLISECONDS);
    return { test, value: (c) => `(${c} - ${EPOCH_SECONDS}000) * 1000` };
  }
  const [, separator, fraction, zone = ''] = /^0000-00-00(?:([ T])00:00:00(\.000)?(Z)?)?$/.exec(like) ?? [];
  const format = `%Y-%m-%d${separator && type !== TYPE.date ? `${separator}%H:%M:${fraction ? '%f' : '%S'}${zone}` : ''}`;
  // Printing the time again proves that SQLite read it as written, and did not mend a 30th of February.
  const test = (c: string) => `+${c} >= '1' AND strftime('${format}', ${c}, '+0 days') = ${c} COLLATE BINARY`;
  if (type === TYPE.date) return { test, value: (c) => `(unixepoch(${c}) - ${EPOCH_SECONDS}) / 86400` };
  if (!fraction) return { test, value: (c) => `(unixepoch(${c}) - ${EPOCH_SECONDS}) * 1000000` };
  return { test, value: (c) => `CAST(round((unixepoch(${c}, 'subsec') - ${EPOCH_SECONDS}) * 1000) AS INTEGER) * 1000` };
}

export function fastPathOf(column: ForeignColumn): FastPath | undefined {
  const { type, typmod } = column;
  const scale = scaleOf(column);
  const isNumber = (c: string) => `+${c} BETWEEN -${EXACT_REALS} AND ${EXACT_REALS}`;
  if (scale !== undefined) {
    const [factor, limit] = [`1e${scale}`, 10 ** (Math.min(numericPrecision(typmod), 15) - scale)];
    return {
      test: (c) => `+${c} > -${limit} AND +${c} < ${limit} AND round(${c} * ${factor}) / ${factor} = +${c}`,
      value: (c) => `CAST(round(${c} * ${factor}) AS INTEGER)`,
    };
  }
  if (typmod >= 0) return undefined;
  if (isTime(type)) return timePath(column);
  if (isText(type)) return { test: (c) => `typeof(${c}) = 'text'`, value: same };
  switch (type) {
    case TYPE.int8:
      return { test: (c) => `typeof(${c}) = 'integer'`, value: same };
    case TYPE.int4:
      return { test: integerBetween(-(2 ** 31), 2 ** 31 - 1), value: same };
    case TYPE.bool:
      return { test: (c) => `+${c} IN (0, 1)`, value: (c) => `(${c} = 1)` };
    case TYPE.float8:
    case TYPE.numeric:
      return { test: isNumber, value: same };
    default:
      return undefined;
  }
}
