// All that the optimizer needs to know about attached sources.
import type { Env } from '../../catalog/env.ts';
import type { Plan, PlanOf, SortKey } from '../algebra/plan.ts';
import type { Costed } from '../optimizer/cost.ts';

/** After rewriting and pruning: turns all that a source can compute into `foreign` leaves, each with its estimate. */
export const pushToSources = (_env: Env, plan: Plan): Plan => plan;

/** The same leaf in this order, if its source can give that cheaply. */
export const foreignInOrder = (_env: Env, _plan: PlanOf<'foreign'>, _keys: readonly SortKey[]): Costed | undefined =>
  undefined;

/** After the search: sends a join's keys to the source wherever that costs less than importing its rows. */
export const shipJoinKeys = (_env: Env, plan: Costed): Costed => plan;
