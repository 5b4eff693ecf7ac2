import { type Clock, type Deferred, deferred } from '../../storage/host.ts';

/** Wakes whoever waits for something to change. They then look again. */
export class Signal {
  readonly #waiting = new Set<Deferred<void>>();

  constructor(private readonly clock: Clock) {}

  /** Resolves at the next `notify`, or after `timeoutMs`. Waiters wake in the order in which they came. */
  next(timeoutMs?: number): Promise<void> {
    const woken = deferred();
    this.#waiting.add(woken);
    if (timeoutMs === undefined) return woken.promise;
    const cancel = this.clock.after(timeoutMs, () => {
      this.#waiting.delete(woken);
      woken.resolve();
    });
    return woken.promise.then(cancel);
  }

  notify(): void {
    if (this.#waiting.size === 0) return;
    for (const woken of this.#waiting) woken.resolve();
    this.#waiting.clear();
  }

  /** False if `condition` still does not hold after `timeoutMs`. */
  async until(condition: () => boolean, timeoutMs: number): Promise<boolean> {
    const deadline = this.clock.monotonicMs() + timeoutMs;
    while (!condition()) {
      const left = deadline - this.clock.monotonicMs();
      if (left <= 0) return false;
      await this.next(Math.ceil(left));
    }
    return true;
  }
}
