// The regular expression operators and functions, and SIMILAR TO.

import { invalidParameter, SqlError, SqlState } from '../errors.ts';
import { checkLength } from '../memory.ts';
import { type Match, type Regex, regexOf } from '../regex/regex.ts';
import { OPTION_LETTERS } from '../regex/syntax.ts';
import { arrayOf, arrayType, type SqlArray } from '../types/array.ts';
import { bool } from '../types/boolean.ts';
import { int4 } from '../types/integer.ts';
import { bpchar, characterCount, name, sliceCharacters, text } from '../types/text.ts';
import type { Datum, SqlType } from '../types/type.ts';
import { fn, nullableFn } from './function.ts';
import { type Steps, stepwiseFn, stepwiseSetFn } from './stepwise.ts';

function* misses(regex: Regex, value: string): Steps<boolean> {
  return !(yield* regex.test(value));
}

const asOperator = { kind: 'operator' } as const;
for (const type of [text, bpchar, name]) {
  for (const [symbol, letters] of Object.entries({ '~': '', '~*': 'i' })) {
    stepwiseFn(symbol, [type, text], bool, (value, source) => regexOf(source, letters).test(value), asOperator);
    stepwiseFn(
      `!${symbol}`,
      [type, text],
      bool,
      (value, source) => misses(regexOf(source, letters), value),
      asOperator,
    );
  }
}

/** `single` names a function that takes no `g`. */
function compile(source: string, flags: string, single?: string): Regex {
  for (const flag of flags) {
    if (flag === 'g' && single) throw invalidParameter(`${single}() does not support the "global" option`);
    if (flag !== 'g' && !OPTION_LETTERS[flag]) throw invalidParameter(`invalid regular expression option: "${flag}"`);
  }
  return regexOf(source, flags);
}

function atLeast(least: number, parameter: string, value: number): number {
  if (value < least) throw invalidParameter(`invalid value for parameter "${parameter}": ${value}`);
  return value;
}

/** The offset of the `start`th character, which is past the end if there is none. */
function offsetOf(value: string, start: number): number {
  if (atLeast(1, 'start', start) === 1) return 0;
  return start > characterCount(value) + 1 ? Infinity : sliceCharacters(value, 0, start - 1).length;
}

function textOf(value: string, match: Match, group: number): string | null {
  const span = match[group];
  return span ? value.slice(span[0], span[1]) : null;
}

function* allGroups(value: string, regex: Regex, limit: number): Steps<SqlArray<string>[]> {
  const numbers = regex.groups === 0 ? [0] : Array.from({ length: regex.groups }, (_, i) => i + 1);
  const matches = yield* regex.findAll(value, 0, true, limit);
  return matches.map((match) => arrayOf(numbers.map((number) => textOf(value, match, number))));
}

/** `nth` is 0 to replace every match. */
function* replace(value: string, regex: Regex, replacement: string, start: number, nth: number): Steps<string> {
  const matches = yield* regex.findAll(value, offsetOf(value, start), /\\[1-9]/.test(replacement), nth || Infinity);
  const isPlain = !replacement.includes('\\');
  let result = '';
  let copied = 0;
  for (const match of nth > 1 ? matches.slice(nth - 1) : matches) {
    const expand = (_: string, mark: string) =>
      mark === '\\' ? mark : (textOf(value, match, Number(mark) || 0) ?? '');
    const inserted = isPlain ? replacement : replacement.replace(/\\([1-9&\\])/g, expand);
    checkLength(result.length + inserted.length + value.length - copied);
    result += value.slice(copied, match[0][0]) + inserted;
    copied = match[0][1];
  }
  return result + value.slice(copied);
}

function* split(value: string, regex: Regex): Steps<string[]> {
  const pieces: string[] = [];
  let from = 0;
  let previousEnd = 0;
  for (const [[start, end]] of yield* regex.findAll(value, 0, false)) {
    // An empty match at either end, or right after another match, splits nothing.
    if (start < value.length && end > previousEnd) {
      pieces.push(value.slice(from, start));
      from = end;
    }
    previousEnd = end;
  }
  pieces.push(value.slice(from));
  return pieces;
}

function* nthSpan(value: string, regex: Regex, start: number, nth: number, group: number) {
  const number = atLeast(0, 'subexpr', group) === 1 && regex.groups === 0 ? 0 : group;
  const matches = yield* regex.findAll(value, offsetOf(value, start), number > 0, atLeast(1, 'n', nth));
  return matches[nth - 1]?.[number];
}

/** Defines a function of a text and a pattern, once for each number of its optional arguments. */
function withOptional<R extends Datum>(
  name: string,
  optional: readonly SqlType[],
  returns: SqlType<R>,
  body: (value: string, source: string, ...more: never[]) => Steps<R | null | R[]>,
  define: typeof stepwiseFn | typeof stepwiseSetFn = stepwiseFn,
): void {
  for (let count = 0; count <= optional.length; count++) {
    const withoutEnv = (...args: unknown[]) => body(...(args.slice(0, -1) as [string, string]));
    (define as typeof stepwiseFn)(name, [text, text, ...optional.slice(0, count)], returns, withoutEnv as never);
  }
}

const texts = arrayType(text);

