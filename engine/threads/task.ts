import type { Plan } from '../algebra/plan.ts';
import { outerColumnsOf } from '../algebra/walk.ts';
import type { Frame } from '../executor/frame.ts';
import { sievesOf } from '../executor/sieves.ts';
import type { HelperTask } from './messages.ts';

let lastPlanId = 0;

/** All that a helper thread needs, to run a plan as one execution would. */
export function taskMaker(plan: Plan): (frame: Frame) => HelperTask {
  const planId = ++lastPlanId;
  return (frame) => {
    const { env, params, outer } = frame;
    const { database, user, transactionTime, statementTime, settings } = env;
    return {
      planId,
      plan,
      params,
      outer: Object.fromEntries([...outerColumnsOf(plan)].map((id) => [id, outer[id] ?? null])),
      env: { database, user, transactionTime, statementTime },
      settings: settings.changed,
      sieves: sievesOf(frame),
    };
  };
}
