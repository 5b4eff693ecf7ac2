// Which aggregates several threads can share. Each thread builds all the hash tables for itself, and takes segments
// of the one scan that drives the joins as it is ready for them, so each makes a partial aggregate of its own rows.

import { builtinFunctions } from '../../catalog/functions/function.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { FIRST_USER_OID } from '../../catalog/schema/objects.ts';
import { defineSetting } from '../../catalog/settings.ts';
import { type Expr, someExpr } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { mapPlan, outputOf, partsOf, somePlan } from '../algebra/walk.ts';
import { readsVectors } from '../columns/policy.ts';
import { canMerge } from '../executor/accumulators.ts';
import { isLocal, lowerGather } from '../executor/local-gather.ts';
import { canShip } from '../optimizer/cost.ts';

defineSetting({
  name: 'max_parallel_workers_per_gather',
  initial: '4',
  description: 'How many other threads may share one large scan.',
  kind: 'integer',
  range: [0, 1024],
  planNeutral: true,
});

/** A shorter scan is over before another thread could help. */
export const MIN_SHARED_ROWS = 250_000;
/** Each thread's groups are copied and merged, which must cost far less than finding them did. */
const MAX_GROUPS_PER_ROW = 1 / 40;

export interface Split {
  /** The partial aggregate, in which each scan's `storage` is its position in `scans`. */
  readonly plan: Plan;
  /** What each of those stands for: a scan, or a local gather directly over one. */
  readonly scans: readonly PlanOf<'gather' | 'fragmentScan'>[];
  readonly driver: number;
}

/** The scan whose every row is joined and counted by itself, whichever thread has it. */
function driverOf(plan: Plan): PlanOf<'fragmentScan'> | undefined {
  if (plan.kind === 'fragmentScan') return plan;
  if (plan.kind === 'filter' || plan.kind === 'project') return driverOf(plan.input);
  if (plan.kind !== 'join' || plan.type === 'full') return undefined;
  return !plan.buildsLeft ? driverOf(plan.left) : plan.type === 'inner' ? driverOf(plan.right) : undefined;
}

export function splitForThreads(catalog: Catalog, aggregate: PlanOf<'aggregate'>): Split | undefined {
  const { step, aggregates, estimate } = aggregate;
  if (step === 'final' || !aggregates.every((call) => builtinFunctions().has(call.fn) && canMerge(catalog, call)))
    return undefined;
  if (!somePlan(aggregate.input, (part) => part.kind === 'fragmentScan' && readsVectors(part))) return undefined;
  // A helper thread has no catalog.
  const isUsers = (expr: Expr) =>
    expr.type >= FIRST_USER_OID || (expr.kind === 'call' && !builtinFunctions().has(expr.fn));
  const scans: PlanOf<'gather' | 'fragmentScan'>[] = [];
  let possible = true;
  const detach = (part: Plan): Plan => {
    const lowered = part.kind === 'gather' && part.order.length === 0 ? lowerGather(part) : undefined;
    if (lowered) return detach(lowered);
    const scan = part.kind === 'gather' && isLocal(part) ? part.input : part;
    const expressions = [...partsOf(scan).expressions, ...outputOf(scan)];
    possible &&= expressions.every((expr) => canShip(catalog, expr) && !someExpr(expr, isUsers));
    if (scan.kind === 'fragmentScan') {
      possible &&= !scan.fed;
      const storage = scans.push(part as PlanOf<'gather' | 'fragmentScan'>) - 1;
      return { ...scan, storage, fed: true };
    }
    possible &&= part.kind === 'join' ? part.method === 'hash' : ['filter', 'project', 'aggregate'].includes(part.kind);
    return possible ? mapPlan(part, detach) : part;
  };
  const plan = detach({ ...aggregate, step: 'partial' }) as PlanOf<'aggregate'>;
  const driver = possible ? driverOf(plan.input) : undefined;
  const rows = driver?.estimate?.rows ?? 0;
  if (
    !driver ||
    !readsVectors(driver) ||
    rows < MIN_SHARED_ROWS ||
    (estimate?.rows ?? rows) > rows * MAX_GROUPS_PER_ROW
  )
    return undefined;
  return { plan, scans, driver: driver.storage };
}
