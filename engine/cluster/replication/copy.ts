import { must, SqlError, SqlState } from '../../../catalog/errors.ts';
import type { StoreId } from '../../../catalog/schema/placement.ts';
import type { Disk } from '../../../storage/host.ts';
import { BaseLoader, type ImagePart, storeFolder } from '../../../storage/store/base-image.ts';
import { cutLog, type LogBatch, type LogPosition } from '../../../storage/store/log.ts';
import { RecentCommits } from '../../../storage/store/recent-commits.ts';
import { Store } from '../../../storage/store/store.ts';
import { Deposed, NotServing } from '../channel.ts';
import type { Node } from '../node.ts';
import { Signal } from '../signal.ts';
import { keepUp } from '../upkeep.ts';
import { Primary } from './primary.ts';
import { commonEnd, REIGNS_KEPT, type Reign, reignOf, type StoreRecord } from './store-record.ts';
import { Watermark } from './watermark.ts';

/** Heads every message from a primary to a backup. */
export interface FromPrimary {
  readonly store: StoreId;
  readonly epoch: number;
  readonly reign: number;
}

export interface Shipment extends FromPrimary, LogBatch {
  /** Every in-sync copy has the records before this. */
  readonly confirmed: LogPosition;
  /** The decisions logged before this have reached all their participants. */
  readonly announced: LogPosition;
}

/** The file that says whose log a copy's is a prefix of. It is written last, so a copy without it is not whole. */
const reignFile = (store: StoreId): string => `${storeFolder(store)}/reign`;

export async function writeReign(disk: Disk, store: StoreId, reign: number): Promise<void> {
  const file = disk.openFile(reignFile(store));
  file.write(Buffer.from(`${String(reign).padStart(15, '0')}\n`), 0);
  await file.sync().finally(() => file.close());
}

function readReign(disk: Disk, store: StoreId): number | undefined {
  const files = disk.list(storeFolder(store));
  const text = files.includes('reign') && files.includes('base.sqlite') ? disk.read(reignFile(store)).toString() : '';
  return /^\d+\n$/.test(text) ? Number(text) : undefined;
}

/** This node's copy of one store, as a backup or as its primary. */
export class Copy {
  /** Absent while there is no whole copy on this disk. */
  store: Store | undefined;
  primary: Primary | undefined;
  reign = 0;
  /** The records before this can no longer be undone by a failover. */
  confirmed = new Watermark(0);
  readonly grew: Signal;
  /** The newest epoch that this node has heard of, or has tried to begin. */
  #fence = 0;
  /** The epoch in which it was last copied afresh. */
  #loadedAt = 0;
  #loader: BaseLoader | undefined;
  #changing: Promise<unknown> = Promise.resolve();
  #changes = 0;

  constructor(
    readonly node: Node,
    readonly id: StoreId,
  ) {
    this.grew = new Signal(node.host.clock);
    try {
      const reign = readReign(node.host.disk, id);
      if (reign !== undefined) this.#open(reign);
    } catch (error) {
      if (!node.lease) throw error;
      node.host.log.error({ err: error }, `this node's copy of store ${id} cannot be opened`);
    }
  }

  get isChanging(): boolean {
    return this.#changes > 0;
  }

  /** A read that was admitted to an earlier copy must not go on at a fresh one that has yet to catch up. */
  get isReadable(): boolean {
    const record = this.node.map.stores.get(this.id);
    return !this.#loadedAt || (!!record && record.epoch > this.#loadedAt && record.inSync.includes(this.node.name));
  }

