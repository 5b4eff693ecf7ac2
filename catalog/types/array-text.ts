// An array's text form, such as `[0:1]={a,"b c"}`.

import { SqlError, SqlState } from '../errors.ts';
import { checkLength, claimMemory, gather, MAX_VALUE_BYTES, valueTooLarge } from '../memory.ts';
import type { SqlArray } from './array.ts';
import { checkDimensions, itemCount } from './array-shape.ts';
import type { Datum } from './type.ts';

/** What V8 takes to add a piece to a string. */
const ROPE_BYTES = 32;
const SPACE = /[ \t-\r]/;
const BOUND = /[ \t-\r]*\[([+-]?\d+)(?::([+-]?\d+))?\]/y;
const NEEDS_QUOTES = { ',': /^$|^null$|[{}",\\ \t-\r]/i, ';': /^$|^null$|[{}";\\ \t-\r]/i };

type Delimiter = keyof typeof NEEDS_QUOTES;

export function parseArray(text: string, delimiter: Delimiter = ','): SqlArray<string> {
  const malformed = (detail: string) =>
    new SqlError(SqlState.invalidTextRepresentation, `malformed array literal: "${text}"`, { detail });
  const unexpected = () =>
    malformed(at < text.length ? `Unexpected "${text[at]}" character.` : 'Unexpected end of input.');
  let at = 0;
  const peek = () => {
    while (SPACE.test(text[at] ?? '')) at++;
    return text[at];
  };
  const skip = (mark: string) => peek() === mark && ++at > 0;

  const declared: [lower: number, length: number][] = [];
  for (;;) {
    BOUND.lastIndex = at;
    const [, first, second] = BOUND.exec(text) ?? [];
    if (first === undefined) break;
    at = BOUND.lastIndex;
    const [lower, upper] = second === undefined ? [1, Number(first)] : [Number(first), Number(second)];
    if (upper < lower) throw new SqlError(SqlState.arraySubscriptError, 'upper bound cannot be less than lower bound');
    checkDimensions(declared.push([lower, upper - lower + 1]));
  }
  if (declared.length > 0 && !skip('=')) throw malformed('Missing "=" after array dimensions.');

  const item = (): string | null => {
    const quoted = skip('"');
    let [value, kept, escaped] = ['', 0, false];
    for (; quoted ? text[at] !== '"' : text[at] !== delimiter && text[at] !== '}'; at++) {
      const isEscape = text[at] === '\\';
      if (isEscape) at++;
      const character = text[at];
      if (character === undefined || (!quoted && !isEscape && '{"'.includes(character))) throw unexpected();
      claimMemory(ROPE_BYTES);
      value += character;
      escaped ||= isEscape;
      if (quoted || isEscape || !SPACE.test(character)) kept = value.length;
    }
    if (quoted) at++;
    else if (kept === 0) throw unexpected();
    value = value.slice(0, kept);
    return !quoted && !escaped && value.toUpperCase() === 'NULL' ? null : value;
  };

  const items: (string | null)[] = [];
  const dims: number[] = [];
  let itemDepth: number | undefined;
  const uneven = () => malformed('Multidimensional arrays must have sub-arrays with matching dimensions.');
  const list = (depth: number): void => {
    checkDimensions(depth + 1);
    let length = 0;
    if (peek() !== '}') {
      do {
        if (skip('{')) list(depth + 1);
        else {
          itemDepth ??= depth;
          if (itemDepth !== depth) throw uneven();
          gather(items, item());
        }
        if (++length > 1 && items.length === 0) throw malformed('Unexpected empty sub-array.');
      } while (skip(delimiter));
    }
    if (!skip('}')) throw unexpected();
    dims[depth] ??= length;
    if (dims[depth] !== length) throw uneven();
  };
  if (!skip('{')) throw malformed('Array value must start with "{" or dimension information.');
  list(0);
  if (peek() !== undefined) throw malformed('Junk after closing right brace.');
  if (items.length === 0) dims.length = 0;
  if (declared.length > 0 && String(declared.map(([, length]) => length)) !== String(dims))
    throw malformed('Specified array dimensions do not match array contents.');
  const lower = dims.map((_, i) => declared[i]?.[0] ?? 1);
  if (itemCount(dims, lower) !== items.length) throw uneven();
  return { dims, lower, items };
}

export const formatBounds = ({ dims, lower }: SqlArray): string =>
  lower.map((first, i) => `[${first}:${first + (dims[i] as number) - 1}]`).join('');

/** Builds one result for each sub-array from those of its members, innermost first. The array is not empty. */
export function foldDimensions<T>(dims: readonly number[], items: readonly T[], wrap: (members: T[]) => T): T {
  const fold = (level: readonly T[], length: number) =>
    Array.from({ length: level.length / length }, (_, i) => wrap(level.slice(i * length, (i + 1) * length)));
  return dims.reduceRight(fold, items)[0] as T;
}

export function formatArray(array: SqlArray, formatItem: (item: Datum) => string, delimiter: Delimiter = ','): string {
  if (array.items.length === 0) return '{}';
  let length = 0;
  const items = array.items.map((item) => {
    if (item === null) return 'NULL';
    const text = formatItem(item);
    length += text.length + 1;
    if (length > MAX_VALUE_BYTES) throw valueTooLarge();
    claimMemory(ROPE_BYTES + text.length);
    return NEEDS_QUOTES[delimiter].test(text) ? `"${text.replace(/["\\]/g, '\\$&')}"` : text;
  });
  checkLength(length);
  const body = foldDimensions(array.dims, items, (members) => `{${members.join(delimiter)}}`);
  return array.lower.every((first) => first === 1) ? body : `${formatBounds(array)}=${body}`;
}
