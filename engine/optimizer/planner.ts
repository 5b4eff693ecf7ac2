import type { Env } from '../../catalog/env.ts';
import { type ColumnRef, type Expr, mapArgs } from '../algebra/expression.ts';
import { type Assignment, type Plan, type PlanOf, passThrough, type SortKey } from '../algebra/plan.ts';
import { idsOf, mapPlan, outputOf, partsOf } from '../algebra/walk.ts';
import type { Node } from '../cluster/node.ts';
import { accumulatorOf } from '../executor/accumulators.ts';
import { foreignInOrder, pushToSources, shipJoinKeys } from '../sources/planning.ts';
import { type TableRead, tableChoices } from './access-paths.ts';
import { type Choices, COST, type Costed, canShip, cheapestOf, costed, costOfFirst, unordered } from './cost.ts';
import { Estimates } from './estimates.ts';
import { type JoinInput, joinChoices } from './join-methods.ts';
import { isReorderable, orderJoins } from './join-order.ts';
import { pruneColumns } from './prune-columns.ts';
import { rewrite } from './rewrite.ts';

/** For functions and the dictionary's tables, whose size is not known before they run. */
const UNKNOWN_ROWS = 200;

const passesThrough = ({ column, value }: Assignment): boolean => value.kind === 'column' && value.id === column.id;

/** Turns one statement's logical plan into a physical one: rewrite, then cost and place. */
export class Planner {
  readonly estimates: Estimates;

  constructor(
    readonly env: Env,
    readonly node: Node,
  ) {
    this.estimates = new Estimates(node);
  }

