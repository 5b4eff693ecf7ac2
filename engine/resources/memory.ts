import type { Plan } from '../algebra/plan.ts';
import { outputOf, somePlan } from '../algebra/walk.ts';
import type { Planner } from '../optimizer/planner.ts';

const ROW_BYTES = 48;

function heldBy(plan: Plan): Plan | undefined {
  if (plan.kind === 'join') return plan.method === 'hash' ? (plan.buildsLeft ? plan.left : plan.right) : undefined;
  return ['aggregate', 'sort', 'window', 'exchange'].includes(plan.kind) ? plan : undefined;
}

/** What one operator is expected to keep in memory. Past `work_mem` it spills. */
export function operatorBytes({ estimates, workMem }: Planner, plan: Plan): number {
  const held = heldBy(plan);
  const rows = Math.min(held?.estimate?.rows ?? 0, (plan.kind === 'sort' && plan.keep) || Infinity);
  return held ? Math.round(Math.min(workMem, rows * (ROW_BYTES + estimates.bytesOf(outputOf(held))))) : 0;
}

export function planBytes(planner: Planner, plan: Plan): number {
  let bytes = 0;
  somePlan(plan, (part) => {
    bytes += operatorBytes(planner, part);
    return false;
  });
  return bytes;
}
