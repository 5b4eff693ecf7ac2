// A jsonb value, as plain data.
import { claimMemory, MAX_VALUE_BYTES, valueTooLarge } from '../memory.ts';
import { type Decimal, floatToDecimal, formatDecimal } from '../types/decimal.ts';
import { compareText } from '../types/text.ts';

/** About what one member takes while it is read or printed. */
export const MEMBER_BYTES = 128;

/** JSON's null is a value, unlike SQL's. Every JSON number is a `Decimal`, which leaves JavaScript's 0 free for it. */
export const JSON_NULL = 0;

/** Its keys are distinct, and in the order of `compareKeys`. */
export interface JsonObject {
  readonly keys: readonly string[];
  readonly values: readonly Json[];
}

export type Json = typeof JSON_NULL | boolean | string | Decimal | readonly Json[] | JsonObject;
export type JsonKind = 'null' | 'boolean' | 'string' | 'number' | 'array' | 'object';
export type Entry<T = Json> = readonly [key: string, value: T];

export const isArray = (value: unknown): value is readonly Json[] => Array.isArray(value);
export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && (value as JsonObject).keys !== undefined && !isArray(value);
export const isNumber = (value: unknown): value is Decimal =>
  typeof value === 'object' && (value as Decimal).units !== undefined;
export const isContainer = (value: unknown): value is readonly Json[] | JsonObject => isArray(value) || isObject(value);

export function kindOf(value: Json): JsonKind {
  if (typeof value === 'object') return isArray(value) ? 'array' : isNumber(value) ? 'number' : 'object';
  return typeof value === 'number' ? 'null' : typeof value === 'string' ? 'string' : 'boolean';
}

function byteLength(key: string): number {
  for (let i = 0; i < key.length; i++) if (key.charCodeAt(i) > 127) return Buffer.byteLength(key);
  return key.length;
}

/** Shorter keys come first, as PostgreSQL keeps them. */
const compareKeys = (a: string, b: string): number => byteLength(a) - byteLength(b) || compareText(a, b);

const FEW_KEYS = 32;

/** Stable. For the few keys of most objects, inserting each is far quicker than a call to sort. */
function inKeyOrder(entries: readonly Entry[]): Entry[] {
  if (entries.length > FEW_KEYS) return entries.toSorted((a, b) => compareKeys(a[0], b[0]));
  const sorted: Entry[] = [];
  for (const entry of entries) {
    let at = sorted.length;
    for (; at > 0 && compareKeys((sorted[at - 1] as Entry)[0], entry[0]) > 0; at--)
      sorted[at] = sorted[at - 1] as Entry;
    sorted[at] = entry;
  }
  return sorted;
}

/** Of entries with one key, the last wins. */
export function objectOf(entries: readonly Entry[]): JsonObject {
  const keys: string[] = [];
  const values: Json[] = [];
  for (const { 0: key, 1: value } of inKeyOrder(entries)) {
    if (keys.length > 0 && keys[keys.length - 1] === key) values[values.length - 1] = value;
    else {
      keys.push(key);
      values.push(value);
    }
  }
  return { keys, values };
}

export const entriesOf = ({ keys, values }: JsonObject): Entry[] => keys.map((key, i) => [key, values[i] as Json]);

export function fieldOf({ keys, values }: JsonObject, key: string): Json | undefined {
  let [low, high] = [0, keys.length];
  while (high - low > FEW_KEYS) {
    const middle = (low + high) >> 1;
    if (compareKeys(keys[middle] as string, key) <= 0) low = middle;
    else high = middle;
  }
  for (; low < high; low++) if (keys[low] === key) return values[low];
  return undefined;
}

/** From JavaScript's own data. */
export function toJsonb(data: unknown): Json {
  if (data === null || data === undefined) return JSON_NULL;
  if (typeof data === 'string' || typeof data === 'boolean') return data;
  if (typeof data === 'number') return Number.isFinite(data) ? floatToDecimal(data, 15) : String(data);
  if (Array.isArray(data)) return data.map(toJsonb);
  return objectOf(Object.entries(data).map(([key, value]) => [key, toJsonb(value)]));
}

/** Anything but the characters that JSON never escapes. */
const NEEDS_ESCAPE = /[^ !#-[\]-\uffff]/;

export const quoteJson = (text: string): string => (NEEDS_ESCAPE.test(text) ? JSON.stringify(text) : `"${text}"`);

/** With `indent`, each member is on a line of its own. */
export function formatJson(value: Json, indent = ''): string {
  if (typeof value === 'string') return quoteJson(value);
  if (typeof value !== 'object') return value === JSON_NULL ? 'null' : `${value}`;
  if (isNumber(value)) return formatDecimal(value);
  const inner = indent && `${indent}    `;
  const keys = isArray(value) ? undefined : value.keys;
  const values = isArray(value) ? value : value.values;
  let text = keys ? '{' : '[';
  for (let i = 0; i < values.length; i++) {
    text += i === 0 ? inner : indent ? `,${inner}` : ', ';
    if (keys) text += `${quoteJson(keys[i] as string)}: `;
    text += formatJson(values[i] as Json, inner);
    if (text.length > MAX_VALUE_BYTES) throw valueTooLarge();
    claimMemory(MEMBER_BYTES);
  }
  return text + indent + (keys ? '}' : ']');
}
