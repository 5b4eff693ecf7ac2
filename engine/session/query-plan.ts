import type { Env } from '../../catalog/env.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import type { Row } from '../../catalog/types/type.ts';
import { constant } from '../algebra/expression.ts';
import { replaceInPlan, somePlan } from '../algebra/walk.ts';
import type { Node } from '../cluster/node.ts';
import { compilePlan } from '../executor/compile.ts';
import type { Runner } from '../executor/frame.ts';
import { markLocalGathers, readsDirectly } from '../executor/local-gather.ts';
import { sievedTables } from '../executor/sieves.ts';
import { instrument } from '../explain/instrument.ts';
import { canBeForwarded, refit } from '../growth/refit.ts';
import type { Shape } from '../measurement/shapes.ts';
import { type Costed, DISABLED_COST } from '../optimizer/cost.ts';
import { Planner } from '../optimizer/planner.ts';
import { needsCare } from '../partial/profile.ts';
import { HEAVY_COST } from '../resources/supervise.ts';
import type { BoundStatement } from '../sql/statement.ts';
import type { ResultColumn } from './result.ts';
import type { Statement } from './statement.ts';

/** A plan that costs less than this is used for any parameter values, since planning again could not repay itself. */
const GENERIC_COST = 2000;
const RECHECK_EVERY = 64;

export const resultColumns = (
  catalog: Catalog,
  { columns, returnsRows }: BoundStatement,
): ResultColumn[] | undefined =>
  returnsRows
    ? columns.map(({ name, column, origin }) => ({
        name,
        type: catalog.type(column.type),
        typmod: column.typmod,
        origin,
      }))
    : undefined;

const mindsSizes = (plan: Costed): boolean =>
  somePlan(plan, (part) => part.kind === 'join' || (part.kind === 'gather' && part.bounds.equal.length === 0));

/** A bound statement, optimized, and compiled when it is first run. */
export class QueryPlan {
  readonly physical: Costed;
  readonly columns: readonly ResultColumn[] | undefined;
  /** It writes or locks rows. */
  readonly writes: boolean;
  /** It reads an attached source, or its answer may be partial. */
  readonly needsCare: boolean;
  readonly isHeavy: boolean;
  /** It must wait for a turn, or has row counts to report. */
  readonly isSupervised: boolean;
  readonly planner: Planner;
  /** Where its executions are counted. */
  shape: Shape | undefined;
  /** It names the fragments that this has. */
  readonly #catalog: Catalog;
  /** The last other catalog that was found to have the same. */
  #alsoFits: Catalog | undefined;
  /** It was chosen by the sizes of fragments that may have split long ago. */
  #isGuess: boolean;
  #canBeForwarded: boolean | undefined;
  #run: Runner | undefined;
  #relations: readonly Oid[] | undefined;
  #uses = 0;

  /**
   * With `params`, the plan is made for those values alone, or if they are only `likely`, with them in mind.
   * `measured` is for EXPLAIN ANALYZE. With `kept`, it has been optimized already.
   */
  constructor(
    env: Env,
    private readonly node: Node,
    readonly bound: BoundStatement,
    private readonly params?: Row | Readonly<{ likely: Row }>,
    measured = false,
    kept?: Pick<QueryPlan, 'planner' | 'physical' | 'shape'>,
  ) {
    const { catalog, database, user, settings, transactionTime, statementTime, temporarySchema } = env;
    // A copy, so that a cached plan does not keep its first statement and session alive.
    this.planner =
      kept?.planner ??
      new Planner({ catalog, database, user, settings, transactionTime, statementTime, temporarySchema }, node);
    if (!kept && params && 'likely' in params) this.planner.estimates.likelyValues = params.likely;
    const logical =
      params && !('likely' in params)
        ? replaceInPlan(bound.plan, (expr) =>
            expr.kind === 'param' ? constant(expr.type, params[expr.index] ?? null) : undefined,
          )
        : bound.plan;
    const physical = kept?.physical ?? this.planner.optimize(logical, this.#output);
    this.shape = kept?.shape;
    this.#catalog = catalog;
    this.#isGuess = !kept && (env as Partial<Statement>).snapshot?.splitsKnownTo !== undefined && mindsSizes(physical);
    this.physical = measured ? (instrument(physical) as Costed) : physical;
    this.isHeavy = physical.estimate.cost % DISABLED_COST >= HEAVY_COST;
    this.isSupervised = this.isHeavy || this.planner.feedback.isWatching;
    markLocalGathers(this.physical, node);
    if (this.planner.feedback.isWatching)
      for (const table of sievedTables(physical)) this.planner.feedback.ignore(table);
    this.columns = resultColumns(catalog, bound);
    this.needsCare = needsCare(env, logical);
    this.writes = somePlan(logical, ({ kind }) => kind === 'modify' || kind === 'lock');
  }

  get run(): Runner {
    this.#run ??= compilePlan(this.#catalog, this.physical, this.#output);
    return this.#run;
  }

  get canBeForwarded(): boolean {
    this.#canBeForwarded ??= !this.needsCare && canBeForwarded(this.#catalog, this.physical, readsDirectly);
    return this.#canBeForwarded && !this.#isGuess;
  }

  /** The same plan for another image of its tables. It is optimized again only if it cannot be kept. */
  fittedTo(env: Env): QueryPlan {
    const { catalog } = env;
    if (catalog === this.#catalog || catalog === this.#alsoFits) return this;
    if (this.relations.every((oid) => catalog.find(oid) === this.#catalog.find(oid))) {
      this.#alsoFits = catalog;
      return this;
    }
    const physical = refit(catalog, this.physical);
    const kept = physical && { planner: this.planner, physical, shape: this.shape };
    const fitted = new QueryPlan(env, this.node, this.bound, this.params, false, kept);
    if (kept) fitted.#isGuess = this.#isGuess;
    return fitted;
  }

  /** As `fittedTo`, once all splits are known, and with them the tables' true sizes. */
  checkedFor(env: Env): QueryPlan {
    if (this.#isGuess && !this.planner.estimates.stillHold())
      return new QueryPlan(env, this.node, this.bound, this.params);
    this.#isGuess = false;
    return this.fittedTo(env);
  }

  /** All that it may read or write. */
  get relations(): readonly Oid[] {
    if (!this.#relations) {
      const found = new Set<Oid>();
      somePlan(this.bound.plan, (plan) => {
        if (plan.kind === 'scan') found.add(plan.relation);
        if (plan.kind === 'modify') found.add(plan.table);
        return false;
      });
      this.#relations = [...found];
    }
    return this.#relations;
  }

  /** It has its parameters' values built in. */
  get isCustom(): boolean {
    return Array.isArray(this.params);
  }

  get suitsAnyValues(): boolean {
    return this.physical.estimate.cost < GENERIC_COST;
  }

  /** Whether its tables are still about the size that it was made for. A plan in heavy use asks only now and then. */
  isCurrent(): boolean {
    if (++this.#uses > RECHECK_EVERY && this.#uses % RECHECK_EVERY !== 0 && !this.isHeavy) return true;
    return this.planner.estimates.stillHold() && this.planner.topology.stillHolds(this.isHeavy);
  }

  get #output() {
    return this.bound.columns.map(({ column }) => column);
  }
}
