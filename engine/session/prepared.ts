import { LRUCache } from 'lru-cache';
import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import type { Row, TypeId } from '../../catalog/types/type.ts';
import { ignoresPolicies } from '../access/row-security.ts';
import { Frame } from '../executor/frame.ts';
import { type Variation, variationOf } from '../optimizer/decisive-values.ts';
import { PartitionPruner } from '../optimizer/partition-pruning.ts';
import type { Ast } from '../sql/ast.ts';
import { Binder, type LiftedLiteral } from '../sql/binder.ts';
import { type BoundStatement, bindStatement, isQuery } from '../sql/statement.ts';
import { QueryPlan } from './query-plan.ts';
import type { Statement } from './statement.ts';
import { TypicalPlans } from './typical-plans.ts';

const MAX_VARIANTS = 16;

/** A statement bound under one catalog version, role and set of settings. */
export class Binding {
  #generic: QueryPlan | undefined;
  #typical: TypicalPlans | undefined;
  /** Null if it has no variants, or is one. */
  #variation: Variation | null | undefined;
  #variants: Map<string, Binding> | undefined;
  #pruning: { pruner: PartitionPruner; bindings: LRUCache<string, Binding> } | undefined;

  constructor(
    readonly bound: BoundStatement,
    readonly paramTypes: readonly (TypeId | undefined)[],
  ) {}

  #genericPlan(statement: Statement): QueryPlan {
    if (!this.#generic?.isCurrent()) this.#generic = new QueryPlan(statement, statement.node, this.bound);
    this.#generic = this.#generic.fittedTo(statement);
    return this.#generic;
  }

  /** The same statement over only the partitions that it needs now. */
  prunedFor(statement: Statement, params: Row): Binding {
    if (!this.bound.readsPartitions) return this;
    if (!this.#pruning) {
      const pruner = new PartitionPruner(statement, this.bound.plan);
      // Together they are about as large as the plan for all partitions.
      const maxSize = pruner.leaves + MAX_VARIANTS;
      this.#pruning = { pruner, bindings: new LRUCache({ maxSize }) };
    }
    const { pruner, bindings } = this.#pruning;
    const choice = pruner.choose(Frame.of(statement, params));
    if (!choice) return this;
    const key = JSON.stringify(choice);
    const known = bindings.get(key);
    if (known) return known;
    const made = new Binding({ ...this.bound, plan: pruner.planFor(choice), readsPartitions: false }, this.paramTypes);
    bindings.set(key, made, { size: Math.max(1, choice.flat().length) });
    return made;
  }

  /** Itself, unless it matters to an index what some of these values are. */
  variantFor(statement: Statement, params: Row): Binding {
    if (this.#variation === undefined) {
      const { env, decisive } = this.#genericPlan(statement).planner;
      this.#variation = variationOf(env, this.bound.plan, decisive) ?? null;
    }
    const key = this.#variation?.keyOf(params);
    if (!this.#variation || key === undefined) return this;
    this.#variants ??= new Map();
    let variant = this.#variants.get(key);
    if (!variant && this.#variants.size < MAX_VARIANTS) {
      variant = new Binding({ ...this.bound, plan: this.#variation.planFor(params) }, this.paramTypes);
      variant.#variation = null;
      this.#variants.set(key, variant);
    }
    return variant ?? this;
  }

  /** A plan that other values share, if one will do. */
  sharedPlan(statement: Statement, params: Row): QueryPlan | undefined {
    const generic = this.#genericPlan(statement);
    return params.length === 0 || generic.suitsAnyValues ? generic : this.#typical?.find(statement, params);
  }

  /** After values have had to have a plan of their own. */
  learn(statement: Statement, params: Row, own: QueryPlan): void {
    this.#typical ??= new TypicalPlans(this.bound);
    this.#typical.learn(statement, params, own);
  }

  planFor(statement: Statement, params: Row): QueryPlan {
    const pruned = this.prunedFor(statement, params);
    const variant = pruned.variantFor(statement, params);
    const shared = variant.sharedPlan(statement, params);
    if (shared) return shared;
    const own = new QueryPlan(statement, statement.node, pruned.bound, params);
    variant.learn(statement, params, own);
    return own;
  }
}

export type Description = Pick<Binding, 'bound' | 'paramTypes'>;

/** Something that a session can execute. */
export interface Executable {
  /** Absent for an empty statement. */
  readonly ast: Ast | undefined;
  readonly isQuery: boolean;
  /** As the client declared them, with gaps for those to infer. Absent if the statement can have none. */
  readonly declaredTypes?: readonly (TypeId | undefined)[];
  /** EXPLAIN has planned it already, and so has evaluated the arguments of an EXECUTE in it. */
  readonly isPlanned?: boolean;
  /** For a query: its plan, and the parameters to run that with. */
  resolve(statement: Statement, params: Row): [QueryPlan, Row];
  /** In a routine: another statement that sees the same variables. */
  beside?(ast: Ast): Executable;
}

/** One that a client can have described before it runs. */
export interface Describable extends Executable {
  bind(env: Env): Description;
}

interface Cached {
  readonly context: readonly [
    database: number,
    user: number,
    temporarySchema: number | undefined,
    settings: string,
    seesAllRows: boolean,
  ];
  readonly binding: Binding;
}

const MAX_BINDINGS = 8;

/** A parsed statement with its plans. It holds nothing of any session, so all of a node's sessions share it. */
export class Prepared implements Describable {
  readonly isQuery: boolean;
  /** By the catalog's definitions, and weakly, as a plan would otherwise keep its version alive with all derived from it. */
  readonly #cached = new WeakMap<object, readonly Cached[]>();

  constructor(
    readonly ast: Ast | undefined,
    readonly declaredTypes?: readonly (TypeId | undefined)[],
    private readonly lifted?: ReadonlyMap<number, LiftedLiteral>,
  ) {
    this.isQuery = ast !== undefined && isQuery(ast);
  }

  bind(env: Env): Binding {
    const { catalog, database, user, temporarySchema } = env;
    const { fingerprint } = env.settings;
    const seesAllRows = ignoresPolicies(env);
    const known = this.#cached.get(catalog.definitions) ?? [];
    for (const { context, binding } of known) {
      if (
        context[0] === database &&
        context[1] === user &&
        context[2] === temporarySchema &&
        context[3] === fingerprint &&
        context[4] === seesAllRows
      ) {
        return binding;
      }
    }
    const binder = new Binder(env, this.declaredTypes && [...this.declaredTypes], this.lifted);
    const binding = new Binding(bindStatement(binder, must(this.ast)), binder.paramTypes ?? []);
    if (binder.reusable) {
      const context = [database, user, temporarySchema, fingerprint, seesAllRows] as const;
      this.#cached.set(catalog.definitions, [...known.slice(1 - MAX_BINDINGS), { context, binding }]);
    }
    return binding;
  }

  resolve(statement: Statement, params: Row): [QueryPlan, Row] {
    return [this.bind(statement).planFor(statement, params), params];
  }
}
