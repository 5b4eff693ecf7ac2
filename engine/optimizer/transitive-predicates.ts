import type { Catalog } from '../../catalog/schema/catalog.ts';
import { isIntegerType } from '../../catalog/types/integer.ts';
import { type ColumnRef, type Expr, sameExpr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { idsOf, outputOf, readsAny } from '../algebra/walk.ts';
import { isRepeatable } from './facts.ts';

/** The two columns of `a = b`, if what holds for one holds for the other. */
export function equalColumns(conjunct: Expr): readonly [ColumnRef, ColumnRef] | undefined {
  if (conjunct.kind !== 'compare' || conjunct.op !== '=') return undefined;
  const [a, b] = conjunct.args;
  const alike = a.type === b.type || (isIntegerType(a.type) && isIntegerType(b.type));
  return alike && a.kind === 'column' && b.kind === 'column' ? [a, b] : undefined;
}

/** The conjuncts that a join's input is known to have passed. */
function passedBy(plan: Plan): readonly Expr[] {
  if (plan.kind === 'filter') return plan.conjuncts;
  const keepsColumns = plan.kind === 'project' && plan.input.kind === 'filter';
  return keepsColumns ? passedBy(plan.input) : [];
}

/** From `a = b` and `a < 5`, `b < 5`: the comparisons of `from` in `source`, said of `to`, that `target` lacks. */
export function carriedOver(catalog: Catalog, source: Plan, from: ColumnRef, target: Plan, to: ColumnRef): Expr[] {
  const carried: Expr[] = [];
  for (const conjunct of passedBy(source)) {
    if (conjunct.kind !== 'in' && (conjunct.kind !== 'compare' || conjunct.op === '<>')) continue;
    const at = conjunct.args.findIndex((arg) => arg.kind === 'column' && arg.id === from.id && arg.type === from.type);
    if (at < 0 || (conjunct.kind === 'in' && at > 0)) continue;
    const own = idsOf(outputOf(source.kind === 'project' ? source.input : source));
    if (!conjunct.args.every((arg, i) => i === at || (!readsAny(arg, own) && isRepeatable(catalog, arg)))) continue;
    const restated = { ...conjunct, args: conjunct.args.with(at, to) } as Expr;
    if (!passedBy(target).some((known) => sameExpr(known, restated))) carried.push(restated);
  }
  return carried;
}
