import type { Row } from '../../catalog/types/type.ts';
import { BatchGauge } from '../footprint.ts';
import type { Disk } from '../host.ts';
import type { Delta, Version } from './delta.ts';
import type { LogPosition } from './log.ts';
import { markOf, type Records } from './spill/block.ts';
import { mergeHistory, type Steps, worthMerging } from './spill/compaction.ts';
import { spillLimits } from './spill/limits.ts';
import { Choice } from './spill/lookup.ts';
import { Merge } from './spill/merge.ts';
import { recordsFor } from './spill/overflow.ts';
import { Spill } from './spill/spill.ts';
import { StoreTransaction } from './transaction.ts';
import type { Key, Timestamp, TreeSpec } from './tree.ts';
import type { Trees } from './trees.ts';

/** Commits whose versions are in runs: one large transaction, or many small ones. */
interface Layer {
  readonly spill: Spill;
  /** Of its latest commit, and its earliest record. */
  readonly timestamp: Timestamp;
  readonly logged: LogPosition | undefined;
  growth: Map<Delta, number> | undefined;
}

type Commit = StoreTransaction | Layer;

const isLayer = (commit: Commit): commit is Layer => !(commit instanceof StoreTransaction);
const EVERYTHING = { snapshot: Infinity, transaction: '', statement: 0 };
export const KEYS_PER_STEP = 1024;
const BYTES_PER_STEP = 2 ** 20;
const MAX_TURNS = 16;

class BaseChanges {
  readonly keys: Key[] = [];
  readonly rows: Row[] = [];
  readonly removed: Key[] = [];
  #width = 0;

  constructor(public spec: TreeSpec) {}

  /** Only committed rows may shape the base: a column that was added and rolled back could return as another type. */
  add(key: Key, row: Row | null, spec: TreeSpec): void {
    if (!row) return void this.removed.push(key);
    this.keys.push(key);
    this.rows.push(row);
    if (row.length > this.#width) [this.#width, this.spec] = [row.length, spec];
  }
}

const specOf = ({ owner, entry }: Version) => owner.specs.get(entry.delta) as TreeSpec;

/** Moves committed versions to the base once no snapshot can tell the difference, and out of memory until then. */
export class Settler {
  /** In order of commit here. That is close to timestamp order, and is each key's own order. */
  #queue: Commit[] = [];
  /** How many at the front of the queue the base's row counts cover. */
  #counted = 0;
  #memoryBytes = 0;
  #layers = 0;
  /** The first layer's way into the base. */
  #sweep: Steps | undefined;
  #merge: { readonly layers: readonly Layer[]; readonly into: Spill; readonly steps: Steps } | undefined;
  /** How much has gone from runs to the base. The log had it long before, so it says nothing of the base's growth. */
  bytesSwept = 0;

  constructor(
    private readonly trees: Trees,
    private readonly disk: Disk,
  ) {}

