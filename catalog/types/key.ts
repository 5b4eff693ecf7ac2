/**
 * Order-preserving keys. A key is a string that JavaScript (UTF-16) and SQLite (UTF-8) sort alike, so the delta
 * and the base agree on order with no comparator. Keys are stored: an encoding here never changes.
 *
 * Each value's part starts with an ASCII character below NULL_KEY and is no prefix of another value's part, so
 * parts concatenate into compound keys.
 */

/** Sorts after every value, as NULL does in PostgreSQL. */
export const NULL_KEY = '\x7f';
/** `prefix + AFTER_PREFIX` sorts after every key that has more parts behind `prefix`. */
export const AFTER_PREFIX = '\x80';

const complement = (digits: string): string => digits.replace(/\d/g, (digit) => String(9 - Number(digit)));

const TRIPLES = Array.from({ length: 1000 }, (_, digits) => `${digits}`.padStart(3, '0'));
/** By how many triples follow, and then by the digits before them. */
const heads: string[][] = [];

const headsBefore = (triples: number): string[] =>
  TRIPLES.map((_, head) => String.fromCharCode(0x60 + 3 * triples + `${head}`.length) + head);

/** From tables, which takes about half the time of printing a number. Below 2^52 the divisions are exact. */
function naturalKey(value: number): string {
  let rest = value;
  let tail = '';
  let triples = 0;
  for (; rest >= 1000; triples++) {
    const above = Math.floor(rest / 1000);
    tail = TRIPLES[rest - 1000 * above] + tail;
    rest = above;
  }
  heads[triples] ??= headsBefore(triples);
  return (heads[triples] as string[])[rest] + tail;
}

/** A letter for the sign and length, then the digits. The infinities stand in for those of dates and times. */
export function integerKey(value: number | bigint): string {
  if (typeof value === 'number' && value >= 0 && value < 2 ** 52 && Number.isInteger(value)) return naturalKey(value);
  if (value === Infinity) return '~';
  if (value === -Infinity) return '!';
  if (value >= 0) {
    const digits = `${value}`;
    return String.fromCharCode(0x60 + digits.length) + digits;
  }
  const digits = `${-value}`;
  return String.fromCharCode(0x5b - digits.length) + complement(digits);
}

/** A number given as significant `digits` (no trailing zeros) and the power of ten of the first. */
export function scientificKey(negative: boolean, digits: string, exponent: number): string {
  return negative ? `L${integerKey(-exponent)}${complement(digits)}~` : `P${integerKey(exponent)}${digits}!`;
}

/** The key of zero, an infinity or NaN, in order with `scientificKey`. */
export function specialNumberKey(value: number): string {
  return value === 0 ? 'O' : value === -Infinity ? 'A' : value === Infinity ? 'Y' : 'Z';
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: the terminator and its escape are control characters.
const NEEDS_ESCAPE = /[\x00-\x02\u{d7ff}-\u{10ffff}]/gu;

function escapeCharacter(character: string): string {
  const point = character.codePointAt(0) ?? 0;
  if (point <= 2) return `\x02${point}`;
  // UTF-16 sorts surrogates before U+E000, so everything from there up is respelled below them.
  return String.fromCharCode(0xd7ff, 0x100 + (point >> 10), 0x100 + (point & 0x3ff));
}

/** The start shared by the keys of all strings that begin with `prefix`. */
const textKeyPrefix = (prefix: string): string => `'${prefix.replace(NEEDS_ESCAPE, escapeCharacter)}`;

export const textKey = (value: string): string => `${textKeyPrefix(value)}\x01`;

// biome-ignore lint/suspicious/noControlCharactersInRegex: the escape is a control character.
const ESCAPED = /\x02\d|\ud7ff../gs;

const unescapeCharacter = (escaped: string): string =>
  escaped.length === 2
    ? String.fromCharCode(Number(escaped[1]))
    : String.fromCodePoint(((escaped.charCodeAt(1) - 0x100) << 10) | (escaped.charCodeAt(2) - 0x100));

/** Reads back the leading parts of a key, as far as `integerKey` and `textKey` made them. */
export class KeyReader {
  #at = 0;

  constructor(private readonly key: string) {}

  next(): number | bigint | string | null {
    const { key } = this;
    const mark = key[this.#at++] as string;
    if (mark === NULL_KEY) return null;
    if (mark === '~' || mark === '!') return mark === '~' ? Infinity : -Infinity;
    const start = this.#at;
    if (mark === "'") {
      this.#at = key.indexOf('\x01', start) + 1;
      return key.slice(start, this.#at - 1).replace(ESCAPED, unescapeCharacter);
    }
    const code = mark.charCodeAt(0);
    const isNegative = code < 0x60;
    this.#at += isNegative ? 0x5b - code : code - 0x60;
    let value = 0;
    for (let i = start; i < this.#at; i++)
      value = 10 * value + (isNegative ? 0x39 - key.charCodeAt(i) : key.charCodeAt(i) - 0x30);
    if (value <= Number.MAX_SAFE_INTEGER) return isNegative ? -value : value;
    const digits = key.slice(start, this.#at);
    return isNegative ? -BigInt(complement(digits)) : BigInt(digits);
  }
}
