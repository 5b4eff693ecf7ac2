// A site, or an input of a merge, sends a whole batch before a limit above can stop it. With a limit of its own, it reads no further.
import { int8 } from '../../catalog/types/integer.ts';
import { constant, type Expr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { readsOnly, replaceIn } from '../algebra/walk.ts';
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
  if (conjuncts.some((conjunct) => !readsOnly(conjunct, planner.idsOf(plan)))) return plan;
  if (plan.kind === 'project')
    return { ...plan, input: limitedAtSites(planner, plan.input as Costed, count, conjuncts) };
  if (plan.kind === 'setOperation' && plan.order) {
    const inputs = plan.inputs.map(({ plan: input, columns }) => {
      const inInput = (part: Expr) =>
        columns[plan.columns.findIndex(({ id }) => part.kind === 'column' && part.id === id)];
      const own = conjuncts.map((conjunct) => replaceIn(conjunct, inInput));
      return { plan: limited(planner, limitedAtSites(planner, input as Costed, count, own), count, own), columns };
    });
    return { ...plan, inputs };
  }
  if (plan.kind !== 'gather' || plan.colocated || plan.input.kind === 'sort') return plan;
  const isMerged = plan.order.length > 0 && plan.fragments.length > 1;
  // Unordered rows of this node's own fragments are already read as they are needed.
  if (!isMerged && plan.fragments.every(({ store }) => planner.node.serves(store))) return plan;
  return { ...plan, input: limited(planner, plan.input as Costed, count, conjuncts, plan.fragments.length) };
}

/** `places` is how many times it runs. */
function limited(planner: Planner, plan: Costed, count: Expr, conjuncts: readonly Expr[], places = 1): Costed {
  const input = planner.filter(plan, conjuncts);
  const { rows, startup, cost } = input.estimate;
  const kept = count.kind === 'const' ? Math.min(rows, Number(count.value) * places) : rows;
  return costed({ kind: 'limit', input, count }, kept, startup, cost);
}
