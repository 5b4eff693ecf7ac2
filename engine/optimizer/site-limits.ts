// A site sends a whole batch before a limit above the gather can stop it. With a limit of its own, it reads no further.
import { int8 } from '../../catalog/types/integer.ts';
import { constant, type Expr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { columnsIn } from '../algebra/walk.ts';
import { type Costed, costed } from './cost.ts';
import type { Planner } from './planner.ts';

/** How many rows a limit reads, if a site can tell. */
export function rowsReadBy({ count, offset }: PlanOf<'limit'>): Expr | undefined {
  if (!offset && count?.kind === 'param') return count;
  if (count?.kind !== 'const' || count.value === null || (offset && offset.kind !== 'const')) return undefined;
  const rows = Number(count.value) + Number(offset?.value ?? 0);
  return Number.isSafeInteger(rows) && rows > 0 ? constant(int8.oid, rows) : undefined;
}

/** `plan`, for a reader that stops after `count` of the rows that meet `conjuncts`. */
export function limitedAtSites(planner: Planner, plan: Costed, count: Expr, conjuncts: readonly Expr[] = []): Costed {
  if (plan.kind === 'project')
    return { ...plan, input: limitedAtSites(planner, plan.input as Costed, count, conjuncts) };
  if (plan.kind !== 'gather' || plan.colocated || plan.input.kind === 'sort') return plan;
  const isMerged = plan.order.length > 0 && plan.fragments.length > 1;
  // Unordered rows of this node's own fragments are already read as they are needed.
  if (!isMerged && plan.fragments.every(({ store }) => planner.node.serves(store))) return plan;
  if (conjuncts.some((conjunct) => [...columnsIn(conjunct)].some((id) => !planner.idsOf(plan).has(id)))) return plan;
  const input = planner.filter(plan.input as Costed, conjuncts);
  const { rows, startup, cost } = input.estimate;
  const sent = count.kind === 'const' ? Math.min(rows, Number(count.value) * plan.fragments.length) : rows;
  return { ...plan, input: costed({ kind: 'limit', input, count }, sent, startup, cost) };
}
