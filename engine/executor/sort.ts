import type { Row } from '../../catalog/types/type.ts';
import { BatchGauge } from '../../storage/footprint.ts';
import { type Batch, nextBatch, type Stream } from '../../storage/stream.ts';
import type { Control } from './control.ts';
import type { RowComparator } from './row-order.ts';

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
    const gauge = new BatchGauge();
    let out: Row[] = [];
    for (let head = heap[0]; head; head = heap[0]) {
      const row = head.batch[head.next++] as Row;
      out.push(row);
      if (gauge.isFilledBy(row)) {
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
