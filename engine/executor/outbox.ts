// The sending end of an exchange. Its subplan runs once, as far as any reader has asked, and its rows are sorted into
// a list for each reader. They stay until the statement's part is over, on disk past `work_mem`, so a slow reader
// stalls nobody, and one that starts again, after a failover or a hash table's overflow, finds them all.
import { LRUCache } from 'lru-cache';
import type { MaybePromise } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Distribution, NodeName } from '../../catalog/schema/placement.ts';
import type { Row, TypeId, Value } from '../../catalog/types/type.ts';
import { BATCH_BYTES, rowBytes } from '../../storage/footprint.ts';
import { BATCH_ROWS, type Batch, nextBatch, runTask, type Stream, type Task, wait } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { ordersOf, router } from '../tables/keys.ts';
import { Control } from './control.ts';
import { addReport, takeReport } from './measure.ts';
import { type PackedStream, packRows } from './row-packing.ts';
import { type Extent, SpillFile } from './spill.ts';

/** One run of a plan that has exchanges. */
export type Scope = Readonly<{ id: string; home: NodeName }>;

/** Which reader each row is for: the one whose position the distribution gives for these columns. */
export type Routing = Readonly<{
  distribution: Distribution;
  columns: readonly number[];
  types: readonly TypeId[];
  readers: number;
}>;

/** Packed rows are small, cost the collector nothing, and can go to any number of readers as they are. */
type Kept = Readonly<{ count: number; at: Buffer | Extent }>;

const CHECK_HOME_MS = 5000;

const over = () => new SqlError(SqlState.queryCanceled, 'the statement that this exchange belongs to has ended');

export class Outbox {
  readonly #lists: Kept[][];
  readonly #filling: Row[][];
  readonly #filledBytes: number[] = [];
  readonly #file: SpillFile;
  readonly #control: Control;
  readonly #stream: Stream;
  readonly #readerOf: (row: Row) => number;
  #advancing: Promise<void> | undefined;
  #end: { error?: unknown } | undefined;

