// Reads JSON text. JSON.parse would round numbers, and lose the order and repeats of keys.

import { SqlError, SqlState } from '../errors.ts';
import { claimMemory, gather } from '../memory.ts';
import { type Decimal, decimal, parseDecimal } from '../types/decimal.ts';
import { type Entry, JSON_NULL, type Json, MEMBER_BYTES, objectOf } from './value.ts';

const MAX_DEPTH = 1000;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const ESCAPE = /\\(?:["\\/bfnrt]|u[\da-fA-F]{4})/y;
const [QUOTE, BACKSLASH] = [34, 92];

const malformed = (detail: string) =>
  new SqlError(SqlState.invalidTextRepresentation, 'invalid input syntax for type json', { detail });

/** The text of a valid JSON string. */
export function unquote(source: string): string {
  if (!source.includes('\\')) return source.slice(1, -1);
  const value: string = JSON.parse(source);
  if (value.includes('\0')) {
    const detail = '\\u0000 cannot be converted to text.';
    throw new SqlError(SqlState.untranslatableCharacter, 'unsupported Unicode escape sequence', { detail });
  }
  if (/\p{Surrogate}/u.test(value)) throw malformed('Unicode surrogates must come in pairs, the high one first.');
  return value;
}

function numberOf(source: string): Decimal {
  const isShortInteger = source.length < 16 && !/[.eE]/.test(source);
  return isShortInteger ? decimal(Number(source) + 0) : parseDecimal(source);
}

class Reader {
  #at = 0;
  #depth = 0;

  constructor(
    private readonly text: string,
    private readonly checksEscapes = false,
  ) {}

  /** Skips white space, and gives the next character. */
  #peek(): string | undefined {
    for (; this.#at < this.text.length; this.#at++) {
      const code = this.text.charCodeAt(this.#at);
      if (code !== 32 && code !== 10 && code !== 9 && code !== 13) return this.text[this.#at];
    }
    return undefined;
  }

  #unexpected(wanted: string): SqlError {
    const token = /^(?:[\w.+-]+|.)/su.exec(this.text.slice(this.#at, this.#at + 40))?.[0];
    return malformed(token ? `Expected ${wanted}, but found "${token}".` : 'The input string ended unexpectedly.');
  }

  #take(pattern: RegExp): boolean {
    pattern.lastIndex = this.#at;
    const found = pattern.test(this.text);
    if (found) this.#at = pattern.lastIndex;
    return found;
  }

  #string(): string {
    if (this.#peek() !== '"') throw this.#unexpected('string');
    const start = this.#at++;
    for (;;) {
      const code = this.text.charCodeAt(this.#at);
      if (code === QUOTE) break;
      if (Number.isNaN(code)) throw this.#unexpected('a quote');
      if (code < 32) throw malformed(`Character with value 0x${code.toString(16).padStart(2, '0')} must be escaped.`);
      if (code !== BACKSLASH) this.#at++;
      else if (!this.#take(ESCAPE))
        throw malformed(`Escape sequence "${this.text.slice(this.#at, this.#at + 2)}" is invalid.`);
    }
    const source = this.text.slice(start, ++this.#at);
    if (this.checksEscapes) unquote(source);
    return source;
  }

  /** Calls `read` at each value of the array or object that starts here. A key comes as it is written. */
  members(read: (key: string) => void): void {
    if (++this.#depth > MAX_DEPTH) {
      if (!/[\]}]$/.test(this.text.trimEnd())) throw malformed('The input string ended unexpectedly.');
      throw new SqlError(SqlState.statementTooComplex, `JSON may not be nested more than ${MAX_DEPTH} levels deep`);
    }
    const close = this.#peek() === '{' ? '}' : ']';
    this.#at++;
    for (let first = true; this.#peek() !== close; first = false) {
      if (!first) this.#expect(',');
      const key = close === '}' ? this.#string() : '';
      if (close === '}') this.#expect(':');
      claimMemory(MEMBER_BYTES);
      read(key);
    }
    this.#at++;
    this.#depth--;
  }

  #expect(mark: string): void {
    if (this.#peek() !== mark) throw this.#unexpected(`"${mark}"`);
    this.#at++;
  }

  /** Checks the next value, and gives it as it is written. */
  readonly source = (): string => {
    const next = this.#peek();
    const start = this.#at;
    if (next === '"') return this.#string();
    if (next === '{' || next === '[') this.members(this.source);
    else if (!this.#take(NUMBER) && !this.#take(/true|false|null/y)) throw this.#unexpected('JSON value');
    return this.text.slice(start, this.#at);
  };

  value(): Json {
    const next = this.#peek();
    if (next === '[') {
      const items: Json[] = [];
      this.members(() => gather(items, this.value()));
      return items;
    }
    if (next === '{') {
      const entries: Entry[] = [];
      this.members((key) => entries.push([unquote(key), this.value()]));
      return objectOf(entries);
    }
    const source = this.source();
    if (next === '"') return unquote(source);
    return next === 'n' ? JSON_NULL : next === 't' ? true : next === 'f' ? false : numberOf(source);
  }

  end(): void {
    if (this.#peek() !== undefined) throw this.#unexpected('end of input');
  }
}

export function checkJson(text: string): string {
  const reader = new Reader(text);
  reader.source();
  reader.end();
  return text;
}

export function parseJson(text: string): Json {
  const reader = new Reader(text);
  const value = reader.value();
  reader.end();
  return value;
}

/** The members of a valid array or object, each as it is written. An array's have empty keys. */
export function writtenMembers(text: string): Entry<string>[] {
  // As in PostgreSQL, json may hold escapes that text cannot, but then it cannot be taken apart.
  const reader = new Reader(text, text.includes('\\u'));
  const members: Entry<string>[] = [];
  reader.members((key) => gather(members, [key && unquote(key), reader.source()]));
  return members;
}
