import { clientBytes } from '../encodings.ts';
import { ByteCursor, bigEndian, Cursor, MAX_POSITION, quoteLexeme, WEIGHT_LETTERS } from '../search/syntax.ts';
import { integerKey, textKey } from './key.ts';
import { compareText } from './text.ts';
import { compareNative, defineType } from './type.ts';

export type Place = readonly [position: number, weight: number];

export interface Lexeme {
  readonly word: string;
  /** In order, and empty if the lexeme was stripped. */
  readonly places: readonly Place[];
}

/** Its words are distinct and in order. */
export interface TsVector {
  readonly lexemes: readonly Lexeme[];
}

const MAX_PLACES = 256;

/** Merges repeats. A position that is given twice keeps its higher weight. */
export function vectorOf(lexemes: Iterable<Lexeme>): TsVector {
  const byWord = new Map<string, Map<number, number>>();
  for (const { word, places } of lexemes) {
    const weights = byWord.get(word) ?? new Map<number, number>();
    byWord.set(word, weights);
    for (const [written, weight] of places) {
      const position = Math.min(written, MAX_POSITION);
      weights.set(position, Math.max(weight, weights.get(position) ?? 0));
    }
  }
  const merged = [...byWord].map(([word, weights]) => ({
    word,
    places: [...weights].sort((a, b) => a[0] - b[0]).slice(0, MAX_PLACES),
  }));
  return { lexemes: merged.sort((a, b) => compareText(a.word, b.word)) };
}

function* scan(text: string): Iterable<Lexeme> {
  const cursor = new Cursor(text, 'tsvector');
  while (!cursor.atEnd()) {
    const word = cursor.lexeme(/(?:[^ \t-\r'\\]|\\.)(?:[^ \t-\r:\\]|\\.)*/sy);
    const places: Place[] = [];
    for (let mark = /:/y; cursor.take(mark); mark = /,/y) {
      const [, digits, letter = 'd'] = cursor.take(/(\d+)([a-d*])?(?![^ \t-\r,])/iy) ?? [];
      if (!Number(digits)) throw cursor.error();
      places.push([Number(digits), letter === '*' ? 3 : WEIGHT_LETTERS.indexOf(letter.toUpperCase())]);
    }
    yield { word, places };
  }
}

const placeText = ([position, weight]: Place) => `${position}${weight > 0 ? WEIGHT_LETTERS[weight] : ''}`;

/** PostgreSQL orders these by their stored size first. */
function key({ lexemes }: TsVector): string {
  let size = 0;
  let body = '';
  for (const { word, places } of lexemes) {
    size += Buffer.byteLength(word);
    if (places.length > 0) size += (size % 2) + 2 + 2 * places.length;
    body += `${Number(places.length === 0)}${textKey(word)}${[places.length, ...places.flat()].map((number) => integerKey(0 - number)).join('')}`;
  }
  return integerKey(size + 4 * lexemes.length) + integerKey(lexemes.length) + body;
}

export const tsvector = defineType<TsVector>({
  oid: 3614,
  arrayOid: 3643,
  name: 'tsvector',
  displayName: 'tsvector',
  category: 'U',
  byteLength: -1,
  storage: 'packed',
  parse: (text) => vectorOf(scan(text)),
  format: ({ lexemes }) =>
    lexemes
      .map(({ word, places }) => quoteLexeme(word) + (places.length > 0 ? `:${places.map(placeText)}` : ''))
      .join(' '),
  binary: {
    read(bytes, env) {
      const cursor = new ByteCursor(bytes, env);
      const lexemes: Lexeme[] = [];
      for (let left = cursor.number(4); left > 0; left--) {
        const word = cursor.word();
        const packed = Array.from({ length: cursor.number(2) }, () => cursor.number(2));
        if (packed.some((place) => (place & MAX_POSITION) === 0)) throw cursor.invalid();
        lexemes.push({ word, places: packed.map((place) => [place & MAX_POSITION, place >> 14]) });
      }
      return vectorOf(lexemes);
    },
    write: ({ lexemes }, env) =>
      Buffer.concat([
        bigEndian(lexemes.length, 4),
        ...lexemes.flatMap(({ word, places }) => [
          clientBytes(`${word}\0`, env),
          bigEndian(places.length, 2),
          ...places.map(([position, weight]) => bigEndian((weight << 14) | position, 2)),
        ]),
      ]),
  },
  order: { compare: (a, b) => compareNative(key(a), key(b)), key, identity: key },
});
