// Trigrams of two sorts. Patterns use those of the text as it stands, with its ends marked. Similarity uses pg_trgm's,
// which are of each word by itself. Both ignore case, which in the C locale only ASCII letters have.
import { lowerAscii } from '../ascii.ts';
import { allOf, type Term, type TermQuery } from './terms.ts';

/** Stands twice before a text and twice after it. No text holds this character. */
export const EDGE = '\0\0';
const SPACE = 32;

const trigram = (a: number, b: number, c: number): Term =>
  (Math.imul(a, 0x9e3779b1) + Math.imul(b, 0x85ebca6b) + c) | 0;

export const trigramAt = (text: string, at = 0): Term =>
  trigram(text.charCodeAt(at), text.charCodeAt(at + 1), text.charCodeAt(at + 2));

/** Each word's trigrams in order, with two spaces before the word and one after it. */
export function* trigramsByWord(text: string): Generator<string[]> {
  for (const [word] of lowerAscii(text).matchAll(/[a-z\d]+/g)) {
    const padded = `  ${word} `;
    const trigrams: string[] = [];
    for (let at = 0; at <= word.length; at++) trigrams.push(padded.slice(at, at + 3));
    yield trigrams;
  }
}

export function wordTrigrams(text: string): Set<string> {
  const found = new Set<string>();
  for (const trigrams of trigramsByWord(text)) for (const each of trigrams) found.add(each);
  return found;
}

/** Both sorts, in one pass, some more than once. `x` and `y` are to a word's trigram what `a` and `b` are to the text's. */
export function eachTrigram(text: string, add: (term: Term) => void): void {
  let [a, b, x, y] = [0, 0, SPACE, SPACE];
  for (let at = 0; at < text.length + EDGE.length; at++) {
    let c = at < text.length ? text.charCodeAt(at) : 0;
    if (c >= 65 && c <= 90) c += 32;
    const z = (c >= 97 && c <= 122) || (c >= 48 && c <= 57) ? c : SPACE;
    add(trigram(a, b, c));
    if ((y !== SPACE || z !== SPACE) && (a !== x || b !== y || c !== z)) add(trigram(x, y, z));
    a = b;
    b = c;
    x = z === SPACE ? SPACE : y;
    y = z;
  }
}

/** The rest of a longer piece would rule out little more. */
const MAX_PIECE = 256;

/** The texts that have this piece, which is in lower case. */
export function containing(piece: string): TermQuery {
  const terms: Term[] = [];
  for (let at = 0; at + 3 <= Math.min(piece.length, MAX_PIECE); at++)
    if (!piece.startsWith('\0\0\0', at)) terms.push(trigramAt(piece, at));
  return allOf(terms);
}
