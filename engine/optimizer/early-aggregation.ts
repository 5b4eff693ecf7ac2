// Groups one side of a join by its keys before the join, which then has fewer rows to ship, hash and group again.
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { numeric } from '../../catalog/types/numeric.ts';
import { type ColumnId, type ColumnRef, constant, type Expr, someExpr } from '../algebra/expression.ts';
import { type AggregateCall, type Plan, type PlanOf, passesThrough, passThrough } from '../algebra/plan.ts';
import { isLateral, outputOf, readsAny, readsOnly } from '../algebra/walk.ts';
import { type Choices, canShip } from './cost.ts';
import { equatedWith, freshColumn, hasEffects, mayFail, rejectsNull } from './facts.ts';
import type { Planner } from './planner.ts';

type Aggregate = PlanOf<'aggregate'>;
type Ids = ReadonlySet<ColumnId>;

/** A cheaper plan does not repay planning it twice. */
const MIN_COST = 5000;
/** The early groups must be this many times fewer than the join's rows, and the plan this much cheaper. */
const [MIN_REDUCTION, MAX_COST_SHARE] = [4, 0.9];

/** Rows that join nothing are aggregated too, so their arguments must not be able to fail, even by overflow. */
const isSafe = (catalog: Catalog, arg: Expr): boolean =>
  canShip(catalog, arg) &&
  !mayFail(catalog, arg) &&
  !someExpr(
    arg,
    (part) => (part.kind === 'call' || part.kind === 'cast') && (part.type !== numeric.oid || (part.typmod ?? -1) >= 0),
  );

/** One call as two: over the side's rows, and over those results after the join. `value` then gives its own result. */
function inTwoSteps(catalog: Catalog, call: AggregateCall, own: Ids, isOuter: boolean) {
  const { schema, name } = catalog.function(call.fn);
  const { type } = call.column;
  const isUsable = (arg: Expr) =>
    readsOnly(arg, own) && isSafe(catalog, arg) && (!isOuter || rejectsNull(catalog, arg, own));
  if (schema !== 'pg_catalog' || call.distinct || call.filter || call.order.length > 0 || !call.args.every(isUsable))
    return undefined;
  const early = { ...call, column: freshColumn(call.column) };
  if (name === 'min' || name === 'max') return { early, late: { ...call, args: [early.column] }, value: call.column };
  if ((name !== 'sum' && name !== 'count') || (type !== int8.oid && type !== numeric.oid)) return undefined;
  const orElse = (value: Expr, absent: number): Expr => ({
    kind: 'coalesce',
    type,
    args: [value, constant(type, absent)],
  });
  // A row that an outer join has extended with NULLs counts as one.
  const part = call.args.length === 0 ? orElse(early.column, 1) : early.column;
  const late = { ...call, fn: `sum(${type})`, args: [part], column: freshColumn({ type: numeric.oid }) };
  const sum: Expr = type === numeric.oid ? late.column : { kind: 'cast', type, args: [late.column], explicit: false };
  return { early, late, value: name === 'count' ? orElse(sum, 0) : sum };
}

/** The side's columns that are needed above it, if the join and the groups only test them for equality. */
function keysOf({ groups }: Aggregate, { conjuncts }: PlanOf<'join'>, own: Ids): ColumnRef[] | undefined {
  const uses = [
    ...conjuncts.filter((conjunct) => readsAny(conjunct, own)).map((conjunct) => equatedWith(conjunct, own)?.[0]),
    ...groups.map(({ value }) => value).filter((value) => readsAny(value, own)),
  ];
  if (uses.length === 0 || !uses.every((use) => use?.kind === 'column')) return undefined;
  return uses.filter((use, i) => uses.findIndex(({ id }) => id === use.id) === i);
}

/** The aggregates made here. Splitting those again would take time that doubles with each join. */
const halves = new WeakSet<Plan>();

function groupingFirst(planner: Planner, plan: Aggregate, join: PlanOf<'join'>, side: 'left' | 'right', rows: number) {
  const { catalog } = planner.env;
  const own = planner.idsOf(join[side]);
  const keys = keysOf(plan, join, own);
  // A key may have been relabelled, as from citext to text, and is then compared in another way than it is grouped.
  const isAsStored = (key: ColumnRef) =>
    outputOf(join[side]).some(({ id, type }) => id === key.id && type === key.type);
  const calls = plan.aggregates.flatMap((call) => inTwoSteps(catalog, call, own, join.type === 'left') ?? []);
  if (!keys?.every(isAsStored) || calls.length < plan.aggregates.length) return undefined;
  if (planner.estimates.groups(keys, rows) * MIN_REDUCTION > rows) return undefined;
  const grouped: Plan = {
    kind: 'aggregate',
    input: join[side],
    groups: keys.map(passThrough),
    aggregates: calls.map(({ early }) => early),
  };
  const late = { ...plan, input: { ...join, [side]: grouped }, aggregates: calls.map((call) => call.late) };
  halves.add(grouped).add(late);
  return planner.choices({
    kind: 'project',
    input: late,
    columns: [
      ...plan.groups.map(({ column }) => passThrough(column)),
      ...plan.aggregates.map(({ column }, i) => ({ column, value: (calls[i] as (typeof calls)[number]).value })),
    ],
  });
}

/** `plain` are the choices that join first, and `rows` is how many that join gives. */
export function withEarlyAggregation(planner: Planner, plan: Aggregate, plain: Choices, rows: number): Choices {
  const { input } = plan;
  const join = input.kind === 'project' && input.columns.every(passesThrough) ? input.input : input;
  const { cost } = plain.cheapest.estimate;
  if (join.kind !== 'join' || (join.type !== 'inner' && join.type !== 'left') || cost < MIN_COST) return plain;
  if (plan.step || halves.has(plan) || isLateral(join.left, join.right) || hasEffects(planner.env.catalog, plan))
    return plain;
  for (const side of join.type === 'left' ? (['right'] as const) : (['right', 'left'] as const)) {
    const early = join[side].kind === 'aggregate' ? undefined : groupingFirst(planner, plan, join, side, rows);
    if (early && early.cheapest.estimate.cost < cost * MAX_COST_SHARE) return { ...early, leading: plain.leading };
  }
  return plain;
}
