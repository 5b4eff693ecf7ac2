/** Divides files among workers. Each has the same run of them every time, and so meets again those that it has at hand. */
export class Shares<T> {
  readonly total: number;
  readonly #queues: T[][];

  constructor(items: readonly T[], workers: number) {
    const length = Math.ceil(items.length / workers);
    this.total = items.length;
    this.#queues = Array.from({ length: workers }, (_, i) => items.slice(i * length, (i + 1) * length));
  }

  /** Ever fewer from a worker's own run, and then from the end of another's, so that all finish together. */
  take(worker: number, most: number): T[] {
    const own = this.#queues[worker] ?? [];
    const queue = own.length > 0 ? own : (this.#queues.find((other) => other.length > 0) ?? own);
    const count = Math.min(most, Math.ceil(queue.length / 2));
    return queue.splice(queue === own ? 0 : -count, count);
  }
}
