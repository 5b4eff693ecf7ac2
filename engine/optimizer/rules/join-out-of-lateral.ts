import type { Env } from '../../../catalog/env.ts';
import type { Plan } from '../../algebra/plan.ts';
import { isLateral, somePlan } from '../../algebra/walk.ts';
import { hasEffects } from '../facts.ts';

/**
 * `a, b JOIN LATERAL f(a) ON c` → `(a, LATERAL f(a)) JOIN b ON c`, so that `b` is not read again for each row of `a`.
 * Inner joins may be regrouped while each item still comes after those that it reads. An item that reads a table
 * stays, since `b` may be what narrows it.
 */
export function joinOutOfLateral(plan: Plan, { catalog }: Env): Plan {
  if (plan.kind !== 'join' || plan.type !== 'inner') return plan;
  const { left: outer, right: nested } = plan;
  if (nested.kind !== 'join' || nested.type !== 'inner' || !isLateral(outer, nested)) return plan;
  const [item, other] = isLateral(outer, nested.left) ? [nested.left, nested.right] : [nested.right, nested.left];
  if (!isLateral(outer, item) || isLateral(outer, other) || isLateral(nested.left, nested.right)) return plan;
  if (somePlan(item, ({ kind }) => kind === 'scan') || hasEffects(catalog, plan)) return plan;
  const left: Plan = { ...plan, right: item, conjuncts: [] };
  return { ...plan, left, right: other, conjuncts: [...plan.conjuncts, ...nested.conjuncts] };
}
