// Temporary files, for operators whose rows do not fit in `work_mem`.

import type { Row } from '../../catalog/types/type.ts';
import { BatchGauge, LONG_ROW_BYTES } from '../../storage/footprint.ts';
import type { Disk, ScratchFile } from '../../storage/host.ts';
import { BATCH_ROWS, type Batch, type Stream } from '../../storage/stream.ts';
import type { Control } from './control.ts';
import { packRows, unpackRows } from './row-packing.ts';

/** One operator's temporary file, which holds any number of runs. Close it in a `finally`. */
export class SpillFile {
  #file: ScratchFile | undefined;
  /** Written so far. */
  bytes = 0;

  constructor(
    private readonly disk: Disk,
    readonly control: Control,
  ) {}

  /** Each run buffers up to `bufferRows` in memory, so an operator with many open runs should keep it small. */
  newRun(bufferRows = BATCH_ROWS): SpillRun {
    return new SpillRun(this, bufferRows);
  }

  append(batch: Batch): Extent {
    return this.appendPacked(packRows(batch));
  }

  appendPacked(bytes: Buffer): Extent {
    const offset = this.bytes;
    this.disk.requireRoom?.();
    this.#file ??= this.disk.openScratch();
    this.#file.write(bytes, offset);
    this.bytes += bytes.length;
    this.control.spilledBytes += bytes.length;
    return { offset, length: bytes.length };
  }

  read(extent: Extent): Batch {
    return unpackRows(this.readPacked(extent));
  }

  readPacked({ offset, length }: Extent): Buffer {
    return (this.#file as ScratchFile).read(offset, length);
  }

  close(): void {
    this.#file?.close();
    this.#file = undefined;
  }
}

export type Extent = Readonly<{ offset: number; length: number }>;

/** Rows that come back in the order they were added, as often as needed. */
export class SpillRun {
  readonly #extents: Extent[] = [];
  #buffer: Row[] = [];
  readonly #gauge: BatchGauge;
  rows = 0;

  constructor(
    private readonly file: SpillFile,
    bufferRows: number,
  ) {
    this.#gauge = new BatchGauge(bufferRows, bufferRows * LONG_ROW_BYTES);
  }

  add(row: Row): void {
    this.rows++;
    this.#buffer.push(row);
    if (this.#gauge.isFilledBy(row)) this.flush();
  }

  flush(): void {
    if (this.#buffer.length > 0) this.#extents.push(this.file.append(this.#buffer));
    this.#buffer = [];
  }

  *read(): Stream {
    this.flush();
    for (const extent of this.#extents) {
      yield this.file.read(extent);
      const pause = this.file.control.pace();
      if (pause) yield pause;
    }
  }
}