withOptional('regexp_like', [text], bool, (value, source, flags: string = '') =>
  compile(source, flags, 'regexp_like').test(value),
);
withOptional('regexp_match', [text], texts, function* (value, source, flags: string = '') {
  return (yield* allGroups(value, compile(source, flags, 'regexp_match'), 1))[0] ?? null;
});
withOptional(
  'regexp_matches',
  [text],
  texts,
  (value, source, flags: string = '') => allGroups(value, compile(source, flags), flags.includes('g') ? Infinity : 1),
  stepwiseSetFn,
);
withOptional('regexp_split_to_array', [text], texts, function* (value, source, flags: string = '') {
  return arrayOf(yield* split(value, compile(source, flags, 'regexp_split_to_array')));
});
withOptional(
  'regexp_split_to_table',
  [text],
  text,
  (value, source, flags: string = '') => split(value, compile(source, flags, 'regexp_split_to_table')),
  stepwiseSetFn,
);
withOptional('regexp_count', [int4, text], int4, function* (value, source, start: number = 1, flags: string = '') {
  return (yield* compile(source, flags, 'regexp_count').findAll(value, offsetOf(value, start), false)).length;
});
withOptional(
  'regexp_instr',
  [int4, int4, int4, text, int4],
  int4,
  function* (
    value,
    source,
    start: number = 1,
    nth: number = 1,
    end: number = 0,
    flags: string = '',
    group: number = 0,
  ) {
    if (end !== 0 && end !== 1) throw invalidParameter(`invalid value for parameter "endoption": ${end}`);
    const span = yield* nthSpan(value, compile(source, flags, 'regexp_instr'), start, nth, group);
    return span ? characterCount(value.slice(0, span[end])) + 1 : 0;
  },
);
withOptional(
  'regexp_substr',
  [int4, int4, text, int4],
  text,
  function* (value, source, start: number = 1, nth: number = 1, flags: string = '', group: number = 0) {
    const span = yield* nthSpan(value, compile(source, flags, 'regexp_substr'), start, nth, group);
    return span ? value.slice(...span) : null;
  },
);

const three = [text, text, text] as const;
stepwiseFn('regexp_replace', three, text, (value, source, by) => replace(value, regexOf(source), by, 1, 1));
stepwiseFn('regexp_replace', [...three, text], text, (value, source, by, flags) =>
  replace(value, compile(source, flags), by, 1, flags.includes('g') ? 0 : 1),
);
stepwiseFn('regexp_replace', [...three, int4], text, (value, source, by, start) =>
  replace(value, regexOf(source), by, start, 1),
);
stepwiseFn('regexp_replace', [...three, int4, int4], text, (value, source, by, start, nth) =>
  replace(value, regexOf(source), by, start, atLeast(0, 'n', nth)),
);
stepwiseFn('regexp_replace', [...three, int4, int4, text], text, (value, source, by, start, nth, flags) =>
  replace(value, compile(source, flags), by, start, atLeast(0, 'n', nth)),
);

function* firstGroup(value: string, source: string): Steps<string | null> {
  const span = yield* nthSpan(value, regexOf(source), 1, 1, 1);
  return span ? value.slice(...span) : null;
}

const SIMILAR_SYMBOLS: Readonly<Record<string, string>> = {
  '%': '.*',
  _: '.',
  '(': '(?:',
  '\\': '\\\\',
  '.': '\\.',
  '^': '\\^',
  $: '\\$',
};
const SIMILAR_SEPARATORS = ['){1,1}?(', '){1,1}(?:'];

/** A SIMILAR TO pattern as a regular expression. What stands between two escaped quotes becomes its only group. */
function similarToRegex(pattern: string, escapeCharacter: string): string {
  if (characterCount(escapeCharacter) > 1) throw new SqlError(SqlState.invalidEscapeSequence, 'invalid escape string');
  let result = '';
  let escaped = false;
  let separators = 0;
  let depth = 0;
  /** Where the open bracket's members start. A `]` right there is one of them. */
  let membersAt = 0;
  for (const character of pattern) {
    if (escaped && character === '"' && depth === 0) {
      if (separators === 2) {
        const message = 'SQL regular expression may not contain more than two escape-double-quote separators';
        throw new SqlError(SqlState.invalidUseOfEscapeCharacter, message);
      }
      result += SIMILAR_SEPARATORS[separators++];
    } else if (escaped) result += `\\${character}`;
    else if (character === escapeCharacter) {
      escaped = true;
      continue;
    } else if (depth > 0) {
      if (character === '[') depth++;
      else if (character === ']' && result.length > membersAt) depth--;
      else if (character === '^' && result.length === membersAt && result.endsWith('[')) membersAt++;
      result += character === '\\' ? '\\\\' : character;
    } else {
      result += SIMILAR_SYMBOLS[character] ?? character;
      if (character === '[') [depth, membersAt] = [1, result.length];
    }
    escaped = false;
  }
  return `^(?:${result})$`;
}

fn('similar_to_escape', [text], text, (pattern) => similarToRegex(pattern, '\\'));
fn('similar_to_escape', [text, text], text, similarToRegex);
nullableFn('similar_escape', [text, text], text, (pattern, mark) =>
  pattern === null ? null : similarToRegex(pattern, mark ?? '\\'),
);
stepwiseFn('substring', [text, text], text, firstGroup);
stepwiseFn('substring', three, text, (value, pattern, mark) => firstGroup(value, similarToRegex(pattern, mark)));
