import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import {
  checkDate,
  checkTimestamp,
  datetimeOverflow,
  isInfinite,
  isValidDate,
  isValidTimestamp,
  MICROS_PER_DAY,
  microsAt,
} from './calendar.ts';
import { type Reading, readDateTime, readTime } from './datetime-input.ts';
import { formatDate, formatOffset, formatTime, formatTimestamp } from './datetime-output.ts';
import { dateStyle, sessionZone } from './datetime-settings.ts';
import { divideRounding, type Exact, multiplyExact } from './exact.ts';
import { int4Binary, int8Binary, integerOrder } from './integer.ts';
import { integerKey } from './key.ts';
import { offsetOfLocal, periodAt } from './time-zone.ts';
import { defineType, fixedBinary, type TypeModifier } from './type.ts';

export {
  checkDate,
  civilFromDays,
  daysFromCivil,
  isInfinite,
  joinTimestamp,
  MICROS_PER_DAY,
  splitTimestamp,
} from './calendar.ts';

export function parsePrecision([precision = 6, ...rest]: readonly number[]): number {
  if (rest.length > 0 || precision < 0) throw new SqlError(SqlState.invalidParameterValue, 'invalid type modifier');
  return Math.min(precision, 6);
}

export function roundMicros(micros: Exact, precision: number): Exact {
  const step = 10 ** (6 - precision);
  return isInfinite(micros) || step === 1 ? micros : multiplyExact(divideRounding(micros, step), step);
}

const precisionModifier = <T>(
  name: string,
  zone: string,
  apply: (value: T, precision: number) => T,
): TypeModifier<T> => ({
  parse: parsePrecision,
  describe: (precision) => `${name}(${precision}) ${zone} time zone`,
  apply,
});

/** On the wire the infinities are the smallest and largest integers. */
function withInfinities<T extends Exact>(
  binary: { read(bytes: Buffer): T; write(value: T): Buffer },
  [min, max]: [T, T],
  check: (value: T) => T,
) {
  return {
    read(bytes: Buffer): T | number {
      const value = binary.read(bytes);
      return value === min ? -Infinity : value === max ? Infinity : check(value);
    },
    write: (value: T) => binary.write(value === Infinity ? max : value === -Infinity ? min : value),
  };
}

/** Days since 2000-01-01, or an infinity. */
export const date = defineType<number>({
  oid: 1082,
  arrayOid: 1182,
  name: 'date',
  displayName: 'date',
  category: 'D',
  byteLength: 4,
  storage: 'integer',
  parse(text, env) {
    const { days } = readDateTime(text, 'date', env);
    if (!isInfinite(days) && !isValidDate(days)) throw datetimeOverflow(`date out of range: "${text}"`);
    return days;
  },
  format: (days, env) => formatDate(days, dateStyle(env)),
  binary: withInfinities(int4Binary, [-(2 ** 31), 2 ** 31 - 1], checkDate),
  order: integerOrder,
});

const offsetOf = ({ days, time, offset }: Reading, env: Env): number =>
  offset ?? offsetOfLocal(sessionZone(env), microsAt(days, time));

function parseTimestamp(text: string, env: Env, zoned: boolean): Exact {
  const reading = readDateTime(text, zoned ? 'timestamp with time zone' : 'timestamp', env);
  if (isInfinite(reading.days)) return reading.days;
  const micros = microsAt(reading.days, reading.time - (zoned ? offsetOf(reading, env) * 1e6 : 0));
  if (!isValidTimestamp(micros)) throw datetimeOverflow(`timestamp out of range: "${text}"`);
  return micros;
}

const wide = { category: 'D', byteLength: 8, storage: 'bigint', order: integerOrder } as const;
const timestampBinary = withInfinities<Exact>(int8Binary, [-(2n ** 63n), 2n ** 63n - 1n], checkTimestamp);

/** Microseconds since 2000-01-01 00:00, or an infinity. */
export const timestamp = defineType<Exact>({
  ...wide,
  oid: 1114,
  arrayOid: 1115,
  name: 'timestamp',
  displayName: 'timestamp without time zone',
  parse: (text, env) => parseTimestamp(text, env, false),
  format: (micros, env) => formatTimestamp(micros, dateStyle(env)),
  binary: timestampBinary,
  modifier: precisionModifier('timestamp', 'without', roundMicros),
});

/** Microseconds since 2000-01-01 00:00 UTC, or an infinity. */
export const timestamptz = defineType<Exact>({
  ...wide,
  oid: 1184,
  arrayOid: 1185,
  name: 'timestamptz',
  displayName: 'timestamp with time zone',
  preferred: true,
  parse: (text, env) => parseTimestamp(text, env, true),
  format: (micros, env) => formatTimestamp(micros, dateStyle(env), periodAt(sessionZone(env), micros)),
  binary: timestampBinary,
  modifier: precisionModifier('timestamp', 'with', roundMicros),
});

function readTimeOfDay(bytes: Buffer): number {
  const micros = Number(bytes.readBigInt64BE());
  if (micros < 0 || micros > MICROS_PER_DAY) throw datetimeOverflow('time out of range');
  return micros;
}

/** Microseconds since midnight, up to a whole day. */
export const time = defineType<number>({
  ...wide,
  oid: 1083,
  arrayOid: 1183,
  name: 'time',
  displayName: 'time without time zone',
  parse: (text, env) => readTime(text, 'time', env).time,
  format: formatTime,
  binary: fixedBinary(8, readTimeOfDay, (bytes, micros) => bytes.writeBigInt64BE(BigInt(micros))),
  modifier: precisionModifier('time', 'without', (micros, precision) => Number(roundMicros(micros, precision))),
});

export interface ZonedTime {
  readonly micros: number;
  /** Seconds east of UTC. */
  readonly offset: number;
}

export const utcMicros = ({ micros, offset }: ZonedTime): number => micros - offset * 1e6;
const zonedKey = (value: ZonedTime): string => integerKey(utcMicros(value)) + integerKey(0 - value.offset);

export const timetz = defineType<ZonedTime>({
  oid: 1266,
  arrayOid: 1270,
  name: 'timetz',
  displayName: 'time with time zone',
  category: 'D',
  byteLength: 12,
  storage: 'packed',
  parse(text, env) {
    const reading = readTime(text, 'time with time zone', env);
    return { micros: reading.time, offset: offsetOf(reading, env) };
  },
  format: ({ micros, offset }) => formatTime(micros) + formatOffset(offset),
  binary: fixedBinary<ZonedTime>(
    12,
    (bytes) => {
      const offset = 0 - bytes.readInt32BE(8);
      if (Math.abs(offset) < 16 * 3600) return { micros: readTimeOfDay(bytes), offset };
      throw new SqlError(SqlState.invalidTimeZoneDisplacementValue, 'time zone displacement out of range');
    },
    (bytes, { micros, offset }) => bytes.writeInt32BE(-offset, bytes.writeBigInt64BE(BigInt(micros))),
  ),
  order: { compare: (a, b) => utcMicros(a) - utcMicros(b) || b.offset - a.offset, key: zonedKey, identity: zonedKey },
  modifier: precisionModifier('time', 'with', ({ micros, offset }, precision) => ({
    micros: Number(roundMicros(micros, precision)),
    offset,
  })),
});
