// Where to aggregate: here, at each site and then here, or at sites that each take some of the groups.

import type { NodeName } from '../../catalog/schema/placement.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { type ColumnRef, constant, isNull, not } from '../algebra/expression.ts';
import { type Plan, type PlanOf, passThrough } from '../algebra/plan.ts';
import { idsOf, outputOf, partsOf, somePlan } from '../algebra/walk.ts';
import { canMerge } from '../executor/accumulators.ts';
import { type Choices, COST, type Costed, canShip, cheapestOf, costed, costOfFirst, unordered } from './cost.ts';
import { exchanged } from './exchanges.ts';
import type { Planner } from './planner.ts';
import { leadingRows, limitedAtSites } from './site-limits.ts';
import { HERE, type Share, type Sites, type Spread } from './sites.ts';

type Aggregate = PlanOf<'aggregate'>;

/** However many groups there are, their sizes take few values. */
const DISTINCT_COUNTS = 200;
/** With fewer sites, a further hop takes longer than hearing from them all. */
const MIN_MERGED_SITES = 8;

/** A LATERAL item's copy of an outer column may be made NULL by an outer join while the rest of that row stays. */
function copiesOuterColumn(plan: Plan): boolean {
  if (plan.kind !== 'project' && plan.kind !== 'aggregate') return false;
  const own = idsOf(outputOf(plan.input));
  return (plan.kind === 'project' ? plan.columns : plan.groups).some(
    ({ value }) => value.kind === 'column' && !own.has(value.id),
  );
}

export function aggregateChoices(planner: Planner, logical: Aggregate, source: Choices): Choices {
  const { estimates, topology, env } = planner;
  const keysDecide = !somePlan(logical.input, copiesOuterColumn);
  const plan = keysDecide ? { ...logical, groups: estimates.withDependents(logical.groups) } : logical;
  const inputRows = source.cheapest.estimate.rows;
  const groups = estimates.groups(
    plan.groups.map(({ value }) => value),
    inputRows,
  );
  estimates.derive(plan.groups);
  estimates.declare(
    plan.aggregates.map(({ column }) => column),
    groups,
    plan.aggregates.map(({ fn }) => (fn.startsWith('count(') ? Math.min(groups, DISTINCT_COUNTS) : undefined)),
  );
  const step = (fields: Partial<Aggregate>, input: Costed, rows: number, { scale, count }: Share): Costed => {
    const bytes = rows * (48 + estimates.bytesOf(outputOf(plan)));
    const spilling = bytes / count > planner.workMem ? 2 * bytes * COST.spillByte : 0;
    const perRow = (plan.groups.length > 0 ? COST.group : 0) + plan.aggregates.length * COST.evaluate;
    const cost = input.estimate.cost + (input.estimate.rows * perRow + rows * COST.hashBuild + spilling) * scale;
    return costed({ ...plan, ...fields, input }, rows, cost, cost);
  };
  const finish = {
    step: 'final',
    groups: plan.groups.map(({ column }) => passThrough(column)),
    ...(plan.step === 'partial' && ({ emitsStates: true } as const)),
  } as const;
  const merges = plan.aggregates.every((call) => canMerge(env.catalog, call));
  const here: (Costed | undefined)[] = [];
  const spreads: Spread[] = [];
  const ships = topology.nodes.length > 1 && partsOf(plan).expressions.every((expr) => canShip(env.catalog, expr));

  for (const spread of ships ? (source.spreads ?? []) : []) {
    const { sites, local } = spread;
    const keys = spread.keys?.map((ids) =>
      plan.groups.flatMap(({ column, value }) => (value.kind === 'column' && ids.includes(value.id) ? column.id : [])),
    );
    // With no groups there must be a row even when bounds rule out every fragment.
    const isWhole = sites.nodes.length === 1 || sites.distribution.kind === 'replicated';
    if (isWhole || keys?.every((ids) => ids.length > 0)) {
      spreads.push({ sites, keys, local: unordered(step({}, local.cheapest, groups, sites)) });
      continue;
    }
    // Each site meets only some of the groups, as in drawing with replacement.
    const partials = Math.max(groups, sites.count * groups * -Math.expm1(-inputRows / sites.count / groups));
    const partial = merges ? step({ step: 'partial' }, local.cheapest, partials, sites) : undefined;
    if (partial) here.push(step(finish, topology.collect(sites, partial), groups, HERE));
    const nodes = planner.distributes && !planner.repeats ? topology.idleNodes() : [];
    const mergers = partial && mergersFor(planner, sites, nodes);
    if (partial && mergers) {
      const states = step(
        { ...finish, emitsStates: true },
        topology.share(sites, partial, mergers),
        Math.min(partials, groups * mergers.count),
        mergers,
      );
      here.push(step(finish, topology.collect(mergers, states), groups, HERE));
    }
    const [key] = plan.groups.toSorted((a, b) => estimates.distinct(b.value) - estimates.distinct(a.value));
    if (!key || nodes.length < 2) continue;
    const workers = topology.workers(nodes, [key.column.type]);
    const finished = (fields: Partial<Aggregate>, from: Spread, by: ColumnRef) =>
      step(fields, exchanged(planner, from, workers, [by]).cheapest, groups, workers);
    const best = cheapestOf([
      partial && finished(finish, { sites, local: unordered(partial) }, key.column),
      key.value.kind === 'column' ? finished({}, spread, key.value) : undefined,
    ]);
    if (best) spreads.push({ sites: workers, keys: [[key.column.id]], local: unordered(best) });
  }
  const extremes = byExtremes(planner, plan, source);
  here.push(step({}, source.cheapest, groups, HERE), extremes && step({}, extremes, 1, HERE));
  const leading: Choices['leading'] = (key, count) => {
    const { value } = plan.groups.find(({ column }) => column.id === key.column.id) ?? {};
    const input = value?.kind === 'column' && leadingRows(planner, source, [{ ...key, column: value }], count, true);
    return input ? step({}, input, Math.max(1, (groups * input.estimate.rows) / inputRows), HERE) : undefined;
  };
  return { ...topology.either(unordered(cheapestOf(here) as Costed), spreads), leading };
}