  /** The result has at least the columns in `output`. */
  optimize(plan: Plan, output: readonly ColumnRef[]): Costed {
    const logical = pushToSources(this.env, pruneColumns(rewrite(plan, this.env), idsOf(output)));
    return shipJoinKeys(this.env, this.choices(this.#optimizeSubqueries(logical)).cheapest);
  }

  choices(plan: Plan): JoinInput {
    const read = this.#asTableRead(plan);
    if (read) return { ...tableChoices(this, read), read };
    switch (plan.kind) {
      case 'foreign':
        if (plan.inputs.length > 0) return unordered(this.#asItStands(plan));
        return { cheapest: plan as Costed, ordered: (keys) => foreignInOrder(this.env, plan, keys) };
      case 'filter':
        return wrap(this.choices(plan.input), (input) => this.filter(input, plan.conjuncts));
      case 'project':
        return wrap(this.choices(plan.input), (input) => this.project(input, plan.columns));
      case 'join':
        if (isReorderable(plan)) return orderJoins(this, plan);
        return joinChoices(this, plan.type, this.choices(plan.left), this.choices(plan.right), plan.conjuncts);
      case 'aggregate':
        return unordered(this.#aggregate(plan, this.choices(plan.input).cheapest));
      case 'sort':
        return unordered(this.inOrder(this.choices(plan.input), plan.keys, plan.keep));
      case 'limit': {
        const input = this.choices(plan.input).cheapest;
        const count = plan.count?.kind === 'const' ? Number(plan.count.value ?? Infinity) : input.estimate.rows / 10;
        const rows = Math.max(1, Math.min(count, input.estimate.rows));
        return unordered(costed({ ...plan, input }, rows, input.estimate.startup, costOfFirst(input, rows)));
      }
      default:
        return unordered(this.#asItStands(plan));
    }
  }

  filter(
    input: Costed,
    conjuncts: readonly Expr[],
    rows = Math.max(1, input.estimate.rows * this.estimates.selectivity(conjuncts)),
  ): Costed {
    if (conjuncts.length === 0) return input;
    const { startup, cost, rows: read } = input.estimate;
    return costed({ kind: 'filter', input, conjuncts }, rows, startup, cost + read * COST.evaluate);
  }

  project(input: Costed, columns: readonly Assignment[]): Costed {
    return { kind: 'project', input, columns, estimate: input.estimate };
  }

  /** The cheaper of reading in order and sorting, when only `keep` rows will be read. */
  inOrder(choices: Choices, keys: readonly SortKey[], keep?: number): Costed {
    const input = choices.cheapest;
    const { rows, cost } = input.estimate;
    const total = cost + rows * Math.log2(2 + Math.min(rows, keep ?? rows)) * COST.compare;
    const sort = (below: Plan) => costed({ kind: 'sort', input: below, keys, keep }, rows, total, total);
    // Each fragment's node sorts its own rows, and the gather merges them.
    const sorted =
      input.kind === 'gather'
        ? costed({ ...input, input: sort(input.input), order: keys }, rows, total, total)
        : sort(input);
    return cheapestOf([choices.ordered(keys), sorted], keep) as Costed;
  }

  #aggregate(plan: PlanOf<'aggregate'>, input: Costed): Costed {
    const { catalog } = this.env;
    const rows = this.estimates.groups(
      plan.groups.map(({ value }) => value),
      input.estimate.rows,
    );
    const cost = input.estimate.cost + input.estimate.rows * COST.hashProbe;
    const at = (part: Plan) => costed(part, rows, cost, cost);
    if (
      input.kind !== 'gather' ||
      input.order.length > 0 ||
      !partsOf(plan).expressions.every((expr) => canShip(catalog, expr))
    )
      return at({ ...plan, input });
    if (input.fragments.length === 1) return at({ ...input, input: at({ ...plan, input: input.input }) });
    if (!plan.aggregates.every((call) => accumulatorOf(catalog, call).merge)) return at({ ...plan, input });
    const partial = at({ ...input, input: at({ ...plan, input: input.input, step: 'partial' }) });
    return at({ ...plan, input: partial, groups: plan.groups.map(({ column }) => passThrough(column)), step: 'final' });
  }

  /** For operators with no choice to make. */
  #asItStands(plan: Plan): Costed {
    let [rows, cost] = [0, 0];
    const planned = mapPlan(plan, (input) => {
      const { cheapest } = this.choices(input);
      rows += cheapest.estimate.rows;
      cost += cheapest.estimate.cost;
      return cheapest;
    });
    const relation = plan.kind === 'scan' ? this.env.catalog.find(plan.relation) : undefined;
    if (plan.kind === 'values') rows = plan.rows.length;
    else rows ||= relation?.kind === 'foreignTable' ? relation.estimatedRows : UNKNOWN_ROWS;
    return costed(planned, rows, 0, cost + rows * (plan.kind === 'scan' ? COST.scanRow : COST.evaluate));
  }

  #asTableRead(plan: Plan): TableRead | undefined {
    const filtered = plan.kind === 'project' && plan.columns.every(passesThrough) ? plan.input : plan;
    const scan = filtered.kind === 'filter' ? filtered.input : filtered;
    const table = scan.kind === 'scan' ? this.env.catalog.find(scan.relation) : undefined;
    if (scan.kind !== 'scan' || table?.kind !== 'table') return undefined;
    return { table, scan, conjuncts: filtered.kind === 'filter' ? filtered.conjuncts : [], output: outputOf(plan) };
  }

  #optimizeSubqueries(plan: Plan): Plan {
    const inExpression = (expr: Expr): Expr => {
      const mapped = mapArgs(expr, inExpression);
      return mapped.kind === 'subquery' ? { ...mapped, plan: this.optimize(mapped.plan, mapped.columns) } : mapped;
    };
    return mapPlan(plan, (input) => this.#optimizeSubqueries(input), inExpression);
  }
}

/** For an operator that preserves order. An order on columns that it computes is not found below, and so is not given. */
function wrap(input: Choices, build: (input: Costed) => Costed): Choices {
  const available = idsOf(outputOf(input.cheapest));
  return {
    cheapest: build(input.cheapest),
    ordered(keys) {
      const found = keys.every(({ column }) => available.has(column.id)) ? input.ordered(keys) : undefined;
      return found && build(found);
    },
  };
}
