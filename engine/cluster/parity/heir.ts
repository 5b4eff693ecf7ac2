// When a store has lost its only whole copy, one of its parity nodes decodes the base, adds the log's tail that it
// holds, and becomes the primary. The store later moves home, or to a spare, as any copy does.
import { must, SqlError, SqlState } from '../../../catalog/errors.ts';
import type { StoreId } from '../../../catalog/schema/placement.ts';
import { nextTurn } from '../../../storage/host.ts';
import type { Generation } from '../../../storage/parity/generation.ts';
import { Rebuilder } from '../../../storage/parity/rebuilder.ts';
import { Backoff } from '../backoff.ts';
import type { Node } from '../node.ts';
import { TURN_MS } from '../replication/copies.ts';
import { parityOf, type StoreRecord } from '../replication/store-record.ts';
import { Decoder, SLOTS_AT_ONCE } from './decoder.ts';
import { groupOfStore } from './group.ts';
import { Holdings } from './holding.ts';

const BATCHES_PER_FLUSH = 64;
const MAX_PAUSE_MS = 4000;

const slotsFrom = (first: number, { slots }: Generation): number[] =>
  Array.from({ length: Math.min(SLOTS_AT_ONCE, slots - first) }, (_, i) => first + i);

/** One attempt. */
class Rebuild {
  readonly #decoder: Decoder;
  readonly #key: string;

  constructor(
    private readonly node: Node,
    private readonly store: StoreId,
    /** The record that was vacant, and then that which names this node. */
    private record: StoreRecord,
  ) {
    this.#decoder = new Decoder(node, store);
    this.#key = `stores/${store}`;
  }

  /** Any generation that was ever committed will do, if the tail reaches back to it. */
  async run(): Promise<void> {
    const { node, store } = this;
    const tail = node.service(Holdings).of(store).tailOf(store);
    const copy = node.copies.of(store);
    try {
      for (const generation of await this.#decoder.generations()) {
        const { replayFrom } = generation.state;
        if (!tail.log || tail.log.start > replayFrom || tail.log.end < replayFrom) continue;
        // Statements wait for a rebuild, so none is announced that cannot even begin.
        const first = await this.#decoder.decode(slotsFrom(0, generation), generation.id);
        if (!first) continue;
        if (!(await this.#claim())) return;
        const { epoch } = this.record;
        const started = node.host.clock.monotonicMs();
        await copy.restore(epoch, async () => {
          await this.#decodeBase(generation, first);
          return tail.bequeath(epoch + 1, replayFrom);
        });
        const ms = Math.round(node.host.clock.monotonicMs() - started);
        node.host.log.info(`store ${store} was rebuilt from parity in ${ms} ms`);
        return await copy.promote(async (latest) => latest.epoch === epoch);
      }
    } finally {
      if (this.#holdsClaim) await this.#swap({ term: '', rebuilding: undefined });
    }
  }

  get #holdsClaim(): boolean {
    const { map, name, stopped } = this.node;
    const { epoch, rebuilding, primary } = this.record;
    return !stopped && !!rebuilding && primary === name && map.stores.get(this.store)?.epoch === epoch;
  }

  /** Keeps the other parity nodes from doing the same work. Only the coordinator knows that a lease has lapsed. */
  async #claim(): Promise<boolean> {
    const { name, options, term } = this.node;
    const { primary, term: theirs } = this.record;
    if (primary !== name && (await options.coordinator.get(`alive/${primary}`))?.value === theirs) return false;
    return term !== undefined && this.#swap({ primary: name, term, rebuilding: true });
  }

  async #swap(change: Partial<StoreRecord>): Promise<boolean> {
    const { options, map } = this.node;
    const found = must(await options.coordinator.get(this.#key));
    if ((JSON.parse(found.value) as StoreRecord).epoch !== this.record.epoch) return false;
    const record = { ...this.record, ...change, epoch: this.record.epoch + 1 };
    if (!(await options.coordinator.compareAndSwap(this.#key, found.revision, JSON.stringify(record)))) return false;
    this.record = record;
    map.noteStore(this.store, record);
    return true;
  }

  async #decodeBase(generation: Generation, first: Buffer[]): Promise<void> {
    const { node, store } = this;
    const rebuilder = new Rebuilder(node.host.disk, store, generation);
    try {
      for (let [slot, batch] = [0, first as Buffer[] | undefined]; slot < generation.slots; slot += SLOTS_AT_ONCE) {
        if (!batch) throw new SqlError(SqlState.systemError, `too little is left of the group of store ${store}`);
        if (!this.#holdsClaim) throw new SqlError(SqlState.systemError, `another node has taken store ${store}`);
        // The other nodes read the next slots while this one writes.
        const next = this.#decoder.decode(slotsFrom(slot + SLOTS_AT_ONCE, generation), generation.id);
        const writing = async (slots: Buffer[]) => {
          await nextTurn(node.host.clock);
          for (const [i, bytes] of slots.entries()) rebuilder.add(slot + i, bytes);
          if (slot > 0 && slot % (SLOTS_AT_ONCE * BATCHES_PER_FLUSH) === 0) await rebuilder.flush();
        };
        [batch] = await Promise.all([next, writing(batch)]);
      }
      await rebuilder.finish();
    } finally {
      rebuilder.close();
    }
  }
}

/** Looks for vacant stores that this node has parity of. */
export class Heir {
  readonly #running = new Set<StoreId>();
  /** Failed attempts are spaced out for as long as the same nodes are alive. */
  readonly #attempts = new Map<StoreId, { readonly terms: string; readonly pauses: Backoff }>();

  constructor(private readonly node: Node) {}

  review(): void {
    const { map, host } = this.node;
    for (const [store, record] of map.stores) {
      if (this.#running.has(store) || !this.#isItsTurn(store, record)) continue;
      const terms = String([...map.terms.values(), record.reigns.at(-1)?.epoch]);
      const earlier = this.#attempts.get(store);
      const pauses = earlier?.terms === terms ? earlier.pauses : new Backoff(host.clock, MAX_PAUSE_MS);
      this.#attempts.set(store, { terms, pauses });
      if (!pauses.isDue) continue;
      this.#running.add(store);
      new Rebuild(this.node, store, record)
        .run()
        .catch((error) => {
          const what = `store ${store} could not be rebuilt from parity`;
          if (error instanceof SqlError) host.log.warn(`${what}: ${error.message}`);
          else host.log.error({ err: error }, what);
        })
        .finally(() => {
          pauses.postpone();
          this.#running.delete(store);
        });
    }
  }

  /** Whole copies come first. The parity nodes start from different ones for each member, to share the work. */
  #isItsTurn(store: StoreId, record: StoreRecord): boolean {
    const { map, name, lease, copies } = this.node;
    const { inSync } = parityOf(record);
    if (!inSync.includes(name) || !lease?.held) return false;
    if (record.primary !== name && map.terms.get(record.primary) === record.term) return false;
    const copy = copies.of(store);
    if (copy.primary || copy.isChanging || (copy.isFit && record.inSync.includes(name))) return false;
    const heirs = inSync.filter((other) => map.isAlive(other)).sort();
    const place = (heirs.indexOf(name) + must(groupOfStore(store)).member) % heirs.length;
    const whole = record.inSync.filter((other) => other !== name && map.isAlive(other));
    return copies.waited(store, record) >= (whole.length + place) * TURN_MS;
  }
}
