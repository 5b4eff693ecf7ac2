// Exact decimal arithmetic, with PostgreSQL's rules for the scale of each result.
import { trimAscii } from '../ascii.ts';
import { divisionByZero, invalidInput, outOfRange } from '../errors.ts';
import {
  absExact,
  addExact,
  divideExact,
  divideRounding,
  type Exact,
  multiplyExact,
  negateExact,
  parseExact,
  powerOfTen,
  remainderExact,
} from './exact.ts';
import { DECIMAL_NUMBER, floatOrder, parseSpecialNumber } from './float.ts';
import { exponential } from './float-digits.ts';

/** `units / 10^scale`, where `scale` is also the number of decimals shown. NaN and the infinities are in `units`. */
export interface Decimal {
  readonly units: Exact;
  readonly scale: number;
}

export const MAX_SCALE = 16383;
export const MAX_WHOLE_DIGITS = 131072;
export const decimalOverflow = () => outOfRange('value overflows numeric format');

export const decimal = (units: Exact, scale = 0): Decimal => ({ units, scale });

// V8 would first take `units` for a small integer and later change its mind, after which code that still makes
// decimals of the old shape has to convert each one. Showing it both kinds now settles the shape for good.
decimal(0n);
decimal(0);

export const isSpecial = ({ units }: Decimal): boolean => typeof units === 'number' && !Number.isFinite(units);

/** Stands in for a value in float arithmetic with NaN or an infinity, where only its sign matters. */
const signOrSpecial = (a: Decimal): number => (isSpecial(a) ? Number(a.units) : a.units > 0 ? 1 : a.units < 0 ? -1 : 0);

/** Reads a short `-123.45`, which is nearly every number that is stored or loaded, without a regular expression. */
function parsePlain(text: string): Decimal | undefined {
  const { length } = text;
  const start = text.charCodeAt(0) === 45 ? 1 : 0;
  let [units, point] = [0, -1];
  if (length > 15 || length === start) return undefined;
  for (let i = start; i < length; i++) {
    const digit = text.charCodeAt(i) - 48;
    if (digit >= 0 && digit <= 9) units = units * 10 + digit;
    else if (digit === -2 && point < 0 && i > start) point = i;
    else return undefined;
  }
  return { units: start === 1 ? 0 - units : units, scale: point < 0 ? 0 : length - point - 1 };
}

export function parseDecimal(text: string): Decimal {
  const plain = parsePlain(text);
  if (plain) return plain;
  const word = trimAscii(text);
  const match = DECIMAL_NUMBER.exec(word);
  if (!match) {
    const special = parseSpecialNumber(word);
    if (special === undefined) throw invalidInput('numeric', text);
    return decimal(special);
  }
  const whole = match[2] ?? '';
  const fraction = match[3] ?? match[4] ?? '';
  const scale = fraction.length - Number(match[5] ?? 0);
  const first = (whole + fraction).search(/[1-9]/);
  if (first < 0 && scale <= 0) return decimal(0);
  if (scale > MAX_SCALE || whole.length + fraction.length - first - scale > MAX_WHOLE_DIGITS) throw decimalOverflow();
  const units = parseExact(match[1] + whole + fraction);
  return scale < 0 ? decimal(multiplyExact(units, powerOfTen(-scale))) : decimal(units, scale);
}

const CENTS = Array.from({ length: 100 }, (_, cents) => `.${`${cents}`.padStart(2, '0')}`);

