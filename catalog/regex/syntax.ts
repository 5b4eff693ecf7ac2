// Parses PostgreSQL's regular expressions: advanced, extended and basic (manual, "Regular Expression Details").
import { SqlError, SqlState } from '../errors.ts';
import {
  ANY_CHARACTER,
  type CharacterSet,
  classNamed,
  collatingElement,
  complement,
  withBothCases,
} from './characters.ts';

export type Preference = 'longest' | 'shortest' | undefined;
export type Anchor = 'start' | 'end' | 'lineStart' | 'lineEnd' | 'wordStart' | 'wordEnd' | 'boundary' | 'inside';

export type Pattern = Readonly<
  | { kind: 'set'; set: CharacterSet }
  | { kind: 'anchor'; anchor: Anchor }
  | { kind: 'look'; behind: boolean; wanted: boolean; body: Pattern }
  | { kind: 'sequence'; parts: readonly Pattern[] }
  | { kind: 'choice'; parts: readonly Pattern[] }
  | { kind: 'group'; number: number; body: Pattern }
  /** `body` is that of the group that it repeats. */
  | { kind: 'backReference'; number: number; body: Pattern }
  | { kind: 'repeat'; min: number; max: number; prefers: Preference; body: Pattern }
>;

export interface Options {
  flavor: 'advanced' | 'extended' | 'basic' | 'literal';
  ignoreCase: boolean;
  /** `.` and negated brackets do not match a newline. */
  stopsAtNewline: boolean;
  /** `^` and `$` match at a newline too. */
  anchorsAtNewline: boolean;
  expanded: boolean;
}

const NEWLINES_IGNORED = { stopsAtNewline: false, anchorsAtNewline: false };
const NEWLINE_SENSITIVE = { stopsAtNewline: true, anchorsAtNewline: true };

export const DEFAULT_OPTIONS: Options = { flavor: 'advanced', ignoreCase: false, expanded: false, ...NEWLINES_IGNORED };

export const OPTION_LETTERS: Readonly<Record<string, Partial<Options>>> = {
  b: { flavor: 'basic' },
  c: { ignoreCase: false },
  e: { flavor: 'extended' },
  i: { ignoreCase: true },
  m: NEWLINE_SENSITIVE,
  n: NEWLINE_SENSITIVE,
  p: { stopsAtNewline: true, anchorsAtNewline: false },
  q: { flavor: 'literal' },
  s: NEWLINES_IGNORED,
  t: { expanded: false },
  w: { stopsAtNewline: false, anchorsAtNewline: true },
  x: { expanded: true },
};

const invalidRegex = (problem: string) =>
  new SqlError(SqlState.invalidRegularExpression, `invalid regular expression: ${problem}`);
export const tooComplex = () => invalidRegex('regular expression is too complex');
const badEscape = () => invalidRegex('invalid escape \\ sequence');
const badOperand = () => invalidRegex('quantifier operand invalid');
const unbalanced = (what: string) => invalidRegex(`${what} not balanced`);

const MAX_REPEAT = 255;
const MAX_DEPTH = 250;
/** Parts in a row that may each match nothing are all under way at once. PostgreSQL gives up at about this many too. */
const MAX_OPTIONAL_RUN = 1500;
const CONTROL_ESCAPES: Readonly<Record<string, number>> = {
  a: 7,
  b: 8,
  B: 92,
  e: 27,
  f: 12,
  n: 10,
  r: 13,
  t: 9,
  v: 11,
};
const CLASS_ESCAPES: Readonly<Record<string, string>> = { d: 'digit', s: 'space', w: 'word' };
const ANCHOR_ESCAPES: Readonly<Record<string, Anchor>> = {
  A: 'start',
  Z: 'end',
  m: 'wordStart',
  M: 'wordEnd',
  y: 'boundary',
  Y: 'inside',
};

const pointOf = (character: string) => character.codePointAt(0) ?? 0;

class Parser {
  /** A group that is still open has no entry. */
  readonly groups: (Pattern | undefined)[] = [];
  #at = 0;
  #depth = 0;
  #inLook = false;

  constructor(
    private readonly text: string,
    readonly options: Options,
  ) {}

