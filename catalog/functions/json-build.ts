// Making json and jsonb from SQL values.

import type { Env } from '../env.ts';
import { invalidParameter, must, SqlError, SqlState } from '../errors.ts';
import { JSON_FORMS, type JsonForm, type Spacing, TEXT_FORM } from '../json/forms.ts';
import { type Entry, JSON_NULL, type Json } from '../json/value.ts';
import { gather } from '../memory.ts';
import { arrayType, type SqlArray } from '../types/array.ts';
import { foldDimensions } from '../types/array-text.ts';
import { bool } from '../types/boolean.ts';
import { date, timestamp, timestamptz } from '../types/datetime.ts';
import { formatDate, formatTimestamp, XSD_STYLE } from '../types/datetime-output.ts';
import { sessionZone } from '../types/datetime-settings.ts';
import type { Exact } from '../types/exact.ts';
import { float4, float8 } from '../types/float.ts';
import { hstore } from '../types/hstore.ts';
import { int2, int4, int8 } from '../types/integer.ts';
import { json, jsonb } from '../types/json.ts';
import { numeric } from '../types/numeric.ts';
import { any, anyarray, anyelement } from '../types/pseudo.ts';
import { fieldsOf, isRowType, record } from '../types/record.ts';
import { text } from '../types/text.ts';
import { periodAt } from '../types/time-zone.ts';
import type { Datum, SqlType, Value } from '../types/type.ts';
import { type Body, type CallSite, defineFunction, fn, STABLE } from './function.ts';

const NUMBERS = new Set([int2, int4, int8, float4, float8, numeric].map(({ oid }) => oid));
const COMPACT: Spacing = { comma: ',' };
const SPACED: Spacing = { comma: ', ', colon: ' : ' };

const nullKey = () => new SqlError(SqlState.nullValueNotAllowed, 'null value not allowed for object key');
const isStructured = (type: SqlType) => (type.base ?? type).element !== undefined || isRowType(type);

function scalarText(type: SqlType, value: Datum, env: Env): string {
  if (type.oid === bool.oid) return String(value);
  if (type.oid === date.oid) return formatDate(value as number, XSD_STYLE);
  if (type.oid === timestamp.oid) return formatTimestamp(value as Exact, XSD_STYLE);
  if (type.oid !== timestamptz.oid) return type.format(value, env);
  return formatTimestamp(value as Exact, XSD_STYLE, periodAt(sessionZone(env), value as Exact));
}

/** `spacing` is that of the outermost array or row. */
function convert(form: JsonForm, declared: SqlType, value: Value, env: Env, spacing = COMPACT): Datum {
  if (value === null) return form.fromJsonb(JSON_NULL);
  const type = declared.base ?? declared;
  const { element } = type;
  if (element) {
    const { dims, items } = value as SqlArray;
    const converted = items.map((item) => convert(form, element, item, env));
    if (dims.length <= 1) return form.array(converted, spacing);
    return form.array(
      form.elements(foldDimensions(dims, converted, (members) => form.array(members, COMPACT))),
      spacing,
    );
  }
  if (isRowType(type)) {
    return form.object(
      fieldsOf(type, value, env).map((field) => [field.name, convert(form, field.type, field.value, env)]),
      spacing,
    );
  }
  if (type.oid === json.oid) return form.fromSource(value as string);
  if (type.oid === jsonb.oid || type.oid === bool.oid || type.oid === hstore.oid) return form.fromJsonb(value as Json);
  const shown = scalarText(type, value, env);
  return NUMBERS.has(type.oid) && /\d/.test(shown) ? form.fromSource(shown) : form.fromJsonb(shown);
}

function keyOf(declared: SqlType, value: Datum, env: Env): string {
  const type = declared.base ?? declared;
  if (isStructured(type) || type.oid === json.oid || type.oid === jsonb.oid) {
    throw invalidParameter('key value must be scalar, not array, composite, or json');
  }
  return scalarText(type, value, env);
}

function buildObject(form: JsonForm, types: readonly SqlType[], values: readonly Value[], env: Env): Datum {
  if (values.length % 2 !== 0) throw invalidParameter('argument list must have even number of elements');
  const entries: Entry<Datum>[] = [];
  for (let i = 0; i < values.length; i += 2) {
    const key = values[i] ?? null;
    if (key === null) throw invalidParameter(`argument ${i + 1}: key must not be null`);
    entries.push([keyOf(must(types[i]), key, env), convert(form, must(types[i + 1]), values[i + 1] ?? null, env)]);
  }
  return form.object(entries, SPACED);
}

const badShape = (message: string) => new SqlError(SqlState.arraySubscriptError, message);

