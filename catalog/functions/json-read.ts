// Taking json and jsonb values apart.
import { SqlError, SqlState } from '../errors.ts';
import { JSON_FORMS, type JsonForm } from '../json/forms.ts';
import { arrayType } from '../types/array.ts';
import { int4 } from '../types/integer.ts';
import { record } from '../types/record.ts';
import { text } from '../types/text.ts';
import type { Datum, SqlType, Value } from '../types/type.ts';
import { defineFunction, fn, operator, setFn } from './function.ts';

export function requireKind(form: JsonForm, value: Datum, wanted: 'array' | 'object', caller: string): Datum {
  const kind = form.kind(value);
  if (kind === wanted) return value;
  const found = kind === 'array' || kind === 'object' ? `an ${kind}` : 'a scalar';
  throw new SqlError(SqlState.invalidParameterValue, `cannot call ${caller} on ${found}`);
}

/** A step of a path as a position in an array, if it is one. */
export function positionOf(step: string): number | undefined {
  const position = /^[ \t-\r]*[+-]?\d+$/.test(step) ? Number(step) : Number.NaN;
  return position === (position | 0) ? position : undefined;
}

const elementAt = (form: JsonForm, value: Datum, position: number | undefined): Datum | undefined =>
  position !== undefined && form.kind(value) === 'array' ? form.elements(value).at(position) : undefined;

function follow(form: JsonForm, start: Datum, path: readonly (string | null)[]): Datum | undefined {
  let value: Datum | undefined = form.type.name === 'json' ? (start as string).trim() : start;
  for (const step of path) {
    if (step === null || value === undefined) return undefined;
    value = form.kind(value) === 'array' ? elementAt(form, value, positionOf(step)) : form.field(value, step);
  }
  return value;
}

function stripNulls(form: JsonForm, value: Datum): Datum {
  const kind = form.kind(value);
  const compact = { comma: ',' };
  if (kind === 'array')
    return form.array(
      form.elements(value).map((item) => stripNulls(form, item)),
      compact,
    );
  if (kind !== 'object')
    return kind === 'string' ? form.fromJsonb(form.text(value) ?? '') : form.fromSource(form.source(value).trim());
  const kept = form.entries(value).filter(([, item]) => form.kind(item) !== 'null');
  return form.object(
    kept.map(([key, item]) => [key, stripNulls(form, item)]),
    compact,
  );
}

for (const form of JSON_FORMS) {
  const { type } = form;
  const prefix = type.name;
  const elements = (value: Datum, caller: string) => form.elements(requireKind(form, value, 'array', caller));
  const entries = (value: Datum, caller: string) => form.entries(requireKind(form, value, 'object', caller));
  const results: [arrow: string, suffix: string, returns: SqlType, (value: Datum | undefined) => Value][] = [
    ['', '', type, (value) => value ?? null],
    ['>', '_text', text, (value) => (value === undefined ? null : form.text(value))],
  ];
  for (const [arrow, suffix, returns, finish] of results) {
    const field = (value: Datum, key: string) => finish(form.field(value, key));
    // jsonb keeps a lone scalar as an array of one, and this operator shows it.
    const element = (value: Datum, position: number) =>
      finish(
        prefix === 'jsonb' && !/array|object/.test(form.kind(value))
          ? [value].at(position)
          : elementAt(form, value, position),
      );
    const atPath = (value: Datum, path: readonly (string | null)[]) => finish(follow(form, value, path));
    operator(`->${arrow}`, [type, text], returns, field);
    operator(`->${arrow}`, [type, int4], returns, element);
    operator(`#>${arrow}`, [type, arrayType(text)], returns, (value, path) => atPath(value, path.items));
    fn(`${prefix}_object_field${suffix}`, [type, text], returns, field);
    fn(`${prefix}_array_element${suffix}`, [type, int4], returns, element);
    defineFunction({
      kind: 'function',
      name: `${prefix}_extract_path${suffix}`,
      args: [type.oid, text.oid],
      variadic: true,
      returns: returns.oid,
      implement: () => atPath,
    });
    const [each, items] = [`${prefix}_each${suffix}`, `${prefix}_array_elements${suffix}`];
    const value = { name: 'value', type: returns.oid };
    setFn(
      each,
      [type],
      record as SqlType,
      (object) => entries(object, each).map(([key, item]) => [key, finish(item)]),
      {
        columns: [{ name: 'key', type: text.oid }, value],
      },
    );
    setFn(items, [type], returns, (array) => elements(array, items).map((item) => [finish(item)]), {
      columns: [value],
    });
  }
  fn(`${prefix}_typeof`, [type], text, (value) => form.kind(value));
  fn(`${prefix}_array_length`, [type], int4, (value) => elements(value, `${prefix}_array_length`).length);
  fn(`${prefix}_strip_nulls`, [type], type, (value) => stripNulls(form, value));
  setFn(`${prefix}_object_keys`, [type], text, (value) => entries(value, `${prefix}_object_keys`).map(([key]) => key));
}