  /** What fences a primary that was frozen or cut off: it can no longer get a commit acknowledged. */
  checkEpoch({ epoch, reign }: FromPrimary): void {
    const record = this.node.map.stores.get(this.id);
    if (epoch < this.#fence || reign < Math.max(this.reign, record ? reignOf(record) : 0))
      throw new SqlError(SqlState.systemError, `store ${this.id} has had a newer primary since epoch ${epoch}`);
  }

  /** Cuts off what the primary's log lacks. Gives where to go on from, or null if only a fresh copy will do. */
  align(from: FromPrimary, reigns: readonly Reign[]): Promise<LogPosition | null> {
    return this.#change(async () => {
      this.checkEpoch(from);
      await this.#stepDown();
      if (!this.store || this.store.trees.failure) return null;
      const end = commonEnd(reigns, this.reign, this.store.log.end);
      if (end === undefined || end < this.confirmed.position) return null;
      if (end < this.store.log.end) {
        await this.#close();
        await cutLog(this.node.host.disk, storeFolder(this.id), end);
        this.#open(this.reign);
      }
      await this.store.log.sync();
      await this.#adopt(from.reign);
      return end;
    });
  }

  /** Resolves once the records are durable here. */
  receive(shipment: Shipment): Promise<void> {
    this.checkEpoch(shipment);
    const { store } = this;
    if (!store || this.isChanging || shipment.reign > this.reign || shipment.from > store.log.end)
      throw new SqlError(SqlState.systemError, `the copy of store ${this.id} on node ${this.node.name} is out of step`);
    const synced = shipment.end > store.log.durable ? store.follow(shipment) : Promise.resolve();
    this.confirmed.raise(Math.min(shipment.confirmed, store.log.end));
    for (const [id, { logged }] of store.decisions) if (logged < shipment.announced) store.decisions.delete(id);
    this.grew.notify();
    return synced;
  }

  /** One step of taking a fresh copy. The primary sends one only to a node that is not in sync. */
  load(from: FromPrimary, step: 'begin' | ImagePart | 'end'): Promise<void> {
    return this.#change(async () => {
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
      await writeReign(this.node.host.disk, this.id, from.reign);
      this.#open(from.reign);
    });
  }

  /** Becomes the primary, if `mayTake` still holds of the coordinator's own record and no other node is quicker. */
  promote(mayTake: (record: StoreRecord) => Promise<boolean>): Promise<void> {
    return this.#change(async () => {
      const { node, id } = this;
      const { coordinator } = node.options;
      const { term } = node;
      const found = must(await coordinator.get(`stores/${id}`));
      const old = JSON.parse(found.value) as StoreRecord;
      node.map.noteStore(id, old);
      if (term === undefined || this.primary || !(await mayTake(old))) return;
      if (old.reigns.length === 0) {
        await this.#erase();
        this.#open(0);
        await writeReign(node.host.disk, id, 0);
      }
      const store = must(this.store);
      const epoch = old.epoch + 1;
      // The swap may take effect without our hearing of it, so the log must not grow under the old epoch again.
      this.#fence = epoch;
      await store.log.sync();
      const record: StoreRecord = {
        ...old,
        epoch,
        primary: node.name,
        term,
        inSync: [node.name, ...old.inSync.filter((other) => other !== node.name && node.map.isAlive(other))],
        reigns: [...old.reigns, { epoch, start: store.log.end }].slice(-REIGNS_KEPT),
      };
      if (!(await coordinator.compareAndSwap(`stores/${id}`, found.revision, JSON.stringify(record)))) return;
      node.map.noteStore(id, record);
      await this.#adopt(epoch);
      if (node.term !== term || node.stopped) return;
      this.primary = new Primary(this, store, record);
      store.dropUnprepared();
    });
  }

  /** Stops serving in this very step. */
  stepDown(): Promise<void> {
    this.primary?.stop();
    return this.#change(() => this.#stepDown());
  }

  /** Deletes the files, if `isSurplus` holds once nothing else is under way. */
  erase(isSurplus: () => Promise<boolean>): Promise<void> {
    return this.#change(async () => ((await isSurplus()) ? this.#erase() : undefined));
  }

  /** Settles what it can first, so that the next start has little to replay. */
  close(horizon: number): Promise<void> {
    this.primary?.stop();
    return this.#change(async () => {
      const { store } = this;
      this.#loader?.close();
      if (!store || !this.#isConfirmed(store)) return this.#close();
      await store.checkpoint();
      store.settle(horizon, Infinity);
      this.store = undefined;
      await store.close();
    });
  }

  #isConfirmed(store: Store): boolean {
    return !store.confirm || this.confirmed.position >= store.log.end;
  }

  #change<T>(change: () => Promise<T>): Promise<T> {
    this.#changes++;
    const explain = (error: NodeJS.ErrnoException) => {
      if (error instanceof SqlError || !/^(E[A-Z]+|SQLITE_\w+)$/.test(error.code ?? '')) throw error;
      const message = `could not write this node's copy of store ${this.id}: ${error.message}`;
      this.node.host.log.error(message);
      throw new SqlError(SqlState.ioError, message);
    };
    const done = this.#changing
      .then(change)
      .catch(explain)
      .finally(() => this.#changes--);
    this.#changing = done.catch(() => {});
    return done;
  }

  /** A store with nothing under way stays open, so that the reads that it is serving go on. */
  async #stepDown(): Promise<void> {
    const { primary, store } = this;
    if (!primary || !store) return;
    primary.stop();
    this.primary = undefined;
    if (store.transactions.size === 0 && this.#isConfirmed(store)) return;
    await this.#close();
    this.#open(this.reign);
  }

  async #adopt(reign: number): Promise<void> {
    if (reign !== this.reign) await writeReign(this.node.host.disk, this.id, reign);
    this.reign = reign;
  }

  #open(reign: number): void {
    const { node } = this;
    if (node.stopped) throw new NotServing(node.name, this.id);
    const store = new Store(this.id, node.host.disk, node.host.clock);
    const confirmed = new Watermark(store.log.durable);
    store.refusal = new NotServing(node.name, this.id);
    if (node.lease) {
      store.trees.base.seals = true;
      store.recentCommits = new RecentCommits(store.latestCommit);
      store.confirm = (end) => {
        this.primary?.confirm();
        return confirmed.reach(end);
      };
    }
    Object.assign(this, { store, confirmed, reign });
    keepUp(node, store, () => this.store === store);
  }

  async #close(): Promise<void> {
    const { store } = this;
    const reason = new Deposed(this.node.name, this.id);
    this.store = undefined;
    const closed = store?.abandon(reason);
    this.confirmed.fail(reason);
    await closed;
  }

  async #erase(): Promise<void> {
    this.primary?.stop();
    this.primary = undefined;
    this.#loader?.close();
    this.#loader = undefined;
    await this.#close();
    this.node.host.disk.remove(reignFile(this.id));
    this.node.host.disk.remove(storeFolder(this.id));
  }
}
