// Where a join runs: here, where one input lies, where both do, or on nodes that hold neither.
import type { ColumnId, ColumnRef } from '../algebra/expression.ts';
import { passThrough } from '../algebra/plan.ts';
import { aggregateChoices } from './aggregation.ts';
import { type Choices, type Costed, canShip, cheapestOf, isEnabled } from './cost.ts';
import { areAligned, colocated, exchanged, replica, routeAlike } from './exchanges.ts';
import { joinMethods } from './join-methods.ts';
import { flipped, type JoinSpec } from './join-spec.ts';
import type { Planner } from './planner.ts';
import type { Sites, Spread } from './sites.ts';

/** Of the spreads of one result, only the cheapest few are worth building on. */
const MAX_SPREADS = 3;

const costOf = ({ local }: Spread): number => local.cheapest.estimate.cost;

/** The cheapest for each way of dividing the rows. */
export function bestSpreads(spreads: readonly Spread[]): Spread[] {
  const best = new Map<string, Spread>();
  for (const spread of spreads.toSorted((a, b) => costOf(a) - costOf(b))) {
    const name = `${spread.sites.nodes} ${spread.keys?.map((ids) => Math.min(...ids))}`;
    if (!best.has(name) && best.size < MAX_SPREADS) best.set(name, spread);
  }
  return [...best.values()];
}

/** A semi or anti join's right side is worth grouping before it is shipped, if each key comes so many times. */
const MIN_DUPLICATES = 4;

export function joinChoices(planner: Planner, spec: JoinSpec, left: Choices, right: Choices): Choices {
  const asGiven = placed(planner, spec, left, right);
  const distinct = right.remote && (spec.type === 'semi' || spec.type === 'anti') && distinctKeys(planner, spec, right);
  if (!distinct || distinct.cheapest.estimate.rows * MIN_DUPLICATES > right.cheapest.estimate.rows) return asGiven;
  const grouped = placed(planner, spec, left, distinct);
  return grouped.cheapest.estimate.cost < asGiven.cheapest.estimate.cost ? grouped : asGiven;
}

/** The right side's keys, each once, if the join reads nothing else of it. */
function distinctKeys(planner: Planner, { keys, conjuncts }: JoinSpec, right: Choices): Choices | undefined {
  if (keys.length === 0 || keys.length < conjuncts.length || !keys.every((key) => key.right.kind === 'column'))
    return undefined;
  const columns = new Map(keys.map((key) => [(key.right as ColumnRef).id, key.right as ColumnRef]));
  const groups = [...columns.values()].map(passThrough);
  return aggregateChoices(planner, { kind: 'aggregate', input: right.cheapest, groups, aggregates: [] }, right);
}

function placed(planner: Planner, spec: JoinSpec, left: Choices, right: Choices): Choices {
  const spreads = spreadsOf(planner, spec, left, right);
  const [first, ...others] = spreads;
  const { topology } = planner;
  if (first && !isEnabled(planner.env, 'local_join'))
    return { ...topology.either(topology.collected(first), others), spreads };
  const direct = topology.either(joinMethods(planner, spec, left, right), spreads);
  const inverted = semiAsInner(planner, spec, left, right, direct.cheapest);
  return inverted && cheapestOf([direct.cheapest, inverted]) === inverted ? { ...direct, cheapest: inverted } : direct;
}

/** With its duplicates gone, the right side of a semi join can drive lookups into the left. */
function semiAsInner(planner: Planner, spec: JoinSpec, left: Choices, right: Choices, rival: Costed) {
  if (spec.type !== 'semi' || !left.restricted || right.cheapest.estimate.cost > rival.estimate.cost / 2)
    return undefined;
  const distinct = distinctKeys(planner, spec, right);
  return distinct && joinMethods(planner, { ...spec, type: 'inner' }, left, distinct).cheapest;
}

function spreadsOf(planner: Planner, spec: JoinSpec, left: Choices, right: Choices): Spread[] {
  if (!planner.distributes || spec.lateral || !(left.spreads?.length || right.spreads?.length)) return [];
  if (!spec.conjuncts.every((conjunct) => canShip(planner.env.catalog, conjunct))) return [];
  const found: Spread[] = [];
  for (const host of left.spreads ?? []) found.push(...atSitesOf(planner, spec, host, right, false));
  for (const host of right.spreads ?? []) found.push(...atSitesOf(planner, spec, host, left, true));
  found.push(...onWorkers(planner, spec, left, right));
  return bestSpreads(found);
}

/** The guest's columns that the join equates with the host's distribution columns. `keys` have the host on the left. */
function partnersOf({ keys }: JoinSpec, host: Spread): ColumnRef[][] | undefined {
  const partners = host.keys?.map((ids, i) =>
    keys.flatMap(({ left, right }) =>
      left.kind === 'column' &&
      ids.includes(left.id) &&
      right.kind === 'column' &&
      routeAlike(right.type, host.sites.types[i])
        ? right
        : [],
    ),
  );
  return partners?.every((columns) => columns.length > 0) ? partners : undefined;
}

/** The source that an exchange would best read a result from. */
function sourceOf({ spreads = [], cheapest }: Choices): Spread | Costed {
  const [best] = spreads;
  return best && costOf(best) <= cheapest.estimate.cost && best.sites.distribution.kind !== 'replicated'
    ? best
    : cheapest;
}

