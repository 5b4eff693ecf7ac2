// Templates for numbers, such as 'FM9,999.00' (manual, "Data Type Formatting Functions").
import { LRUCache } from 'lru-cache';
import { SqlError, SqlState } from '../errors.ts';
import { LITERAL, literalCharacters } from './common.ts';

export interface NumberTemplate {
  /** A keyword is in upper case, with D as `.` and G as `,`. Without one, the piece is a character. */
  readonly pieces: readonly { readonly keyword?: string; readonly written: string }[];
  /** The keywords that it has. */
  readonly has: ReadonlySet<string>;
  /** Digits before the point, after it, and after V. */
  readonly whole: number;
  readonly fraction: number;
  readonly shift: number;
  /** The first digit from which leading zeros are shown, and the count of digits up to the last `0`. */
  readonly firstZero: number;
  readonly zerosEnd: number;
  /** How many digits stand before S, if that comes before the point. */
  readonly digitsBeforeSign?: number;
}

const KEYWORDS = 'B|C|D|EEEE|FM|G|L|MI|PL|PR|RN|SG|SP|S|TH|V';
const TOKEN = new RegExp(`([,.09]|${KEYWORDS}|${KEYWORDS.toLowerCase()})|${LITERAL}`, 'gsu');

/** The keywords that may not come before each. */
const EXCLUDED: Readonly<Record<string, readonly string[]>> = {
  9: ['PR'],
  0: ['PR'],
  '.': ['.', 'V'],
  V: ['.'],
  S: ['S', 'PL', 'MI', 'SG', 'PR'],
  MI: ['S'],
  PL: ['S'],
  SG: ['S'],
  PR: ['S', 'PL', 'MI', 'SG'],
  EEEE: ['B', 'FM', 'S', 'PR', 'MI', 'PL', 'SG', 'RN', 'V'],
};

function parseTemplate(text: string): NumberTemplate {
  const pieces: NumberTemplate['pieces'][number][] = [];
  const has = new Set<string>();
  const counts = { whole: 0, fraction: 0, shift: 0, firstZero: Infinity, zerosEnd: 0 };
  let digitsBeforeSign: number | undefined;
  for (const [written, word] of text.matchAll(TOKEN)) {
    if (!word) {
      for (const character of literalCharacters(written)) pieces.push({ written: character });
      continue;
    }
    const keyword = word.toUpperCase().replace(/^D$/, '.').replace(/^G$/, ',');
    const conflict = ['EEEE', ...(EXCLUDED[keyword] ?? [])].find((earlier) => has.has(earlier));
    if (conflict)
      throw new SqlError(SqlState.syntaxError, `cannot use "${written}" after "${conflict}" in a number's format`);
    if (keyword === '0' && !has.has('.')) counts.firstZero = Math.min(counts.firstZero, counts.whole);
    if (keyword === '9' || keyword === '0')
      counts[has.has('.') ? 'fraction' : keyword === '9' && has.has('V') ? 'shift' : 'whole']++;
    if (keyword === '0') counts.zerosEnd = counts.whole + counts.fraction;
    if (keyword === 'S' && !has.has('.')) digitsBeforeSign = counts.whole;
    has.add(keyword);
    pieces.push({ keyword, written });
  }
  return { pieces, has, ...counts, digitsBeforeSign };
}

const parsed = new LRUCache<string, NumberTemplate>({ max: 256, memoMethod: parseTemplate });

export const numberTemplateOf = (text: string): NumberTemplate => parsed.get(text) ?? parsed.memo(text);
