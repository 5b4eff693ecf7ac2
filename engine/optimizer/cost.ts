import type { Env } from '../../catalog/env.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { defineSetting } from '../../catalog/settings.ts';
import { type Expr, ownVolatility, someExpr } from '../algebra/expression.ts';
import type { Estimate, Plan, SortKey } from '../algebra/plan.ts';

/** Rough microseconds. Only their ratios matter. */
export const COST = {
  scanRow: 0.4,
  keyLookup: 3,
  openRange: 8,
  remoteCall: 150,
  shipRow: 0.3,
  evaluate: 0.03,
  hashBuild: 0.3,
  hashProbe: 0.1,
  mergeRow: 0.05,
  compare: 0.04,
} as const;

const METHODS = ['mergejoin', 'hashjoin', 'nestloop', 'seqscan', 'indexscan'] as const;
for (const method of METHODS) {
  defineSetting({
    name: `enable_${method}`,
    initial: 'on',
    kind: 'bool',
    description: `Lets the optimizer choose a ${method}.`,
  });
}

/** As in PostgreSQL, a method that is switched off is still used when there is no other. */
export const penalty = (env: Env, method: (typeof METHODS)[number]): number =>
  env.settings.isOn(`enable_${method}`) ? 0 : 1e10;

export type Costed = Plan & { readonly estimate: Estimate };

export const costed = (plan: Plan, rows: number, startup: number, cost: number): Costed => ({
  ...plan,
  estimate: { rows, startup, cost },
});

/** The ways to compute one logical plan. */
export interface Choices {
  readonly cheapest: Costed;
  /** The cheapest way that gives this order with no sort, if there is one. */
  ordered(keys: readonly SortKey[]): Costed | undefined;
}

export const unordered = (cheapest: Costed): Choices => ({ cheapest, ordered: () => undefined });

/** What it costs to read the first `rows` rows. */
export function costOfFirst({ estimate }: Costed, rows = Infinity): number {
  return estimate.startup + (estimate.cost - estimate.startup) * Math.min(1, rows / Math.max(1, estimate.rows));
}

export function cheapestOf(plans: readonly (Costed | undefined)[], rows?: number): Costed | undefined {
  return plans.reduce(
    (best, plan) => (plan && (!best || costOfFirst(plan, rows) < costOfFirst(best, rows)) ? plan : best),
    undefined,
  );
}

/** Whether another node can evaluate it, with the same result. */
export function canShip(catalog: Catalog, expr: Expr): boolean {
  const staysHere = (part: Expr) => {
    const definition = part.kind === 'call' ? catalog.function(part.fn) : undefined;
    const needsSession = definition && definition.kind !== 'aggregate' && definition.needsSession;
    return part.kind === 'subquery' || !!needsSession || ownVolatility(catalog, part) === 'volatile';
  };
  return !someExpr(expr, staysHere);
}
