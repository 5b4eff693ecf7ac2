import type { Env } from '../../catalog/env.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { defineSetting } from '../../catalog/settings.ts';
import { type Expr, ownVolatility, someExpr } from '../algebra/expression.ts';
import type { Estimate, Plan, SortKey } from '../algebra/plan.ts';
import type { Spread } from './sites.ts';

/** Rough microseconds. Only their ratios matter. */
export const COST = {
  /** One row out of SQLite, and each column of it. */
  scanRow: 0.3,
  scanValue: 0.05,
  /** One value out of a column copy. */
  columnValue: 0.003,
  keyLookup: 4,
  openRange: 8,
  remoteCall: 150,
  /** At each end of a link. */
  shipRow: 0.1,
  shipByte: 0.004,
  /** Written to a temporary file and read again. */
  spillByte: 0.008,
  evaluate: 0.01,
  /** Turning a generated loop's variables into a row. */
  makeRow: 0.06,
  hashBuild: 0.05,
  hashProbe: 0.015,
  group: 0.03,
  mergeRow: 0.02,
  compare: 0.03,
} as const;

const METHODS = {
  mergejoin: 'merge joins',
  hashjoin: 'hash joins',
  nestloop: 'nested loops and index lookup joins',
  seqscan: 'scans of whole tables',
  indexscan: 'index scans',
  bitmapscan: 'intersections and unions of indexes',
  sort: 'sorts',
  local_join: "joins that bring both inputs to the client's node",
  colocated_join: "joins on the nodes that hold both inputs' rows",
  broadcast: 'joins that send one input to every fragment of the other',
  repartition: 'joins and aggregates that redistribute rows by key',
  bit_vector: 'bit-vector filters on remote scans',
};
export type Method = keyof typeof METHODS;

for (const [method, what] of Object.entries(METHODS))
  defineSetting({
    name: `enable_${method}`,
    initial: 'on',
    kind: 'bool',
    description: `Lets the optimizer choose ${what}.`,
  });

export const isEnabled = (env: Env, method: Method): boolean => env.settings.isOn(`enable_${method}`);

/** As in PostgreSQL, a method that is switched off is still used when there is no other. */
export const DISABLED_COST = 1e10;

export type Costed = Plan & { readonly estimate: Estimate };

export const costed = (plan: Plan, rows: number, startup: number, cost: number): Costed => ({
  ...plan,
  estimate: { rows, startup, cost },
});

/** The ways to compute one logical plan in one place. */
export interface Choices {
  readonly cheapest: Costed;
  /** The cheapest way that gives this order with no sort, if there is one, when only `part` of it will be read. */
  ordered(keys: readonly SortKey[], part?: number): Costed | undefined;
  /** For a sort that keeps `count` rows: fewer of them, in any order, among which are all that it could keep. */
  leading?(key: SortKey, count: number): Costed | undefined;
  /** The same rows under further conjuncts, which read a join's other side. It is run again for each row of that. */
  restricted?(conjuncts: readonly Expr[]): Choices | undefined;
  /** The ways to compute it on other nodes, with its rows left there. */
  readonly spreads?: readonly Spread[];
  /** Its rows arrive from other nodes. */
  readonly remote?: boolean;
}

export const unordered = (cheapest: Costed): Choices => ({ cheapest, ordered: () => undefined });

/** What it costs to read the first `rows` rows. */
export function costOfFirst({ estimate }: Costed, rows = Infinity): number {
  return estimate.startup + (estimate.cost - estimate.startup) * Math.min(1, rows / Math.max(1, estimate.rows));
}

const costOfPart = ({ estimate: { startup, cost } }: Costed, part = 1): number => startup + (cost - startup) * part;

export function cheapestOf(plans: readonly (Costed | undefined)[], part?: number): Costed | undefined {
  let best: Costed | undefined;
  for (const plan of plans) if (plan && (!best || costOfPart(plan, part) < costOfPart(best, part))) best = plan;
  return best;
}

/** The part of a result that its first rows are. A plan that is quick to start is slow to end, so this errs high. */
export const partFor = (rows: number, { estimate }: Costed): number => Math.min(1, (2 * rows) / estimate.rows);

/** Remembers the answer for each order. */
export function byOrder(find: Choices['ordered']): Choices['ordered'] {
  let known: Map<string, Costed | undefined> | undefined;
  return (keys, part = 1) => {
    let name = `${part} `;
    for (const { column, descending, nullsFirst } of keys)
      name += `${column.id}${descending ? 'd' : 'a'}${+nullsFirst},`;
    known ??= new Map();
    if (!known.has(name)) known.set(name, find(keys, part));
    return known.get(name);
  };
}

/** Whether another node can evaluate it, with the same result. */
export function canShip(catalog: Catalog, expr: Expr): boolean {
  const staysHere = (part: Expr) => {
    const definition = part.kind === 'call' ? catalog.function(part.fn) : undefined;
    const needsSession = definition && definition.kind !== 'aggregate' && definition.needsSession;
    return part.kind === 'subquery' || !!needsSession || !!part.fields || ownVolatility(catalog, part) === 'volatile';
  };
  return !someExpr(expr, staysHere);
}
