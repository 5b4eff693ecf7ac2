// A plan outlives the splits of its tables: only the fragments that it names are replaced.

import { isDeepStrictEqual } from 'node:util';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { boundsOf, canSplit, generationOf } from '../../catalog/schema/image.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { ownerOfStorage } from '../../catalog/schema/storage-owners.ts';
import { type Expr, mapArgs, someExpr } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { mapPlan, outerColumnsOf, partsOf, somePlan } from '../algebra/walk.ts';
import { drivingStorage } from '../measurement/accesses.ts';

type Gather = PlanOf<'gather'>;
type Host = PlanOf<'gather' | 'dispatch'>;

/** The table whose fragments a gather runs at. */
export const tableOf = (catalog: Catalog, { input }: Gather): Table | undefined =>
  ownerOfStorage(catalog, drivingStorage(input) ?? -1)?.table;

/** A site's limit only repeats one that stands above its gather. */
const ROW_BY_ROW: readonly string[] = ['fragmentScan', 'filter', 'project', 'limit', 'measure'];

/** What was planned for a table's only fragment may count on seeing all of its rows. */
const isDivisible = ({ fragments, input }: Gather): boolean =>
  fragments.length > 1 || !somePlan(input, ({ kind }) => !ROW_BY_ROW.includes(kind));

const ruleOf = (sites: Host) =>
  sites.kind === 'gather' ? [sites.fragments.length, boundsOf(sites.distribution)] : [sites.nodes.length, undefined];

/** The plan for the fragments that `catalog` has. Undefined if it counts on something that a split has ended. */
export function refit<P extends Plan>(catalog: Catalog, whole: P): P | undefined {
  let isSound = true;
  const inExpr = (expr: Expr): Expr => {
    const mapped = mapArgs(expr, inExpr);
    if (mapped.kind !== 'subquery') return mapped;
    const plan = fit(mapped.plan);
    return plan === mapped.plan ? mapped : { ...mapped, plan };
  };
  const fitGather = (plan: Gather): Gather => {
    const placement = tableOf(catalog, plan)?.placement;
    if (!placement || generationOf(placement.fragments) === generationOf(plan.fragments)) return plan;
    isSound &&= isDivisible(plan);
    return { ...plan, fragments: placement.fragments, distribution: placement.distribution };
  };
  const fit = (given: Plan, host?: Host): Plan => {
    let plan = given.kind === 'gather' ? fitGather(given) : given;
    if (plan.kind === 'gather' && plan.colocated && host) isSound &&= isDeepStrictEqual(ruleOf(plan), ruleOf(host));
    if (plan.kind === 'exchange' && plan.route && host?.kind === 'gather') {
      const { distribution, fragments } = host;
      if (plan.route.positions !== fragments.length)
        plan = { ...plan, route: { ...plan.route, distribution, positions: fragments.length } };
    }
    const below = plan.kind === 'gather' || plan.kind === 'dispatch' ? plan : host;
    return mapPlan(plan, (input) => fit(input, below), inExpr);
  };
  const fitted = fit(whole) as P;
  return isSound ? fitted : undefined;
}

/** Whether a gather within another's subplan reads the very store that it runs at, and splits when the other does. */
export function liesBeside(catalog: Catalog, guest: Gather, host: Gather): boolean {
  const [one, other] = [guest, host].map((plan) => tableOf(catalog, plan));
  const isSameGroup = (one?.placement.colocation ?? one?.oid) === (other?.placement.colocation ?? other?.oid);
  return !!guest.colocated && isSameGroup && isDeepStrictEqual(guest.fragments, host.fragments);
}

/** Whether an operator calls a function that may use the statement's snapshot or placements in ways of its own. */
export function looksAround(catalog: Catalog, plan: Plan): boolean {
  const usesSession = (expr: Expr) => {
    const called = expr.kind === 'call' ? catalog.function(expr.fn) : undefined;
    if (!called || called.kind === 'aggregate' || !called.needsSession) return false;
    return called.schema !== 'pg_catalog' || called.name !== 'nextval';
  };
  return partsOf(plan).expressions.some((expr) => someExpr(expr, usesSession));
}

/**
 * Whether the plan is right under a stale image. It is if each site's work can be handed on to the fragments that the
 * site's own has split into, and if nothing in it tells or uses where rows are by other means.
 */
export function canBeForwarded(catalog: Catalog, whole: Plan, readsDirectly: (plan: Gather) => boolean): boolean {
  const goesWith = (host: Gather, part: Plan) =>
    part.kind !== 'gather' || !canSplit(part.distribution) || liesBeside(catalog, part, host);
  return !somePlan(whole, (plan) => {
    if (plan.kind === 'scan' || plan.kind === 'dispatch' || plan.kind === 'exchange') return true;
    if (plan.kind === 'join' && plan.method === 'batch') return true;
    if (plan.kind !== 'gather') return looksAround(catalog, plan);
    // One that runs for each row of another may be sent many rows' values at once.
    if (!plan.colocated && outerColumnsOf(plan).size > 0) return true;
    if (somePlan(plan.input, (part) => !goesWith(plan, part))) return true;
    return canSplit(plan.distribution) && !plan.colocated && (!isDivisible(plan) || readsDirectly(plan));
  });
}
