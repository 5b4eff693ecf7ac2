// A jsonb value, as plain data.
import { type Decimal, floatToDecimal, formatDecimal } from '../types/decimal.ts';
import { compareText } from '../types/text.ts';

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

/** Of entries with one key, the last wins. */
export function objectOf(entries: readonly Entry[]): JsonObject {
  const keys: string[] = [];
  const values: Json[] = [];
  for (const [key, value] of entries.toSorted((a, b) => compareKeys(a[0], b[0]))) {
    if (keys.at(-1) === key) values[values.length - 1] = value;
    else {
      keys.push(key);
      values.push(value);
    }
  }
  return { keys, values };
}

export const entriesOf = ({ keys, values }: JsonObject): Entry[] => keys.map((key, i) => [key, values[i] as Json]);

const FEW_KEYS = 32;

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

/** With `indent`, each member is on a line of its own. */
export function formatJson(value: Json, indent?: string): string {
  if (typeof value !== 'object') return value === JSON_NULL ? 'null' : JSON.stringify(value);
  if (isNumber(value)) return formatDecimal(value);
  const inner = indent && `${indent}    `;
  const members = isArray(value)
    ? value.map((item) => formatJson(item, inner))
    : value.keys.map((key, i) => `${JSON.stringify(key)}: ${formatJson(value.values[i] as Json, inner)}`);
  const body = indent ? members.map((member) => inner + member).join(',') + indent : members.join(', ');
  return isArray(value) ? `[${body}]` : `{${body}}`;
}
