import { bisect } from '../bisect.ts';
import type { Env } from '../env.ts';
import { must, SqlError, SqlState, unsupported } from '../errors.ts';
import { gather } from '../memory.ts';
import { arrayOf, arrayType, compareMembers, EMPTY_ARRAY, mapArray, type SqlArray } from '../types/array.ts';
import { itemCount } from '../types/array-shape.ts';
import { formatBounds } from '../types/array-text.ts';
import { bool } from '../types/boolean.ts';
import { checkInt4, int4 } from '../types/integer.ts';
import { anyarray, anycompatible, anycompatiblearray, anyelement, anynonarray } from '../types/pseudo.ts';
import { text } from '../types/text.ts';
import { type Datum, orderOf, type SqlType, type Value } from '../types/type.ts';
import { type Body, defineComparisons, defineFunction, fn, nullableFn, setFn } from './function.ts';
import { stackArrays, subscriptError } from './subscripts.ts';

type MaybeArray = SqlArray | null;
const ints = arrayType(int4);
const nullNotAllowed = (message: string) => new SqlError(SqlState.nullValueNotAllowed, message);

/** Defines functions and operators whose body depends on the type of the first array's elements. */
function byElement(
  names: string[],
  args: SqlType[],
  returns: SqlType,
  strict: boolean,
  implement: (element: SqlType) => Body,
): void {
  for (const name of names) {
    defineFunction({
      kind: /^\w/.test(name) ? 'function' : 'operator',
      name,
      args: args.map(({ oid }) => oid),
      returns: returns.oid,
      strict,
      volatility: returns === text ? 'stable' : 'immutable',
      implement: (site) => implement(must(site.args.findLast((type) => type.element)?.element)),
    });
  }
}

/** NULL matches NULL, as with IS NOT DISTINCT FROM. */
const matcher = (element: SqlType) => (a: Value, b: Value) => compareMembers(orderOf(element, 'equality'), a, b) === 0;

defineComparisons(anyarray);

const upperAt = ({ dims, lower }: SqlArray, n: number) =>
  dims[n - 1] === undefined ? null : must(lower[n - 1]) + must(dims[n - 1]) - 1;
fn('array_ndims', [anyarray], int4, ({ dims }) => dims.length || null);
fn('array_dims', [anyarray], text, (array) => formatBounds(array) || null);
fn('array_length', [anyarray, int4], int4, ({ dims }, n) => dims[n - 1] ?? null);
fn('array_lower', [anyarray, int4], int4, ({ lower }, n) => lower[n - 1] ?? null);
fn('array_upper', [anyarray, int4], int4, upperAt);
fn('cardinality', [anyarray], int4, ({ items }) => items.length);
setFn('unnest', [anyarray], anyelement, ({ items }) => items);

function subscriptsOf({ dims, lower }: SqlArray, n: number): number[] {
  return Array.from({ length: dims[n - 1] ?? 0 }, (_, i) => must(lower[n - 1]) + i);
}
setFn('generate_subscripts', [anyarray, int4], int4, (array, n) => subscriptsOf(array, n));
setFn('generate_subscripts', [anyarray, int4, bool], int4, (array, n, reverse) =>
  reverse ? subscriptsOf(array, n).reverse() : subscriptsOf(array, n),
);

function extend(array: MaybeArray, before: Value[], after: Value[]): SqlArray {
  const { dims, lower, items } = array ?? EMPTY_ARRAY;
  if (dims.length > 1) throw new SqlError(SqlState.dataException, 'argument must be empty or one-dimensional array');
  checkInt4((lower[0] ?? 1) + (before.length > 0 ? -1 : items.length));
  itemCount([items.length + 1], lower);
  return arrayOf(before.concat(items, after), lower[0]);
}

