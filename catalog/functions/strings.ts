// The manual's "String Functions", apart from patterns and `format`.

import { lowerAscii, upperAscii } from '../ascii.ts';
import { invalidParameter, SqlError, SqlState } from '../errors.ts';
import { checkLength } from '../memory.ts';
import { quoteIdentifier } from '../schema/quote.ts';
import { arrayOf, arrayType } from '../types/array.ts';
import { bool } from '../types/boolean.ts';
import { int4, int8 } from '../types/integer.ts';
import { bpchar, characterCount, sliceCharacters, text } from '../types/text.ts';
import { fn, operator } from './function.ts';
import { defineSequenceFunctions } from './slicing.ts';

function position(value: string, part: string): number {
  const at = value.indexOf(part);
  return at <= 0 ? at + 1 : characterCount(value.slice(0, at)) + 1;
}

defineSequenceFunctions(text, { length: characterCount, slice: sliceCharacters, join: (...parts) => parts.join('') });
fn('position', [text, text], int4, position);
fn('strpos', [text, text], int4, position);
for (const type of [text, bpchar]) fn('octet_length', [type], int4, (value) => Buffer.byteLength(value));
fn('bit_length', [text], int4, (value) => Buffer.byteLength(value) * 8);
fn('left', [text, int4], text, (value, count) => sliceCharacters(value, 0, count));
fn('right', [text, int4], text, (value, count) => (count === 0 ? '' : sliceCharacters(value, -count)));
fn('reverse', [text], text, (value) => [...value].reverse().join(''));
fn('initcap', [text], text, (value) => lowerAscii(value).replace(/(?<![a-z\d])[a-z]/g, upperAscii));
fn('starts_with', [text, text], bool, (value, prefix) => value.startsWith(prefix));
operator('^@', [text, text], bool, (value, prefix) => value.startsWith(prefix));

export function trim(value: string, characters: string, left: boolean, right: boolean): string {
  const units = characterCount(characters) === characters.length ? value : [...value];
  let [start, end] = [0, units.length];
  while (left && start < end && characters.includes(units[start] as string)) start++;
  while (right && end > start && characters.includes(units[end - 1] as string)) end--;
  return typeof units === 'string' ? units.slice(start, end) : units.slice(start, end).join('');
}

export const TRIMS = [
  ['btrim', true, true],
  ['ltrim', true, false],
  ['rtrim', false, true],
] as const;

for (const [name, left, right] of TRIMS) {
  fn(name, [text], text, (value) => trim(value, ' ', left, right));
  fn(name, [text, text], text, (value, characters) => trim(value, characters, left, right));
}

function pad(value: string, length: number, fill: string, left: boolean): string {
  const missing = length - characterCount(value);
  if (missing <= 0 || fill === '') return sliceCharacters(value, 0, Math.max(length, 0));
  checkLength(length);
  const padding = sliceCharacters(fill.repeat(Math.ceil(missing / characterCount(fill))), 0, missing);
  return left ? padding + value : value + padding;
}

for (const name of ['lpad', 'rpad']) {
  fn(name, [text, int4], text, (value, length) => pad(value, length, ' ', name === 'lpad'));
  fn(name, [text, int4, text], text, (value, length, fill) => pad(value, length, fill, name === 'lpad'));
}

fn('repeat', [text, int4], text, (value, count) => {
  checkLength(value.length * count);
  return value.repeat(Math.max(count, 0));
});

fn('replace', [text, text, text], text, (value, from, to) => {
  if (from === '' || !value.includes(from)) return value;
  const pieces = value.split(from);
  checkLength(value.length + (pieces.length - 1) * (to.length - from.length));
  return pieces.join(to);
});

fn('translate', [text, text, text], text, (value, from, to) => {
  const [sources, targets] = [[...from], [...to]];
  let result = '';
  for (const character of value) {
    const at = sources.indexOf(character);
    result += at < 0 ? character : (targets[at] ?? '');
  }
  return result;
});

fn('split_part', [text, text, int4], text, (value, separator, number) => {
  if (number === 0) throw invalidParameter('field position must not be zero');
  if (separator === '') return Math.abs(number) === 1 ? value : '';
  if (number < 0) return value.split(separator).at(number) ?? '';
  let start = 0;
  for (let skipped = 1; skipped < number; skipped++) {
    const at = value.indexOf(separator, start);
    if (at < 0) return '';
    start = at + separator.length;
  }
  const end = value.indexOf(separator, start);
  return value.slice(start, end < 0 ? undefined : end);
});

fn('ascii', [text], int4, (value) => value.codePointAt(0) ?? 0);
fn('chr', [int4], text, (point) => {
  if (point < 0) throw invalidParameter('character number must be positive');
  if (isCharacter(point)) return String.fromCodePoint(point);
  const message = point === 0 ? 'null character not permitted' : `requested character not valid for encoding: ${point}`;
  throw new SqlError(SqlState.programLimitExceeded, message);
});
fn('to_hex', [int4], text, (value) => (value >>> 0).toString(16));
fn('to_hex', [int8], text, (value) => BigInt.asUintN(64, BigInt(value)).toString(16));
fn('quote_ident', [text], text, quoteIdentifier);

const isCharacter = (point: number) => point > 0 && point <= 0x10ffff && (point < 0xd800 || point > 0xdfff);

fn('unistr', [text], text, (value) => {
  const result = value.replace(/\\(\\|u?[\da-fA-F]{4}|\+[\da-fA-F]{6}|U[\da-fA-F]{8})?/g, (_, code?: string) => {
    if (!code) throw new SqlError(SqlState.syntaxError, 'invalid Unicode escape');
    if (code === '\\') return code;
    const point = Number.parseInt(code.replace(/^[uU+]/, ''), 16);
    if (point === 0 || point > 0x10ffff)
      throw invalidParameter(`invalid Unicode code point: ${point.toString(16).toUpperCase().padStart(4, '0')}`);
    return String.fromCodePoint(point);
  });
  if (/\p{Surrogate}/u.test(result)) throw new SqlError(SqlState.syntaxError, 'invalid Unicode surrogate pair');
  return result;
});

function normalize(value: string, form: string): string {
  if (!/^NFK?[CD]$/i.test(form)) throw invalidParameter(`invalid normalization form: ${form}`);
  return value.normalize(form.toUpperCase());
}

const composed = { defaults: ["'NFC'"] };
fn('normalize', [text, text], text, normalize, composed);
fn('is_normalized', [text, text], bool, (value, form) => normalize(value, form) === value, composed);

const IDENTIFIER = /[ \t-\r]*(?:"((?:[^"]|"")+)"|([a-zA-Z_\x80-\uffff][\w$\x80-\uffff]*))[ \t-\r]*(\.?)/y;

function parseIdentifiers(value: string, strict: boolean): string[] {
  const parts: string[] = [];
  IDENTIFIER.lastIndex = 0;
  for (let match = IDENTIFIER.exec(value); match; match = IDENTIFIER.exec(value)) {
    parts.push(match[1]?.replaceAll('""', '"') ?? lowerAscii(match[2] ?? ''));
    if (match[3]) continue;
    if (!strict || IDENTIFIER.lastIndex === value.length) return parts;
    break;
  }
  throw invalidParameter(`string is not a valid identifier: "${value}"`);
}

fn('parse_ident', [text, bool], arrayType(text), (value, strict) => arrayOf(parseIdentifiers(value, strict)), {
  argNames: ['str', 'strict'],
  defaults: ['true'],
});
