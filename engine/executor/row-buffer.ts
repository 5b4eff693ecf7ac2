import { LRUCache } from 'lru-cache';
import { bisect } from '../../catalog/bisect.ts';
import type { Row } from '../../catalog/types/type.ts';
import { BATCH_BYTES, BatchGauge } from '../../storage/footprint.ts';
import { type Batch, inBatches, type Stream, type Task, type Wait } from '../../storage/stream.ts';
import type { Frame } from './frame.ts';
import { type Extent, SpillFile } from './spill.ts';

/** Enough for the few places that a window's frames read at once. */
const CACHED = { max: 16, maxSize: 8 * BATCH_BYTES };

type Owner = Pick<Frame, 'node' | 'env' | 'control'>;

/** Rows by position. Those past `work_mem` go to a temporary file, so it must be cleared in a `finally`. */
export class RowBuffer {
  length = 0;
  #pages: (Batch | Extent)[] = [];
  /** The position of each page's first row, and then of the open page's. */
  #starts = [0];
  #open: Row[] = [];
  /** The page that was last asked for. */
  #current = 0;
  readonly #gauge = new BatchGauge();
  #cache: LRUCache<number, Batch> | undefined;

  /** Given a `file`, it puts every page there, and need not be cleared. */
  constructor(
    private readonly owner: Owner,
    private file?: SpillFile,
  ) {}

  /** Whether one batch holds all its rows. */
  get isShort(): boolean {
    return this.#pages.length === 0;
  }

  push(row: Row): void {
    this.length++;
    this.#open.push(row);
    if (!this.#gauge.isFilledBy(row)) return;
    const { node, env, control } = this.owner;
    if (this.#gauge.bytes > env.settings.number('work_mem') * 1024)
      this.file ??= new SpillFile(node.host.disk, control);
    this.#pages.push(this.file?.append(this.#open) ?? this.#open);
    this.#starts.push(this.length);
    this.#open = [];
  }

  at(position: number): Row {
    if (this.isShort) return this.#open[position] as Row;
    return this.#turnTo(position)[position - (this.#starts[this.#current] as number)] as Row;
  }

  /** Some rows from `position` on, and none if that is the end. */
  batchFrom(position: number): Batch {
    return this.#turnTo(position).slice(position - (this.#starts[this.#current] as number));
  }

  clear(): void {
    this.file?.close();
    this.file = this.#cache = undefined;
    this.length = this.#current = 0;
    this.#gauge.reset();
    this.#open = [];
    if (!this.isShort) [this.#pages, this.#starts] = [[], [0]];
  }

  #turnTo(position: number): Batch {
    const starts = this.#starts;
    if (position < (starts[this.#current] as number) || position >= (starts[this.#current + 1] ?? Infinity))
      this.#current = bisect(1, starts.length, (i) => (starts[i] as number) <= position) - 1;
    const page = this.#pages[this.#current] ?? this.#open;
    if (!('offset' in page)) return page;
    this.#cache ??= new LRUCache(CACHED);
    let rows = this.#cache.get(this.#current);
    if (!rows) {
      rows = (this.file as SpillFile).read(page);
      this.#cache.set(this.#current, rows, { size: page.length });
    }
    return rows;
  }
}

/** A stream that many readers share. It is read only as far as one of them has asked. */
export class Spool {
  readonly rows: RowBuffer;
  /** What the source last waited for. Every reader waits for it, since the source may not be resumed earlier. */
  #pending: Wait | undefined;

  constructor(
    owner: Owner,
    private source?: Stream,
  ) {
    this.rows = new RowBuffer(owner);
  }

  /** Reads on until it holds `count` rows or the source ends. */
  *fill(count: number): Task<void> {
    while (this.source && this.rows.length < count) {
      const pending = this.#pending;
      if (pending) {
        yield pending;
        if (this.#pending === pending) this.#pending = undefined;
        continue;
      }
      const { value } = this.source.next();
      if (value instanceof Promise) this.#pending = value;
      else if (value) for (const row of value) this.rows.push(row);
      else this.source = undefined;
    }
  }

  read(): Stream {
    return !this.source && this.rows.isShort ? inBatches(this.rows.batchFrom(0)) : this.#readOn();
  }

  *#readOn(): Stream {
    for (let position = 0; ; ) {
      yield* this.fill(position + 1);
      const batch = this.rows.batchFrom(position);
      if (batch.length === 0) return;
      position += batch.length;
      yield batch;
    }
  }

  close(): void {
    this.source?.return();
    this.source = undefined;
    this.rows.clear();
  }
}
