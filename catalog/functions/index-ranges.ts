// The range of a column's values that some condition allows, so that an index can serve it. The condition is still
// checked, so a range may be too wide but never too narrow.
import type { Env } from '../env.ts';
import { isInfinite, isValidTimestamp, SECONDS_PER_DAY, splitTimestamp } from '../types/calendar.ts';
import { date, timestamptz } from '../types/datetime.ts';
import { sessionZone } from '../types/datetime-settings.ts';
import { addExact, type Exact } from '../types/exact.ts';
import { defineForm } from './forms.ts';

/** By the name of a test of text: what all that pass it start with. */
export const FIXED_STARTS: Readonly<Record<string, (pattern: string) => string | undefined>> = {
  '~~': (pattern) => /^[^%_\\]*/.exec(pattern)?.[0],
  // A character may be made optional by what follows it.
  '~': (pattern) => (pattern.includes('|') ? undefined : /^\^([^\\.[\](){}*+?^$]+)(?![*?{(])/.exec(pattern)?.[1]),
  '^@': (prefix) => prefix,
  starts_with: (prefix) => prefix,
};

/** What `abc%` matches is at least `abc` and less than `abd`. Undefined if the pattern starts with no such text. */
export function prefixRangeOf(test: string, pattern: string): readonly [start: string, end: string] | undefined {
  // The last character must have a successor.
  const [prefix] = /^[\s\S]*[\0-\ud7fe]/.exec(FIXED_STARTS[test]?.(pattern) ?? '') ?? [];
  if (!prefix) return undefined;
  return [prefix, prefix.slice(0, -1) + String.fromCharCode(prefix.charCodeAt(prefix.length - 1) + 1)];
}

/** Takes a test's name, its pattern, and 0 for the start or 1 for the end. */
export const PREFIX_BOUND = defineForm(
  'prefix bound',
  3,
  { strict: true },
  () => (test: string, pattern: string, end: number) => prefixRangeOf(test, pattern)?.[end] ?? null,
);

/** With offsets below this, no change of offset that is further away than `NEAR_DAYS` can matter. */
const USUAL_OFFSET = 16 * 3600;
const NEAR_DAYS = 5;

/** The earliest (0) or latest (1) wall-clock time that could stand for an instant, or for one beyond it. */
function localBound(instant: Exact, end: number, env: Env): Exact | undefined {
  const zone = sessionZone(env);
  const seconds = Math.floor(Number(instant) / 1e6);
  const offsets = Array.from(
    { length: zone.fixed ? 1 : 2 * NEAR_DAYS + 1 },
    (_, day) => zone.at(seconds + (day - NEAR_DAYS) * SECONDS_PER_DAY).offset,
  );
  if (!zone.fixed && (zone.follows || offsets.some((offset) => Math.abs(offset) > USUAL_OFFSET))) return undefined;
  return addExact(instant, (end ? Math.max : Math.min)(...offsets) * 1e6);
}

/** For a date or timestamp that is compared with a time of a wider type. Takes that time, and the end as above. */
export const TIME_BOUND = defineForm(
  'time bound',
  2,
  { strict: true, volatility: 'stable' },
  ({ args: [given], returns }) =>
    (time: Exact, end: number, env: Env) => {
      if (isInfinite(time)) return time;
      const local = given?.oid === timestamptz.oid && isValidTimestamp(time) ? localBound(time, end, env) : time;
      if (local === undefined || !isValidTimestamp(local)) return end ? Infinity : -Infinity;
      return returns.oid === date.oid ? splitTimestamp(local)[0] : local;
    },
);
