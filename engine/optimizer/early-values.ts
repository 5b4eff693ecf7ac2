import { type Expr, mapArgs } from '../algebra/expression.ts';
import { type Assignment, passThrough } from '../algebra/plan.ts';
import { idsOf, isVolatile, outputOf, readsAny, somePlan } from '../algebra/walk.ts';
import { leadsAnIndex, type TableRead, tableChoices } from './access-paths.ts';
import { type Choices, canShip, costed } from './cost.ts';
import { freshColumn, oneRowOf } from './facts.ts';
import { searchedArray } from './key-bounds.ts';
import type { Planner } from './planner.ts';

/**
 * In `id = (SELECT max(id) FROM t)` or `owner = current_setting('app.user')`, the value is the same for every row
 * but can only be computed here. Computing it first lets it bound an index and travel to the fragments. It is then
 * computed even if no row needs it, so that is done only where an index gains or it cannot give two rows.
 */
export function withEarlyValues(planner: Planner, read: TableRead): Choices {
  const { catalog } = planner.env;
  const early: Assignment[] = [];
  const conjuncts = read.conjuncts.map((conjunct) => {
    const isTest = conjunct.kind === 'compare' || (conjunct.kind === 'call' && searchedArray(catalog, conjunct));
    if (!isTest || canShip(catalog, conjunct)) return conjunct;
    const own = idsOf(outputOf(read.scan));
    const at = conjunct.args.findIndex((side) => !readsAny(side, own));
    const [value, other] = [conjunct.args[at], conjunct.args[1 - at]];
    if (!value || other?.kind !== 'column' || value.fields || isVolatile(catalog, value)) return conjunct;
    if (!leadsAnIndex(read, other) && !isOneAggregate(value)) return conjunct;
    const column = freshColumn(value);
    early.push({ column, value });
    return mapArgs(conjunct, (side) => (side === value ? column : side));
  });
  if (early.length === 0) return tableChoices(planner, read);
  const left = planner.choices(oneRowOf(early)).cheapest;
  return planner.over({ ...tableChoices(planner, { ...read, conjuncts }), spreads: [] }, true, (right) => {
    const { rows, startup, cost } = right.estimate;
    const before = left.estimate.cost;
    const join = costed(
      { kind: 'join', type: 'inner', method: 'loop', left, right, conjuncts: [] },
      rows,
      before + startup,
      before + cost,
    );
    return planner.project(join, read.output.map(passThrough));
  });
}

const isOneAggregate = (value: Expr): boolean =>
  value.kind === 'subquery' &&
  value.mode === 'scalar' &&
  somePlan(value.plan, (part) => part.kind === 'aggregate' && part.groups.length === 0);
