// Templates for dates and times, such as 'YYYY-MM-DD HH24:MI' (manual, "Data Type Formatting Functions").
import { LRUCache } from 'lru-cache';
import { LITERAL, literalCharacters } from './common.ts';

/** A keyword, or else one character that stands for itself. */
export interface Piece {
  /** In upper case. */
  readonly keyword?: string;
  readonly written: string;
  /** FM: no padding. */
  readonly fill?: boolean;
  /** TM: a name in the locale, which also has no padding. */
  readonly translated?: boolean;
  readonly ordinal?: string;
  readonly quoted?: boolean;
}

/** Longer keywords come before those that they start with. */
const UPPER = String.raw`A\.D\.|A\.M\.|AD|AM|B\.C\.|BC|CC|DAY|DDD|DD|DY|D|FF[1-6]|FX|HH24|HH12|HH|IDDD|ID|IW|IY{0,3}|J|MI|MM|MONTH|MON|MS|OF|P\.M\.|PM|Q|RM|S{4,5}|SS|TZH|TZM|TZ|US|WW|W|Y,YYY|Y{1,4}`;
const TOKEN = new RegExp(
  `(FM|fm|TM|tm)?(?:(Day|Dy|Month|Mon|${UPPER}|${UPPER.toLowerCase()})(TH|th|SP)?|${LITERAL}|$)`,
  'gsu',
);

function parseTemplate(template: string): Piece[] {
  return [...template.matchAll(TOKEN)].flatMap(([whole, prefix = '', written, suffix]): Piece | Piece[] => {
    const literal = whole.slice(prefix.length);
    if (!written)
      return literalCharacters(literal).map((character) => ({ written: character, quoted: literal.startsWith('"') }));
    const [fill, translated] = [/fm/i.test(prefix), /tm/i.test(prefix)];
    return { keyword: written.toUpperCase(), written, fill, translated, ordinal: suffix === 'SP' ? undefined : suffix };
  });
}

const parsed = new LRUCache<string, Piece[]>({ max: 256, memoMethod: parseTemplate });

export const templateOf = (template: string): readonly Piece[] => parsed.get(template) ?? parsed.memo(template);
