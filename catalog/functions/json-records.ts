// Filling rows from json and jsonb objects.
import type { Env } from '../env.ts';
import { must, SqlError, SqlState } from '../errors.ts';
import { JSON_FORMS, type JsonForm } from '../json/forms.ts';
import { quoteJson } from '../json/value.ts';
import { EMPTY_ARRAY, type SqlArray } from '../types/array.ts';
import { itemCount } from '../types/array-shape.ts';
import { bool } from '../types/boolean.ts';
import { json, jsonb } from '../types/json.ts';
import { anyelement } from '../types/pseudo.ts';
import { RECORD_OID, type RecordField, type SqlRecord } from '../types/record.ts';
import { type Datum, type Field, fittedTo, type Row, type SqlType, type Value } from '../types/type.ts';
import { type CallSite, defineFunction, STABLE } from './function.ts';
import { requireKind } from './json-read.ts';

const constrained = <V extends Value>(type: SqlType, value: V, env: Env): V =>
  type.constrain ? type.constrain(value, env) : value;

class Filler {
  constructor(
    private readonly form: JsonForm,
    private readonly env: Env,
  ) {}

  /** A field that the object lacks keeps its value in `base`. */
  row(fields: readonly Field[], object: Datum, base: Row | null): Row {
    const given = new Map(this.form.entries(requireKind(this.form, object, 'object', 'populate_composite')));
    return fields.map(({ name, type, typmod = -1, dropped }, i) => {
      const [item, old = null] = [given.get(name), base?.[i]];
      if (dropped || (item === undefined && base)) return old;
      return this.#value(type, typmod, item, old);
    });
  }

  #value(declared: SqlType, typmod: number, item: Datum | undefined, old: Value): Value {
    const { form, env } = this;
    const kind = item === undefined ? 'null' : form.kind(item);
    if (item === undefined || kind === 'null') return constrained(declared, null, env);
    const type = declared.base ?? declared;
    if (type.fields && kind !== 'string')
      return constrained(declared, this.row(type.fields, item, old as Row | null), env);
    if (type.element && kind !== 'string') return constrained(declared, this.#array(type.element, typmod, item), env);
    const isJson = type.oid === json.oid || type.oid === jsonb.oid;
    // A string is spelled afresh, without the escapes that it does not need.
    const written =
      isJson && kind !== 'string'
        ? form.source(item)
        : isJson
          ? quoteJson(must(form.text(item)))
          : must(form.text(item));
    return fittedTo(type, typmod, declared.parse(written, env));
  }

  /** The first element at each level sets the number and size of the dimensions. */
  #array(element: SqlType, typmod: number, whole: Datum): SqlArray {
    const { form } = this;
    const malformed = (message: string) => new SqlError(SqlState.invalidTextRepresentation, message);
    const dims: number[] = [];
    let level: readonly Datum[] = [whole];
    do {
      if (level.some((item) => form.kind(item) !== 'array')) throw malformed('expected JSON array');
      const lists = level.map((item) => form.elements(item));
      dims.push(must(lists[0]).length);
      if (lists.some(({ length }) => length !== dims.at(-1))) throw malformed('malformed JSON array');
      level = lists.flat();
    } while (level[0] !== undefined && form.kind(level[0]) === 'array');
    const lower = dims.map(() => 1);
    if (itemCount(dims, lower) === 0) return EMPTY_ARRAY;
    return { dims, lower, items: level.map((item) => this.#value(element, typmod, item, null)) };
  }
}

/** Gives a function from an object to a row of the type that the call returns. */
function rowMaker(name: string, form: JsonForm, site: CallSite, base: Value, env: Env): (object: Datum) => Datum {
  const filler = new Filler(form, env);
  const type = site.returns.base ?? site.returns;
  const own = type.fields;
  if (own) return (object) => constrained(site.returns, filler.row(own, object, base as Row | null), env);
  if (type.oid !== RECORD_OID)
    throw new SqlError(SqlState.datatypeMismatch, `first argument of ${name} must be a row type`);
  const fields: readonly RecordField[] | undefined = (base as SqlRecord | null)?.fields ?? site.fields;
  if (!fields) throw new SqlError(SqlState.featureNotSupported, `could not determine row type for result of ${name}`);
  const typed = fields.map((field) => ({ ...field, type: env.catalog.type(field.type) }));
  return (object) => ({ fields, values: filler.row(typed, object, (base as SqlRecord | null)?.values ?? null) });
}

for (const form of JSON_FORMS) {
  for (const returnsSet of [false, true]) {
    const suffix = returnsSet ? 'recordset' : 'record';
    const common = { kind: 'function', returnsSet, ...STABLE } as const;
    const fill = (name: string, site: CallSite, base: Value, source: Value, env: Env): Value => {
      const toRow = rowMaker(name, form, site, base, env);
      if (source === null) return returnsSet ? [] : base;
      return returnsSet ? form.elements(requireKind(form, source, 'array', name)).map(toRow) : toRow(source);
    };
    const [populate, convert] = [`${form.type.name}_populate_${suffix}`, `${form.type.name}_to_${suffix}`];
    // The json forms still take a flag that no longer does anything.
    const flag = form.type.oid === json.oid ? [bool.oid] : [];
    defineFunction({
      ...common,
      name: populate,
      args: [anyelement.oid, form.type.oid, ...flag],
      argNames: ['base', 'from_json', 'use_json_as_text'].slice(0, 2 + flag.length),
      defaults: flag.map(() => 'false'),
      returns: anyelement.oid,
      strict: false,
      implement:
        (site) =>
        (base: Value, source: Value, ...rest: unknown[]) =>
          fill(populate, site, base, source, rest.at(-1) as Env),
    });
    defineFunction({
      ...common,
      name: convert,
      args: [form.type.oid],
      returns: RECORD_OID,
      implement: (site) => (source: Datum, env: Env) => fill(convert, site, null, source, env),
    });
  }
}
