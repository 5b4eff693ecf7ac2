import type { Env } from '../../catalog/env.ts';
import type { Plan } from '../algebra/plan.ts';
import { mapPlan } from '../algebra/walk.ts';
import { filterBelowProject } from './rules/filter-below-project.ts';
import { filterIntoJoin } from './rules/filter-into-join.ts';
import { foldConstants } from './rules/fold-constants.ts';
import { mergeFilters } from './rules/merge-filters.ts';
import { narrowComparison } from './rules/narrow-comparison.ts';
import { topN } from './rules/top-n.ts';

/** Looks at one operator, and returns the same object when it does not apply. */
export type Rule = (plan: Plan, env: Env) => Plan;

const RULES: readonly Rule[] = [
  foldConstants,
  narrowComparison,
  mergeFilters,
  filterBelowProject,
  filterIntoJoin,
  topN,
];

/** Applies the rules from the top down, each operator until none fires. `fired` collects their names. */
export function rewrite(plan: Plan, env: Env, fired?: Set<string>): Plan {
  for (const rule of RULES) {
    const rewritten = rule(plan, env);
    if (rewritten === plan) continue;
    fired?.add(rule.name);
    return rewrite(rewritten, env, fired);
  }
  return mapPlan(plan, (input) => rewrite(input, env, fired));
}
