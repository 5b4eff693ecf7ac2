import type { Fragment } from '../../catalog/schema/placement.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { mapPlan, partsOf, somePlan } from '../algebra/walk.ts';
import type { Node } from '../cluster/node.ts';
import { readsVectors } from '../columns/policy.ts';
import { copyReadBy } from './conformal-read.ts';

type Gather = PlanOf<'gather'>;

const local = new WeakSet<Plan>();

export function markLocalGathers(plan: Plan, node: Node): void {
  somePlan(plan, (part) => {
    if (part.kind !== 'gather') return false;
    const isHere = ({ store }: Fragment) => node.serves(store);
    const isReplicated = part.distribution.kind === 'replicated';
    // Another conformal copy is on another node.
    if (!part.colocated && copyReadBy(part.input)) return false;
    if (part.colocated || (isReplicated ? part.fragments.some(isHere) : part.fragments.every(isHere))) local.add(part);
    return false;
  });
}

/** The same plan with the gather moved down to just above its scan, if that is allowed and not yet so. */
export function lowerGather(plan: Gather): Plan | undefined {
  if (!local.has(plan) || (plan.order.length > 0 && plan.fragments.length > 1)) return undefined;
  const lower = (part: Plan): Plan | undefined => {
    if (part.kind === 'fragmentScan') {
      const gather = { ...plan, input: part, order: [] };
      local.add(gather);
      return gather;
    }
    const below =
      part.kind === 'filter' || part.kind === 'project' ? lower(partsOf(part).inputs[0] as Plan) : undefined;
    return below && mapPlan(part, () => below);
  };
  return plan.input.kind === 'fragmentScan' && plan.order.length === 0 ? undefined : lower(plan.input);
}

export const isRemote = (plan: Gather): boolean => !local.has(plan);

export const isLocal = (plan: Gather): boolean => local.has(plan) && plan.order.length === 0;

/** Whether it may be read as vectors, straight from its fragments' trees and with no check of their addresses. */
export const readsDirectly = (plan: Gather): boolean =>
  local.has(plan) && somePlan(plan.input, (part) => part.kind === 'fragmentScan' && !!part.columnar);

export function vectorScanIn(plan: Plan): PlanOf<'fragmentScan'> | undefined {
  const scan = plan.kind === 'gather' && isLocal(plan) ? plan.input : plan;
  return scan.kind === 'fragmentScan' && (scan.fed || readsVectors(scan)) ? scan : undefined;
}
