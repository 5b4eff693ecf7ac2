// A gather whose fragments were all on this node when it was planned is no boundary: the filters below it join the
// loop above, which then reads the fragments itself. It stays right if one has since moved, only slower.
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Fragment } from '../../catalog/schema/placement.ts';
import { asVectors } from '../../storage/columns/scan.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { mapPlan, partsOf, somePlan } from '../algebra/walk.ts';
import type { Node } from '../cluster/node.ts';
import { readsVectors } from '../columns/policy.ts';
import { compileSegmentScan } from './fragment-scan.ts';
import { compileGather, fragmentPruner } from './gather.ts';
import { compileSource } from './sources.ts';
import { classesOf, type SegmentSource } from './vector-scan.ts';

type Gather = PlanOf<'gather'>;

const local = new WeakSet<Plan>();

export function markLocalGathers(plan: Plan, node: Node): void {
  somePlan(plan, (part) => {
    if (part.kind !== 'gather') return false;
    const isHere = ({ store }: Fragment) => node.serves(store);
    const isReplicated = part.distribution.kind === 'replicated';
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

export const isLocal = (plan: Gather): boolean => local.has(plan) && plan.order.length === 0;

/** Whether it may be read as vectors, straight from its fragments' trees and with no check of their addresses. */
export const readsDirectly = (plan: Gather): boolean =>
  local.has(plan) && somePlan(plan.input, (part) => part.kind === 'fragmentScan' && !!part.columnar);

/** For a scan, or a local gather directly over one. */
export function compileSegmentSource(catalog: Catalog, plan: PlanOf<'gather' | 'fragmentScan'>): SegmentSource {
  const scan = (plan.kind === 'gather' ? plan.input : plan) as PlanOf<'fragmentScan'>;
  const classes = classesOf(catalog, scan.columns);
  if (!readsVectors(scan)) {
    const run = compileSource(catalog, plan);
    return (frame) => asVectors(run(frame), classes);
  }
  const here = compileSegmentScan(catalog, scan);
  if (plan.kind !== 'gather') return here;
  const prune = fragmentPruner(catalog, plan);
  return function* (frame) {
    for (const position of prune(frame)) {
      const fragment = plan.fragments[position] as Fragment;
      if (frame.node.serves(fragment.store) && !frame.statement.missing?.lacksStore(fragment.store))
        yield* here(frame.forFragment(fragment));
      else yield* asVectors(compileGather(catalog, { ...plan, fragments: [fragment] })(frame), classes);
    }
  };
}
