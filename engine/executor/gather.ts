import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Fragment } from '../../catalog/schema/placement.ts';
import type { Datum } from '../../catalog/types/type.ts';
import { deferred } from '../../storage/host.ts';
import type { Stream } from '../../storage/stream.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import type { Node } from '../cluster/node.ts';
import { readStore } from '../cluster/reads.ts';
import { withoutRows } from '../partial/without-rows.ts';
import { ordersOf, router } from '../tables/keys.ts';
import { type BoundValues, compileBounds } from './bounds.ts';
import { compilePlan } from './compile.ts';
import type { Frame, Runner } from './frame.ts';
import { RemotePlan } from './remote.ts';
import { rowComparator } from './row-order.ts';
import { mergeSorted } from './sort.ts';

type Gather = PlanOf<'gather'>;

/** How many fragments an unordered gather reads at once. */
const PARALLEL_FRAGMENTS = 16;

/** The fragments that can hold rows within the bounds. */
export function fragmentPruner(
  catalog: Catalog,
  plan: Gather,
): (node: Node, values: BoundValues) => readonly Fragment[] {
  const { distribution, fragments, bounds } = plan;
  if (distribution.kind === 'replicated') {
    return (node) => {
      const isUp = ({ store }: Fragment) => node.peers.isUp(node.map.primaryOf(store));
      return [
        fragments.find(({ store }) => node.stores.has(store)) ?? fragments.find(isUp) ?? (fragments[0] as Fragment),
      ];
    };
  }
  const route = router(distribution, ordersOf(catalog, bounds.types), fragments.length);
  if (bounds.equal.length > 0) {
    return (_, { prefixes }) =>
      [...new Set(prefixes.map(route))].sort((a, b) => a - b).map((position) => fragments[position] as Fragment);
  }
  const positionOf = (value: Datum | undefined, otherwise: number) =>
    value === undefined ? otherwise : route([value]);
  return (_, { lower, upper }) => fragments.slice(positionOf(lower, 0), positionOf(upper, fragments.length) + 1);
}

export function compileGather(catalog: Catalog, plan: Gather): Runner {
  const evaluateBounds = compileBounds(catalog, plan.bounds);
  const prune = fragmentPruner(catalog, plan);
  const compare = plan.order.length > 0 ? rowComparator(catalog, outputOf(plan), plan.order) : undefined;
  const remote = new RemotePlan(plan.input, plan.table);
  let local: Runner | undefined;
  const openHere = (frame: Frame, fragment: Fragment): Stream => {
    local ??= compilePlan(catalog, plan.input);
    return local(frame.forFragment(fragment));
  };
  const open = (frame: Frame, fragment: Fragment, long = false): Stream => {
    const { node, view } = frame;
    const { store } = fragment;
    if (frame.statement.missing?.lacksStore(store)) return withoutRows(catalog, plan)(frame);
    if (!long && node.serves(store)) return openHere(frame, fragment);
    const read = { store, view, long, joined: frame.statement.transaction.stores.has(store) };
    return readStore(node, read, (target) =>
      target === node.name ? openHere(frame, fragment) : remote.open(frame, fragment, target),
    );
  };
  return (frame) => {
    const fragments = plan.fragments.length === 1 ? plan.fragments : prune(frame.node, evaluateBounds(frame));
    if (fragments.length === 1) return open(frame, fragments[0] as Fragment);
    const streams = fragments.map((fragment) => open(frame, fragment, plan.bounds.equal.length === 0));
    return compare ? mergeSorted(streams, compare, frame.control) : interleave(streams);
  };
}

/** Takes batches from whichever streams have one, so that all nodes work at once. */
export function* interleave(streams: readonly Stream[]): Stream {
  const ready = streams.slice(0, PARALLEL_FRAGMENTS);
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
