// The receiving end of an exchange, and the scope that holds a statement's exchanges together.
import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Stream } from '../../storage/stream.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { mapPlan, outputOf, partsOf } from '../algebra/walk.ts';
import { takeFilter } from './bit-vector.ts';
import { compilePlan } from './compile.ts';
import type { Frame, Runner } from './frame.ts';
import { interleave, SiteRunner } from './gather.ts';
import { Outboxes, type Routing, type Scope } from './outbox.ts';
import { positionsOf } from './row-order.ts';
import { outboxFor } from './site.ts';

type Exchange = PlanOf<'exchange'>;

function routingOf({ route, input }: Exchange): Routing | undefined {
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

type InScope = (frame: Frame, scope: Scope) => Stream;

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

export function compileExchange(catalog: Catalog, plan: Exchange): Runner {
  const [routing, columns] = [routingOf(plan), outputOf(plan)];
  const nothing: Plan = { kind: 'values', columns, rows: [] };
  const from = plan.fromHome
    ? ({ kind: 'dispatch', input: nothing, nodes: [], order: [] } as const)
    : (plan.input as PlanOf<'gather' | 'dispatch'>);
  const senders = new SiteRunner(catalog, from);
  return (frame) => {
    const { scope, position: reader } = must(frame.site);
    const errand = {
      scope,
      exchange: { id: plan.id, reader, routing },
      filter: plan.bits && takeFilter(frame, plan.bits, columns),
    };
    if (plan.fromHome) return senders.openOn(frame, must(scope).home, { ...errand, position: 0 });
    const positions = senders.positions(frame);
    // Each reader starts with another sender, so that all senders are at work when there are many.
    const turn = reader % (positions.length || 1);
    return interleave(
      [...positions.slice(turn), ...positions.slice(0, turn)].map((position) =>
        senders.open(frame, { ...errand, position }),
      ),
    );
  };
}
