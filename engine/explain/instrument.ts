import { type Expr, mapArgs } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { mapPlan } from '../algebra/walk.ts';
import { newPartId } from '../executor/measure.ts';

function inExpression(expr: Expr): Expr {
  const mapped = mapArgs(expr, inExpression);
  return mapped.kind === 'subquery' ? { ...mapped, plan: instrument(mapped.plan) } : mapped;
}

/** The same operator, with all below it measured. */
function below(plan: Plan): Plan {
  if (plan.kind === 'join' && plan.method === 'batch') {
    const right = below(plan.right);
    return mapPlan(plan, (input) => (input === plan.right ? right : instrument(input)), inExpression);
  }
  // Like a batched lookup, an exchange runs the sites of its input itself.
  return mapPlan(plan, plan.kind === 'exchange' && !plan.fromHome ? below : instrument, inExpression);
}

/** Puts a `measure` above each operator. That keeps them from fusing into one loop, so the plan runs slower. */
export const instrument = (plan: Plan): Plan =>
  plan.kind === 'project'
    ? below(plan)
    : { kind: 'measure', id: newPartId(), input: below(plan), estimate: plan.estimate };
