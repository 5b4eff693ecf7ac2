// SQLite's stored values as Skerry's, and back. A value is read exactly or not at all.
import { isUtf8 } from 'node:buffer';
import { SqlError, SqlState } from '../../../catalog/errors.ts';
import type { ForeignColumn, Spelling } from '../../../catalog/schema/foreign.ts';
import {
  compareDecimal,
  type Decimal,
  decimal,
  decimalToFloat,
  floatToDecimal,
  formatDecimal,
  parseDecimal,
} from '../../../catalog/types/decimal.ts';
import { type Exact, narrow } from '../../../catalog/types/exact.ts';
import type { Datum, SqlType, Value } from '../../../catalog/types/type.ts';
import { isInteger, isText, isTime, NEUTRAL, TYPE } from '../types.ts';
import { DAY_MICROS, readInstant, spellInstant } from './times.ts';

/** Integers are always `bigint`, so a `number` is a REAL. */
export type Stored = bigint | number | string | Buffer;
type Typed = Pick<ForeignColumn, 'type' | 'typmod'>;
/** Gives undefined for a value that does not fit. */
export type Reader = (stored: Stored | null) => Value | undefined;
type Convert = (stored: Stored) => Datum | undefined;

const BOOLEANS: readonly (readonly [yes: string, no: string])[] = [
  ['t', 'f'],
  ['true', 'false'],
  ['y', 'n'],
  ['yes', 'no'],
  ['on', 'off'],
  ['1', '0'],
];
const TRUTH = new Map(BOOLEANS.flatMap(([yes, no]) => [[yes, true] as const, [no, false] as const]));

function readText(stored: Stored): string | undefined {
  if (typeof stored === 'object' && !isUtf8(stored)) return undefined;
  const text = String(stored);
  return text.includes('\0') ? undefined : text;
}

function parsed(type: SqlType, stored: Stored): Datum | undefined {
  const text = readText(stored);
  return text === undefined ? undefined : type.parse(text, NEUTRAL);
}

const isScalar = (stored: Stored): stored is Exclude<Stored, Buffer> => typeof stored !== 'object';

function converterFor(type: SqlType, typmod: number): Convert {
  if (isInteger(type.oid)) {
    return (stored) => {
      if (typeof stored === 'bigint' && type.oid === TYPE.int8) return narrow(stored);
      if (typeof stored === 'number') return Number.isInteger(stored) ? parsed(type, BigInt(stored)) : undefined;
      return isScalar(stored) ? parsed(type, stored) : undefined;
    };
  }
  if (isTime(type.oid)) {
    return (stored) => {
      const instant = isScalar(stored) ? readInstant(stored) : undefined;
      if (instant === undefined || type.oid !== TYPE.date) return instant === undefined ? undefined : narrow(instant);
      return instant % DAY_MICROS === 0n ? Number(instant / DAY_MICROS) : undefined;
    };
  }
  switch (type.oid) {
    case TYPE.text:
    case TYPE.varchar:
      return readText;
    case TYPE.bool:
      return (stored) => (isScalar(stored) ? TRUTH.get(String(stored).trim().toLowerCase()) : undefined);
    case TYPE.float8:
      return (stored) => {
        if (typeof stored === 'number') return stored;
        if (typeof stored === 'bigint') return BigInt(Number(stored)) === stored ? Number(stored) : undefined;
        return isScalar(stored) ? parsed(type, stored) : undefined;
      };
    case TYPE.numeric:
      return (stored) => {
        if (!isScalar(stored)) return undefined;
        const value = typeof stored === 'bigint' ? decimal(narrow(stored)) : parseDecimal(String(stored));
        // Float arithmetic leaves noise past the fifteenth digit, as in 0.1 + 0.2.
        return typeof stored === 'number' && typmod >= 0 && value.scale > 9 ? floatToDecimal(stored, 15) : value;
      };
    case TYPE.bytea:
      return (stored) => (isScalar(stored) ? Buffer.from(String(stored)) : stored);
    case TYPE.uuid:
      return (stored) => parsed(type, !isScalar(stored) && stored.length === 16 ? stored.toString('hex') : stored);
    default:
      return (stored) => parsed(type, stored);
  }
}

