// json and jsonb behind one interface, so that each function that they share is written once.
import { json, jsonb } from '../types/json.ts';
import type { Datum, SqlType } from '../types/type.ts';
import { parseJson, unquote, writtenMembers } from './reader.ts';
import {
  type Entry,
  entriesOf,
  fieldOf,
  formatJson,
  isObject,
  JSON_NULL,
  type Json,
  type JsonKind,
  type JsonObject,
  kindOf,
  objectOf,
  quoteJson,
} from './value.ts';

/** How json text is spaced. Each of PostgreSQL's functions has its own habit, and jsonb ignores them. */
export interface Spacing {
  readonly comma: string;
  readonly colon?: string;
  readonly padding?: string;
}

export interface JsonForm<T extends Datum = Datum> {
  readonly type: SqlType<T>;
  kind(value: T): JsonKind;
  /** Of an array. */
  elements(value: T): readonly T[];
  /** Of an object. */
  entries(value: T): readonly Entry<T>[];
  /** Of any value. */
  field(value: T, key: string): T | undefined;
  /** A string without its quotes, SQL's NULL for null, and anything else as JSON. */
  text(value: T): string | null;
  /** As JSON text. */
  source(value: T): string;
  fromSource(source: string): T;
  fromJsonb(value: Json): T;
  array(items: readonly T[], spacing: Spacing): T;
  object(entries: readonly Entry<T>[], spacing: Spacing): T;
}

const KIND_BY_START: Readonly<Record<string, JsonKind>> = {
  '{': 'object',
  '[': 'array',
  '"': 'string',
  t: 'boolean',
  f: 'boolean',
  n: 'null',
};
const writtenKind = (source: string): JsonKind => KIND_BY_START[source.trimStart().charAt(0)] ?? 'number';

export const TEXT_FORM: JsonForm<string> = {
  type: json,
  kind: writtenKind,
  elements: (source) => writtenMembers(source).map(([, item]) => item),
  entries: writtenMembers,
  field: (source, key) =>
    writtenKind(source) === 'object' ? writtenMembers(source).findLast(([name]) => name === key)?.[1] : undefined,
  text(source) {
    const kind = writtenKind(source);
    return kind === 'null' ? null : kind === 'string' ? unquote(source.trim()) : source.trim();
  },
  source: (source) => source,
  fromSource: (source) => source,
  fromJsonb: (value) => formatJson(value),
  array: (items, { comma }) => `[${items.join(comma)}]`,
  object(entries, { comma, colon = ':', padding = '' }) {
    let members = '';
    for (const entry of entries) members += (members && comma) + quoteJson(entry[0]) + colon + entry[1];
    return `{${padding}${members}${padding}}`;
  },
};

const BINARY_FORM: JsonForm<Json> = {
  type: jsonb,
  kind: kindOf,
  elements: (value) => value as Json[],
  entries: (value) => entriesOf(value as JsonObject),
  field: (value, key) => (isObject(value) ? fieldOf(value, key) : undefined),
  text: (value) => (value === JSON_NULL ? null : typeof value === 'string' ? value : formatJson(value)),
  source: (value) => formatJson(value),
  fromSource: parseJson,
  fromJsonb: (value) => value,
  array: (items) => items,
  object: objectOf,
};

export const JSON_FORMS: readonly JsonForm[] = [TEXT_FORM, BINARY_FORM];
