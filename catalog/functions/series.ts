import { SqlError, SqlState } from '../errors.ts';
import { timestamp, timestamptz } from '../types/datetime.ts';
import { sessionZone } from '../types/datetime-settings.ts';
import { addDecimal, compareDecimal, type Decimal, decimal, isSpecial } from '../types/decimal.ts';
import { addExact, type Exact } from '../types/exact.ts';
import { int4, int8 } from '../types/integer.ts';
import { type Interval, interval, spanOf } from '../types/interval.ts';
import { numeric } from '../types/numeric.ts';
import { UTC, type Zone } from '../types/time-zone.ts';
import type { SqlType } from '../types/type.ts';
import { addInterval } from './datetime.ts';
import { STABLE, setFn } from './function.ts';

const zeroStep = () => new SqlError(SqlState.invalidParameterValue, 'step size cannot equal zero');

function* integerSeries(start: Exact, stop: Exact, step: Exact): Iterable<Exact> {
  if (step === 0) throw zeroStep();
  for (let value = start; step > 0 ? value <= stop : value >= stop; value = addExact(value, step)) yield value;
}

function* decimalSeries(start: Decimal, stop: Decimal, step: Decimal): Iterable<Decimal> {
  if ([start, stop, step].some(isSpecial)) {
    throw new SqlError(SqlState.invalidParameterValue, 'the bounds and step of a series must be finite');
  }
  if (step.units === 0) throw zeroStep();
  const direction = step.units > 0 ? 1 : -1;
  for (let value = start; compareDecimal(value, stop) !== direction; value = addDecimal(value, step)) yield value;
}

for (const type of [int4, int8] as SqlType<Exact>[]) {
  setFn('generate_series', [type, type], type, (start, stop) => integerSeries(start, stop, 1));
  setFn('generate_series', [type, type, type], type, integerSeries);
}
setFn('generate_series', [numeric, numeric], numeric, (start, stop) => decimalSeries(start, stop, decimal(1)));
setFn('generate_series', [numeric, numeric, numeric], numeric, decimalSeries);

function* timeSeries(start: Exact, stop: Exact, step: Interval, zone: Zone): Iterable<Exact> {
  const span = spanOf(step);
  if (span === 0) throw zeroStep();
  for (let value = start; span > 0 ? value <= stop : value >= stop; value = addInterval(value, step, zone)) yield value;
}

setFn('generate_series', [timestamp, timestamp, interval], timestamp, (start, stop, step) =>
  timeSeries(start, stop, step, UTC),
);
setFn(
  'generate_series',
  [timestamptz, timestamptz, interval],
  timestamptz,
  (start, stop, step, env) => timeSeries(start, stop, step, sessionZone(env)),
  STABLE,
);
