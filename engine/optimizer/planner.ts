import type { Env } from '../../catalog/env.ts';
import { SqlError } from '../../catalog/errors.ts';
import { isBarrierPlan } from '../access/barrier.ts';
import { type ColumnId, type ColumnRef, type Expr, someExpr } from '../algebra/expression.ts';
import { type Assignment, filter, type Plan, type PlanOf, passesThrough, type SortKey } from '../algebra/plan.ts';
import { idsOf, mapInputsAndSubqueries, mapPlan, outerColumnsOf, outputOf } from '../algebra/walk.ts';
import type { Node } from '../cluster/node.ts';
import { GATHERS_ONLY } from '../partial/profile.ts';
import { foreignInOrder, pushToSources, shipJoinKeys } from '../sources/planning.ts';
import type { TableRead } from './access-paths.ts';
import { aggregateChoices } from './aggregation.ts';
import { appendChoices, withAggregatedInputs } from './append.ts';
import {
  type Choices,
  COST,
  type Costed,
  canShip,
  cheapestOf,
  costed,
  costOfFirst,
  DISABLED_COST,
  isEnabled,
  type Method,
  partFor,
  unordered,
} from './cost.ts';
import { DecisiveValues } from './decisive-values.ts';
import { withEarlyAggregation } from './early-aggregation.ts';
import { withEarlyValues } from './early-values.ts';
import { Estimates } from './estimates.ts';
import { hasEffects } from './facts.ts';
import { Feedback } from './feedback.ts';
import { isReorderable } from './join-graph.ts';
import { orderJoins } from './join-order.ts';
import { joinChoices } from './join-placement.ts';
import { specOf } from './join-spec.ts';
import { narrowRows } from './narrow-rows.ts';
import { pruneColumns } from './prune-columns.ts';
import { pushDown, rewrite } from './rewrite.ts';
import { leadingRows, limitedAtSites, rowsReadBy } from './site-limits.ts';
import { HERE, type Share, type Spread, Topology } from './sites.ts';

/** For functions and the dictionary's tables, whose size is not known before they run. */
const UNKNOWN_ROWS = 200;
const RECURSION_ROWS = 10;
/** A join's input other than a table is planned again, as a lookup, only if it costs this much and lies no deeper. */
const REPLANNED = { cost: 200, depth: 2 };

type Kept = Pick<PlanOf<'sort'>, 'keep' | 'keepEach'>;

/** Turns one statement's logical plan into a physical one: rewrite, then cost and place. */
export class Planner {
  readonly estimates: Estimates;
  readonly topology: Topology;
  readonly feedback: Feedback;
  /** The names of the rewrite rules that fired. */
  readonly fired = new Set<string>();
  /** In bytes. */
  readonly workMem: number;
  /** Whether joins may leave this node. A partial result is labelled by what each table lacks, which is known only here. */
  readonly distributes: boolean;
  readonly #ids = new WeakMap<Plan, ReadonlySet<ColumnId>>();
  readonly #penalties: Partial<Record<Method, number>> = {};
  /** By id: the rows of each WITH query. */
  readonly #queryRows = new Map<number, number>();
  #lookUpDepth = 0;
  #hasJoins = false;
  readonly decisive = new DecisiveValues();

  constructor(
    readonly env: Env,
    readonly node: Node,
  ) {
    this.estimates = new Estimates(env, node);
    this.topology = new Topology(node, this.estimates);
    this.feedback = new Feedback(env, node, this.estimates);
    this.workMem = env.settings.number('work_mem') * 1024;
    this.distributes = this.topology.nodes.length > 1 && env.settings.find(GATHERS_ONLY) === undefined;
  }

