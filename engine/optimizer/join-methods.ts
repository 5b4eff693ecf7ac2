// The ways to join two inputs: merge, hash, a lookup for each left row, or a plain loop.
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import { ascending, type JoinType, type Plan, type PlanOf, type SortKey } from '../algebra/plan.ts';
import { columnsIn, idsOf, isLateral, isVolatile, outputOf, readsAny } from '../algebra/walk.ts';
import { type TableRead, tableChoices } from './access-paths.ts';
import { type Choices, COST, type Costed, canShip, cheapestOf, costed, penalty } from './cost.ts';
import type { Planner } from './planner.ts';

/** `read` is set for a single table, which can also be looked up by the other side's values. */
export type JoinInput = Choices & { readonly read?: TableRead };

type Key = Readonly<{ left: Expr; right: Expr; conjunct: Expr }>;

function keysOf(planner: Planner, left: Plan, right: Plan, conjuncts: readonly Expr[]): Key[] {
  const [leftIds, rightIds] = [idsOf(outputOf(left)), idsOf(outputOf(right))];
  const splits = (a: Expr, b: Expr) =>
    readsAny(a, leftIds) && !readsAny(a, rightIds) && readsAny(b, rightIds) && !readsAny(b, leftIds);
  return conjuncts.flatMap((conjunct) => {
    if (conjunct.kind !== 'compare' || conjunct.op !== '=' || isVolatile(planner.env.catalog, conjunct)) return [];
    const [a, b] = conjunct.args;
    return splits(a, b) ? { left: a, right: b, conjunct } : splits(b, a) ? { left: b, right: a, conjunct } : [];
  });
}

export function joinRows(
  planner: Planner,
  type: JoinType,
  left: number,
  right: number,
  conjuncts: readonly Expr[],
): number {
  const pairs = left * right * planner.estimates.selectivity(conjuncts);
  const rows = {
    inner: pairs,
    left: Math.max(pairs, left),
    full: Math.max(pairs, left, right),
    semi: Math.min(pairs, left),
    anti: left / 2,
  };
  return Math.max(1, rows[type]);
}

export function joinChoices(
  planner: Planner,
  type: JoinType,
  a: JoinInput,
  b: JoinInput,
  conjuncts: readonly Expr[],
): Choices {
  const rows = joinRows(planner, type, a.cheapest.estimate.rows, b.cheapest.estimate.rows, conjuncts);
  const sides = [oneWay(planner, type, a, b, conjuncts, rows)];
  if (type === 'inner' && !isLateral(a.cheapest, b.cheapest)) sides.push(oneWay(planner, type, b, a, conjuncts, rows));
  const known = new Map<string, Costed | undefined>();
  const ordered = (order: readonly SortKey[]) => {
    const name = order.map(({ column, descending, nullsFirst }) => [column.id, descending, nullsFirst]).join();
    if (!known.has(name)) known.set(name, cheapestOf(sides.flatMap((plans) => plans(order))));
    return known.get(name);
  };
  return { cheapest: ordered([]) as Costed, ordered };
}

/** The plans with `outer` on the left that give an order. */
function oneWay(
  planner: Planner,
  type: JoinType,
  outer: JoinInput,
  inner: JoinInput,
  conjuncts: readonly Expr[],
  rows: number,
) {
  const { env } = planner;
  const right = inner.cheapest;
  const lateral = isLateral(outer.cheapest, right);
  const keys = lateral ? [] : keysOf(planner, outer.cheapest, right, conjuncts);
  const outerIds = idsOf(outputOf(outer.cheapest));
  const without = (used: readonly Key[]) =>
    conjuncts.filter((conjunct) => !used.some((key) => key.conjunct === conjunct));
  /** `startup` is spent before the first row, and `running` spread over the rest. */
  const join = (
    left: Costed,
    fields: Pick<PlanOf<'join'>, 'right' | 'method' | 'keys' | 'conjuncts'>,
    startup: number,
    running: number,
  ) =>
    costed(
      { kind: 'join', type, left, ...fields },
      rows,
      left.estimate.startup + startup,
      left.estimate.cost + startup + running + rows * COST.evaluate,
    );
  const bare = (used: readonly Key[]) => used.map(({ left, right }) => ({ left, right }));

  const pushed =
    inner.read && type !== 'full' && keys.length > 0
      ? conjuncts.filter((conjunct) => canShip(env.catalog, conjunct))
      : [];
  const lookUp =
    inner.read && pushed.length > 0
      ? tableChoices(planner, { ...inner.read, conjuncts: [...inner.read.conjuncts, ...pushed] }).cheapest
      : undefined;

  const streaming = (left: Costed): (Costed | undefined)[] => {
    const count = left.estimate.rows;
    const loop = penalty(env, 'nestloop');
    if (lateral) return [join(left, { right, method: 'loop', conjuncts }, loop, count * right.estimate.cost)];
    const build = right.estimate.cost + right.estimate.rows * COST.hashBuild + penalty(env, 'hashjoin');
    const rest = conjuncts.filter((conjunct) => !pushed.includes(conjunct));
    return [
      keys.length > 0
        ? join(
            left,
            { right, method: 'hash', keys: bare(keys), conjuncts: without(keys) },
            build,
            count * COST.hashProbe,
          )
        : undefined,
      lookUp && join(left, { right: lookUp, method: 'loop', conjuncts: rest }, loop, count * lookUp.estimate.cost),
      // The estimate may be far too low, and a loop then costs much more than a hash table would have.
      join(
        left,
        { right, method: 'loop', conjuncts },
        loop + right.estimate.cost * (keys.length > 0 ? 2 : 1),
        (count + 10) * right.estimate.rows * COST.compare,
      ),
    ];
  };

  const columnKeys = keys.filter(({ left, right }) => left.kind === 'column' && right.kind === 'column');
  const merging = (used: readonly Key[], order: readonly SortKey[]): Costed | undefined => {
    // A full merge join cannot tell afterwards which right rows a further condition left unmatched.
    if (used.length === 0 || (type === 'full' && without(used).length > 0)) return undefined;
    const follows = ({ column, descending, nullsFirst }: SortKey, i: number) =>
      !descending &&
      !nullsFirst &&
      !!used[i] &&
      (columnsIn(used[i].left).has(column.id) || (type === 'inner' && columnsIn(used[i].right).has(column.id)));
    if (!order.every(follows)) return undefined;
    const left = planner.inOrder(
      outer,
      used.map((key) => ascending(key.left as ColumnRef)),
    );
    const sorted = planner.inOrder(
      inner,
      used.map((key) => ascending(key.right as ColumnRef)),
    );
    const { startup, cost, rows: count } = sorted.estimate;
    const running = cost - startup + (left.estimate.rows + count) * COST.mergeRow;
    return join(
      left,
      { right: sorted, method: 'merge', keys: bare(used), conjuncts: without(used) },
      startup + penalty(env, 'mergejoin'),
      running,
    );
  };

  return (order: readonly SortKey[]): (Costed | undefined)[] => {
    if (order.length > 0 && type === 'full') return [];
    const left =
      order.length === 0
        ? outer.cheapest
        : order.every(({ column }) => outerIds.has(column.id))
          ? outer.ordered(order)
          : undefined;
    const keyOrders = columnKeys.length > 1 ? [columnKeys, columnKeys.toReversed()] : [columnKeys];
    return [...keyOrders.map((used) => merging(used, order)), ...(left ? streaming(left) : [])];
  };
}
