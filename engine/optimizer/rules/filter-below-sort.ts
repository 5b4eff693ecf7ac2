import type { Env } from '../../../catalog/env.ts';
import type { Plan } from '../../algebra/plan.ts';
import { isVolatile } from '../../algebra/walk.ts';

/** Sorting changes no row, so the same rows pass, unless the predicate depends on the order of its calls. */
export function filterBelowSort(plan: Plan, { catalog }: Env): Plan {
  if (plan.kind !== 'filter' || plan.input.kind !== 'sort') return plan;
  if (plan.conjuncts.some((conjunct) => isVolatile(catalog, conjunct))) return plan;
  return { ...plan.input, input: { ...plan, input: plan.input.input } };
}
