// Roots, logarithms and powers of finite decimals, correctly rounded at the scale that PostgreSQL picks.
import { divisionByZero } from '../errors.ts';
import {
  type Decimal,
  decimal,
  decimalOverflow,
  decimalToFloat,
  divideDecimal,
  MAX_WHOLE_DIGITS,
  magnitude,
  multiplyDecimal,
  roundDecimal,
  subtractDecimal,
} from './decimal.ts';
import { absExact, narrow, powerOfTen } from './exact.ts';

/** Digits carried beyond those that are wanted. */
const GUARD = 24;
const MAX_RESULT_SCALE = 1000;
/** e to a higher power than this overflows. */
const MAX_EXPONENT = 6000;
const ONE = decimal(1);

const ten = (power: number): bigint => BigInt(powerOfTen(power));

/** A fixed-point number: `a` times 10 to the `digits`, cut to an integer. */
const fixed = ({ units, scale }: Decimal, digits: number): bigint =>
  digits >= scale ? BigInt(units) * ten(digits - scale) : BigInt(units) / ten(scale - digits);

const rounded = (value: bigint, digits: number, scale: number): Decimal =>
  roundDecimal(decimal(narrow(value), digits), scale);

/** Gives at least 16 significant digits to a result of about 10 to the `weight`, and no fewer decimals than an input. */
const scaleFor = (weight: number, ...inputs: Decimal[]): number =>
  Math.min(MAX_RESULT_SCALE, Math.max(16 - Math.trunc(weight), 0, ...inputs.map(({ scale }) => scale)));

/** Works far beyond the range of a float. */
function roughLog10(a: Decimal): number {
  return magnitude(a) + Math.log10(Number(`0.${`${absExact(a.units)}`.slice(0, 17)}`)) + 1;
}

function integerRoot(value: bigint): bigint {
  if (value < 2n) return value;
  // Newton's steps go down, so they start from just above the root: a float's if it has one, and else its upper half's.
  const rough = Math.sqrt(Number(value));
  const shift = Number.isFinite(rough) ? 0n : BigInt(value.toString(16).length);
  let root = shift ? (integerRoot(value >> (2n * shift)) + 1n) << shift : BigInt(Math.ceil(rough * (1 + 2 ** -50)));
  for (let next = (root + value / root) >> 1n; next < root; next = (root + value / root) >> 1n) root = next;
  return root;
}

export function sqrtDecimal(a: Decimal, resultScale?: number): Decimal {
  const groups = a.units === 0 ? 1 : Math.floor(magnitude(a) / 4) + 1;
  const scale = resultScale ?? scaleFor(groups * 2 - 1, a);
  return rounded(integerRoot(fixed(a, 2 * scale + 2)), scale + 1, scale);
}

/** Halves the argument until Taylor's series is quick, and squares the sum back. */
function expFixed(x: bigint, digits: number): bigint {
  const one = ten(digits);
  if (x < 0n) return (one * one) / expFixed(-x, digits);
  const halvings = (x / one).toString(2).length + Math.ceil(Math.sqrt(digits));
  const bits = BigInt(Math.ceil(digits * Math.log2(10)) + 2 * halvings + 16);
  const small = (x << (bits - BigInt(halvings))) / one;
  let sum = 1n << bits;
  for (let term = small, n = 2n; term > 0n; term = ((term * small) >> bits) / n++) sum += term;
  for (let i = 0; i < halvings; i++) sum = (sum * sum) >> bits;
  return (sum * one) >> bits;
}

/** Halley's method, which triples the correct digits at each step. */
function lnFixed(a: Decimal, digits: number): bigint {
  const power = magnitude(a);
  if (Math.abs(power) > 1) {
    return lnFixed(decimal(a.units, a.scale + power), digits) + BigInt(power) * lnFixed(decimal(10), digits);
  }
  const [x, one] = [fixed(a, digits), ten(digits)];
  let y = (BigInt(Math.round(roughLog10(a) * Math.LN10 * 1e15)) * one) / ten(15);
  for (let correct = 12; correct < digits; correct *= 3) {
    const guess = expFixed(y, digits);
    y += (2n * (x - guess) * one) / (x + guess);
  }
  return y;
}

