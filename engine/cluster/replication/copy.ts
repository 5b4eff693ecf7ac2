import { must, SqlError, SqlState } from '../../../catalog/errors.ts';
import type { StoreId } from '../../../catalog/schema/placement.ts';
import { CodedBase } from '../../../storage/parity/coded-base.ts';
import { type ParitySource, Rebuilder } from '../../../storage/parity/rebuilder.ts';
import { BaseLoader, type ImagePart, storeFolder } from '../../../storage/store/base-image.ts';
import type { Log, LogPosition } from '../../../storage/store/log.ts';
import { RecentCommits } from '../../../storage/store/recent-commits.ts';
import { Store } from '../../../storage/store/store.ts';
import { Deposed, NotServing } from '../channel.ts';
import type { Node } from '../node.ts';
import { groupOfStore } from '../parity/group.ts';
import { Signal } from '../signal.ts';
import { keepUp } from '../upkeep.ts';
import { Primary } from './primary.ts';
import { type FromPrimary, Replica, type Shipment } from './replica.ts';
import { REIGNS_KEPT, type Reign, type StoreRecord, seatOf } from './store-record.ts';
import { Watermark } from './watermark.ts';

/** This node's copy of one store, as a backup or as its primary. */
export class Copy extends Replica {
  /** Absent while there is no copy on this disk that can be read. */
  store: Store | undefined;
  /** Set with `store`, if that has parity. */
  coded: CodedBase | undefined;
  primary: Primary | undefined;
  /** The records before this can no longer be undone by a failover. */
  confirmed = new Watermark(0);
  readonly grew: Signal;
  /** The epoch in which it was last copied afresh. */
  #loadedAt = 0;
  #loader: BaseLoader | undefined;
  #rebuilder: Rebuilder | undefined;

  constructor(node: Node, id: StoreId) {
    super(node, id, storeFolder(id));
    this.grew = new Signal(node.host.clock);
    this.reopen(/^base\.sqlite$/);
  }

  get log(): Log<unknown> | undefined {
    return this.store?.log;
  }

  /** It has all that it has acknowledged, and can serve that. */
  get isFit(): boolean {
    return this.store !== undefined && !this.store.trees.failure && !this.isPartial;
  }

  /** Parity has yet to give some of its base. Its files are then of no use to a later run, and it is never in sync. */
  get isPartial(): boolean {
    return this.#rebuilder !== undefined;
  }

  /** For work on all of the base. The caller asks again, for as long as a rebuild goes on. */
  requireWhole(): this {
    if (this.isPartial) throw new NotServing(this.node.name, this.id);
    return this;
  }

  /** A read that was admitted to an earlier copy must not go on at a fresh one that has yet to catch up. */
  get isReadable(): boolean {
    const record = this.node.map.stores.get(this.id);
    return !this.#loadedAt || (!!record && record.epoch > this.#loadedAt && record.inSync.includes(this.node.name));
  }

  /**
   * Gives where in the log to go on from, or null if only a fresh copy will do. With parity, a base of another
   * generation will not: it could serve, but parity would not fit it.
   */
  align(from: FromPrimary, reigns: readonly Reign[], generation: string | null): Promise<LogPosition | null> {
    return this.change(async () => {
      this.checkEpoch(from);
      await this.#stepDown();
      if (!this.isFit || (this.coded?.generation.id ?? null) !== generation) return null;
      return this.cutToAgree(from, reigns, this.confirmed.position);
    });
  }

  /** Resolves once the records are durable here. */
  receive(shipment: Shipment): Promise<void> {
    this.admit(shipment);
    const store = must(this.store);
    const synced = shipment.end > store.log.durable ? store.follow(shipment) : Promise.resolve();
    this.confirmed.raise(Math.min(shipment.confirmed, store.log.end));
    for (const [id, { logged }] of store.decisions) if (logged < shipment.announced) store.decisions.delete(id);
    this.grew.notify();
    return synced;
  }