  /** Without `routing`, every reader gets every row. */
  constructor(
    node: Node,
    private readonly budget: { bytes: number },
    catalog: Catalog,
    private readonly routing: Routing | undefined,
    open: (control: Control) => Stream,
  ) {
    this.#lists = Array.from({ length: routing?.readers ?? 1 }, () => []);
    this.#filling = this.#lists.map(() => []);
    this.#control = new Control(node.host.clock);
    this.#file = new SpillFile(node.host.disk, this.#control);
    this.#stream = open(this.#control);
    const route = routing && router(routing.distribution, ordersOf(catalog, routing.types), routing.readers);
    const key: Value[] = [];
    this.#readerOf = (row) => {
      if (!route) return 0;
      const { columns } = routing;
      for (let i = 0; i < columns.length; i++) key[i] = row[columns[i] as number] as Value;
      return route(key);
    };
  }

  *read(reader: number, control: Control): PackedStream {
    const list = this.#lists[this.routing ? reader : 0] as Kept[];
    for (let next = 0; ; ) {
      if (this.#end && 'error' in this.#end) throw this.#end.error;
      addReport(control, takeReport(this.#control));
      const item = list[next];
      if (item) next++;
      else if (this.#end) return;
      if (item) yield { count: item.count, bytes: Buffer.isBuffer(item.at) ? item.at : this.#file.readPacked(item.at) };
      else yield* wait(this.#advance());
      const pause = control.pace();
      if (pause) yield pause;
    }
  }

  /** Runs the subplan to its end, as part of the caller's own task. */
  *fill(): Task<void> {
    while (!this.#end) yield* this.#step();
  }

  close(): void {
    this.#end = { error: over() };
    if (this.#advancing) this.#control.stop(over());
    else this.#stream.return();
    this.#file.close();
  }

  /** A task of its own, so that a reader who is cancelled does not take it along. */
  #advance(): MaybePromise<void> {
    const stepping = this.#advancing ?? runTask(this.#step(), this.#control);
    if (stepping instanceof Promise) {
      this.#advancing ??= stepping.finally(() => {
        this.#advancing = undefined;
      });
    }
    return this.#advancing;
  }

  #deal(batch: Batch): void {
    for (const row of batch) {
      const reader = this.#readerOf(row);
      this.#filling[reader]?.push(row);
      this.#filledBytes[reader] = (this.#filledBytes[reader] ?? 0) + rowBytes(row);
    }
  }

  *#step(): Task<void> {
    try {
      const batch = yield* nextBatch(this.#stream);
      if (this.#end) throw over();
      if (batch) this.#deal(batch);
      for (const [reader, rows] of this.#filling.entries()) {
        const hasRoom = rows.length < BATCH_ROWS / 2 && (this.#filledBytes[reader] ?? 0) < BATCH_BYTES / 2;
        if (rows.length === 0 || (batch && hasRoom)) continue;
        const bytes = packRows(rows);
        // What is kept is copied, since it is a slice of the encoder's far larger buffer.
        const fits = bytes.length <= this.budget.bytes;
        if (fits) this.budget.bytes -= bytes.length;
        this.#lists[reader]?.push({
          count: rows.length,
          at: fits ? Buffer.from(bytes) : this.#file.appendPacked(bytes),
        });
        this.#filling[reader] = [];
        this.#filledBytes[reader] = 0;
      }
      if (!batch) this.#end = {};
    } catch (error) {
      this.#end ??= { error };
      this.#stream.return();
      throw error;
    }
  }
}

interface Open {
  readonly budget: { bytes: number };
  readonly boxes: Map<string, Outbox>;
}

const endScope = defineProcedure('exchange.end', (node, id: string) => node.service(Outboxes).release(id));
const isRunning = defineProcedure('exchange.isRunning', (node, id: string) => node.service(Outboxes).own.has(id));

/** A node's outboxes, by scope. */
export class Outboxes {
  /** The scopes that began here and have not ended. */
  readonly own = new Set<string>();
  readonly #open = new Map<string, Open>();
  /** A request can arrive after its scope has ended. */
  readonly #ended = new LRUCache<string, true>({ max: 1000 });
  #lastScope = 0;

  constructor(private readonly node: Node) {}

  begin(): Scope {
    const id = `${this.node.incarnation}:${++this.#lastScope}`;
    this.own.add(id);
    return { id, home: this.node.name };
  }

  end({ id }: Scope): void {
    const { node } = this;
    this.own.delete(id);
    for (const name of node.map.nodeNames())
      if (node.peers.isUp(name)) Promise.resolve(node.call(name, endScope, id)).catch(() => {});
  }

  /** All of a scope's outboxes on one node share `workMem` bytes. */
  find(scope: Scope, name: string, workMem: number, create: (budget: Open['budget']) => Outbox): Outbox {
    if (this.#ended.has(scope.id)) throw over();
    const open = this.#open.get(scope.id) ?? { budget: { bytes: workMem }, boxes: new Map() };
    if (!this.#open.has(scope.id) && scope.home !== this.node.name) this.#watch(scope);
    this.#open.set(scope.id, open);
    if (!open.boxes.has(name)) open.boxes.set(name, create(open.budget));
    return open.boxes.get(name);
  }

  release(id: string): void {
    this.#ended.set(id, true);
    for (const box of this.#open.get(id)?.boxes.values() ?? []) box.close();
    this.#open.delete(id);
  }

  /** Its home may be lost before it can say that the scope has ended. */
  #watch(scope: Scope): void {
    const { node } = this;
    node.host.clock.after(CHECK_HOME_MS, async () => {
      if (!this.#open.has(scope.id)) return;
      const lives =
        !node.stopped && (await Promise.resolve(node.call(scope.home, isRunning, scope.id)).catch(() => false));
      if (lives) this.#watch(scope);
      else this.release(scope.id);
    });
  }
}
