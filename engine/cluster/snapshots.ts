import type { MaybePromise } from '../../catalog/env.ts';
import { Catalog } from '../../catalog/schema/catalog.ts';
import { SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { nextTurn } from '../../storage/host.ts';
import type { Timestamp } from '../../storage/store/tree.ts';
import type { Authority, Moment } from './authority.ts';
import { Deposed } from './channel.ts';
import type { Node } from './node.ts';
import { defineProcedure } from './procedure.ts';

const currentMoment = defineProcedure('authority.now', (node, _: null) => node.requireAuthority().now());
const catalogChanges = defineProcedure('authority.catalog', (node, since: number) =>
  node.requireAuthority().changesSince(since),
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
  #holders = 1;
  #position: number;

  constructor(
    readonly timestamp: Timestamp,
    readonly catalog: Catalog,
    /** An array, since a Set that is added to and emptied by every statement keeps the garbage collector busy. */
    private readonly open: Snapshot[],
  ) {
    this.#position = open.push(this) - 1;
  }

  retain(): this {
    this.#holders++;
    return this;
  }

  release(): void {
    if (--this.#holders !== 0) return;
    const last = this.open.pop() as Snapshot;
    if (last === this) return;
    last.#position = this.#position;
    this.open[this.#position] = last;
  }
}

/** This node's open snapshots, and its cache of the committed catalog. */
export class Snapshots {
  /** No snapshot on any live node is older. */
  horizon: Timestamp = 0;
  readonly #open: Snapshot[] = [];
  #catalog = Catalog.empty;
  #asking: Promise<Moment> | undefined;
  #latest: Timestamp = 0;

  constructor(private readonly node: Node) {}

  /** The newest that this node knows of. */
  get catalog(): Catalog {
    return this.node.authority?.catalog ?? this.#catalog;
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

  /** Sees every commit that was acknowledged, on any node, before this call. The caller must release it. */
  take(): MaybePromise<Snapshot> {
    const moment = this.node.authority ? this.node.callStore(SYSTEM_STORE, currentMoment, null) : this.#askTogether();
    return moment instanceof Promise
      ? this.#takeSlowly(moment)
      : new Snapshot(moment.timestamp, this.catalog, this.#open);
  }

  /** A snapshot that someone else is holding too. The caller must release it. */
  hold(timestamp: Timestamp, catalog: Catalog): Snapshot {
    return new Snapshot(timestamp, catalog, this.#open);
  }

  /** For when this node stops handing out timestamps. */
  inherit({ catalog, latest }: Authority): void {
    this.#catalog = catalog;
    this.#latest = latest;
  }

  async catchUp({ timestamp, catalogVersion }: Moment): Promise<void> {
    while (this.catalog.version < catalogVersion) {
      const known = this.#catalog;
      const { version, whole, changes } = await this.node.callStore(SYSTEM_STORE, catalogChanges, known.version);
      if (version > this.#catalog.version) this.#catalog = (whole ? Catalog.empty : known).with(changes, version);
    }
    this.#latest = Math.max(this.#latest, timestamp);
  }

  /** Statements that begin in one turn share a call. None may join it once it has left, or it could miss a commit. */
  #askTogether(): Promise<Moment> {
    this.#asking ??= nextTurn(this.node.host.clock).then(() => {
      this.#asking = undefined;
      return this.node.callStore(SYSTEM_STORE, currentMoment, null);
    });
    return this.#asking;
  }

  async #takeSlowly(first: Promise<Moment>): Promise<Snapshot> {
    // Holds the horizon back while the answer is on its way.
    const placeholder = new Snapshot(this.node.authority?.latest ?? this.#latest, this.catalog, this.#open);
    try {
      for (let moment = await first; ; moment = await this.node.callStore(SYSTEM_STORE, currentMoment, null)) {
        await this.catchUp(moment);
        // A catalog that is newer than the snapshot could name an index whose entries the snapshot does not see.
        if (this.catalog.version === moment.catalogVersion)
          return new Snapshot(moment.timestamp, this.catalog, this.#open);
      }
    } finally {
      placeholder.release();
    }
  }
}
