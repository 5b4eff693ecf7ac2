import { LRUCache } from 'lru-cache';
import { SqlError, SqlState } from '../errors.ts';
import { bool } from '../types/boolean.ts';
import { bpchar, name, text } from '../types/text.ts';
import { fn, operator } from './function.ts';
import { lowerAscii } from './text.ts';

/** Splits a pattern at each `%`. The pieces have no repetition, so matching them in turn never backtracks. */
function compileLike(pattern: string): (value: string) => boolean {
  const pieces = [''];
  for (const [token] of pattern.matchAll(/\\.?|./gsu)) {
    if (token === '\\')
      throw new SqlError(SqlState.invalidEscapeSequence, 'LIKE pattern must not end with escape character');
    if (token === '%') pieces.push('');
    else
      pieces[pieces.length - 1] +=
        token === '_' ? '.' : `\\u{${token.codePointAt(token[0] === '\\' ? 1 : 0)?.toString(16)}}`;
  }
  pieces[pieces.length - 1] += '$';
  const matchers = pieces.flatMap((piece, i) =>
    piece === '' || (piece === '$' && i > 0) ? [] : new RegExp(piece, i === 0 ? 'suy' : 'sug'),
  );
  return (value) => {
    let position = 0;
    for (const matcher of matchers) {
      matcher.lastIndex = position;
      if (!matcher.test(value)) return false;
      position = matcher.lastIndex;
    }
    return true;
  };
}

const compiled = new LRUCache<string, (value: string) => boolean>({ max: 256, memoMethod: compileLike });
const like = (value: string, pattern: string): boolean => compiled.memo(pattern)(value);
const likeIgnoringCase = (value: string, pattern: string): boolean => like(lowerAscii(value), lowerAscii(pattern));

for (const type of [text, bpchar, name]) {
  operator('~~', [type, text], bool, like);
  operator('!~~', [type, text], bool, (value, pattern) => !like(value, pattern));
  operator('~~*', [type, text], bool, likeIgnoringCase);
  operator('!~~*', [type, text], bool, (value, pattern) => !likeIgnoringCase(value, pattern));
}

/** Rewrites a pattern that has its own ESCAPE character into one that uses the backslash. */
fn('like_escape', [text, text], text, (pattern, escapeCharacter) => {
  if ([...escapeCharacter].length > 1) throw new SqlError(SqlState.invalidEscapeSequence, 'invalid escape string');
  let result = '';
  let escaped = false;
  for (const character of pattern) {
    const starts: boolean = !escaped && character === escapeCharacter;
    result += starts ? '\\' : !escaped && character === '\\' ? '\\\\' : character;
    escaped = starts;
  }
  return result;
});
