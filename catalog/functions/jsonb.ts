// What only jsonb has: containment, changes and casts.

import { invalidParameter, SqlError, SqlState } from '../errors.ts';
import { parseJson } from '../json/reader.ts';
import {
  entriesOf,
  fieldOf,
  formatJson,
  isArray,
  isContainer,
  isNumber,
  isObject,
  JSON_NULL,
  type Json,
  kindOf,
  objectOf,
} from '../json/value.ts';
import { checkItems } from '../memory.ts';
import { arrayType, type SqlArray } from '../types/array.ts';
import { itemCount } from '../types/array-shape.ts';
import { bool } from '../types/boolean.ts';
import { float4, float8 } from '../types/float.ts';
import { int2, int4, int8 } from '../types/integer.ts';
import { compareJson, json, jsonb, jsonKey } from '../types/json.ts';
import { numeric } from '../types/numeric.ts';
import { text } from '../types/text.ts';
import type { Datum, SqlType } from '../types/type.ts';
import { defineCast, findCast } from './cast.ts';
import { defineForm } from './forms.ts';
import { defineComparisons, fn, namedOperator, nullableFn, operator } from './function.ts';
import { positionOf } from './json-read.ts';

const texts = arrayType(text);

defineComparisons(jsonb);
defineCast(json, jsonb, 'assignment', parseJson);
defineCast(jsonb, json, 'assignment', (value) => formatJson(value));
for (const target of [bool, numeric, int2, int4, int8, float4, float8] as SqlType[]) {
  defineCast(jsonb, target, 'explicit', (value, env) => {
    if (target === bool ? typeof value === 'boolean' : isNumber(value)) {
      return target === bool || target === numeric ? value : (findCast(numeric, target)?.convert?.(value, env) ?? null);
    }
    throw invalidParameter(
      `cannot cast jsonb ${isNumber(value) ? 'numeric' : kindOf(value)} to type ${target.displayName}`,
    );
  });
}
fn('jsonb_pretty', [jsonb], text, (value) => formatJson(value, '\n'));

/** Past this many wanted elements, an array's scalars are looked up in a set. */
const FEW_ELEMENTS = 8;

function holds(whole: Json | undefined, part: Json): boolean {
  if (isObject(part))
    return isObject(whole) && part.keys.every((key, i) => holds(fieldOf(whole, key), part.values[i] as Json));
  if (!isArray(part)) return whole !== undefined && compareJson(whole, part) === 0;
  if (!isArray(whole)) return false;
  const scalars = part.length > FEW_ELEMENTS && new Set(whole.map((item) => isContainer(item) || jsonKey(item)));
  return part.every((wanted) =>
    scalars && !isContainer(wanted) ? scalars.has(jsonKey(wanted)) : whole.some((item) => holds(item, wanted)),
  );
}

/** At the top only, an array also contains a bare scalar. */
const contains = (whole: Json, part: Json) => holds(whole, isArray(whole) && !isContainer(part) ? [part] : part);

const hasKey = (value: Json, key: string): boolean =>
  isObject(value) ? fieldOf(value, key) !== undefined : isArray(value) ? value.includes(key) : value === key;

namedOperator('@>', 'jsonb_contains', [jsonb, jsonb], bool, contains);
namedOperator('<@', 'jsonb_contained', [jsonb, jsonb], bool, (part, whole) => contains(whole, part));
namedOperator('?', 'jsonb_exists', [jsonb, text], bool, hasKey);
namedOperator('?|', 'jsonb_exists_any', [jsonb, texts], bool, (value, { items }) =>
  items.some((key) => key !== null && hasKey(value, key)),
);
namedOperator('?&', 'jsonb_exists_all', [jsonb, texts], bool, (value, { items }) =>
  items.every((key) => key === null || hasKey(value, key)),
);

const asArray = (value: Json) => (isArray(value) ? value : [value]);
namedOperator('||', 'jsonb_concat', [jsonb, jsonb], jsonb, (a, b) => {
  if (isObject(a) && isObject(b)) return objectOf([...entriesOf(a), ...entriesOf(b)]);
  checkItems(asArray(a).length + asArray(b).length);
  return asArray(a).concat(asArray(b));
});

function flat({ dims, items }: SqlArray<string>): readonly (string | null)[] {
  if (dims.length > 1) throw new SqlError(SqlState.arraySubscriptError, 'wrong number of array subscripts');
  return items;
}

function withoutKeys(value: Json, keys: readonly (Datum | null)[]): Json {
  if (!isContainer(value)) throw invalidParameter('cannot delete from scalar');
  const gone = new Set(keys);
  return isArray(value)
    ? value.filter((item) => !gone.has(item))
    : objectOf(entriesOf(value).filter(([key]) => !gone.has(key)));
}

namedOperator('-', 'jsonb_delete', [jsonb, text], jsonb, (value, key) => withoutKeys(value, [key]));
operator('-', [jsonb, texts], jsonb, (value, keys) => withoutKeys(value, flat(keys)));
namedOperator('-', 'jsonb_delete', [jsonb, int4], jsonb, (value, position) => {
  if (!isArray(value))
    throw invalidParameter(`cannot delete from ${isObject(value) ? 'object using integer index' : 'scalar'}`);
  return value.at(position) === undefined ? value : value.toSpliced(position, 1);
});

