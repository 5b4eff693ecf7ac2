import type { Env } from '../../../catalog/env.ts';
import type { Expr } from '../../algebra/expression.ts';
import { type Plan, passThrough } from '../../algebra/plan.ts';
import { idsOf, isLateral, mapPlan, outerColumnsOf, outputOf, partsOf, somePlan } from '../../algebra/walk.ts';
import { uncorrelate } from '../correlation.ts';
import { hasEffects, hasSubquery, oneRowOf } from '../facts.ts';

/**
 * A LATERAL item that only filters and computes becomes an ordinary join, which need not run once for each row. Under
 * a left join only plain columns may rise, since a value computed afterwards would not be NULL. An item that sorts
 * stays, as its order may be what the query is after.
 */
export function lateralToJoin(plan: Plan, { catalog }: Env): Plan {
  if (plan.kind !== 'join' || (plan.type !== 'inner' && plan.type !== 'left')) return plan;
  const { left, right } = plan;
  if (!isLateral(left, right) || !somePlan(right, ({ kind }) => kind === 'scan')) return plan;
  const stays = (part: Plan) => part.kind === 'sort' || partsOf(part).expressions.some(hasSubquery);
  if (somePlan(right, stays) || hasEffects(catalog, right)) return plan;
  const free = uncorrelate(catalog, withoutValues(right), idsOf(outputOf(left)));
  if (!free || isLateral(left, free.plan)) return plan;
  const lifted = outputOf(right).map((column) => ({ column, value: free.lift(column) }));
  const own = idsOf(outputOf(free.plan));
  if (plan.type === 'left' && !lifted.every(({ value }) => value.kind === 'column' && own.has(value.id))) return plan;
  const conjuncts = [...free.conjuncts, ...plan.conjuncts.map(free.lift)];
  const columns = [...outputOf(left).map(passThrough), ...lifted];
  return { kind: 'project', input: { ...plan, right: free.plan, conjuncts }, columns };
}

/** Writes each `VALUES` of one row that reads outer columns as a projection. */
function withoutValues(plan: Plan): Plan {
  if (plan.kind !== 'values') return mapPlan(plan, withoutValues);
  const [row, another] = plan.rows;
  if (!row || another || outerColumnsOf(plan).size === 0) return plan;
  return oneRowOf(plan.columns.map((column, i) => ({ column, value: row[i] as Expr })));
}
