// to_char for numbers.
import { SqlError, SqlState } from '../errors.ts';
import {
  absDecimal,
  type Decimal,
  decimal,
  formatDecimal,
  isSpecial,
  magnitude,
  multiplyDecimal,
  roundDecimal,
} from '../types/decimal.ts';
import { narrow, powerOfTen } from '../types/exact.ts';
import { checkInt4 } from '../types/integer.ts';
import { ordinalSuffix, romanNumeral } from './common.ts';
import { type NumberTemplate, numberTemplateOf } from './number-template.ts';

type Round = (value: Decimal, scale: number) => Decimal;

/** Every digit of a float. */
export function exactDecimal(value: number): Decimal {
  if (!Number.isFinite(value) || value === 0) return decimal(value);
  let [whole, scale] = [value, 0];
  for (; !Number.isInteger(whole); scale++) whole *= 2;
  return decimal(narrow(BigInt(whole) * 5n ** BigInt(scale)), scale);
}

/** As C prints a float. */
const roundHalfToEven: Round = (value, scale) => {
  const rounded = roundDecimal(value, scale);
  if (value.scale <= scale || isSpecial(value)) return rounded;
  const [units, step] = [BigInt(value.units), BigInt(powerOfTen(value.scale - scale))];
  const isTie = (2n * units) % step === 0n && units % step !== 0n;
  return isTie && BigInt(rounded.units) % 2n !== 0n ? decimal(narrow(units / step), scale) : rounded;
};

function scientific(value: Decimal, { whole, fraction }: NumberTemplate, round: Round, carries: boolean): string {
  if (isSpecial(value)) return ` ${'#'.repeat(whole)}.${'#'.repeat(fraction + 4)}`;
  const mantissaAt = (power: number) => round(decimal(value.units, value.scale + power), fraction);
  let exponent = value.units === 0 ? 0 : magnitude(value);
  if (carries && magnitude(mantissaAt(exponent)) > 0) exponent++;
  const power = `${exponent < 0 ? '-' : '+'}${String(Math.abs(exponent)).padStart(2, '0')}`;
  return `${value.units < 0 ? '' : ' '}${formatDecimal(mantissaAt(exponent))}e${power}`;
}

/** Deals a number's characters out to the digit positions of a template, with the sign beside them. */
class Layout {
  #output = '';
  #position = 0;
  #next = 0;
  /** The last position showed a digit, so a group separator may follow. */
  #inDigits = false;
  #signDone: boolean;
  readonly #fill: boolean;
  readonly #brackets: boolean;
  readonly #signLeads: boolean;
  readonly #lastPosition: number;
  /** With FM, the last character that is not a trailing zero. */
  readonly #lastShown: number | undefined;

  constructor(
    private readonly template: NumberTemplate,
    private readonly digits: string,
    private readonly negative: boolean,
    /** The positions before the first digit. */
    private readonly blanks: number,
  ) {
    const { has, whole, fraction, zerosEnd, digitsBeforeSign = whole } = template;
    this.#fill = has.has('FM');
    this.#brackets = has.has('PR') && (negative || !this.#fill);
    this.#signLeads = digitsBeforeSign !== whole;
    this.#signDone = has.has('MI') || has.has('SG') || (!has.has('PL') && !negative && this.#fill && !has.has('S'));
    this.#lastPosition = whole + fraction - 2 + Number(blanks > 0 || !this.#signDone) + Number(has.has('.'));
    if (this.#fill && has.has('.') && digits.includes('.')) {
      const lastZero = zerosEnd > blanks ? Math.min(zerosEnd - blanks, digits.length - 1) : 0;
      this.#lastShown = Math.max(digits.replace(/0+$/, '').length - 1, lastZero);
    }
  }

