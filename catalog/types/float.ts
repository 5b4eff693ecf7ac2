import { trimAscii } from '../ascii.ts';
import { invalidInput, outOfRange } from '../errors.ts';
import { defineSetting } from '../settings.ts';
import { exponential, parseSingle, shortestDouble, shortestSingle } from './float-digits.ts';
import { scientificKey, specialNumberKey } from './key.ts';
import { defineType, fixedBinary, type Ordering } from './type.ts';

defineSetting({
  name: 'extra_float_digits',
  initial: '1',
  description: 'Above zero, floats are printed exactly; otherwise it is added to their usual number of digits.',
  kind: 'integer',
  range: [-15, 3],
});

export const DECIMAL_NUMBER = /^([+-]?)(?:(\d+)(?:\.(\d*))?|\.(\d+))(?:e([+-]?\d+))?$/i;

export function roundHalfEven(value: number): number {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 !== 0 ? rounded - 1 : rounded;
}

/** Reads the words for NaN and the infinities. */
export function parseSpecialNumber(word: string): number | undefined {
  if (/^nan$/i.test(word)) return Number.NaN;
  if (/^[+-]?inf(inity)?$/i.test(word)) return word.startsWith('-') ? -Infinity : Infinity;
  return undefined;
}

/** C's form, such as `0x1.8p3`, as a decimal number of exactly the same value. */
function hexadecimalAsDecimal(word: string): string | undefined {
  const [, sign, whole = '', fraction = '', power = '0'] =
    /^([+-]?)0x(?=\.?[\da-f])([\da-f]{0,400})(?:\.([\da-f]{0,400}))?(?:p([+-]?\d{1,4}))?$/i.exec(word) ?? [];
  if (sign === undefined) return undefined;
  const [digits, twos] = [BigInt(`0x${whole}${fraction}`), BigInt(Number(power) - 4 * fraction.length)];
  return sign + (twos >= 0 ? `${digits << twos}` : `${digits * 5n ** -twos}e${twos}`);
}

function parseFloatText(text: string, typeName: string, read: (word: string) => number): number {
  const word = trimAscii(text);
  if (!DECIMAL_NUMBER.test(word)) {
    const decimal = hexadecimalAsDecimal(word);
    if (decimal) return parseFloatText(decimal, typeName, read);
    const special = parseSpecialNumber(word.replace(/^[+-](?=nan)/i, ''));
    if (special === undefined) throw invalidInput(typeName, text);
    return special;
  }
  const value = read(word);
  const underflowed = value === 0 && /^[^e]*[1-9]/i.test(word);
  if (!Number.isFinite(value) || underflowed) throw outOfRange(`"${text}" is out of range for type ${typeName}`);
  return value;
}

function splitScientific(text: string): [digits: string, exponent: number] {
  const at = text.indexOf('e');
  return [text.slice(0, at).replace(/[-.]|0+$/g, ''), Number(text.slice(at + 1))];
}

/** Lays out JavaScript's exponential form as C's %g would with `precision`. */
function layOut(scientific: string, precision: number): string {
  const sign = scientific.startsWith('-') ? '-' : '';
  const [digits, exponent] = splitScientific(scientific);
  if (exponent < -4 || exponent >= precision) {
    const mantissa = digits.length > 1 ? `${digits[0]}.${digits.slice(1)}` : digits;
    return `${sign}${mantissa}e${exponent < 0 ? '-' : '+'}${String(Math.abs(exponent)).padStart(2, '0')}`;
  }
  if (exponent < 0) return `${sign}0.${'0'.repeat(-exponent - 1)}${digits}`;
  const whole = digits.slice(0, exponent + 1).padEnd(exponent + 1, '0');
  return digits.length > exponent + 1 ? `${sign}${whole}.${digits.slice(exponent + 1)}` : sign + whole;
}

function formatFloat(value: number, digits: 6 | 15, extraDigits: number): string {
  if (!Number.isFinite(value)) return String(value);
  if (value === 0) return Object.is(value, -0) ? '-0' : '0';
  if (extraDigits > 0 && digits === 15 && Math.abs(value) >= 1e-4 && Math.abs(value) < 1e15) return `${value}`;
  if (extraDigits > 0) return layOut(digits === 6 ? shortestSingle(value) : shortestDouble(value), digits);
  const precision = Math.max(1, digits + extraDigits);
  return layOut(exponential(value, precision - 1), precision);
}

/** NaN equals itself and is greater than every number. */
export const floatOrder: Ordering<number> = {
  compare: (a, b) => (a < b ? -1 : a > b ? 1 : Number(Number.isNaN(a)) - Number(Number.isNaN(b))),
  key: (value) =>
    value === 0 || !Number.isFinite(value)
      ? specialNumberKey(value)
      : scientificKey(value < 0, ...splitScientific(value.toExponential())),
  identity: (value) => (Number.isNaN(value) ? 'NaN' : value + 0),
};

export const float4 = defineType<number>({
  oid: 700,
  arrayOid: 1021,
  name: 'float4',
  displayName: 'real',
  category: 'N',
  byteLength: 4,
  storage: 'float',
  parse: (text) => parseFloatText(text, 'real', parseSingle),
  format: (value, env) => formatFloat(value, 6, env.settings.number('extra_float_digits')),
  binary: fixedBinary(
    4,
    (bytes) => bytes.readFloatBE(),
    (bytes, value) => bytes.writeFloatBE(value),
  ),
  order: floatOrder,
});

export const float8 = defineType<number>({
  oid: 701,
  arrayOid: 1022,
  name: 'float8',
  displayName: 'double precision',
  category: 'N',
  preferred: true,
  byteLength: 8,
  storage: 'float',
  parse: (text) => parseFloatText(text, 'double precision', Number),
  format: (value, env) => formatFloat(value, 15, env.settings.number('extra_float_digits')),
  binary: fixedBinary(
    8,
    (bytes) => bytes.readDoubleBE(),
    (bytes, value) => bytes.writeDoubleBE(value),
  ),
  order: floatOrder,
});
