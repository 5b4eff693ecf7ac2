// Row values. One of a composite type is a plain array, and an anonymous record carries its own description.
import type { Env } from '../env.ts';
import { must, SqlError, SqlState, unsupported } from '../errors.ts';
import { compareMembers, memberKey } from './array.ts';
import { BinaryReader, int32Bytes, lengthPrefixed } from './container-binary.ts';
import {
  builtinTypes,
  defineType,
  type Field,
  fittedTo,
  type Ordering,
  orderOf,
  type Row,
  type SqlType,
  type TypeId,
  type Value,
} from './type.ts';

/** A field as plain data. `fields` is set if it is itself a record whose shape is known. */
export interface RecordField {
  readonly name: string;
  readonly type: TypeId;
  readonly typmod?: number;
  readonly fields?: readonly RecordField[];
}

export interface SqlRecord {
  readonly fields: readonly RecordField[];
  readonly values: Row;
}

export interface FieldValue {
  readonly name: string;
  readonly type: SqlType;
  readonly value: Value;
}

type TypeLookup = (oid: TypeId) => SqlType;

export const RECORD_OID = 2249;
export const RECORD_ARRAY_OID = 2287;

export const isRowType = (type: SqlType): boolean =>
  type.oid === RECORD_OID || (type.base ?? type).fields !== undefined;

/** A value that was stored before its type gained a field is shorter than the type. */
const compositeMembers = (fields: readonly Field[], row: Row): FieldValue[] =>
  fields.flatMap(({ name, type, dropped }, i) => (dropped ? [] : { name, type, value: row[i] ?? null }));

const recordMembers = (typeOf: TypeLookup, { fields, values }: SqlRecord): FieldValue[] =>
  fields.map(({ name, type }, i) => ({ name, type: typeOf(type), value: values[i] ?? null }));

/** The fields of a value of any row type. */
export function fieldsOf(type: SqlType, value: unknown, env: Env): FieldValue[] {
  const { fields } = type.base ?? type;
  return fields
    ? compositeMembers(fields, value as Row)
    : recordMembers((oid) => env.catalog.type(oid), value as SqlRecord);
}

export const describeFields = (fields: readonly Field[]): RecordField[] =>
  fields.flatMap(({ name, type, typmod, dropped }) => (dropped ? [] : { name, type: type.oid, typmod }));

/** Puts the values of the live fields at their positions. */
export function compositeOf(fields: readonly Field[], values: Row): Row {
  let next = 0;
  return fields.map(({ dropped }) => (dropped ? null : (values[next++] ?? null)));
}