export function readerFor({ type: oid, typmod }: Typed): Reader {
  const type = NEUTRAL.catalog.type(oid);
  const convert = converterFor(type, typmod);
  const modifier = typmod >= 0 ? type.modifier : undefined;
  const emptyIsNull = !isText(oid) && oid !== TYPE.bpchar;
  return (stored) => {
    if (stored === null || (stored === '' && emptyIsNull)) return null;
    try {
      const value = convert(stored);
      if (value === undefined || !modifier) return value;
      const fitted = modifier.apply(value, typmod, false);
      return type.order && type.order.compare(fitted, value) !== 0 ? undefined : fitted;
    } catch (error) {
      if (error instanceof SqlError) return undefined;
      throw error;
    }
  };
}

export function showStored(stored: Stored): string {
  const text = isScalar(stored) ? String(stored).replaceAll('\0', '\\0') : stored.toString('hex', 0, 40);
  const shown = text.length > 60 ? `${text.slice(0, 60)}...` : text;
  return typeof stored === 'string' ? `'${shown}'` : isScalar(stored) ? shown : `x'${shown}'`;
}

function spellBoolean(value: boolean, like: string): string {
  const word = (BOOLEANS.find((pair) => pair.includes(like.toLowerCase())) ?? ['t', 'f'])[value ? 0 : 1];
  if (like === like.toLowerCase()) return word;
  return like === like.toUpperCase() ? word.toUpperCase() : word.charAt(0).toUpperCase() + word.slice(1);
}

function spellDecimal(value: Decimal, column: ForeignColumn): Stored | undefined {
  const text = formatDecimal(value);
  if (column.spelling?.form === 'text' || text === 'NaN') return text;
  if (/^-?\d+(\.0*)?$/.test(text)) {
    const whole = BigInt(text.replace(/\..*/, ''));
    if (BigInt.asIntN(64, whole) === whole) return whole;
  }
  const real = decimalToFloat(value);
  const back = readerFor(column)(real);
  return back && compareDecimal(back as Decimal, value) === 0 ? real : undefined;
}

function spell(value: Datum, column: ForeignColumn, spelling: Spelling): Stored | undefined {
  const { type } = column;
  const asText = () => NEUTRAL.catalog.type(type).format(value, NEUTRAL);
  if (isTime(type)) {
    if (value === Infinity || value === -Infinity) return undefined;
    const like = spelling.like ?? (type === TYPE.date ? '2000-01-01' : undefined);
    return spellInstant(BigInt(value as Exact) * (type === TYPE.date ? DAY_MICROS : 1n), { ...spelling, like });
  }
  if (type === TYPE.bool)
    return spelling.form === 'text' ? spellBoolean(value as boolean, spelling.like ?? 't') : BigInt(value as boolean);
  if (type === TYPE.numeric) return spellDecimal(value as Decimal, column);
  if (type === TYPE.bytea) return Buffer.from(value as Uint8Array);
  if (type === TYPE.uuid && spelling.form === 'blob') return Buffer.from(asText().replaceAll('-', ''), 'hex');
  if (spelling.form === 'text') return asText();
  if (isInteger(type)) return BigInt(value as Exact);
  return type === TYPE.float8 && !Number.isNaN(value) ? (value as number) : asText();
}

/** A value as its column spells the others. */
export function storedForm(value: Value, column: ForeignColumn): Stored | null {
  if (value === null) return null;
  const stored = spell(value, column, column.spelling ?? { form: 'number' });
  if (stored !== undefined) return stored;
  const text = NEUTRAL.catalog.type(column.type).format(value, NEUTRAL);
  const code = isTime(column.type) ? SqlState.datetimeFieldOverflow : SqlState.numericValueOutOfRange;
  throw new SqlError(code, `column "${column.name}" cannot hold ${text} exactly, in the way that it stores its values`);
}
