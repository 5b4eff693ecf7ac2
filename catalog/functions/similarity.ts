// The functions and operators of pg_trgm.

import type { Env } from '../env.ts';
import { trigramsByWord, wordTrigrams } from '../inverted/trigrams.ts';
import { defineSetting } from '../settings.ts';
import { arrayOf, arrayType } from '../types/array.ts';
import { bool } from '../types/boolean.ts';
import { float4 } from '../types/float.ts';
import { text } from '../types/text.ts';
import type { Datum, SqlType } from '../types/type.ts';
import { type FunctionOptions, fn, STABLE } from './function.ts';
import { type Steps, stepwiseFn } from './stepwise.ts';

export const PG_TRGM = { schema: 'pg_trgm', extension: 'pg_trgm' };

function threshold(measure: string, initial: string, symbol: string): string {
  const name = `pg_trgm.${measure}_threshold`;
  const description = `The least ${measure} for which ${symbol} is true.`;
  defineSetting({ name, initial, description, kind: 'real', range: [0, 1] });
  return name;
}

export const SIMILARITY_THRESHOLDS = {
  whole: threshold('similarity', '0.3', '%'),
  word: threshold('word_similarity', '0.6', '<%'),
  strictWord: threshold('strict_word_similarity', '0.5', '<<%'),
};

const TRIGRAMS_PER_STEP = 20_000;

const overlap = (shared: number, a: number, b: number) => (shared === 0 ? 0 : Math.fround(shared / (a + b - shared)));

/** One side is nearly always the same for every row. */
let recent: { text: string; trigrams: Set<string> }[] = [];

function* trigramsOf(value: string): Steps<Set<string>> {
  const known = recent.find((each) => each.text === value) ?? { text: value, trigrams: new Set<string>() };
  let work = 0;
  for (const word of known.trigrams.size > 0 ? [] : trigramsByWord(value)) {
    for (const trigram of word) known.trigrams.add(trigram);
    if (++work % TRIGRAMS_PER_STEP === 0) yield;
  }
  if (value.length < 1000) recent = [known, ...recent.filter((each) => each !== known).slice(0, 2)];
  return known.trigrams;
}

function* similarity(a: string, b: string): Steps<number> {
  const [left, right] = [yield* trigramsOf(a), yield* trigramsOf(b)];
  let shared = 0;
  for (const trigram of left) if (right.has(trigram)) shared++;
  return overlap(shared, left.size, right.size);
}

/**
 * The best similarity of `phrase` to a stretch of the trigrams of `document`, which if `strict` is of whole words.
 * To give pg_trgm's figures it searches as greedily: the stretch's start moves up when that helps, and never back.
 */
function* stretchSimilarity(phrase: string, document: string, strict: boolean): Steps<number> {
  const wanted = yield* trigramsOf(phrase);
  let stretch: { trigram: string; opens: boolean; isLatest: boolean; isWanted: boolean }[] = [];
  const latest = new Map<string, (typeof stretch)[number]>();
  let [best, shared, work] = [0, 0, 0];
  for (const word of trigramsByWord(document)) {
    for (const [i, trigram] of word.entries()) {
      const item = { trigram, opens: !strict || i === 0, isLatest: true, isWanted: wanted.has(trigram) };
      if (++work > TRIGRAMS_PER_STEP) {
        work = 0;
        yield;
      }
      if (!strict && !item.isWanted && stretch.length === 0) continue;
      const earlier = latest.get(trigram);
      if (earlier) earlier.isLatest = false;
      else if (item.isWanted) shared++;
      latest.set(trigram, item);
      stretch.push(item);
      if (strict ? i < word.length - 1 : !item.isWanted) continue;

      let [score, start, stillShared, stillDistinct] = [-1, 0, shared, latest.size];
      for (let at = 0; at < stretch.length; at++) {
        const { opens, isLatest, isWanted } = stretch[at] as typeof item;
        const from = opens ? overlap(stillShared, wanted.size, stillDistinct) : -1;
        if (from > score) [score, start, shared] = [from, at, stillShared];
        if (isLatest) stillDistinct--;
        if (isLatest && isWanted) stillShared--;
      }
      work += stretch.length;
      best = Math.max(best, score);
      if (start === 0) continue;
      for (const left of stretch.slice(0, start)) if (left.isLatest) latest.delete(left.trigram);
      stretch = stretch.slice(start);
    }
  }
  return best;
}

type Measure = (a: string, b: string) => Steps<number>;

function define<R extends Datum>(
  [symbol, name]: readonly [string, string],
  returns: SqlType<R>,
  body: (a: string, b: string, env: Env) => Steps<R>,
  options?: FunctionOptions,
): void {
  stepwiseFn(name, [text, text], returns, body, { ...PG_TRGM, ...options });
  stepwiseFn(symbol, [text, text], returns, body, { ...PG_TRGM, ...options, kind: 'operator' });
}

function defineOperators(measure: Measure, least: string, test: [string, string], distance: [string, string]): void {
  function* isSimilar(a: string, b: string, env: Env): Steps<boolean> {
    return (yield* measure(a, b)) >= env.settings.number(least);
  }
  function* distanceOf(a: string, b: string): Steps<number> {
    return Math.fround(1 - (yield* measure(a, b)));
  }
  define(test, bool, isSimilar, STABLE);
  define(distance, float4, distanceOf);
}

stepwiseFn('similarity', [text, text], float4, similarity, PG_TRGM);
defineOperators(similarity, SIMILARITY_THRESHOLDS.whole, ['%', 'similarity_op'], ['<->', 'similarity_dist']);

for (const strict of [false, true]) {
  const name = strict ? 'strict_word_similarity' : 'word_similarity';
  const [left, right] = strict ? ['<<', '>>'] : ['<', '>'];
  const least = SIMILARITY_THRESHOLDS[strict ? 'strictWord' : 'word'];
  const measure: Measure = (a, b) => stretchSimilarity(a, b, strict);
  stepwiseFn(name, [text, text], float4, measure, PG_TRGM);
  defineOperators(measure, least, [`${left}%`, `${name}_op`], [`${left}<->`, `${name}_dist_op`]);
  defineOperators(
    (a, b) => measure(b, a),
    least,
    [`%${right}`, `${name}_commutator_op`],
    [`<->${right}`, `${name}_dist_commutator_op`],
  );
}

fn('show_trgm', [text], arrayType(text), (value) => arrayOf([...wordTrigrams(value)].sort()), PG_TRGM);
fn('show_limit', [], float4, (env) => Math.fround(env.settings.number(SIMILARITY_THRESHOLDS.whole)), {
  ...PG_TRGM,
  ...STABLE,
});
