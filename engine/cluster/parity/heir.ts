// When a store has lost its only whole copy, one of its parity nodes becomes the primary at once, on the log's tail
// that it holds and a base with no rows. It decodes what statements ask for as they do, and the rest meanwhile. The
// store later moves home, or to a spare, as any copy does.
import { must, SqlError, SqlState } from '../../../catalog/errors.ts';
import type { StoreId } from '../../../catalog/schema/placement.ts';
import { sleep } from '../../../storage/host.ts';
import type { Generation } from '../../../storage/parity/generation.ts';
import { layOutBase, type ParitySource, type Rebuilder } from '../../../storage/parity/rebuilder.ts';
import { Backoff } from '../backoff.ts';
import type { Node } from '../node.ts';
import { TURN_MS } from '../replication/copies.ts';
import { parityOf, reignOf, type StoreRecord } from '../replication/store-record.ts';
import { FAILOVER_LEASES } from '../routing.ts';
import { Decoder } from './decoder.ts';
import { canRebuild, groupOfStore } from './group.ts';
import { Holdings } from './holding.ts';

const MAX_PAUSE_MS = 4000;
const TRIAL_SLOTS = 8;
const RETRY_MS = 100;

/** One attempt. */
class Rebuild {
  readonly #decoder: Decoder;
  readonly #key: string;
  #hasClaimed = false;

  constructor(
    private readonly node: Node,
    private readonly store: StoreId,
    /** The record that was vacant, and then that which names this node. */
    private record: StoreRecord,
  ) {
    this.#decoder = new Decoder(node, store, true);
    this.#key = `stores/${store}`;
  }

  /** Any generation that was ever committed will do, if the tail reaches back to it. */
  async run(): Promise<void> {
    const { node, store } = this;
    const tail = node.service(Holdings).of(store).tailOf(store);
    try {
      for (const generation of await this.#decoder.generations()) {
        const { replayFrom } = generation.state;
        if (!tail.log || tail.log.start > replayFrom || tail.log.end < replayFrom) continue;
        // A store that is served keeps others from taking it, so none is that cannot even be begun on.
        const trial = [...Array(Math.min(TRIAL_SLOTS, generation.slots)).keys()];
        if (!(await this.#decoder.decode(trial, generation.id))) continue;
        if (!(await this.#claim())) return;
        const { epoch } = this.record;
        const copy = node.copies.of(store);
        const rebuilder = await copy.restore(epoch, await this.#sourceOf(generation), () => {
          layOutBase(node.host.disk, store, generation);
          return tail.bequeath(epoch + 1, replayFrom);
        });
        await copy.promote(async (latest) => latest.epoch === epoch);
        return await this.#fillBase(rebuilder);
      }
    } finally {
      if (this.#holdsClaim) await this.#swap({ term: '', rebuilding: undefined });
    }
  }

  get #holdsClaim(): boolean {
    const { map, name, stopped } = this.node;
    const { epoch, primary } = this.record;
    return !stopped && this.#hasClaimed && primary === name && map.stores.get(this.store)?.epoch === epoch;
  }

  /** Keeps the other parity nodes from doing the same work. Only the coordinator knows that a lease has lapsed. */
  async #claim(): Promise<boolean> {
    const { name, options, term } = this.node;
    const { primary, term: theirs } = this.record;
    if (primary !== name && (await options.coordinator.get(`alive/${primary}`))?.value === theirs) return false;
    this.#hasClaimed = term !== undefined && (await this.#swap({ primary: name, term, rebuilding: true }));
    return this.#hasClaimed;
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

  async #sourceOf({ id }: Generation): Promise<ParitySource> {
    const { node, store } = this;
    const holding = node.service(Holdings).of(store);
    const { member } = must(groupOfStore(store));
    // Another piece may be the one that heard of the commit.
    if (holding.use((piece) => piece.advance(member, id))) await holding.fold(member);
    return {
      decode: (slots) => this.#decode(slots, id),
      find: (search, test) => holding.use((piece) => piece.indexOf(member, id)?.find(member, search, test)),
    };
  }

  /** It waits for the group's other nodes as long as a statement would for a failover. */
  async #decode(slots: readonly number[], generation: string): Promise<Buffer[]> {
    const { node, store } = this;
    const { clock } = node.host;
    for (const deadline = clock.monotonicMs() + FAILOVER_LEASES * must(node.lease).ms; ; await sleep(clock, RETRY_MS)) {
      const decoded = await this.#decoder.decode(slots, generation);
      if (decoded) return decoded;
      if (node.stopped || !canRebuild(node.map, store) || clock.monotonicMs() > deadline)
        throw new SqlError(SqlState.systemError, `too little is left of the group of store ${store}`);
    }
  }

  /** Goes on for as long as this node is the primary, which it is until a whole copy has caught up. */
  async #fillBase(rebuilder: Rebuilder): Promise<void> {
    const { node, store } = this;
    const { clock, log } = node.host;
    const copy = node.copies.of(store);
    const { primary } = copy;
    if (!primary) return;
    const started = clock.monotonicMs();
    try {
      if (!(await rebuilder.sweep(() => !primary.stopped))) return;
      await copy.finishRestoring(rebuilder);
      log.info(`store ${store} was rebuilt from parity in ${Math.round(clock.monotonicMs() - started)} ms`);
    } catch (error) {
      if (primary.stopped) return;
      // Another parity node may do better.
      await copy.erase(async () => true);
      this.record = primary.record;
      throw error;
    }
  }
}

/** Looks for vacant stores that this node has parity of. */
export class Heir {
  readonly #running = new Set<StoreId>();
  /** Failed attempts are spaced out for as long as the same nodes are alive, and no other has served the store. */
  readonly #attempts = new Map<StoreId, Readonly<{ terms: string; reign: number; pauses: Backoff }>>();

  constructor(private readonly node: Node) {}

  review(): void {
    const { map, host } = this.node;
    for (const [store, record] of map.stores) {
      if (this.#running.has(store) || !this.#isItsTurn(store, record)) continue;
      const terms = String([...map.terms.values()]);
      const earlier = this.#attempts.get(store);
      const isRepeat = earlier?.terms === terms && earlier.reign === reignOf(record);
      const pauses = isRepeat ? earlier.pauses : new Backoff(host.clock, MAX_PAUSE_MS);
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
          this.#attempts.set(store, { terms, reign: reignOf(must(map.stores.get(store))), pauses });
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
