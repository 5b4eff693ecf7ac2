// ts_rank and ts_rank_cd. PostgreSQL works in single precision, and so does this.
import { compareText } from '../types/text.ts';
import { type Term, type TsQuery, termsOf } from '../types/tsquery.ts';
import type { Place, TsVector } from '../types/tsvector.ts';
import { accepts, type Hit, lexemesFor, satisfiedBy } from './match.ts';
import { MAX_POSITION } from './syntax.ts';

const { fround, log } = Math;
/** The value of each weight, from D to A. */
export type Weights = readonly number[];

/** The sum of 1/n² over all n. */
const SERIES_LIMIT = 1.64493406685;
const STRIPPED: readonly Place[] = [[MAX_POSITION, 0]];

/** Each further occurrence of a word counts for less. */
function byFrequency(weights: Weights, vector: TsVector, terms: readonly Term[]): number {
  let rank = 0;
  for (const { places } of terms.flatMap((term) => lexemesFor(vector, term))) {
    const values = (places.length > 0 ? places : STRIPPED).map(([, weight]) => weights[weight] ?? 0);
    const sum = values.reduce((total, value, i) => fround(total + fround(value / (i + 1) ** 2)), 0);
    const best = Math.max(...values);
    rank = fround(rank + fround(fround(best + sum) - fround(best / (values.indexOf(best) + 1) ** 2)) / SERIES_LIMIT);
  }
  return fround(rank / terms.length);
}

/** Each pair of occurrences of two words counts by how near they are. */
function byNearness(weights: Weights, vector: TsVector, terms: readonly Term[]): number {
  const closeness = (distance: number) =>
    fround(distance > 100 ? 1e-30 : 1 / (1.005 + 0.05 * Math.exp(distance / 1.5 - 2)));
  const earlier: (readonly Place[])[] = [];
  let rank: number | undefined;
  for (const term of terms) {
    const lists = lexemesFor(vector, term).map(({ places }) => (places.length > 0 ? places : STRIPPED));
    for (const [own, other] of lists.flatMap((list) => earlier.map((before) => [list, before] as const))) {
      for (const [position, weight] of own) {
        for (const [otherPosition, otherWeight] of other) {
          const distance = Math.abs(position - otherPosition);
          if (distance === 0 && own !== STRIPPED && other !== STRIPPED) continue;
          const product = fround(
            fround((weights[weight] ?? 0) * (weights[otherWeight] ?? 0)) * closeness(distance || Infinity),
          );
          const value = fround(Math.sqrt(product));
          rank = rank === undefined ? value : fround(1 - (1 - rank) * (1 - value));
        }
      }
    }
    earlier.push(...lists.slice(-1));
  }
  return rank ?? fround(1e-20);
}

/** The bits of `method` ask for these divisions, in order. */
function normalized(
  rank: number,
  { lexemes }: TsVector,
  method: number,
  ofLength: typeof log,
  density: number,
  round: typeof log,
): number {
  const length = lexemes.reduce((sum, { places }) => sum + (places.length || 1), 0);
  const divisors = [ofLength(length + 1), length, density, lexemes.length, Math.log2(lexemes.length + 1)];
  const divided = divisors.reduce(
    (value, divisor, bit) => (method & (1 << bit) && divisor > 0 ? round(value / divisor) : value),
    rank,
  );
  return fround(method & 32 ? divided / round(divided + 1) : divided);
}

export function rank(weights: Weights, vector: TsVector, query: TsQuery, method: number): number {
  if (!query.root || vector.lexemes.length === 0) return 0;
  const terms = [
    ...new Map(
      termsOf(query)
        .reverse()
        .map((term) => [term.word, term]),
    ).values(),
  ].sort((a, b) => compareText(a.word, b.word));
  const needsAll = (query.root.op === '&' || query.root.op === '<') && terms.length > 1;
  return normalized(
    (needsAll ? byNearness : byFrequency)(weights, vector, terms),
    vector,
    method,
    Math.log2,
    1,
    fround,
  );
}

/** Cover density: each shortest run of words that satisfies the query counts by its weights and its lack of gaps. */
export function rankCovers(weights: Weights, vector: TsVector, query: TsQuery, method: number): number {
  const { root } = query;
  const byPlace = new Map<Place, Term[]>();
  for (const term of termsOf(query)) {
    for (const place of lexemesFor(vector, term).flatMap(({ places }) => places)) {
      if (accepts(term, place)) byPlace.set(place, [...(byPlace.get(place) ?? []), term]);
    }
  }
  const hits = [...byPlace]
    .map(([[position, weight], terms]) => ({ position, weight, terms }))
    .sort((a, b) => a.position - b.position || a.weight - b.weight);
  let [total, covers, spread, lastMiddle] = [0, 0, 0, 0];
  for (let start = 0; root && start < hits.length; start++) {
    const from = start;
    const end = hits.findIndex((_, i) => i >= from && satisfiedBy(root, hits.slice(from, i + 1)));
    if (end < 0) break;
    start = hits.findLastIndex((_, i) => i <= end && satisfiedBy(root, hits.slice(i, end + 1)));
    const cover = hits.slice(start, end + 1);
    const [first, last] = [(hits[start] as Hit).position, (hits[end] as Hit).position];
    const gaps = last - first - (end - start);
    const meanWeight = cover.length / cover.reduce((sum, { weight }) => sum + 1 / (weights[weight] ?? 0), 0);
    total += meanWeight / (1 + (gaps < 0 ? (end - start) >> 1 : gaps));
    const middle = (first + last) / 2;
    if (covers++ > 0 && middle > lastMiddle) spread += 1 / (middle - lastMiddle);
    lastMiddle = middle;
  }
  return normalized(total, vector, method, log, spread > 0 ? covers / spread : 0, (value) => value);
}