function formatRow(members: readonly FieldValue[], env: Env): string {
  const parts = members.map(({ type, value }) => {
    if (value === null) return '';
    const text = type.format(value, env);
    return /^$|[(),"\\ \t-\r]/.test(text) ? `"${text.replace(/["\\]/g, '$&$&')}"` : text;
  });
  return `(${parts.join(',')})`;
}

function parseRow(text: string, count: number): (string | null)[] {
  const malformed = (detail: string) =>
    new SqlError(SqlState.invalidTextRepresentation, `malformed record literal: "${text}"`, { detail });
  let at = text.search(/[^ \t-\r]/);
  if (text[at++] !== '(') throw malformed('Missing left parenthesis.');
  const parts = Array.from({ length: count }, (_, i) => {
    if (i > 0 && text[at++] !== ',') throw malformed('Too few columns.');
    let part: string | null = null;
    for (let quoted = false; quoted || (text[at] !== ',' && text[at] !== ')'); at++) {
      part ??= '';
      if (text[at] === '\\' || (quoted && text.startsWith('""', at))) part += text[++at];
      else if (text[at] === '"') quoted = !quoted;
      else part += text[at];
      if (at >= text.length) throw malformed('Unexpected end of input.');
    }
    return part;
  });
  if (text[at++] !== ')') throw malformed('Too many columns.');
  if (/[^ \t-\r]/.test(text.slice(at))) throw malformed('Junk after right parenthesis.');
  return parts;
}

function binaryOf(type: SqlType) {
  if (!type.binary)
    throw new SqlError(SqlState.undefinedFunction, `no binary form is available for type ${type.displayName}`);
  return type.binary;
}

const writeRow = (members: readonly FieldValue[], env: Env): Buffer =>
  Buffer.concat([
    int32Bytes(members.length),
    ...members.flatMap(({ type, value }) => [
      int32Bytes(type.oid),
      ...lengthPrefixed(value === null ? null : binaryOf(type).write(value, env)),
    ]),
  ]);

function rowOrder<T>(membersOf: (value: T) => FieldValue[]): Ordering<T> {
  const mismatch = (message: string) => new SqlError(SqlState.datatypeMismatch, `cannot compare ${message}`);
  const key = (row: T) =>
    `(${membersOf(row)
      .map(({ type, value }) => memberKey(orderOf(type, 'equality'), value))
      .join('')}!`;
  return {
    key,
    identity: key,
    compare(a, b) {
      const [left, right] = [membersOf(a), membersOf(b)];
      for (const [i, { type, value }] of left.entries()) {
        const other = right[i];
        if (!other) break;
        if (other.type.oid !== type.oid)
          throw mismatch(
            `dissimilar column types ${type.displayName} and ${other.type.displayName} at record column ${i + 1}`,
          );
        const found = compareMembers(orderOf(type), value, other.value);
        if (found !== 0) return found;
      }
      if (left.length !== right.length) throw mismatch('record types with different numbers of columns');
      return 0;
    },
  };
}

/** A user's composite type, or a table's row type. A value has a position for each of `fields`, dropped or not. */
export function compositeType(
  identity: Pick<SqlType, 'oid' | 'arrayOid' | 'name' | 'displayName'>,
  fields: readonly Field[],
): SqlType<Row> {
  const live = fields.filter(({ dropped }) => !dropped);
  const membersOf = (row: Row) => compositeMembers(fields, row);
  const fitted = ({ type, typmod = -1 }: Field, value: Value) => fittedTo(type, typmod, value);
  return {
    ...identity,
    category: 'C',
    byteLength: -1,
    storage: 'packed',
    fields,
    parse(text, env) {
      const parts = parseRow(text, live.length);
      return compositeOf(
        fields,
        live.map((field, i) =>
          fitted(
            field,
            parts[i] === null ? (field.type.constrain?.(null, env) ?? null) : field.type.parse(parts[i] as string, env),
          ),
        ),
      );
    },
    format: (row, env) => formatRow(membersOf(row), env),
    binary: {
      read(bytes, env) {
        const reader = new BinaryReader(bytes);
        const count = reader.int32();
        if (count !== live.length)
          throw new SqlError(SqlState.datatypeMismatch, `wrong number of columns: ${count}, expected ${live.length}`);
        const values = live.map((field) => {
          const [type, member] = [reader.int32() >>> 0, reader.member()];
          if (type !== field.type.oid)
            throw new SqlError(SqlState.datatypeMismatch, `wrong data type: ${type}, expected ${field.type.oid}`);
          return fitted(field, member && binaryOf(field.type).read(member, env));
        });
        reader.end();
        return compositeOf(fields, values);
      },
      write: (row, env) => writeRow(membersOf(row), env),
    },
    order: live.every(({ type }) => type.order) ? rowOrder(membersOf) : undefined,
  };
}

/** A record may hold values of users' types, so each catalog has a `record` of its own. */
export function recordType(typeOf: TypeLookup): SqlType<SqlRecord> {
  const membersOf = (value: SqlRecord) => recordMembers(typeOf, value);
  const refuse = (): never => {
    throw unsupported('input of anonymous composite types');
  };
  return {
    oid: RECORD_OID,
    arrayOid: RECORD_ARRAY_OID,
    name: 'record',
    displayName: 'record',
    category: 'P',
    byteLength: -1,
    storage: 'packed',
    parse: refuse,
    format: (value, env) => formatRow(membersOf(value), env),
    binary: { read: refuse, write: (value, env) => writeRow(membersOf(value), env) },
    order: rowOrder(membersOf),
  };
}

/** For signatures. To print or compare a value, take the type from the call or the catalog. */
export const record = defineType(recordType((oid) => must(builtinTypes().get(oid))));
