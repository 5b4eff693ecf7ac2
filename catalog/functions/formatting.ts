// The manual's "Data Type Formatting Functions".
import { readFormatted } from '../formatting/datetime-read.ts';
import { writeInterval, writeTimestamp } from '../formatting/datetime-write.ts';
import { readNumber } from '../formatting/number-read.ts';
import { exactDecimal, writeNumber } from '../formatting/number-write.ts';
import { checkDate, checkTimestamp, isInfinite, microsAt } from '../types/calendar.ts';
import { date, roundMicros, timestamp, timestamptz } from '../types/datetime.ts';
import { sessionZone } from '../types/datetime-settings.ts';
import { decimal } from '../types/decimal.ts';
import { addExact, type Exact } from '../types/exact.ts';
import { float4, float8 } from '../types/float.ts';
import { int4, int8 } from '../types/integer.ts';
import { interval } from '../types/interval.ts';
import { numeric } from '../types/numeric.ts';
import { text } from '../types/text.ts';
import { offsetOfLocal, periodAt } from '../types/time-zone.ts';
import type { SqlType } from '../types/type.ts';
import { fn, STABLE } from './function.ts';

fn(
  'to_char',
  [timestamp, text],
  text,
  (local, template) => (isInfinite(local) || !template ? null : writeTimestamp(local, template)),
  STABLE,
);
fn(
  'to_char',
  [timestamptz, text],
  text,
  (instant, template, env) => {
    if (isInfinite(instant) || !template) return null;
    const period = periodAt(sessionZone(env), instant);
    return writeTimestamp(addExact(instant, period.offset * 1e6), template, period);
  },
  STABLE,
);
fn('to_char', [interval, text], text, (span, template) => (template ? writeInterval(span, template) : null), STABLE);
fn('to_char', [numeric, text], text, (value, template) => writeNumber(value, template), STABLE);
fn('to_char', [float4, text], text, (value, template) => writeNumber(exactDecimal(value), template, 6), STABLE);
fn('to_char', [float8, text], text, (value, template) => writeNumber(exactDecimal(value), template, 15), STABLE);
for (const type of [int4, int8] as SqlType<Exact>[]) {
  fn('to_char', [type, text], text, (value, template) => writeNumber(decimal(value), template), STABLE);
}

fn('to_number', [text, text], numeric, (value, template) => (template ? readNumber(value, template) : null), STABLE);
fn('to_date', [text, text], date, (value, template) => checkDate(readFormatted(value, template).days), STABLE);
fn(
  'to_timestamp',
  [text, text],
  timestamptz,
  (value, template, env) => {
    const { days, time, offset, precision } = readFormatted(value, template);
    const local = microsAt(days, time);
    return checkTimestamp(
      roundMicros(addExact(local, (offset ?? offsetOfLocal(sessionZone(env), local)) * -1e6), precision),
    );
  },
  STABLE,
);
