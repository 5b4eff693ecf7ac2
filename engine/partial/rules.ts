// How each operator passes on what is known of its inputs, after "Partial Results in Database Systems" (Lang, Nehme,
// Robinson and Naughton, SIGMOD 2014). It reads the plan as it was bound, so no choice of the optimizer can show.

import { must } from '../../catalog/errors.ts';
import {
  type ColumnId,
  type ColumnRef,
  compare,
  conjunctsOf,
  type Expr,
  type Subquery,
} from '../algebra/expression.ts';
import type { AggregateCall, Assignment, Plan, PlanOf } from '../algebra/plan.ts';
import { columnsIn, idsOf, isLateral, outputOf, partsOf } from '../algebra/walk.ts';
import { canShip } from '../optimizer/cost.ts';
import { type AggregateTraits, aggregateDoubt, signsOfResult } from './aggregates.ts';
import {
  anyOf,
  type Belief,
  COMPLETE,
  CREDIBLE,
  type Doubt,
  doubtsOf,
  flipped,
  isDoubtful,
  UNKNOWN,
  worstOf,
} from './belief.ts';
import { ANY_SIGN, columnOf, either, equalTo, type Signs, signsOf, signsOfValue, type World } from './facts.ts';
import { allVacant, everywhere, type Gap, occupied, reachable, seenThrough, type Zone } from './zones.ts';

export type Model = 'query' | 'operator' | 'column' | 'partition';

export interface Situation extends World {
  readonly model: Model;
  gapsOf(scan: PlanOf<'scan'>): readonly Gap[];
  /** What the table's CHECK constraints say of its columns. */
  signsIn(scan: PlanOf<'scan'>): ReadonlyMap<ColumnId, Signs>;
  /** What the statements inside a function that users wrote have had to do without. */
  gapsIn(fn: string): readonly Gap[];
}

type Input = Readonly<{ plan: Plan; columns: readonly ColumnRef[] }>;

/**
 * Grouping sets pair each row with each set. A full join gives the empty set its one group even when there are no
 * rows. That group is in every answer, and no aggregate counts the padding, so the product alone says as much.
 */
function withoutPadding(plan: Plan): Plan {
  const join = plan.kind === 'filter' ? plan.input : undefined;
  const padsSets =
    join?.kind === 'join' &&
    join.type === 'full' &&
    join.right.kind === 'values' &&
    join.right.columns[0]?.name === 'grouping set';
  return padsSets && join.conjuncts.length === 0 ? { ...join, type: 'inner' } : plan;
}

/** The analysis of one query level. `outer` are the columns of enclosing ones. */
export class Rules {
  constructor(
    private readonly situation: Situation,
    private readonly outer: ReadonlyMap<ColumnId, Doubt> = new Map(),
    private readonly named = new Map<number, Belief & { columns: readonly ColumnRef[] }>(),
  ) {}

  of(plan: Plan): Belief {
    const belief = this.#apply(plan);
    const { zones, facts, doubts } = belief;
    const output = outputOf(plan);
    // If no shown row lies in a zone, all are exact. A doubt that comes from an enclosing query has its zones there.
    if (zones.length > 0 && allVacant(zones, facts) && ![...this.outer.values()].some(isDoubtful))
      return { ...belief, rows: { tooLow: true, tooHigh: false }, doubts: new Map(), misordered: false };
    // The operator model does not tell one column from another.
    if (this.situation.model === 'operator' && output.some(({ id }) => doubts.has(id)))
      return { ...belief, doubts: new Map(output.map(({ id }) => [id, UNKNOWN])) };
    return belief;
  }

