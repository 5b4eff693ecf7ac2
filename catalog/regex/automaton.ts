// Finds where a pattern can end, in time linear in the text: a Thompson automaton, made deterministic as it runs.
import type { Steps } from '../functions/stepwise.ts';
import { type CharacterSet, includes } from './characters.ts';
import { type Anchor, type Pattern, tooComplex } from './syntax.ts';

interface Look {
  readonly automaton: Automaton;
  readonly behind: boolean;
  readonly wanted: boolean;
}

/** With a set it consumes a character. Otherwise it leads on at once, if any anchor or look that it has holds. */
interface Node {
  readonly next: number[];
  readonly set?: CharacterSet;
  readonly anchor?: Anchor;
  readonly look?: Look;
}

/** What stands to one side of a position. */
type Side = 'edge' | 'newline' | 'word' | 'other';
const END_OF_TEXT = -1;

function sideOf(point: number): Side {
  if (!(point >= 0)) return 'edge';
  return point === 10 ? 'newline' : point < 128 && /\w/.test(String.fromCharCode(point)) ? 'word' : 'other';
}

const HOLDS: Record<Anchor, (before: Side, after: Side) => boolean> = {
  start: (before) => before === 'edge',
  end: (_, after) => after === 'edge',
  lineStart: (before) => before === 'edge' || before === 'newline',
  lineEnd: (_, after) => after === 'edge' || after === 'newline',
  wordStart: (before, after) => before !== 'word' && after === 'word',
  wordEnd: (before, after) => before === 'word' && after !== 'word',
  boundary: (before, after) => (before === 'word') !== (after === 'word'),
  inside: (before, after) => (before === 'word') === (after === 'word'),
};

interface State {
  readonly nodes: readonly number[];
  readonly before: Side;
  /** The pattern matched just before the character that led here. An anchor can tell only once it sees that. */
  readonly matched: boolean;
  /** No match is under way. */
  readonly idle: boolean;
  /** By code point plus one, for ASCII and the end of the text. */
  readonly near: (State | undefined)[];
  far?: Map<number, State>;
}

interface Scan {
  state: State;
  at: number;
  earliestStart: number;
  readonly limit: number;
  readonly firstOnly: boolean;
  readonly found: number[];
}

function pointAt(text: string, at: number): number {
  if (at >= text.length) return END_OF_TEXT;
  const unit = text.charCodeAt(at);
  return unit < 0xd800 ? unit : (text.codePointAt(at) as number);
}

/** For callers that are not hot enough to mind a generator. */
export function* awaited(ends: number[] | Steps<number[]>): Steps<number[]> {
  return Array.isArray(ends) ? ends : yield* ends;
}

const ACCEPT = 0;
const MAX_NODES = 200_000;
const MAX_CACHED = 200_000;
const STATE_COST = 140;
/** Roughly the characters read between two offers to pause. */
const STEP_BUDGET = 100_000;

/** The text of one call, with what has been learned about it. */
export class Subject {
  budget = STEP_BUDGET;
  /** After a search, a position before which no match starts. */
  earliestStart = 0;
  lookbehinds: Map<Look, Set<number>> | undefined;

  constructor(readonly text: string) {}
}

export class Automaton {
  readonly #nodes: Node[] = [{ next: [] }];
  readonly #start: number;
  readonly #looks = new Map<Pattern, Look>();
  readonly #states = new Map<string, State>();
  #initial: Partial<Record<Side, State>> = {};
  #cached = 0;
  #hasAnchors = false;
  /** A search starts afresh at each position, unless only the first can match. */
  readonly #restarts: boolean;

  /** One that `searches` finds matches that start anywhere. */
  constructor(pattern: Pattern, searches = false) {
    this.#start = this.#build(pattern, ACCEPT, false);
    this.#restarts = searches && this.#nodes[this.#start]?.anchor !== 'start';
  }

  get size(): number {
    return this.#nodes.length;
  }

  #add(node: Node): number {
    if (this.#nodes.length > MAX_NODES) throw tooComplex();
    return this.#nodes.push(node) - 1;
  }

  /** A back reference becomes a `loose` copy of its group, which matches all that it does and more. */
  #build(pattern: Pattern, next: number, loose: boolean): number {
    switch (pattern.kind) {
      case 'set':
        return this.#add({ next: [next], set: pattern.set });
      case 'anchor':
        this.#hasAnchors = true;
        return this.#add({ next: [next], anchor: loose ? undefined : pattern.anchor });
      case 'look': {
        const { body, behind, wanted } = pattern;
        const look = this.#looks.get(pattern) ?? { automaton: new Automaton(body, behind), behind, wanted };
        this.#looks.set(pattern, look);
        return this.#add({ next: [next], look: loose ? undefined : look });
      }
      case 'sequence':
        return pattern.parts.reduceRight((after, part) => this.#build(part, after, loose), next);
      case 'choice':
        return this.#add({ next: pattern.parts.map((part) => this.#build(part, next, loose)) });
      case 'group':
        return this.#build(pattern.body, next, loose);
      case 'backReference':
        return this.#add({ next: [this.#build(pattern.body, next, true)] });
      case 'repeat':
        return this.#buildRepeat(pattern, next, loose);
    }
  }

