import type { MaybePromise } from '../../catalog/env.ts';
import { Catalog } from '../../catalog/schema/catalog.ts';
import { generationOf } from '../../catalog/schema/image.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { nextTurn } from '../../storage/host.ts';
import type { Timestamp } from '../../storage/store/tree.ts';
import { runTask, whenUnclaimed } from '../../storage/stream.ts';
import type { Authority, Moment } from './authority.ts';
import { CatalogLease, type LeasedMoment, leasedMoment } from './catalog-leases.ts';
import { Deposed } from './channel.ts';
import type { Node } from './node.ts';
import { defineProcedure } from './procedure.ts';

const currentMoment = defineProcedure(
  'authority.now',
  (node, _: null, caller): MaybePromise<LeasedMoment> =>
    caller ? leasedMoment(node, caller) : node.requireAuthority().now(),
);
const catalogChanges = defineProcedure('authority.catalog', (node, since: [version: number, splits: Timestamp]) =>
  node.requireAuthority().changesSince(...since),
);
const tablesSplit = defineProcedure('authority.splits', (node, args: [since: Timestamp, snapshot: Timestamp]) =>
  runTask(node.requireAuthority().tablesSplit(...args)),
);
export const commitTimestamp = defineProcedure('authority.timestamp', (node, _: null) => {
  const authority = node.requireAuthority();
  const timestamp = authority.commitTimestamp();
  if (!(timestamp instanceof Promise)) return timestamp;
  // It waited for a new range, which may lie above that of a successor.
  return timestamp.then((taken) => {
    if (node.authority !== authority || !node.serves(SYSTEM_STORE)) throw new Deposed(node.name, SYSTEM_STORE);
    return taken;
  });
});

/** A point in time with its catalog. While anyone holds it, no store forgets what it needs. */
export class Snapshot {
  /** Set while its catalog may lack splits: those after this time. */
  splitsKnownTo: Timestamp | undefined;
  /** It began so, and therefore stores must check the addresses that its statements use. */
  routesByImage = false;
  /** Its definitions are the latest, but it may lack commits. So it is no snapshot to read at. */
  isRecent = false;
  #holders = 1;
  #position: number;

  constructor(
    readonly timestamp: Timestamp,
    /** Its definitions never change, but its images of growing tables may be adjusted. */
    public catalog: Catalog,
    /** An array, since a Set that is added to and emptied by every statement keeps the garbage collector busy. */
    private readonly open: Snapshot[],
  ) {
    this.#position = open.push(this) - 1;
  }

  retain(): this {
    this.#holders++;
    return this;
  }

  [whenUnclaimed](): void {
    this.release();
  }

