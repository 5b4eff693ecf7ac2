// The manual's "Mathematical Functions" for double precision.
import { outOfRange, SqlError, SqlState } from '../errors.ts';
import { float8 } from '../types/float.ts';
import { checkInt4, int4 } from '../types/integer.ts';
import { checkFloat } from './float.ts';
import { fn, operator } from './function.ts';

const { abs, PI } = Math;
const RADIANS_PER_DEGREE = PI / 180;
const infinite = (value: number): boolean => abs(value) === Infinity;
const badPower = (message: string) => new SqlError(SqlState.invalidArgumentForPowerFunction, message);

export function checkSquareRoot(value: number): number {
  if (value < 0) throw badPower('cannot take square root of a negative number');
  return value;
}

export function checkLogarithm(value: number): number {
  if (!(value <= 0)) return value;
  const message = `cannot take logarithm of ${value === 0 ? 'zero' : 'a negative number'}`;
  throw new SqlError(SqlState.invalidArgumentForLogarithm, message);
}

export function checkPower(base: number, exponent: number): void {
  if (base === 0 && exponent < 0) throw badPower('zero raised to a negative power is undefined');
  if (base < 0 && Math.floor(exponent) < exponent) {
    throw badPower('a negative number raised to a non-integer power yields a complex result');
  }
}

export function floatPower(base: number, exponent: number): number {
  checkPower(base, exponent);
  if (base === 1 || (base === -1 && infinite(exponent))) return 1;
  // V8's power function misses some powers of ten by one bit.
  const result =
    base === 10 && Number.isInteger(exponent) && abs(exponent) < 400 ? Number(`1e${exponent}`) : base ** exponent;
  const explained = infinite(base) || infinite(exponent);
  return checkFloat(result, explained, explained || base === 0);
}

function within(value: number, low: number, high: number): number {
  if (value < low || value > high) throw outOfRange('input is out of range');
  return value;
}

const finite = (angle: number) => within(angle, -Number.MAX_VALUE, Number.MAX_VALUE);
const ratio = (value: number) => within(value, -1, 1);

// The functions of degrees are scaled so that 30, 45, 60 and 90 degrees give exact results.
const sinTo30 = (degrees: number) => Math.sin(degrees * RADIANS_PER_DEGREE) / Math.sin(30 * RADIANS_PER_DEGREE) / 2;
const versine = (degrees: number) => 1 - Math.cos(degrees * RADIANS_PER_DEGREE);
const cosTo60 = (degrees: number) => 1 - versine(degrees) / versine(60) / 2;
const sinTo90 = (degrees: number) => (degrees <= 30 ? sinTo30(degrees) : cosTo60(90 - degrees));
const cosTo90 = (degrees: number) => (degrees <= 60 ? cosTo60(degrees) : sinTo30(90 - degrees));
const asinOfPositive = (x: number) =>
  x <= 0.5 ? (Math.asin(x) / Math.asin(0.5)) * 30 : 90 - (Math.acos(x) / Math.acos(0.5)) * 60;
const acosOfPositive = (x: number) => (x <= 0.5 ? 90 - asinOfPositive(x) : (Math.acos(x) / Math.acos(0.5)) * 60);
const atanInDegrees = (radians: number) => (radians / Math.atan(1)) * 45;

function sineAndCosine(degrees: number): [sine: number, cosine: number] {
  const turn = abs(finite(degrees) % 360);
  const half = turn > 180 ? 360 - turn : turn;
  const quarter = half > 90 ? 180 - half : half;
  return [
    (degrees % 360 < 0 !== turn > 180 ? -1 : 1) * sinTo90(degrees % 360 === 0 ? degrees % 360 : quarter),
    (half > 90 ? -1 : 1) * cosTo90(quarter),
  ];
}

const scaled = (value: number, result: number) => checkFloat(result, infinite(value), value === 0);

const UNARY: Record<string, (value: number) => number> = {
  ceil: Math.ceil,
  ceiling: Math.ceil,
  floor: Math.floor,
  trunc: Math.trunc,
  sign: (x) => Math.sign(x) || 0,
  sqrt: (x) => Math.sqrt(checkSquareRoot(x)),
  cbrt: Math.cbrt,
  exp: (x) => (x === 1 ? Math.E : checkFloat(Math.exp(x), infinite(x), infinite(x))),
  ln: (x) => Math.log(checkLogarithm(x)),
  log: (x) => Math.log10(checkLogarithm(x)),
  log10: (x) => Math.log10(checkLogarithm(x)),
  degrees: (x) => scaled(x, x / RADIANS_PER_DEGREE),
  radians: (x) => scaled(x, x * RADIANS_PER_DEGREE),
  sin: (x) => Math.sin(finite(x)),
  cos: (x) => Math.cos(finite(x)),
  tan: (x) => Math.tan(finite(x)),
  cot: (x) => 1 / Math.tan(finite(x)),
  asin: (x) => Math.asin(ratio(x)),
  acos: (x) => Math.acos(ratio(x)),
  atan: Math.atan,
  sind: (x) => sineAndCosine(x)[0],
  cosd: (x) => sineAndCosine(x)[1],
  tand: (x) => sineAndCosine(x).reduce((sine, cosine) => sine / cosine) / (sinTo90(45) / cosTo90(45)) + 0,
  cotd: (x) => sineAndCosine(x).reduce((sine, cosine) => cosine / sine) / (cosTo90(45) / sinTo90(45)) + 0,
  asind: (x) => (ratio(x) < 0 ? -asinOfPositive(-x) : asinOfPositive(x)),
  acosd: (x) => (ratio(x) < 0 ? 90 + asinOfPositive(-x) : acosOfPositive(x)),
  atand: (x) => atanInDegrees(Math.atan(x)),
  sinh: Math.sinh,
  cosh: Math.cosh,
  tanh: Math.tanh,
  asinh: Math.asinh,
  acosh: (x) => Math.acosh(within(x, 1, Infinity)),
  atanh: (x) => Math.atanh(ratio(x)),
};

const pair = [float8, float8] as const;
for (const [name, body] of Object.entries(UNARY)) fn(name, [float8], float8, body);
for (const name of ['pow', 'power']) fn(name, pair, float8, floatPower);
operator('^', pair, float8, floatPower);
operator('|/', [float8], float8, (x) => Math.sqrt(checkSquareRoot(x)));
operator('||/', [float8], float8, Math.cbrt);
fn('pi', [], float8, () => PI);
fn('atan2', pair, float8, Math.atan2);
fn('atan2d', pair, float8, (y, x) => atanInDegrees(Math.atan2(y, x)));

export function checkBuckets(value: number, low: number, high: number, count: number, direction: number): void {
  const invalid = (message: string) => new SqlError(SqlState.invalidArgumentForWidthBucketFunction, message);
  if (count <= 0) throw invalid('count must be greater than zero');
  if ([value, low, high].some(Number.isNaN)) throw invalid('operand, lower bound, and upper bound cannot be NaN');
  if (infinite(low) || infinite(high)) throw invalid('lower and upper bounds must be finite');
  if (direction === 0) throw invalid('lower bound cannot equal upper bound');
}

fn('width_bucket', [float8, float8, float8, int4], int4, (value, low, high, count) => {
  const direction = Math.sign(high - low);
  checkBuckets(value, low, high, count, direction);
  if (value * direction < low * direction) return 0;
  if (value * direction >= high * direction) return checkInt4(count + 1);
  return checkInt4(Math.trunc((count * (value - low)) / (high - low) + 1));
});
