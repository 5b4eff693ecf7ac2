// The inner rows that a nested loop or a merge join goes through again for each outer row. Past `work_mem` they are
// paged from disk.
import type { Row } from '../../catalog/types/type.ts';
import { batchBytes } from '../../storage/footprint.ts';
import type { Batch } from '../../storage/stream.ts';
import type { Frame } from './frame.ts';
import { type Extent, SpillFile } from './spill.ts';

const PAGE_ROWS = 256;

/** An array will do. */
export interface RowList {
  readonly length: number;
  at(index: number): Row | undefined;
  push(row: Row): number;
}

class PagedRows implements RowList {
  length = 0;
  readonly #pages: Extent[] = [];
  #last: Row[] = [];
  #read: { page: number; rows: Batch } | undefined;

  constructor(private readonly file: SpillFile) {}

  push(row: Row): number {
    if (this.#last.push(row) === PAGE_ROWS) {
      this.#pages.push(this.file.append(this.#last));
      this.#last = [];
    }
    return ++this.length;
  }

  at(index: number): Row | undefined {
    const page = Math.floor(index / PAGE_ROWS);
    const extent = this.#pages[page];
    if (!extent) return this.#last[index % PAGE_ROWS];
    if (this.#read?.page !== page) this.#read = { page, rows: this.file.read(extent) };
    return this.#read.rows[index % PAGE_ROWS];
  }
}

/** Grows one list at a time. Close it once none of its lists is needed. */
export class RowLists {
  #file: SpillFile | undefined;
  #bytes = 0;

  constructor(private readonly frame: Frame) {}

  /** Gives the list to use from now on. */
  add(list: RowList, row: Row): RowList {
    if (list.push(row) % PAGE_ROWS !== 0 || !Array.isArray(list)) return list;
    const { node, env, control } = this.frame;
    this.#bytes = (list.length > PAGE_ROWS ? this.#bytes : 0) + batchBytes(list.slice(-PAGE_ROWS));
    if (this.#bytes <= env.settings.number('work_mem') * 1024) return list;
    this.#file ??= new SpillFile(node.host.disk, control);
    const paged = new PagedRows(this.#file);
    for (const kept of list) paged.push(kept);
    return paged;
  }

  close(): void {
    this.#file?.close();
  }
}
