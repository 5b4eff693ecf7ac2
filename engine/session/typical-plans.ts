// A range or a skewed column can make the plan for unknown values costly, and yet the statement quick. Planning it
// each time would then be most of its work. So a plan that was chosen with some values in mind, but still takes them as
// parameters, is kept for all values that are estimated to select about as many rows.
import type { Row } from '../../catalog/types/type.ts';
import type { BoundStatement } from '../sql/statement.ts';
import { QueryPlan } from './query-plan.ts';
import type { Statement } from './statement.ts';

const MAX_PLANS = 4;
/** Estimates are alike within this factor, or if both are below so many rows. */
const ALIKE = { factor: 3, rows: 20 };
/** In the units of plan costs. */
const PLANNING_COST = 500;

interface Typical {
  plan: QueryPlan;
  /** What each of its conditions on parameters was estimated to select. */
  readonly rows: readonly number[];
}

const areAlike = (a: number, b: number): boolean =>
  Math.max(a, b) <= ALIKE.factor * Math.max(Math.min(a, b), ALIKE.rows);

export class TypicalPlans {
  #kept: readonly Typical[] = [];
  #misses = 0;
  /** Doubles, so that a statement whose plans cannot be shared soon stops paying for the attempts. */
  #nextAttempt = 2;

  constructor(private readonly bound: BoundStatement) {}

  find(statement: Statement, params: Row): QueryPlan | undefined {
    const found = this.#kept.find(({ plan, rows }) =>
      plan.planner.estimates.rowsSelectedBy(params).every((count, i) => areAlike(count, rows[i] as number)),
    );
    if (!found) return undefined;
    const { planner } = found.plan;
    const fitted = found.plan.isCurrent() ? found.plan.fittedTo(statement) : undefined;
    if (fitted?.planner === planner) {
      found.plan = fitted;
      return fitted;
    }
    this.#kept = [];
    this.#nextAttempt = this.#misses;
    return undefined;
  }

  /** `own` is the plan that was made for these values alone, which may have gained by knowing them. */
  learn(statement: Statement, params: Row, own: QueryPlan): void {
    if (own.isHeavy || own.needsCare || ++this.#misses < this.#nextAttempt) return;
    this.#nextAttempt = 2 * this.#misses;
    const plan = new QueryPlan(statement, statement.node, this.bound, { likely: params });
    if (plan.isHeavy || plan.physical.estimate.cost > own.physical.estimate.cost + PLANNING_COST) return;
    const rows = plan.planner.estimates.rowsSelectedBy(params);
    this.#kept = [{ plan, rows }, ...this.#kept.slice(0, MAX_PLANS - 1)];
  }
}
