import type { Env } from '../../../catalog/env.ts';
import type { Expr } from '../../algebra/expression.ts';
import { filter, type Plan, passThrough } from '../../algebra/plan.ts';
import { outputOf } from '../../algebra/walk.ts';
import { isNeverNull, nullFor, rejectsNull } from '../facts.ts';

/** `a LEFT JOIN b ... WHERE b.x IS NULL` keeps just the unmatched rows, if `b.x` cannot be NULL in a match. */
export function outerJoinToAntiJoin(plan: Plan, { catalog }: Env): Plan {
  if (plan.kind !== 'filter' || plan.input.kind !== 'join' || plan.input.type !== 'left') return plan;
  const join = plan.input;
  const right = outputOf(join.right);
  const meansUnmatched = (conjunct: Expr) => {
    const tested = conjunct.kind === 'isNull' ? conjunct.args[0] : undefined;
    if (tested?.kind !== 'column' || !right.some(({ id }) => id === tested.id)) return false;
    const alone = new Set([tested.id]);
    return isNeverNull(catalog, join.right, tested) || join.conjuncts.some((on) => rejectsNull(catalog, on, alone));
  };
  if (!plan.conjuncts.some(meansUnmatched)) return plan;
  const columns = [...outputOf(join.left).map(passThrough), ...right.map(nullFor)];
  return filter(
    { kind: 'project', input: { ...join, type: 'anti' }, columns },
    plan.conjuncts.filter((conjunct) => !meansUnmatched(conjunct)),
  );
}
