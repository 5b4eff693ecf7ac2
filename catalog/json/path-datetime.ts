// Dates and times inside a JSON path, which `.datetime()` makes from strings.
import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import { readFormatted } from '../formatting/datetime-read.ts';
import { templateOf } from '../formatting/datetime-template.ts';
import { withTodaysOffset } from '../functions/datetime.ts';
import { checkDate, checkTimestamp, microsAt } from '../types/calendar.ts';
import { date, time, timestamp, timestamptz, timetz } from '../types/datetime.ts';
import { formatDate, formatOffset, formatTime, formatTimestamp, XSD_STYLE } from '../types/datetime-output.ts';
import { sessionZone } from '../types/datetime-settings.ts';
import { addExact } from '../types/exact.ts';
import { fromLocal } from '../types/time-zone.ts';
import { compareNative, orderOf } from '../types/type.ts';

/** Which of the three it has decides its type. */
export class Moment {
  constructor(
    readonly days: number | undefined,
    readonly micros: number | undefined,
    readonly offset: number | undefined,
  ) {}

  get typeName(): string {
    const zoned = this.offset !== undefined;
    if (this.days === undefined) return (zoned ? timetz : time).displayName;
    return (this.micros === undefined ? date : zoned ? timestamptz : timestamp).displayName;
  }

  toString(): string {
    const { days, micros, offset } = this;
    if (micros === undefined) return formatDate(days ?? 0, XSD_STYLE);
    const period = offset === undefined ? undefined : { offset, abbreviation: '', daylight: false };
    if (days !== undefined) return formatTimestamp(microsAt(days, micros - (offset ?? 0) * 1e6), XSD_STYLE, period);
    return formatTime(micros) + (offset === undefined ? '' : formatOffset(offset, true));
  }
}

const TIMES = ['HH24:MI:SS.US', 'HH24:MI:SS'].flatMap((clock) => [`${clock}TZH:TZM`, `${clock}TZH`, clock]);
const ISO_TEMPLATES = ['', 'yyyy-mm-dd ', 'yyyy-mm-dd"T"']
  .flatMap((day) => TIMES.map((clock) => day + clock))
  .concat('yyyy-mm-dd');

function readWith(text: string, template: string): Moment {
  const { days, time, offset } = readFormatted(text, template, true);
  const has = (pattern: RegExp) => templateOf(template).some((piece) => pattern.test(piece.keyword ?? ''));
  const timed = has(/^(HH|MI|SS|MS|US|FF|[AP]\.?M)/);
  const dated = has(/^(?!HH|MI|SS|MS|US|FF|[AP]\.?M|TZ|FX)./);
  if (!timed && (offset !== undefined || !dated))
    throw new SqlError(SqlState.invalidDatetimeFormat, 'datetime format is not timed');
  if (dated) timed ? checkTimestamp(microsAt(days, time)) : checkDate(days);
  return new Moment(dated ? days : undefined, timed ? time : undefined, offset);
}

export function readMoment(text: string, template: string | undefined): Moment {
  if (template !== undefined) return readWith(text, template);
  for (const each of ISO_TEMPLATES) {
    try {
      return readWith(text, each);
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
    }
  }
  throw new SqlError(
    SqlState.invalidArgumentForSqlJsonDatetimeFunction,
    `datetime format is not recognized: "${text}"`,
    {
      hint: 'Use a datetime template argument to specify the input data format.',
    },
  );
}

/** Undefined if one is a time of day and the other is not. `usesZone` lets the session's zone fill in for a missing one. */
export function compareMoments(a: Moment, b: Moment, usesZone: boolean, env: Env): number | undefined {
  if ((a.days === undefined) !== (b.days === undefined)) return undefined;
  const mixed = (a.offset === undefined) !== (b.offset === undefined);
  if (mixed && !usesZone) {
    const [from, to] = a.offset === undefined ? [a, b] : [b, a];
    throw new SqlError(
      SqlState.featureNotSupported,
      `cannot convert value from ${from.typeName} to ${to.typeName} without time zone usage`,
      {
        hint: 'Use *_tz() function for time zone support.',
      },
    );
  }
  if (a.days === undefined) {
    const zoned = ({ micros = 0, offset }: Moment) =>
      mixed && offset === undefined ? withTodaysOffset(micros, env) : { micros, offset: offset ?? 0 };
    return orderOf(timetz).compare(zoned(a), zoned(b));
  }
  const instant = ({ days = 0, micros = 0, offset }: Moment) =>
    mixed && offset === undefined
      ? fromLocal(sessionZone(env), microsAt(days, micros))
      : addExact(microsAt(days, micros), (offset ?? 0) * -1e6);
  return compareNative(instant(a), instant(b));
}