/** What happens where a path ends. `assign` also makes what the path lacks on the way, and pads arrays with null. */
type Change = 'delete' | 'replace' | 'create' | 'before' | 'after' | 'assign';

function changeAt(root: Json, path: readonly (string | null)[], change: Change, fresh: Json): Json {
  const adds = change !== 'delete' && change !== 'replace';
  const visit = (value: Json, level: number): Json => {
    const step = path[level];
    if (step === null || step === undefined) {
      throw new SqlError(SqlState.nullValueNotAllowed, `path element at position ${level + 1} is null`);
    }
    const isLast = level === path.length - 1;
    const creates = isLast ? adds : change === 'assign';
    const created = () =>
      isLast ? fresh : visit(positionOf(path[level + 1] ?? '') === undefined ? objectOf([]) : [], level + 1);
    if (isObject(value)) {
      const old = fieldOf(value, step);
      if (old === undefined && !creates) return value;
      if (old !== undefined && isLast && (change === 'before' || change === 'after'))
        throw invalidParameter('cannot replace existing key');
      if (isLast && change === 'delete') return withoutKeys(value, [step]);
      return objectOf([...entriesOf(value), [step, old === undefined || isLast ? created() : visit(old, level + 1)]]);
    }
    if (!isArray(value)) {
      if (change === 'assign') throw invalidParameter('cannot replace existing key');
      return value;
    }
    const position = positionOf(step);
    if (position === undefined) {
      throw new SqlError(
        SqlState.invalidTextRepresentation,
        `path element at position ${level + 1} is not an integer: "${step}"`,
      );
    }
    const at = position < 0 ? position + value.length : position;
    const old = value[at];
    if (old !== undefined) {
      if (!isLast) return value.with(at, visit(old, level + 1));
      if (change === 'before' || change === 'after') return value.toSpliced(at + Number(change === 'after'), 0, fresh);
      return change === 'delete' ? value.toSpliced(at, 1) : value.with(at, fresh);
    }
    if (!creates) return value;
    if (change !== 'assign') return at < 0 ? [fresh, ...value] : [...value, fresh];
    if (at < 0) throw invalidParameter(`path element at position ${level + 1} is out of range: ${position}`);
    return [...value, ...new Array<Json>(itemCount([at - value.length], [1])).fill(JSON_NULL), created()];
  };
  return visit(root, 0);
}

function changed(root: Json, path: SqlArray<string>, change: Change, fresh: Json = JSON_NULL): Json {
  const steps = flat(path);
  if (!isContainer(root)) throw invalidParameter(`cannot ${change === 'delete' ? 'delete' : 'set'} path in scalar`);
  const isEmpty = (isArray(root) ? root : root.keys).length === 0;
  return steps.length === 0 || (isEmpty && (change === 'delete' || change === 'replace'))
    ? root
    : changeAt(root, steps, change, fresh);
}

const setArgs = [jsonb, texts, jsonb, bool] as const;
const setNames = ['jsonb_in', 'path', 'replacement', 'create_if_missing'];
const set = (root: Json, path: SqlArray<string>, fresh: Json, creates: boolean) =>
  changed(root, path, creates ? 'create' : 'replace', fresh);

namedOperator('#-', 'jsonb_delete_path', [jsonb, texts], jsonb, (root, path) => changed(root, path, 'delete'));
fn('jsonb_set', setArgs, jsonb, set, { argNames: setNames, defaults: ['true'] });
fn(
  'jsonb_insert',
  setArgs,
  jsonb,
  (root, path, fresh, after) => changed(root, path, after ? 'after' : 'before', fresh),
  {
    argNames: setNames.with(3, 'insert_after'),
    defaults: ['false'],
  },
);
nullableFn(
  'jsonb_set_lax',
  [...setArgs, text],
  jsonb,
  (root, path, fresh, creates, treatment) => {
    if (root === null || path === null || creates === null) return null;
    if (treatment !== null && (fresh !== null || treatment === 'use_json_null'))
      return set(root, path, fresh ?? JSON_NULL, creates);
    if (treatment === 'delete_key') return changed(root, path, 'delete');
    if (treatment === 'return_target') return root;
    if (treatment === 'raise_exception')
      throw new SqlError(SqlState.nullValueNotAllowed, 'JSON value must not be null');
    throw invalidParameter(
      'null_value_treatment must be "delete_key", "return_target", "use_json_null", or "raise_exception"',
    );
  },
  { argNames: [...setNames, 'null_value_treatment'], defaults: ['true', "'use_json_null'"] },
);

/** `SET column[a][b] = value`. It takes the column, the value and then the subscripts, as text or integers. */
export const ASSIGN_JSONB = defineForm(
  'set jsonb',
  2,
  { variadic: true },
  () => (root: Json | null, fresh: Json | null, path: (string | number | null)[]) => {
    if (path.includes(null))
      throw new SqlError(SqlState.nullValueNotAllowed, 'jsonb subscript in assignment must not be null');
    return changeAt(
      root ?? (typeof path[0] === 'number' ? [] : objectOf([])),
      path.map(String),
      'assign',
      fresh ?? JSON_NULL,
    );
  },
);
