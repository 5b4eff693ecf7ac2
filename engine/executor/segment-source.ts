import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Fragment } from '../../catalog/schema/placement.ts';
import { asVectors } from '../../storage/columns/scan.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { readsVectors } from '../columns/policy.ts';
import { classesOf, compileFragmentScan, compileSegmentScan } from './fragment-scan.ts';
import { compileGather } from './gather.ts';
import { fragmentPruner } from './site-runner.ts';
import type { SegmentSource } from './vector-scan.ts';

/** For a scan, or a local gather directly over one. */
export function compileSegmentSource(catalog: Catalog, plan: PlanOf<'gather' | 'fragmentScan'>): SegmentSource {
  const scan = (plan.kind === 'gather' ? plan.input : plan) as PlanOf<'fragmentScan'>;
  const classes = classesOf(catalog, scan.columns);
  if (!readsVectors(scan)) {
    const run = plan.kind === 'gather' ? compileGather(catalog, plan) : compileFragmentScan(catalog, plan);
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
