import type { Plan } from '../../algebra/plan.ts';
import { isEmpty, noRowsOf, writesOrLocks } from '../facts.ts';

/** What has an empty input is often empty too, and then its other input need not be read. */
export function propagateEmpty(plan: Plan): Plan {
  if (plan.kind === 'filter' || plan.kind === 'sort' || plan.kind === 'project')
    return isEmpty(plan.input) ? noRowsOf(plan) : plan;
  if (plan.kind === 'setOperation' && plan.op === 'union') {
    const inputs = plan.inputs.filter((input) => !isEmpty(input.plan));
    return inputs.length === 0 ? noRowsOf(plan) : inputs.length < plan.inputs.length ? { ...plan, inputs } : plan;
  }
  if (plan.kind !== 'join' || plan.type === 'full') return plan;
  const needsMatch = plan.type === 'inner' || plan.type === 'semi';
  return (isEmpty(plan.left) || (needsMatch && isEmpty(plan.right))) && !writesOrLocks(plan) ? noRowsOf(plan) : plan;
}
