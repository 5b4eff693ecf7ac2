// What a sample says about one column, and the questions that it can answer.
import type { Decimal } from '../../catalog/types/decimal.ts';
import type { Datum, Ordering, SqlType, TypeId, Value } from '../../catalog/types/type.ts';
import { rowBytes } from '../../storage/footprint.ts';

export interface ColumnStatistics {
  /** They are ignored once the column has another. */
  readonly type: TypeId;
  readonly nullFraction: number;
  readonly distinct: number;
  /** Of a value in memory, on average. */
  readonly bytes: number;
  /** The most common values, each with its share of all rows. */
  readonly common: readonly (readonly [value: Datum, share: number])[];
  /** Ascending values that cut the other rows into equal parts. */
  readonly histogram: readonly Datum[];
}

export interface TableStatistics {
  readonly rows: number;
  readonly sampled: number;
  /** Milliseconds since 1970. */
  readonly analyzedAt: number;
  /** By column number. */
  readonly columns: Readonly<Record<number, ColumnStatistics>>;
  /** By fragment id: its rows, and each column's least and greatest sampled value. */
  readonly fragments: Readonly<
    Record<number, { rows: number; ranges: Readonly<Record<number, readonly [low: Datum, high: Datum]>> }>
  >;
}

const MAX_VALUES = 100;
/** A wider value is counted as distinct, and never kept. */
const MAX_VALUE_BYTES = 1024;
const EMPTY_BYTES = rowBytes([null]);

const TOO_WIDE = Object.freeze({ tooWide: true });
export const clip = (value: Value): Value => (rowBytes([value]) > MAX_VALUE_BYTES ? TOO_WIDE : value);
export const isKept = (value: Value): value is Datum =>
  value !== null && !(typeof value === 'object' && 'tooWide' in value);

/** `knownDistinct` is for a column whose values were all counted. */
export function summarize(
  type: SqlType,
  sample: readonly Value[],
  rows: number,
  knownDistinct?: number,
): ColumnStatistics {
  const { order } = type;
  const present = sample.filter((value) => value !== null).length;
  const values = sample.filter(isKept);
  const wide = present - values.length;
  const bytes =
    8 + (rowBytes(values) - EMPTY_BYTES - 8 * values.length + wide * MAX_VALUE_BYTES) / (sample.length || 1);
  const basics = { type: type.oid, nullFraction: 1 - present / (sample.length || 1), bytes: Math.round(bytes) };
  const total = rows * (1 - basics.nullFraction);
  if (!order || present === 0) return { ...basics, distinct: total, common: [], histogram: [] };

  const runs: [value: Datum, count: number][] = [];
  for (const value of values.sort(order.compare)) {
    const last = runs.at(-1);
    if (last && order.compare(last[0], value) === 0) last[1]++;
    else runs.push([value, 1]);
  }
  const seen = runs.length + wide;
  const once = runs.filter(([, count]) => count === 1).length + wide;
  // The estimator of Haas and Stokes: the more values were seen just once, the more were not seen at all.
  const distinct = knownDistinct ?? Math.round((present * seen) / (present - once + (once * present) / total));
  const average = present / distinct;
  const standsOut = (count: number) => count > 2 && count > average + 4 * Math.sqrt(average);
  const frequent = (runs.length <= MAX_VALUES && distinct <= seen ? runs : runs.filter(([, count]) => standsOut(count)))
    .toSorted((a, b) => b[1] - a[1])
    .slice(0, MAX_VALUES);
  const taken = new Set(frequent);
  const others = runs.flatMap((run) => (taken.has(run) ? [] : Array<Datum>(run[1]).fill(run[0])));
  const bounds = Math.min(MAX_VALUES + 1, others.length);
  return {
    ...basics,
    distinct,
    common: frequent.map(([value, count]) => [value, count / sample.length]),
    histogram: Array.from(
      { length: bounds },
      (_, i) => others[Math.round((i * (others.length - 1)) / (bounds - 1 || 1))] as Datum,
    ),
  };
}

const shareOfCommon = ({ common }: ColumnStatistics, test: (value: Datum) => boolean): number =>
  common.reduce((sum, [value, share]) => (test(value) ? sum + share : sum), 0);

const shareOfOthers = (column: ColumnStatistics): number =>
  Math.max(0, 1 - column.nullFraction - shareOfCommon(column, () => true));

export function shareEqual(column: ColumnStatistics, distinct: number, order: Ordering<Datum>, value: Datum): number {
  return (
    shareOfCommon(column, (common) => order.compare(common, value) === 0) ||
    shareOfOthers(column) / Math.max(1, distinct - column.common.length)
  );
}

/** For interpolating within a bucket. NaN for what is not a number. */
function magnitudeOf(value: Datum): number {
  if (typeof value !== 'object') return typeof value === 'string' ? Number.NaN : Number(value);
  const { units, scale } = value as Decimal;
  return Number(units) / 10 ** scale;
}

export function shareBelow(column: ColumnStatistics, order: Ordering<Datum>, value: Datum, inclusive: boolean): number {
  const isBelow = (other: Datum) => order.compare(other, value) < (inclusive ? 1 : 0);
  const { histogram } = column;
  const next = histogram.findIndex((bound) => !isBelow(bound));
  let fraction = next < 0 ? 1 : 0;
  if (next > 0) {
    const [low, high] = [magnitudeOf(histogram[next - 1] as Datum), magnitudeOf(histogram[next] as Datum)];
    const within = (magnitudeOf(value) - low) / (high - low);
    fraction = (next - 1 + (within >= 0 && within <= 1 ? within : 0.5)) / (histogram.length - 1);
  }
  return shareOfCommon(column, isBelow) + fraction * shareOfOthers(column);
}

/** Tries any test on the values that were kept. One that no bound passes is taken to pass a third of a bucket. */
export function sharePassing(column: ColumnStatistics, test: (value: Value) => boolean): number {
  const { histogram, nullFraction } = column;
  const passing = Math.max(1 / 3, histogram.filter(test).length) / (histogram.length || 1);
  return shareOfCommon(column, test) + passing * shareOfOthers(column) + (test(null) ? nullFraction : 0);
}
