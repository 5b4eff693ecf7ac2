// Runs a subplan at each of its sites, and brings the rows together.
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { canSplit } from '../../catalog/schema/image.ts';
import type { Fragment, NodeName } from '../../catalog/schema/placement.ts';
import type { Datum } from '../../catalog/types/type.ts';
import { deferred } from '../../storage/host.ts';
import { type Batch, nextBatch, type Stream } from '../../storage/stream.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { outputOf, somePlan } from '../algebra/walk.ts';
import { readStore } from '../cluster/reads.ts';
import { Hops } from '../growth/images.ts';
import { tableOf } from '../growth/refit.ts';
import { withoutRows } from '../partial/without-rows.ts';
import { ordersOf, router } from '../tables/keys.ts';
import { takeFilter } from './bit-vector.ts';
import { compileBounds } from './bounds.ts';
import { compilePlan } from './compile.ts';
import type { Control } from './control.ts';
import { isOneKey } from './edit.ts';
import { exchangesIn, inScope } from './exchange.ts';
import { Forwarder } from './forwarding.ts';
import type { Frame, Runner } from './frame.ts';
import type { Scope } from './outbox.ts';
import { hasJoined, RemotePlan } from './remote.ts';
import { type RowComparator, rowComparator } from './row-order.ts';
import { sieveSender } from './sieves.ts';
import { type Errand, runErrand } from './site.ts';
import { mergeSorted } from './sort.ts';

type Gather = PlanOf<'gather'>;

/** How many sites an unordered gather reads at once. */
const PARALLEL_SITES = 32;
const ONLY = [0];

/** The positions of the fragments that can hold rows within the bounds. */
export function fragmentPruner(catalog: Catalog, plan: Gather): (frame: Frame) => readonly number[] {
  const { distribution, fragments, bounds } = plan;
  if (fragments.length === 1) return () => ONLY;
  if (plan.colocated) return ({ site }) => [site?.position ?? 0];
  if (distribution.kind === 'replicated') {
    return ({ node, statement: { missing } }) => {
      const first = (test: (store: string) => boolean) =>
        fragments.findIndex(({ store }) => !missing?.lacksStore(store) && test(store));
      const here = first((store) => node.stores.has(store));
      const up = here >= 0 ? here : first((store) => node.peers.isUp(node.map.primaryOf(store)));
      return [
        up >= 0
          ? up
          : Math.max(
              0,
              first(() => true),
            ),
      ];
    };
  }
  const evaluate = compileBounds(catalog, bounds);
  const route = router(distribution, ordersOf(catalog, bounds.types), fragments.length);
  if (bounds.equal.length > 0)
    return (frame) => [...new Set(evaluate(frame).prefixes.map(route))].sort((a, b) => a - b);
  const all = [...fragments.keys()];
  const positionOf = (value: Datum | undefined, otherwise: number) =>
    value === undefined ? otherwise : route([value]);
  return (frame) => {
    const { lower, upper } = evaluate(frame);
    return all.slice(positionOf(lower, 0), positionOf(upper, fragments.length) + 1);
  };
}

/** The one place that decides where a subplan runs. Plans name stores, so they stay right when one changes nodes. */
export class SiteRunner {
  readonly positions: (frame: Frame) => readonly number[];
  #remote: RemotePlan | undefined;
  #local: Runner | undefined;
  /** It joins, so it needs to know its position, and is best run on the primary that the plan was made for. */
  readonly #isCompound: boolean;

  constructor(
    private readonly catalog: Catalog,
    private readonly plan: PlanOf<'gather' | 'dispatch'>,
  ) {
    this.positions = plan.kind === 'gather' ? fragmentPruner(catalog, plan) : () => [...plan.nodes.keys()];
    this.#isCompound = plan.kind === 'dispatch' || somePlan(plan.input, ({ kind }) => kind === 'join');
  }

