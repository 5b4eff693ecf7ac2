import type { Env } from '../../../catalog/env.ts';
import { conjunctsOf, type Expr } from '../../algebra/expression.ts';
import { filter, type Plan } from '../../algebra/plan.ts';
import { idsOf, isVolatile, outputOf, readsAny } from '../../algebra/walk.ts';

/**
 * Moves conjuncts from above a join, and from its own condition, to the input that they read.
 *
 * From above, only to a side that is never NULL-extended: pushing `b.x = 1` into the right of a left join would
 * keep the left rows that it should drop. From the condition, only to a side whose unmatched rows are not emitted.
 */
export function filterIntoJoin(plan: Plan, { catalog }: Env): Plan {
  const join = plan.kind === 'filter' ? plan.input : plan;
  if (join.kind !== 'join' || join.type === 'full') return plan;
  const [leftIds, rightIds] = [idsOf(outputOf(join.left)), idsOf(outputOf(join.right))];
  const [above, on, left, right]: [Expr[], Expr[], Expr[], Expr[]] = [[], [], [], []];
  const place = (conjunct: Expr, inCondition: boolean): Expr[] => {
    const stay = inCondition ? on : above;
    if (isVolatile(catalog, conjunct)) return stay;
    const innerLike = join.type === 'inner' || join.type === 'semi';
    if (!readsAny(conjunct, rightIds) && (innerLike || !inCondition)) return left;
    if (!innerLike && !inCondition) return above;
    return readsAny(conjunct, leftIds) ? on : right;
  };
  const filtered = plan.kind === 'filter' ? plan.conjuncts : [];
  for (const conjunct of join.conjuncts.flatMap(conjunctsOf)) place(conjunct, true).push(conjunct);
  for (const conjunct of filtered) place(conjunct, false).push(conjunct);
  if (left.length + right.length === 0 && above.length === filtered.length && on.length === join.conjuncts.length)
    return plan;
  return filter({ ...join, left: filter(join.left, left), right: filter(join.right, right), conjuncts: on }, above);
}
