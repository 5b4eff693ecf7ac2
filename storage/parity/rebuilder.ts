import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { type Clock, type Disk, deferred, nextTurn, sleep } from '../host.ts';
import { Base, type Gaps } from '../store/base.ts';
import { baseFile } from '../store/base-image.ts';
import { StoreTransaction } from '../store/transaction.ts';
import type { KeyRange } from '../store/tree.ts';
import { type BlockPart, parseSlot, rowsOf, type StoredRow, sumOf } from './block.ts';
import type { Located, SlotSearch } from './block-index.ts';
import { Directory } from './directory.ts';
import { addToDigest, type Generation } from './generation.ts';
import { insertRows } from './insert-rows.ts';

/** A reader's request queues behind about this many, at each node of the group. */
const SLOTS_AT_ONCE = 64;
const SLOTS_PER_TURN = 16;
/** The other nodes read some slots while this one writes others. */
const SWEEPERS = 2;
const SLOTS_PER_FLUSH = 2048;
/** How long a failure is given to all who ask, before the slots are tried again. */
const FAILURE_MS = 100;

/** What the rest of the group can tell about the lost base. */
export interface ParitySource {
  /** Throws a `SqlError` if too little of the group is left. */
  decode(slots: readonly number[]): Promise<Buffer[]>;
  /** As `BlockIndex.find`. Undefined if there is no index to ask. */
  find(search: SlotSearch, test: (found: Located) => boolean): Located[] | undefined;
}

/** Makes a base that has a generation's tables and none of its rows, in a folder that is empty. */
export function layOutBase(disk: Disk, store: string, generation: Generation): void {
  const base = new Base(disk, baseFile(store));
  let isLaidOut = false;
  try {
    Directory.inside(base.db).generation = generation;
    for (const { name, sql, rows } of generation.trees) {
      base.db.exec(sql);
      base.rowCounts.set(name, rows);
      base.table(name);
    }
    isLaidOut = true;
  } finally {
    base.close(isLaidOut ? generation.state : undefined);
  }
}

/** Slots that are being decoded. To a reader or a writer they are a commit under way, which it waits for. */
class Arrival extends StoreTransaction {
  readonly ended = deferred();

  constructor() {
    super('parity:0:0:0');
    this.state = 'pending';
  }
}

/**
 * Fills a base that `layOutBase` made while its store is in use: what is asked for first, and the rest in the order of
 * its slots. Nothing else writes the base meanwhile, so it comes to be just the generation that parity encodes.
 */
export class Rebuilder implements Gaps {
  readonly #closed = deferred();
  readonly closed = this.#closed.promise;
  readonly #directory: Directory;
  readonly #generation: Generation;
  readonly #trees = new Map<string, { missing: number; insert(rows: readonly StoredRow[]): void }>();
  readonly #isPresent: Uint8Array;
  readonly #coming = new Map<number, Arrival>();
  /** The blocks of which only some parts have come. */
  readonly #partial = new Map<string, BlockPart[]>();
  /** No slot before it is missing. */
  #cursor = 0;
  #digest = 0;
  #unflushed = 0;
  #flushing: Promise<void> | undefined;
  /** Set once the base can take no more. */
  #failure: SqlError | undefined;

