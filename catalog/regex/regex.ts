// Matching by PostgreSQL's rules: the whole match is the longest (or shortest) of the earliest, and only then is it
// divided among the groups. JavaScript's own expressions choose differently, and cannot be interrupted.

import { LRUCache } from 'lru-cache';
import { lowerAscii } from '../ascii.ts';
import type { Steps } from '../functions/stepwise.ts';
import { Automaton, awaited, Subject } from './automaton.ts';
import {
  DEFAULT_OPTIONS,
  OPTION_LETTERS,
  type Options,
  type Pattern,
  type Preference,
  parseRegex,
  tooComplex,
} from './syntax.ts';

export type Span = readonly [start: number, end: number];
/** The whole match, then each group that took part. */
export type Match = [Span, ...(Span | undefined)[]];

interface Traits {
  readonly prefers: Preference;
  readonly mixed: boolean;
  /** The numbers of the groups inside. */
  readonly groups: readonly number[];
  readonly refersBack: boolean;
}

const PLAIN: Traits = { prefers: undefined, mixed: false, groups: [], refersBack: false };

const combine = (a: Traits, b: Traits): Traits => ({
  prefers: a.prefers ?? b.prefers,
  mixed: a.mixed || b.mixed || (a.prefers !== undefined && b.prefers !== undefined && a.prefers !== b.prefers),
  groups: b.groups.length > 0 ? [...a.groups, ...b.groups] : a.groups,
  refersBack: a.refersBack || b.refersBack,
});

function memoized<T>(compute: (pattern: Pattern) => T): (pattern: Pattern) => T {
  const known = new WeakMap<Pattern, T>();
  return (pattern) => {
    let value = known.get(pattern);
    if (value !== undefined) return value;
    value = compute(pattern);
    known.set(pattern, value);
    return value;
  };
}

const traitsOf: (pattern: Pattern) => Traits = memoized((pattern) => {
  switch (pattern.kind) {
    case 'sequence':
      return pattern.parts.map(traitsOf).reduce(combine, PLAIN);
    case 'choice':
      return pattern.parts.map(traitsOf).reduce(combine, { ...PLAIN, prefers: 'longest' });
    case 'group':
      return combine({ ...PLAIN, groups: [pattern.number] }, traitsOf(pattern.body));
    case 'backReference':
      return { ...PLAIN, refersBack: true };
    case 'repeat':
      return pattern.max === 0 ? PLAIN : combine({ ...PLAIN, prefers: pattern.prefers }, traitsOf(pattern.body));
    default:
      return PLAIN;
  }
});

const needsDividing = ({ groups, refersBack }: Traits) => groups.length > 0 || refersBack;
const automatonOf = memoized((pattern) => new Automaton(pattern));

/** A sequence as what claims its text first, and the rest. Plain atoms that agree on length claim theirs together. */
const halvesOf = memoized((pattern): [Pattern, Pattern] => {
  if (pattern.kind === 'repeat') {
    // Only the last round sets the groups.
    const earlier = { ...pattern, min: pattern.min - 1, max: pattern.max - 1, prefers: traitsOf(pattern).prefers };
    return [earlier, pattern.body];
  }
  const { parts } = pattern as Extract<Pattern, { kind: 'sequence' }>;
  let traits = PLAIN;
  const plain = parts.findIndex((part) => {
    traits = combine(traits, traitsOf(part));
    return traits.mixed || needsDividing(traits);
  });
  const first: Pattern = plain > 1 ? { kind: 'sequence', parts: parts.slice(0, plain) } : (parts[0] as Pattern);
  return [first, { kind: 'sequence', parts: parts.slice(Math.max(plain, 1)) }];
});

const inPreferredOrder = (pattern: Pattern, ends: number[]) =>
  traitsOf(pattern).prefers === 'shortest' ? ends : ends.reverse();

/** Shares out one match among the groups, and checks its back references. */
class Division {
  constructor(
    private readonly subject: Subject,
    private readonly ignoreCase: boolean,
    readonly spans: Match,
  ) {}