  /** The result has at least the columns in `output`. */
  optimize(plan: Plan, output: readonly ColumnRef[]): Costed {
    const needed = idsOf(output);
    const logical = pushToSources(this.env, pruneColumns(this.env.catalog, this.#rewritten(plan, needed), needed));
    const { cheapest } = this.choices(this.#optimizeSubqueries(logical));
    return shipJoinKeys(this.env, this.#hasJoins ? (narrowRows(cheapest, needed) as Costed) : cheapest);
  }

  /** An error in a constant counts only if its column is read. That is rare, so most plans are pruned just once. */
  #rewritten(plan: Plan, needed: ReadonlySet<ColumnId>): Plan {
    try {
      return rewrite(plan, this.env, this.fired);
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      return rewrite(pruneColumns(this.env.catalog, plan, needed), this.env, this.fired);
    }
  }

  /** Set while planning what will run once for each row of a join, which rules out exchanges. */
  get repeats(): boolean {
    return this.#lookUpDepth > 0;
  }

  penalty(method: Method): number {
    this.#penalties[method] ??= isEnabled(this.env, method) ? 0 : DISABLED_COST;
    return this.#penalties[method];
  }

  idsOf(plan: Plan): ReadonlySet<ColumnId> {
    if (!this.#ids.has(plan)) this.#ids.set(plan, idsOf(outputOf(plan)));
    return this.#ids.get(plan) as ReadonlySet<ColumnId>;
  }

  choices(plan: Plan): Choices {
    const read = this.#asTableRead(plan);
    if (read) {
      this.decisive.note(this.env, read);
      const choices = withEarlyValues(this, read);
      if (!this.repeats && read.conjuncts.length > 0)
        this.estimates.restrict(read.conjuncts, idsOf(outputOf(read.scan)));
      return choices;
    }
    switch (plan.kind) {
      case 'foreign': {
        if (plan.inputs.length > 0) return unordered(this.#asItStands(plan));
        const leaf = plan as Costed;
        this.estimates.declare(
          plan.columns,
          leaf.estimate.rows,
          plan.step.op === 'scan' ? plan.step.distinct : undefined,
        );
        return { cheapest: leaf, ordered: (keys) => foreignInOrder(this.env, plan, keys) };
      }
      case 'filter':
        return this.filtered(this.choices(plan.input), plan.conjuncts);
      case 'project':
        return this.#projected(this.choices(plan.input), plan.columns);
      case 'join': {
        this.#hasJoins = true;
        if (isReorderable(plan)) return orderJoins(this, plan);
        const [left, right] = [this.choices(plan.left), this.choices(plan.right)];
        return joinChoices(
          this,
          specOf(this, plan.type, left.cheapest, right.cheapest, plan.conjuncts, true),
          left,
          right,
        );
      }
      case 'aggregate': {
        const source = this.choices(plan.input);
        const [plain, { rows }] = [aggregateChoices(this, plan, source), source.cheapest.estimate];
        return withEarlyAggregation(this, plan, withAggregatedInputs(this, plan, plain, rows), rows);
      }
      case 'sort':
        return unordered(this.inOrder(this.choices(plan.input), plan.keys, plan));
      case 'limit':
        if (!isBarrierPlan(plan)) return unordered(this.#limit(plan));
        return this.over({ ...this.choices(plan.input), spreads: [] }, false, (input) => ({
          ...plan,
          input,
          estimate: input.estimate,
        }));
      case 'setOperation':
        return plan.op === 'union' ? appendChoices(this, plan) : unordered(this.#asItStands(plan));
      case 'with':
        return unordered(this.#with(plan));
      default:
        return unordered(this.#asItStands(plan));
    }
  }

  /** A logical plan under further conjuncts, each as far down as it goes. */
  restrict(plan: Plan, conjuncts: readonly Expr[]): Plan {
    return pushDown(filter(plan, conjuncts), this.env);
  }

  /** Its choices, and those of running it for each row of a join's other side. */
  joinInput(plan: Plan): Choices {
    const choices = this.choices(plan);
    const read = this.#asTableRead(plan);
    const isWorthIt = () =>
      choices.cheapest.estimate.cost > REPLANNED.cost &&
      this.#lookUpDepth < REPLANNED.depth &&
      !hasEffects(this.env.catalog, plan);
    if (!read && !isWorthIt()) return choices;
    const known: [readonly Expr[], Choices][] = [];
    const restricted = (conjuncts: readonly Expr[]) => {
      const found = known.find(
        ([other]) => other.length === conjuncts.length && other.every((one, i) => one === conjuncts[i]),
      );
      if (found) return found[1];
      this.#lookUpDepth++;
      const lookUp = read
        ? withEarlyValues(this, { ...read, conjuncts: [...read.conjuncts, ...conjuncts] })
        : this.choices(this.restrict(plan, conjuncts));
      this.#lookUpDepth--;
      known.push([conjuncts, lookUp]);
      return lookUp;
    };
    return { ...choices, restricted };
  }

  filter(input: Costed, conjuncts: readonly Expr[], share = HERE, rows?: number): Costed {
    if (conjuncts.length === 0) return input;
    const { startup, cost, rows: read } = input.estimate;
    const passing = rows ?? Math.max(1, read * this.estimates.selectivity(conjuncts, this.idsOf(input)));
    return costed(
      { kind: 'filter', input, conjuncts },
      passing,
      startup,
      cost + evaluating(conjuncts, read, share) + read * COST.evaluate * share.scale,
    );
  }

  project(input: Costed, columns: readonly Assignment[]): Costed {
    const { rows, startup, cost } = input.estimate;
    const subqueries = columns.every(passesThrough)
      ? 0
      : evaluating(
          columns.map(({ value }) => value),
          rows,
          HERE,
        );
    return costed({ kind: 'project', input, columns }, rows, startup, cost + subqueries);
  }

  filtered(input: Choices, conjuncts: readonly Expr[]): Choices {
    if (conjuncts.length === 0) return input;
    const ships = conjuncts.every((conjunct) => canShip(this.env.catalog, conjunct));
    return this.over(input, ships, (plan, share) => this.filter(plan, conjuncts, share));
  }

  /** Puts an operator that preserves order over each choice, and if it `ships`, over each spread at its sites. */
  over(
    input: Choices,
    ships: boolean,
    build: (input: Costed, share: Share) => Costed,
    renames: readonly Assignment[] = [],
  ): Choices {
    const wrap = (below: Choices, share: Share): Choices => ({
      cheapest: build(below.cheapest, share),
      ordered: (wanted, part) => {
        const keys = wanted.map((key) => keyBelow(key, renames));
        // An order on columns that the operator computes is not found below, and so is not given.
        const available = this.idsOf(below.cheapest);
        const found = keys.every(({ column }) => available.has(column.id)) ? below.ordered(keys, part) : undefined;
        return found && build(found, share);
      },
      remote: below.remote,
    });
    const spreads = ships
      ? (input.spreads ?? []).map((spread) => ({ ...spread, local: wrap(spread.local, spread.sites) }))
      : [];
    const here = wrap(input, HERE);
    return this.topology.nodes.length > 1 ? this.topology.either(here, spreads) : { ...here, spreads };
  }

  #projected(input: Choices, columns: readonly Assignment[]): Choices {
    this.estimates.derive(columns);
    const ships = columns.every(({ value }) => canShip(this.env.catalog, value));
    const choices = this.over(input, ships, (plan) => this.project(plan, columns), columns);
    const renamed = (ids: readonly ColumnId[]) =>
      columns.flatMap(({ column, value }) => (value.kind === 'column' && ids.includes(value.id) ? column.id : []));
    const spreads = choices.spreads?.map((spread): Spread => ({ ...spread, keys: spread.keys?.map(renamed) }));
    const leading: Choices['leading'] = (key, count) => {
      const below = input.leading?.(keyBelow(key, columns), count);
      return below && this.project(below, columns);
    };
    return { ...choices, spreads, leading };
  }

  /** The cheapest of reading in order, sorting here, and merging sorts at the sites, when only `keep` rows will be read. */
  inOrder(choices: Choices, keys: readonly SortKey[], { keep, keepEach }: Kept = {}, share = HERE): Costed {
    const sort = (input: Costed, { count, scale }: Share) => {
      const { rows, cost } = input.estimate;
      const kept = Math.min(rows, (keep ?? rows) * count);
      const bytes = kept * (48 + this.estimates.bytesOf(outputOf(input)));
      const spilling = bytes / count > this.workMem ? bytes * COST.spillByte : 0;
      const sorting = rows * COST.makeRow + (rows + kept * Math.log2(2 + kept / count)) * COST.compare;
      const total = cost + (sorting + spilling) * scale + this.penalty('sort');
      return costed({ kind: 'sort', input, keys, keep, keepEach }, kept, total, total);
    };
    const atSites = ({ sites, local }: Spread) => this.topology.collect(sites, sort(local.cheapest, sites), keys);
    const spreads = choices.spreads?.filter(({ sites }) => this.topology.awayFrom(sites, this.node.name) > 0) ?? [];
    const { rows } = choices.cheapest.estimate;
    const part = partFor(keep ?? rows, choices.cheapest);
    const ordered = choices.ordered(keys, part);
    // Where an index gives the first keys' order, only its first rows need sorting.
    const leading =
      keep === undefined || keepEach || ordered
        ? []
        : keys.map((key, i) =>
            i === 0 ? choices.leading?.(key, keep) : leadingRows(this, choices, keys.slice(0, i), keep, false),
          );
    const sorted = [...leading, choices.cheapest].map((input) => input && sort(input, share));
    const best = cheapestOf([ordered, ...spreads.map(atSites), ...sorted], part) as Costed;
    return best.estimate.rows === rows ? best : { ...best, estimate: { ...best.estimate, rows } };
  }

  #limit(plan: PlanOf<'limit'>): Costed {
    const choices = this.choices(plan.input);
    const all = choices.cheapest.estimate.rows;
    const countOf = (expr: Expr | undefined, absent: number) =>
      expr && expr.kind !== 'const' ? Math.min(all / 10, UNKNOWN_ROWS) : Number(expr?.value ?? absent);
    const rows = Math.max(1, Math.min(countOf(plan.count, Infinity), all));
    const read = rows + Math.max(0, countOf(plan.offset, 0));
    const part = partFor(read, choices.cheapest);
    const input = cheapestOf([choices.cheapest, part < 1 ? choices.ordered([], part) : undefined], part) as Costed;
    const count = rowsReadBy(plan);
    const limited = { ...plan, input: count ? limitedAtSites(this, input, { count }) : input };
    return costed(limited, rows, input.estimate.startup, costOfFirst(input, read));
  }

  #with(plan: PlanOf<'with'>): Costed {
    let before = 0;
    const queries = plan.queries.map((query) => {
      const { cheapest } = this.choices(query.plan);
      this.#queryRows.set(query.id, cheapest.estimate.rows);
      before += cheapest.estimate.cost;
      return { ...query, plan: cheapest };
    });
    const input = this.choices(plan.input).cheapest;
    const { rows, startup, cost } = input.estimate;
    return costed({ ...plan, queries, input }, rows, before + startup, before + cost);
  }

  /** For operators with no choice to make. */
  #asItStands(plan: Plan): Costed {
    let [rows, cost] = [0, 0];
    if (plan.kind === 'recursive') this.#queryRows.set(plan.id, RECURSION_ROWS);
    const planned = mapPlan(plan, (input) => {
      const { cheapest } = this.choices(input);
      rows += cheapest.estimate.rows;
      cost += cheapest.estimate.cost;
      return cheapest;
    });
    if (plan.kind === 'recursive') [rows, cost] = [rows * RECURSION_ROWS, cost * RECURSION_ROWS];
    rows ||= this.#leafRows(plan);
    if (plan.kind !== 'modify') this.estimates.declare(outputOf(plan), rows);
    return costed(planned, rows, 0, cost + rows * (plan.kind === 'scan' ? COST.scanRow : COST.makeRow));
  }

  #leafRows(plan: Plan): number {
    if (plan.kind === 'values') return Math.max(1, plan.rows.length);
    if (plan.kind === 'cteScan') return this.#queryRows.get(plan.id) ?? UNKNOWN_ROWS;
    const call = plan.kind === 'functionScan' ? plan.calls[0]?.call : undefined;
    if (call?.kind === 'call' && call.fn.startsWith('generate_series(')) {
      const [from = 0, to = Number.NaN, step = 1] = call.args.map((arg) =>
        arg.kind === 'const' && typeof arg.value === 'number' ? arg.value : Number.NaN,
      );
      if (Number.isFinite((to - from) / step)) return Math.max(1, (to - from) / step + 1);
    }
    if (call?.kind === 'call' && call.fn.startsWith('unnest(') && call.args[0])
      return this.estimates.elementsOf(call.args[0]);
    const relation = plan.kind === 'scan' ? this.env.catalog.find(plan.relation) : undefined;
    return relation?.kind === 'foreignTable' ? relation.estimatedRows : UNKNOWN_ROWS;
  }

  #asTableRead(plan: Plan): TableRead | undefined {
    const filtered = plan.kind === 'project' && plan.columns.every(passesThrough) ? plan.input : plan;
    const scan = filtered.kind === 'filter' ? filtered.input : filtered;
    const table = scan.kind === 'scan' ? this.env.catalog.find(scan.relation) : undefined;
    if (scan.kind !== 'scan' || table?.kind !== 'table') return undefined;
    const output = outputOf(plan);
    if (plan !== filtered && !output.every(({ id }) => scan.columns.some(({ column }) => column.id === id)))
      return undefined;
    return { table, scan, conjuncts: filtered.kind === 'filter' ? filtered.conjuncts : [], output };
  }

  #optimizeSubqueries(plan: Plan): Plan {
    return mapInputsAndSubqueries(
      plan,
      (input) => this.#optimizeSubqueries(input),
      (subquery) => this.optimize(subquery.plan, subquery.columns),
    );
  }
}

/** A key on a column that a projection only renames, as one on its input. */
function keyBelow(key: SortKey, renames: readonly Assignment[]): SortKey {
  const { value } = renames.find(({ column }) => column.id === key.column.id) ?? {};
  return value?.kind === 'column' ? { ...key, column: value } : key;
}

/** What the subqueries in some expressions cost over so many rows. One that reads no outer column runs once. */
function evaluating(expressions: readonly Expr[], rows: number, { scale }: Share): number {
  let cost = 0;
  const add = (part: Expr) => {
    if (part.kind === 'subquery')
      cost += (part.plan.estimate?.cost ?? 0) * (outerColumnsOf(part.plan).size > 0 ? rows * scale : 1);
    return false;
  };
  for (const expr of expressions) someExpr(expr, add);
  return cost;
}