export function formatDecimal({ units, scale }: Decimal): string {
  if (scale === 0) return `${units}`;
  // Money, nearly always.
  if (scale === 2 && typeof units === 'number' && units >= 0) {
    const whole = Math.floor(units / 100);
    return whole + (CENTS[units - whole * 100] as string);
  }
  const digits = `${absExact(units)}`.padStart(scale + 1, '0');
  return `${units < 0 ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** The units of `a` at a scale no smaller than its own. */
export const unitsAt = (a: Decimal, scale: number): Exact =>
  scale === a.scale ? a.units : multiplyExact(a.units, powerOfTen(scale - a.scale));

export function compareDecimal(a: Decimal, b: Decimal): number {
  if (isSpecial(a) || isSpecial(b)) return floatOrder.compare(signOrSpecial(a), signOrSpecial(b));
  const scale = Math.max(a.scale, b.scale);
  const left = unitsAt(a, scale);
  const right = unitsAt(b, scale);
  return left < right ? -1 : left > right ? 1 : 0;
}

export function addDecimal(a: Decimal, b: Decimal): Decimal {
  if (isSpecial(a) || isSpecial(b)) return decimal(signOrSpecial(a) + signOrSpecial(b));
  const scale = Math.max(a.scale, b.scale);
  return decimal(addExact(unitsAt(a, scale), unitsAt(b, scale)), scale);
}

export const negateDecimal = (a: Decimal): Decimal => decimal(negateExact(a.units), a.scale);

export const absDecimal = (a: Decimal): Decimal => (a.units < 0 ? negateDecimal(a) : a);

export const subtractDecimal = (a: Decimal, b: Decimal): Decimal => addDecimal(a, negateDecimal(b));

/** No units below this can overflow. */
const SURELY_FITS = 1n << BigInt(3 * MAX_WHOLE_DIGITS);
const SURELY_FITS_BELOW_ZERO = -SURELY_FITS;

export function checkDecimal(a: Decimal): Decimal {
  const isHuge = typeof a.units === 'bigint' && (a.units > SURELY_FITS || a.units < SURELY_FITS_BELOW_ZERO);
  if (isHuge && magnitude(a) >= MAX_WHOLE_DIGITS) throw decimalOverflow();
  return a;
}

/** With no limit on its size or scale, for a step on the way to a result. */
export function exactProduct(a: Decimal, b: Decimal): Decimal {
  if (isSpecial(a) || isSpecial(b)) return decimal(signOrSpecial(a) * signOrSpecial(b));
  return decimal(multiplyExact(a.units, b.units), a.scale + b.scale);
}

export function multiplyDecimal(a: Decimal, b: Decimal): Decimal {
  const product = checkDecimal(exactProduct(a, b));
  return product.scale > MAX_SCALE ? roundDecimal(product, MAX_SCALE) : product;
}

/** The power of ten of the first significant digit. */
export function magnitude({ units, scale }: Decimal): number {
  if (typeof units === 'bigint' || !Number.isFinite(units)) return `${absExact(units)}`.length - 1 - scale;
  let power = 0;
  for (let next = 10; next <= Math.abs(units); next *= 10) power++;
  return power - scale;
}

/** The position and value of the first base-10000 digit, from which PostgreSQL picks a quotient's scale. */
function leadingGroup(a: Decimal): [weight: number, group: number] {
  if (a.units === 0) return [0, 0];
  const power = magnitude(a);
  const weight = Math.floor(power / 4);
  const [size, excess] = [absExact(a.units), a.scale + weight * 4];
  return [
    weight,
    Number(excess < 0 ? multiplyExact(size, powerOfTen(-excess)) : divideExact(size, powerOfTen(excess))),
  ];
}

function quotientScale(a: Decimal, b: Decimal): number {
  const [weightA, groupA] = leadingGroup(a);
  const [weightB, groupB] = leadingGroup(b);
  const weight = weightA - weightB - (groupA <= groupB ? 1 : 0);
  return Math.min(1000, Math.max(16 - weight * 4, a.scale, b.scale));
}

export function divideDecimal(a: Decimal, b: Decimal, resultScale?: number): Decimal {
  if (b.units === 0 && !Number.isNaN(a.units)) throw divisionByZero();
  if (isSpecial(a) || isSpecial(b)) return decimal(signOrSpecial(a) / signOrSpecial(b) + 0);
  const scale = resultScale ?? quotientScale(a, b);
  const shift = scale + b.scale - a.scale;
  const dividend = shift > 0 ? multiplyExact(a.units, powerOfTen(shift)) : a.units;
  return decimal(divideRounding(dividend, shift < 0 ? multiplyExact(b.units, powerOfTen(-shift)) : b.units), scale);
}

export function remainderDecimal(a: Decimal, b: Decimal): Decimal {
  if (b.units === 0 && !Number.isNaN(a.units)) throw divisionByZero();
  if (isSpecial(a) || Number.isNaN(b.units)) return decimal(Number.NaN);
  if (isSpecial(b)) return a;
  const scale = Math.max(a.scale, b.scale);
  return decimal(remainderExact(unitsAt(a, scale), unitsAt(b, scale)), scale);
}

function rescale(a: Decimal, scale: number, divide: (a: Exact, b: Exact) => Exact): Decimal {
  if (scale === a.scale || isSpecial(a)) return a;
  if (scale > a.scale) return decimal(unitsAt(a, scale), scale);
  const units = divide(a.units, powerOfTen(a.scale - scale));
  return scale >= 0 ? decimal(units, scale) : decimal(multiplyExact(units, powerOfTen(-scale)));
}

/** Rounds halves away from zero. A negative scale rounds to tens, hundreds and so on. */
export const roundDecimal = (a: Decimal, scale: number): Decimal => rescale(a, scale, divideRounding);

export const truncateDecimal = (a: Decimal, scale: number): Decimal => rescale(a, scale, divideExact);

export function withoutTrailingZeros(a: Decimal): Decimal {
  if (a.units === 0) return decimal(0);
  const digits = `${a.units}`;
  let zeros = 0;
  while (zeros < a.scale && digits[digits.length - 1 - zeros] === '0') zeros++;
  return truncateDecimal(a, a.scale - zeros);
}

export function decimalToFloat(a: Decimal): number {
  // Dividing two exactly held doubles rounds correctly.
  if (typeof a.units === 'number' && a.scale <= 15) return a.units / Number(powerOfTen(a.scale));
  return Number(formatDecimal(a));
}

/** Keeps `digits` significant digits, as PostgreSQL's casts from floats do. */
export function floatToDecimal(value: number, digits: number): Decimal {
  if (!Number.isFinite(value)) return decimal(value);
  return parseDecimal(exponential(value, digits - 1).replace(/\.?0*e/, 'e'));
}
