// The manual's "Text Search Functions and Operators".
import type { Env } from '../env.ts';
import { invalidParameter, SqlError, SqlState } from '../errors.ts';
import { JSON_FORMS, type JsonForm } from '../json/forms.ts';
import { isArray, type Json } from '../json/value.ts';
import { headline, headlineOptions } from '../search/headline.ts';
import { matches } from '../search/match.ts';
import { QUERY_READERS } from '../search/queries.ts';
import { rank, rankCovers, type Weights } from '../search/rank.ts';
import { WEIGHT_LETTERS } from '../search/syntax.ts';
import { CONFIGURATIONS, lexemesOf } from '../search/words.ts';
import { defineSetting } from '../settings.ts';
import { arrayOf, arrayType, type SqlArray } from '../types/array.ts';
import { bool } from '../types/boolean.ts';
import { float4 } from '../types/float.ts';
import { int2, int4 } from '../types/integer.ts';
import { jsonb } from '../types/json.ts';
import { record } from '../types/record.ts';
import { regconfig } from '../types/reg.ts';
import { char } from '../types/system.ts';
import { text } from '../types/text.ts';
import {
  type Binary,
  checkDistance,
  formatNode,
  joinNodes,
  nodesOf,
  type QueryNode,
  type TsQuery,
  termsOf,
  tsquery,
} from '../types/tsquery.ts';
import { type Lexeme, type TsVector, tsvector, vectorOf } from '../types/tsvector.ts';
import type { Datum, SqlType } from '../types/type.ts';
import { defineComparisons, fn, namedOperator, operator, STABLE, setFn } from './function.ts';

const texts = arrayType(text);
defineSetting({
  name: 'default_text_search_config',
  initial: 'pg_catalog.english',
  description: 'The text search configuration of a call that names none.',
  kind: 'string',
  canonical(written) {
    const name = written
      .trim()
      .toLowerCase()
      .replace(/^pg_catalog\./, '');
    return [...CONFIGURATIONS.values()].includes(name) ? `pg_catalog.${name}` : undefined;
  },
});

const defaultConfiguration = (env: Env) => regconfig.parse(env.settings.text('default_text_search_config'), env);

/** Defines a function with a configuration as its first argument, and another that takes the session's. */
function configured<R extends Datum>(
  name: string,
  args: readonly SqlType[],
  returns: SqlType<R>,
  body: (configuration: number, ...args: never[]) => R,
): void {
  const call = (configuration: unknown, values: readonly unknown[]) =>
    body(configuration as number, ...(values.slice(0, -1) as never[]));
  fn(name, [regconfig, ...args], returns, (configuration, ...values) => call(configuration, values));
  fn(name, args, returns, (...values) => call(defaultConfiguration(values.at(-1) as Env), values), {
    ...STABLE,
    readsOnlySettings: true,
  });
}

/** One position is left free between documents, so that no phrase spans two. */
export function vectorOfDocuments(configuration: number, documents: readonly string[]): TsVector {
  const lexemes: Lexeme[] = [];
  let position = 0;
  for (const document of documents) {
    const words = lexemesOf(document, configuration);
    for (const [i, word] of words.entries()) if (word) lexemes.push({ word, places: [[position + i + 1, 0]] });
    position += words.length + Number(words.some(Boolean));
  }
  return vectorOf(lexemes);
}

const toVector = (configuration: number, document: string) => vectorOfDocuments(configuration, [document]);
configured('to_tsvector', [text], tsvector, toVector);
for (const [name, read] of Object.entries(QUERY_READERS)) configured(name, [text], tsquery, read);
fn('get_current_ts_config', [], regconfig, defaultConfiguration, STABLE);

function jsonTexts(form: JsonForm, value: Datum, wanted: ReadonlySet<string>): string[] {
  const kind = form.kind(value);
  if (kind === 'array') return form.elements(value).flatMap((item) => jsonTexts(form, item, wanted));
  if (kind === 'object')
    return form
      .entries(value)
      .flatMap(([key, item]) => [...(wanted.has('key') ? [key] : []), ...jsonTexts(form, item, wanted)]);
  return wanted.has(kind === 'number' ? 'numeric' : kind) ? [form.text(value) ?? ''] : [];
}

function jsonKinds(filter: Json): Set<string> {
  const all = ['string', 'numeric', 'boolean', 'key'];
  return new Set(
    (isArray(filter) ? filter : [filter]).flatMap((flag) => {
      const name = typeof flag === 'string' ? flag.toLowerCase() : '';
      if (name !== 'all' && !all.includes(name))
        throw invalidParameter('a flag must be "string", "numeric", "boolean", "key" or "all"');
      return name === 'all' ? all : name;
    }),
  );
}