  constructor(
    private readonly host: Readonly<{ disk: Disk; clock: Clock }>,
    private readonly store: string,
    private readonly base: Base,
    private readonly source: ParitySource,
  ) {
    this.#directory = new Directory(base.db);
    this.#generation = this.#directory.generation;
    this.#isPresent = new Uint8Array(this.#generation.slots);
    for (const { name, slots } of this.#generation.trees)
      this.#trees.set(name, { missing: slots, insert: insertRows(base.db, name) });
    base.gaps = this;
  }

  fill(tree: string, range: KeyRange, reverse = false, most = SLOTS_AT_ONCE): StoreTransaction | undefined {
    if (!this.#trees.get(tree)?.missing) return undefined;
    if (this.#failure) throw this.#failure;
    const lacks = ({ slot, low }: Located) => {
      const entry = this.#isPresent[slot] ? this.#directory.at(slot) : undefined;
      return entry?.tree !== tree || entry.low !== low;
    };
    const slots = this.source.find({ tree, range, reverse, most }, lacks)?.map(({ slot }) => slot);
    if (slots?.length === 0) return undefined;
    // Without an index, or with one that is seen to be wrong, only the whole tree will do.
    return slots?.every((slot) => this.#isPresent[slot] === 0) ? this.#request(slots) : this.#requestNext();
  }

  /** Fills all the gaps, and makes the base durable. False if `goOn` stopped it, after which `fill` still works. */
  async sweep(goOn: () => boolean): Promise<boolean> {
    const sweeper = async () => {
      while (!this.#failure && goOn()) {
        const arrival = this.#requestNext();
        if (!arrival) return;
        await arrival.ended.promise;
      }
    };
    await Promise.all(Array.from({ length: SWEEPERS }, sweeper));
    if (!goOn()) return false;
    if (this.#failure) throw this.#failure;
    if (this.#digest !== this.#generation.digest)
      throw new SqlError(SqlState.dataCorrupted, `what parity gave for store ${this.store} fails its checksum`);
    while (this.#flushing) await this.#flushing;
    await this.#flush();
    this.base.gaps = undefined;
    this.#closed.resolve();
    return true;
  }

  /** For when the store closes. */
  stop(reason: SqlError): void {
    this.#failure ??= reason;
    for (const arrival of new Set(this.#coming.values())) {
      arrival.doubt = reason;
      arrival.wakeWaiters();
      arrival.ended.resolve();
    }
    void Promise.allSettled([this.#flushing]).then(() => this.#closed.resolve());
  }

  /** Undefined if no slot is missing. */
  #requestNext(): Arrival | undefined {
    const isPresent = this.#isPresent;
    while (isPresent[this.#cursor]) this.#cursor++;
    const slots: number[] = [];
    for (let slot = this.#cursor; slot < isPresent.length && slots.length < SLOTS_AT_ONCE; slot++)
      if (!isPresent[slot] && !this.#coming.has(slot)) slots.push(slot);
    return slots.length > 0 ? this.#request(slots) : this.#coming.get(this.#cursor);
  }

  /** Gives the arrival of the first. */
  #request(slots: readonly number[]): Arrival | undefined {
    const fresh = slots.filter((slot) => !this.#coming.has(slot));
    if (fresh.length > 0) void this.#bring(fresh, new Arrival());
    return this.#coming.get(slots[0] as number);
  }

  async #bring(slots: readonly number[], arrival: Arrival): Promise<void> {
    for (const slot of slots) this.#coming.set(slot, arrival);
    try {
      await this.#write(slots, await this.source.decode(slots));
    } catch (error) {
      const message = `could not rebuild store ${this.store}: ${(error as Error).message}`;
      if (!(error instanceof SqlError)) this.stop(new SqlError(SqlState.ioError, message));
      arrival.doubt ??= error as SqlError;
      arrival.wakeWaiters();
      await sleep(this.host.clock, FAILURE_MS);
    }
    for (const slot of slots) this.#coming.delete(slot);
    arrival.wakeWaiters();
    arrival.ended.resolve();
  }

  async #write(slots: readonly number[], contents: readonly Buffer[]): Promise<void> {
    for (const [i, bytes] of contents.entries()) {
      if (i > 0 && i % SLOTS_PER_TURN === 0) await nextTurn(this.host.clock);
      while (this.#flushing) await this.#flushing;
      if (this.#failure) throw this.#failure;
      this.#add(slots[i] as number, bytes);
      if (++this.#unflushed >= SLOTS_PER_FLUSH) await this.#flush();
    }
  }

  #add(slot: number, bytes: Buffer): void {
    const [part, sum] = [parseSlot(bytes), sumOf(bytes)];
    const tree = must(this.#trees.get(part.tree));
    this.#directory.put({ ...part, slot, sum });
    this.#digest = addToDigest(this.#digest, sum);
    const name = `${part.tree} ${part.low}`;
    const parts = this.#partial.get(name) ?? [];
    if (parts.push(part) < part.parts) this.#partial.set(name, parts);
    else {
      this.#partial.delete(name);
      tree.insert(rowsOf(parts.sort((a, b) => a.part - b.part)));
      this.base.table(part.tree)?.findHighest();
    }
    this.#isPresent[slot] = 1;
    tree.missing--;
  }

  /** Makes all that was added durable. It also keeps the write-ahead file small. */
  #flush(): Promise<void> {
    const flush = async () => {
      this.#unflushed = 0;
      if (!(await this.base.commit(this.#generation.state)))
        throw new SqlError(SqlState.objectInUse, `another program is reading the file of store ${this.store}`);
    };
    this.#flushing = flush().finally(() => {
      this.#flushing = undefined;
    });
    return this.#flushing;
  }
}