  parse(): Pattern {
    const { options } = this;
    if (options.flavor !== 'literal') {
      if (this.#eat('***=')) options.flavor = 'literal';
      else if (this.#eat('***:')) options.flavor = 'advanced';
    }
    const letters = options.flavor === 'advanced' ? this.#match(/\(\?[a-zA-Z]+\)?/y) : undefined;
    for (const letter of letters?.slice(2, -1) ?? '') {
      if (!OPTION_LETTERS[letter]) throw invalidRegex('invalid embedded option');
      Object.assign(options, OPTION_LETTERS[letter]);
    }
    if (letters && !letters.endsWith(')')) throw invalidRegex('invalid embedded option');
    if (options.flavor !== 'literal') return this.#choice();
    return { kind: 'sequence', parts: [...this.text.slice(this.#at)].map((each) => this.#literal(pointOf(each))) };
  }

  get #advanced(): boolean {
    return this.options.flavor === 'advanced';
  }

  get #basic(): boolean {
    return this.options.flavor === 'basic';
  }

  #eat(token: string): boolean {
    const found = this.text.startsWith(token, this.#at);
    if (found) this.#at += token.length;
    return found;
  }

  #match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    const found = pattern.exec(this.text)?.[0];
    this.#at += found?.length ?? 0;
    return found;
  }

  #next(): string | undefined {
    return this.#match(/./suy);
  }

  #skipComments(): void {
    do {
      if (this.options.expanded) this.#match(/(?:[ \t-\r]+|#[^\n]*)*/y);
    } while (this.#advanced && this.#match(/\(\?#[^)]*\)?/y));
  }

  #choice(): Pattern {
    const parts = [this.#branch()];
    while (!this.#basic && this.#eat('|')) parts.push(this.#branch());
    return parts.length > 1 ? { kind: 'choice', parts } : (parts[0] as Pattern);
  }

  #branch(): Pattern {
    const parts: Pattern[] = [];
    const ends = () =>
      this.#at >= this.text.length ||
      (!this.#basic && this.text[this.#at] === '|') ||
      (this.#depth > 0 && this.text.startsWith(this.#basic ? '\\)' : ')', this.#at));
    let optional = 0;
    for (this.#skipComments(); !ends(); this.#skipComments()) {
      const atom = this.#basic ? this.#basicAtom(parts) : this.#atom();
      const part = atom.kind === 'anchor' || atom.kind === 'look' ? atom : this.#quantified(atom);
      optional = part.kind === 'repeat' && part.min === 0 ? optional + 1 : 0;
      if (optional > MAX_OPTIONAL_RUN) throw tooComplex();
      parts.push(part);
    }
    return { kind: 'sequence', parts };
  }

  #quantified(body: Pattern): Pattern {
    this.#skipComments();
    const symbol = this.#match(
      this.#basic ? /\*|\\\{/y : this.options.expanded ? /[*+?]|\{\s*(?=\d)/y : /[*+?]|\{(?=\d)/y,
    );
    if (!symbol) return body;
    let [min, max, fixed] = [Number(symbol === '+'), symbol === '?' ? 1 : Infinity, false];
    if (symbol.includes('{')) {
      const [low, high] = this.#match(this.options.expanded ? /[\d\s]*(,[\d\s]*)?/y : /\d*(,\d*)?/y)?.split(',') ?? [];
      [min, max, fixed] = [Number(low), high?.trim() === '' ? Infinity : Number(high ?? low), high === undefined];
      if (this.#at >= this.text.length) throw unbalanced('braces {}');
      if (!this.#eat(this.#basic ? '\\}' : '}') || !(min <= max) || (max === Infinity ? min : max) > MAX_REPEAT) {
        throw invalidRegex('invalid repetition count(s)');
      }
    }
    const lazy = this.#advanced && this.#eat('?');
    return { kind: 'repeat', min, max, prefers: fixed ? undefined : lazy ? 'shortest' : 'longest', body };
  }

  #literal(point: number): Pattern {
    return { kind: 'set', set: this.options.ignoreCase ? withBothCases([[point, point]]) : [[point, point]] };
  }

  #lineAnchor(end: boolean): Pattern {
    if (this.options.anchorsAtNewline) return { kind: 'anchor', anchor: end ? 'lineEnd' : 'lineStart' };
    return { kind: 'anchor', anchor: end ? 'end' : 'start' };
  }