function mapStrings(form: JsonForm, value: Datum, change: (text: string) => string): Datum {
  const [kind, compact] = [form.kind(value), { comma: ',' }];
  if (kind === 'array')
    return form.array(
      form.elements(value).map((item) => mapStrings(form, item, change)),
      compact,
    );
  if (kind === 'object')
    return form.object(
      form.entries(value).map(([key, item]) => [key, mapStrings(form, item, change)]),
      compact,
    );
  return kind === 'string' ? form.fromJsonb(change(form.text(value) ?? '')) : value;
}

for (const form of JSON_FORMS) {
  const convert = (configuration: number, value: Datum, filter: Json = 'string') =>
    vectorOfDocuments(configuration, jsonTexts(form, value, jsonKinds(filter)));
  configured('to_tsvector', [form.type], tsvector, convert);
  configured(`${form.type.name}_to_tsvector`, [form.type, jsonb], tsvector, convert);
}

for (const optional of [[], [text]]) {
  configured(
    'ts_headline',
    [text, tsquery, ...optional],
    text,
    (configuration, document: string, query: TsQuery, options: string = '') =>
      headline(configuration, document, query, headlineOptions(options)),
  );
  for (const form of JSON_FORMS) {
    configured(
      'ts_headline',
      [form.type, tsquery, ...optional],
      form.type,
      (configuration, value: Datum, query: TsQuery, options: string = '') => {
        const limits = headlineOptions(options);
        return mapStrings(form, value, (document) => headline(configuration, document, query, limits));
      },
    );
  }
}

defineComparisons(tsvector);
defineComparisons(tsquery);
for (const symbol of ['@@', '@@@']) {
  operator(symbol, [tsvector, tsquery], bool, matches);
  operator(symbol, [tsquery, tsvector], bool, (query, vector) => matches(vector, query));
}
const textMatches = (document: string, query: TsQuery, env: Env) =>
  matches(toVector(defaultConfiguration(env), document), query);
operator('@@', [text, tsquery], bool, textMatches, STABLE);
operator(
  '@@',
  [text, text],
  bool,
  (document, words, env) => textMatches(document, QUERY_READERS.plainto_tsquery(defaultConfiguration(env), words), env),
  STABLE,
);

const mapLexemes = ({ lexemes }: TsVector, change: (lexeme: Lexeme) => Lexeme | []): TsVector => ({
  lexemes: lexemes.flatMap(change),
});

function weightOf(letter: Datum | null, env: Env): number {
  if (letter === null) throw new SqlError(SqlState.nullValueNotAllowed, 'weight array may not contain nulls');
  const shown = (char as SqlType).format(letter, env);
  const weight = shown ? WEIGHT_LETTERS.indexOf(shown.toUpperCase()) : -1;
  if (weight < 0) throw invalidParameter(`unrecognized weight: "${shown}"`);
  return weight;
}

const weighted = (vector: TsVector, weight: number, words?: readonly (string | null)[]) =>
  mapLexemes(vector, (lexeme) =>
    words?.includes(lexeme.word) === false
      ? lexeme
      : { ...lexeme, places: lexeme.places.map(([position]) => [position, weight]) },
  );
const without = (vector: TsVector, words: readonly (string | null)[]) =>
  mapLexemes(vector, (lexeme) => (words.includes(lexeme.word) ? [] : lexeme));

