import type { Env } from '../../../catalog/env.ts';
import { type Plan, passThrough } from '../../algebra/plan.ts';
import { idsOf, isLateral, outputOf } from '../../algebra/walk.ts';
import { inlineAssignments, isRepeatable } from '../facts.ts';

/**
 * join(project(x), y) → project(join(x, y)), so that the tables of views and derived tables join in one search.
 * On a side that is NULL-extended only plain columns may rise: a constant computed afterwards would not be NULL.
 */
export function projectAboveJoin(plan: Plan, { catalog }: Env): Plan {
  if (plan.kind !== 'join') return plan;
  for (const side of ['left', 'right'] as const) {
    const project = plan[side];
    if (project.kind !== 'project' || isLateral(plan.left, plan.right)) continue;
    const extended = plan.type === 'full' || (plan.type === 'left' && side === 'right');
    const below = idsOf(outputOf(project.input));
    const rises = project.columns.every(({ value }) =>
      extended ? value.kind === 'column' && below.has(value.id) : isRepeatable(catalog, value),
    );
    if (!rises) continue;
    const conjuncts = plan.conjuncts.map((conjunct) => inlineAssignments(conjunct, project.columns));
    const columns = outputOf(plan).map(
      (column) => project.columns.find((assignment) => assignment.column.id === column.id) ?? passThrough(column),
    );
    return { kind: 'project', input: { ...plan, [side]: project.input, conjuncts }, columns };
  }
  return plan;
}
