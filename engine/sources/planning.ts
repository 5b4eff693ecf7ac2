// All that the optimizer needs to know about attached sources.
import type { Env } from '../../catalog/env.ts';
import type { OrderTerm } from '../../storage/sources/query.ts';
import type { PlanOf, SortKey } from '../algebra/plan.ts';
import type { Costed } from '../optimizer/cost.ts';
import { isIndexed } from './costs.ts';
import { translatorOf } from './wrapper.ts';

/** After rewriting and pruning: turns all that a source can compute into `foreign` leaves, each with its estimate. */
export { pushToSources } from './pushdown.ts';
/** After the search: sends a join's keys to the source wherever that costs less than importing its rows. */
export { shipJoinKeys } from './ship-keys.ts';

/** The same leaf in this order, if an index at its source gives that. */
export function foreignInOrder(env: Env, plan: PlanOf<'foreign'>, keys: readonly SortKey[]): Costed | undefined {
  const { step, estimate } = plan;
  if (keys.length === 0) return plan as Costed;
  if (step.op !== 'scan' || !estimate || !env.settings.isOn('skerry.pushdown')) return undefined;
  const { query } = step;
  const server = env.catalog.get(step.server, 'server');
  if (server.files || query.groups !== undefined || query.limit !== undefined) return undefined;
  const translator = translatorOf(env, server);
  const order = keys.flatMap(({ column, descending, nullsFirst }): OrderTerm[] => {
    const term = query.select[plan.columns.findIndex(({ id }) => id === column.id)];
    return term?.op === 'column' && translator.orders(term) ? [{ term, descending, nullsFirst }] : [];
  });
  if (order.length < keys.length || !isIndexed(order[0]?.term)) return undefined;
  const cost = estimate.cost + estimate.rows * 0.1;
  return { ...plan, step: { ...step, query: { ...query, order } }, estimate: { ...estimate, cost } };
}
