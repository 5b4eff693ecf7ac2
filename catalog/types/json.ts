import { clientBytes, clientText } from '../encodings.ts';
import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import { checkJson, parseJson } from '../json/reader.ts';
import { formatJson, isArray, isNumber, isObject, type Json, type JsonKind, kindOf } from '../json/value.ts';
import { compareDecimal, type Decimal } from './decimal.ts';
import { integerKey, textKey } from './key.ts';
import { numeric } from './numeric.ts';
import { compareText, stringType } from './text.ts';
import { defineType, orderOf } from './type.ts';

export { toJsonb } from '../json/value.ts';

/** The text as it was written. */
export const json = defineType<string>({
  ...stringType,
  oid: 114,
  arrayOid: 199,
  name: 'json',
  displayName: 'json',
  category: 'U',
  parse: checkJson,
  binary: { ...stringType.binary, read: (bytes, env) => checkJson(clientText(bytes, env)) },
});

const RANKS: Record<JsonKind, number> = { null: 1, string: 2, number: 3, boolean: 4, array: 5, object: 6 };

/** A whole value that is an empty array sorts before all else, as it does in PostgreSQL. */
const rankOf = (value: Json, whole: boolean) =>
  whole && isArray(value) && value.length === 0 ? 0 : RANKS[kindOf(value)];

const membersOf = (value: Json): readonly Json[] =>
  isObject(value) ? value.keys.flatMap((key, i) => [key, value.values[i] as Json]) : (value as Json[]);

export function compareJson(a: Json, b: Json, whole = false): number {
  const byKind = rankOf(a, whole) - rankOf(b, whole);
  if (byKind !== 0) return byKind;
  if (typeof a === 'string') return compareText(a, b as string);
  if (typeof a !== 'object') return Number(a) - Number(b);
  if (isNumber(a)) return compareDecimal(a, b as Decimal);
  const [left, right] = [membersOf(a), membersOf(b)];
  let order = left.length - right.length;
  for (let i = 0; order === 0 && i < left.length; i++) order = compareJson(left[i] as Json, right[i] as Json);
  return order;
}

export function jsonKey(value: Json, whole = false): string {
  const rank = rankOf(value, whole);
  if (typeof value !== 'object') return `${rank}${typeof value === 'string' ? textKey(value) : Number(value)}`;
  if (isNumber(value)) return `${rank}${orderOf(numeric).key(value)}`;
  const members = membersOf(value);
  return `${rank}${integerKey(members.length)}${members.map((member) => jsonKey(member)).join('')}`;
}

/** The binary form of jsonb and jsonpath: a version number, and then the text. */
export function versionedText<T>(parse: (text: string) => T, format: (value: T) => string) {
  return {
    read(bytes: Buffer, env: Env): T {
      if (bytes[0] === 1) return parse(clientText(bytes.subarray(1), env));
      throw new SqlError(SqlState.invalidBinaryRepresentation, `unsupported jsonb version number ${bytes[0]}`);
    },
    write: (value: T, env: Env) => clientBytes(`\x01${format(value)}`, env),
  };
}

const wholeKey = (value: Json) => jsonKey(value, true);

export const jsonb = defineType<Json>({
  oid: 3802,
  arrayOid: 3807,
  name: 'jsonb',
  displayName: 'jsonb',
  category: 'U',
  byteLength: -1,
  storage: 'packed',
  parse: parseJson,
  format: (value) => formatJson(value),
  binary: versionedText(parseJson, formatJson),
  order: { compare: (a, b) => compareJson(a, b, true), key: wholeKey, identity: wholeKey },
});