function concatenate(a: MaybeArray, b: MaybeArray): MaybeArray {
  if (!a?.items.length || !b?.items.length) return a?.items.length ? a : (b ?? a);
  const [outer, inner] = a.dims.length >= b.dims.length ? [a, b] : [b, a];
  const alike = outer.dims.length === inner.dims.length;
  const member = ({ dims, lower }: SqlArray, skip: number) => String([dims.slice(skip), lower.slice(skip)]);
  if (member(outer, 1) !== member(inner, alike ? 1 : 0)) throw subscriptError('cannot concatenate incompatible arrays');
  const dims = outer.dims.with(0, must(outer.dims[0]) + (alike ? must(inner.dims[0]) : 1));
  itemCount(dims, outer.lower);
  return { dims, lower: outer.lower, items: a.items.concat(b.items) };
}

const [list, item] = [anycompatiblearray, anycompatible];
byElement(
  ['array_append', '||'],
  [list, item],
  list,
  false,
  () => (array: MaybeArray, value: Value) => extend(array, [], [value]),
);
byElement(
  ['array_prepend', '||'],
  [item, list],
  list,
  false,
  () => (value: Value, array: MaybeArray) => extend(array, [value], []),
);
byElement(['array_cat', '||'], [list, list], list, false, () => concatenate);

/** Up to this many comparisons cost less than building a set. */
const FEW_PAIRS = 256;

/** Whether any item of `wanted` is among those of `array`, or with `present` false is not. NULL never is. */
function searcher(element: SqlType, present: boolean) {
  return (array: SqlArray, wanted: SqlArray): boolean => {
    const { identity } = orderOf(element, 'equality');
    const [items, others] = identity
      ? [mapArray(array, identity).items, mapArray(wanted, identity).items]
      : [array.items, wanted.items];
    const set = items.length * others.length > FEW_PAIRS ? new Set(items) : undefined;
    for (const value of others)
      if ((value !== null && (set?.has(value) ?? items.includes(value))) === present) return true;
    return false;
  };
}
const arrayPair = [anyarray, anyarray];
byElement(['arrayoverlap', '&&'], arrayPair, bool, true, (element) => searcher(element, true));
for (const [names, flips] of [
  [['arraycontains', '@>'], false],
  [['arraycontained', '<@'], true],
] as const) {
  byElement([...names], arrayPair, bool, true, (element) => {
    const lacks = searcher(element, false);
    return (a: SqlArray, b: SqlArray) => !(flips ? lacks(b, a) : lacks(a, b));
  });
}

function positionsIn(element: SqlType, { dims, lower, items }: SqlArray, wanted: Value): number[] {
  if (dims.length > 1) throw unsupported('searching for elements in multidimensional arrays');
  const matches = matcher(element);
  return items.flatMap((value, i) => (matches(value, wanted) ? must(lower[0]) + i : []));
}
byElement(
  ['array_positions'],
  [list, item],
  ints,
  false,
  (element) => (array: MaybeArray, value: Value) => array && arrayOf(positionsIn(element, array, value)),
);
byElement(
  ['array_position'],
  [list, item],
  int4,
  false,
  (element) => (array: MaybeArray, value: Value) => (array && positionsIn(element, array, value)[0]) ?? null,
);
byElement(
  ['array_position'],
  [list, item, int4],
  int4,
  false,
  (element) => (array: MaybeArray, value: Value, start: number | null) => {
    if (!array) return null;
    if (start === null) throw nullNotAllowed('initial position must not be null');
    return positionsIn(element, array, value).find((position) => position >= start) ?? null;
  },
);
byElement(['array_remove'], [list, item], list, false, (element) => (array: MaybeArray, value: Value) => {
  if (array && array.dims.length > 1) throw unsupported('removing elements from multidimensional arrays');
  return (
    array &&
    arrayOf(
      array.items.filter((other) => !matcher(element)(other, value)),
      array.lower[0],
    )
  );
});
byElement(
  ['array_replace'],
  [list, item, item],
  list,
  false,
  (element) => (array: MaybeArray, from: Value, to: Value) =>
    array && { ...array, items: array.items.map((value) => (matcher(element)(value, from) ? to : value)) },
);