  #apply(plan: Plan): Belief {
    switch (plan.kind) {
      case 'scan':
        return this.#scan(plan);
      case 'filter':
        return this.#filter(this.of(plan.input), outputOf(plan.input), plan.conjuncts);
      case 'project':
        return this.#project(this.of(plan.input), outputOf(plan.input), plan.columns);
      case 'join':
        return this.#join(plan);
      case 'aggregate':
        return this.#aggregate(plan);
      case 'sort': {
        const input = this.of(plan.input);
        return {
          ...input,
          misordered: input.misordered || plan.keys.some(({ column }) => input.doubts.has(column.id)),
        };
      }
      case 'limit':
        return this.#limit(plan);
      case 'window':
        return this.#window(plan);
      case 'setOperation':
        return this.#setOperation(plan);
      case 'with':
        for (const query of plan.queries) this.#define(query.id, query);
        return this.of(plan.input);
      case 'cteScan': {
        const query = this.named.get(plan.id);
        return query ? this.#renamed(query, query.columns, plan.columns) : this.#weakest(plan, []);
      }
      case 'recursive':
        return this.#recursive(plan);
      case 'values': {
        const zones: Zone[] = [];
        const cells = plan.rows.map((row) => row.map((cell) => this.#doubt(cell, COMPLETE, [], zones)));
        return {
          ...COMPLETE,
          zones,
          doubts: doubtsOf(plan.columns.map(({ id }, i) => [id, worstOf(cells.map((row) => must(row[i])))])),
        };
      }
      default: {
        const { inputs, expressions } = partsOf(plan);
        const beliefs = inputs.map((input) => this.of(input));
        const zones = beliefs.flatMap((belief) => belief.zones);
        const doubts = expressions.map((expr) => this.#doubt(expr, COMPLETE, [], zones));
        const isSure =
          beliefs.every(({ rows, doubts }) => !isDoubtful(rows) && doubts.size === 0) && !doubts.some(isDoubtful);
        return isSure ? COMPLETE : this.#weakest(plan, zones);
      }
    }
  }

  /** Where no rule applies. */
  #weakest(plan: Plan, zones: readonly Zone[]): Belief {
    return {
      ...COMPLETE,
      rows: UNKNOWN,
      doubts: new Map(outputOf(plan).map(({ id }) => [id, UNKNOWN])),
      zones: zones.map(everywhere),
    };
  }

  #scan(plan: PlanOf<'scan'>): Belief {
    const zones = this.situation.gapsOf(plan).map((gap): Zone => {
      const { within } = gap;
      const columns = within?.columns.flatMap(
        (wanted) => plan.columns.find(({ number }) => number === wanted)?.column.id ?? [],
      );
      const isPlaced = this.situation.model === 'partition' && within && columns?.length === within.columns.length;
      return isPlaced ? { gap, on: { extent: within.extent, columns }, vacant: within.alone } : { gap, vacant: false };
    });
    return {
      ...COMPLETE,
      rows: { tooLow: zones.length > 0, tooHigh: false },
      zones,
      signs: this.situation.signsIn(plan),
    };
  }

