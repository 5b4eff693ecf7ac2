import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { mapPlan } from '../algebra/walk.ts';
import { compilePlan } from '../executor/compile.ts';
import type { Runner } from '../executor/frame.ts';

const compiled = new WeakMap<Plan, Runner>();

const emptied = (plan: Plan): Plan =>
  plan.kind === 'fragmentScan' ? { kind: 'values', columns: plan.columns, rows: [] } : mapPlan(plan, emptied);

/** What a gather's subplan gives for a fragment that is missing. That need not be nothing: a count still gives 0. */
export function withoutRows(catalog: Catalog, { input }: PlanOf<'gather'>): Runner {
  const run = compiled.get(input) ?? compilePlan(catalog, emptied(input));
  compiled.set(input, run);
  return run;
}
