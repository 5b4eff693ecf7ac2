import { invalidParameter, outOfRange, SqlError, SqlState } from '../errors.ts';
import {
  compareDecimal,
  type Decimal,
  decimal,
  formatDecimal,
  isSpecial,
  magnitude,
  parseDecimal,
  roundDecimal,
  truncateDecimal,
  unitsAt,
} from './decimal.ts';
import { absExact, parseExact, powerOfTen } from './exact.ts';
import { scientificKey, specialNumberKey } from './key.ts';
import { defineType } from './type.ts';

const SIGN = { positive: 0, negative: 0x4000, nan: 0xc000, infinity: 0xd000, negativeInfinity: 0xf000 };

function writeBinary(value: Decimal): Buffer {
  let groups: number[] = [];
  let weight = 0;
  let sign = value.units < 0 ? SIGN.negative : SIGN.positive;
  if (isSpecial(value)) {
    sign = value.units > 0 ? SIGN.infinity : value.units < 0 ? SIGN.negativeInfinity : SIGN.nan;
  } else if (value.units !== 0) {
    const fractionGroups = Math.ceil(value.scale / 4);
    const digits = `${absExact(unitsAt(value, fractionGroups * 4))}`;
    groups = (digits.padStart(Math.ceil(digits.length / 4) * 4, '0').match(/.{4}/g) ?? []).map(Number);
    weight = groups.length - fractionGroups - 1;
    while (groups.at(-1) === 0) groups.pop();
  }
  const words = [groups.length, weight & 0xffff, sign, value.scale, ...groups];
  return Buffer.from(Uint16Array.from(words).buffer).swap16();
}

function readBinary(bytes: Buffer): Decimal {
  const invalid = () => new SqlError(SqlState.invalidBinaryRepresentation, 'invalid external "numeric" value');
  if (bytes.length < 8 || bytes.length !== 8 + 2 * bytes.readUInt16BE(0)) throw invalid();
  const count = bytes.readUInt16BE(0);
  const sign = bytes.readUInt16BE(4);
  const scale = bytes.readUInt16BE(6);
  if (!Object.values(SIGN).includes(sign) || scale > 0x3fff) throw invalid();
  if (sign >= SIGN.nan) return decimal(sign === SIGN.nan ? Number.NaN : sign === SIGN.infinity ? Infinity : -Infinity);
  let digits = sign === SIGN.negative ? '-0' : '0';
  for (let at = 8; at < bytes.length; at += 2) {
    if (bytes.readUInt16BE(at) > 9999) throw invalid();
    digits += String(bytes.readUInt16BE(at)).padStart(4, '0');
  }
  return truncateDecimal(decimal(parseExact(digits), (count - 1 - bytes.readInt16BE(2)) * 4), scale);
}

export const numericPrecision = (typmod: number): number => (typmod - 4) >> 16;
/** The low eleven bits, signed. */
export const numericScale = (typmod: number): number => (((typmod - 4) & 0x7ff) ^ 1024) - 1024;

function fit(value: Decimal, typmod: number): Decimal {
  const precision = numericPrecision(typmod);
  const scale = numericScale(typmod);
  const rounded = roundDecimal(value, scale);
  if (Number.isNaN(value.units) || absExact(rounded.units) < powerOfTen(precision - Math.min(scale, 0))) return rounded;
  const limit = precision === scale ? '1' : `10^${precision - scale}`;
  const rule = isSpecial(value)
    ? 'cannot hold an infinite value'
    : `must round to an absolute value less than ${limit}`;
  throw outOfRange('numeric field overflow', {
    detail: `A field with precision ${precision}, scale ${scale} ${rule}.`,
  });
}

function key(value: Decimal): string {
  if (value.units === 0 || isSpecial(value)) return specialNumberKey(Number(value.units));
  const digits = `${absExact(value.units)}`;
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return scientificKey(value.units < 0, digits.slice(0, end), magnitude(value));
}

/** Whole numbers, the usual keys, need no string. */
function identity(value: Decimal): string | number {
  const { units, scale } = value;
  if (typeof units === 'number' && Number.isFinite(units) && scale === 0) return units;
  const whole = isSpecial(value) ? undefined : truncateDecimal(value, 0);
  return whole && typeof whole.units === 'number' && compareDecimal(whole, value) === 0 ? whole.units : key(value);
}

export const numeric = defineType<Decimal>({
  oid: 1700,
  arrayOid: 1231,
  name: 'numeric',
  displayName: 'numeric',
  category: 'N',
  byteLength: -1,
  storage: 'decimal',
  parse: parseDecimal,
  format: formatDecimal,
  binary: { read: readBinary, write: writeBinary },
  order: { compare: compareDecimal, key, identity },
  modifier: {
    parse([precision = 0, scale = 0, ...rest]) {
      if (rest.length > 0) throw invalidParameter('invalid NUMERIC type modifier');
      if (precision < 1 || precision > 1000)
        throw invalidParameter(`NUMERIC precision ${precision} must be between 1 and 1000`);
      if (Math.abs(scale) > 1000) throw invalidParameter(`NUMERIC scale ${scale} must be between -1000 and 1000`);
      return ((precision << 16) | (scale & 0x7ff)) + 4;
    },
    describe: (typmod) => `numeric(${numericPrecision(typmod)},${numericScale(typmod)})`,
    apply: fit,
  },
});