function objectOfTexts(form: JsonForm, keys: readonly (string | null)[], values: readonly (string | null)[]): Datum {
  if (keys.includes(null)) throw nullKey();
  return form.object(
    keys.map((key, i) => [must(key), form.fromJsonb(values[i] ?? JSON_NULL)]),
    SPACED,
  );
}

function define(
  name: string,
  args: readonly SqlType[],
  form: JsonForm,
  implement: (site: CallSite) => Body,
  more = {},
): void {
  defineFunction({
    kind: 'function',
    name,
    args: args.map(({ oid }) => oid),
    returns: form.type.oid,
    ...STABLE,
    implement,
    ...more,
  });
}

/** The state is the arguments of every row, one after another. */
function defineCollector(
  name: string,
  args: readonly SqlType[],
  form: JsonForm,
  finish: (types: readonly SqlType[], values: Value[], env: Env) => Datum,
): void {
  defineFunction({
    kind: 'aggregate',
    name,
    args: args.map(({ oid }) => oid),
    returns: form.type.oid,
    strict: false,
    ...STABLE,
    implement: (site) => ({
      init: (): Value[] => [],
      step(values: Value[], first: Value, second: Value) {
        gather(values, first);
        if (args.length > 1) gather(values, second);
        return values;
      },
      final: (values: Value[], env) => (values.length === 0 ? null : finish(site.args, values, env)),
    }),
  });
}

for (const form of JSON_FORMS) {
  const { type } = form;
  const prefix = type.name;
  const list = { variadic: true, strict: false };
  const texts = arrayType(text);
  define(
    `to_${prefix}`,
    [anyelement],
    form,
    ({ args }) =>
      (value: Datum, env: Env) =>
        convert(form, must(args[0]), value, env),
  );
  define(
    `${prefix}_build_array`,
    [any],
    form,
    ({ args }) =>
      (values: Value[], env: Env) =>
        form.array(
          values.map((value, i) => convert(form, must(args[i]), value, env)),
          SPACED,
        ),
    list,
  );
  define(
    `${prefix}_build_object`,
    [any],
    form,
    ({ args }) =>
      (values: Value[], env: Env) =>
        buildObject(form, args, values, env),
    list,
  );
  fn(`${prefix}_build_array`, [], type, () => form.array([], SPACED));
  fn(`${prefix}_build_object`, [], type, () => form.object([], SPACED));
  fn(`${prefix}_object`, [texts], type, ({ dims, items }) => {
    if (dims.length > 2) throw badShape('wrong number of array subscripts');
    if (dims.length === 2 && dims[1] !== 2) throw badShape('array must have two columns');
    if (items.length % 2 !== 0) throw badShape('array must have even number of elements');
    return objectOfTexts(
      form,
      items.filter((_, i) => i % 2 === 0),
      items.filter((_, i) => i % 2 === 1),
    );
  });
  fn(`${prefix}_object`, [texts, texts], type, (keys, values) => {
    if (keys.dims.length > 1 || keys.dims.length !== values.dims.length)
      throw badShape('wrong number of array subscripts');
    if (keys.items.length !== values.items.length) throw badShape('mismatched array dimensions');
    return objectOfTexts(form, keys.items, values.items);
  });
  defineCollector(`${prefix}_agg`, [anyelement], form, ([input = any], values, env) => {
    const items = values.map((value) => convert(form, input, value, env));
    // In json text, each row or array after the first starts a line.
    const breaks = form === TEXT_FORM && isStructured(input);
    return form.array(
      breaks ? items.map((item, i) => (i > 0 && values[i] !== null ? `\n ${item}` : item)) : items,
      SPACED,
    );
  });
  defineCollector(`${prefix}_object_agg`, [any, any], form, ([keyType = any, valueType = any], values, env) => {
    const entries: Entry<Datum>[] = [];
    for (let i = 0; i < values.length; i += 2) {
      const key = values[i] ?? null;
      if (key === null) throw invalidParameter('field name must not be null');
      entries.push([keyOf(keyType, key, env), convert(form, valueType, values[i + 1] ?? null, env)]);
    }
    return form.object(entries, { ...SPACED, padding: ' ' });
  });
}

for (const [name, input] of Object.entries<SqlType>({ array_to_json: anyarray, row_to_json: record })) {
  define(
    name,
    [input],
    TEXT_FORM,
    ({ args }) =>
      (value: Datum, env: Env) =>
        convert(TEXT_FORM, must(args[0]), value, env),
  );
  define(
    name,
    [input, bool],
    TEXT_FORM,
    ({ args }) =>
      (value: Datum, pretty: boolean, env: Env) =>
        convert(TEXT_FORM, must(args[0]), value, env, pretty ? { comma: ',\n ' } : COMPACT),
  );
}