namedOperator('||', 'tsvector_concat', [tsvector, tsvector], tsvector, (a, b) => {
  const shift = a.lexemes.reduce((last, { places }) => Math.max(last, places.at(-1)?.[0] ?? 0), 0);
  const moved = mapLexemes(b, ({ word, places }) => ({
    word,
    places: places.map(([position, weight]) => [position + shift, weight]),
  }));
  return vectorOf([...a.lexemes, ...moved.lexemes]);
});
fn('length', [tsvector], int4, ({ lexemes }) => lexemes.length);
fn('strip', [tsvector], tsvector, (vector) => mapLexemes(vector, ({ word }) => ({ word, places: [] })));
fn('setweight', [tsvector, char], tsvector, (vector, letter, env) => weighted(vector, weightOf(letter, env)));
fn('setweight', [tsvector, char, texts], tsvector, (vector, letter, { items }, env) =>
  weighted(vector, weightOf(letter, env), items),
);
fn('ts_delete', [tsvector, text], tsvector, (vector, word) => without(vector, [word]));
fn('ts_delete', [tsvector, texts], tsvector, (vector, { items }) => without(vector, items));
fn('ts_filter', [tsvector, arrayType(char)], tsvector, (vector, { items }, env) => {
  const wanted = items.map((letter) => weightOf(letter, env));
  return mapLexemes(vector, ({ word, places }) => {
    const kept = places.filter(([, weight]) => wanted.includes(weight));
    return kept.length > 0 ? { word, places: kept } : [];
  });
});
fn('tsvector_to_array', [tsvector], texts, ({ lexemes }) => arrayOf(lexemes.map(({ word }) => word)));
fn('array_to_tsvector', [texts], tsvector, ({ items }) => {
  if (items.includes(null)) throw new SqlError(SqlState.nullValueNotAllowed, 'lexeme array may not contain nulls');
  if (items.includes(''))
    throw new SqlError(SqlState.zeroLengthCharacterString, 'lexeme array may not contain empty strings');
  return vectorOf(items.map((word) => ({ word: word ?? '', places: [] })));
});
setFn(
  'unnest',
  [tsvector],
  record as SqlType,
  ({ lexemes }) =>
    lexemes.map(({ word, places }) =>
      places.length === 0
        ? [word, null, null]
        : [
            word,
            arrayOf(places.map(([position]) => position)),
            arrayOf(places.map(([, weight]) => WEIGHT_LETTERS.charAt(weight))),
          ],
    ),
  {
    columns: Object.entries({ lexeme: text, positions: arrayType(int2), weights: texts }).map(([name, { oid }]) => ({
      name,
      type: oid,
    })),
  },
);

const joined = (op: Binary['op'], a: TsQuery, b: TsQuery, distance?: number): TsQuery => ({
  root: a.root && b.root ? joinNodes(op, a.root, b.root, distance) : (a.root ?? b.root),
});
const mentionsAll = (whole: TsQuery, part: TsQuery) =>
  termsOf(part).every(({ word }) => termsOf(whole).some((term) => term.word === word));

/** The part of a query that an index could look up. */
function indexable(node: QueryNode): QueryNode | undefined {
  if (node.op === 'term' || node.op === '!') return node.op === 'term' ? node : undefined;
  const [left, right] = [indexable(node.left), indexable(node.right)];
  return left && right ? { ...node, left, right } : node.op === '|' ? undefined : (left ?? right);
}

const queries = [tsquery, tsquery] as const;
namedOperator('&&', 'tsquery_and', queries, tsquery, (a, b) => joined('&', a, b));
namedOperator('||', 'tsquery_or', queries, tsquery, (a, b) => joined('|', a, b));
namedOperator('<->', 'tsquery_phrase', queries, tsquery, (a, b) => joined('<', a, b));
namedOperator(
  '!!',
  'tsquery_not',
  [tsquery],
  tsquery,
  ({ root }): TsQuery => ({ root: root && { op: '!', operand: root } }),
);
fn('tsquery_phrase', [...queries, int4], tsquery, (a, b, distance) => joined('<', a, b, checkDistance(distance)));
operator('@>', queries, bool, mentionsAll);
operator('<@', queries, bool, (part, whole) => mentionsAll(whole, part));
fn('numnode', [tsquery], int4, ({ root }) => nodesOf(root).length);
fn('querytree', [tsquery], text, ({ root }) => {
  const part = root && indexable(root);
  return part ? formatNode(part) : root ? 'T' : '';
});

const USUAL_WEIGHTS = [0.1, 0.2, 0.4, 1].map(Math.fround);

function weightsIn({ dims, items }: SqlArray<number>): Weights {
  if (dims.length !== 1 || items.length < 4)
    throw new SqlError(SqlState.arraySubscriptError, 'array of weight must be a list of four');
  if (items.includes(null)) throw new SqlError(SqlState.nullValueNotAllowed, 'array of weight must not contain nulls');
  return USUAL_WEIGHTS.map((usual, i) => {
    const weight = items[i] ?? usual;
    if (weight > 1) throw invalidParameter('weight out of range');
    return weight >= 0 ? weight : usual;
  });
}

for (const [name, compute] of Object.entries({ ts_rank: rank, ts_rank_cd: rankCovers })) {
  const method = { defaults: ['0'] };
  fn(
    name,
    [tsvector, tsquery, int4],
    float4,
    (vector, query, bits) => compute(USUAL_WEIGHTS, vector, query, bits),
    method,
  );
  fn(
    name,
    [arrayType(float4), tsvector, tsquery, int4],
    float4,
    (weights, vector, query, bits) => compute(weightsIn(weights), vector, query, bits),
    method,
  );
}
