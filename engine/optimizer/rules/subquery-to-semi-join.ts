import type { Env } from '../../../catalog/env.ts';
import type { Catalog } from '../../../catalog/schema/catalog.ts';
import { conjunctsOf, type Expr, not } from '../../algebra/expression.ts';
import { filter, type Plan } from '../../algebra/plan.ts';
import { idsOf, isVolatile, outputOf, readsAny } from '../../algebra/walk.ts';
import { existenceOf, readsOuter, uncorrelate } from '../correlation.ts';
import { hasEffects, inlineAssignments, isNeverNull, isRepeatable } from '../facts.ts';

/**
 * A conjunct that is EXISTS or IN becomes a semi join, and NOT EXISTS an anti join. NOT IN is an anti join only when
 * neither side can be NULL: `1 NOT IN (SELECT NULL)` is not true, though no row matches.
 */
export function subqueryToSemiJoin(plan: Plan, { catalog }: Env): Plan {
  if (plan.kind !== 'filter') return plan;
  for (const conjunct of plan.conjuncts) {
    const join = asJoin(catalog, plan.input, conjunct);
    if (!join) continue;
    const others = plan.conjuncts.filter((other) => other !== conjunct);
    return filter(join, others);
  }
  return plan;
}

function asJoin(catalog: Catalog, left: Plan, conjunct: Expr): Plan | undefined {
  const negated = conjunct.kind === 'not';
  const subquery = negated ? conjunct.args[0] : conjunct;
  if (subquery.kind === 'let' && isRepeatable(catalog, subquery.args[0])) {
    const inlined = inlineAssignments(subquery.args[1], [{ column: subquery.column, value: subquery.args[0] }]);
    return asJoin(catalog, left, negated ? not(inlined) : inlined);
  }
  if (subquery.kind !== 'subquery' || (subquery.mode !== 'exists' && subquery.mode !== 'any')) return undefined;
  if (isVolatile(catalog, subquery) || hasEffects(catalog, subquery.plan)) return undefined;
  const outer = idsOf(outputOf(left));
  const [test] = subquery.args;
  // One that ignores the row is better run once.
  if (!readsOuter(subquery.plan, outer) && !(test && readsAny(test, outer))) return undefined;
  if (test && negated) {
    const isCertain = (side: Expr) => isNeverNull(catalog, left, side) || isNeverNull(catalog, subquery.plan, side);
    if (test.kind !== 'compare' || !test.args.every(isCertain)) return undefined;
  }
  const right = uncorrelate(catalog, test ? subquery.plan : existenceOf(subquery.plan), outer);
  if (!right) return undefined;
  const conjuncts = [...right.conjuncts, ...(test ? conjunctsOf(right.lift(test)) : [])];
  return { kind: 'join', type: negated ? 'anti' : 'semi', left, right: right.plan, conjuncts };
}
