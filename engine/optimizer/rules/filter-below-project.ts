import type { Env } from '../../../catalog/env.ts';
import { type Expr, someExpr } from '../../algebra/expression.ts';
import { filter, type Plan } from '../../algebra/plan.ts';
import { idsOf, isVolatile, readsAny } from '../../algebra/walk.ts';
import { inlineAssignments } from '../facts.ts';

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
