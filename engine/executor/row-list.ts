// The inner rows that a nested loop or a merge join goes through again for each outer row. Past `work_mem` they are
// paged from disk.
import type { Row } from '../../catalog/types/type.ts';
import { rowBytes } from '../../storage/footprint.ts';
import type { Frame } from './frame.ts';
import { RowBuffer } from './row-buffer.ts';
import { SpillFile } from './spill.ts';

/** An array will do. */
export interface RowList {
  readonly length: number;
  at(index: number): Row | undefined;
  push(row: Row): unknown;
}

/** Grows one list at a time. Close it once none of its lists is needed. */
export class RowLists {
  #file: SpillFile | undefined;
  #bytes = 0;
  readonly #budget: number;

  constructor(private readonly frame: Frame) {
    this.#budget = frame.env.settings.number('work_mem') * 1024;
  }

  /** Gives the list to use from now on. */
  add(list: RowList, row: Row): RowList {
    list.push(row);
    if (!Array.isArray(list)) return list;
    this.#bytes = (list.length > 1 ? this.#bytes : 0) + rowBytes(row);
    if (this.#bytes <= this.#budget) return list;
    this.#file ??= new SpillFile(this.frame.node.host.disk, this.frame.control);
    const paged = new RowBuffer(this.frame, this.#file);
    for (const kept of list) paged.push(kept);
    return paged;
  }

  close(): void {
    this.#file?.close();
  }
}
