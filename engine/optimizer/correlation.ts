import type { Catalog } from '../../catalog/schema/catalog.ts';
import { type ColumnId, conjunctsOf, type Expr } from '../algebra/expression.ts';
import { type Assignment, filter, type Plan } from '../algebra/plan.ts';
import { outerColumnsOf, readsAny } from '../algebra/walk.ts';
import { hasSubquery, inlineAssignments, mayFail } from './facts.ts';

/** A subquery as a plan that stands alone, and the conditions that tie its rows to the enclosing query's. */
export interface Uncorrelated {
  readonly plan: Plan;
  readonly conjuncts: readonly Expr[];
  /** Rewrites an expression over the subquery's output into one over `plan`'s. */
  lift(expr: Expr): Expr;
}

export const readsOuter = (plan: Plan, outer: ReadonlySet<ColumnId>): boolean =>
  [...outerColumnsOf(plan)].some((id) => outer.has(id));

/**
 * Pulls up the conjuncts that read `outer`. It fails below anything that counts rows, such as a limit. The rest then
 * runs on rows that the correlation would have kept from it, so a conjunct that could fail on those is pulled up too.
 */
export function uncorrelate(catalog: Catalog, plan: Plan, outer: ReadonlySet<ColumnId>): Uncorrelated | undefined {
  if (!readsOuter(plan, outer)) return { plan, conjuncts: [], lift: (expr) => expr };
  const isTied = (conjunct: Expr) =>
    readsAny(conjunct, outer) || (!hasSubquery(conjunct) && mayFail(catalog, conjunct));
  const split = (conjuncts: readonly Expr[]) =>
    [conjuncts.filter(isTied), conjuncts.filter((c) => !isTied(c))] as const;
  switch (plan.kind) {
    case 'sort':
      return uncorrelate(catalog, plan.input, outer);
    case 'project': {
      const below = uncorrelate(catalog, plan.input, outer);
      const columns: readonly Assignment[] = plan.columns;
      if (!below || columns.some(({ value }) => hasSubquery(value))) return undefined;
      return { ...below, lift: (expr) => below.lift(inlineAssignments(expr, columns)) };
    }
    case 'filter': {
      const below = uncorrelate(catalog, plan.input, outer);
      if (!below) return undefined;
      const [tied, free] = split(plan.conjuncts.flatMap(conjunctsOf).map(below.lift));
      return { ...below, plan: filter(below.plan, free), conjuncts: [...below.conjuncts, ...tied] };
    }
    case 'join': {
      const [left, right] = [plan.left, plan.right].map((input) => uncorrelate(catalog, input, outer));
      if (!left || !right || plan.type === 'full' || outerColumnsOf(right.plan).size > 0) return undefined;
      const lift = (expr: Expr) => left.lift(right.lift(expr));
      const on = plan.conjuncts.flatMap(conjunctsOf).map(lift);
      const [tied, free] = plan.type === 'inner' ? split(on) : [[], on];
      if (plan.type !== 'inner' && (right.plan !== plan.right || on.some((c) => readsAny(c, outer)))) return undefined;
      return {
        plan: { ...plan, left: left.plan, right: right.plan, conjuncts: free },
        conjuncts: [...left.conjuncts, ...right.conjuncts.map(left.lift), ...tied],
        lift,
      };
    }
    default:
      return undefined;
  }
}

/** Without what cannot change whether there is a row. */
export function existenceOf(plan: Plan): Plan {
  const keepsOne =
    plan.kind === 'limit' && !plan.offset && plan.count?.kind === 'const' && Number(plan.count.value) > 0;
  return keepsOne || plan.kind === 'project' || plan.kind === 'sort' ? existenceOf(plan.input) : plan;
}
