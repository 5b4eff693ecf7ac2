// ts_headline: the part of a document that best shows a query's words, with those words marked.
import { invalidParameter, SqlError, SqlState, unsupported } from '../errors.ts';
import { parseBoolean } from '../settings.ts';
import { type QueryNode, type TsQuery, termsOf } from '../types/tsquery.ts';
import { type Hit, satisfiedBy } from './match.ts';
import { lexemeOf, type Token, tokenize } from './words.ts';

const DEFAULTS = {
  startsel: '<b>',
  stopsel: '</b>',
  maxwords: '35',
  minwords: '15',
  shortword: '3',
  highlightall: 'off',
  maxfragments: '0',
  fragmentdelimiter: '',
};

export function headlineOptions(text: string) {
  const given = { ...DEFAULTS };
  const rest = text.replace(
    /(\w+)\s*=\s*(?:"((?:[^"]|"")*)"|'((?:[^']|'')*)'|([^\s,]+))/g,
    (_, name: string, double, single, bare) => {
      if (!Object.hasOwn(DEFAULTS, name.toLowerCase()))
        throw invalidParameter(`unrecognized headline parameter: "${name}"`);
      Object.assign(given, {
        [name.toLowerCase()]: double?.replaceAll('""', '"') ?? single?.replaceAll("''", "'") ?? bare,
      });
      return '';
    },
  );
  if (/[^\s,]/.test(rest)) throw new SqlError(SqlState.syntaxError, `invalid parameter list format: "${text}"`);
  const [max, min, short] = [Number(given.maxwords), Number(given.minwords), Number(given.shortword)];
  const all = parseBoolean(given.highlightall) === true;
  if (!all && !(min > 0 && min < max && short >= 0))
    throw invalidParameter('MinWords must be positive and less than MaxWords, and ShortWord not negative');
  if (Number(given.maxfragments) !== 0) throw unsupported('MaxFragments');
  return { ...given, max, min, short, all };
}

/** As in PostgreSQL, a word that matches several terms is `repeated` for each, and counts each time. */
type Word = Token & Hit & { readonly repeated?: boolean };
type Limits = ReturnType<typeof headlineOptions>;

const isHit = (word: Word | undefined): boolean => word !== undefined && word.terms.length > 0;
const counts = (word: Word | undefined): number =>
  Number(word !== undefined && !word.whole && word.kind !== 'blank' && word.kind !== 'tag');

/** The shortest run from each hit that satisfies the query. */
function* coversOf(words: readonly Word[], root: QueryNode, longest: number): Iterable<[first: number, last: number]> {
  const hits = words.flatMap((word, i) => (isHit(word) ? i : []));
  for (const [start, first] of hits.entries()) {
    const near = hits.slice(start, start + longest).filter((i) => i - first < longest);
    const last = near.find((i) => satisfiedBy(root, words.slice(first, i + 1)));
    if (last !== undefined) yield [first, last];
  }
}

/** Stretches or trims a cover to the wanted length, ending if it can on a word that says something. */
function excerptOf(words: readonly Word[], first: number, last: number, { min, max, short }: Limits) {
  const isPoorEnd = (word = words[0] as Word) =>
    (!isHit(word) || word.repeated) &&
    (!counts(word) || word.kind === 'number' || word.kind === 'markup' || Buffer.byteLength(word.text) <= short);
  let [start, end, length] = [first, first, counts(words[first])];
  while (end < last && length < max) length += counts(words[++end]);
  if (length < max) {
    while (end < words.length - 1 && length < max && (length < min || isPoorEnd(words[end])))
      length += counts(words[++end]);
    const isShort = length < min;
    while (isShort && start > 0 && length < max && (length < min || isPoorEnd(words[start])))
      length += counts(words[--start]);
  } else while (length > min && isPoorEnd(words[end])) length -= counts(words[end--]);
  const hits = words.slice(start, end + 1).filter((word) => isHit(word) && !word.repeated).length;
  return { start, end, score: Number(end >= last) * 2 ** 32 + hits * 2 + Number(!isPoorEnd(words[end])) };
}

function bestExcerpt(words: readonly Word[], { root }: TsQuery, limits: Limits): readonly Word[] {
  let best = { start: 0, end: -1, score: -1 };
  for (let length = 0; best.end < words.length && length < limits.min; ) length += counts(words[++best.end]);
  for (const [first, last] of root ? coversOf(words, root, Math.max(limits.max * 10, 100)) : []) {
    const excerpt = excerptOf(words, first, last, limits);
    if (excerpt.score > best.score) best = excerpt;
  }
  return words.slice(best.start, best.end + 1);
}

export function headline(configuration: number, document: string, query: TsQuery, limits: Limits): string {
  const terms = termsOf(query);
  let position = 0;
  const words = tokenize(document).flatMap((token): Word[] => {
    const lexeme = lexemeOf(token, configuration);
    if (lexeme !== undefined) position++;
    const found = terms.filter(({ word, prefix }) => (prefix ? lexeme?.startsWith(word) : lexeme === word));
    if (found.length === 0) return [{ ...token, position, terms: [] }];
    return found.map((term, i) => ({ ...token, position, terms: [term], repeated: i > 0 }));
  });
  const shown = (word: Word) => {
    if (word.whole || word.repeated) return '';
    return isHit(word)
      ? limits.startsel + word.text + limits.stopsel
      : word.kind === 'tag' && !limits.all
        ? ' '
        : word.text;
  };
  return (limits.all ? words : bestExcerpt(words, query, limits)).map(shown).join('');
}
