// Runs a query at its source.

import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Value } from '../../catalog/types/type.ts';
import type { Stream } from '../../storage/stream.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { compileExpressions } from '../executor/evaluate.ts';
import type { Runner } from '../executor/frame.ts';
import type { ScanStep } from './step.ts';
import { wrapperOf } from './wrapper.ts';

/** What a step hands down to a `batch` leaf and a keyed scan, in the frame's memo. */
export interface Handed {
  rows(): Stream;
  readonly keys?: readonly Value[];
}

export function compileSourceScan(catalog: Catalog, plan: PlanOf<'foreign'>, step: ScanStep): Runner {
  const server = catalog.get(step.server, 'server');
  const { keysOf } = step;
  const evaluate = compileExpressions(catalog, [], plan.args);
  const scan = wrapperOf(server).compileScan(catalog, server, step);
  return function* (frame) {
    const [args = []] = yield* evaluate(frame, [[]]);
    const keys = keysOf === undefined ? undefined : (frame.memo.get(keysOf) as Handed).keys;
    if (keys?.length === 0) return;
    if (keys) args.push(keys);
    yield* scan(frame, args);
  };
}
