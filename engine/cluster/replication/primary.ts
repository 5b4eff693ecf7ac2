import { must, SqlError } from '../../../catalog/errors.ts';
import { type NodeName, SYSTEM_STORE } from '../../../catalog/schema/placement.ts';
import { sleep } from '../../../storage/host.ts';
import type { LogPosition } from '../../../storage/store/log.ts';
import type { Store } from '../../../storage/store/store.ts';
import { Authority } from '../authority.ts';
import { Backoff } from '../backoff.ts';
import { NotServing } from '../channel.ts';
import type { Node } from '../node.ts';
import { Encoder } from '../parity/encoder.ts';
import { seatsOf } from '../parity/group.ts';
import { Signal } from '../signal.ts';
import { BackupFollower } from './backup-follower.ts';
import type { Copy } from './copy.ts';
import { Crew, ROUND_MS } from './crew.ts';
import type { Follower } from './follower.ts';
import type { FromPrimary } from './replica.ts';
import { isFull, parityOf, reignOf, type StoreRecord, wantedNodes } from './store-record.ts';

/** The log that is kept for a copy that is away, in segments of 16 MB. One that needs more takes a fresh copy. */
const SPARE_SEGMENTS = 16;
/** How long new transactions are held back, so that the open ones can end before a handover. */
const HANDOVER_MS = 400;

/** One reign over a store: ships its log, and keeps its record in the coordinator true. */
export class Primary {
  readonly reign: number;
  /** Notified when the record may need to change. */
  readonly changed: Signal;
  /** Settles once it serves, or has stopped trying to. */
  readonly started: Promise<void>;
  stopped = false;
  announced: LogPosition = 0;
  readonly backups: Crew<BackupFollower>;
  /** Set for a store that has parity. */
  readonly encoder: Encoder | undefined;
  readonly #node: Node;
  readonly #crews: Crew<Follower>[];
  readonly #handover: Backoff;

  constructor(
    readonly copy: Copy,
    readonly store: Store,
    public record: StoreRecord,
  ) {
    const { node } = copy;
    this.#node = node;
    this.reign = reignOf(record);
    this.changed = new Signal(node.host.clock);
    this.#handover = new Backoff(node.host.clock);
    this.backups = new Crew(this, {
      rosterIn: (record) => record,
      withInSync: (_, inSync) => ({ inSync }),
      isWhole: () => isFull(this.record),
      follow: (name, required) => (name === node.name ? undefined : new BackupFollower(this, name, required)),
    });
    this.encoder = copy.coded && new Encoder(this, copy.coded);
    this.#crews = this.encoder ? [this.backups, this.encoder.crew] : [this.backups];
    if (node.lease) {
      store.log.onWrite = (batch) => {
        for (const { followers } of this.#crews) for (const follower of followers.values()) follower.offer(batch);
      };
      for (const crew of this.#crews) crew.start();
      this.#tend();
      this.#govern().catch((error) => this.#giveUp(error));
    }
    this.started = this.#serve().catch((error) => this.#giveUp(error));
  }

  get heading(): FromPrimary {
    return { store: this.store.id, epoch: this.record.epoch, reign: this.reign };
  }

  /** Acknowledges the commits that every copy that counts has synced. */
  confirm(): void {
    if (this.stopped) return;
    let end = this.store.log.durable;
    for (const { followers } of this.#crews)
      for (const { required, acked } of followers.values()) if (required) end = Math.min(end, acked);
    this.copy.confirmed.raise(end);
  }

  stop(): void {
    if (this.stopped) return;
    this.stopped = true;
    this.#stopServing();
    this.store.log.onWrite = undefined;
    this.store.log.spareSegments = 0;
    for (const follower of this.#followers) follower.stop();
    this.changed.notify();
  }

  get #followers(): Follower[] {
    return this.#crews.flatMap(({ followers }) => [...followers.values()]);
  }

  /** The log may end in records that some backups lack. None may be seen until all have them. */
  async #serve(): Promise<void> {
    const { store } = this;
    const node = this.#node;
    this.confirm();
    await store.confirm?.(store.log.end);
    const authority = store.id === SYSTEM_STORE ? await Authority.start(store, node.options.coordinator) : undefined;
    if (this.stopped) return;
    if (authority) node.authority = authority;
    store.refusal = undefined;
    node.stores.set(store.id, store);
    node.map.changed.notify();
    if (node.lease) node.host.log.info(`this node is the primary of store ${store.id} from epoch ${this.reign}`);
  }

  #stopServing(): void {
    const { store } = this;
    const node = this.#node;
    store.refusal = new NotServing(node.name, store.id);
    if (!node.stores.delete(store.id) || store.id !== SYSTEM_STORE) return;
    node.snapshots.inherit(must(node.authority));
    node.authority = undefined;
  }

  #giveUp(error: unknown): void {
    if (this.stopped) return;
    if (!(error instanceof SqlError)) this.#node.host.log.error({ err: error }, `giving up store ${this.store.id}`);
    this.copy.stepDown().catch(() => {});
  }

