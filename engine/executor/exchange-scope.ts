// The exchanges below one gather, which share a scope for as long as it runs.

import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Stream } from '../../storage/stream.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { mapPlan, outputOf, partsOf } from '../algebra/walk.ts';
import { compilePlan } from './compile.ts';
import type { Frame, Runner } from './frame.ts';
import { Outboxes, type Routing, type Scope } from './outbox.ts';
import { positionsOf } from './row-order.ts';
import { outboxFor } from './site.ts';

export type Exchange = PlanOf<'exchange'>;

type InScope = (frame: Frame, scope: Scope) => Stream;

export function routingOf({ route, input }: Exchange): Routing | undefined {
  if (!route) return undefined;
  const { distribution, columns, positions } = route;
  return {
    distribution,
    columns: positionsOf(outputOf(input), columns),
    types: columns.map(({ type }) => type),
    readers: positions,
  };
}

/** What runs at home has exchanges of its own, in a scope of its own. */
export function exchangesIn(plan: Plan): Exchange[] {
  if (plan.kind === 'exchange' && plan.fromHome) return [plan];
  const below = partsOf(plan).inputs.flatMap(exchangesIn);
  return plan.kind === 'exchange' ? [plan, ...below] : below;
}

/** What runs at home may need the session, and does not travel. */
export function withoutHomeInputs(plan: Plan): Plan {
  if (plan.kind !== 'exchange' || !plan.fromHome) return mapPlan(plan, withoutHomeInputs);
  return { ...plan, input: { kind: 'values', columns: outputOf(plan), rows: [] } };
}

function* scoped(frame: Frame, fromHome: readonly (readonly [Exchange, Runner])[], run: InScope): Stream {
  const outboxes = frame.node.service(Outboxes);
  const scope = outboxes.begin();
  try {
    // These run first and whole, since a session does one thing at a time.
    for (const [exchange, input] of fromHome)
      yield* outboxFor(frame, scope, exchange.id, 0, routingOf(exchange), () => input(frame)).fill();
    yield* run(frame, scope);
  } finally {
    outboxes.end(scope);
  }
}

/** For the operator above `exchanges`. The outermost such operator begins the scope, and the others share it. */
export function inScope(catalog: Catalog, exchanges: readonly Exchange[], run: InScope): Runner {
  let fromHome: (readonly [Exchange, Runner])[] | undefined;
  return (frame) => {
    if (frame.site?.scope) return run(frame, frame.site.scope);
    fromHome ??= exchanges.filter((one) => one.fromHome).map((one) => [one, compilePlan(catalog, one.input)] as const);
    return scoped(frame, fromHome, run);
  };
}
