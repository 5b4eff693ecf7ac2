// The kinds of value that an inverted index can hold: the terms of each, and the operators that those can serve.
// A query must be true of every row that its operator is true of. It may be true of others too.
import { lowerAscii } from '../ascii.ts';
import type { Env } from '../env.ts';
import { SIMILARITY_THRESHOLDS } from '../functions/similarity.ts';
import { isArray, isObject, type Json } from '../json/value.ts';
import type { SqlArray } from '../types/array.ts';
import { jsonb, jsonKey } from '../types/json.ts';
import type { QueryNode, TsQuery } from '../types/tsquery.ts';
import { type TsVector, tsvector } from '../types/tsvector.ts';
import { type Datum, orderOf, type SqlType } from '../types/type.ts';
import { likeQuery, regexQuery } from './patterns.ts';
import { allOf, anyOf, atLeast, EVERY_ROW, NO_ROW, type Term, type TermQuery, termOf } from './terms.ts';
import { containing, EDGE, eachTrigram, trigramAt, wordTrigrams } from './trigrams.ts';

type Add = (term: Term) => void;

export interface OperatorClass<T extends Datum = Datum> {
  /** A row with such a value gets no terms, which would take too long, and is rechecked by every search. */
  isTooLarge?(value: T): boolean;
  eachTerm(value: T, add: Add): void;
  /** By operator, with the indexed value on its left. */
  readonly queries: Readonly<Record<string, (operand: never, env: Env) => TermQuery>>;
}

const MAX_TEXT = 2 ** 22;

/** No similarity is above the share of the operand's trigrams that the text has. */
const similarTo = (threshold: string) => (operand: string, env: Env) => {
  const terms = Array.from(wordTrigrams(operand), (each) => trigramAt(each));
  const least = env.settings.number(threshold);
  return least > 0 ? atLeast(Math.max(1, Math.ceil(0.99999 * least * terms.length)), terms) : EVERY_ROW;
};

const trigrams: OperatorClass<string> = {
  isTooLarge: (value) => value.length > MAX_TEXT,
  eachTerm: eachTrigram,
  queries: {
    '=': (operand: string) => containing(EDGE + lowerAscii(operand) + EDGE),
    '~~': likeQuery,
    '~~*': likeQuery,
    '~': regexQuery,
    '~*': regexQuery,
    '%': similarTo(SIMILARITY_THRESHOLDS.whole),
    '%>': similarTo(SIMILARITY_THRESHOLDS.word),
    '%>>': similarTo(SIMILARITY_THRESHOLDS.strictWord),
  },
};

/** Stands for an array that has no element but NULL, which is contained in any other or in none. */
const NO_ELEMENTS = termOf('');

function elements(element: SqlType): OperatorClass<SqlArray> {
  const order = orderOf(element);
  const termsOf = ({ items }: SqlArray) => items.flatMap((item) => (item === null ? [] : termOf(order.key(item))));
  const orNone = (terms: Term[]) => (terms.length > 0 ? terms : [NO_ELEMENTS]);
  return {
    eachTerm: (value, add) => orNone(termsOf(value)).forEach(add),
    queries: {
      '=': (operand: SqlArray) => allOf(orNone(termsOf(operand))),
      '@>': (operand: SqlArray) => allOf(termsOf(operand)),
      '&&': (operand: SqlArray) => anyOf(termsOf(operand)),
      '<@': (operand: SqlArray) => anyOf([NO_ELEMENTS, ...termsOf(operand)]),
    },
  };
}

/** A term for each scalar, with the keys that lead to it. Arrays leave no trace, as containment ignores position. */
function eachScalar(value: Json, path: Term, add: Add): void {
  const within = (text: string) => (Math.imul(path, 31) + termOf(text)) | 0;
  if (isArray(value)) for (const item of value) eachScalar(item, path, add);
  else if (!isObject(value)) add(within(jsonKey(value)));
  else for (const [i, key] of value.keys.entries()) eachScalar(value.values[i] as Json, within(key), add);
}

function containingJson(operand: Json): TermQuery {
  const terms: Term[] = [];
  eachScalar(operand, 0, (term) => void terms.push(term));
  return allOf(terms);
}

const jsonPaths: OperatorClass<Json> = {
  eachTerm: (value, add) => eachScalar(value, 0, add),
  queries: { '@>': containingJson },
};

/** A key of the outermost object has the term of a string that stands at the top, which `?` finds as well. */
const keyTerm = (key: string) => termOf(jsonKey(key));
const keyTerms = ({ items }: SqlArray<string>) => items.flatMap((key) => (key === null ? [] : keyTerm(key)));

const jsonKeys: OperatorClass<Json> = {
  eachTerm(value, add) {
    eachScalar(value, 0, add);
    if (isObject(value)) for (const key of value.keys) add(keyTerm(key));
  },
  queries: {
    '@>': (operand: Json) => allOf([containingJson(operand), ...(isObject(operand) ? operand.keys.map(keyTerm) : [])]),
    '?': keyTerm,
    '?|': (keys: SqlArray<string>) => anyOf(keyTerms(keys)),
    '?&': (keys: SqlArray<string>) => allOf(keyTerms(keys)),
  },
};

/** Hashes have no order, so a word's starts of these lengths are terms too. A prefix uses the longest that it has. */
const PREFIX_LENGTHS = [5, 3];
const prefixTerm = (word: string, length: number) => termOf(`\0${word.slice(0, length)}`);

function wordQuery(node: QueryNode): TermQuery {
  if (node.op === '!') return EVERY_ROW;
  if (node.op !== 'term') return (node.op === '|' ? anyOf : allOf)([wordQuery(node.left), wordQuery(node.right)]);
  if (!node.prefix) return termOf(node.word);
  const length = PREFIX_LENGTHS.find((each) => each <= node.word.length);
  return length ? prefixTerm(node.word, length) : EVERY_ROW;
}

const matching = ({ root }: TsQuery) => (root ? wordQuery(root) : NO_ROW);

const lexemes: OperatorClass<TsVector> = {
  eachTerm(value, add) {
    for (const { word } of value.lexemes) {
      add(termOf(word));
      for (const length of PREFIX_LENGTHS) if (length <= word.length) add(prefixTerm(word, length));
    }
  },
  queries: { '@@': matching, '@@@': matching },
};

export const isTrigramClass = (name: string | undefined): boolean => /^(gin|gist)_trgm_ops$/.test(name ?? '');

/** For a key of a GIN or GiST index, by its type and the class that it names. */
export function classFor(declared: SqlType, name: string | undefined): OperatorClass | undefined {
  if (isTrigramClass(name)) return trigrams;
  const { oid, element } = declared.base ?? declared;
  if (oid === jsonb.oid) return name === 'jsonb_path_ops' ? jsonPaths : jsonKeys;
  if (oid === tsvector.oid) return lexemes;
  return element?.order && elements(element);
}