/** The host input stays where it is, and the guest comes to it. */
function atSitesOf(planner: Planner, spec: JoinSpec, host: Spread, guest: Choices, hostIsRight: boolean): Spread[] {
  const { topology, env } = planner;
  const { sites } = host;
  const { type } = spec;
  if (sites.distribution.kind === 'replicated' || (sites.nodes.length === 1 && sites.nodes[0] === topology.here))
    return [];
  // An unmatched row of the guest must reach exactly one site: copies would each emit it, and a pruned site never runs.
  const keepsGuest = type === 'full' || (hostIsRight && type !== 'inner');
  if (keepsGuest && sites.pruned && sites.nodes.length > 1) return [];
  const partners = partnersOf(hostIsRight ? flipped(spec) : spec, host);
  const arrivals: Choices[] = [];
  const copy = guest.spreads?.find((spread) => spread.sites.distribution.kind === 'replicated');
  const mayExchange = !planner.repeats;
  if (sites.nodes.length === 1) {
    const at = sites.nodes[0];
    if (!isEnabled(env, 'colocated_join')) return [];
    for (const spread of guest.spreads ?? []) {
      const restricted: Choices['restricted'] = (conjuncts) => {
        const found = guest.restricted?.(conjuncts)?.spreads?.[0];
        return found && topology.collected(found, at);
      };
      arrivals.push({ ...topology.collected(spread, at), restricted });
    }
    if (arrivals.length === 0 && mayExchange) arrivals.push(exchanged(planner, guest.cheapest, sites));
  } else {
    const isBeside = ({ keys, sites: other }: Spread) =>
      partners && areAligned(sites, other) && keys?.every((ids, i) => partners[i]?.some(({ id }) => ids.includes(id)));
    const beside = isEnabled(env, 'colocated_join') ? guest.spreads?.find(isBeside) : undefined;
    if (sites.pruned && beside?.sites.operator.kind === 'gather') planner.feedback.ignore(beside.sites.operator.table);
    if (beside) arrivals.push(colocated(beside, guest));
    if (!beside && partners && mayExchange && !sites.pruned)
      arrivals.push(
        exchanged(
          planner,
          sourceOf(guest),
          sites,
          partners.map((columns) => columns[0] as ColumnRef),
        ),
      );
    if (!beside && !keepsGuest) {
      if (copy && sites.nodes.every((name) => copy.sites.nodes.includes(name)) && isEnabled(env, 'colocated_join'))
        arrivals.push(
          replica({ ...topology.collected(copy, copy.sites.nodes[0]), restricted: guest.restricted }, sites),
        );
      else if (mayExchange) arrivals.push(exchanged(planner, sourceOf(guest), sites));
    }
  }
  const keys = keysAfter(spec, host, partners, hostIsRight);
  return arrivals.map((arrival) => {
    const [left, right] = hostIsRight ? [arrival, host.local] : [host.local, arrival];
    return { sites, keys, local: joinMethods(planner, spec, left, right, sites) };
  });
}

/** A column tells where a row is unless the join may have made it NULL. */
function keysAfter({ type }: JoinSpec, host: Spread, partners: ColumnRef[][] | undefined, hostIsRight: boolean) {
  const theirs = (i: number): ColumnId[] => partners?.[i]?.map(({ id }) => id) ?? [];
  if (type === 'inner') return host.keys?.map((ids, i) => [...ids, ...theirs(i)]);
  return type === 'full' ? undefined : hostIsRight ? partners?.map((_, i) => theirs(i)) : host.keys;
}

/** Both inputs move: by key to all nodes, or whole to one node that has less to do than theirs and this one. */
function onWorkers(planner: Planner, spec: JoinSpec, left: Choices, right: Choices): Spread[] {
  const { topology } = planner;
  if (planner.repeats) return [];
  const found: Spread[] = [];
  const [a, b] = [left.spreads?.[0], right.spreads?.[0]];
  const idle = a && b && topology.idlerThan([topology.here, ...a.sites.nodes, ...b.sites.nodes]);
  if (a && b && idle) {
    const sites = topology.workers([idle]);
    found.push({
      sites,
      local: joinMethods(planner, spec, topology.collected(a, idle), topology.collected(b, idle), sites),
    });
  }
  const { estimates } = planner;
  const [key] = spec.keys
    .filter(
      (key) => key.left.kind === 'column' && key.right.kind === 'column' && routeAlike(key.left.type, key.right.type),
    )
    .sort((x, y) => estimates.distinct(y.left) - estimates.distinct(x.left));
  const nodes = topology.idleNodes();
  if (!key || nodes.length < 2) return found;
  const [leftKey, rightKey] = [key.left as ColumnRef, key.right as ColumnRef];
  const sites: Sites = topology.workers(nodes, [leftKey.type]);
  const local = joinMethods(
    planner,
    spec,
    exchanged(planner, sourceOf(left), sites, [leftKey]),
    exchanged(planner, sourceOf(right), sites, [rightKey]),
    sites,
  );
  const keys = spec.type === 'full' ? undefined : [spec.type === 'inner' ? [leftKey.id, rightKey.id] : [leftKey.id]];
  return [...found, { sites, local, keys }];
}
