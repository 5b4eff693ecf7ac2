import { SqlError, SqlState } from '../errors.ts';
import {
  absDecimal,
  addDecimal,
  checkDecimal,
  decimal,
  decimalToFloat,
  divideDecimal,
  floatToDecimal,
  formatDecimal,
  isSpecial,
  MAX_SCALE,
  MAX_WHOLE_DIGITS,
  multiplyDecimal,
  negateDecimal,
  remainderDecimal,
  roundDecimal,
  subtractDecimal,
  truncateDecimal,
} from '../types/decimal.ts';
import { float4, float8 } from '../types/float.ts';
import { int4 } from '../types/integer.ts';
import { numeric } from '../types/numeric.ts';
import { defineCast } from './cast.ts';
import { defineComparisons, fn, operator } from './function.ts';
import { INTEGER_TYPES } from './integer.ts';

const pair = [numeric, numeric] as const;
const limitScale = (scale: number) => Math.max(-MAX_WHOLE_DIGITS - 1, Math.min(scale, MAX_SCALE));

defineComparisons(numeric);
operator('+', pair, numeric, (a, b) => checkDecimal(addDecimal(a, b)));
operator('-', pair, numeric, (a, b) => checkDecimal(subtractDecimal(a, b)));
operator('*', pair, numeric, multiplyDecimal);
operator('/', pair, numeric, (a, b) => checkDecimal(divideDecimal(a, b)));
operator('%', pair, numeric, remainderDecimal);
operator('-', [numeric], numeric, negateDecimal);
operator('+', [numeric], numeric, (a) => a);
operator('@', [numeric], numeric, absDecimal);
fn('abs', [numeric], numeric, absDecimal);
fn('mod', pair, numeric, remainderDecimal);
fn('round', [numeric], numeric, (a) => roundDecimal(a, 0));
fn('round', [numeric, int4], numeric, (a, scale) => checkDecimal(roundDecimal(a, limitScale(scale))));
fn('trunc', [numeric], numeric, (a) => truncateDecimal(a, 0));
fn('trunc', [numeric, int4], numeric, (a, scale) => truncateDecimal(a, limitScale(scale)));

for (const { type, check } of INTEGER_TYPES) {
  defineCast(type, numeric, 'implicit', (value) => decimal(value));
  defineCast(numeric, type, 'assignment', (value) => {
    if (!isSpecial(value)) return check(roundDecimal(value, 0).units);
    const word = Number.isNaN(value.units) ? 'NaN' : 'infinity';
    throw new SqlError(SqlState.featureNotSupported, `cannot convert ${word} to ${type.displayName}`);
  });
}

defineCast(numeric, float4, 'implicit', (value, env) => float4.parse(formatDecimal(value), env));
defineCast(numeric, float8, 'implicit', (value, env) =>
  typeof value.units === 'number' && value.scale < 300
    ? decimalToFloat(value)
    : float8.parse(formatDecimal(value), env),
);
defineCast(float4, numeric, 'assignment', (value) => floatToDecimal(value, 6));
defineCast(float8, numeric, 'assignment', (value) => floatToDecimal(value, 15));
