import type { Env } from '../../catalog/env.ts';
import type { Plan } from '../algebra/plan.ts';
import { mapPlan } from '../algebra/walk.ts';
import { factorOr } from './rules/factor-or.ts';
import { filterBelowAggregate } from './rules/filter-below-aggregate.ts';
import { filterBelowBarrier } from './rules/filter-below-barrier.ts';
import { filterBelowProject } from './rules/filter-below-project.ts';
import { filterBelowSort } from './rules/filter-below-sort.ts';
import { filterBelowWindow } from './rules/filter-below-window.ts';
import { filterIntoJoin } from './rules/filter-into-join.ts';
import { filterIntoSetOperation } from './rules/filter-into-set-operation.ts';
import { findContradictions } from './rules/find-contradictions.ts';
import { foldConstants } from './rules/fold-constants.ts';
import { joinOutOfLateral } from './rules/join-out-of-lateral.ts';
import { lateralToJoin } from './rules/lateral-to-join.ts';
import { mergeFilters } from './rules/merge-filters.ts';
import { mergeProjects } from './rules/merge-projects.ts';
import { narrowComparison } from './rules/narrow-comparison.ts';
import { outerJoinToAntiJoin } from './rules/outer-join-to-anti-join.ts';
import { projectAboveJoin } from './rules/project-above-join.ts';
import { propagateEmpty } from './rules/propagate-empty.ts';
import { simplifyOuterJoin } from './rules/simplify-outer-join.ts';
import { subqueryToGroupedJoin } from './rules/subquery-to-grouped-join.ts';
import { subqueryToSemiJoin } from './rules/subquery-to-semi-join.ts';
import { topN } from './rules/top-n.ts';
import { topNOfEach } from './rules/top-n-of-each.ts';

/** Looks at one operator, and returns the same object when it does not apply. */
export type Rule = (plan: Plan, env: Env) => Plan;

const PUSH_DOWN: readonly Rule[] = [
  filterBelowProject,
  filterIntoJoin,
  filterBelowAggregate,
  filterBelowSort,
  filterBelowBarrier,
  filterBelowWindow,
  filterIntoSetOperation,
];

const RULES: readonly Rule[] = [
  foldConstants,
  narrowComparison,
  mergeFilters,
  factorOr,
  findContradictions,
  propagateEmpty,
  simplifyOuterJoin,
  outerJoinToAntiJoin,
  subqueryToSemiJoin,
  subqueryToGroupedJoin,
  lateralToJoin,
  joinOutOfLateral,
  ...PUSH_DOWN,
  projectAboveJoin,
  mergeProjects,
  topN,
  topNOfEach,
];

/** Applies rules from the top down, and to an operator again when its inputs have changed, until none fires. */
function applyRules(root: Plan, env: Env, rules: readonly Rule[], fired?: Set<string>): Plan {
  const settled = new Set<Plan>();
  const visit = (start: Plan): Plan => {
    let plan = start;
    while (!settled.has(plan)) {
      const before = plan;
      for (const rule of rules) {
        plan = rule(before, env);
        if (plan === before) continue;
        fired?.add(rule.name);
        break;
      }
      if (plan === before) plan = mapPlan(before, visit);
      if (plan === before) settled.add(plan);
    }
    return plan;
  };
  return visit(root);
}

/** `fired` collects the names of the rules that changed something. */
export const rewrite = (plan: Plan, env: Env, fired?: Set<string>): Plan => applyRules(plan, env, RULES, fired);

export const pushDown = (plan: Plan, env: Env): Plan => applyRules(plan, env, [mergeFilters, ...PUSH_DOWN]);
