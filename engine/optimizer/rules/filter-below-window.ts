import type { Env } from '../../../catalog/env.ts';
import type { Expr } from '../../algebra/expression.ts';
import { filter, type Plan } from '../../algebra/plan.ts';
import { columnsIn, idsOf, outputOf } from '../../algebra/walk.ts';
import { isRepeatable } from '../facts.ts';
import { treatsEqualsAlike } from './filter-below-aggregate.ts';

/** A conjunct on the partition's columns drops whole partitions. Any other would change what the rest of one sees. */
export function filterBelowWindow(plan: Plan, { catalog }: Env): Plan {
  if (plan.kind !== 'filter' || plan.input.kind !== 'window') return plan;
  const keys = plan.input.partition.filter((key) => key.kind === 'column');
  const [keyIds, own] = [idsOf(keys), idsOf(outputOf(plan.input))];
  const moves = (conjunct: Expr) =>
    [...columnsIn(conjunct)].every((id) => keyIds.has(id) || !own.has(id)) &&
    isRepeatable(catalog, conjunct) &&
    treatsEqualsAlike(catalog, conjunct, keys);
  const moved = plan.conjuncts.filter(moves);
  if (moved.length === 0) return plan;
  return filter(
    { ...plan.input, input: filter(plan.input.input, moved) },
    plan.conjuncts.filter((conjunct) => !moves(conjunct)),
  );
}
