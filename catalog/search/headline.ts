// ts_headline: the part of a document that best shows a query's words, with those words marked.
import { invalidParameter, SqlError, SqlState } from '../errors.ts';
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
  fragmentdelimiter: ' ... ',
};

export function headlineOptions(text: string) {
  const given = { ...DEFAULTS };
  const rest = text.replace(
    /\b(\w+)\s*=\s*(?:"((?:[^"]|"")*)"|'((?:[^']|'')*)'|([^\s,]+))/g,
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
  const fragments = Number(given.maxfragments);
  if (!all && !(fragments >= 0)) throw invalidParameter('MaxFragments should be >= 0');
  return { ...given, fragments, max, min, short, all };
}

/** As in PostgreSQL, a word that matches several terms is `repeated` for each, and counts each time. */
type Word = Token & Hit & { readonly repeated?: boolean };
type Limits = ReturnType<typeof headlineOptions>;

const isHit = (word: Word | undefined): boolean => word !== undefined && word.terms.length > 0;
const counts = (word: Word | undefined): number =>
  Number(word !== undefined && !word.whole && word.kind !== 'blank' && word.kind !== 'tag');

const isTelling = (word: Word | undefined): boolean => isHit(word) && !word?.repeated;
const saysLittle = (word: Word, short: number): boolean =>
  !isTelling(word) &&
  (!counts(word) || word.kind === 'number' || word.kind === 'markup' || Buffer.byteLength(word.text) <= short);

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
  const isPoorEnd = (word = words[0] as Word) => saysLittle(word, short);
  let [start, end, length] = [first, first, counts(words[first])];
  while (end < last && length < max) length += counts(words[++end]);
  if (length < max) {
    while (end < words.length - 1 && length < max && (length < min || isPoorEnd(words[end])))
      length += counts(words[++end]);
    const isShort = length < min;
    while (isShort && start > 0 && length < max && (length < min || isPoorEnd(words[start])))
      length += counts(words[--start]);
  } else while (length > min && isPoorEnd(words[end])) length -= counts(words[end--]);
  const hits = words.slice(start, end + 1).filter(isTelling).length;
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

interface Piece {
  start: number;
  end: number;
  length: number;
  hits: number;
}

/** Cuts a cover into pieces of at most `max` words, each with a hit at both ends. */
function* piecesOf(words: readonly Word[], first: number, last: number, max: number): Iterable<Piece> {
  for (let start = first; start <= last; ) {
    while (start < last && !isTelling(words[start])) start++;
    const piece = { start, end: last, length: 0, hits: 0 };
    let at = start;
    for (; at <= last && piece.length < max; at++) {
      piece.length += counts(words[at]);
      piece.hits += Number(isTelling(words[at]));
    }
    if (at < last)
      for (piece.end = at; piece.end > start && !isTelling(words[piece.end]); )
        piece.length -= counts(words[piece.end--]);
    start = piece.end + 1;
    yield piece;
  }
}

/** Widens a piece to `max` words, evenly if it can, and never into words that are `shown` already. */
function widened(words: readonly Word[], piece: Piece, shown: readonly boolean[], { max, short }: Limits): Piece {
  let { start, end, length } = piece;
  const before = length + Math.trunc((max - length) / 2);
  while (start > 0 && length < before && !shown[start - 1]) length += counts(words[--start]);
  while (start < piece.start && saysLittle(words[start] as Word, short)) length -= counts(words[start++]);
  while (end < words.length - 1 && length < max && !shown[end + 1]) length += counts(words[++end]);
  while (end > piece.end && saysLittle(words[end] as Word, short)) end--;
  return { ...piece, start, end };
}

/** The runs of words that MaxFragments asks for. */
function bestFragments(words: readonly Word[], query: TsQuery, limits: Limits): (readonly Word[])[] {
  const covers = query.root ? [...coversOf(words, query.root, Math.max(limits.max * 10, 100) * limits.fragments)] : [];
  let pieces = covers
    .flatMap(([first, last]) => [...piecesOf(words, first, last, limits.max)])
    .sort((a, b) => b.hits - a.hits || a.length - b.length);
  if (pieces.length === 0) return [bestExcerpt(words, { root: null }, limits)];
  const shown = words.map(() => false);
  for (let count = 0; count < limits.fragments && pieces[0]; count++) {
    const { start, end } = widened(words, pieces[0], shown, limits);
    shown.fill(true, start, end + 1);
    pieces = pieces.filter((piece) => piece.end < start || piece.start > end);
  }
  const runs: Word[][] = [];
  for (const [i, word] of words.entries()) {
    if (shown[i] && !shown[i - 1]) runs.push([]);
    if (shown[i]) runs.at(-1)?.push(word);
  }
  return runs;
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
  const runs =
    limits.fragments > 0
      ? bestFragments(words, query, limits)
      : [limits.all ? words : bestExcerpt(words, query, limits)];
  return runs.map((run) => run.map(shown).join('')).join(limits.fragmentdelimiter);
}
