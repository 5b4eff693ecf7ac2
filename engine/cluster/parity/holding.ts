// What a parity node keeps of its groups: for each, one piece of parity and the tail of each member's log.
import { must, SqlError, SqlState } from '../../../catalog/errors.ts';
import type { StoreId } from '../../../catalog/schema/placement.ts';
import { nextTurn } from '../../../storage/host.ts';
import { type Blocks, Piece } from '../../../storage/parity/piece.ts';
import { Backoff } from '../backoff.ts';
import { NotServing } from '../channel.ts';
import type { Node } from '../node.ts';
import { isDiskError } from '../replication/replica.ts';
import { parityOf, type StoreRecord, SURPLUS_MS } from '../replication/store-record.ts';
import { fetchBlocks } from './blocks.ts';
import { type Group, groupOfStore, recordsOf } from './group.ts';
import { Tail } from './tail.ts';

const STEPS_PER_SYNC = 32;

export class Holding {
  /** Counts the primaries' calls. */
  calls = 0;
  readonly #folder: string;
  readonly #tails = new Map<StoreId, Tail>();
  #piece: Piece | undefined;
  #mending = false;
  #pauses: Backoff;
  #neededAt: number;
  #closed = false;

  constructor(
    private readonly node: Node,
    readonly group: Group,
  ) {
    this.#folder = `parity/${group.id}`;
    this.#pauses = new Backoff(node.host.clock);
    this.#neededAt = node.host.clock.monotonicMs();
  }

  tailOf(store: StoreId): Tail {
    if (this.#closed) throw new NotServing(this.node.name, store);
    const tail =
      this.#tails.get(store) ?? new Tail(this.node, store, `${this.#folder}/${this.group.stores.indexOf(store)}`);
    this.#tails.set(store, tail);
    return tail;
  }

  /** After a failure the piece is opened again, and one that is corrupt is thrown away, to be made afresh. */
  use<T>(work: (piece: Piece) => T): T {
    try {
      return work(this.#open());
    } catch (error) {
      return this.#fail(error);
    }
  }

  async sync(): Promise<void> {
    const piece = this.use((piece) => piece);
    await piece.sync().catch((error) => this.#fail(error));
    if (piece !== this.#piece) throw new SqlError(SqlState.ioError, 'its parity could not be written');
  }

  async fold(member: number): Promise<void> {
    for (let steps = 1; this.use((piece) => piece.foldSome(member)); steps++)
      await (steps % STEPS_PER_SYNC === 0 ? this.sync() : nextTurn(this.node.host.clock));
  }

  /** Starts on the stripes that are owed. `hasNews` says that what stopped the last attempt may be over. */
  mendSoon(hasNews = false): void {
    if (hasNews) this.#pauses = new Backoff(this.node.host.clock);
    if (this.#mending || !this.#pauses.isDue) return;
    const pauses = this.#pauses;
    this.#mending = true;
    this.#mendAll()
      .catch((error) => {
        if (!(error instanceof SqlError)) this.node.host.log.error({ err: error }, 'could not make parity');
      })
      .finally(() => {
        pauses.postpone();
        this.#mending = false;
      });
  }

  /** Of each slot, each member's block. `isNeeded` can spare some from being fetched. */
  async blocksAt(slots: readonly number[], isNeeded?: (slot: number, member: number) => boolean): Promise<Blocks[]> {
    const members = await Promise.all(
      this.group.stores.map(async (store, member) => {
        const needed = isNeeded ? slots.filter((slot) => isNeeded(slot, member)) : slots;
        const blocks = await fetchBlocks(this.node, store, needed, { isAwaited: !!isNeeded });
        return new Map(needed.map((slot, i) => [slot, blocks?.[i]]));
      }),
    );
    return slots.map((slot) => members.map((blocks) => blocks.get(slot)));
  }

  /** True if it has deleted its files, because no member has had a use for them for a while. */
  async eraseIfSurplus(): Promise<boolean> {
    const { map, host, name, options } = this.node;
    const needsThis = (record: StoreRecord) => Object.values(parityOf(record)).flat().includes(name);
    const { calls } = this;
    if (recordsOf(map, this.group).some(needsThis)) this.#neededAt = host.clock.monotonicMs();
    if (host.clock.monotonicMs() - this.#neededAt < SURPLUS_MS) return false;
    for (const store of this.group.stores) {
      const found = await options.coordinator.get(`stores/${store}`);
      if (found && needsThis(JSON.parse(found.value))) return false;
    }
    if (calls !== this.calls) return false;
    await this.close();
    host.disk.remove(this.#folder);
    return true;
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#closePiece();
    await Promise.all([...this.#tails.values()].map((tail) => tail.close()));
  }

  async #mendAll(): Promise<void> {
    for (let first = 0, steps = 1; ; steps++) {
      const slots = this.use((piece) => piece.owedFrom(first));
      if (slots.length === 0) return;
      const needs = new Map(this.use((piece) => slots.map((slot) => [slot, piece.neededFor(slot)])));
      const blocks = await this.blocksAt(slots, (slot, member) => must(needs.get(slot)).includes(member));
      this.use((piece) => piece.mend(slots, blocks));
      await (steps % STEPS_PER_SYNC === 0 ? this.sync() : nextTurn(this.node.host.clock));
      first = must(slots.at(-1)) + 1;
    }
  }

  #open(): Piece {
    if (this.#piece) return this.#piece;
    const { map, host, name } = this.node;
    const row = map.groups.get(this.group.id)?.coders.indexOf(name) ?? -1;
    if (row < 0 || this.#closed) throw new SqlError(SqlState.systemError, `node ${name} is not keeping that parity`);
    this.#piece = new Piece(host.disk, `${this.#folder}/piece/parity.sqlite`, this.group.stores.length, row);
    return this.#piece;
  }

  #closePiece(): void {
    this.#piece?.close();
    this.#piece = undefined;
  }

  #fail(error: unknown): never {
    if (!isDiskError(error)) throw error;
    const { log, disk } = this.node.host;
    this.#closePiece();
    if (/^SQLITE_(CORRUPT|NOTADB)/.test(error.code ?? '')) disk.remove(`${this.#folder}/piece`);
    const message = `could not use this node's parity of group ${this.group.id}: ${error.message}`;
    log.error(message);
    throw new SqlError(SqlState.ioError, message);
  }
}

export class Holdings {
  readonly #byGroup = new Map<string, Holding>();

  constructor(private readonly node: Node) {
    node.afterStop.push(() => Promise.all([...this.#byGroup.values()].map((holding) => holding.close())));
  }

  /** Of the group that a store is in. */
  of(store: StoreId): Holding {
    const id = store.slice(store.indexOf('~') + 1);
    if (this.node.stopped) throw new NotServing(this.node.name, store);
    const holding = this.#byGroup.get(id) ?? new Holding(this.node, must(groupOfStore(store)));
    this.#byGroup.set(id, holding);
    return holding;
  }

  async eraseSurplus(): Promise<void> {
    const { host, map } = this.node;
    for (const id of host.disk.list('parity')) {
      const store = [...map.stores.keys()].find((store) => groupOfStore(store)?.id === id);
      if (store !== undefined && (await this.of(store).eraseIfSurplus())) this.#byGroup.delete(id);
    }
  }
}
