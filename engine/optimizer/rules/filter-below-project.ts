import type { Env } from '../../../catalog/env.ts';
import { type Expr, someExpr } from '../../algebra/expression.ts';
import { type Assignment, filter, type Plan } from '../../algebra/plan.ts';
import { idsOf, isVolatile, readsAny, replaceIn } from '../../algebra/walk.ts';

export function inlineAssignments(expr: Expr, assignments: readonly Assignment[]): Expr {
  return replaceIn(expr, (part) => {
    const value = part.kind === 'column' ? assignments.find(({ column }) => column.id === part.id)?.value : undefined;
    // The reference may have been relabelled, as from varchar to text.
    return value && value.type !== part.type
      ? { kind: 'cast', type: part.type, args: [value], explicit: false }
      : value;
  });
}

/**
 * filter(project(x)) → project(filter(x)), with the projection's expressions written into the conjuncts. They are
 * then evaluated twice, so a conjunct stays if it reads a volatile one, as in `WHERE r < 0.5` over `random() AS r`.
 */
export function filterBelowProject(plan: Plan, { catalog }: Env): Plan {
  if (plan.kind !== 'filter' || plan.input.kind !== 'project') return plan;
  const project = plan.input;
  const once = project.columns.filter(
    ({ value }) => isVolatile(catalog, value) || someExpr(value, ({ kind }) => kind === 'subquery'),
  );
  const onceIds = idsOf(once.map(({ column }) => column));
  const moves = (conjunct: Expr) => !readsAny(conjunct, onceIds) && !isVolatile(catalog, conjunct);
  const moved = plan.conjuncts.filter(moves).map((conjunct) => inlineAssignments(conjunct, project.columns));
  if (moved.length === 0) return plan;
  return filter(
    { ...project, input: filter(project.input, moved) },
    plan.conjuncts.filter((conjunct) => !moves(conjunct)),
  );
}
