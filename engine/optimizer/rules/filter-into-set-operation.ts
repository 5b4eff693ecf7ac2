import type { Env } from '../../../catalog/env.ts';
import type { ColumnRef, Expr } from '../../algebra/expression.ts';
import { filter, type Plan } from '../../algebra/plan.ts';
import { inlineAssignments, isRepeatable } from '../facts.ts';
import { treatsEqualsAlike } from './filter-below-aggregate.ts';

/** Every input gets the conjunct, so rows that would have met in INTERSECT or EXCEPT go or stay together. */
export function filterIntoSetOperation(plan: Plan, { catalog }: Env): Plan {
  if (plan.kind !== 'filter' || plan.input.kind !== 'setOperation') return plan;
  const { op, columns } = plan.input;
  const moves = (conjunct: Expr) =>
    isRepeatable(catalog, conjunct) && (op === 'union' || treatsEqualsAlike(catalog, conjunct, columns));
  const moved = plan.conjuncts.filter(moves);
  if (moved.length === 0) return plan;
  const inputs = plan.input.inputs.map((input) => {
    const renamed = columns.map((column, i) => ({ column, value: input.columns[i] as ColumnRef }));
    const conjuncts = moved.map((conjunct) => inlineAssignments(conjunct, renamed));
    return { ...input, plan: filter(input.plan, conjuncts) };
  });
  return filter(
    { ...plan.input, inputs },
    plan.conjuncts.filter((conjunct) => !moves(conjunct)),
  );
}
