// Reading and replacing the elements and slices of arrays.
import { SqlError, SqlState } from '../errors.ts';
import { EMPTY_ARRAY, type SqlArray } from '../types/array.ts';
import { itemCount } from '../types/array-shape.ts';
import type { Value } from '../types/type.ts';

/** The two ends of a slice in one dimension. An end that was left out is undefined. */
export type SliceEnds = readonly [from: number | undefined, to: number | undefined];
type Box = Pick<SqlArray, 'dims' | 'lower'>;

export const subscriptError = (message: string, detail?: string): SqlError =>
  new SqlError(SqlState.arraySubscriptError, message, { detail });

/** -1 if it is outside the array. */
export function offsetOf({ dims, lower }: Box, subscripts: readonly number[]): number {
  if (subscripts.length !== dims.length) return -1;
  let offset = 0;
  for (let i = 0; i < dims.length; i++) {
    const position = (subscripts[i] as number) - (lower[i] as number);
    if (position < 0 || position >= (dims[i] as number)) return -1;
    offset = offset * (dims[i] as number) + position;
  }
  return offset;
}

export const elementAt = (array: SqlArray, subscripts: readonly number[]): Value =>
  array.items[offsetOf(array, subscripts)] ?? null;

/** The offsets of a box's items within an array that contains it. */
function offsetsOf(array: Box, box: Box): number[] {
  let offsets = [0];
  for (const [i, length] of box.dims.entries()) {
    const start = (box.lower[i] as number) - (array.lower[i] as number);
    offsets = offsets.flatMap((offset) =>
      Array.from({ length }, (_, step) => offset * (array.dims[i] as number) + start + step),
    );
  }
  return offsets;
}

const upperOf = ({ dims, lower }: Box, i: number): number => (lower[i] as number) + (dims[i] as number) - 1;

export function sliceOf(array: SqlArray, ends: readonly SliceEnds[]): SqlArray {
  if (ends.length > array.dims.length) return EMPTY_ARRAY;
  const lower = array.lower.map((first, i) => Math.max(first, ends[i]?.[0] ?? first));
  const dims = lower.map((first, i) => Math.min(upperOf(array, i), ends[i]?.[1] ?? Infinity) - first + 1);
  if (dims.some((length) => length <= 0)) return EMPTY_ARRAY;
  return {
    dims,
    lower: dims.map(() => 1),
    items: offsetsOf(array, { dims, lower }).map((offset) => array.items[offset] ?? null),
  };
}

/** Only an empty or one-dimensional array grows to take the box. */
function withBox(array: SqlArray, box: Box, values: readonly Value[]): SqlArray {
  let grown: Box = array.dims.length === 0 ? box : array;
  if (array.dims.length === 1) {
    const first = Math.min(array.lower[0] as number, box.lower[0] as number);
    grown = { lower: [first], dims: [Math.max(upperOf(array, 0), upperOf(box, 0)) - first + 1] };
  }
  if (box.lower.some((first, i) => first < (grown.lower[i] as number) || upperOf(box, i) > upperOf(grown, i)))
    throw subscriptError('array subscript out of range');
  const count = itemCount(grown.dims, grown.lower);
  if (values.length < itemCount(box.dims, box.lower)) throw subscriptError('source array too small');
  const before = array.dims.length === 1 ? (array.lower[0] as number) - (grown.lower[0] as number) : 0;
  const padding = (length: number) => new Array<Value>(length).fill(null);
  const items = padding(before).concat(array.items, padding(count - before - array.items.length));
  for (const [i, offset] of offsetsOf(grown, box).entries()) items[offset] = values[i] ?? null;
  return { dims: grown.dims, lower: grown.lower, items };
}

export function withElement(array: SqlArray, subscripts: readonly number[], value: Value): SqlArray {
  if (array.dims.length > 0 && subscripts.length !== array.dims.length)
    throw subscriptError('wrong number of array subscripts');
  const offset = offsetOf(array, subscripts);
  if (offset >= 0) return { ...array, items: array.items.with(offset, value) };
  return withBox(array, { lower: subscripts, dims: subscripts.map(() => 1) }, [value]);
}

export function withSlice(array: SqlArray, ends: readonly SliceEnds[], source: SqlArray): SqlArray {
  const empty = array.dims.length === 0;
  if (empty && ends.flat().includes(undefined))
    throw subscriptError('array slice subscript must provide both boundaries');
  if (!empty && ends.length > array.dims.length) throw subscriptError('wrong number of array subscripts');
  const lower = (empty ? ends : array.dims).map((_, i) => ends[i]?.[0] ?? (array.lower[i] as number));
  const dims = lower.map((first, i) => (ends[i]?.[1] ?? upperOf(array, i)) - first + 1);
  if (dims.some((length) => length <= 0)) throw subscriptError('upper bound cannot be less than lower bound');
  return withBox(array, { dims, lower }, source.items);
}

/** Makes arrays of one shape the members of an array with one more dimension. */
export function stackArrays(arrays: readonly (SqlArray | null)[], mismatch: string): SqlArray {
  const { dims, lower } = arrays.find((array) => array?.items.length) ?? EMPTY_ARRAY;
  if (dims.length === 0) return EMPTY_ARRAY;
  const shape = String([dims, lower]);
  if (arrays.some((array) => !array || String([array.dims, array.lower]) !== shape)) throw subscriptError(mismatch);
  const stacked = { dims: [arrays.length, ...dims], lower: [1, ...lower] };
  itemCount(stacked.dims, stacked.lower);
  return { ...stacked, items: arrays.flatMap((array) => (array as SqlArray).items) };
}
