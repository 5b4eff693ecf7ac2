// Aggregates WITHIN GROUP. The hypothetical ranks are counts, which the binder builds.

import { outOfRange } from '../errors.ts';
import { gather } from '../memory.ts';
import { arrayType, mapArray, type SqlArray } from '../types/array.ts';
import { float8 } from '../types/float.ts';
import { type Interval, interval } from '../types/interval.ts';
import { anyarray, anyelement } from '../types/pseudo.ts';
import { type Datum, orderOf, type SqlType, type Value } from '../types/type.ts';
import { type CallSite, defineFunction } from './function.ts';
import { addIntervals, multiplyInterval, subtractIntervals } from './interval.ts';

interface Gathered {
  direct: Value;
  readonly values: Datum[];
}

/** `finish` gets the values in order, and never none. */
function orderedSet(
  name: string,
  args: SqlType[],
  returns: SqlType,
  finish: (values: Datum[], direct: Value, site: CallSite) => Value,
): void {
  defineFunction({
    kind: 'aggregate',
    name,
    args: args.map(({ oid }) => oid),
    directArgs: args.length - 1,
    returns: returns.oid,
    implement: (site) => ({
      init: (): Gathered => ({ direct: null, values: [] }),
      step(state: Gathered, first: Datum, second: Datum) {
        state.direct = first;
        gather(state.values, args.length > 1 ? second : first);
        return state;
      },
      final: ({ values, direct }: Gathered) => (values.length === 0 ? null : finish(values, direct, site)),
    }),
  });
}

function percentiles(
  name: string,
  type: SqlType,
  arrayResult: SqlType,
  pick: (values: Datum[], fraction: number) => Datum,
): void {
  const checked = (values: Datum[], fraction: Value) => {
    if (!((fraction as number) >= 0 && (fraction as number) <= 1))
      throw outOfRange(`percentile value ${fraction} is not between 0 and 1`);
    return pick(values, fraction as number);
  };
  orderedSet(name, [float8, type], type, checked);
  orderedSet(name, [arrayType(float8), type], arrayResult, (values, fractions) =>
    mapArray(fractions as SqlArray, (fraction) => checked(values, fraction)),
  );
}

function continuous<T extends Datum>(type: SqlType<T>, between: (low: T, high: T, share: number) => T): void {
  percentiles('percentile_cont', type, arrayType(type), (values, fraction) => {
    const place = fraction * (values.length - 1);
    const [low, high] = [values[Math.floor(place)] as T, values[Math.ceil(place)] as T];
    return Number.isInteger(place) ? low : between(low, high, place - Math.floor(place));
  });
}

percentiles(
  'percentile_disc',
  anyelement,
  anyarray,
  (values, fraction) => values[Math.max(0, Math.ceil(fraction * values.length) - 1)] as Datum,
);
continuous(float8, (low, high, share) => low + share * (high - low));
continuous<Interval>(interval, (low, high, share) =>
  addIntervals(multiplyInterval(subtractIntervals(high, low), share), low),
);

orderedSet('mode', [anyelement], anyelement, (values, _, { returns }) => {
  const { compare } = orderOf(returns);
  let [best, longest, start] = [0, 0, 0];
  for (const [i, value] of values.entries()) {
    if (compare(value, values[start] as Datum) !== 0) start = i;
    if (i - start > longest) [best, longest] = [start, i - start];
  }
  return values[best] as Datum;
});