  /** One step of taking a fresh copy. The primary sends one only to a node that is not in sync. */
  load(from: FromPrimary, step: 'begin' | ImagePart | 'end'): Promise<void> {
    return this.change(async () => {
      this.checkEpoch(from);
      if (step === 'begin') {
        await this.#erase();
        this.#loader = new BaseLoader(this.node.host.disk, this.id);
        this.reign = from.reign;
        this.#loadedAt = from.epoch;
        return;
      }
      if (!this.#loader || from.reign !== this.reign)
        throw new SqlError(SqlState.systemError, `the fresh copy of store ${this.id} was interrupted`);
      if (step !== 'end') return this.#loader.add(step);
      await this.#loader.finish();
      this.#loader = undefined;
      await this.complete(from.reign);
      this.open();
    });
  }

  /** Opens a partial copy in `epoch`, on the files that `layOut` writes. That gives the reign that their log follows. */
  restore(epoch: number, source: ParitySource, layOut: () => Promise<number>): Promise<Rebuilder> {
    return this.change(async () => {
      await this.#erase();
      this.#loadedAt = epoch;
      try {
        this.reign = await layOut();
        this.open();
        const store = must(this.store);
        this.#rebuilder = new Rebuilder(this.node.host, this.id, store.trees.base, source);
        // It ends when the gaps have closed, and keeps commits out of the base until then.
        void store.checkpoint();
        return this.#rebuilder;
      } catch (error) {
        await this.#erase();
        throw error;
      }
    });
  }

  /** For once `rebuilder` has filled the base. */
  finishRestoring(rebuilder: Rebuilder): Promise<void> {
    return this.change(async () => {
      if (this.#rebuilder !== rebuilder) return;
      await this.complete(this.reign);
      this.#rebuilder = undefined;
      this.primary?.changed.notify();
    });
  }

  /** Becomes the primary, if `mayTake` still holds of the coordinator's own record and no other node is quicker. */
  promote(mayTake: (record: StoreRecord) => Promise<boolean>): Promise<void> {
    return this.change(async () => {
      const { node, id } = this;
      const { coordinator } = node.options;
      const { term } = node;
      const found = must(await coordinator.get(`stores/${id}`));
      const old = JSON.parse(found.value) as StoreRecord;
      node.map.noteStore(id, old);
      if (term === undefined || this.primary || !(await mayTake(old))) return;
      if (old.reigns.length === 0) {
        await this.#erase();
        this.open();
        await this.complete(0);
      }
      const store = must(this.store);
      const epoch = old.epoch + 1;
      // The swap may take effect without our hearing of it, so the log must not grow under the old epoch again.
      this.fence = epoch;
      await store.log.sync();
      const isAlive = (other: string) => other === node.name || node.map.isAlive(other);
      const record: StoreRecord = {
        ...old,
        epoch,
        primary: node.name,
        term,
        inSync: [...new Set([node.name, ...old.inSync.filter(isAlive)])].filter(
          (name) => name !== node.name || !this.isPartial,
        ),
        parity: old.parity && { ...old.parity, inSync: old.parity.inSync.filter(isAlive) },
        rebuilding: undefined,
        reigns: [...old.reigns, { epoch, start: store.log.end }].slice(-REIGNS_KEPT),
      };
      if (!(await coordinator.compareAndSwap(`stores/${id}`, found.revision, JSON.stringify(record)))) return;
      node.map.noteStore(id, record);
      await this.adopt(epoch);
      if (node.term !== term || node.stopped) return;
      this.primary = new Primary(this, store, record);
      store.dropUnprepared();
    });
  }

  /** Stops serving in this very step. */
  stepDown(): Promise<void> {
    this.primary?.stop();
    return this.change(() => this.#stepDown());
  }

  /** Deletes the files, if `isSurplus` holds once nothing else is under way. */
  erase(isSurplus: () => Promise<boolean>): Promise<void> {
    return this.change(async () => ((await isSurplus()) ? this.#erase() : undefined));
  }

  /** Settles what it can first, so that the next start has little to replay. */
  close(horizon: number): Promise<void> {
    this.primary?.stop();
    return this.change(async () => {
      const { store } = this;
      this.#loader?.close();
      if (!store || this.isPartial || !this.#isConfirmed(store)) return this.shut();
      await store.checkpoint();
      store.settle(horizon, Infinity);
      this.store = this.coded = undefined;
      await store.close();
    });
  }

  #isConfirmed(store: Store): boolean {
    return !store.confirm || this.confirmed.position >= store.log.end;
  }

  /** A store with nothing under way stays open, so that the reads that it is serving go on. */
  async #stepDown(): Promise<void> {
    const { primary, store } = this;
    if (!primary || !store) return;
    primary.stop();
    this.primary = undefined;
    if (store.transactions.size === 0 && this.#isConfirmed(store)) return;
    const { isPartial } = this;
    await this.shut();
    if (!isPartial) this.open();
  }

  protected override async adopt(reign: number): Promise<void> {
    if (this.isPartial) this.reign = reign;
    else await super.adopt(reign);
  }

  protected open(): void {
    const { node } = this;
    if (node.stopped) throw new NotServing(node.name, this.id);
    const store = new Store(this.id, node.host.disk, node.host.clock);
    const confirmed = new Watermark(store.log.durable);
    store.refusal = new NotServing(node.name, this.id);
    if (node.lease) {
      store.trees.base.seals = true;
      store.trees.base.seat = () => seatOf(this.id, node.map.stores.get(this.id), node.name);
      store.recentCommits = new RecentCommits(store.latestCommit);
      store.confirm = (end) => {
        this.primary?.confirm();
        return confirmed.reach(end);
      };
    }
    const coded = groupOfStore(this.id) && new CodedBase(node.host.disk, this.id, store.trees.base);
    Object.assign(this, { store, coded, confirmed });
    keepUp(node, store, () => this.store === store);
  }

  protected async shut(): Promise<void> {
    const { store } = this;
    const reason = new Deposed(this.node.name, this.id);
    this.store = this.coded = undefined;
    const closed = store?.abandon(reason);
    this.#rebuilder?.stop(reason);
    this.#rebuilder = undefined;
    this.confirmed.fail(reason);
    await closed;
  }

  async #erase(): Promise<void> {
    this.primary?.stop();
    this.primary = undefined;
    this.#loader?.close();
    this.#loader = undefined;
    await this.removeFiles();
  }
}