  /** Each round: counts silence, starts on the copies that are missing, and works out what the log must keep. */
  #tend(): void {
    if (this.stopped) return;
    const { store, record } = this;
    const { host, map, name: self } = this.#node;
    this.announced = this.copy.confirmed.position;
    for (const { logged } of [...store.transactions.values(), ...store.decisions.values()])
      this.announced = Math.min(this.announced, logged ?? Infinity);
    for (const crew of this.#crews) crew.tend();
    this.encoder?.tick();
    const catchingUp = this.#followers.some(({ isLive }) => !isLive);
    const away = record.wanted.some((name) => name !== self && !record.inSync.includes(name) && map.nodes.has(name));
    store.log.spareSegments = catchingUp ? Infinity : away ? SPARE_SEGMENTS : 0;
    this.changed.notify();
    host.clock.after(ROUND_MS, () => this.#tend());
  }

  /** Makes one change of the record at a time. */
  async #govern(): Promise<void> {
    while (!this.stopped) {
      let step: Promise<void> | undefined;
      for (const crew of this.#crews) step ??= crew.dropLost();
      for (const crew of this.#crews) step ??= crew.admitReady();
      await (step ?? this.#admitSelf() ?? this.#replan() ?? this.#handOver() ?? this.changed.next());
    }
  }

  /** Once it has decoded all of a store that it took over from parity. */
  #admitSelf(): Promise<void> | undefined {
    const { name } = this.#node;
    if (this.record.inSync.includes(name) || !this.copy.isFit) return undefined;
    return this.amend(({ inSync }) => ({ inSync: [...new Set([name, ...inSync])] }));
  }

  #replan(): Promise<void> | undefined {
    const { map, rebuildAfterMs } = this.#node;
    const { record, store } = this;
    const seats = this.encoder ? seatsOf(map, store.id) : { own: wantedNodes(map, store.id, record, rebuildAfterMs) };
    if (!seats) return undefined;
    const { own: wanted, parity } = { parity: undefined, ...seats };
    if (String(wanted) === String(record.wanted) && String(parity) === String(record.parity?.wanted)) return undefined;
    return this.amend((old) => ({ wanted, parity: parity && { ...parityOf(old), wanted: parity } })).then(() => {
      for (const crew of this.#crews) crew.recruit();
    });
  }

  /** Gives the store to a node that is preferred, or to any other if this one's disk has failed. */
  #handOver(): Promise<void> | undefined {
    const { name: self, map } = this.#node;
    const { wanted, inSync } = this.record;
    const broken = this.store.trees.failure !== undefined;
    const heirs = wanted.filter((name) => inSync.includes(name));
    if (broken) heirs.push(...parityOf(this.record).inSync);
    const heir = heirs.find((name) => map.isAlive(name) && !(broken && name === self));
    if (heir === undefined || heir === self) return undefined;
    if (broken) return this.#abdicate(heir);
    if (!this.#node.serves(this.store.id) || !this.#handover.isDue) return undefined;
    return this.#quiesce().then((quiet) => {
      if (this.stopped) return undefined;
      if (quiet) return this.#abdicate(heir);
      this.store.refusal = undefined;
      this.#handover.postpone();
      return undefined;
    });
  }

  /** A handover never aborts a transaction. If the open ones do not end soon, it is tried again later. */
  async #quiesce(): Promise<boolean> {
    const { store, copy } = this;
    const { host, name } = this.#node;
    store.refusal = new NotServing(name, store.id);
    for (const deadline = host.clock.monotonicMs() + HANDOVER_MS; !this.stopped; await sleep(host.clock, 5)) {
      if (store.transactions.size === 0 && copy.confirmed.position >= store.log.end) {
        this.#stopServing();
        return true;
      }
      if (host.clock.monotonicMs() > deadline) break;
      if (store.log.written < store.log.end)
        store.log.sync().then(
          () => this.confirm(),
          () => {},
        );
    }
    return false;
  }

  async #abdicate(heir: NodeName): Promise<void> {
    this.#stopServing();
    await this.amend(() => ({ primary: heir, term: '' }));
    await this.copy.stepDown();
  }

  /** Tries until the change is made, or until it learns that its reign is over, in which case it throws. */
  async amend(change: (record: StoreRecord) => Partial<StoreRecord>): Promise<void> {
    const { options, map, host, name } = this.#node;
    const key = `stores/${this.store.id}`;
    const ignoreOutage = (error: unknown) => (error instanceof SqlError ? undefined : Promise.reject(error));
    while (!this.stopped) {
      const found = await options.coordinator.get(key).catch(ignoreOutage);
      if (found) {
        const old = JSON.parse(found.value) as StoreRecord;
        if (reignOf(old) !== this.reign || old.term !== this.record.term) break;
        const record = { ...old, ...change(old), epoch: old.epoch + 1 };
        if (await options.coordinator.compareAndSwap(key, found.revision, JSON.stringify(record)).catch(ignoreOutage)) {
          this.record = record;
          return map.noteStore(this.store.id, record);
        }
      }
      await sleep(host.clock, 50);
    }
    throw new NotServing(name, this.store.id);
  }
}