  add(transaction: StoreTransaction): void {
    const { overflow, timestamp, logged, growth } = transaction;
    if (overflow) {
      overflow.spill.remove(({ locks }) => locks);
      this.#queue.push({ spill: overflow.spill, timestamp, logged, growth });
      this.#layers++;
    } else if (transaction.versions.length > 0) {
      this.#queue.push(transaction);
      this.#memoryBytes += transaction.bytes + TRANSACTION_BYTES;
      if (this.#memoryBytes > spillLimits.committedBytes) this.#spillAll();
    }
  }

  /** Whether it is moving a large commit to the base, with so little queued behind that it need not hurry. */
  get canWait(): boolean {
    return this.#sweep !== undefined && this.#layers <= spillLimits.runs / 2;
  }

  /** The first log record that the base still lacks. */
  get oldestLogged(): LogPosition {
    return this.#queue.reduce((oldest, { logged }) => Math.min(oldest, logged ?? Infinity), Infinity);
  }

  /** Does a bounded amount of work, and says whether there was any. */
  step(horizon: Timestamp): boolean {
    const [first] = this.#queue;
    if (!first) return false;
    if (first.timestamp > horizon) return this.#compact();
    this.#pass(horizon);
    if (!isLayer(first)) this.#settleFromMemory(horizon);
    else {
      if (this.#merge?.layers.includes(first)) this.#abandonMerge();
      this.#sweep ??= this.#sweepLayer(first);
      // The longer the queue, the larger its share of the thread, so that a series of loads cannot outrun the base.
      let done = false;
      for (let turns = Math.min(this.#layers / spillLimits.runs, MAX_TURNS); turns > 0 && !done; turns--)
        done = this.#sweep.next().done === true;
      if (done) {
        this.#sweep = undefined;
        this.#layers--;
        this.#dequeue(1);
      }
    }
    return true;
  }

  close(): void {
    this.#abandonMerge();
    for (const commit of this.#queue) if (isLayer(commit)) commit.spill.close();
  }

  /** Moves the base's timestamp past commits. It counts their rows in the same step, since a replay assumes that. */
  #pass(horizon: Timestamp): void {
    const { base } = this.trees;
    for (
      let commit = this.#queue[this.#counted];
      commit && commit.timestamp <= horizon;
      commit = this.#queue[++this.#counted]
    ) {
      const { specs } = isLayer(commit) ? commit.spill : commit;
      for (const [delta, rows] of commit.growth ?? []) {
        const spec = specs.get(delta);
        delta.growth -= rows;
        if (rows === 0 || !spec) continue;
        base.tableFor(spec);
        base.rowCounts.set(delta.name, (base.rowCounts.get(delta.name) ?? 0) + rows);
      }
      commit.growth = undefined;
      this.trees.timestamp = Math.max(this.trees.timestamp, commit.timestamp);
    }
  }

  #dequeue(count: number): void {
    this.#queue.splice(0, count);
    this.#counted -= count;
  }

  #settleFromMemory(horizon: Timestamp): void {
    const transactions: StoreTransaction[] = [];
    let count = 0;
    for (const commit of this.#queue) {
      if (isLayer(commit) || commit.timestamp > horizon || count >= KEYS_PER_STEP) break;
      transactions.push(commit);
      count += commit.versions.length;
    }
    const byTree = new Map<Delta, BaseChanges>();
    // A hot row's many versions settle as one write.
    for (const version of this.#detach(transactions)) {
      const { delta, key } = version.entry;
      const spec = specOf(version);
      const changes = byTree.get(delta) ?? new BaseChanges(spec);
      byTree.set(delta, changes);
      changes.add(key, version.row, spec);
    }
    this.#dequeue(transactions.length);
    for (const [, changes] of this.#rowsFirst(byTree)) this.#write(changes);
  }

  /** Takes the oldest transactions' versions out of memory, and gives each key's newest. */
  #detach(transactions: readonly StoreTransaction[]): Version[] {
    const newest: Version[] = [];
    for (const transaction of transactions) transaction.leaving = true;
    const seen = new Set<unknown>();
    for (const transaction of transactions) {
      for (const { entry } of transaction.versions) {
        // An entry that lives on may have a long chain, which is walked only once.
        const version = entry.newest && !seen.has(entry) ? entry.detachLeaving() : undefined;
        if (version) newest.push(version);
        if (entry.newest) seen.add(entry);
      }
      this.#memoryBytes -= transaction.bytes + TRANSACTION_BYTES;
    }
    return newest;
  }

  /** Its runs go once a tree is done. Until then, readers take from them only the keys that the base lacks. */
  *#sweepLayer({ spill }: Layer): Steps {
    const choice = new Choice(EVERYTHING);
    for (const [delta, runs] of this.#rowsFirst(spill.runs)) {
      const spec = spill.specs.get(delta) as TreeSpec;
      const bytesPerKey = runs.reduce((sum, run) => sum + run.bytes, 0) / runs.reduce((sum, run) => sum + run.count, 0);
      const gauge = new BatchGauge(KEYS_PER_STEP, BYTES_PER_STEP);
      for (const merge = new Merge(runs, {}); merge.top; ) {
        const changes = new BaseChanges(spec);
        let count = 0;
        for (let isFull = false; !isFull && merge.top; count++) {
          const key = merge.top.key as Key;
          choice.start(undefined);
          choice.offerMerged(merge, key);
          if (choice.row !== undefined) changes.add(key, choice.row, spec);
          isFull = gauge.isFilledBy(choice.row);
        }
        this.#write(changes);
        const next = merge.top?.key;
        if (next !== undefined) for (const run of runs) if (run.first < next) run.first = next;
        this.bytesSwept += count * bytesPerKey;
        yield;
      }
      spill.remove((_, tree) => tree === delta);
    }
    spill.close();
  }

  /** An order of which this copy has only the keys must follow the one that has its rows. */
  #rowsFirst<T>(byTree: ReadonlyMap<Delta, T>): [Delta, T][] {
    const turnOf = ([{ name }]: [Delta, T]) => Number(this.trees.base.hasOnlyKeysOf(name));
    return [...byTree].sort((a, b) => turnOf(a) - turnOf(b));
  }

