// The receiving end of an exchange, and the scope that holds a statement's exchanges together.
import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import { takeFilter } from './bit-vector.ts';
import type { Exchange } from './exchange-scope.ts';
import { routingOf } from './exchange-scope.ts';
import type { Runner } from './frame.ts';
import { interleave } from './interleave.ts';
import { SiteRunner } from './site-runner.ts';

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
    frame.control.endSlice();
    // Each reader starts with another sender, so that all senders are at work when there are many.
    const turn = reader % (positions.length || 1);
    return interleave(
      [...positions.slice(turn), ...positions.slice(0, turn)].map((position) =>
        senders.open(frame, { ...errand, position }),
      ),
    );
  };
}
