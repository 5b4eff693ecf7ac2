import type { Env } from '../../../catalog/env.ts';
import type { Catalog } from '../../../catalog/schema/catalog.ts';
import type { ColumnRef, Expr } from '../../algebra/expression.ts';
import { filter, type Plan } from '../../algebra/plan.ts';
import { idsOf, readsAny } from '../../algebra/walk.ts';
import { inlineAssignments, isRepeatable } from '../facts.ts';

/** Equal values can look different, as 1.0 and 1.00 do, and then only a plain comparison treats them alike. */
export function treatsEqualsAlike(catalog: Catalog, conjunct: Expr, keys: readonly ColumnRef[]): boolean {
  const loose = idsOf(
    keys.filter(({ type }) => catalog.type(type).order?.identity || catalog.type(type).storage === 'float'),
  );
  const isPlain = (operand: Expr) => operand.kind === 'column' || !readsAny(operand, loose);
  return conjunct.kind === 'compare' || conjunct.kind === 'in' ? conjunct.args.every(isPlain) : isPlain(conjunct);
}

/** A conjunct on the group keys drops whole groups. With no keys there is a row even for no input, so it stays. */
export function filterBelowAggregate(plan: Plan, { catalog }: Env): Plan {
  if (plan.kind !== 'filter' || plan.input.kind !== 'aggregate' || plan.input.groups.length === 0) return plan;
  const { groups, aggregates, input } = plan.input;
  const above = idsOf(
    [...aggregates, ...groups.filter(({ value }) => !isRepeatable(catalog, value))].map(({ column }) => column),
  );
  const keys = groups.map(({ column }) => column);
  const moves = (conjunct: Expr) =>
    !readsAny(conjunct, above) && isRepeatable(catalog, conjunct) && treatsEqualsAlike(catalog, conjunct, keys);
  const moved = plan.conjuncts.filter(moves).map((conjunct) => inlineAssignments(conjunct, groups));
  if (moved.length === 0) return plan;
  return filter(
    { ...plan.input, input: filter(input, moved) },
    plan.conjuncts.filter((conjunct) => !moves(conjunct)),
  );
}
