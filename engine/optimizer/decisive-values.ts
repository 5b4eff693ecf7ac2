// Some indexes serve a statement only for certain values of its parameters: a partial one if they meet its condition,
// one on an expression if they make that expression, and any if a pattern starts with fixed text or an optional filter
// is given. Such a statement has a variant for each of those cases, in which the other parameters are still open.
import type { Env } from '../../catalog/env.ts';
import { unlessItFails } from '../../catalog/errors.ts';
import { prefixRangeOf } from '../../catalog/functions/index-ranges.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { bool } from '../../catalog/types/boolean.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import { and, argsOf, type ColumnId, constant, type Expr, ownVolatility, someExpr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { readsAny, replaceInPlan } from '../algebra/walk.ts';
import { compileValue } from '../executor/evaluate.ts';
import { Frame } from '../executor/frame.ts';
import type { TableRead } from './access-paths.ts';
import { canShip } from './cost.ts';
import { isRepeatable } from './facts.ts';
import { patternTestOf, prefixRange } from './implied-ranges.ts';
import { overScan } from './index-terms.ts';
import { limitOf } from './limits.ts';

const isParam = ({ kind }: Expr): boolean => kind === 'param';

function partsIn(expr: Expr): Expr[] {
  const parts: Expr[] = [];
  someExpr(expr, (part) => {
    parts.push(part);
    return false;
  });
  return parts;
}

const paramsIn = (expr: Expr): number[] => partsIn(expr).flatMap((part) => (part.kind === 'param' ? part.index : []));

/** Whether some values of its parameters could make `expr` the same as `stored`. */
function couldBe(expr: Expr, stored: Expr | undefined): boolean {
  if (stored?.kind === 'const') return !someExpr(expr, ({ kind }) => kind === 'column');
  if (expr.kind === 'column') return stored?.kind === 'column' && stored.id === expr.id;
  if (expr.kind !== stored?.kind || (expr.kind === 'call' && stored.kind === 'call' && expr.fn !== stored.fn))
    return false;
  return argsOf(expr).every((arg, i) => couldBe(arg, argsOf(stored)[i]));
}

/** The columns that a partial index's condition wants to have, or not to have, certain values. */
const columnsFixedBy = (condition: Expr): Set<ColumnId> =>
  new Set(
    partsIn(condition).flatMap((part) => {
      const limit = limitOf(part);
      if (limit?.op === '=' || limit?.op === '<>') return limit.column;
      return part.kind === 'column' && part.type === bool.oid ? part.id : [];
    }),
  );

/** What planning for unknown values found that it would have liked to know. */
export class DecisiveValues {
  /** The parameters whose values matter, and those of which it only matters whether they are NULL. */
  readonly pinned = new Set<number>();
  readonly optional = new Set<number>();
  hasPatterns = false;

  note(env: Env, { table, scan, conjuncts }: TableRead): void {
    const open = conjuncts.filter((conjunct) => someExpr(conjunct, isParam));
    if (open.length === 0) return;
    const parts = open.flatMap(partsIn);
    const pin = (exprs: readonly Expr[]) => {
      for (const index of exprs.flatMap(paramsIn)) this.pinned.add(index);
    };
    for (const part of parts)
      if (part.kind === 'isNull' && part.args[0].kind === 'param') this.optional.add(part.args[0].index);
    const operands = open.flatMap((conjunct) => patternTestOf(env.catalog, conjunct)?.operand ?? []);
    for (const { predicate, keys } of table.indexes) {
      for (const { column, expression } of keys) {
        const key = expression
          ? overScan(env, table, scan, expression.text)
          : scan.columns.find(({ number }) => number === column)?.column;
        this.hasPatterns ||= operands.some((operand) => couldBe(operand, key));
        if (expression) pin(parts.filter((part) => couldBe(part, key)));
      }
      if (predicate === undefined) continue;
      const fixed = columnsFixedBy(overScan(env, table, scan, predicate));
      pin(open.filter((conjunct) => readsAny(conjunct, fixed)));
    }
  }
}

export interface Variation {
  /** Equal for values that one variant serves. Undefined if none is worth having. */
  keyOf(params: Row): string | undefined;
  planFor(params: Row): Plan;
}

/** For each pattern test whose pattern the parameters alone decide: whether that starts with fixed text. */
function prefixTests({ catalog, settings }: Env, plan: Plan): Map<Expr, (params: Row) => boolean> {
  const tests = new Map<Expr, (params: Row) => boolean>();
  replaceInPlan(plan, (expr) => {
    const test = patternTestOf(catalog, expr);
    if (!test || !isRepeatable(catalog, test.operand) || !isOfParams(catalog, test.pattern)) return undefined;
    const [evaluate, frame] = [compileValue(catalog, test.pattern), Frame.bare({ catalog, settings } as Env)];
    tests.set(expr, (params) => {
      const pattern = unlessItFails(() => evaluate({ ...frame, params } as Frame));
      return typeof pattern === 'string' && prefixRangeOf(test.name, pattern) !== undefined;
    });
    return undefined;
  });
  return tests;
}

const isOfParams = (catalog: Catalog, expr: Expr): boolean =>
  someExpr(expr, isParam) &&
  canShip(catalog, expr) &&
  !someExpr(expr, (part) => part.kind === 'column' || ownVolatility(catalog, part) !== 'immutable');

const MAX_PINNED_LENGTH = 100;

/** One that JSON tells from every other. */
const isSimple = (value: Value): boolean =>
  typeof value === 'string'
    ? value.length <= MAX_PINNED_LENGTH
    : typeof value === 'boolean' || (Number.isSafeInteger(value) && !Object.is(value, -0));

export function variationOf(
  env: Env,
  plan: Plan,
  { pinned, optional, hasPatterns }: DecisiveValues,
): Variation | undefined {
  if (pinned.size + optional.size === 0 && !hasPatterns) return undefined;
  const hasPrefix = hasPatterns ? prefixTests(env, plan) : undefined;
  return {
    keyOf(params) {
      const values = [...pinned].map((index) => params[index] ?? null);
      const absent = [...optional].map((index) => (params[index] ?? null) === null);
      const prefixed = [...(hasPrefix?.values() ?? [])].map((test) => test(params));
      return values.every(isSimple) ? JSON.stringify([values, absent, prefixed]) : undefined;
    },
    planFor(params) {
      const withPins = (expr: Expr): Expr | undefined => {
        if (expr.kind === 'param' && pinned.has(expr.index)) return constant(expr.type, params[expr.index] ?? null);
        const tested = expr.kind === 'isNull' ? expr.args[0] : undefined;
        if (tested?.kind !== 'param' || !optional.has(tested.index)) return undefined;
        return constant(bool.oid, (params[tested.index] ?? null) === null);
      };
      const withRanges = (expr: Expr): Expr | undefined => {
        const test = hasPrefix?.get(expr)?.(params) && patternTestOf(env.catalog, expr);
        return test ? and([expr, ...prefixRange(test)]) : undefined;
      };
      return replaceInPlan(replaceInPlan(plan, withRanges), withPins);
    },
  };
}
