// Several streams as one.

import { deferred } from '../../storage/host.ts';
import { type Batch, nextBatch, type Stream } from '../../storage/stream.ts';
import type { Control } from './control.ts';
import type { RowComparator } from './row-order.ts';
import { mergeSorted } from './sort.ts';

/** How many sites an unordered gather reads at once. */
const PARALLEL_SITES = 32;

function* keepFirst(stream: Stream, firsts: (Batch | undefined)[], position: number): Stream {
  firsts[position] = yield* nextBatch(stream);
}

export function* resumed(first: Batch | undefined, rest: Stream): Stream {
  if (first) yield first;
  yield* rest;
}

/** A site may sort before its first row, so all are started together. */
export function* mergeSites(streams: readonly Stream[], compare: RowComparator, control: Control): Stream {
  const firsts: (Batch | undefined)[] = [];
  try {
    yield* interleave(streams.map((stream, i) => keepFirst(stream, firsts, i)));
    yield* mergeSorted(
      streams.map((stream, i) => resumed(firsts[i], stream)),
      compare,
      control,
    );
  } finally {
    for (const stream of streams) stream.return();
  }
}

/** Takes batches from whichever streams have one, so that all nodes work at once. */
export function* interleave(streams: readonly Stream[]): Stream {
  const ready = streams.slice(0, PARALLEL_SITES);
  let started = ready.length;
  let unfinished = streams.length;
  let woken = deferred();
  try {
    while (unfinished > 0) {
      const stream = ready.shift();
      if (!stream) {
        woken = deferred();
        yield woken.promise;
        continue;
      }
      const { value } = stream.next();
      if (value instanceof Promise) {
        value.then(() => {
          ready.push(stream);
          woken.resolve();
        });
      } else if (value) {
        ready.unshift(stream);
        yield value;
      } else {
        unfinished--;
        if (started < streams.length) ready.push(streams[started++] as Stream);
      }
    }
  } finally {
    for (const stream of streams) stream.return();
  }
}
