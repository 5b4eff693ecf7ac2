import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { Heap } from '../../engine/resources/heap-guard.ts';

/** V8's limit includes the young generation, which holds nothing for long. */
const YOUNG_BYTES = 48 * 2 ** 20;

let collector: ((options?: { type: string }) => void) | undefined;

/** This thread's. */
export const realHeap: Heap = {
  capacity: getHeapStatistics().heap_size_limit - YOUNG_BYTES,
  used() {
    const { used_heap_size, external_memory } = getHeapStatistics();
    return used_heap_size + external_memory;
  },
  collect(generation) {
    if (!collector) {
      setFlagsFromString('--expose-gc');
      collector = runInNewContext('gc');
    }
    // Node 20 takes any options to mean a minor collection.
    if (generation === 'major') collector?.();
    // Buffers are freed in the background, and the next collection waits for that.
    collector?.({ type: 'minor' });
  },
};

/** V8 lets a heap grow to four times what is live before it collects. A process that is large already gets less. */
const THRIFT = { aboveBytes: 768 * 2 ** 20, growthPercent: 50, everyMs: 1000 };

export function limitGarbage(): void {
  let isLarge = false;
  setInterval(() => {
    if (isLarge === process.memoryUsage.rss() > THRIFT.aboveBytes) return;
    isLarge = !isLarge;
    setFlagsFromString(`--heap-growing-percent=${isLarge ? THRIFT.growthPercent : 0}`);
  }, THRIFT.everyMs).unref();
}
