// The citext extension. Its patterns and searches are those of text, told to ignore case.
import { lowerAscii } from '../ascii.ts';
import type { Env } from '../env.ts';
import { must } from '../errors.ts';
import { bool } from '../types/boolean.ts';
import { citext } from '../types/citext.ts';
import { int4 } from '../types/integer.ts';
import { bpchar, characterCount, text, trimPadding, varchar } from '../types/text.ts';
import type { SqlType, Value } from '../types/type.ts';
import { defineMinMax } from './aggregates.ts';
import { defineCast } from './cast.ts';
import {
  builtinsNamed,
  type CallSite,
  defineComparisons,
  defineFunction,
  fn,
  inExtension,
  type ScalarFunction,
} from './function.ts';

const CITEXT = inExtension('citext');

defineComparisons(citext, citext, CITEXT);
defineMinMax(citext, CITEXT);

// These convert nothing, but the order changes.
const unchanged = (value: string) => value;
for (const type of [text, varchar]) {
  defineCast(citext, type, 'implicit', unchanged);
  defineCast(type, citext, 'assignment', unchanged);
}
defineCast(bpchar, citext, 'assignment', trimPadding);
defineCast(bool, citext, 'assignment', String);

/** Defines `name` as the function `like` of `arity` texts, with its arguments passed through `adapt`. */
function borrow(
  name: string,
  args: readonly SqlType[],
  like: string,
  arity: number,
  adapt = (given: Value[]) => given,
): void {
  const takes = String(Array(arity).fill(text.oid));
  const { id, ...base } = must(builtinsNamed(like).find((each) => String(each.args) === takes)) as ScalarFunction;
  const adapted =
    <R>(implement: (site: CallSite) => (...args: never[]) => R) =>
    (site: CallSite) => {
      const body = implement(site) as (...args: unknown[]) => R;
      return (...given: (Value | Env)[]) => body(...adapt(given.slice(0, -1)), given.at(-1));
    };
  const bodies = { implement: adapted(base.implement), steps: base.steps && adapted(base.steps) };
  defineFunction({ ...base, ...CITEXT, ...bodies, name, args: args.map(({ oid }) => oid) });
}

for (const symbol of ['~', '!~', '~~', '!~~'])
  for (const name of [symbol, `${symbol}*`])
    for (const pattern of [citext, text]) borrow(name, [citext, pattern], `${symbol}*`, 2);

/** The flag `c` asks for case to count after all. */
const ignoringCase = (flags: Value = '') => (String(flags).includes('c') ? flags : `${flags}i`);

for (const name of [
  'regexp_match',
  'regexp_matches',
  'regexp_split_to_array',
  'regexp_split_to_table',
  'regexp_replace',
]) {
  const fixed = name === 'regexp_replace' ? [citext, citext, text] : [citext, citext];
  const withFlags = (given: Value[]) => [...given.slice(0, fixed.length), ignoringCase(given[fixed.length])];
  for (const args of [fixed, [...fixed, text]]) borrow(name, args, name, fixed.length + 1, withFlags);
}

/** The parts of `value` between the occurrences of `mark`. Folding case keeps every character in its place. */
function split(value: string, mark: string): string[] {
  let end = -mark.length;
  return lowerAscii(value)
    .split(lowerAscii(mark))
    .map(({ length }) => {
      const start = end + mark.length;
      end = start + length;
      return value.slice(start, end);
    });
}

fn(
  'strpos',
  [citext, citext],
  int4,
  (value, part) => {
    const at = lowerAscii(value).indexOf(lowerAscii(part));
    return at < 0 ? 0 : characterCount(value.slice(0, at)) + 1;
  },
  CITEXT,
);
fn(
  'replace',
  [citext, citext, citext],
  text,
  (value, from, to) => (from ? split(value, from).join(to) : value),
  CITEXT,
);
fn('split_part', [citext, citext, int4], text, (value, mark, n) => split(value, mark)[n - 1] ?? null, CITEXT);
