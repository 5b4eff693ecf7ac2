// What an inverted index knows of a value, and what can be asked of it.
import { hashKey } from '../schema/placement.ts';

/**
 * A 32-bit hash of a trigram, an element or a word. Two may collide, which only costs a recheck. Terms are stored, so
 * the way that they are computed never changes.
 */
export type Term = number;

export const termOf = (text: string): Term => hashKey(text);

/** True of a row that has the term, or of which at least `needs` of the parts are true. */
export type TermQuery = Term | Readonly<{ needs: number; parts: readonly TermQuery[] }>;

export const EVERY_ROW: TermQuery = { needs: 0, parts: [] };
export const NO_ROW: TermQuery = { needs: 1, parts: [] };

/** So many terms leave few rows for further ones to rule out. */
const MAX_REQUIRED = 256;

export function atLeast(needs: number, queries: readonly TermQuery[]): TermQuery {
  const parts = queries.filter((query) => query !== EVERY_ROW && query !== NO_ROW);
  const left = needs - queries.filter((query) => query === EVERY_ROW).length;
  if (left <= 0) return EVERY_ROW;
  if (left > parts.length) return NO_ROW;
  return parts.length === 1 ? (parts[0] as TermQuery) : { needs: left, parts };
}

const requiredBy = (query: TermQuery): readonly TermQuery[] =>
  typeof query !== 'number' && query.needs === query.parts.length ? query.parts : [query];

export function allOf(queries: readonly TermQuery[]): TermQuery {
  const parts = [...new Set(queries.flatMap(requiredBy))].slice(0, MAX_REQUIRED);
  return atLeast(parts.length, parts);
}

/** What all the alternatives require is asked only once. */
export function anyOf(queries: readonly TermQuery[]): TermQuery {
  const choices = [...new Set(queries)].filter((query) => query !== NO_ROW).map(requiredBy);
  const common = choices[0]?.filter((part) => choices.every((parts) => parts.includes(part))) ?? [];
  const rests = choices.map((parts) => allOf(parts.filter((part) => !common.includes(part))));
  return allOf([...common, atLeast(1, rests)]);
}

/** The keys of one index share its terms, so each shifts them by its position. */
export const termInKey = (term: Term, key: number): Term => (term + Math.imul(key, 0x3c6ef373)) | 0;

export function queryOnKey(query: TermQuery, key: number): TermQuery {
  if (typeof query === 'number') return termInKey(query, key);
  return query.parts.length === 0 ? query : { ...query, parts: query.parts.map((part) => queryOnKey(part, key)) };
}