  #enclosed(): Pattern {
    if (++this.#depth > MAX_DEPTH) throw tooComplex();
    const body = this.#choice();
    this.#depth--;
    if (!this.#eat(this.#basic ? '\\)' : ')')) throw unbalanced('parentheses ()');
    return body;
  }

  #group(): Pattern {
    const mark = this.#advanced ? this.#match(/\?(?::|<?[=!])/y) : undefined;
    if (mark && mark !== '?:') {
      const outer = this.#inLook;
      this.#inLook = true;
      const body = this.#enclosed();
      this.#inLook = outer;
      return { kind: 'look', behind: mark.includes('<'), wanted: mark.endsWith('='), body };
    }
    if (mark || this.#inLook) return this.#enclosed();
    const number = this.groups.push(undefined);
    const body = this.#enclosed();
    this.groups[number - 1] = body;
    return { kind: 'group', number, body };
  }

  #backReference(number: number): Pattern {
    const body = this.groups[number - 1];
    if (!body || this.#inLook) throw invalidRegex('invalid backreference number');
    return { kind: 'backReference', number, body };
  }

  #atom(): Pattern {
    if (this.#match(/[*+?]|\{\d/y)) throw badOperand();
    if (this.#advanced && this.text[this.#at] === ')') throw unbalanced('parentheses ()');
    if (this.#eat('(')) return this.#group();
    if (this.#eat('^')) return this.#lineAnchor(false);
    if (this.#eat('$')) return this.#lineAnchor(true);
    if (!this.#advanced || !this.#eat('\\')) return this.#plainAtom();
    const anchor = ANCHOR_ESCAPES[this.#match(/[AZmMyY]/y) ?? ''];
    if (anchor) return { kind: 'anchor', anchor };
    const digits = this.#match(/[1-9]\d*/y);
    if (digits && (digits.length === 1 || Number(digits) <= this.groups.length))
      return this.#backReference(Number(digits));
    this.#at -= digits?.length ?? 0;
    const escaped = this.#escape();
    return typeof escaped === 'number' ? this.#literal(escaped) : { kind: 'set', set: escaped };
  }

  #basicAtom(before: readonly Pattern[]): Pattern {
    const atStart = before.length === 0;
    if (this.text[this.#at] === '*' && !atStart && before.at(-1)?.kind !== 'anchor') throw badOperand();
    if (atStart && this.#eat('^')) return this.#lineAnchor(false);
    if (this.#match(/\$(?=$|\\\))/y)) return this.#lineAnchor(true);
    const escaped = this.#match(/\\[(){<>1-9]/y)?.[1];
    if (!escaped) return this.#plainAtom();
    if (escaped === '{') throw badOperand();
    if (escaped === ')') throw unbalanced('parentheses ()');
    if (escaped === '(') return this.#group();
    if (escaped === '<' || escaped === '>')
      return { kind: 'anchor', anchor: escaped === '<' ? 'wordStart' : 'wordEnd' };
    return this.#backReference(Number(escaped));
  }

  #plainAtom(): Pattern {
    if (this.#eat('.'))
      return { kind: 'set', set: this.options.stopsAtNewline ? complement([[10, 10]]) : ANY_CHARACTER };
    if (this.#eat('[[:<:]]')) return { kind: 'anchor', anchor: 'wordStart' };
    if (this.#eat('[[:>:]]')) return { kind: 'anchor', anchor: 'wordEnd' };
    if (this.#eat('[')) return { kind: 'set', set: this.#bracket() };
    this.#eat('\\');
    const character = this.#next();
    if (!character) throw badEscape();
    return this.#literal(pointOf(character));
  }

  /** What follows a backslash: a character or a class. */
  #escape(): number | CharacterSet {
    const octal = this.#match(/[0-3][0-7]{0,2}|[4-7][0-7]?/y);
    if (octal) return Number.parseInt(octal, 8);
    const hex = this.#match(/x[\da-fA-F]+|u[\da-fA-F]{4}|U[\da-fA-F]{8}/y);
    const point = hex && Number.parseInt(hex.slice(1), 16);
    if (typeof point === 'number' && point <= 0x7ffffffe) return point;
    const letter = hex ? undefined : this.#next();
    if (!letter) throw badEscape();
    if (!/[a-zA-Z\d]/.test(letter)) return pointOf(letter);
    const name = CLASS_ESCAPES[letter.toLowerCase()];
    const set = name && classNamed(name);
    if (set) return letter < 'a' ? complement(set) : set;
    const control =
      letter === 'c' && this.#at < this.text.length ? pointOf(this.#next() ?? '') & 31 : CONTROL_ESCAPES[letter];
    if (control === undefined) throw badEscape();
    return control;
  }

  #bracketItem(): number | CharacterSet {
    const opening = this.#match(/\[[.=:]/y)?.[1];
    if (opening) {
      const end = this.text.indexOf(`${opening}]`, this.#at);
      if (end < 0) throw unbalanced('brackets []');
      const name = this.text.slice(this.#at, end);
      this.#at = end + 2;
      const found = opening === ':' ? classNamed(name) : collatingElement(name);
      if (found === undefined)
        throw invalidRegex(opening === ':' ? 'invalid character class' : 'invalid collating element');
      return opening === '=' && typeof found === 'number' ? [[found, found]] : found;
    }
    if (this.#advanced && this.#eat('\\')) {
      if (this.#match(/[1-9](?!\d)/y)) throw badEscape();
      return this.#escape();
    }
    const character = this.#next();
    if (!character) throw unbalanced('brackets []');
    return pointOf(character);
  }

  #bracket(): CharacterSet {
    const negated = this.#eat('^');
    const ranges: CharacterSet[number][] = [];
    const dash = /-(?=[^\]])/y;
    do {
      const low = this.#bracketItem();
      const isRange = this.#match(dash) !== undefined;
      const high = isRange ? this.#bracketItem() : low;
      if (typeof low !== 'number' && !isRange) ranges.push(...low);
      else if (typeof low === 'number' && typeof high === 'number' && low <= high && !this.#match(dash))
        ranges.push([low, high]);
      else throw invalidRegex('invalid character range');
    } while (!this.#eat(']'));
    const set = this.options.ignoreCase ? withBothCases(ranges) : ranges;
    return negated ? complement(this.options.stopsAtNewline ? [...set, [10, 10]] : set) : set;
  }
}

export function parseRegex(text: string, options: Options): { pattern: Pattern; groups: number; ignoreCase: boolean } {
  const parser = new Parser(text, { ...options });
  return { pattern: parser.parse(), groups: parser.groups.length, ignoreCase: parser.options.ignoreCase };
}