  #write({ spec, keys, rows, removed }: BaseChanges): void {
    const table = this.trees.base.tableFor(spec);
    if (rows.length > 0) table.put(spec, keys, rows);
    if (removed.length > 0) table.remove(removed);
  }

  /** Each stretch of transactions between layers becomes a layer, so that the queue keeps its order. */
  #spillAll(): void {
    const queue: Commit[] = [];
    let stretch: StoreTransaction[] = [];
    const endStretch = () => {
      if (stretch.length > 0) queue.push(this.#spillHistory(stretch));
      stretch = [];
    };
    for (const commit of this.#queue) {
      if (!isLayer(commit)) stretch.push(commit);
      else {
        endStretch();
        queue.push(commit);
      }
    }
    endStretch();
    this.#setLayers(queue);
  }

  #spillHistory(transactions: readonly StoreTransaction[]): Layer {
    const spill = new Spill(this.disk);
    const byTree = new Map<Delta, Records>();
    const widths = new Map<Delta, number>();
    for (const { versions, timestamp } of transactions) {
      for (const version of versions) {
        const { entry, mode, row, movedTo } = version;
        recordsFor(byTree, entry.delta).add(entry.key, timestamp, markOf(mode, 0), row, movedTo);
        if ((row?.length ?? 0) <= (widths.get(entry.delta) ?? -1)) continue;
        widths.set(entry.delta, row?.length ?? 0);
        spill.specs.set(entry.delta, specOf(version));
      }
    }
    for (const [delta, records] of byTree) spill.add(delta, records.sorted().pack());
    this.#detach(transactions);
    return layerOf(transactions, spill);
  }

  #setLayers(queue: Commit[]): void {
    this.#queue = queue;
    this.#layers = queue.filter(isLayer).length;
    this.#counted = 0;
  }

  /** While an old snapshot holds the queue back, its layers are merged. */
  #compact(): boolean {
    if (!this.#merge) {
      if (this.#layers <= spillLimits.runs || this.#sweep) return false;
      this.#spillAll();
      const layers = worthMerging(this.#queue as Layer[], ({ spill }) => spill.bytes) as Layer[];
      const into = new Spill(this.disk);
      this.#merge = {
        layers,
        into,
        steps: mergeHistory(
          layers.map(({ spill }) => spill),
          into,
        ),
      };
    }
    const { layers, into, steps } = this.#merge;
    if (!steps.next().done) return true;
    this.#merge = undefined;
    for (const { spill } of layers) spill.close();
    this.#setLayers(
      this.#queue.toSpliced(this.#queue.indexOf(layers[0] as Layer), layers.length, layerOf(layers, into)),
    );
    return true;
  }

  #abandonMerge(): void {
    this.#merge?.into.close();
    this.#merge = undefined;
  }
}

/** What a committed transaction takes in memory, beside its versions. */
const TRANSACTION_BYTES = 700;

function layerOf(commits: readonly Commit[], spill: Spill): Layer {
  const growth = new Map<Delta, number>();
  let [timestamp, logged] = [0, Infinity];
  for (const commit of commits) {
    timestamp = Math.max(timestamp, commit.timestamp);
    logged = Math.min(logged, commit.logged ?? Infinity);
    for (const [delta, rows] of commit.growth ?? []) growth.set(delta, (growth.get(delta) ?? 0) + rows);
  }
  return { spill, timestamp, logged, growth };
}
