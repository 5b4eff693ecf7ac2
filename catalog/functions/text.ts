import { lowerAscii, upperAscii } from '../ascii.ts';
import type { Env } from '../env.ts';
import { checkLength } from '../memory.ts';
import { bool } from '../types/boolean.ts';
import { int4 } from '../types/integer.ts';
import { anynonarray } from '../types/pseudo.ts';
import { bpchar, characterCount, name, text, trimPadding, truncateName, varchar } from '../types/text.ts';
import { type Datum, orderOf, type SqlType } from '../types/type.ts';
import { defineCast, findCast } from './cast.ts';
import { COMPARISON_HOLDS, defineComparisons, defineFunction, fn, operator } from './function.ts';

// varchar has no operators of its own: it is text with a length limit.
defineComparisons(text);
defineComparisons(bpchar);
defineComparisons(name);
defineComparisons(name, text);
defineComparisons(text, name);

const unchanged = (value: string) => value;
defineCast(text, varchar, 'implicit');
defineCast(varchar, text, 'implicit');
defineCast(name, text, 'implicit');
defineCast(name, varchar, 'assignment');
defineCast(name, bpchar, 'assignment', unchanged);
defineCast(bpchar, name, 'implicit', (value) => truncateName(trimPadding(value)));
for (const type of [text, varchar]) {
  defineCast(type, bpchar, 'implicit', unchanged);
  defineCast(bpchar, type, 'implicit', trimPadding);
  defineCast(type, name, 'implicit', (value) => truncateName(value));
}

function concatenate(a: string, b: string): string {
  checkLength(a.length + b.length);
  return a + b;
}

operator('||', [text, text], text, concatenate);

/** Each casts its other operand to text, and so is immutable wherever that cast is. */
export const CASTING_CONCATENATIONS = [
  [text.oid, anynonarray.oid],
  [anynonarray.oid, text.oid],
].map(
  (args) =>
    defineFunction({
      kind: 'operator',
      name: '||',
      args,
      returns: text.oid,
      volatility: 'stable',
      implement(site) {
        const toText = (type: SqlType = text) => (type === text ? undefined : findCast(type, text)?.convert) ?? String;
        const [left, right] = [toText(site.args[0]), toText(site.args[1])];
        return (a: Datum, b: Datum, env: Env) => concatenate(`${left(a, env)}`, `${right(b, env)}`);
      },
    }).id,
);

for (const alias of ['length', 'char_length', 'character_length']) {
  fn(alias, [text], int4, characterCount);
  fn(alias, [bpchar], int4, (value) => characterCount(trimPadding(value)));
}

fn('lower', [text], text, lowerAscii);
fn('upper', [text], text, upperAscii);

// The operators of text_pattern_ops compare bytes, as all text does in the C collation.
for (const type of [text, bpchar]) {
  const { compare } = orderOf(type);
  for (const op of ['<', '<=', '>=', '>'] as const) {
    operator(`~${op}~`, [type, type], bool, (a, b) => COMPARISON_HOLDS[op](compare(a, b)));
  }
}