  write(): string {
    const { template, digits, negative } = this;
    for (const { keyword, written } of template.pieces) {
      if (keyword === '9' || keyword === '0' || keyword === '.') this.#digit(keyword);
      else if (keyword === ',') this.#put(this.#inDigits ? ',' : ' ');
      else if (keyword === 'MI') this.#put(negative ? '-' : ' ');
      else if (keyword === 'PL') this.#put(negative ? ' ' : '+');
      else if (keyword === 'SG') this.#put(negative ? '-' : '+');
      else if (keyword === 'L') this.#output += ' ';
      else if (keyword === 'TH' && !negative && digits[0] !== '#' && !template.has.has('.')) {
        if (!/\d$/.test(digits)) throw new SqlError(SqlState.invalidTextRepresentation, `"${digits}" is not a number`);
        this.#output += ordinalSuffix(digits, written);
      } else if (!keyword) this.#output += written;
    }
    // As in PostgreSQL, the result ends where a float runs out of trustworthy digits.
    return this.#output.split('\0')[0] ?? '';
  }

  /** FM drops padding. */
  #put(text: string): void {
    if (text !== ' ' || !this.#fill) this.#output += text;
  }

  #digit(keyword: string): void {
    const { template, digits, negative, blanks } = this;
    const position = this.#position++;
    const lastShown = this.#lastShown;
    const endsAtPoint = lastShown !== undefined && digits[lastShown] === '.';
    const isLoneZero =
      template.firstZero === Infinity && this.#next === 0 && digits[0] === '0' && template.fraction > 0;
    const explicitSign = template.has.has('S');
    if (!this.#signDone && (position >= blanks || position === template.firstZero) && (!isLoneZero || endsAtPoint)) {
      this.#signDone = !explicitSign || this.#signLeads;
      if (this.#signDone) this.#put(negative ? (this.#brackets ? '<' : '-') : explicitSign ? '+' : ' ');
    }
    this.#inDigits = false;
    if (position < blanks) {
      this.#inDigits = position >= template.firstZero;
      this.#put(this.#inDigits ? '0' : ' ');
    } else {
      const character = digits[this.#next] ?? '\0';
      const isDropped = lastShown !== undefined && this.#next > lastShown && keyword !== '0';
      if (character === '.') this.#put('.');
      else if (isLoneZero && !isDropped) this.#put(endsAtPoint ? '0' : ' ');
      else if (!isDropped) {
        this.#put(character);
        this.#inDigits = true;
      }
      this.#next = Math.min(this.#next + 1, digits.length);
    }
    if (position !== this.#lastPosition || lastShown === this.#next) return;
    if (this.#signDone && this.#brackets) this.#output += negative ? '>' : ' ';
    else if (explicitSign && !this.#signLeads) this.#output += negative ? '-' : '+';
  }
}

function roman(number: number, { pieces, has }: NumberTemplate): string {
  const numeral = (number >= 1 && number <= 3999 ? romanNumeral(number) : '#'.repeat(15)).padStart(
    has.has('FM') ? 0 : 15,
  );
  return pieces
    .map(({ keyword, written }) =>
      written === 'rn' ? numeral.toLowerCase() : keyword === 'RN' ? numeral : keyword ? '' : written,
    )
    .join('');
}

/** `floatDigits` is how many digits a float can be trusted to. */
export function writeNumber(value: Decimal, text: string, floatDigits?: number): string {
  let template = numberTemplateOf(text);
  const round = floatDigits ? roundHalfToEven : roundDecimal;
  if (template.has.has('RN')) {
    const { units } = round(value, 0);
    return roman(floatDigits || isSpecial(value) ? Number(units) : checkInt4(units), template);
  }
  if (template.has.has('EEEE')) return scientific(value, template, round, floatDigits !== undefined);
  const shifted = multiplyDecimal(value, decimal(powerOfTen(template.shift)));
  const whole = template.whole + template.shift;
  const trusted = floatDigits ? floatDigits - formatDecimal(absDecimal(round(shifted, 0))).length : Infinity;
  const fraction = Math.min(template.fraction, Math.max(trusted, 0));
  if (whole !== template.whole || fraction !== template.fraction) template = { ...template, whole, fraction };
  const rounded = round(shifted, fraction);
  const digits = formatDecimal(absDecimal(rounded));
  const blanks = whole - (digits.includes('.') ? digits.indexOf('.') : digits.length);
  const shown = blanks < 0 ? `${'#'.repeat(whole)}.${'#'.repeat(fraction)}` : digits;
  return new Layout(
    template,
    shown,
    floatDigits ? value.units < 0 || Object.is(value.units, -0) : rounded.units < 0,
    Math.max(blanks, 0),
  ).write();
}
