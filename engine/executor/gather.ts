// Runs a subplan at each of its sites, and brings the rows together.
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { canSplit } from '../../catalog/schema/image.ts';
import type { Stream } from '../../storage/stream.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { outputOf, somePlan } from '../algebra/walk.ts';
import { Hops } from '../growth/images.ts';
import { tableOf } from '../growth/refit.ts';
import { takeFilter } from './bit-vector.ts';
import { isOneKey } from './bounds.ts';
import { exchangesIn, inScope } from './exchange-scope.ts';
import { Forwarder } from './forwarding.ts';
import type { Frame, Runner } from './frame.ts';
import { interleave, mergeSites } from './interleave.ts';
import type { Scope } from './outbox.ts';
import { rowComparator } from './row-order.ts';
import { sieveSender } from './sieves.ts';
import { SiteRunner } from './site-runner.ts';

export function compileGather(catalog: Catalog, plan: PlanOf<'gather' | 'dispatch'>): Runner {
  const sites = new SiteRunner(catalog, plan);
  const columns = outputOf(plan);
  const compare = plan.order.length > 0 ? rowComparator(catalog, columns, plan.order) : undefined;
  const combine = (streams: readonly Stream[], { control }: Frame) =>
    compare ? mergeSites(streams, compare, control) : interleave(streams);
  const table = plan.kind === 'gather' && !plan.colocated ? tableOf(catalog, plan) : undefined;
  const forwarder =
    plan.kind === 'gather' && table && canSplit(plan.distribution) && new Forwarder(plan, table, sites, combine);
  const readsOneKey = !somePlan(plan.input, (part) =>
    part.kind === 'fragmentScan' ? !isOneKey(part) : part.kind === 'join',
  );
  const latest =
    table &&
    ({ rows: table.placement.rows, asOf: readsOneKey ? 'key' : 'store', catalogVersion: catalog.version } as const);
  const sievesFor = sieveSender(plan.input);
  const run = (frame: Frame, scope?: Scope): Stream => {
    const positions = sites.positions(frame);
    // Only the client's node has the snapshot.
    const snapshot = table && frame.node.lease && frame.statement.snapshot;
    if (snapshot && frame.statement.forwards === 0) frame.node.service(Hops).of(table.oid).requests += positions.length;
    const opener = (snapshot?.routesByImage && !snapshot.isRecent && forwarder) || sites;
    const doubt = snapshot?.isRecent ? latest : undefined;
    const filter = plan.bits && takeFilter(frame, plan.bits, columns);
    const sieves = sievesFor && frame.env.settings.isOn('enable_bit_vector') ? sievesFor(frame) : undefined;
    if (positions.length === 1)
      return opener.open(frame, { position: positions[0] as number, scope, filter, sieves, doubt });
    if (frame.node.map.nodes.size > 1) frame.control.endSlice();
    return combine(
      positions.map((position) => opener.open(frame, { position, scope, filter, sieves }, true)),
      frame,
    );
  };
  const exchanges = exchangesIn(plan.input);
  return exchanges.length > 0 ? inScope(catalog, exchanges, run) : run;
}
