// How each kind of plan node runs. A new kind does not compile until it is here.

import type { Catalog } from '../../catalog/schema/catalog.ts';
import { type PlanOf, passThrough } from '../algebra/plan.ts';
import { compileForeign } from '../sources/execute.ts';
import { compileShared } from '../threads/share.ts';
import { splitForThreads } from '../threads/split.ts';
import { aggregateCode } from './aggregate-code.ts';
import { compileBitVector } from './bit-vector.ts';
import { type Consume, defineOperators, type Operator, readCode } from './compile.ts';
import { compileCteScan, compileRecursive, compileWith } from './cte.ts';
import { compileExchange } from './exchange.ts';
import { isFeed, runFeed } from './feed.ts';
import { compileFragmentScan } from './fragment-scan.ts';
import type { Runner } from './frame.ts';
import { compileFunctionScan, loneSetCode } from './function-scan.ts';
import { compileGather } from './gather.ts';
import { joinCode } from './join-code.ts';
import { vectorScanIn } from './local-gather.ts';
import { produceFor, suppliedIfAble } from './look-ahead.ts';
import { compileMeasure } from './measure.ts';
import { compileLock } from './modify.ts';
import type { Code, Program } from './program.ts';
import { compileRelationScan } from './relation-scan.ts';
import { filterCode, limitCode, projectCode } from './row-code.ts';
import { compileSetOperation } from './set-operation.ts';
import { sortCode } from './sort-code.ts';
import { compileWrite } from './triggers.ts';
import { compileValues } from './values.ts';
import { vectorScanCode } from './vector-scan.ts';
import { compileWindow } from './window.ts';

/** A large one is shared with helper threads, and this loop merges their partial results. */
function fuseAggregate(program: Program, plan: PlanOf<'aggregate'>, consume: Consume): Code {
  const { catalog } = program;
  const split = splitForThreads(catalog, plan);
  if (!split) return aggregateCode(program, plan, (add) => produceFor(program, plan, add), consume);
  const partials = (use: Consume) => readCode(program, plan, compileShared(catalog, split), use);
  if (plan.step === 'partial') return partials(consume);
  const groups = plan.groups.map(({ column }) => passThrough(column));
  return aggregateCode(program, { ...plan, input: split.plan, groups, step: 'final' }, partials, consume);
}

const doubled = new WeakSet<Program>();

function fuseJoin(program: Program, plan: PlanOf<'join'>, consume: Consume): Code | undefined {
  if (plan.type !== 'full' && !(plan.type === 'left' && plan.buildsLeft)) return joinCode(program, plan, consume);
  // A join that emits from two places doubles the code above it, so only one such is fused.
  if (plan.method !== 'hash' || !program.fuses(plan) || doubled.has(program)) return undefined;
  doubled.add(program);
  return joinCode(program, plan, consume);
}

/** Vectors are read by the loop above, and rows by `readRows`. */
function scanOperator<P extends PlanOf<'gather' | 'fragmentScan'>>(
  readRows: (catalog: Catalog, plan: P) => Runner,
): Operator<P> {
  return {
    run: (catalog, plan) => (vectorScanIn(plan) ? undefined : readRows(catalog, plan)),
    fuse(program, plan, consume, conjuncts) {
      const scan = vectorScanIn(plan);
      return scan && vectorScanCode(program, plan, scan, consume, conjuncts);
    },
  };
}

defineOperators({
  filter: { fuse: filterCode },
  project: { fuse: projectCode },
  limit: { fuse: limitCode },
  aggregate: { fuse: fuseAggregate },
  join: { fuse: fuseJoin, loop: joinCode },
  sort: { body: sortCode },
  fragmentScan: scanOperator(compileFragmentScan),
  gather: scanOperator<PlanOf<'gather'>>((catalog, plan) => suppliedIfAble(plan, compileGather(catalog, plan))),
  functionScan: {
    run: (catalog, plan) => (isFeed(plan) ? runFeed : compileFunctionScan(catalog, plan)),
    fuse: loneSetCode,
  },
  scan: { run: compileRelationScan },
  foreign: { run: compileForeign },
  values: { run: compileValues },
  window: { run: compileWindow },
  with: { run: compileWith },
  cteScan: { run: (_, plan) => compileCteScan(plan) },
  recursive: { run: compileRecursive },
  setOperation: { run: compileSetOperation },
  lock: { run: compileLock },
  modify: { run: compileWrite },
  dispatch: { run: compileGather },
  exchange: { run: compileExchange },
  bitVector: { run: compileBitVector },
  measure: { run: compileMeasure },
});