  open(frame: Frame, errand: Errand, isOneOfMany = false): Stream {
    const { node, view } = frame;
    const { plan } = this;
    if (plan.kind === 'dispatch') {
      // Such a site holds no data, so if its node is down, the statement's own can stand in.
      const name = plan.nodes[errand.position] as NodeName;
      return this.openOn(frame, node.peers.isUp(name) ? name : (errand.scope?.home ?? node.name), errand);
    }
    const fragment = plan.fragments[errand.position] as Fragment;
    const { store } = fragment;
    if (frame.statement.missing?.lacksStore(store)) return this.#withoutRows(frame, errand);
    const long = isOneOfMany && plan.bounds.equal.length === 0 && !this.#isCompound;
    if (!long && node.serves(store)) return this.#openHere(frame, errand, fragment);
    const read = { store, view, long, joined: hasJoined(frame, store) };
    return readStore(node, read, (target) => this.openOn(frame, target, errand, fragment));
  }

  openOn(frame: Frame, target: NodeName, errand: Errand, fragment?: Fragment): Stream {
    if (target === frame.node.name) return this.#openHere(frame, errand, fragment);
    this.#remote ??= new RemotePlan(this.plan.input, this.plan.kind === 'gather' ? this.plan.table : '');
    return this.#remote.open(frame, target, errand, fragment);
  }

  #withoutRows(frame: Frame, errand: Errand): Stream {
    return runErrand(withoutRows(this.catalog, this.plan as Gather), frame.at(errand), errand);
  }

  #openHere(frame: Frame, errand: Errand, fragment?: Fragment): Stream {
    this.#local ??= compilePlan(this.catalog, this.plan.input);
    const isPlain = fragment && !this.#isCompound && !errand.exchange && !errand.each && !errand.doubt;
    return isPlain
      ? this.#local(frame.forFragment(fragment))
      : runErrand(this.#local, frame.at(errand, fragment), errand);
  }
}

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
  const sievesFor = plan.kind === 'gather' ? sieveSender(plan.input) : undefined;
  const run = (frame: Frame, scope?: Scope): Stream => {
    const positions = sites.positions(frame);
    // Only the client's node has the snapshot.
    const snapshot = table && frame.node.lease && frame.statement.snapshot;
    if (snapshot && frame.statement.forwards === 0) frame.node.service(Hops).of(table.oid).requests += positions.length;
    const opener = (snapshot?.routesByImage && !snapshot.isRecent && forwarder) || sites;
    const doubt = snapshot?.isRecent ? latest : undefined;
    const filter = plan.bits && takeFilter(frame, plan.bits, columns);
    const sieves = sievesFor?.(frame);
    if (positions.length === 1)
      return opener.open(frame, { position: positions[0] as number, scope, filter, sieves, doubt });
    return combine(
      positions.map((position) => opener.open(frame, { position, scope, filter, sieves }, true)),
      frame,
    );
  };
  const exchanges = exchangesIn(plan.input);
  return exchanges.length > 0 ? inScope(catalog, exchanges, run) : run;
}

function* keepFirst(stream: Stream, firsts: (Batch | undefined)[], position: number): Stream {
  firsts[position] = yield* nextBatch(stream);
}

export function* resumed(first: Batch | undefined, rest: Stream): Stream {
  if (first) yield first;
  yield* rest;
}

/** A site may sort before its first row, so all are started together. */
export function* mergeSites(streams: readonly Stream[], compare: RowComparator, control: Control): Stream {
  const firsts: (Batch | undefined)[] = [];
  try {
    yield* interleave(streams.map((stream, i) => keepFirst(stream, firsts, i)));
    yield* mergeSorted(
      streams.map((stream, i) => resumed(firsts[i], stream)),
      compare,
      control,
    );
  } finally {
    for (const stream of streams) stream.return();
  }
}

/** Takes batches from whichever streams have one, so that all nodes work at once. */
export function* interleave(streams: readonly Stream[]): Stream {
  const ready = streams.slice(0, PARALLEL_SITES);
  let started = ready.length;
  let unfinished = streams.length;
  let woken = deferred();
  try {
    while (unfinished > 0) {
      const stream = ready.shift();
      if (!stream) {
        woken = deferred();
        yield woken.promise;
        continue;
      }
      const { value } = stream.next();
      if (value instanceof Promise) {
        value.then(() => {
          ready.push(stream);
          woken.resolve();
        });
      } else if (value) {
        ready.unshift(stream);
        yield value;
      } else {
        unfinished--;
        if (started < streams.length) ready.push(streams[started++] as Stream);
      }
    }
  } finally {
    for (const stream of streams) stream.return();
  }
}