/** The nodes that each merge the partial results of some fragments, so that none takes in more than √n of n. */
function mergersFor({ topology }: Planner, { operator, count }: Sites, idle: readonly NodeName[]): Sites | undefined {
  const others = idle.filter((name) => name !== topology.here);
  if (operator.kind !== 'gather' || Math.min(count, idle.length) < MIN_MERGED_SITES) return undefined;
  return topology.workers(others.slice(0, Math.ceil(Math.sqrt(count))));
}

/** If all that is asked for is the least or greatest of indexed columns, the first row in each order will do. */
function byExtremes(planner: Planner, { groups, aggregates }: Aggregate, source: Choices): Costed | undefined {
  if (groups.length > 0 || aggregates.length === 0) return undefined;
  const firsts: Costed[] = [];
  for (const {
    fn,
    args: [column],
    filter,
  } of aggregates) {
    const { schema, name } = planner.env.catalog.function(fn);
    if (schema !== 'pg_catalog' || (name !== 'min' && name !== 'max') || column?.kind !== 'column' || filter)
      return undefined;
    const inOrder = (nullsFirst: boolean) => source.ordered([{ column, descending: name === 'max', nullsFirst }]);
    const ordered = inOrder(false) ?? inOrder(true);
    if (!ordered) return undefined;
    const [count, conjuncts] = [constant(int8.oid, 1), [not(isNull(column))]];
    const input = planner.filter(limitedAtSites(planner, ordered, { count }, conjuncts), conjuncts);
    const cost = costOfFirst(input, 64);
    firsts.push(costed({ kind: 'limit', input, count }, 1, cost, cost));
  }
  if (firsts.length === 1) return firsts[0];
  const columns = [...new Map(aggregates.map(({ args: [arg] }) => [(arg as ColumnRef).id, arg as ColumnRef])).values()];
  const cost = firsts.reduce((sum, first) => sum + first.estimate.cost, 0);
  const union: Plan = {
    kind: 'setOperation',
    op: 'union',
    all: true,
    columns,
    inputs: firsts.map((plan) => ({ plan, columns })),
  };
  return costed(union, firsts.length, cost, cost);
}
