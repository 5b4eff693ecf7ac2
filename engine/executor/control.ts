import type { SqlError } from '../../catalog/errors.ts';
import type { Clock } from '../../storage/host.ts';
import type { Interrupt, Resume, Wait } from '../../storage/stream.ts';
import { chargeForTurn } from '../resources/heap-guard.ts';
import type { Running } from '../resources/running.ts';
import type { Measures } from './measure.ts';

/**
 * How long one statement may keep the thread before others get a turn. After its first slice it gets as long as the
 * others took, within these limits: a few short statements then hardly wait, and many do not starve it.
 */
const SLICE_MS = { least: 0.5, most: 2 };

/** Shares the thread fairly, and stops a running task when asked. */
export class Control implements Interrupt {
  #reason: SqlError | undefined;
  /** Of the wait that is under way. */
  #wake: Resume | undefined;
  #sliceEnd = 0;
  #pausedAt = -Infinity;
  /** While set, as during a commit, a request to stop has no effect. */
  shielded = false;
  /** All that its tasks have written to temporary files. */
  spilledBytes = 0;
  /** All the rows that they have had from other nodes. */
  shippedBytes = 0;
  /** All the stored rows that they have looked at, on any node. */
  rowsRead = 0;
  /** How many requests to write they have sent to stores. */
  writes = 0;
  measures: Measures | undefined;
  running: Running | undefined;

  constructor(readonly clock: Clock) {}

  /** Forgets any request that came while nothing was running. */
  reset(): void {
    this.#reason = undefined;
    this.#sliceEnd = 0;
    this.#pausedAt = -Infinity;
  }

  stop(reason: SqlError): void {
    if (this.shielded) return;
    this.#reason = reason;
    this.#deliver();
  }

  /** Has the next `pace` pause. Calls to other nodes leave at a pause, and should not wait for this node's own part. */
  endSlice(): void {
    this.#sliceEnd = -Infinity;
  }

  /** Long loops call this now and then, and yield what it returns. The clock starts at the first call. */
  readonly pace = (): Wait | undefined => {
    const now = this.clock.monotonicMs();
    if (this.#sliceEnd === 0)
      this.#sliceEnd = now + Math.min(SLICE_MS.most, Math.max(SLICE_MS.least, now - this.#pausedAt));
    if (now < this.#sliceEnd) return undefined;
    this.#sliceEnd = 0;
    this.#pausedAt = now;
    chargeForTurn(this);
    // Answers are sent at the end of a turn, and a second turn lets those of the first go ahead.
    return new Promise<void>((resolve) => this.clock.soon(() => this.clock.soon(resolve)));
  };

  /** Gives `work`, which cannot pause, a slice of its own. The time still counts against the one that is under way. */
  inSliceOf<T>(ms: number, work: () => T): T {
    const end = this.#sliceEnd;
    this.#sliceEnd = this.clock.monotonicMs() + ms;
    try {
      return work();
    } finally {
      this.#sliceEnd = end;
    }
  }

  race(wait: Wait, resume: Resume): void {
    let resumed = false;
    const wake: Resume = (reason) => {
      if (resumed) return;
      resumed = true;
      if (this.#wake === wake) this.#wake = undefined;
      if (reason === undefined) resume();
      else queueMicrotask(() => resume(reason));
    };
    wait.then(() => wake());
    if (this.shielded) return;
    this.#wake = wake;
    this.#deliver();
  }

  #deliver(): void {
    const reason = this.#reason;
    if (!reason || !this.#wake) return;
    this.#reason = undefined;
    this.#wake(reason);
  }
}
