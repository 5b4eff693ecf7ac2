// Functions that turn values of any type into text.

import type { Env } from '../env.ts';
import { invalidParameter, must, outOfRange, SqlError, SqlState } from '../errors.ts';
import { checkLength, joinText } from '../memory.ts';
import { quoteIdentifier } from '../schema/quote.ts';
import { int4 } from '../types/integer.ts';
import { any, anyelement } from '../types/pseudo.ts';
import { characterCount, text } from '../types/text.ts';
import type { Datum, SqlType, Value } from '../types/type.ts';
import { findCast } from './cast.ts';
import { type Body, defineFunction, fn, nullableFn, STABLE } from './function.ts';

/** Safe whatever standard_conforming_strings is. */
const quote = (value: string): string => `${value.includes('\\') ? 'E' : ''}'${value.replace(/['\\]/g, '$&$&')}'`;
const quoteNullable = (value: string | null): string => (value === null ? 'NULL' : quote(value));

fn('quote_literal', [text], text, quote);
nullableFn('quote_nullable', [text], text, quoteNullable);
for (const name of ['quote_literal', 'quote_nullable']) {
  defineFunction({
    kind: 'function',
    name,
    args: [anyelement.oid],
    returns: text.oid,
    strict: name === 'quote_literal',
    ...STABLE,
    implement({ args: [type = text] }) {
      const convert = findCast(type, text)?.convert ?? ((value: Datum) => value);
      return (value: Value, env: Env) => quoteNullable(value === null ? null : (convert(value, env) as string));
    },
  });
}

type Printer = (values: readonly Value[], env: Env) => (string | null)[];

/** `fixed` text arguments, then any number of any type, which `print` turns into text. */
function defineVariadic(name: string, fixed: readonly SqlType[], body: (print: Printer) => Body): void {
  defineFunction({
    kind: 'function',
    name,
    args: [...fixed, any].map(({ oid }) => oid),
    returns: text.oid,
    variadic: true,
    strict: false,
    ...STABLE,
    implement: ({ args }) =>
      body((values, env) =>
        values.map((value, i) => (value === null ? null : must(args[fixed.length + i]).format(value, env))),
      ),
  });
}

const withoutNulls = (texts: readonly (string | null)[]) => texts.filter((item) => item !== null);

defineVariadic('concat', [], (print) => (values: Value[], env: Env) => joinText(withoutNulls(print(values, env))));
defineVariadic(
  'concat_ws',
  [text],
  (print) => (separator: string | null, values: Value[], env: Env) =>
    separator === null ? null : joinText(withoutNulls(print(values, env)), separator),
);

const SPECIFIER = /%(?:%|(?:(\d+)\$)?(-*)(?:(\d+)|(\*)(?:(\d+)\$)?)?(.?))/gsu;

function format(template: string, values: readonly (string | null)[], env: Env): string {
  let next = 0;
  const number = (digits: string) => {
    if (Number(digits) >= 2 ** 31) throw outOfRange('number is out of range');
    return Number(digits);
  };
  const take = (position: string | undefined) => {
    if (position !== undefined) next = number(position) - 1;
    if (next < 0) throw invalidParameter('format specifies argument 0, but arguments are numbered from 1');
    const value = values[next++];
    if (value === undefined) throw invalidParameter('too few arguments for format()');
    return value;
  };
  return template.replace(SPECIFIER, (whole, position, minus, digits, star, widthPosition, type) => {
    if (whole === '%%') return '%';
    if (type === '') throw invalidParameter('unterminated format() type specifier');
    if (!'sIL'.includes(type)) throw invalidParameter(`unrecognized format() type specifier "${type}"`);
    const width = star ? int4.parse(take(widthPosition) ?? '0', env) : number(digits ?? '0');
    const value = take(position);
    if (value === null && type === 'I') {
      throw new SqlError(SqlState.nullValueNotAllowed, 'null values cannot be formatted as an SQL identifier');
    }
    const shown = type === 'L' ? quoteNullable(value) : type === 'I' ? quoteIdentifier(must(value)) : (value ?? '');
    checkLength(Math.abs(width));
    const padding = ' '.repeat(Math.max(Math.abs(width) - characterCount(shown), 0));
    return minus || width < 0 ? shown + padding : padding + shown;
  });
}

fn('format', [text], text, (template, env) => format(template, [], env), STABLE);
defineVariadic(
  'format',
  [text],
  (print) => (template: string | null, values: Value[], env: Env) =>
    template === null ? null : format(template, print(values, env), env),
);
