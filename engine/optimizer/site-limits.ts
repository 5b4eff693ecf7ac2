// A site, or an input of a merge, sends a whole batch before a limit above can stop it. With a limit of its own, it reads no further.

import { must } from '../../catalog/errors.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { constant, type Expr } from '../algebra/expression.ts';
import type { Peers, PlanOf, SortKey } from '../algebra/plan.ts';
import { readsOnly, replaceIn } from '../algebra/walk.ts';
import { type Choices, type Costed, costed, costOfFirst, partFor } from './cost.ts';
import type { Planner } from './planner.ts';

/** How many rows a limit reads, if a site can tell. */
export function rowsReadBy({ count, offset }: PlanOf<'limit'>): Expr | undefined {
  if (!offset && count?.kind === 'param') return count;
  if (count?.kind !== 'const' || count.value === null || (offset && offset.kind !== 'const')) return undefined;
  const rows = Number(count.value) + Number(offset?.value ?? 0);
  return Number.isSafeInteger(rows) && rows > 0 ? constant(int8.oid, rows) : undefined;
}

export type Enough = Readonly<{ count: Expr; peers?: Peers }>;

/** `plan`, for a reader that stops once it has had `enough` of the rows that meet `conjuncts`. */
export function limitedAtSites(
  planner: Planner,
  plan: Costed,
  enough: Enough,
  conjuncts: readonly Expr[] = [],
): Costed {
  const { peers } = enough;
  if ([...conjuncts, ...(peers?.columns ?? [])].some((expr) => !readsOnly(expr, planner.idsOf(plan)))) return plan;
  if (plan.kind === 'project')
    return { ...plan, input: limitedAtSites(planner, plan.input as Costed, enough, conjuncts) };
  if (plan.kind === 'setOperation' && plan.order) {
    const inputs = plan.inputs.map(({ plan: input, columns }) => {
      const inInput = (part: Expr) =>
        columns[plan.columns.findIndex(({ id }) => part.kind === 'column' && part.id === id)];
      const own = {
        ...enough,
        peers: peers && { ...peers, columns: peers.columns.map((column) => must(inInput(column))) },
      };
      const terms = conjuncts.map((conjunct) => replaceIn(conjunct, inInput));
      return { plan: limited(planner, limitedAtSites(planner, input as Costed, own, terms), own, terms), columns };
    });
    return { ...plan, inputs };
  }
  if (plan.kind !== 'gather' || plan.colocated || plan.input.kind === 'sort') return plan;
  const isMerged = plan.order.length > 0 && plan.fragments.length > 1;
  // Unordered rows of this node's own fragments are already read as they are needed.
  if (!isMerged && plan.fragments.every(({ store }) => planner.node.serves(store))) return plan;
  return { ...plan, input: limited(planner, plan.input as Costed, enough, conjuncts, plan.fragments.length) };
}

/** `places` is how many times it runs. */
function limited(planner: Planner, plan: Costed, enough: Enough, conjuncts: readonly Expr[], places = 1): Costed {
  const input = planner.filter(plan, conjuncts);
  const { rows, startup, cost } = input.estimate;
  const { count, peers } = enough;
  const kept = count.kind === 'const' && !peers ? Math.min(rows, Number(count.value) * places) : rows;
  return costed({ kind: 'limit', input, ...enough }, kept, startup, cost);
}

/** The first `count` rows or groups in an order that needs no sort, with all that tie with them. */
export function leadingRows(
  planner: Planner,
  source: Choices,
  keys: readonly SortKey[],
  count: number,
  asOne: boolean,
): Costed | undefined {
  const columns = keys.map(({ column }) => column);
  const all = source.cheapest.estimate.rows;
  const ties = all / planner.estimates.groups(columns, all);
  const rows = Math.min(all, asOne ? (count + 1) * ties : count + ties);
  const ordered = 2 * rows < all ? source.ordered(keys, partFor(rows, source.cheapest)) : undefined;
  if (!ordered) return undefined;
  const enough = { count: constant(int8.oid, count), peers: { columns, asOne } };
  const input = limitedAtSites(planner, ordered, enough);
  // A plan that is quick to start is slow to end, so this errs high.
  return costed({ kind: 'limit', input, ...enough }, rows, ordered.estimate.startup, costOfFirst(ordered, 2 * rows));
}
