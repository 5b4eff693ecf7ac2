import { must, SqlError } from '../../../catalog/errors.ts';
import type { NodeName, StoreId } from '../../../catalog/schema/placement.ts';
import type { Store } from '../../../storage/store/store.ts';
import { NotServing } from '../channel.ts';
import type { Node } from '../node.ts';
import { Copy } from './copy.ts';
import { ROUND_MS } from './crew.ts';
import { parityOf, reignOf, type StoreRecord, SURPLUS_MS } from './store-record.ts';

/** How long a node leaves a vacant store to each node that comes before it. */
export const TURN_MS = 400;
const belongsTo = (name: NodeName, record: StoreRecord): boolean =>
  record.wanted.includes(name) ||
  record.inSync.includes(name) ||
  (record.rebuilding ? record.primary === name : record.reigns.length === 0 && parityOf(record).wanted.includes(name));

/** All of this node's copies. It takes over vacant stores, and gives up those that others have taken. */
export class Copies {
  readonly #copies = new Map<StoreId, Copy>();
  /** When each store's present state, named by its epoch, first called for action here. */
  readonly #noticed = new Map<StoreId, { epoch: number; at: number }>();
  readonly #reportedMissing = new Set<StoreId>();
  #leaseSettled: Promise<void> | undefined;

  constructor(private readonly node: Node) {}

  of(id: StoreId): Copy {
    let copy = this.#copies.get(id);
    if (!copy) {
      copy = new Copy(this.node, id);
      this.#copies.set(id, copy);
    }
    return copy;
  }

  find(id: StoreId): Store | undefined {
    const copy = this.#copies.get(id);
    return copy?.isReadable ? copy.store : undefined;
  }

  /** Primaries and backups alike. */
  stores(): Store[] {
    return [...this.#copies.values()].flatMap(({ store }) => store ?? []);
  }

  /** Resolves once this node serves whatever it can take at once. */
  async start(): Promise<void> {
    const { map, lease } = this.node;
    if (lease) lease.onLost = () => this.#stepDown();
    await this.review();
    void (async () => {
      while (!this.node.stopped) {
        await map.changed.next(ROUND_MS);
        void this.review();
      }
    })();
    await Promise.all([...this.#copies.values()].map(({ primary }) => primary?.started));
  }

  async review(): Promise<void> {
    const { map, host, lease, stopped } = this.node;
    if (stopped) return;
    const reviews = [...map.stores].map(([id, record]) =>
      this.#review(id, record)?.catch((error) => {
        if (!(error instanceof SqlError)) host.log.error({ err: error }, `could not take care of store ${id}`);
        if (!lease) throw error;
      }),
    );
    await Promise.all(reviews);
  }

  /** Why this node will not serve a store. */
  refusalFor(id: StoreId): NotServing {
    const { name, map } = this.node;
    const copy = this.#copies.get(id);
    const record = map.stores.get(id);
    const lost =
      record &&
      String([...record.inSync, ...parityOf(record).inSync]) === name &&
      copy &&
      !copy.store &&
      !copy.isChanging;
    return new NotServing(name, id, lost);
  }

  /** Resolves once the lease is renewed, or once this node has stopped waiting for that and serves nothing. */
  leaseSettled(): Promise<void> {
    const lease = must(this.node.lease);
    this.#leaseSettled ??= lease.renewed
      .until(() => lease.held || this.node.stores.size === 0, 2 * lease.ms)
      .then((settled) => {
        this.#leaseSettled = undefined;
        if (!settled) this.#stepDown();
      });
    return this.#leaseSettled;
  }

  /** True while requests wait for the lease. Later ones must queue behind them. */
  get hasQueue(): boolean {
    return this.#leaseSettled !== undefined;
  }

  async close(horizon: number): Promise<void> {
    const closed = [...this.#copies.values()].map((copy) => copy.close(horizon));
    await Promise.all([this.node.lease?.release(), ...closed]);
  }

  #stepDown(): void {
    for (const copy of this.#copies.values()) if (copy.primary) copy.stepDown().catch(() => {});
    this.node.lease?.renewed.notify();
  }

  #review(id: StoreId, record: StoreRecord): Promise<void> | undefined {
    const { name, host, lease } = this.node;
    const belongs = belongsTo(name, record);
    if (!belongs && !this.#copies.has(id) && !host.disk.list('stores').includes(id)) return undefined;
    const copy = this.of(id);
    if (copy.isChanging) return undefined;
    if (copy.primary) {
      copy.primary.changed.notify();
      return reignOf(record) > copy.primary.reign ? copy.stepDown() : undefined;
    }
    if (lease?.held === false) return undefined;
    if (!belongs)
      return this.waited(id, record) >= SURPLUS_MS && host.disk.list('stores').includes(id)
        ? copy.erase(() => this.#isSurplus(id))
        : undefined;
    const place = this.#successors(record).indexOf(name);
    if (place < 0 || !this.#isVacant(record, this.node.map.terms.get(record.primary))) return undefined;
    if (!this.#isFit(copy, record)) return void this.#reportMissing(id, record);
    if (this.waited(id, record) < place * TURN_MS) return undefined;
    return copy.promote(async (latest) => {
      const term = lease && (await this.node.options.coordinator.get(`alive/${latest.primary}`))?.value;
      return this.#successors(latest).includes(name) && this.#isFit(copy, latest) && this.#isVacant(latest, term);
    });
  }

  /** A record that names this node, which is not serving it, is left over. A whole copy is quicker than a rebuild. */
  #isVacant(record: StoreRecord, termOfPrimary: string | undefined): boolean {
    return record.primary === this.node.name || termOfPrimary !== record.term || !!record.rebuilding;
  }

  #isFit(copy: Copy, record: StoreRecord): boolean {
    return record.reigns.length === 0 || copy.isFit;
  }

  /** The live nodes that may take a store, in turn. A store that was never served has nothing to lose. */
  #successors(record: StoreRecord): NodeName[] {
    const { primary, wanted, inSync, reigns } = record;
    const { map, name } = this.node;
    return [...new Set([primary, ...wanted, ...inSync, ...parityOf(record).wanted])].filter(
      (node) => (reigns.length === 0 || inSync.includes(node)) && (node === name || map.isAlive(node)),
    );
  }

  /** For how long this node has seen the store's record as it is. */
  waited(id: StoreId, { epoch }: StoreRecord): number {
    const now = this.node.host.clock.monotonicMs();
    if (this.#noticed.get(id)?.epoch !== epoch) this.#noticed.set(id, { epoch, at: now });
    return now - must(this.#noticed.get(id)).at;
  }

  async #isSurplus(id: StoreId): Promise<boolean> {
    const found = must(await this.node.options.coordinator.get(`stores/${id}`));
    return !belongsTo(this.node.name, JSON.parse(found.value));
  }

  /** Serving it as empty would give shorter answers. */
  #reportMissing(id: StoreId, record: StoreRecord): void {
    if (record.inSync.length + parityOf(record).inSync.length > 1 || this.#reportedMissing.has(id) || this.find(id))
      return;
    this.#reportedMissing.add(id);
    this.node.host.log.error(`the files of store ${id} are missing from the data folder, so its tables cannot be read`);
  }
}
