// UNION ALL, and so partitions: one input after another, or merged so that an order needs no sort.

import type { ColumnRef } from '../algebra/expression.ts';
import { type PlanOf, passesThrough, passThrough, type SortKey } from '../algebra/plan.ts';
import { mapPlan, outputOf, partsOf } from '../algebra/walk.ts';
import { canMerge } from '../executor/accumulators.ts';
import { byOrder, type Choices, COST, type Costed, costed } from './cost.ts';
import { freshColumn, inlineAssignments, isRepeatable } from './facts.ts';
import { partitionLookupOf } from './partition-lookups.ts';
import type { Planner } from './planner.ts';

export function appendChoices(planner: Planner, plan: PlanOf<'setOperation'>): Choices {
  const inputs = plan.inputs.map((input) => ({ ...input, choices: planner.choices(input.plan) }));
  const lookup = partitionLookupOf(planner.env.catalog, plan);
  const share = lookup ? 1 / inputs.length : 1;
  const appended = (parts: readonly Costed[], order?: readonly SortKey[]): Costed => {
    const sum = (figure: 'rows' | 'startup' | 'cost') =>
      share * parts.reduce((all, { estimate }) => all + estimate[figure], 0);
    const perRow = COST.makeRow + (order ? COST.compare * Math.log2(2 * parts.length) : 0);
    const chosen = inputs.map(({ columns }, i) => ({ plan: parts[i] as Costed, columns }));
    const startup = order ? sum('startup') : 0;
    return costed({ ...plan, inputs: chosen, order, lookup }, sum('rows'), startup, sum('cost') + sum('rows') * perRow);
  };
  const cheapest = appended(inputs.map(({ choices }) => choices.cheapest));
  const { estimates } = planner;
  const valuesAt = (place: number) =>
    inputs.reduce((sum, { columns }) => sum + estimates.distinct(columns[place] as ColumnRef), 0);
  const { rows } = cheapest.estimate;
  estimates.declare(
    plan.columns,
    rows,
    plan.columns.map((_, place) => Math.min(rows, valuesAt(place))),
  );

  const ordered = byOrder((keys, part) => {
    const places = keys.map(({ column }) => plan.columns.findIndex(({ id }) => id === column.id));
    if (keys.length === 0 || places.includes(-1)) return undefined;
    const ways = inputs.map(({ columns, choices }) => {
      const own = keys.map((key, i) => ({ ...key, column: columns[places[i] as number] as ColumnRef }));
      return { choices, own, found: choices.ordered(own, part) };
    });
    if (!ways.some(({ found }) => found)) return undefined;
    return appended(
      ways.map(({ choices, own, found }) => found ?? planner.inOrder(choices, own)),
      keys,
    );
  });
  return { cheapest, ordered };
}

/** With fewer rows, or fewer to a group, grouping each input first does not repay planning it again. */
const WORTH_SPLITTING = { rows: 2000, perGroup: 4 };

/** Aggregates each input of a union by itself, in its own loop and at its own sites, and merges the results. */
export function withAggregatedInputs(
  planner: Planner,
  plan: PlanOf<'aggregate'>,
  plain: Choices,
  rows: number,
): Choices {
  const { catalog } = planner.env;
  const { input: below, aggregates } = plan;
  const union = below.kind === 'project' && below.columns.every(passesThrough) ? below.input : below;
  if (union.kind !== 'setOperation' || union.op !== 'union' || plan.step) return plain;
  const { cheapest } = plain;
  if (rows < WORTH_SPLITTING.rows || rows < WORTH_SPLITTING.perGroup * cheapest.estimate.rows) return plain;
  const isSimple = partsOf(plan).expressions.every((expr) => isRepeatable(catalog, expr));
  if (!isSimple || !aggregates.every((call) => canMerge(catalog, call))) return plain;

  const renewed = <T extends { column: ColumnRef }>(item: T): T => ({ ...item, column: freshColumn(item.column) });
  const inputs = union.inputs.map((input) => {
    const renames = union.columns.map((column, i) => ({ column, value: input.columns[i] as ColumnRef }));
    const own = {
      ...plan,
      groups: plan.groups.map(renewed),
      aggregates: aggregates.map(renewed),
      step: 'partial' as const,
    };
    const partial = mapPlan(
      own,
      () => input.plan,
      (expr) => inlineAssignments(expr, renames),
    );
    return { plan: partial, columns: outputOf(partial) };
  });
  const input = planner.choices({ ...union, columns: outputOf(plan), inputs }).cheapest;
  const cost = input.estimate.cost + input.estimate.rows * (COST.group + COST.hashBuild);
  const groups = plan.groups.map(({ column }) => passThrough(column));
  const merged = costed({ ...plan, input, groups, step: 'final' }, cheapest.estimate.rows, cost, cost);
  return cost < cheapest.estimate.cost ? { ...plain, cheapest: merged } : plain;
}
