// What the text forms of tsvector and tsquery share.

import { clientText } from '../encodings.ts';
import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';

export const MAX_POSITION = 16_383;
const MAX_LEXEME_BYTES = 2046;

/** From weight 0 up. */
export const WEIGHT_LETTERS = 'DCBA';

export const quoteLexeme = (word: string): string => `'${word.replace(/['\\]/g, '$&$&')}'`;

export const isTooLong = (word: string): boolean =>
  word.length * 3 > MAX_LEXEME_BYTES && Buffer.byteLength(word) > MAX_LEXEME_BYTES;

export class Cursor {
  #at = 0;

  constructor(
    private readonly text: string,
    private readonly typeName: string,
  ) {}

  error(): SqlError {
    return new SqlError(SqlState.syntaxError, `syntax error in ${this.typeName}: "${this.text}"`);
  }

  /** `pattern` is sticky. */
  take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.#at;
    const match = pattern.exec(this.text);
    this.#at += match?.[0].length ?? 0;
    return match;
  }

  /** Skips white space. */
  atEnd(): boolean {
    this.take(/[ \t-\r]*/y);
    return this.#at >= this.text.length;
  }

  /** A quoted word, or one that `bare` matches. */
  lexeme(bare: RegExp): string {
    const quoted = this.take(/'((?:[^'\\]|\\.|'')+)'(?!')/sy)?.[1];
    const word = quoted?.replace(/\\(.)|'(')/gs, '$1$2') ?? this.take(bare)?.[0].replace(/\\(.)/gs, '$1');
    if (word === undefined) throw this.error();
    if (isTooLong(word))
      throw new SqlError(SqlState.programLimitExceeded, `word is too long (max ${MAX_LEXEME_BYTES} bytes)`);
    return word;
  }
}

/** Reads the binary forms, whose words end in a zero byte. */
export class ByteCursor {
  #at = 0;

  constructor(
    private readonly bytes: Buffer,
    private readonly env: Env,
  ) {}

  invalid(): SqlError {
    return new SqlError(SqlState.invalidBinaryRepresentation, 'invalid external text search value');
  }

  number(size: number): number {
    if (this.#at + size > this.bytes.length) throw this.invalid();
    this.#at += size;
    return this.bytes.readUIntBE(this.#at - size, size);
  }

  word(): string {
    const end = this.bytes.indexOf(0, this.#at);
    if (end <= this.#at) throw this.invalid();
    const word = clientText(this.bytes.subarray(this.#at, end), this.env);
    this.#at = end + 1;
    return word;
  }
}

export const bigEndian = (value: number, size: number): Buffer =>
  Buffer.from(value.toString(16).padStart(2 * size, '0'), 'hex');
