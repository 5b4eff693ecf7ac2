import { LRUCache } from 'lru-cache';
import type { Row } from '../../catalog/types/type.ts';
import { batchBytes } from '../../storage/footprint.ts';
import { BATCH_ROWS, type Batch, inBatches, type Stream, type Task, type Wait } from '../../storage/stream.ts';
import type { Frame } from './frame.ts';
import { SpillFile } from './spill.ts';

/** Enough for the few places that a window's frames read at once. */
const CACHED_PAGES = 16;

type Owner = Pick<Frame, 'node' | 'env' | 'control'>;

/** Rows by position. Those past `work_mem` go to a temporary file, so it must be cleared in a `finally`. */
export class RowBuffer {
  length = 0;
  #pages: (Batch | ReturnType<SpillFile['append']>)[] = [];
  #open: Row[] = [];
  #bytes = 0;
  #file: SpillFile | undefined;
  #cache: LRUCache<number, Batch> | undefined;

  constructor(private readonly owner: Owner) {}

  add(row: Row): void {
    this.length++;
    if (this.#open.push(row) < BATCH_ROWS) return;
    const { node, env, control } = this.owner;
    this.#bytes += batchBytes(this.#open);
    if (this.#bytes > env.settings.number('work_mem') * 1024) this.#file ??= new SpillFile(node.host.disk, control);
    this.#pages.push(this.#file?.append(this.#open) ?? this.#open);
    this.#open = [];
  }

  at(position: number): Row {
    if (this.#pages.length === 0) return this.#open[position] as Row;
    return this.#page(Math.floor(position / BATCH_ROWS))[position % BATCH_ROWS] as Row;
  }

  /** Some rows from `position` on, and none if that is the end. */
  batchFrom(position: number): Batch {
    return this.#page(Math.floor(position / BATCH_ROWS)).slice(position % BATCH_ROWS);
  }

  clear(): void {
    this.#file?.close();
    this.#file = this.#cache = undefined;
    this.length = this.#bytes = 0;
    this.#open = [];
    if (this.#pages.length > 0) this.#pages = [];
  }

  #page(number: number): Batch {
    const page = this.#pages[number] ?? this.#open;
    if (!('offset' in page)) return page;
    this.#cache ??= new LRUCache({ max: CACHED_PAGES });
    const rows = this.#cache.get(number) ?? (this.#file as SpillFile).read(page);
    this.#cache.set(number, rows);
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
      else if (value) for (const row of value) this.rows.add(row);
      else this.source = undefined;
    }
  }

  read(): Stream {
    return !this.source && this.rows.length < BATCH_ROWS ? inBatches(this.rows.batchFrom(0)) : this.#readOn();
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
