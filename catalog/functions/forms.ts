// The functions behind SQL's special syntax for arrays and rows. They are in no schema, so nobody can call them by name.

import type { Env } from '../env.ts';
import { must, SqlError, SqlState } from '../errors.ts';
import { arrayOf, EMPTY_ARRAY, type SqlArray } from '../types/array.ts';
import { bool } from '../types/boolean.ts';
import { addExact } from '../types/exact.ts';
import { imageOf } from '../types/image.ts';
import { any } from '../types/pseudo.ts';
import { compositeOf, fieldsOf, type RecordField, record, type SqlRecord } from '../types/record.ts';
import type { Datum, Row, Value } from '../types/type.ts';
import { type Body, type CallSite, COMPARISON_HOLDS, defineComparisons, defineFunction, operator } from './function.ts';
import { elementAt, type SliceEnds, sliceOf, stackArrays, withElement, withSlice } from './subscripts.ts';

export const FORM_SCHEMA = '';

/** It takes `fixed` arguments, and with `variadic` then a list of more. The binder gives each call its type. */
export function defineForm(
  name: string,
  fixed: number,
  traits: { variadic?: boolean; strict?: boolean; volatility?: 'stable' },
  implement: (site: CallSite) => Body,
): string {
  const args = Array.from({ length: fixed + Number(traits.variadic ?? false) }, () => any.oid);
  return defineFunction({
    kind: 'function',
    schema: FORM_SCHEMA,
    name: `<${name}>`,
    args,
    returns: any.oid,
    strict: false,
    ...traits,
    implement,
  }).id;
}

/** In a slice's arguments, `false` is an end that was left out. */
type Ends = readonly (number | false)[];
const pairsOf = (ends: Ends): SliceEnds[] => {
  const end = (i: number) => (ends[i] === false ? undefined : ends[i]);
  return Array.from({ length: ends.length / 2 }, (_, i) => [end(2 * i), end(2 * i + 1)]);
};

function assignable<T>(subscripts: readonly (T | null)[]): readonly T[] {
  if (subscripts.includes(null))
    throw new SqlError(SqlState.nullValueNotAllowed, 'array subscript in assignment must not be null');
  return subscripts as T[];
}

const list = { variadic: true };

export const FORMS = {
  array: defineForm('array', 0, list, () => (items: Value[]) => arrayOf(items)),
  arrayOfArrays: defineForm(
    'array of arrays',
    0,
    list,
    () => (arrays: (SqlArray | null)[]) =>
      stackArrays(arrays, 'multidimensional arrays must have array expressions with matching dimensions'),
  ),
  element: defineForm(
    'element',
    1,
    { ...list, strict: true },
    () => (array: SqlArray, at: number[]) => elementAt(array, at),
  ),
  slice: defineForm(
    'slice',
    1,
    { ...list, strict: true },
    () => (array: SqlArray, ends: Ends) => sliceOf(array, pairsOf(ends)),
  ),
  setElement: defineForm(
    'set element',
    2,
    list,
    () => (array: SqlArray | null, value: Value, at: (number | null)[]) =>
      withElement(array ?? EMPTY_ARRAY, assignable(at), value),
  ),
  setSlice: defineForm(
    'set slice',
    2,
    list,
    () => (array: SqlArray | null, source: SqlArray | null, ends: (number | false | null)[]) => {
      const pairs = pairsOf(assignable(ends));
      return source ? withSlice(array ?? EMPTY_ARRAY, pairs, source) : array;
    },
  ),
  /** Takes the fields' descriptions, and then their values. */
  row: defineForm(
    'row',
    1,
    list,
    ({ returns: { fields: own } }) =>
      (fields: RecordField[], values: Row) =>
        own ? compositeOf(own, values) : { fields, values },
  ),
  /** Describes the bare row that a function with `columns` gives. */
  described: defineForm('described row', 2, { strict: true }, () => (values: Row, fields: RecordField[]) => ({
    fields,
    values,
  })),
  /** Takes a row, a position in it and, for display, the field's name: empty for a function's only column. */
  field: defineForm(
    'field',
    3,
    { strict: true },
    () => (row: Row | SqlRecord, position: number) =>
      (Array.isArray(row) ? row : (row as SqlRecord).values)[position] ?? null,
  ),
  setField: defineForm(
    'set field',
    3,
    {},
    ({ returns }) =>
      (row: Row | null, position: number, value: Value) =>
        ((returns.base ?? returns).fields ?? []).map((_, i) => (i === position ? value : (row?.[i] ?? null))),
  ),
  /** `IS NULL` if the second argument is true, and otherwise `IS NOT NULL`. Each must hold for every field. */
  rowIsNull: defineForm(
    'row is null',
    2,
    {},
    ({ args: [type = record] }) =>
      (row: Datum | null, wanted: boolean, env: Env) =>
        row === null ? wanted : fieldsOf(type, row, env).every(({ value }) => (value === null) === wanted),
  ),
  /** A sum that cannot overflow, since it is only compared. */
  unboundedSum: defineForm('sum', 2, { strict: true }, () => addExact),
} as const;

defineComparisons(record);

/** The `*=` family compares bytes. It needs no order, and tells apart values that are equal, such as 1.0 and 1.00. */
function compareImages(a: SqlRecord, b: SqlRecord, env: Env): number {
  const [left, right] = [fieldsOf(record, a, env), fieldsOf(record, b, env)];
  const unlike = (what: string) =>
    new SqlError(SqlState.datatypeMismatch, `cannot compare records with different ${what}`);
  for (const [i, { type, value }] of left.slice(0, right.length).entries()) {
    const other = must(right[i]);
    if (other.type.oid !== type.oid) throw unlike('column types');
    const order =
      value === null || other.value === null
        ? Number(value === null) - Number(other.value === null)
        : Buffer.compare(imageOf(type, value, env), imageOf(type, other.value, env));
    if (order !== 0) return order;
  }
  if (left.length !== right.length) throw unlike('numbers of columns');
  return 0;
}
for (const [symbol, holds] of Object.entries(COMPARISON_HOLDS))
  operator(`*${symbol}`, [record, record], bool, (a, b, env) => holds(compareImages(a, b, env)), {
    volatility: 'stable',
  });