  #buildRepeat({ min, max, body }: Extract<Pattern, { kind: 'repeat' }>, next: number, loose: boolean): number {
    let entry = next;
    let required = min;
    if (max === Infinity) {
      const exits = [next];
      const loop = this.#add({ next: exits });
      const again = this.#build(body, loop, loose);
      exits.push(again);
      entry = required-- > 0 ? again : loop;
    } else for (let i = min; i < max; i++) entry = this.#add({ next: [this.#build(body, entry, loose), next] });
    for (; required > 0; required--) entry = this.#add({ next: [this.#build(body, entry, loose)] });
    return entry;
  }

  #state(nodes: number[], point: number, matched: boolean): State {
    const before = this.#hasAnchors ? sideOf(point) : 'other';
    const key = `${before}${matched}${nodes}`;
    let state = this.#states.get(key);
    if (state) return state;
    state = { nodes, before, matched, idle: nodes.length === 0, near: new Array(129) };
    this.#states.set(key, state);
    this.#remember(STATE_COST + nodes.length);
    return state;
  }

  #remember(cost: number): void {
    this.#cached += cost;
    if (this.#cached < MAX_CACHED) return;
    for (const state of this.#states.values()) {
      state.near.fill(undefined);
      state.far = undefined;
    }
    this.#states.clear();
    this.#initial = {};
    this.#cached = 0;
  }

  /** Works out one transition. It is kept, unless a look made it depend on the position. */
  *#advance(subject: Subject, state: State, at: number, point: number): Steps<State> {
    const after = sideOf(point);
    const reached = new Set(this.#restarts ? [this.#start, ...state.nodes] : state.nodes);
    const targets = new Set<number>();
    let looked = false;
    for (const id of reached) {
      const { next, set, anchor, look } = this.#nodes[id] as Node;
      if (anchor && !HOLDS[anchor](state.before, after)) continue;
      looked ||= look !== undefined;
      if (look && (yield* sees(look, subject, at)) !== look.wanted) continue;
      if (!set) for (const other of next) reached.add(other);
      else if (includes(set, point)) targets.add(next[0] as number);
    }
    subject.budget -= 100 + 20 * reached.size;
    const target = this.#state(
      [...targets].sort((a, b) => a - b),
      point,
      reached.has(ACCEPT),
    );
    if (looked) return target;
    if (point < 128) state.near[point + 1] = target;
    else {
      state.far ??= new Map();
      state.far.set(point, target);
      this.#remember(4);
    }
    return target;
  }

  /**
   * The positions up to `limit` at which a match from `from` ends, in order. `firstOnly` stops at one. It gives them at
   * once if it can, and else the steps that will.
   */
  ends(subject: Subject, from: number, limit: number, firstOnly = false): number[] | Steps<number[]> {
    const previous = from > 0 ? subject.text.charCodeAt(from - 1) : END_OF_TEXT;
    const side = this.#hasAnchors ? sideOf(previous) : 'other';
    const state = this.#initial[side] ?? this.#state([this.#start], previous, false);
    this.#initial[side] = state;
    const scan: Scan = { state, at: from, earliestStart: from, limit, firstOnly, found: [] };
    return this.#run(subject, scan, undefined) ? scan.found : this.#finish(subject, scan);
  }

  *#finish(subject: Subject, scan: Scan): Steps<number[]> {
    for (;;) {
      let next: State | undefined;
      if (subject.budget > 0) next = yield* this.#advance(subject, scan.state, scan.at, pointAt(subject.text, scan.at));
      else {
        subject.budget = STEP_BUDGET;
        yield;
      }
      if (this.#run(subject, scan, next)) return scan.found;
    }
  }

  /** Follows known transitions, the first of which may be given. False if it stops short of the end. */
  #run(subject: Subject, scan: Scan, first: State | undefined): boolean {
    const { text } = subject;
    const { limit, found } = scan;
    let { state, at } = scan;
    const stop = at + Math.max(subject.budget, first ? 1 : 0);
    let finished = true;
    for (let next = first; at <= limit; next = undefined) {
      const point = pointAt(text, at);
      next ??= point < 128 ? state.near[point + 1] : state.far?.get(point);
      if (next === undefined || at >= stop) {
        finished = false;
        break;
      }
      state = next;
      if (state.matched && found.push(at) && scan.firstOnly) break;
      at += point > 0xffff ? 2 : 1;
      if (state.idle) {
        if (!this.#restarts) break;
        scan.earliestStart = at;
      }
    }
    subject.budget -= at - scan.at + 1;
    subject.earliestStart = scan.earliestStart;
    scan.state = state;
    scan.at = at;
    return finished;
  }
}

function* sees(look: Look, subject: Subject, at: number): Steps<boolean> {
  const { length } = subject.text;
  if (!look.behind) return (yield* awaited(look.automaton.ends(subject, at, length, true))).length > 0;
  subject.lookbehinds ??= new Map();
  const ends = subject.lookbehinds.get(look) ?? new Set(yield* awaited(look.automaton.ends(subject, 0, length)));
  subject.lookbehinds.set(look, ends);
  return ends.has(at);
}
