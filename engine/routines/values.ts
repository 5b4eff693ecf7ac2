// Brings values to the types of variables and results, as an assignment in a routine does.
import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import { castApplies, findCast } from '../../catalog/functions/cast.ts';
import {
  compositeOf,
  describeFields,
  fieldsOf,
  isRowType,
  RECORD_OID,
  type RecordField,
  type SqlRecord,
} from '../../catalog/types/record.ts';
import { type Datum, fittedTo, type Row, type SqlType, type Value } from '../../catalog/types/type.ts';
import type { Typed } from '../algebra/expression.ts';

function converted(env: Env, value: Datum, source: SqlType, target: SqlType): Value {
  if (isRowType(source) && target.fields) {
    const { fields, values } = spread(env, value, source.oid);
    return packRow(env, values, fields, { type: target.oid });
  }
  const cast = findCast(source, target);
  if (!cast || !castApplies(cast, 'assignment')) return target.parse(source.format(value, env), env);
  return cast.convert ? cast.convert(value, env) : value;
}

/** By an assignment cast if there is one, and otherwise through text. */
export function assigned(env: Env, value: Value, from: Typed, to: Typed): Value {
  const { typmod = -1 } = to;
  if (from.type === to.type && typmod < 0 && value !== null) return value;
  const { catalog } = env;
  const target = catalog.type(to.type);
  if (value === null) return target.constrain ? target.constrain(null, env) : null;
  const result = from.type === to.type ? value : converted(env, value, catalog.type(from.type), target);
  return fittedTo(target, typmod, result);
}

/** The live fields of a row type, or undefined for any other type and for a record of unknown shape. */
export function fieldsOfType({ catalog }: Env, typed: Typed): readonly RecordField[] | undefined {
  const { fields } = catalog.type(typed.type);
  return fields ? describeFields(fields) : typed.fields;
}

/** A value of any row type as a record. */
export function spread(env: Env, value: Datum, type: number): SqlRecord {
  if (type === RECORD_OID) return value as SqlRecord;
  const members = fieldsOf(env.catalog.type(type), value, env);
  return { fields: must(fieldsOfType(env, { type })), values: members.map((member) => member.value) };
}

/** Values that `to` has no field for are left out, and fields that there is no value for are NULL. */
export const assignedRow = (env: Env, values: Row, from: readonly Typed[], to: readonly Typed[]): Value[] =>
  to.map((field, i) => assigned(env, values[i] ?? null, from[i] ?? field, field));

/** A value of the composite type `to`, from a row's values. */
export function packRow(env: Env, values: Row, from: readonly Typed[], to: Typed): Value {
  const type = env.catalog.type(to.type);
  const fields = must(type.fields);
  const row = compositeOf(fields, assignedRow(env, values, from, describeFields(fields)));
  return type.constrain ? type.constrain(row, env) : row;
}
