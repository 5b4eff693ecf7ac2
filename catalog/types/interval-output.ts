// Intervals as text, in each IntervalStyle.
import { MICROS_PER_HOUR, MICROS_PER_MINUTE } from './calendar.ts';
import { formatSeconds, pad } from './datetime-output.ts';
import { divideExact, remainderExact } from './exact.ts';
import type { Interval } from './interval.ts';

/** Each has the sign of the field that it comes from. */
export type IntervalParts = [
  years: number,
  months: number,
  days: number,
  hours: number,
  minutes: number,
  micros: number,
];

export function intervalParts({ months, days, micros }: Interval): IntervalParts {
  const rest = Number(remainderExact(micros, MICROS_PER_HOUR));
  const hours = Number(divideExact(micros, MICROS_PER_HOUR));
  const minutes = Math.trunc(rest / MICROS_PER_MINUTE) + 0;
  return [Math.trunc(months / 12) + 0, (months % 12) + 0, days, hours, minutes, (rest % MICROS_PER_MINUTE) + 0];
}

const { abs } = Math;
const NAMES = ['year', 'mon', 'day', 'hour', 'min'];
const counted = (count: number, i: number) => `${count} ${NAMES[i]}${count === 1 ? '' : 's'}`;

const clock = ([, , , hours, minutes, micros]: IntervalParts, hourWidth: number): string =>
  `${pad(abs(hours), hourWidth)}:${pad(abs(minutes))}:${formatSeconds(abs(micros))}`;

function postgres(value: Interval, parts: IntervalParts): string {
  const words: string[] = [];
  let afterNegative = false;
  for (const [i, count] of parts.slice(0, 3).entries()) {
    if (count === 0) continue;
    words.push((afterNegative && count > 0 ? '+' : '') + counted(count, i));
    afterNegative = count < 0;
  }
  if (value.micros !== 0 || words.length === 0) {
    words.push((value.micros < 0 ? '-' : afterNegative ? '+' : '') + clock(parts, 2));
  }
  return words.join(' ');
}

function verbose(parts: IntervalParts): string {
  const sign = Math.sign(parts.find((count) => count !== 0) ?? 0);
  const words = parts.slice(0, 5).flatMap((count, i) => (count === 0 ? [] : counted(count * sign, i)));
  const micros = parts[5] * sign;
  if (micros !== 0)
    words.push(`${micros < 0 ? '-' : ''}${formatSeconds(abs(micros), 1)} sec${abs(micros) === 1e6 ? '' : 's'}`);
  return `@ ${words.join(' ') || '0'}${sign < 0 ? ' ago' : ''}`;
}

function sqlStandard({ months, days, micros }: Interval, parts: IntervalParts): string {
  const [negative, positive] = [parts.some((count) => count < 0), parts.some((count) => count > 0)];
  if (!negative && !positive) return '0';
  const yearMonth = `${abs(parts[0])}-${abs(parts[1])}`;
  if ((negative && positive) || (months !== 0 && (days !== 0 || micros !== 0))) {
    const sign = (value: number | bigint) => (value < 0 ? '-' : '+');
    return `${sign(months)}${yearMonth} ${sign(days)}${abs(days)} ${sign(micros)}${clock(parts, 1)}`;
  }
  return (negative ? '-' : '') + (months !== 0 ? yearMonth : `${days === 0 ? '' : `${abs(days)} `}${clock(parts, 1)}`);
}

function iso([years, months, days, hours, minutes, micros]: IntervalParts): string {
  const part = (count: number, letter: string) => (count === 0 ? '' : `${count}${letter}`);
  const seconds = micros === 0 ? '' : `${micros < 0 ? '-' : ''}${formatSeconds(abs(micros), 1)}S`;
  const time = part(hours, 'H') + part(minutes, 'M') + seconds;
  return `P${part(years, 'Y') + part(months, 'M') + part(days, 'D') + (time && `T${time}`) || 'T0S'}`;
}

export function formatInterval(value: Interval, style: string): string {
  const parts = intervalParts(value);
  if (style === 'postgres') return postgres(value, parts);
  return style === 'iso_8601' ? iso(parts) : style === 'sql_standard' ? sqlStandard(value, parts) : verbose(parts);
}
