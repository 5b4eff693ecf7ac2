import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Fragment, NodeName } from '../../catalog/schema/placement.ts';
import type { Datum } from '../../catalog/types/type.ts';
import type { Stream } from '../../storage/stream.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { somePlan } from '../algebra/walk.ts';
import { readStore } from '../cluster/reads.ts';
import { withoutRows } from '../partial/without-rows.ts';
import { ordersOf, router } from '../tables/keys.ts';
import { compileBounds } from './bounds.ts';
import { compilePlan } from './compile.ts';
import { copyReadBy } from './conformal-read.ts';
import type { Frame, Runner } from './frame.ts';
import { hasJoined, RemotePlan } from './remote.ts';
import { type Errand, runErrand } from './site.ts';

type Gather = PlanOf<'gather'>;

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
  readonly #copy: number | undefined;

  constructor(
    private readonly catalog: Catalog,
    private readonly plan: PlanOf<'gather' | 'dispatch'>,
  ) {
    const all = plan.kind === 'gather' ? fragmentPruner(catalog, plan) : () => [...plan.nodes.keys()];
    const takers = plan.kind === 'gather' ? plan.sharedBy : undefined;
    this.positions = takers ? (frame) => all(frame).filter((at) => at % takers === frame.site?.position) : all;
    this.#isCompound = plan.kind === 'dispatch' || somePlan(plan.input, ({ kind }) => kind === 'join');
    this.#copy = this.#isCompound || (plan.kind === 'gather' && plan.colocated) ? undefined : copyReadBy(plan.input);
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
    // Only the primary can read its latest commits, and all readers of an exchange must go to one node.
    const order = errand.exchange || typeof errand.doubt?.asOf === 'string' ? undefined : this.#copy;
    if (!long && !order && node.serves(store)) return this.#openHere(frame, errand, fragment);
    const read = { store, view, long, order, joined: hasJoined(frame, store) };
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