  release(): void {
    if (--this.#holders !== 0) return;
    const last = this.open.pop() as Snapshot;
    if (last === this) return;
    last.#position = this.#position;
    this.open[this.#position] = last;
  }
}

function withLater(catalog: Catalog, tables: readonly Table[]): Catalog {
  const generation = ({ placement }: Table) => generationOf(placement.fragments);
  return catalog.grown(tables.filter((table) => generation(table) > generation(catalog.get(table.oid, 'table'))));
}

/** This node's open snapshots, and its cache of the committed catalog, which holds its images of growing tables. */
export class Snapshots {
  /** No snapshot on any live node is older. */
  horizon: Timestamp = 0;
  readonly #open: Snapshot[] = [];
  #catalog = Catalog.empty;
  #asking: Promise<Moment> | undefined;
  #latest: Timestamp = 0;
  /** The catalog has every split up to the first of these, and none after the second. */
  #splitsKnownTo: Timestamp = 0;
  #imagesAsOf: Timestamp = 0;
  /** The last split of any table up to `#latest`. */
  #lastSplit: Timestamp = 0;

  constructor(private readonly node: Node) {}

  /** The newest that this node knows of. */
  get catalog(): Catalog {
    return this.node.authority?.catalog ?? this.#catalog;
  }

  /** No snapshot from this time on is older than anything in the catalog. */
  get catalogAsOf(): Timestamp {
    return Math.max(this.catalog.version, this.node.authority?.lastSplit ?? this.#imagesAsOf);
  }

  /** Every commit from now on will be later. */
  get latest(): Timestamp {
    return this.node.authority?.latest ?? this.#latest;
  }

  /** No snapshot that this node holds, or will ever take, is older. */
  get oldest(): Timestamp {
    let oldest = this.latest;
    for (const { timestamp } of this.#open) oldest = Math.min(oldest, timestamp);
    return oldest;
  }

  /**
   * Sees every commit that was acknowledged, on any node, before this call. The caller must release it.
   * With `byImage` its catalog may lack splits.
   */
  take(byImage = false): MaybePromise<Snapshot> {
    const moment = this.node.authority ? this.node.callStore(SYSTEM_STORE, currentMoment, null) : this.#askTogether();
    return moment instanceof Promise
      ? this.#takeSlowly(moment, byImage)
      : new Snapshot(moment.timestamp, this.catalog, this.#open);
  }

  /** The latest that this node has heard of, if a catalog lease vouches for its definitions. It costs no call. */
  takeRecent(): Snapshot | undefined {
    const { node } = this;
    if (node.authority || !node.service(CatalogLease).covers(this.#catalog.version)) return undefined;
    const lacksSplits = this.#splitsKnownTo < this.#lastSplit;
    if (this.catalogAsOf > this.#latest || (lacksSplits && !this.#areAllUp())) return undefined;
    const snapshot = new Snapshot(this.#latest, this.#catalog, this.#open);
    snapshot.isRecent = true;
    snapshot.routesByImage = lacksSplits;
    if (lacksSplits) snapshot.splitsKnownTo = this.#splitsKnownTo;
    return snapshot;
  }

  /** A stale address could lead to a node that is down, when the rows have long left it. */
  #areAllUp(): boolean {
    return this.node.map.workingNodes().every((name) => this.node.peers.isUp(name));
  }

  /** A snapshot that someone else is holding too. The caller must release it. */
  hold(timestamp: Timestamp, catalog: Catalog): Snapshot {
    return new Snapshot(timestamp, catalog, this.#open);
  }

  /** Gives a snapshot, and this node, later images of tables. They are as of the snapshot or earlier. */
  adjust(snapshot: Snapshot, tables: readonly Table[]): void {
    const isShared = snapshot.catalog === this.#catalog;
    snapshot.catalog = withLater(snapshot.catalog, tables);
    if (this.#catalog.version !== snapshot.catalog.version) return;
    this.#catalog = isShared ? snapshot.catalog : withLater(this.#catalog, tables);
    this.#imagesAsOf = Math.max(this.#imagesAsOf, snapshot.timestamp);
  }

  /** Fetches the splits that a snapshot's catalog lacks. */
  async complete(snapshot: Snapshot): Promise<void> {
    const { splitsKnownTo, timestamp } = snapshot;
    if (splitsKnownTo === undefined) return;
    this.adjust(snapshot, await this.node.callStore(SYSTEM_STORE, tablesSplit, [splitsKnownTo, timestamp]));
    snapshot.splitsKnownTo = undefined;
    if (this.#catalog.version === snapshot.catalog.version)
      this.#splitsKnownTo = Math.max(this.#splitsKnownTo, timestamp);
  }

  /** For when this node stops handing out timestamps. */
  inherit({ catalog, latest, lastSplit }: Authority): void {
    this.#splitsKnownTo = this.#imagesAsOf = this.#lastSplit = lastSplit;
    this.#catalog = catalog;
    this.#latest = latest;
  }

  async catchUp({ timestamp, catalogVersion, lastSplit }: Moment): Promise<void> {
    while (this.catalog.version < catalogVersion) {
      const known = this.#catalog;
      const update = await this.node.callStore(SYSTEM_STORE, catalogChanges, [known.version, this.#splitsKnownTo]);
      if (update.version <= this.#catalog.version) continue;
      this.#catalog = (update.whole ? Catalog.empty : known).with(update.changes, update.version);
      this.#splitsKnownTo = this.#imagesAsOf = update.lastSplit;
    }
    this.#latest = Math.max(this.#latest, timestamp);
    this.#lastSplit = Math.max(this.#lastSplit, lastSplit);
  }

  /** Statements that begin in one turn share a call. None may join it once it has left, or it could miss a commit. */
  #askTogether(): Promise<Moment> {
    this.#asking ??= nextTurn(this.node.host.clock).then(async () => {
      this.#asking = undefined;
      const renew = this.node.service(CatalogLease).ask();
      const moment = await this.node.callStore(SYSTEM_STORE, currentMoment, null);
      renew(moment);
      return moment;
    });
    return this.#asking;
  }

  async #takeSlowly(first: Promise<Moment>, byImage: boolean): Promise<Snapshot> {
    // Holds the horizon back while the answer is on its way.
    const placeholder = new Snapshot(this.node.authority?.latest ?? this.#latest, this.catalog, this.#open);
    try {
      for (let moment = await first; ; moment = await this.node.callStore(SYSTEM_STORE, currentMoment, null)) {
        await this.catchUp(moment);
        // A catalog that is newer than the snapshot could name an index whose entries the snapshot does not see.
        if (this.catalog.version !== moment.catalogVersion || this.catalogAsOf > moment.timestamp) continue;
        const snapshot = new Snapshot(moment.timestamp, this.catalog, this.#open);
        if (this.node.authority || this.#splitsKnownTo >= moment.lastSplit) return snapshot;
        snapshot.splitsKnownTo = this.#splitsKnownTo;
        snapshot.routesByImage = byImage && this.#areAllUp();
        if (snapshot.routesByImage) return snapshot;
        return await this.complete(snapshot).then(
          () => snapshot,
          (error) => {
            snapshot.release();
            throw error;
          },
        );
      }
    } finally {
      placeholder.release();
    }
  }
}
