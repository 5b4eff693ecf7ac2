// The hstore extension.

import type { Env } from '../env.ts';
import { must, SqlError, SqlState } from '../errors.ts';
import { fieldOf, formatJson, type Json } from '../json/value.ts';
import { arrayOf, arrayType, EMPTY_ARRAY, type SqlArray } from '../types/array.ts';
import { bool } from '../types/boolean.ts';
import { parseDecimal } from '../types/decimal.ts';
import { type Hstore, hstore, hstoreOf, nullKey, type Pair, pairsOf } from '../types/hstore.ts';
import { json, jsonb } from '../types/json.ts';
import { anyelement } from '../types/pseudo.ts';
import { fieldsOf, record } from '../types/record.ts';
import { text } from '../types/text.ts';
import { type Datum, fittedTo, type Row, type SqlType } from '../types/type.ts';
import { defineCast } from './cast.ts';
import { defineForm } from './forms.ts';
import { defineComparisons, defineFunction, fn, inExtension, nullableFn, operator, setFn } from './function.ts';

const HSTORE = inExtension('hstore');
const texts = arrayType(text);

/** An operator, and the function that it stands for. */
function both<const A extends readonly SqlType[], R extends Datum>(
  symbol: string,
  ...[name, args, returns, body]: Parameters<typeof fn<A, R>>
): void {
  fn(name, args, returns, body, HSTORE);
  operator(symbol, args, returns, body, HSTORE);
}

function valueAt(value: Hstore, key: string | null): string | null {
  const found = key === null ? undefined : fieldOf(value, key);
  return typeof found === 'string' ? found : null;
}

const has = (value: Hstore, key: string | null) => key !== null && fieldOf(value, key) !== undefined;
const hasPair = (value: Hstore, [key, item]: Pair) => has(value, key) && valueAt(value, key) === item;
const contains = (value: Hstore, part: Hstore) => pairsOf(part).every((pair) => hasPair(value, pair));
const keeping = (value: Hstore, test: (pair: Pair) => boolean) => hstoreOf(pairsOf(value).filter(test));
const valuesOf = (value: Hstore) => pairsOf(value).map(([, item]) => item);
const merged = (a: Hstore, b: Hstore) => hstoreOf([...pairsOf(b), ...pairsOf(a)]);

function byKeys(value: Hstore, keys: SqlArray<string>, wanted: boolean): Hstore {
  const given = new Set(keys.items);
  return keeping(value, ([key]) => given.has(key) === wanted);
}

defineComparisons(hstore, hstore, HSTORE);
both('->', 'fetchval', [hstore, text], text, valueAt);
both('->', 'slice_array', [hstore, texts], texts, (value, keys) => ({
  ...keys,
  items: keys.items.map((key) => valueAt(value, key)),
}));
both('||', 'hs_concat', [hstore, hstore], hstore, merged);
both('?', 'exist', [hstore, text], bool, has);
both('?|', 'exists_any', [hstore, texts], bool, (value, { items }) => items.some((key) => has(value, key)));
both('?&', 'exists_all', [hstore, texts], bool, (value, { items }) =>
  items.every((key) => key === null || has(value, key)),
);
both('@>', 'hs_contains', [hstore, hstore], bool, contains);
both('<@', 'hs_contained', [hstore, hstore], bool, (part, value) => contains(value, part));
both('-', 'delete', [hstore, text], hstore, (value, gone) => keeping(value, ([key]) => key !== gone));
both('-', 'delete', [hstore, texts], hstore, (value, keys) => byKeys(value, keys, false));
both('-', 'delete', [hstore, hstore], hstore, (value, gone) => keeping(value, (pair) => !hasPair(gone, pair)));
both('%%', 'hstore_to_array', [hstore], texts, (value) => arrayOf(pairsOf(value).flat()));
both('%#', 'hstore_to_matrix', [hstore], texts, (value) =>
  value.keys.length === 0 ? EMPTY_ARRAY : { dims: [value.keys.length, 2], lower: [1, 1], items: pairsOf(value).flat() },
);
fn('slice', [hstore, texts], hstore, (value, keys) => byKeys(value, keys, true), HSTORE);
fn('defined', [hstore, text], bool, (value, key) => valueAt(value, key) !== null, HSTORE);
fn('akeys', [hstore], texts, ({ keys }) => arrayOf(keys), HSTORE);
fn('avals', [hstore], texts, (value) => arrayOf(valuesOf(value)), HSTORE);
setFn('skeys', [hstore], text, ({ keys }) => keys, HSTORE);
setFn('svals', [hstore], text, valuesOf, HSTORE);
setFn('each', [hstore], record as SqlType, pairsOf, {
  ...HSTORE,
  columns: ['key', 'value'].map((name) => ({ name, type: text.oid })),
});

