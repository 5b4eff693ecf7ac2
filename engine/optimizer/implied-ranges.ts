// Comparisons of a bare operand that follow from a conjunct, and that an index can use.
import { FIXED_STARTS, PREFIX_BOUND, prefixRangeOf, TIME_BOUND } from '../../catalog/functions/index-ranges.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { date, timestamp, timestamptz } from '../../catalog/types/datetime.ts';
import { int4 } from '../../catalog/types/integer.ts';
import { text } from '../../catalog/types/text.ts';
import { COMMUTED, type Compare, compare, constant, type Expr } from '../algebra/expression.ts';

export type PatternTest = Readonly<{ name: string; operand: Expr; pattern: Expr }>;

/** A LIKE, a regular expression or a test for a prefix. */
export function patternTestOf(catalog: Catalog, expr: Expr): PatternTest | undefined {
  const [operand, pattern] = expr.kind === 'call' ? expr.args : [];
  if (expr.kind !== 'call' || operand?.type !== text.oid || pattern?.type !== text.oid) return undefined;
  const { schema, name, routine } = catalog.function(expr.fn);
  return schema === 'pg_catalog' && !routine && Object.hasOwn(FIXED_STARTS, name)
    ? { name, operand, pattern }
    : undefined;
}

/** Only for a pattern that is known to start with fixed text. */
export function prefixRange({ name, operand, pattern }: PatternTest): Expr[] {
  const known = pattern.kind === 'const' ? prefixRangeOf(name, String(pattern.value)) : undefined;
  return (['>=', '<'] as const).map((op, end) => {
    const args = [constant(text.oid, name), pattern, constant(int4.oid, end)];
    const bound: Expr = known
      ? constant(text.oid, known[end] ?? null)
      : { kind: 'call', fn: PREFIX_BOUND, type: text.oid, args };
    return compare(op, operand, bound);
  });
}

const WIDER_TIMES: Readonly<Record<number, readonly number[]>> = {
  [date.oid]: [timestamp.oid, timestamptz.oid],
  [timestamp.oid]: [timestamptz.oid],
};

/** `created > now()`, where the column is cast to the type of `now()`. */
function timeRange(cast: Expr, op: Compare['op'], time: Expr): Expr[] {
  const column = cast.kind === 'cast' && (cast.typmod ?? -1) < 0 ? cast.args[0] : undefined;
  if (column?.kind !== 'column' || !WIDER_TIMES[column.type]?.includes(cast.type) || op === '<>') return [];
  return (['>=', '<='] as const).flatMap((side, end) =>
    op === '=' || op[0] === side[0]
      ? compare(side, column, {
          kind: 'call',
          fn: TIME_BOUND,
          type: column.type,
          args: [time, constant(int4.oid, end)],
        })
      : [],
  );
}

export function impliedRange(catalog: Catalog, conjunct: Expr): Expr[] {
  if (conjunct.kind === 'compare') {
    const [left, right] = conjunct.args;
    return [...timeRange(left, conjunct.op, right), ...timeRange(right, COMMUTED[conjunct.op], left)];
  }
  const test = patternTestOf(catalog, conjunct);
  const pattern = test?.pattern.kind === 'const' ? test.pattern.value : undefined;
  return test && typeof pattern === 'string' && prefixRangeOf(test.name, pattern) ? prefixRange(test) : [];
}
