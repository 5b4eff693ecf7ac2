// The manual's "Mathematical Functions" for numeric.
import { splitQuantity } from '../ascii.ts';
import { outOfRange, SqlError, SqlState } from '../errors.ts';
import {
  absDecimal,
  addDecimal,
  compareDecimal,
  type Decimal,
  decimal,
  decimalOverflow,
  divideDecimal,
  formatDecimal,
  isSpecial,
  multiplyDecimal,
  parseDecimal,
  remainderDecimal,
  subtractDecimal,
  truncateDecimal,
  unitsAt,
  withoutTrailingZeros,
} from '../types/decimal.ts';
import { expDecimal, lnDecimal, logDecimal, powerDecimal, sqrtDecimal } from '../types/decimal-math.ts';
import { divideExact, multiplyExact } from '../types/exact.ts';
import { checkInt4, int4, int8 } from '../types/integer.ts';
import { numeric } from '../types/numeric.ts';
import { text } from '../types/text.ts';
import { checkBuckets, checkLogarithm, checkPower, checkSquareRoot, floatPower } from './float-math.ts';
import { fn, operator } from './function.ts';
import { greatestCommonDivisor } from './integer-math.ts';

const one = [numeric] as const;
const pair = [numeric, numeric] as const;
const NAN = decimal(Number.NaN);
const ONE = decimal(1);

const signOf = ({ units }: Decimal): number => Math.sign(Number(units));

function wholeOf(a: Decimal): bigint | undefined {
  const whole = truncateDecimal(a, 0);
  return isSpecial(a) || compareDecimal(a, whole) !== 0 ? undefined : BigInt(whole.units);
}

export function roundToward(a: Decimal, direction: number): Decimal {
  const whole = truncateDecimal(a, 0);
  return Math.sign(compareDecimal(a, whole)) === direction ? addDecimal(whole, decimal(direction)) : whole;
}

/** A small float that stands for `a` in the rules for infinite powers: alike in sign, parity and side of 1. */
function standIn(a: Decimal): number {
  if (isSpecial(a) || a.units === 0) return Number(a.units);
  const whole = wholeOf(a);
  const side = Math.sign(compareDecimal(absDecimal(a), ONE));
  return signOf(a) * (whole === undefined ? 1 + side / 2 : side === 0 ? 1 : whole % 2n === 0n ? 2 : 3);
}

function power(base: Decimal, exponent: Decimal): Decimal {
  if (isSpecial(base) || isSpecial(exponent)) return decimal(floatPower(standIn(base), standIn(exponent)) + 0);
  checkPower(signOf(base), standIn(exponent));
  return powerDecimal(base, exponent, wholeOf(exponent));
}

function logarithm(base: Decimal, a: Decimal): Decimal {
  if (Number.isNaN(base.units) || Number.isNaN(a.units)) return NAN;
  for (const value of [base, a]) checkLogarithm(signOf(value));
  if (isSpecial(base)) return isSpecial(a) ? NAN : decimal(0);
  return isSpecial(a) ? a : logDecimal(base, a);
}

function quotient(a: Decimal, b: Decimal): Decimal {
  if (isSpecial(a) || isSpecial(b)) return divideDecimal(a, b);
  return divideDecimal(subtractDecimal(a, remainderDecimal(a, b)), b, 0);
}

function gcd(a: Decimal, b: Decimal): Decimal {
  if (isSpecial(a) || isSpecial(b)) return NAN;
  const scale = Math.max(a.scale, b.scale);
  return decimal(greatestCommonDivisor(unitsAt(a, scale), unitsAt(b, scale)), scale);
}

fn('sign', one, numeric, (a) => decimal(signOf(a)));
fn('ceil', one, numeric, (a) => roundToward(a, 1));
fn('ceiling', one, numeric, (a) => roundToward(a, 1));
fn('floor', one, numeric, (a) => roundToward(a, -1));
fn('div', pair, numeric, quotient);
fn('scale', one, int4, (a) => (isSpecial(a) ? null : a.scale));
fn('min_scale', one, int4, (a) => (isSpecial(a) ? null : withoutTrailingZeros(a).scale));
fn('trim_scale', one, numeric, withoutTrailingZeros);
fn('sqrt', one, numeric, (a) => {
  checkSquareRoot(signOf(a));
  return isSpecial(a) ? a : sqrtDecimal(a);
});
fn('exp', one, numeric, (a) => (isSpecial(a) ? decimal(Math.exp(Number(a.units))) : expDecimal(a)));
fn('ln', one, numeric, (a) => {
  checkLogarithm(signOf(a));
  return isSpecial(a) ? a : lnDecimal(a);
});
fn('log', pair, numeric, logarithm);
for (const name of ['log', 'log10']) fn(name, one, numeric, (a) => logarithm(decimal(10), a));
for (const name of ['pow', 'power']) fn(name, pair, numeric, power);
operator('^', pair, numeric, power);
fn('gcd', pair, numeric, gcd);
fn('lcm', pair, numeric, (a, b) => {
  const divisor = gcd(a, b);
  if (isSpecial(divisor) || divisor.units === 0) return divisor;
  const factor = decimal(divideExact(unitsAt(a, divisor.scale), divisor.units));
  return absDecimal(multiplyDecimal(factor, decimal(unitsAt(b, divisor.scale), divisor.scale)));
});

const MAX_FACTORIAL = 32_177;
const product = (low: number, high: number): Decimal['units'] =>
  low >= high ? low : multiplyExact(product(low, (low + high) >> 1), product(((low + high) >> 1) + 1, high));

fn('factorial', [int8], numeric, (count) => {
  if (count < 0) throw outOfRange('factorial of a negative number is undefined');
  if (count > MAX_FACTORIAL) throw decimalOverflow();
  return decimal(product(1, Number(count)));
});

fn('width_bucket', [numeric, numeric, numeric, int4], int4, (value, low, high, count) => {
  const direction = Math.sign(compareDecimal(high, low));
  checkBuckets(standIn(value), standIn(low), standIn(high), count, direction);
  if (compareDecimal(value, low) * direction < 0) return 0;
  if (compareDecimal(value, high) * direction >= 0) return checkInt4(count + 1);
  return (
    Number(quotient(multiplyDecimal(subtractDecimal(value, low), decimal(count)), subtractDecimal(high, low)).units) + 1
  );
});

const SIZE_UNITS = ['bytes', 'kB', 'MB', 'GB', 'TB', 'PB'];

function prettySize(size: Decimal): string {
  const unit = (power: number) => decimal(1024 ** power);
  const inUnit = (power: number) => (power === 0 ? size : divideDecimal(size, unit(power), 0));
  const fits = (power: number) => compareDecimal(absDecimal(inUnit(power)), decimal(10_240)) < 0;
  const power = SIZE_UNITS.findIndex((_, i) => i === SIZE_UNITS.length - 1 || fits(i));
  return `${formatDecimal(inUnit(power))} ${SIZE_UNITS[power]}`;
}

fn('pg_size_pretty', one, text, prettySize);
fn('pg_size_pretty', [int8], text, (size) => prettySize(decimal(size)));
fn('pg_size_bytes', [text], int8, (size, env) => {
  const [number = '', unit] = splitQuantity(size);
  const power = unit === '' ? 0 : SIZE_UNITS.findIndex((name) => name.toLowerCase() === unit?.toLowerCase());
  if (power < 0) throw new SqlError(SqlState.invalidParameterValue, `invalid size: "${size}"`);
  return int8.parse(
    formatDecimal(divideDecimal(multiplyDecimal(parseDecimal(number), decimal(1024 ** power)), ONE, 0)),
    env,
  );
});
