import type { Task } from '../../storage/stream.ts';
import { DISABLED_COST } from '../optimizer/cost.ts';
import type { QueryPlan } from '../session/query-plan.ts';
import type { Statement } from '../session/statement.ts';
import { Admission, type Ticket } from './admission.ts';
import { planBytes } from './memory.ts';

/** A plan that costs less than this never waits for a turn. */
export const HEAVY_COST = 10_000;

/** Before a plan runs that is heavy or counts its rows. A statement inside another runs on that one's turn. */
export function* supervise(statement: Statement, { planner, physical, isHeavy }: QueryPlan): Task<Ticket | undefined> {
  const { control } = statement.session;
  if (planner.feedback.isWatching)
    statement.onClose(() => control.measures && planner.feedback.learn(control.measures));
  if (!isHeavy || typeof statement.origin !== 'object') return undefined;
  return yield* statement.node
    .service(Admission)
    .enter(statement, physical.estimate.cost % DISABLED_COST, planBytes(planner, physical));
}