  /** The automaton has already accepted this span. */
  *divide(pattern: Pattern, start: number, end: number): Steps<boolean> {
    const traits = traitsOf(pattern);
    if (!needsDividing(traits)) return true;
    this.subject.budget -= 50;
    switch (pattern.kind) {
      case 'group':
        if (!(yield* this.divide(pattern.body, start, end))) return false;
        this.spans[pattern.number] = [start, end];
        return true;
      case 'backReference':
        return this.#repeats(pattern.number, start, end, 1, 1);
      case 'choice':
        for (const part of pattern.parts) {
          if ((yield* this.#accepts(part, start, end)) && (yield* this.divide(part, start, end))) return true;
          this.#forget(part);
        }
        return false;
      case 'repeat': {
        const { body, min, max } = pattern;
        if (body.kind === 'backReference') return this.#repeats(body.number, start, end, min, max);
        if (max === 1 && min === 1) return yield* this.divide(body, start, end);
        if (min === 0 || traits.refersBack) return yield* this.#iterate(body, start, end, min, max);
        break;
      }
      case 'sequence':
        if (pattern.parts.length === 1) return yield* this.divide(pattern.parts[0] as Pattern, start, end);
    }
    const [first, rest] = halvesOf(pattern);
    for (const middle of inPreferredOrder(first, yield* awaited(automatonOf(first).ends(this.subject, start, end)))) {
      if (!(yield* this.#accepts(rest, middle, end))) continue;
      const firstFits = pattern.kind === 'repeat' || (yield* this.divide(first, start, middle));
      if (firstFits && (yield* this.divide(rest, middle, end))) return true;
      this.#forget(pattern);
    }
    return false;
  }

  *#accepts(pattern: Pattern, start: number, end: number): Steps<boolean> {
    return (yield* awaited(automatonOf(pattern).ends(this.subject, start, end))).at(-1) === end;
  }

  #forget(pattern: Pattern): void {
    for (const number of traitsOf(pattern).groups) this.spans[number] = undefined;
  }

  #repeats(number: number, start: number, end: number, min: number, max: number): boolean {
    const span = this.spans[number];
    if (!span) return false;
    if (span[0] === span[1]) return start === end;
    const count = (end - start) / (span[1] - span[0]);
    if (!Number.isInteger(count) || count < min || count > max) return false;
    const [wanted, found] = [this.subject.text.slice(...span).repeat(count), this.subject.text.slice(start, end)];
    return this.ignoreCase ? lowerAscii(wanted) === lowerAscii(found) : wanted === found;
  }

  /** Cuts the span into rounds of `body`. A round is empty only where the minimum count needs it to be. */
  *#iterate(body: Pattern, start: number, end: number, min: number, max: number): Steps<boolean> {
    if (min === 0 && start === end && traitsOf(body).prefers === 'shortest') return true;
    const least = Math.max(min, 1);
    const rounds: { from: number; choices: number[] }[] = [];
    const deadEnds = new Set<string>();
    const keyOf = (from: number) => `${from} ${max === Infinity ? Math.min(rounds.length, least) : rounds.length}`;
    for (let from: number | undefined = start; ; ) {
      if (from !== undefined && !deadEnds.has(keyOf(from))) {
        const ends = yield* awaited(automatonOf(body).ends(this.subject, from, end));
        rounds.push({ from, choices: inPreferredOrder(body, ends).reverse() });
      }
      from = undefined;
      this.#forget(body);
      const round = rounds.at(-1);
      if (!round) return min === 0 && start === end;
      const to = round.choices.pop();
      if (to === undefined) {
        rounds.pop();
        deadEnds.add(keyOf(round.from));
        continue;
      }
      const count = rounds.length;
      const finishes = to === end && count >= least;
      if (!finishes && (count >= max || (to === round.from && least - count < Math.max(end - to, 1)))) continue;
      if (!(yield* this.divide(body, round.from, to))) continue;
      if (finishes) return true;
      from = to;
    }
  }
}

const MAX_DIVISION_NODES = 500_000;

export class Regex {
  readonly groups: number;
  readonly #pattern: Pattern;
  readonly #ignoreCase: boolean;
  readonly #traits: Traits;
  readonly #search: Automaton;

  constructor(source: string, options: Options) {
    const parsed = parseRegex(source, options);
    this.groups = parsed.groups;
    this.#pattern = parsed.pattern;
    this.#ignoreCase = parsed.ignoreCase;
    this.#traits = traitsOf(parsed.pattern);
    this.#search = new Automaton(parsed.pattern, true);
  }

  *test(text: string): Steps<boolean> {
    if (this.#traits.refersBack) return (yield* this.findAll(text, 0, false, 1)).length > 0;
    const ends = this.#search.ends(new Subject(text), 0, text.length, true);
    return (Array.isArray(ends) ? ends : yield* ends).length > 0;
  }

  /** Up to `limit` matches that do not overlap, from `from` on. */
  *findAll(text: string, from: number, withGroups: boolean, limit = Infinity): Steps<Match[]> {
    const subject = new Subject(text);
    const { prefers, refersBack } = this.#traits;
    const shortest = prefers === 'shortest';
    const divides = refersBack || (withGroups && this.groups > 0);
    // Dividing a match takes an automaton for what follows each group.
    if (divides && this.#search.size * this.groups > MAX_DIVISION_NODES) throw tooComplex();
    const automaton = automatonOf(this.#pattern);
    const matches: Match[] = [];
    for (let start = from; start <= text.length && matches.length < limit; ) {
      const searched = this.#search.ends(subject, start, text.length, true);
      const firstEnd = (Array.isArray(searched) ? searched : yield* searched)[0];
      if (firstEnd === undefined) break;
      // A match starts no later than the first one ends. Only a back reference can refute all of those.
      let match: Match | undefined;
      for (start = subject.earliestStart; start <= firstEnd && !match; start = nextPosition(text, start)) {
        const scanned = automaton.ends(subject, start, text.length, shortest && !refersBack);
        const ends = Array.isArray(scanned) ? scanned : yield* scanned;
        while (ends.length > 0 && !match) {
          const end = (shortest ? ends.shift() : ends.pop()) as number;
          match = [[start, end]];
          if (divides && !(yield* new Division(subject, this.#ignoreCase, match).divide(this.#pattern, start, end)))
            match = undefined;
        }
      }
      if (match) {
        matches.push(match);
        start = Math.max(start, match[0][1]);
      } else if (start >= text.length) break;
    }
    return matches;
  }
}

const nextPosition = (text: string, at: number): number => at + ((text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1);

const compiled = new LRUCache<string, Regex>({ max: 64 });
let last: { source: string; letters: string; regex: Regex } | undefined;

/** `letters` are those of `OPTION_LETTERS`. Any other is ignored. */
export function regexOf(source: string, letters = ''): Regex {
  if (last?.source === source && last.letters === letters) return last.regex;
  const key = `${letters}\0${source}`;
  let regex = compiled.get(key);
  if (!regex) {
    const options = { ...DEFAULT_OPTIONS };
    for (const letter of letters) Object.assign(options, OPTION_LETTERS[letter]);
    regex = new Regex(source, options);
    compiled.set(key, regex);
  }
  last = { source, letters, regex };
  return regex;
}
