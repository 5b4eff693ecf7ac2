// Cuts a document into tokens, and makes lexemes of them (manual, "Parsers" and "Dictionaries").

import { stem } from 'porter2';
import { lowerAscii } from '../ascii.ts';
import { SqlError, SqlState } from '../errors.ts';
import { isTooLong } from './syntax.ts';

/** By OID. */
export const CONFIGURATIONS: ReadonlyMap<number, string> = new Map([
  [3748, 'simple'],
  [13_164, 'english'],
]);

/**
 * A `word` goes to the language's dictionary, a `code` or a `number` is kept as it is, and the rest are not indexed.
 * A token that is `whole` is followed by its parts.
 */
export interface Token {
  readonly kind: 'word' | 'code' | 'number' | 'tag' | 'markup' | 'blank';
  readonly text: string;
  readonly whole?: boolean;
}

// In the C locale every character beyond ASCII counts as a letter.
const LETTER = String.raw`[a-z\x80-\uffff]`;
const ALPHANUMERIC = String.raw`[a-z\d\x80-\uffff]`;
const PART = String.raw`\d*${LETTER}${ALPHANUMERIC}*`;
const HOST = String.raw`[a-z\d]+(?:[-_.][a-z\d]+){0,60}\.[a-z]{2,}(?![a-z\d])(?::\d+)?`;
const PATH = String.raw`(?:\w[\w-]*)(?:(?:\.|(?:/\.\.)?/\.?)\w[\w-]*)*`;

/** At each position, the first of these that matches wins. */
const RULES = Object.entries({
  tag: String.raw`<(?:!--[^]{0,4096}?--|/?[a-z_:][\w:.-]*(?:/|\s(?:[\w\s=#/:.&?%~-]|"[^"]*"|'[^']*')*)?|[!?][dx][^<>]*)>`,
  markup: String.raw`&(?:[a-z:_][\w:.-]*|#\d+|#x[\da-f]+);|[a-z]+://`,
  scientific: String.raw`[+-]?\d+(?:\.\d+)?e[+-]?\d+`,
  email: String.raw`[a-z\d]+(?:[-_.][a-z\d]+){0,60}@${HOST}`,
  url: String.raw`(${HOST})(/[!#-;=?-[\]_a-z~]+)`,
  host: HOST,
  number: String.raw`\d+(?:\.\d+){2,}|[+-]?\d+\.\d+(?!\d|\.\d)|[+-]\d+(?!\d|\.\d+\.\d)|\d+(?!${ALPHANUMERIC}|/\w)`,
  file: String.raw`(?:[a-z]+|(?=[a-z]*\d)${ALPHANUMERIC}+)(?:\.|/\.?)${PATH}|(?:~|\.\.?)?/\.?${PATH}|\.\.(?=[\s/]|$)`,
  hyphenated: `${PART}(?:-${PART})+`,
  plain: `${ALPHANUMERIC}+`,
  blank: String.raw`[^][^-+&/<a-z\d\x80-\uffff]*`,
}).map(([name, source]) => [name, new RegExp(source, 'iy')] as const);

const wordOf = (text: string): Token => ({ kind: /\d/.test(text) ? 'code' : 'word', text });

function tokensFor(rule: string, [text, host = '', path = '']: RegExpExecArray): Token[] {
  switch (rule) {
    case 'plain':
      return [wordOf(text)];
    case 'hyphenated':
      return [
        { ...wordOf(text), whole: true },
        ...text.split(/(-)/).map((part): Token => (part === '-' ? { kind: 'blank', text: part } : wordOf(part))),
      ];
    case 'url':
      return [
        { kind: 'code', text, whole: true },
        { kind: 'code', text: host },
        { kind: 'code', text: path },
      ];
    case 'tag':
    case 'markup':
    case 'blank':
      return [{ kind: rule, text }];
    default:
      return [{ kind: rule === 'number' || rule === 'scientific' ? 'number' : 'code', text }];
  }
}

export function tokenize(document: string): Token[] {
  const tokens: Token[] = [];
  for (let at = 0; at < document.length; ) {
    for (const [rule, pattern] of RULES) {
      pattern.lastIndex = at;
      const match = pattern.exec(document);
      if (!match) continue;
      for (const token of tokensFor(rule, match)) tokens.push(token);
      at = pattern.lastIndex;
      // A number after a hyphenated word has no sign.
      if (rule === 'hyphenated' && document[at] === '-') at += Number(tokens.push({ kind: 'blank', text: '-' }) > 0);
      break;
    }
  }
  return tokens;
}

const STOP_WORDS = new Set(
  `a about above after again against all am an and any are as at be because been before being below between both but by
  can did do does doing don down during each few for from further had has have having he her here hers herself him
  himself his how i if in into is it its itself just me more most my myself no nor not now of off on once only or other
  our ours ourselves out over own s same she should so some such t than that the their theirs them themselves then there
  these they this those through to too under until up very was we were what when where which while who whom why will
  with you your yours yourself yourselves`.split(/\s+/),
);

/** Undefined if the token takes no position, and empty for a stop word, which does. */
export function lexemeOf({ kind, text }: Token, configuration: number): string | undefined {
  const language = CONFIGURATIONS.get(configuration);
  if (!language)
    throw new SqlError(SqlState.undefinedObject, `text search configuration ${configuration} does not exist`);
  if (kind === 'tag' || kind === 'markup' || kind === 'blank' || isTooLong(text)) return undefined;
  const word = lowerAscii(text);
  if (kind !== 'word' || language === 'simple') return word;
  return STOP_WORDS.has(word) ? '' : stem(word);
}

/** One for each position. */
export const lexemesOf = (document: string, configuration: number): string[] =>
  tokenize(document).flatMap((token) => lexemeOf(token, configuration) ?? []);
