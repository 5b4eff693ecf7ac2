// The ways to bring an input to sites where it does not lie.
import { isIntegerType } from '../../catalog/types/integer.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import { type ColumnRef, sameExpr } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { newPartId } from '../executor/measure.ts';
import { type Choices, COST, type Costed, costed, unordered } from './cost.ts';
import type { Planner } from './planner.ts';
import type { Sites, Spread } from './sites.ts';

/** Equal values of the two have equal keys, and so hash and compare alike. */
export const routeAlike = (a: TypeId | undefined, b: TypeId | undefined): boolean =>
  a === b || (a !== undefined && b !== undefined && isIntegerType(a) && isIntegerType(b));

/** Whether equal keys lie at the same position of both, and each position on one node. */
export function areAligned(a: Sites, b: Sites): boolean {
  const rule = ({ distribution }: Sites) => ('bounds' in distribution ? distribution.bounds : []);
  return (
    a.distribution.kind === b.distribution.kind &&
    `${a.nodes}` === `${b.nodes}` &&
    sameExpr(rule(a), rule(b)) &&
    a.types.length === b.types.length &&
    a.types.every((type, i) => routeAlike(type, b.types[i]))
  );
}

/** For a site at the same position of aligned sites. */
export function colocated({ sites: { operator }, local }: Spread, source?: Choices): Choices {
  if (operator.kind === 'dispatch') return local;
  const beside = (input: Costed): Costed => ({
    ...operator,
    input,
    order: [],
    colocated: true,
    estimate: input.estimate,
  });
  return {
    cheapest: beside(local.cheapest),
    ordered(keys, part) {
      const input = local.ordered(keys, part);
      return input && beside(input);
    },
    restricted(conjuncts) {
      const found = source?.restricted?.(conjuncts)?.spreads?.[0];
      const isSame = found?.sites.operator.kind === 'gather' && found.sites.operator.fragments === operator.fragments;
      return isSame && source?.spreads?.length === 1 ? colocated(found) : undefined;
    },
  };
}

/** For a replicated table: each site reads the copy on its own node. */
export function replica(choices: Choices, to: Sites): Choices {
  const everySite = (plan: Costed) => {
    const { rows, startup, cost } = plan.estimate;
    return costed(plan, rows * to.count, startup, cost * to.count * to.scale);
  };
  return {
    cheapest: everySite(choices.cheapest),
    ordered(keys, part) {
      const found = choices.ordered(keys, part);
      return found && everySite(found);
    },
    restricted: (conjuncts) => {
      const found = choices.restricted?.(conjuncts);
      return found?.spreads?.[0]?.sites.distribution.kind === 'replicated' ? found : undefined;
    },
  };
}

/**
 * Every site gets all rows, or with `by` those whose values of these columns belong at its position. The rows come
 * straight from the sites of `from`, or if that is no spread, from the node that the statement runs on.
 */
export function exchanged(planner: Planner, from: Spread | Costed, to: Sites, by?: readonly ColumnRef[]): Choices {
  const { topology } = planner;
  const source = 'sites' in from ? from.local.cheapest : from;
  const senders = 'sites' in from ? from.sites : topology.workers([topology.here]);
  const input =
    'sites' in from ? ({ ...from.sites.operator, input: source, order: [], estimate: source.estimate } as Plan) : from;
  const copies = by ? 1 : to.count;
  const away = to.nodes.reduce((sum, name) => sum + topology.awayFrom(senders, name), 0) / to.nodes.length;
  const { rows, startup, cost } = source.estimate;
  const shipping = topology.shipping(source, senders.nodes) * copies * away * (senders.scale + to.scale);
  const routing = rows * (COST.makeRow + (by ? COST.shipRow : 0)) * senders.scale;
  const latency = COST.remoteCall * (2 + senders.count * to.count * to.scale);
  const exchange: PlanOf<'exchange'> = {
    kind: 'exchange',
    id: newPartId(),
    input,
    fromHome: !('sites' in from),
    route: by && { distribution: to.distribution, columns: by, positions: to.nodes.length },
  };
  const penalty = to.count === 1 ? 0 : planner.penalty(by ? 'repartition' : 'broadcast');
  const cheapest = costed(
    exchange,
    rows * copies,
    startup + latency + penalty,
    cost + latency + shipping + routing + penalty,
  );
  return { ...unordered(cheapest), remote: away > 0 };
}
