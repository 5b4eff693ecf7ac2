// UNION ALL, and so partitions: one input after another, or merged so that an order needs no sort.
import type { ColumnRef } from '../algebra/expression.ts';
import type { PlanOf, SortKey } from '../algebra/plan.ts';
import { byOrder, type Choices, COST, type Costed, costed } from './cost.ts';
import type { Planner } from './planner.ts';

export function appendChoices(planner: Planner, plan: PlanOf<'setOperation'>): Choices {
  const inputs = plan.inputs.map((input) => ({ ...input, choices: planner.choices(input.plan) }));
  const appended = (parts: readonly Costed[], order?: readonly SortKey[]): Costed => {
    const sum = (figure: 'rows' | 'startup' | 'cost') => parts.reduce((all, { estimate }) => all + estimate[figure], 0);
    const perRow = COST.makeRow + (order ? COST.compare * Math.log2(2 * parts.length) : 0);
    const chosen = inputs.map(({ columns }, i) => ({ plan: parts[i] as Costed, columns }));
    const startup = order ? sum('startup') : 0;
    return costed({ ...plan, inputs: chosen, order }, sum('rows'), startup, sum('cost') + sum('rows') * perRow);
  };
  const cheapest = appended(inputs.map(({ choices }) => choices.cheapest));
  planner.estimates.declare(plan.columns, cheapest.estimate.rows);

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
