import type { Plan } from '../algebra/plan.ts';
import { partsOf } from '../algebra/walk.ts';

/** Which conformal copy a subplan is best run at, if that matters. */
export function copyReadBy(plan: Plan): number | undefined {
  if (plan.kind === 'fragmentScan') return plan.copy;
  const [input] = plan.kind === 'gather' || plan.kind === 'exchange' ? [] : partsOf(plan).inputs;
  return input && copyReadBy(input);
}