const misshapen = (message: string) => new SqlError(SqlState.arraySubscriptError, message);

function zipped(keys: readonly (string | null)[], values: readonly (string | null)[]): Hstore {
  if (keys.includes(null)) throw nullKey();
  return hstoreOf(keys.map((key, i) => [must(key), values[i] ?? null]));
}

function fromArray({ dims, items }: SqlArray<string>): Hstore {
  if (dims.length > 2 || (dims.length === 2 && dims[1] !== 2)) throw misshapen('array must have two columns');
  if (items.length % 2 !== 0) throw misshapen('array must have even number of elements');
  return zipped(
    items.filter((_, i) => i % 2 === 0),
    items.filter((_, i) => i % 2 === 1),
  );
}

function fromArrays(keys: SqlArray<string> | null, values: SqlArray<string> | null): Hstore | null {
  if (!keys) return null;
  if (keys.dims.length > 1 || (values && `${values.dims} ${values.lower}` !== `${keys.dims} ${keys.lower}`))
    throw misshapen('arrays must have one dimension and the same bounds');
  return zipped(keys.items, values?.items ?? []);
}

nullableFn('hstore', [text, text], hstore, (key, value) => (key === null ? null : hstoreOf([[key, value]])), HSTORE);
nullableFn('hstore', [texts, texts], hstore, fromArrays, HSTORE);
fn('hstore', [texts], hstore, fromArray, HSTORE);
defineCast(texts, hstore, 'explicit', fromArray);

defineFunction({
  ...HSTORE,
  kind: 'function',
  name: 'hstore',
  args: [record.oid],
  returns: hstore.oid,
  implement:
    ({ args: [type] }) =>
    (row: Datum, env: Env) =>
      hstoreOf(
        fieldsOf(must(type), row, env).map(({ name, type, value }) => [
          name,
          value === null ? null : type.format(value, env),
        ]),
      ),
});

function populate({ fields }: SqlType, row: Row | null, from: Hstore | null, env: Env): Row | null {
  if (!fields) throw new SqlError(SqlState.datatypeMismatch, 'first argument must be a rowtype');
  if (!from) return row;
  return fields.map(({ name, type, typmod = -1, dropped }, i) => {
    if (dropped || (row && !has(from, name))) return row?.[i] ?? null;
    const written = valueAt(from, name);
    if (written === null) return type.constrain?.(null, env) ?? null;
    return fittedTo(type, typmod, type.parse(written, env));
  });
}

for (const [kind, name] of [
  ['function', 'populate_record'],
  ['operator', '#='],
] as const) {
  defineFunction({
    ...HSTORE,
    kind,
    name,
    args: [anyelement.oid, hstore.oid],
    returns: anyelement.oid,
    strict: false,
    implement:
      ({ returns }) =>
      (row: Row | null, from: Hstore | null, env: Env) =>
        populate(returns, row, from, env),
  });
}

/** Takes `t`, `f` and numbers for what they look like. */
function loosely(item: Json): Json {
  if (item === 't' || item === 'f') return item === 't';
  return typeof item === 'string' && /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/.test(item) ? parseDecimal(item) : item;
}

const loose = ({ keys, values }: Hstore): Json => ({ keys, values: values.map(loosely) });

fn('hstore_to_json', [hstore], json, (value) => formatJson(value), HSTORE);
fn('hstore_to_jsonb', [hstore], jsonb, (value) => value, HSTORE);
fn('hstore_to_json_loose', [hstore], json, (value) => formatJson(loose(value)), HSTORE);
fn('hstore_to_jsonb_loose', [hstore], jsonb, loose, HSTORE);
defineCast(hstore, json, 'explicit', (value) => formatJson(value));
defineCast(hstore, jsonb, 'explicit', (value) => value);

/** For `SET h[key] = value`. */
export const ASSIGN_HSTORE = defineForm(
  'set hstore',
  3,
  {},
  () => (old: Hstore | null, value: string | null, key: string | null) => {
    if (key === null) throw nullKey();
    return hstoreOf([[key, value], ...(old ? pairsOf(old) : [])]);
  },
);
