import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import { datetimeOverflow, MICROS_PER_HOUR, MICROS_PER_MINUTE, microsAt } from './calendar.ts';
import { parsePrecision, roundMicros } from './datetime.ts';
import { type Exact, narrow, remainderExact, subtractExact } from './exact.ts';
import { fitsInt8 } from './integer.ts';
import { ALL_FIELDS, fieldsIn, parseInterval } from './interval-input.ts';
import { formatInterval } from './interval-output.ts';
import { integerKey } from './key.ts';
import { compareNative, defineType, fixedBinary } from './type.ts';

export interface Interval {
  readonly months: number;
  readonly days: number;
  readonly micros: Exact;
}

export function makeInterval(months: number, days: number, micros: Exact): Interval {
  if (months !== (months | 0) || days !== (days | 0) || !fitsInt8(micros))
    throw datetimeOverflow('interval out of range');
  return { months: months | 0, days: days | 0, micros };
}

/** Its length with months of 30 days, by which intervals compare. */
export const spanOf = ({ months, days, micros }: Interval): Exact => microsAt(months * 30 + days, micros);

const ANY_PRECISION = 0xffff;

function fit({ months, days, micros }: Interval, typmod: number): Interval {
  const whole = (step: number) => makeInterval(months, days, subtractExact(micros, remainderExact(micros, step)));
  switch (fieldsIn(typmod >> 16).at(-1)) {
    case 'year':
      return makeInterval(months - (months % 12), 0, 0);
    case 'month':
      return makeInterval(months, 0, 0);
    case 'day':
      return makeInterval(months, days, 0);
    case 'hour':
      return whole(MICROS_PER_HOUR);
    case 'minute':
      return whole(MICROS_PER_MINUTE);
    default:
      return makeInterval(months, days, roundMicros(micros, Math.min(typmod & ANY_PRECISION, 6)));
  }
}

const read = (text: string, env: Env, range?: number): Interval =>
  parseInterval(text, range, env.settings.changed.intervalstyle === 'sql_standard');

export const interval = defineType<Interval>({
  oid: 1186,
  arrayOid: 1187,
  name: 'interval',
  displayName: 'interval',
  category: 'T',
  preferred: true,
  byteLength: 16,
  storage: 'packed',
  parse: (text, env) => read(text, env),
  format: (value, env) => formatInterval(value, env.settings.changed.intervalstyle ?? 'postgres'),
  binary: fixedBinary<Interval>(
    16,
    (bytes) => makeInterval(bytes.readInt32BE(12), bytes.readInt32BE(8), narrow(bytes.readBigInt64BE())),
    (bytes, { months, days, micros }) => {
      bytes.writeBigInt64BE(BigInt(micros));
      bytes.writeInt32BE(days, 8);
      bytes.writeInt32BE(months, 12);
    },
  ),
  order: {
    compare: (a, b) => compareNative(spanOf(a), spanOf(b)),
    key: (value) => integerKey(spanOf(value)),
    identity: spanOf,
  },
  modifier: {
    parse([range = ALL_FIELDS, ...precision]) {
      if (range > ALL_FIELDS || fieldsIn(range).length === 0) {
        throw new SqlError(SqlState.invalidParameterValue, 'invalid INTERVAL type modifier');
      }
      return (range << 16) | (precision.length > 0 ? parsePrecision(precision) : ANY_PRECISION);
    },
    describe(typmod) {
      const [first, ...more] = typmod >> 16 === ALL_FIELDS ? [] : fieldsIn(typmod >> 16);
      const fields = first ? ` ${first}${more.length > 0 ? ` to ${more.at(-1)}` : ''}` : '';
      const precision = typmod & ANY_PRECISION;
      return `interval${fields}${precision === ANY_PRECISION ? '' : `(${precision})`}`;
    },
    apply: fit,
    read: (text, typmod, env) => read(text, env, typmod >> 16),
  },
});