  /** For a level below this one, which sees `columns` of `row`. */
  #below(row: Belief, columns: readonly ColumnRef[]): Rules {
    const visible = columns.map(({ id }) => [id, row.doubts.get(id) ?? CREDIBLE] as const);
    return new Rules(this.situation, new Map([...this.outer, ...visible]), this.named);
  }

  /** The zones, on `columns` or on those of enclosing queries. */
  #onto({ zones, facts }: Pick<Belief, 'zones' | 'facts'>, columns: readonly ColumnRef[]): Zone[] {
    return seenThrough(zones, facts, [...idsOf(columns), ...this.outer.keys()]);
  }

  /** Adds to `zones` those that its subqueries and functions bring. */
  #doubt(expr: Expr, row: Belief, columns: readonly ColumnRef[], zones: Zone[]): Doubt {
    if (expr.kind === 'column') return row.doubts.get(expr.id) ?? this.outer.get(expr.id) ?? CREDIBLE;
    if (expr.kind === 'subquery') return this.#subquery(expr, row, columns, zones);
    if (expr.kind === 'let') {
      const value = this.#doubt(expr.args[0], row, columns, zones);
      const inner = { ...row, doubts: doubtsOf([...row.doubts, [expr.column.id, value]]) };
      const own: Zone[] = [];
      const doubt = this.#doubt(expr.args[1], inner, [...columns, expr.column], own);
      zones.push(...this.#onto({ zones: own, facts: [compare('=', expr.column, expr.args[0])] }, columns));
      return doubt;
    }
    const args = 'args' in expr ? expr.args.map((arg) => this.#doubt(arg, row, columns, zones)) : [];
    const gaps = expr.kind === 'call' ? this.situation.gapsIn(expr.fn) : [];
    zones.push(...gaps.map((gap) => ({ gap, vacant: false })));
    if (gaps.length > 0) return UNKNOWN;
    if (expr.kind === 'and' || expr.kind === 'or') return worstOf(args);
    if (expr.kind === 'not') return flipped(worstOf(args));
    if (expr.kind === 'coalesce' && this.#risesFromZero(expr.args, row, args)) return worstOf(args);
    const isNumber = ({ type }: Expr) => this.situation.catalog.type(type).category === 'N';
    return expr.kind === 'cast' && isNumber(expr) && isNumber(expr.args[0]) ? worstOf(args) : anyOf(args);
  }

  /** `coalesce(total, 0)`, for a total that can only grow. */
  #risesFromZero([total, otherwise, more]: readonly Expr[], row: Belief, [doubt]: readonly Doubt[]): boolean {
    if (!total || !otherwise || more || !doubt?.tooLow || doubt.tooHigh || doubt.vanishes) return false;
    return (
      !this.#signs(row, total).negative && columnsIn(otherwise).size === 0 && !this.#signs(row, otherwise).positive
    );
  }

  #subquery(
    { mode, plan, columns: results, args }: Subquery,
    row: Belief,
    columns: readonly ColumnRef[],
    zones: Zone[],
  ): Doubt {
    // The binder's own limit only saves reading rows that could not change the result.
    const whole = mode !== 'any' && plan.kind === 'limit' ? plan.input : plan;
    const below = this.#below(row, columns);
    const rows = below.of(whole);
    const test = args[0] ? below.#doubt(args[0], rows, results, zones) : CREDIBLE;
    // A NULL on either side of the test also changes the result, so the test narrows no zone.
    zones.push(...this.#onto(rows, columns).map(occupied));
    if (mode !== 'scalar') return worstOf([rows.rows, test]);
    return isDoubtful(rows.rows) ? UNKNOWN : (rows.doubts.get(must(results[0]).id) ?? CREDIBLE);
  }

  #factsIn(conjuncts: readonly Expr[]): Expr[] {
    return conjuncts.flatMap(conjunctsOf).filter((conjunct) => canShip(this.situation.catalog, conjunct));
  }

  #filter(input: Belief, columns: readonly ColumnRef[], conjuncts: readonly Expr[]): Belief {
    const zones = [...input.zones];
    const verdicts = conjuncts.map((conjunct) => this.#doubt(conjunct, input, columns, zones));
    const facts = [...input.facts, ...this.#factsIn(conjuncts)];
    return {
      ...input,
      rows: worstOf([input.rows, ...verdicts]),
      zones: reachable(this.situation, zones, facts),
      facts,
    };
  }

  #project(input: Belief, columns: readonly ColumnRef[], assignments: readonly Assignment[]): Belief {
    const brought: Zone[] = [];
    const doubts = doubtsOf(
      assignments.map(({ column, value }) => [column.id, this.#doubt(value, input, columns, brought)]),
    );
    const copies = assignments.filter(({ column, value }) => (columnOf(value) ?? column.id) !== column.id);
    const signs = new Map(assignments.map(({ column, value }) => [column.id, this.#signs(input, value)]));
    const facts = [...input.facts, ...copies.map(({ column, value }) => compare('=', column, value))];
    return {
      ...input,
      doubts,
      signs,
      facts,
      zones: [...input.zones, ...reachable(this.situation, brought, input.facts)],
    };
  }

  #signs({ facts, signs }: Belief, expr: Expr): Signs {
    const isNumber = this.situation.catalog.type(expr.type).category === 'N';
    return isNumber && canShip(this.situation.catalog, expr) ? signsOf(this.situation, facts, signs, expr) : ANY_SIGN;
  }

  #join(plan: PlanOf<'join'>): Belief {
    const [leftColumns, rightColumns] = [outputOf(plan.left), outputOf(plan.right)];
    const left = this.of(plan.left);
    const right = this.#below(isLateral(plan.left, plan.right) ? left : COMPLETE, leftColumns).of(plan.right);
    const product: Belief = {
      rows: worstOf([left.rows, right.rows]),
      doubts: new Map([...left.doubts, ...right.doubts]),
      misordered: left.misordered || right.misordered,
      zones: [...left.zones, ...right.zones],
      facts: [...left.facts, ...right.facts],
      signs: new Map([...left.signs, ...right.signs]),
    };
    const both = [...leftColumns, ...rightColumns];
    if (plan.type === 'inner') return this.#filter(product, both, plan.conjuncts);
    /** How the matches of one side's rows can be wrong, and for which of its rows. */
    const matchesIn = (other: Belief, columns: readonly ColumnRef[]) => {
      const matches = this.#filter({ ...product, rows: other.rows, zones: other.zones }, both, plan.conjuncts);
      return { rows: matches.rows, zones: this.#onto(matches, columns).map(occupied) };
    };
    const ofLeft = matchesIn(right, leftColumns);
    if (plan.type === 'semi' || plan.type === 'anti') {
      const rows = worstOf([left.rows, plan.type === 'semi' ? ofLeft.rows : flipped(ofLeft.rows)]);
      return { ...left, rows, zones: [...left.zones, ...ofLeft.zones] };
    }
    // A lost match both removes a true row and invents one padded with NULL.
    if (plan.type === 'left')
      return {
        ...product,
        rows: worstOf([left.rows, anyOf([ofLeft.rows])]),
        facts: left.facts,
        zones: [...left.zones, ...ofLeft.zones],
      };
    const ofRight = matchesIn(left, rightColumns);
    const own = [...this.#onto(left, leftColumns), ...this.#onto(right, rightColumns)].map(occupied);
    return {
      ...product,
      rows: anyOf([ofLeft.rows, ofRight.rows]),
      facts: [],
      zones: [...own, ...ofLeft.zones, ...ofRight.zones],
    };
  }

  #aggregate(plan: PlanOf<'aggregate'>): Belief {
    const columns = outputOf(plan.input);
    const input = this.of(withoutPadding(plan.input));
    const keyed = this.#project(input, columns, plan.groups);
    const brought: Zone[] = [];
    const results = plan.aggregates.map((call) => {
      const doubt = (expr: Expr) => this.#doubt(expr, input, columns, brought);
      const argument = worstOf(call.args.map(doubt));
      const others = [...(call.filter ? [call.filter] : []), ...call.order.map(({ value }) => value)].map(doubt);
      const isUnsure = others.some(isDoubtful) || keyed.doubts.size > 0;
      return [
        call.column.id,
        isUnsure ? UNKNOWN : aggregateDoubt(this.#traitsOf(call, input), input, argument),
      ] as const;
    });
    const signs = new Map(plan.aggregates.map((call) => [call.column.id, signsOfResult(this.#traitsOf(call, input))]));
    const keys = plan.groups.map(({ column }) => column);
    const zones = this.#onto(
      { facts: keyed.facts, zones: [...keyed.zones, ...reachable(this.situation, brought, input.facts)] },
      keys,
    );
    const doubts = doubtsOf([...keyed.doubts, ...results]);
    if (keys.length === 0) return { ...COMPLETE, doubts, signs, zones: zones.map(occupied) };
    return {
      ...keyed,
      rows: keyed.doubts.size > 0 ? UNKNOWN : input.rows,
      doubts,
      zones,
      signs: new Map([...keyed.signs, ...signs]),
    };
  }

  #traitsOf({ fn, args: [arg], distinct }: AggregateCall, input: Belief): AggregateTraits {
    const { name, schema } = this.situation.catalog.function(fn);
    const [signs, differing] = arg ? [this.#signs(input, arg), this.#signsInZones(input, arg)] : [ANY_SIGN, ANY_SIGN];
    return { name: schema === 'pg_catalog' ? name : '', distinct, signs, differing };
  }

  /** The bounds of a missing fragment give the sign of the values that it holds. */
  #signsInZones({ zones, facts }: Belief, expr: Expr): Signs {
    const same = equalTo(facts, columnOf(expr) ?? -1);
    const signsIn = ({ on }: Zone): Signs => {
      const range = on && same.has(must(on.columns[0])) ? on.extent.range : undefined;
      return {
        negative: signsOfValue(range?.lower, expr.type).negative,
        positive: signsOfValue(range?.upper, expr.type).positive,
      };
    };
    return zones.length > 0 && ![...this.outer.values()].some(isDoubtful) ? either(zones.map(signsIn)) : ANY_SIGN;
  }

  /** Other rows move into the first so many, whichever way the input is wrong. */
  #limit(plan: PlanOf<'limit'>): Belief {
    const input = this.of(plan.input);
    const zones = [...input.zones];
    const counts = partsOf(plan).expressions.map((expr) => this.#doubt(expr, COMPLETE, [], zones));
    const rows = input.misordered ? UNKNOWN : anyOf([input.rows, ...counts]);
    return { ...input, rows, zones: isDoubtful(rows) ? this.#onto({ ...input, zones }, []).map(occupied) : zones };
  }

  /** A result is credible only if its whole partition is. */
  #window(plan: PlanOf<'window'>): Belief {
    const input = this.of(plan.input);
    const zones = [...input.zones];
    const read = partsOf(plan).expressions.map((expr) => this.#doubt(expr, input, outputOf(plan.input), zones));
    const doubt = input.misordered ? UNKNOWN : anyOf([input.rows, ...read]);
    const doubts = doubtsOf([...input.doubts, ...plan.calls.map(({ column }) => [column.id, doubt] as const)]);
    return {
      ...input,
      doubts,
      zones: isDoubtful(doubt)
        ? this.#onto(
            { ...input, zones },
            plan.partition.filter((key) => key.kind === 'column'),
          )
        : zones,
    };
  }

  #renamed(belief: Belief, from: readonly ColumnRef[], to: readonly ColumnRef[]): Belief {
    const newId = (id: ColumnId) => to[from.findIndex((column) => column.id === id)]?.id ?? id;
    const zones = this.#onto(belief, from).map((zone) => ({
      ...zone,
      on: zone.on && { ...zone.on, columns: zone.on.columns.map(newId) },
    }));
    const doubts = doubtsOf(to.map(({ id }, i) => [id, belief.doubts.get(must(from[i]).id) ?? CREDIBLE]));
    const signs = new Map(to.map(({ id }, i) => [id, this.#signs(belief, must(from[i]))]));
    return { ...belief, zones, doubts, signs, facts: [] };
  }

  #define(id: number, { plan, columns }: Input): void {
    this.named.set(id, { ...this.of(plan), columns });
  }

  #union(parts: readonly Belief[], columns: readonly ColumnRef[]): Belief {
    return {
      rows: worstOf(parts.map(({ rows }) => rows)),
      doubts: doubtsOf(columns.map(({ id }) => [id, worstOf(parts.map(({ doubts }) => doubts.get(id) ?? CREDIBLE))])),
      misordered: parts.some(({ misordered }) => misordered),
      zones: parts.flatMap(({ zones }) => zones.map(occupied)),
      facts: [],
      signs: new Map(columns.map(({ id }) => [id, either(parts.map(({ signs }) => signs.get(id) ?? ANY_SIGN))])),
    };
  }

  #setOperation({ op, inputs, columns }: PlanOf<'setOperation'>): Belief {
    const parts = inputs.map((input) => this.#renamed(this.of(input.plan), input.columns, columns));
    const union = this.#union(parts, columns);
    if (op === 'union') return union;
    if (union.doubts.size > 0)
      return { ...union, rows: UNKNOWN, doubts: new Map([...union.doubts.keys()].map((id) => [id, UNKNOWN])) };
    // A row that is missing on the right leaves one too many.
    return op === 'intersect'
      ? union
      : { ...union, rows: worstOf(parts.map(({ rows }, i) => (i === 0 ? rows : flipped(rows)))) };
  }

  /** Doubts only grow, so repeating the step comes to rest. */
  #recursive({ id, distinct, columns, inputs: [first, step] }: PlanOf<'recursive'>): Belief {
    const of = (input: Input) => this.#renamed(this.of(input.plan), input.columns, columns);
    const summary = ({ rows, doubts, misordered }: Belief) => JSON.stringify([rows, [...doubts], misordered]);
    const start = of(must(first));
    for (let belief: Belief = { ...start, zones: start.zones.map(everywhere), signs: new Map() }; ; ) {
      this.named.set(id, { ...belief, columns });
      const union = this.#union([belief, of(must(step))], columns);
      const zones = [...new Set(union.zones.map(({ gap }) => gap))].map((gap) => ({ gap, vacant: false }));
      const next = { ...union, zones, rows: distinct && union.doubts.size > 0 ? UNKNOWN : union.rows };
      if (summary(next) === summary(belief)) return next;
      belief = next;
    }
  }
}
