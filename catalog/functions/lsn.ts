import { SqlError, SqlState } from '../errors.ts';
import { addDecimal, type Decimal, decimal, isSpecial, roundDecimal, subtractDecimal } from '../types/decimal.ts';
import { type Exact, subtractExact } from '../types/exact.ts';
import { lsn } from '../types/lsn.ts';
import { numeric } from '../types/numeric.ts';
import { defineMinMax } from './aggregates.ts';
import { defineComparisons, fn, namedOperator, operator } from './function.ts';

function toLsn(value: Decimal): Exact {
  if (isSpecial(value)) throw new SqlError(SqlState.featureNotSupported, `cannot convert ${value.units} to pg_lsn`);
  const { units } = roundDecimal(value, 0);
  if (units < 0 || units >= 2n ** 64n) throw new SqlError(SqlState.invalidParameterValue, 'pg_lsn out of range');
  return units;
}

defineComparisons(lsn);
defineMinMax(lsn);
fn('pg_lsn', [numeric], lsn, toLsn);
namedOperator('-', 'pg_wal_lsn_diff', [lsn, lsn], numeric, (a, b) => decimal(subtractExact(a, b)));
operator('+', [lsn, numeric], lsn, (start, bytes) => toLsn(addDecimal(decimal(start), bytes)));
operator('+', [numeric, lsn], lsn, (bytes, start) => toLsn(addDecimal(decimal(start), bytes)));
operator('-', [lsn, numeric], lsn, (start, bytes) => toLsn(subtractDecimal(decimal(start), bytes)));
