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
