import type { Env } from '../../../catalog/env.ts';
import type { Catalog } from '../../../catalog/schema/catalog.ts';
import type { Expr } from '../../algebra/expression.ts';
import type { Plan } from '../../algebra/plan.ts';
import { idsOf, mapPlan, outputOf } from '../../algebra/walk.ts';
import { rejectsNull } from '../facts.ts';

/** An outer join need not NULL-extend a side when a condition above would drop every such row. */
export function simplifyOuterJoin(plan: Plan, { catalog }: Env): Plan {
  if (plan.kind === 'filter') return mapPlan(plan, (input) => strengthen(catalog, input, plan.conjuncts));
  if (plan.kind !== 'join' || plan.type === 'full' || plan.conjuncts.length === 0) return plan;
  const keepsLeft = plan.type === 'left' || plan.type === 'anti';
  return mapPlan(plan, (input) =>
    keepsLeft && input === plan.left ? input : strengthen(catalog, input, plan.conjuncts),
  );
}

function strengthen(catalog: Catalog, plan: Plan, conditions: readonly Expr[]): Plan {
  if (plan.kind !== 'join' && plan.kind !== 'filter') return plan;
  if (plan.kind === 'join' && (plan.type === 'left' || plan.type === 'full')) {
    const isRequired = (side: Plan) => {
      const columns = idsOf(outputOf(side));
      return conditions.some((condition) => rejectsNull(catalog, condition, columns));
    };
    const { left, right } = plan;
    if (plan.type === 'left' && isRequired(right)) return { ...plan, type: 'inner' };
    if (plan.type === 'full' && isRequired(left)) return { ...plan, type: 'left' };
    if (plan.type === 'full') return isRequired(right) ? { ...plan, type: 'left', left: right, right: left } : plan;
  }
  return mapPlan(plan, (input) => strengthen(catalog, input, conditions));
}
