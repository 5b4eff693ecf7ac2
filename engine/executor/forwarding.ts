// Reads by an image that may be stale. Where a fragment has split, its part of the read goes to the fragments that
// came of it, which together cover its keys exactly. So each is reached once, and the read ends when all have answered.
import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { bucketOf } from '../../catalog/schema/placement.ts';
import type { Stream } from '../../storage/stream.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { Misaddressed } from '../cluster/channel.ts';
import { adjustImage, laterImageOf } from '../growth/images.ts';
import { refit } from '../growth/refit.ts';
import { ordersOf, router } from '../tables/keys.ts';
import type { Frame } from './frame.ts';
import type { Errand } from './site.ts';
import { SiteRunner } from './site-runner.ts';

type Gather = PlanOf<'gather'>;

/** For each position of `later`, the position in `earlier` of the fragment that it came of. */
function ancestry(catalog: Catalog, earlier: Gather, later: Gather): (position: number) => number {
  const { distribution } = later;
  if (distribution.kind !== 'range') return (position) => bucketOf(position, earlier.fragments.length);
  const route = router(earlier.distribution, ordersOf(catalog, earlier.bounds.types), earlier.fragments.length);
  return (position) => (position === 0 ? 0 : route([must(distribution.bounds[position - 1])]));
}

/** A gather under one image of its table. */
export class Forwarder {
  #later: Forwarder | undefined;

  constructor(
    private readonly plan: Gather,
    private readonly table: Table,
    private readonly sites: SiteRunner,
    private readonly combine: (streams: readonly Stream[], frame: Frame) => Stream,
  ) {}

  *open(frame: Frame, errand: Errand, isOneOfMany = false, forwards = frame.statement.forwards): Stream {
    const { statement } = frame;
    let later = laterImageOf(statement.catalog, this.table);
    if (!later) {
      const doubt = { rows: this.table.placement.rows, asOf: statement.snapshot.timestamp };
      try {
        return yield* this.sites.open(frame, { ...errand, doubt }, isOneOfMany);
      } catch (error) {
        if (!(error instanceof Misaddressed)) throw error;
        later = yield* adjustImage(statement, this.table, error.image, ++forwards);
      }
    }
    const next = this.#under(statement.catalog, later);
    const ancestorOf = ancestry(statement.catalog, this.plan, next.plan);
    const heirs = next.sites.positions(frame).filter((position) => ancestorOf(position) === errand.position);
    yield* this.combine(
      heirs.map((position) => next.open(frame, { ...errand, position }, isOneOfMany, forwards)),
      frame,
    );
  }

  #under(catalog: Catalog, table: Table): Forwarder {
    if (this.#later?.table === table) return this.#later;
    const plan = must(refit(catalog, this.plan));
    this.#later = new Forwarder(plan, table, new SiteRunner(catalog, plan), this.combine);
    return this.#later;
  }
}