/** About the power of ten of ln(a). */
function lnWeight(a: Decimal): number {
  const excess = subtractDecimal(a, ONE);
  if (excess.units === 0) return 0;
  if (Math.abs(decimalToFloat(excess)) <= 0.1) return magnitude(excess);
  return Math.trunc(Math.log10(Math.abs(roughLog10(a) * Math.LN10)));
}

const lnAt = (a: Decimal, digits: number): Decimal => rounded(lnFixed(a, digits + GUARD), digits + GUARD, digits);

export const lnDecimal = (a: Decimal): Decimal => lnAt(a, scaleFor(lnWeight(a), a));

export function logDecimal(base: Decimal, a: Decimal): Decimal {
  const [baseWeight, weight] = [lnWeight(base), lnWeight(a)];
  const scale = scaleFor(weight - baseWeight, base, a);
  const digits = scale + GUARD + 2 * Math.max(-baseWeight, 0);
  return divideDecimal(lnAt(a, digits), lnAt(base, digits), scale);
}

function expAt(x: Decimal, scale: number): Decimal {
  const rough = decimalToFloat(x);
  if (rough >= MAX_EXPONENT) throw decimalOverflow();
  if (rough <= -MAX_EXPONENT) return decimal(0, scale);
  const digits = scale + GUARD + Math.ceil(Math.max(rough, 0) * Math.LOG10E);
  return rounded(expFixed(fixed(x, digits), digits), digits, scale);
}

export const expDecimal = (x: Decimal): Decimal => expAt(x, scaleFor(decimalToFloat(x) * Math.LOG10E, x));

function integerPower(base: Decimal, exponent: number): Decimal {
  const scale = scaleFor(0, base);
  if (base.units === 0 && exponent < 0) throw divisionByZero();
  if (base.units === 0 || exponent === 0) return roundDecimal(decimal(Number(exponent === 0)), scale);
  const weight = roughLog10(base) * exponent;
  if (weight >= MAX_WHOLE_DIGITS) throw decimalOverflow();
  if (weight + 1 < -scale) return decimal(0, scale);
  const wanted = Math.max(Math.ceil(weight), 0) + scale + GUARD;
  const times = (a: Decimal, b: Decimal): Decimal => {
    const units = BigInt(a.units) * BigInt(b.units);
    const spare = Math.max(Math.floor(units.toString(16).length * 1.204) - wanted - 4, 0);
    return decimal(units / ten(spare), a.scale + b.scale - spare);
  };
  let result = ONE;
  for (const bit of Math.abs(exponent).toString(2)) {
    result = times(result, result);
    if (bit === '1') result = times(result, base);
  }
  const digits = scale + GUARD;
  const units = exponent > 0 ? fixed(result, digits) : fixed(ONE, digits + result.scale) / BigInt(result.units);
  return rounded(units, digits, scale);
}

/** `whole` is the exponent if that is an integer, as it must be for a negative base. */
export function powerDecimal(base: Decimal, exponent: Decimal, whole: bigint | undefined): Decimal {
  if (whole !== undefined && whole === BigInt.asIntN(32, whole)) return integerPower(base, Number(whole));
  if (base.units === 0) return decimal(0, 16);
  const size = decimal(absExact(base.units), base.scale);
  const rough = decimalToFloat(multiplyDecimal(lnAt(size, Math.max(16 - lnWeight(size), 0)), exponent));
  if (rough >= MAX_EXPONENT) throw decimalOverflow();
  const scale = scaleFor(rough * Math.LOG10E, base, exponent);
  const digits = scale + GUARD + Math.ceil(Math.max(rough * Math.LOG10E, 0)) + Math.max(magnitude(exponent), 0);
  const result =
    rough <= -MAX_EXPONENT
      ? decimal(0, scale)
      : expAt(multiplyDecimal(lnAt(size, rough === 0 ? 0 : digits), exponent), scale);
  return base.units < 0 && whole !== undefined && whole % 2n !== 0n ? subtractDecimal(decimal(0), result) : result;
}
