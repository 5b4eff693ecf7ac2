// A gather whose fragments were all on this node when it was planned is no boundary: the filters below it join the
// loop above, which then reads the fragments itself. It stays right if one has since moved, only slower.
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { transpose } from '../../storage/columns/patches.ts';
import { runOf } from '../../storage/columns/select.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { mapPlan, partsOf, somePlan } from '../algebra/walk.ts';
import type { Node } from '../cluster/node.ts';
import { compileBounds } from './bounds.ts';
import { compileVectorScan } from './fragment-scan.ts';
import { compileGather, fragmentPruner } from './gather.ts';
import { classesOf, type VectorSource } from './vector-scan.ts';

type Gather = PlanOf<'gather'>;

const local = new WeakSet<Plan>();

export function markLocalGathers(plan: Plan, node: Node): void {
  somePlan(plan, (part) => {
    if (part.kind === 'gather' && part.fragments.every(({ store }) => node.serves(store))) local.add(part);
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

export function compileVectorGather(catalog: Catalog, plan: Gather, scan: PlanOf<'fragmentScan'>): VectorSource {
  const evaluateBounds = compileBounds(catalog, plan.bounds);
  const prune = fragmentPruner(catalog, plan);
  const here = compileVectorScan(catalog, scan);
  const classes = classesOf(catalog, scan.columns);
  return function* (frame) {
    for (const fragment of plan.fragments.length === 1 ? plan.fragments : prune(frame.node, evaluateBounds(frame))) {
      if (frame.node.serves(fragment.store)) yield* here(frame.forFragment(fragment));
      else {
        for (const item of compileGather(catalog, { ...plan, fragments: [fragment] })(frame)) {
          yield item instanceof Promise ? item : runOf(transpose(item, classes), 0, item.length);
        }
      }
    }
  };
}