fn('trim_array', [anyarray, int4], anyarray, ({ dims, items }, count) => {
  const [length = 0, ...inner] = dims;
  if (count < 0 || count > length) throw subscriptError(`number of elements to trim must be between 0 and ${length}`);
  if (count === length) return EMPTY_ARRAY;
  return {
    dims: [length - count, ...inner],
    lower: dims.map(() => 1),
    items: items.slice(0, (items.length / length) * (length - count)),
  };
});

function fill(value: Value, lengths: SqlArray<number> | null, firsts?: SqlArray<number> | null): SqlArray {
  const [dims, lower] = [lengths, firsts].map((array) => {
    if (array === null) throw nullNotAllowed('dimension array or low bound array cannot be null');
    if (array && array.dims.length > 1) throw subscriptError('wrong number of array subscripts');
    if (array?.items.includes(null)) throw nullNotAllowed('dimension values cannot be null');
    return array?.items;
  }) as [number[], number[] | undefined];
  if (lower && lower.length !== dims.length) throw subscriptError('wrong number of array subscripts');
  const shape = { dims, lower: lower ?? dims.map(() => 1) };
  const count = itemCount(shape.dims, shape.lower);
  return count === 0 ? EMPTY_ARRAY : { ...shape, items: new Array<Value>(count).fill(value) };
}
nullableFn('array_fill', [anyelement, ints], anyarray, (value, dims) => fill(value, dims));
nullableFn('array_fill', [anyelement, ints, ints], anyarray, (value, dims, lower) => fill(value, dims, lower));

function joined(element: SqlType, array: MaybeArray, separator: string | null, nullText: string | null, env: Env) {
  if (!array || separator === null) return null;
  return array.items
    .flatMap((value) => (value === null ? (nullText ?? []) : element.format(value, env)))
    .join(separator);
}
byElement(
  ['array_to_string'],
  [anyarray, text],
  text,
  true,
  (element) => (array: SqlArray, separator: string, env: Env) => joined(element, array, separator, null, env),
);
byElement(['array_to_string'], [anyarray, text, text], text, false, (element) => joined.bind(null, element));

function split(value: string | null, separator: string | null, nullText: string | null): (string | null)[] {
  if (!value) return [];
  const parts = separator === null ? [...value] : separator === '' ? [value] : value.split(separator);
  return parts.map((part) => (part === nullText ? null : part));
}
const splitToArray = (value: string | null, separator: string | null, nullText: string | null) =>
  value === null ? null : arrayOf(split(value, separator, nullText));
nullableFn('string_to_array', [text, text], arrayType(text), (value, separator) =>
  splitToArray(value, separator, null),
);
nullableFn('string_to_array', [text, text, text], arrayType(text), splitToArray);
setFn('string_to_table', [text, text], text, (value, separator) => split(value, separator, null), { strict: false });
setFn('string_to_table', [text, text, text], text, split, { strict: false });

byElement(['width_bucket'], [item, list], int4, true, (element) => (value: Datum, { dims, items }: SqlArray) => {
  if (dims.length > 1) throw subscriptError('thresholds must be one-dimensional array');
  if (items.includes(null)) throw nullNotAllowed('thresholds array must not contain NULLs');
  return bisect(0, items.length, (i) => orderOf(element).compare(value, items[i] as Datum) >= 0);
});

/** Each call's result is a copy, since a window goes on adding to the state. */
function collecting(input: SqlType, finish: (values: Value[]) => SqlArray): void {
  defineFunction({
    kind: 'aggregate',
    name: 'array_agg',
    args: [input.oid],
    returns: anyarray.oid,
    strict: false,
    implement: () => ({
      init: (): Value[] => [],
      step: (values: Value[], value: Value) => gather(values, value),
      final: (values: Value[]) => (values.length === 0 ? null : finish(values)),
    }),
  });
}
collecting(anynonarray, (values) => arrayOf([...values]));
collecting(anyarray, (values) => {
  const arrays = values as MaybeArray[];
  if (arrays.includes(null)) throw nullNotAllowed('cannot accumulate null arrays');
  if (arrays[0]?.items.length === 0) throw subscriptError('cannot accumulate empty arrays');
  return stackArrays(arrays, 'cannot accumulate arrays of different dimensionality');
});
