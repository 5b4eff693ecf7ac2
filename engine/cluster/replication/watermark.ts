import { type Deferred, deferred } from '../../../storage/host.ts';
import type { LogPosition } from '../../../storage/store/log.ts';

/** A log position that only rises, and those who wait for it. */
export class Watermark {
  #waiting: { readonly position: LogPosition; readonly reached: Deferred<void> }[] = [];
  #failure: unknown;

  constructor(public position: LogPosition) {}

  reach(position: LogPosition): Promise<void> {
    if (position <= this.position) return Promise.resolve();
    if (this.#failure) return Promise.reject(this.#failure);
    // A group of commits waits for one position, and shares one promise.
    const last = this.#waiting.at(-1);
    if (last?.position === position) return last.reached.promise;
    const reached = deferred();
    this.#waiting.push({ position, reached });
    return reached.promise;
  }

  raise(position: LogPosition): void {
    if (position <= this.position || this.#failure) return;
    this.position = position;
    for (const waiter of this.#waiting) if (waiter.position <= position) waiter.reached.resolve();
    this.#waiting = this.#waiting.filter((waiter) => waiter.position > position);
  }

  fail(error: unknown): void {
    this.#failure = error;
    for (const { reached } of this.#waiting.splice(0)) reached.reject(error);
  }
}
