// The trigrams that a text must have to match a pattern. For regular expressions this is the analysis of Google Code
// Search, which Russ Cox describes in "Regular Expression Matching with a Trigram Index".
import { lowerAscii } from '../ascii.ts';
import type { CharacterSet } from '../regex/characters.ts';
import { DEFAULT_OPTIONS, type Pattern, parseRegex } from '../regex/syntax.ts';
import { allOf, anyOf, EVERY_ROW, type TermQuery } from './terms.ts';
import { containing, EDGE } from './trigrams.ts';

/** Bounds on the size of the query and on the work of finding it. Past them it only gets less selective. */
const MAX_STRINGS = 32;
const MAX_CHARACTERS = 10;
const MAX_STEPS = 2000;

export function likeQuery(pattern: string): TermQuery {
  const pieces = [EDGE];
  let steps = 0;
  for (const [token, escaped] of lowerAscii(pattern).matchAll(/\\(.)?|./gsu)) {
    // An escape at the end is an error that the recheck has to meet.
    if (token === '\\') return EVERY_ROW;
    if (++steps > MAX_STEPS) return allOf(pieces.map(containing));
    if (token === '%' || token === '_') pieces.push('');
    else pieces.push(pieces.pop() + (escaped ?? token));
  }
  pieces.push(pieces.pop() + EDGE);
  return allOf(pieces.map(containing));
}

type Strings = readonly string[];

/** Each match begins with one of `starts`, ends with one of `ends`, and has the trigrams of `query`. */
type Outline = Readonly<{ starts: Strings; ends: Strings; query: TermQuery }>;
/** All the strings that a part can match, while those are few. */
type Knowledge = Strings | Outline;

const EMPTY: Strings = [''];
const ANYTHING: Outline = { starts: EMPTY, ends: EMPTY, query: EVERY_ROW };

const isExact = (known: Knowledge): known is Strings => Array.isArray(known);
const distinct = (strings: Strings): Strings => [...new Set(strings)];
const product = (a: Strings, b: Strings): Strings => distinct(a.flatMap((x) => b.map((y) => x + y)));

/** Two characters are all that a trigram can take from across a joint. */
function clipped(strings: Strings, keeps: 'start' | 'end', length = 2): Strings {
  if (length === 0) return EMPTY;
  const kept = distinct(strings.map((each) => (keeps === 'start' ? each.slice(0, length) : each.slice(-length))));
  return kept.length > MAX_STRINGS ? clipped(kept, keeps, length - 1) : kept;
}

const outlineOf = (known: Knowledge): Outline =>
  isExact(known)
    ? { starts: clipped(known, 'start'), ends: clipped(known, 'end'), query: anyOf(known.map(containing)) }
    : known;

function followedBy(first: Knowledge, second: Knowledge): Knowledge {
  if (isExact(first) && isExact(second) && first.length * second.length <= MAX_STRINGS) return product(first, second);
  const [a, b] = [outlineOf(first), outlineOf(second)];
  const joint = a.ends.length * b.starts.length <= MAX_STRINGS ? product(a.ends, b.starts) : EMPTY;
  return {
    starts: isExact(first) ? clipped(product(first, b.starts), 'start') : a.starts,
    ends: isExact(second) ? clipped(product(a.ends, second), 'end') : b.ends,
    query: allOf([a.query, b.query, anyOf(joint.map(containing))]),
  };
}

function eitherOf(choices: readonly Knowledge[]): Knowledge {
  const strings = choices.every(isExact) ? distinct(choices.flat()) : undefined;
  if (strings && strings.length <= MAX_STRINGS) return strings;
  const outlines = choices.map(outlineOf);
  return {
    starts: clipped(
      outlines.flatMap(({ starts }) => starts),
      'start',
    ),
    ends: clipped(
      outlines.flatMap(({ ends }) => ends),
      'end',
    ),
    query: anyOf(outlines.map(({ query }) => query)),
  };
}

function charactersOf(set: CharacterSet): Knowledge {
  const found = new Set<string>();
  for (const [low, high] of set) {
    for (let point = low; point <= high; point++) {
      if (point > 0x10ffff || found.add(lowerAscii(String.fromCodePoint(point))).size > MAX_CHARACTERS) return ANYTHING;
    }
  }
  return found.size > 0 ? [...found] : ANYTHING;
}

/** Neighbours that are known exactly are joined first, which keeps the most of them. */
function sequenceOf(parts: readonly Knowledge[]): Knowledge {
  const runs: Knowledge[] = [];
  for (const part of parts) {
    const last = runs.at(-1);
    if (last && isExact(last) && isExact(part) && last.length * part.length <= MAX_STRINGS)
      runs[runs.length - 1] = product(last, part);
    else runs.push(part);
  }
  return runs.reduce(followedBy, EMPTY);
}

export function regexQuery(source: string): TermQuery {
  let steps = 0;
  const study = (pattern: Pattern): Knowledge => {
    if (++steps > MAX_STEPS) return ANYTHING;
    switch (pattern.kind) {
      case 'set':
        return charactersOf(pattern.set);
      case 'anchor':
        return pattern.anchor === 'start' || pattern.anchor === 'end' ? [EDGE] : EMPTY;
      case 'look':
        return EMPTY;
      case 'group':
        return study(pattern.body);
      case 'backReference':
        return ANYTHING;
      case 'choice':
        return eitherOf(pattern.parts.map(study));
      case 'sequence': {
        const parts = pattern.parts.slice(0, MAX_STEPS).map(study);
        return sequenceOf(parts.length < pattern.parts.length ? [...parts, ANYTHING] : parts);
      }
      case 'repeat': {
        const { min, max, body } = pattern;
        if (min === 0) return max === 1 ? eitherOf([study(body), EMPTY]) : ANYTHING;
        // Whatever the count, a match both begins and ends with this many rounds.
        const rounds = Math.min(min, 3);
        const known = sequenceOf(Array.from({ length: rounds }, () => study(body)));
        return rounds === max ? known : outlineOf(known);
      }
    }
  };
  return outlineOf(study(parseRegex(source, DEFAULT_OPTIONS).pattern)).query;
}
