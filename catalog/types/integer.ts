import { invalidInput, outOfRange } from '../errors.ts';
import { type Exact, narrow, parseExact } from './exact.ts';
import { integerKey } from './key.ts';
import { compareNative, defineType, fixedBinary, type Ordering } from './type.ts';

/** All integer types share one representation and order, so they compare and join with no cast. */
export const integerOrder: Ordering<Exact> = { compare: compareNative, key: integerKey, native: true };

const INT8_LIMIT = 2n ** 63n;
export const fitsInt8 = (value: Exact): boolean =>
  typeof value === 'number' || (value >= -INT8_LIMIT && value < INT8_LIMIT);
const fitsInt4 = (value: Exact): boolean => value >= -2147483648 && value <= 2147483647;
const fitsInt2 = (value: Exact): boolean => value >= -32768 && value <= 32767;

export function checkInt2(value: Exact): number {
  if (!fitsInt2(value)) throw outOfRange('smallint out of range');
  return value as number;
}

export function checkInt4(value: Exact): number {
  if (!fitsInt4(value)) throw outOfRange('integer out of range');
  return value as number;
}

export function checkInt8(value: Exact): Exact {
  if (!fitsInt8(value)) throw outOfRange('bigint out of range');
  return value;
}

const INTEGER = /^[ \t-\r]*[+-]?\d+[ \t-\r]*$/;

/** Nearly all input is up to fifteen digits and a sign, which a loop reads faster than a pattern and a conversion. */
function plainInteger(text: string): number | undefined {
  const first = text.charCodeAt(0) === 45 ? 1 : 0;
  if (text.length === first || text.length > first + 15) return undefined;
  let value = 0;
  for (let i = first; i < text.length; i++) {
    const digit = text.charCodeAt(i) - 48;
    if (digit < 0 || digit > 9) return undefined;
    value = value * 10 + digit;
  }
  return first === 1 ? 0 - value : value;
}

function parseInteger(text: string, typeName: string, fits: (value: Exact) => boolean): Exact {
  const plain = plainInteger(text);
  if (plain !== undefined && fits(plain)) return plain;
  // Digits that overflow are reported before any junk after them.
  const isWellFormed = INTEGER.test(text);
  const value = parseExact(isWellFormed ? text : (/^\s*[+-]?\d+/.exec(text)?.[0] ?? '0'));
  if (!isWellFormed && fits(value)) throw invalidInput(typeName, text);
  if (!fits(value)) throw outOfRange(`value "${text}" is out of range for type ${typeName}`);
  return value;
}

const common = { category: 'N', format: (value: Exact) => `${value}`, order: integerOrder };

export const int2 = defineType<number>({
  ...common,
  oid: 21,
  arrayOid: 1005,
  name: 'int2',
  displayName: 'smallint',
  byteLength: 2,
  storage: 'integer',
  parse: (text) => parseInteger(text, 'smallint', fitsInt2) as number,
  binary: fixedBinary(
    2,
    (bytes) => bytes.readInt16BE(),
    (bytes, value) => bytes.writeInt16BE(value),
  ),
});

export const int4Binary = fixedBinary(
  4,
  (bytes) => bytes.readInt32BE(),
  (bytes, value) => bytes.writeInt32BE(value),
);

export const int4 = defineType<number>({
  ...common,
  oid: 23,
  arrayOid: 1007,
  name: 'int4',
  displayName: 'integer',
  byteLength: 4,
  storage: 'integer',
  parse: (text) => parseInteger(text, 'integer', fitsInt4) as number,
  binary: int4Binary,
});

export const int8Binary = fixedBinary<Exact>(
  8,
  (bytes) => narrow(bytes.readBigInt64BE()),
  (bytes, value) => bytes.writeBigInt64BE(BigInt(value)),
);

export const int8 = defineType<Exact>({
  ...common,
  oid: 20,
  arrayOid: 1016,
  name: 'int8',
  displayName: 'bigint',
  byteLength: 8,
  storage: 'bigint',
  parse: (text) => parseInteger(text, 'bigint', fitsInt8),
  binary: int8Binary,
});

export const oid = defineType<number>({
  ...common,
  oid: 26,
  arrayOid: 1028,
  name: 'oid',
  displayName: 'oid',
  preferred: true,
  byteLength: 4,
  storage: 'integer',
  parse: (text) => Number(parseInteger(text, 'oid', (value) => value >= -(2 ** 31) && value < 2 ** 32)) >>> 0,
  binary: fixedBinary(
    4,
    (bytes) => bytes.readUInt32BE(),
    (bytes, value) => bytes.writeUInt32BE(value),
  ),
});

export const isIntegerType = (type: number): boolean => type === int4.oid || type === int8.oid || type === int2.oid;
