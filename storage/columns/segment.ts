import { compareText } from '../../catalog/types/text.ts';
import type { Datum, Row, StorageClass, Value } from '../../catalog/types/type.ts';
import type { ColumnFilter, Key, KeyRange } from '../store/tree.ts';
import type { Patches } from './patches.ts';

/** Positions of the two vectors that are not columns: each row's key, and how many columns it was written with. */
export const [KEYS, WIDTHS] = [-1, -2];

/** A column's least and greatest value. */
export type Zone = readonly [min: Datum, max: Datum];

/** What is stored of a segment beside its vectors. */
export interface SegmentHeader {
  readonly id: number;
  /** It covers the keys above `low`, up to and including `high`. */
  readonly low: Key | undefined;
  readonly high: Key;
  readonly rows: number;
  /** Of its narrowest row. */
  readonly width: number;
  readonly classes: readonly StorageClass[];
  readonly zones: readonly (Zone | undefined)[];
}

/** An immutable column copy of one key range of the base, and what has changed there since it was made. */
export class Segment {
  /** What its changes have brought of long rows, which are kept in memory. */
  longBytes = 0;
  /** Null for a deleted row. Undefined, after a restart, for one that has yet to be read from the base. */
  readonly changed = new Map<Key, Row | null | undefined>();
  /** `changed`, laid out for scans. */
  patches: Patches | undefined;

  constructor(readonly header: SegmentHeader) {}

  get range(): KeyRange {
    return { low: this.header.low, lowOpen: true, high: this.header.high };
  }

  /** False if none of its own rows can pass. */
  mayMatch(filters: readonly ColumnFilter[]): boolean {
    const { zones, width } = this.header;
    return filters.every(({ column, comparison, value }) => {
      const zone = column < width ? zones[column] : undefined;
      if (!zone) return true;
      const [fromMin, fromMax] = zone.map((end) => compareInZone(value, end)) as [number, number];
      if (comparison === '=') return fromMin >= 0 && fromMax <= 0;
      if (comparison === '<>') return fromMin !== 0 || fromMax !== 0;
      return comparison[0] === '<'
        ? fromMin > 0 || (fromMin === 0 && comparison === '<=')
        : fromMax < 0 || (fromMax === 0 && comparison === '>=');
    });
  }
}

/** NaN is above every number. */
const compareInZone = (a: Datum, b: Datum): number =>
  typeof a === 'string' ? compareText(a, b as string) : a < b ? -1 : a === b ? 0 : 1;

const MAX_ZONE_TEXT = 64;

export function zoneOf(values: readonly Value[], storage: StorageClass): Zone | undefined {
  if (!['integer', 'bigint', 'float', 'text'].includes(storage)) return undefined;
  let [min, max]: Value[] = [null, null];
  for (const value of values) {
    if (value === null) continue;
    if (Number.isNaN(value) || (typeof value === 'string' && value.length > MAX_ZONE_TEXT)) return undefined;
    if (min == null || compareInZone(value, min) < 0) min = value;
    if (max == null || compareInZone(value, max) > 0) max = value;
  }
  return min == null || max == null ? undefined : [min, max];
}
