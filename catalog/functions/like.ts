import { LRUCache } from 'lru-cache';
import { lowerAscii } from '../ascii.ts';
import { SqlError, SqlState } from '../errors.ts';
import { bool } from '../types/boolean.ts';
import { bytea } from '../types/bytea.ts';
import { bpchar, characterCount, name, text } from '../types/text.ts';
import type { Datum, SqlType } from '../types/type.ts';
import { defineFunction, fn } from './function.ts';

type Matcher = (value: string) => boolean;
/** Gives the end of its first match from a position, or -1. */
type Piece = (value: string, from: number) => number;

/** `null` stands for `_`. */
function pieceOf(characters: readonly (string | null)[], first: boolean, last: boolean): Piece {
  if (characters.includes(null)) {
    const source = characters.map((each) => (each === null ? '.' : `\\u{${each.codePointAt(0)?.toString(16)}}`));
    const regex = new RegExp(source.join('') + (last ? '$' : ''), first ? 'suy' : 'sug');
    return (value, from) => {
      regex.lastIndex = from;
      return regex.test(value) ? regex.lastIndex : -1;
    };
  }
  const literal = characters.join('');
  const { length } = literal;
  if (first) return (value) => ((last ? value === literal : value.startsWith(literal)) ? length : -1);
  if (last) return (value, from) => (value.length - length >= from && value.endsWith(literal) ? value.length : -1);
  return (value, from) => {
    const at = value.indexOf(literal, from);
    return at < 0 ? at : at + length;
  };
}

/** Splits a pattern at each `%`. The pieces have no repetition, so matching them in turn never backtracks. */
function compileLike(pattern: string): Matcher {
  const runs: (string | null)[][] = [[]];
  for (const [token, escaped] of pattern.matchAll(/\\(.)?|./gsu)) {
    if (token === '\\') return danglingEscape(pattern);
    if (token === '%') runs.push([]);
    else runs.at(-1)?.push(token === '_' ? null : (escaped ?? token));
  }
  const pieces = runs.flatMap((run, i) =>
    run.length === 0 && runs.length > 1 ? [] : pieceOf(run, i === 0, i === runs.length - 1),
  );
  return (value) => {
    let position = 0;
    for (let i = 0; i < pieces.length && position >= 0; i++) position = (pieces[i] as Piece)(value, position);
    return position >= 0;
  };
}

/** As in PostgreSQL, an escape at the pattern's end is an error only for a text that gets that far. */
function danglingEscape(pattern: string): Matcher {
  const reaches = compileLike(`${pattern.slice(0, -1)}_%`);
  return (value) => {
    if (!reaches(value)) return false;
    throw new SqlError(SqlState.invalidEscapeSequence, 'LIKE pattern must not end with escape character');
  };
}

const compiled = new LRUCache<string, Matcher>({ max: 256, memoMethod: compileLike });

/** Each call in a query keeps its own last pattern, which is nearly always a constant. */
function defineLike<T extends Datum>(symbol: string, args: readonly SqlType<T>[], spell: (value: T) => string): void {
  for (const wanted of [true, false]) {
    defineFunction({
      kind: 'operator',
      name: wanted ? symbol : `!${symbol}`,
      args: args.map(({ oid }) => oid),
      returns: bool.oid,
      implement() {
        let last: { pattern: T; matches: Matcher } | undefined;
        return (value: T, pattern: T) => {
          if (last?.pattern !== pattern) last = { pattern, matches: compiled.memo(spell(pattern)) };
          return last.matches(spell(value)) === wanted;
        };
      },
    });
  }
}

const latin1 = (bytes: Buffer) => bytes.toString('latin1');

for (const type of [text, bpchar, name]) {
  defineLike('~~', [type, text], (value) => value);
  defineLike('~~*', [type, text], lowerAscii);
}
defineLike('~~', [bytea, bytea], latin1);

/** Rewrites a pattern that has its own ESCAPE character into one that uses the backslash. */
function withBackslashes(pattern: string, escapeCharacter: string): string {
  if (characterCount(escapeCharacter) > 1) throw new SqlError(SqlState.invalidEscapeSequence, 'invalid escape string');
  let result = '';
  let escaped = false;
  for (const character of pattern) {
    const starts: boolean = !escaped && character === escapeCharacter;
    result += starts ? '\\' : !escaped && character === '\\' ? '\\\\' : character;
    escaped = starts;
  }
  return result;
}

fn('like_escape', [text, text], text, withBackslashes);
fn('like_escape', [bytea, bytea], bytea, (pattern, mark) =>
  Buffer.from(withBackslashes(latin1(pattern), latin1(mark)), 'latin1'),
);
