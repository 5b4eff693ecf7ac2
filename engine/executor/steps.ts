import type { Pace } from '../../storage/store/read.ts';
import type { Task } from '../../storage/stream.ts';

const STEP_ROWS = 8192;

/** A long loop in pieces, between which others get their turn. V8 also optimizes `work` sooner than a generator. */
export function* inSteps(count: number, pace: Pace | undefined, work: (from: number, to: number) => void): Task<void> {
  for (let from = 0; from < count; from += STEP_ROWS) {
    const pause = from > 0 && pace?.();
    if (pause) yield pause;
    work(from, Math.min(count, from + STEP_ROWS));
  }
}
