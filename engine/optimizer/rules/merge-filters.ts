import { conjunctsOf } from '../../algebra/expression.ts';
import { filter, type Plan } from '../../algebra/plan.ts';

/** Keeps a filter as one flat list of conjuncts, so that each can move by itself. Lower ones stay first. */
export function mergeFilters(plan: Plan): Plan {
  if (plan.kind !== 'filter') return plan;
  if (plan.input.kind === 'filter') return filter(plan.input.input, [...plan.input.conjuncts, ...plan.conjuncts]);
  const conjuncts = plan.conjuncts
    .flatMap(conjunctsOf)
    .filter((conjunct) => conjunct.kind !== 'const' || conjunct.value !== true);
  const unchanged =
    conjuncts.length === plan.conjuncts.length && conjuncts.every((conjunct, i) => conjunct === plan.conjuncts[i]);
  return unchanged ? plan : filter(plan.input, conjuncts);
}
