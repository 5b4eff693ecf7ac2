// Aggregates WITHIN GROUP. The hypothetical ranks are counts, which the binder builds.

import { outOfRange } from '../errors.ts';
import { arrayType, mapArray, type SqlArray } from '../types/array.ts';
import { float8 } from '../types/float.ts';
import { type Interval, interval } from '../types/interval.ts';
import { anyarray, anyelement } from '../types/pseudo.ts';
import { type Datum, orderOf, type SqlType, type Value } from '../types/type.ts';
import { type Accumulator, type CallSite, defineFunction } from './function.ts';
import { addIntervals, multiplyInterval, subtractIntervals } from './interval.ts';

/** Its accumulator gets the values in order. */
function orderedSet(name: string, args: SqlType[], returns: SqlType, implement: (site: CallSite) => Accumulator): void {
  defineFunction({
    kind: 'aggregate',
    name,
    args: args.map(({ oid }) => oid),
    directArgs: args.length - 1,
    returns: returns.oid,
    implement,
  });
}

/** Which of `count` values a percentile is made from, and how it is made from those. */
type Places = (fraction: number, count: number) => number[];
type Blend = (values: Datum[], fraction: number, count: number) => Datum;

interface Picking {
  readonly count: number;
  seen: number;
  fractions: Value;
  /** Those still to come, the nearest last. */
  places: number[];
  readonly picked: Map<number, Datum>;
}

function checked(fraction: Value): number {
  if ((fraction as number) >= 0 && (fraction as number) <= 1) return fraction as number;
  throw outOfRange(`percentile value ${fraction} is not between 0 and 1`);
}

function percentiles(name: string, type: SqlType, arrayResult: SqlType, placesOf: Places, blend: Blend): void {
  type Each = (fractions: Value, result: (fraction: Value) => Datum) => Value;
  const accumulator = (each: Each): Accumulator<Picking> => ({
    init: (count = 0) => ({ count, seen: 0, fractions: null, places: [], picked: new Map() }),
    step(state, fractions: Value, value: Datum) {
      if (state.seen === 0) {
        const places: number[] = [];
        each(fractions, (fraction) => places.push(...placesOf(checked(fraction), state.count)));
        [state.fractions, state.places] = [fractions, places.sort((a, b) => b - a)];
      }
      while (state.places.at(-1) === state.seen) state.picked.set(state.places.pop() as number, value);
      state.seen++;
      return state;
    },
    final({ count, fractions, picked }) {
      const valuesFor = (fraction: number) => placesOf(fraction, count).map((place) => picked.get(place) as Datum);
      return count === 0 ? null : each(fractions, (one) => blend(valuesFor(one as number), one as number, count));
    },
  });
  orderedSet(name, [float8, type], type, () => accumulator((fraction, result) => result(fraction)));
  orderedSet(name, [arrayType(float8), type], arrayResult, () =>
    accumulator((fractions, result) => mapArray(fractions as SqlArray, result)),
  );
}

function continuous<T extends Datum>(type: SqlType<T>, between: (low: T, high: T, share: number) => T): void {
  percentiles(
    'percentile_cont',
    type,
    arrayType(type),
    (fraction, count) => [Math.floor(fraction * (count - 1)), Math.ceil(fraction * (count - 1))],
    ([low, high], fraction, count) => {
      const share = (fraction * (count - 1)) % 1;
      return share === 0 ? (low as T) : between(low as T, high as T, share);
    },
  );
}

percentiles(
  'percentile_disc',
  anyelement,
  anyarray,
  (fraction, count) => [Math.max(0, Math.ceil(fraction * count) - 1)],
  ([value]) => value as Datum,
);
continuous(float8, (low, high, share) => low + share * (high - low));
continuous<Interval>(interval, (low, high, share) =>
  addIntervals(multiplyInterval(subtractIntervals(high, low), share), low),
);

/** The longest run of equal values so far, and the latest. */
type Runs = { best: Value; longest: number; latest: Value; length: number };

orderedSet('mode', [anyelement], anyelement, ({ returns }): Accumulator<Runs> => {
  const { compare } = orderOf(returns);
  return {
    init: () => ({ best: null, longest: 0, latest: null, length: 0 }),
    step(runs, value: Datum) {
      if (runs.latest === null || compare(value, runs.latest) !== 0) [runs.latest, runs.length] = [value, 0];
      if (++runs.length > runs.longest) [runs.best, runs.longest] = [runs.latest, runs.length];
      return runs;
    },
    final: ({ best }) => best,
  };
});
