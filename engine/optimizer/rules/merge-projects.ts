import type { Plan } from '../../algebra/plan.ts';
import { mapPlan } from '../../algebra/walk.ts';
import { inlineAssignments } from '../facts.ts';

/** Folds a projection that only renames columns, or gives constants, into the projection or aggregate above it. */
export function mergeProjects(plan: Plan): Plan {
  if ((plan.kind !== 'project' && plan.kind !== 'aggregate') || plan.input.kind !== 'project') return plan;
  const { input, columns } = plan.input;
  if (!columns.every(({ value }) => value.kind === 'column' || value.kind === 'const')) return plan;
  return mapPlan(
    plan,
    () => input,
    (expr) => inlineAssignments(expr, columns),
  );
}
