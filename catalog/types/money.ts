import { trimAscii } from '../ascii.ts';
import { invalidInput, outOfRange } from '../errors.ts';
import { absExact, type Exact, narrow } from './exact.ts';
import { fitsInt8, int8Binary, integerOrder } from './integer.ts';
import { defineType } from './type.ts';

const AMOUNT = /^\$? ?([-+(]?) ?\$? ?([\d,]*)(?:\.([\d,]*))?([ )$+-]*)$/;

function parse(text: string): Exact {
  const [, sign, whole, fraction = '', after = ''] = AMOUNT.exec(trimAscii(text).replace(/[ \t-\r]+/g, ' ')) ?? [];
  if (whole === undefined) throw invalidInput('money', text);
  const places = fraction.replaceAll(',', '').padEnd(3, '0');
  const cents = BigInt(whole.replaceAll(',', '') + places.slice(0, 2)) + BigInt(Number(places[2]) >= 5);
  const value = narrow(sign === '-' || sign === '(' || after.includes('-') ? -cents : cents);
  if (!fitsInt8(value)) throw outOfRange(`value "${text}" is out of range for type money`);
  return value;
}

function format(value: Exact): string {
  const cents = BigInt(absExact(value));
  return `${value < 0 ? '-' : ''}$${(cents / 100n).toLocaleString('en-US')}.${String(cents % 100n).padStart(2, '0')}`;
}

/** A count of cents, written as the C locale does. */
export const money = defineType<Exact>({
  oid: 790,
  arrayOid: 791,
  name: 'money',
  displayName: 'money',
  category: 'N',
  byteLength: 8,
  storage: 'bigint',
  parse,
  format,
  binary: int8Binary,
  order: integerOrder,
});
