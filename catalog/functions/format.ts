// Functions that turn values of any type into text.

import { LRUCache } from 'lru-cache';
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
const quote = (value: string): string =>
  !/['\\]/.test(value) ? `'${value}'` : `${value.includes('\\') ? 'E' : ''}'${value.replace(/['\\]/g, '$&$&')}'`;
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

/** Text and specifiers in turn. A query mostly has one template for all its rows. */
const templates = new LRUCache<string, (string | RegExpExecArray)[]>({
  maxSize: 2 ** 16,
  sizeCalculation: (_, template) => template.length + 1,
  memoMethod(template) {
    let end = 0;
    const pieces = [...template.matchAll(SPECIFIER)].flatMap((match) => {
      const before = template.slice(end, match.index);
      end = match.index + match[0].length;
      return [before, match];
    });
    return [...pieces, template.slice(end)];
  },
});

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
  const pieces = (templates.get(template) ?? templates.memo(template)).map((piece) => {
    if (typeof piece === 'string') return piece;
    const [whole, position, minus, digits, star, widthPosition, type = ''] = piece;
    if (whole === '%%') return '%';
    if (type === '') throw invalidParameter('unterminated format() type specifier');
    if (!'sIL'.includes(type)) throw invalidParameter(`unrecognized format() type specifier "${type}"`);
    const width = star ? int4.parse(take(widthPosition) ?? '0', env) : number(digits ?? '0');
    const value = take(position);
    if (value === null && type === 'I') {
      throw new SqlError(SqlState.nullValueNotAllowed, 'null values cannot be formatted as an SQL identifier');
    }
    const shown = type === 'L' ? quoteNullable(value) : type === 'I' ? quoteIdentifier(must(value)) : (value ?? '');
    if (width === 0) return shown;
    checkLength(Math.abs(width));
    const padding = ' '.repeat(Math.max(Math.abs(width) - characterCount(shown), 0));
    return minus || width < 0 ? shown + padding : padding + shown;
  });
  return joinText(pieces);
}

fn('format', [text], text, (template, env) => format(template, [], env), STABLE);
defineVariadic(
  'format',
  [text],
  (print) => (template: string | null, values: Value[], env: Env) =>
    template === null ? null : format(template, print(values, env), env),
);
