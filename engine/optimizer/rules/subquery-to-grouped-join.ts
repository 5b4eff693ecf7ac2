import type { Env } from '../../../catalog/env.ts';
import type { Catalog } from '../../../catalog/schema/catalog.ts';
import { compare, constant, type Expr, isNull, mapArgs, not, type Subquery } from '../../algebra/expression.ts';
import { type Assignment, type Plan, type PlanOf, passThrough } from '../../algebra/plan.ts';
import { idsOf, mapPlan, outputOf, partsOf, readsAny, replaceIn, somePlan } from '../../algebra/walk.ts';
import { existenceOf, readsOuter, uncorrelate } from '../correlation.ts';
import {
  canBeReadAhead,
  equatedWith,
  freshColumn,
  hasEffects,
  hasSubquery,
  inlineAssignments,
  mayFail,
} from '../facts.ts';

/** Over no rows each gives NULL, but for count. */
const KNOWN_AGGREGATES = new Set(['count', 'sum', 'avg', 'min', 'max']);

/**
 * `(SELECT avg(b.x) FROM b WHERE b.k = a.k)` becomes a left join with `b` grouped by `k`. That also computes groups
 * that no row asks for, so nothing in them may be able to fail. An EXISTS that is no semi join, as under an OR, is
 * whether there is such a group.
 */
export function subqueryToGroupedJoin(plan: Plan, { catalog }: Env): Plan {
  if (plan.kind !== 'filter' && plan.kind !== 'project') return plan;
  let { input } = plan;
  const replace = (expr: Expr): Expr => {
    if (expr.kind !== 'subquery') return mapArgs(expr, replace);
    if (!canBeReadAhead(catalog, plan.input)) return expr;
    const found =
      expr.mode === 'any' ? undefined : (expr.mode === 'scalar' ? aggregateAsJoin : existsAsJoin)(catalog, input, expr);
    input = found?.join ?? input;
    return found?.value ?? expr;
  };
  const mapped = mapPlan(plan, (same) => same, replace);
  if (input === plan.input) return plan;
  const joined = { ...mapped, input } as Plan;
  return plan.kind === 'project'
    ? joined
    : { kind: 'project', input: joined, columns: outputOf(plan).map(passThrough) };
}

function aggregateAsJoin(catalog: Catalog, left: Plan, { plan, columns: [result] }: Subquery) {
  const project = plan.kind === 'limit' ? plan.input : plan;
  if (project.kind !== 'project' || project.input.kind !== 'aggregate' || !result) return undefined;
  const aggregate = project.input;
  const outer = idsOf(outputOf(left));
  if (aggregate.groups.length > 0 || !readsOuter(aggregate, outer) || hasEffects(catalog, plan)) return undefined;
  const isKnown = ({ fn }: { fn: string }) => {
    const { schema, name } = catalog.function(fn);
    return schema === 'pg_catalog' && KNOWN_AGGREGATES.has(name);
  };
  if (!aggregate.aggregates.every(isKnown) || project.columns.some(({ value }) => hasSubquery(value))) return undefined;
  const join = groupedJoin(catalog, left, aggregate);
  if (!join) return undefined;

  const counts = idsOf(aggregate.aggregates.flatMap(({ fn, column }) => (fn.startsWith('count(') ? column : [])));
  const value = replaceIn(inlineAssignments(result, project.columns), (part) =>
    part.kind === 'column' && counts.has(part.id)
      ? { kind: 'coalesce', type: part.type, args: [part, constant(part.type, 0)] }
      : undefined,
  );
  return { join, value };
}

function existsAsJoin(catalog: Catalog, left: Plan, { plan }: Subquery) {
  // The dictionary's tables index themselves for such lookups.
  const readsTable = somePlan(plan, (part) => part.kind === 'scan' && catalog.find(part.relation)?.kind === 'table');
  if (!readsTable || hasEffects(catalog, plan)) return undefined;
  const join = groupedJoin(catalog, left, { kind: 'aggregate', input: existenceOf(plan), groups: [], aggregates: [] });
  const key = join?.right.groups[0]?.column;
  return key && { join, value: not(isNull(key)) };
}

/** Groups by what ties the aggregate's input to `left`, if that is only equalities. */
function groupedJoin(catalog: Catalog, left: Plan, aggregate: PlanOf<'aggregate'>) {
  const outer = idsOf(outputOf(left));
  const source = uncorrelate(catalog, aggregate.input, outer);
  if (!source) return undefined;
  const own = idsOf(outputOf(source.plan));
  const groups: Assignment[] = [];
  const conjuncts: Expr[] = [];
  for (const conjunct of source.conjuncts) {
    const [key, other] = equatedWith(conjunct, own) ?? [];
    if (!key || !other || mayFail(catalog, other)) return undefined;
    const column = freshColumn(key);
    groups.push({ column, value: key });
    conjuncts.push(compare('=', other, column));
  }
  const lifted = mapPlan(aggregate, () => source.plan, source.lift) as PlanOf<'aggregate'>;
  const right = { ...lifted, groups };
  const isUnsafe = (expr: Expr) => mayFail(catalog, expr) || readsAny(expr, outer);
  if (groups.length === 0 || somePlan(right, (part) => partsOf(part).expressions.some(isUnsafe))) return undefined;
  return { kind: 'join', type: 'left', left, right, conjuncts } satisfies Plan;
}
