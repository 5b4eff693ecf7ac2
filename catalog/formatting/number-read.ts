// to_number: reading a number by a template.
import { SqlError, SqlState } from '../errors.ts';
import { type Decimal, decimal, multiplyDecimal, parseDecimal } from '../types/decimal.ts';
import { powerDecimal } from '../types/decimal-math.ts';
import { numeric } from '../types/numeric.ts';
import { type NumberTemplate, numberTemplateOf } from './number-template.ts';

const isDigit = (character = '') => /\d/.test(character);
const isSign = (character?: string) => character === '-' || character === '+';

class Scanner {
  sign = '';
  digits = '';
  /** Undefined until the point has been read. */
  decimals: number | undefined;
  #at = 0;

  constructor(
    private readonly text: readonly string[],
    private readonly template: NumberTemplate,
  ) {}

  scan(): void {
    const { pieces, has } = this.template;
    for (const { keyword } of pieces) {
      const next = this.text[this.#at];
      if (next === undefined) return;
      if (!keyword) this.#at++;
      else if (keyword === '9' || keyword === '0' || keyword === '.') this.#digit(keyword);
      else if (keyword === ',') this.#at += Number(next === ',' && !has.has('FM'));
      else if (keyword === 'L') this.#skipOrnament();
      else if (keyword === 'TH' && !has.has('.')) for (const _ of keyword) this.#skipOrnament();
      else if (keyword === 'MI' || keyword === 'PL' || keyword === 'SG') {
        if ({ MI: '-', PL: '+', SG: '+-' }[keyword].includes(next)) this.#takeSign();
        else this.#skipOrnament();
      }
    }
  }

  #takeSign(): void {
    this.sign = this.text[this.#at++] === '+' ? '+' : '-';
  }

  /** Skips a character, unless it could be part of the number. */
  #skipOrnament(): void {
    if (/[^\d.,+-]/.test(this.text[this.#at] ?? '')) this.#at++;
  }

  #digit(keyword: string): void {
    const { text } = this;
    const { has, fraction } = this.template;
    if (text[this.#at] === ' ') this.#at++;
    const first = text[this.#at];
    if (!this.sign && keyword !== '.' && !isDigit(this.digits) && (isSign(first) || (first === '<' && has.has('PR'))))
      this.#takeSign();
    const next = text[this.#at++];
    if (isDigit(next) && this.decimals === fraction) return;
    const isPoint = next === '.' && has.has('.') && this.decimals === undefined;
    const taken = isPoint || isDigit(next);
    if (taken) {
      this.digits += next;
      this.decimals = isPoint ? 0 : this.decimals === undefined ? undefined : this.decimals + 1;
    }
    if (this.sign || !isDigit(this.digits)) return;
    if (has.has('S') && taken && isSign(text[this.#at])) this.#takeSign();
    else if (!taken && isSign(next) && ['MI', 'PL', 'SG'].some((word) => has.has(word))) this.sign = next;
  }
}

export function readNumber(text: string, format: string): Decimal {
  const template = numberTemplateOf(format);
  const { has, whole, shift } = template;
  const refused = ['EEEE', 'RN'].find((keyword) => has.has(keyword));
  if (refused) throw new SqlError(SqlState.featureNotSupported, `"${refused}" not supported for input`);
  const scanner = new Scanner([...text], template);
  scanner.scan();
  const { sign, digits, decimals = 0 } = scanner;
  const read = parseDecimal((sign || ' ') + digits);
  const value = numeric.modifier?.apply(read, (((whole + shift + decimals) << 16) | decimals) + 4, false) ?? read;
  return has.has('V') ? multiplyDecimal(value, powerDecimal(decimal(10), decimal(-shift), BigInt(-shift))) : value;
}
