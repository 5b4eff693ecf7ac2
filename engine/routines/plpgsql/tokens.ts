// Reads a PL/pgSQL body with PostgreSQL's own scanner.

import { scanSync } from 'libpg-query';
import { lowerAscii, trimAscii } from '../../../catalog/ascii.ts';
import type { SqlError } from '../../../catalog/errors.ts';
import { truncateName } from '../../../catalog/types/text.ts';
import { syntaxError } from '../../sql/ast.ts';
import { parse } from '../../sql/parse.ts';

interface Token {
  readonly start: number;
  readonly end: number;
  readonly text: string;
  /** In lower case, for comparing with keywords and punctuation. */
  readonly word: string;
  readonly line: number;
}

function scan(source: string) {
  try {
    return trimAscii(source) === '' ? [] : scanSync(source).tokens;
  } catch {
    throw syntaxError('unterminated string, identifier or comment in the body of a routine');
  }
}

export class Tokens {
  position = 0;
  readonly #bytes: Buffer;
  readonly #all: Token[] = [];

  constructor(source: string) {
    this.#bytes = Buffer.from(source);
    let [line, counted] = [1, 0];
    for (const { start, end, tokenName } of scan(source)) {
      for (; counted < start; counted++) if (this.#bytes[counted] === 10) line++;
      const text = this.#bytes.toString('utf8', start, end);
      const word = lowerAscii(text);
      if (!tokenName.endsWith('_COMMENT')) this.#all.push({ start, end, text, word, line });
    }
  }

  get line(): number {
    return (this.#all[this.position] ?? this.#all.at(-1))?.line ?? 1;
  }

  /** Empty at the end. */
  peek(ahead = 0): string {
    return this.#all[this.position + ahead]?.word ?? '';
  }

  next(): string {
    const token = this.#all[this.position];
    if (!token) throw this.unexpected();
    this.position++;
    return token.word;
  }

  /** Passes over these words if they come next. */
  accept(...words: string[]): boolean {
    const matches = words.every((word, i) => this.peek(i) === word);
    if (matches) this.position += words.length;
    return matches;
  }

  acceptOne<W extends string>(...choices: readonly W[]): W | undefined {
    return choices.find((word) => this.accept(word));
  }

  expect(...words: string[]): void {
    for (const word of words) if (!this.accept(word)) throw this.unexpected();
  }

  unexpected(): SqlError {
    const token = this.#all[this.position];
    return syntaxError(token ? `syntax error at or near "${token.text}"` : 'syntax error at end of input');
  }

  isName(ahead = 0): boolean {
    return /^([a-z_"\u0080-\uffff][^']*|".*"|\$\d+)$/s.test(this.peek(ahead));
  }

  isString(): boolean {
    return /^(e|u&)?'|^\$\D/.test(this.peek());
  }

  name(): string {
    if (!this.isName()) throw this.unexpected();
    const { text = '' } = this.#all[this.position] ?? {};
    const word = this.next();
    return truncateName(text.startsWith('"') ? text.slice(1, -1).replaceAll('""', '"') : word);
  }

  path(): string[] {
    const path = [this.name()];
    while (this.peek() === '.' && this.isName(1) && this.accept('.')) path.push(this.name());
    return path;
  }

  string(): string {
    if (!this.isString()) throw this.unexpected();
    const [statement] = parse(`NOTIFY x, ${this.textOf(this.position, ++this.position)}`);
    return (statement && 'NotifyStmt' in statement && statement.NotifyStmt.payload) || '';
  }

  /** The source of the tokens from `first` up to `end`. */
  textOf(first: number, end: number): string {
    return first < end ? this.#bytes.toString('utf8', this.#all[first]?.start, this.#all[end - 1]?.end) : '';
  }

  /** The source up to the first of `ends` that is outside any brackets, which is left to be read. */
  until(...ends: string[]): string {
    const first = this.position;
    for (let depth = 0; depth > 0 || !ends.includes(this.peek()); ) {
      const word = this.peek();
      depth += word === '(' || word === '[' ? 1 : word === ')' || word === ']' ? -1 : 0;
      if (depth < 0 || (word === ';' && !ends.includes(';'))) throw this.unexpected();
      this.next();
    }
    return this.textOf(first, this.position);
  }
}
