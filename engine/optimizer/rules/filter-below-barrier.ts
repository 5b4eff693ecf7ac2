import { isBarrierPlan, isLeakproof } from '../../access/barrier.ts';
import { filter, type Plan } from '../../algebra/plan.ts';

/** filter(barrier(x)) → barrier(filter(x)), for the conjuncts that are leakproof. They can then use an index. */
export function filterBelowBarrier(plan: Plan): Plan {
  if (plan.kind !== 'filter' || !isBarrierPlan(plan.input) || !plan.conjuncts.some(isLeakproof)) return plan;
  return filter(
    { ...plan.input, input: filter(plan.input.input, plan.conjuncts.filter(isLeakproof)) },
    plan.conjuncts.filter((conjunct) => !isLeakproof(conjunct)),
  );
}
