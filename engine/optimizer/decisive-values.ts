// Some indexes serve a statement only for certain values of its parameters: a partial one if they meet its condition,
// and any if a LIKE pattern starts with fixed text. Such a statement has a variant for each of those cases, in which
// the other parameters are still open.

import type { Env } from '../../catalog/env.ts';
import { unlessItFails } from '../../catalog/errors.ts';
import { FORMS } from '../../catalog/functions/forms.ts';
import { prefixRangeOf } from '../../catalog/functions/like.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { text } from '../../catalog/types/text.ts';
import type { Row } from '../../catalog/types/type.ts';
import { and, constant, type Expr, ownVolatility, someExpr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { readsAny, replaceInPlan } from '../algebra/walk.ts';
import { compileValue } from '../executor/evaluate.ts';
import { Frame } from '../executor/frame.ts';
import type { TableRead } from './access-paths.ts';
import { canShip } from './cost.ts';
import { isRepeatable } from './facts.ts';
import { overScan } from './index-terms.ts';
import { likeParts, within } from './key-bounds.ts';
import { limitOf } from './rules/find-contradictions.ts';

const isParam = ({ kind }: Expr): boolean => kind === 'param';

/** What planning for unknown values found that it would have liked to know. */
export class DecisiveValues {
  readonly params = new Set<number>();
  hasPatterns = false;

  note(env: Env, { table, scan, conjuncts }: TableRead): void {
    const open = conjuncts.filter((conjunct) => someExpr(conjunct, isParam));
    for (const { predicate, keys } of open.length > 0 ? table.indexes : []) {
      const isKey = (operand: Expr) =>
        keys.some(({ column, expression }) =>
          operand.kind === 'column'
            ? scan.columns.some((found) => found.number === column && found.column.id === operand.id)
            : expression,
        );
      this.hasPatterns ||= open.some((conjunct) => likeParts(env.catalog, conjunct)?.slice(0, 1).some(isKey));
      if (predicate === undefined) continue;
      const fixed = new Set<number>();
      someExpr(overScan(env, table, scan, predicate), (part) => {
        const limit = limitOf(part);
        if (limit?.op === '=' || limit?.op === '<>') fixed.add(limit.column);
        if (part.kind === 'column' && part.type === bool.oid) fixed.add(part.id);
        return false;
      });
      for (const conjunct of open) if (readsAny(conjunct, fixed)) someExpr(conjunct, (part) => this.#add(part));
    }
  }

  #add(part: Expr): false {
    if (part.kind === 'param') this.params.add(part.index);
    return false;
  }
}

export interface Variation {
  /** Equal for values that one variant serves. Undefined if none is worth having. */
  keyOf(params: Row): string | undefined;
  planFor(params: Row): Plan;
}

export function variationOf(
  env: Env,
  plan: Plan,
  { params: pinned, hasPatterns }: DecisiveValues,
): Variation | undefined {
  if (pinned.size === 0 && !hasPatterns) return undefined;
  const { catalog } = env;
  const frame = Frame.bare({ catalog, settings: env.settings } as Env);
  const hasPrefix = new Map<Expr, (params: Row) => boolean>();
  const varies = (part: Expr) =>
    part.kind === 'column' || part.kind === 'subquery' || ownVolatility(catalog, part) !== 'immutable';
  replaceInPlan(plan, (expr) => {
    const [operand, pattern] = (hasPatterns && likeParts(catalog, expr)) || [];
    if (!operand || !pattern || !isRepeatable(catalog, operand)) return undefined;
    if (!someExpr(pattern, isParam) || someExpr(pattern, varies) || !canShip(catalog, pattern)) return undefined;
    const evaluate = compileValue(catalog, pattern);
    hasPrefix.set(expr, (params) => {
      const value = unlessItFails(() => evaluate(Object.assign(frame, { params })));
      return typeof value === 'string' && prefixRangeOf(value) !== undefined;
    });
    return undefined;
  });
  return {
    keyOf(params) {
      const values = [...pinned].map((index) => params[index] ?? null);
      if (
        !values.every(
          (value) =>
            ['string', 'boolean'].includes(typeof value) || (Number.isSafeInteger(value) && !Object.is(value, -0)),
        )
      )
        return undefined;
      return JSON.stringify([values, [...hasPrefix.values()].map((test) => test(params))]);
    },
    planFor: (params) =>
      replaceInPlan(plan, (expr) => {
        if (expr.kind === 'param' && pinned.has(expr.index)) return constant(expr.type, params[expr.index] ?? null);
        const [operand, pattern] = (hasPrefix.get(expr)?.(params) && likeParts(catalog, expr)) || [];
        if (!operand || !pattern) return undefined;
        const end = (fn: string): Expr => ({ kind: 'call', fn, type: text.oid, args: [pattern] });
        return and([expr, ...within(operand, end(FORMS.patternStart), end(FORMS.patternEnd))]);
      }),
  };
}
