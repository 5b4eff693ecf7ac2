import type { Row } from '../../catalog/types/type.ts';
import { batchBytes } from '../../storage/footprint.ts';
import { BATCH_ROWS, type Batch, inBatches, nextBatch, type Stream, type Task } from '../../storage/stream.ts';
import type { Control } from './control.ts';
import type { Frame } from './frame.ts';
import type { RowSorter } from './radix-sort.ts';
import type { RowComparator } from './row-order.ts';
import { SpillFile, type SpillRun } from './spill.ts';

/** Few enough rows that a pass over them does not hold up other clients for long. */
const RUN_ROWS = 131_072;
/** How many runs on disk are merged at once. Each has one block in memory. */
const FAN_IN = 64;

/** Stable. With `keep`, rows past that many may be dropped. Past `work_mem`, sorted runs go to disk. */
export function* sortStream(input: Stream, { compare, sort }: RowSorter, frame: Frame, keep = Infinity): Stream {
  const { control } = frame;
  const budget = frame.env.settings.number('work_mem') * 1024;
  let file: SpillFile | undefined;
  let spilled: SpillRun[] = [];
  let runs: Row[][] = [];
  let rows: Row[] = [];
  let cutoff: Row | undefined;
  let [bytes, blockRows] = [0, BATCH_ROWS];
  try {
    for (const item of input) {
      if (item instanceof Promise) {
        yield item;
        continue;
      }
      const passing = cutoff ? item.filter((row) => compare(row, cutoff as Row) < 0) : item;
      for (const row of passing) rows.push(row);
      bytes += batchBytes(passing);
      if (bytes <= budget && rows.length < Math.min(RUN_ROWS, 2 * keep)) continue;
      rows = yield* sort(rows, control.pace);
      if (rows.length >= keep && runs.length === 0) {
        rows.length = keep;
        cutoff = rows.at(-1);
        bytes = batchBytes(rows);
      }
      if (bytes > budget || rows.length > RUN_ROWS / 2) runs.push(rows.splice(0));
      if (bytes > budget) {
        const count = runs.reduce((sum, run) => sum + run.length, 0);
        blockRows = Math.min(BATCH_ROWS, Math.ceil((count * budget) / bytes / FAN_IN));
        file ??= new SpillFile(frame.node.host.disk, control);
        spilled.push(yield* written(mergeSorted(runs.map(inBatches), compare, control), file.newRun(blockRows)));
        [runs, bytes] = [[], 0];
      }
      const pause = control.pace();
      if (pause) yield pause;
    }
    rows = yield* sort(rows, control.pace);
    while (file && spilled.length > FAN_IN) {
      const longer: SpillRun[] = [];
      while (spilled.length > 0) {
        const streams = spilled.splice(0, FAN_IN).map((run) => run.read());
        longer.push(yield* written(mergeSorted(streams, compare, control), file.newRun(blockRows)));
      }
      spilled = longer;
    }
    if (spilled.length + runs.length === 0) yield* inBatches(rows);
    else yield* mergeSorted([...spilled.map((run) => run.read()), ...[...runs, rows].map(inBatches)], compare, control);
  } finally {
    file?.close();
  }
}

function* written(rows: Stream, run: SpillRun): Task<SpillRun> {
  for (const item of rows) {
    if (item instanceof Promise) yield item;
    else for (const row of item) run.add(row);
  }
  run.flush();
  return run;
}

interface Head {
  readonly source: number;
  batch: Batch;
  next: number;
}

/** Merges streams that are each in order. Ties go to the earlier stream. */
export function* mergeSorted(streams: readonly Stream[], compare: RowComparator, control: Control): Stream {
  const before = (a: Head, b: Head) => compare(a.batch[a.next] as Row, b.batch[b.next] as Row) || a.source - b.source;
  try {
    const heap: Head[] = [];
    for (const [source, stream] of streams.entries()) {
      const batch = yield* nextBatch(stream);
      if (batch) heap.push({ source, batch, next: 0 });
    }
    heap.sort(before);
    let out: Row[] = [];
    for (let head = heap[0]; head; head = heap[0]) {
      out.push(head.batch[head.next++] as Row);
      if (out.length === BATCH_ROWS) {
        yield out;
        out = [];
        const pause = control.pace();
        if (pause) yield pause;
      }
      if (head.next === head.batch.length) {
        const batch = yield* nextBatch(streams[head.source] as Stream);
        if (batch) Object.assign(head, { batch, next: 0 });
        else {
          const last = heap.pop() as Head;
          if (last !== head) heap[0] = last;
        }
      }
      siftDown(heap, before);
    }
    if (out.length > 0) yield out;
  } finally {
    for (const stream of streams) stream.return();
  }
}

function siftDown<T>(heap: T[], before: (a: T, b: T) => number): void {
  const item = heap[0] as T;
  for (let at = 0, child = 1; child < heap.length; at = child, child = 2 * at + 1) {
    if (child + 1 < heap.length && before(heap[child + 1] as T, heap[child] as T) < 0) child++;
    if (before(item, heap[child] as T) < 0) return;
    heap[at] = heap[child] as T;
    heap[child] = item;
  }
}
