import type { MaybePromise } from '../../catalog/env.ts';
import { type Coordinator, update } from './coordinator.ts';

/** Numbers that no other node, and no other run of this one, ever gets. They rise, and are reserved in blocks. */
export class Counter {
  #next = 0;
  #end = 0;
  #reserving: Promise<void> | undefined;

  constructor(
    private readonly coordinator: Coordinator,
    private readonly name: string,
    private readonly first: number,
    private readonly blockSize: number,
  ) {}

  /** The first of `count` consecutive numbers. */
  take(count = 1): MaybePromise<number> {
    if (this.#next + count > this.#end) {
      this.#reserving ??= this.#reserve(Math.max(count, this.blockSize)).finally(() => {
        this.#reserving = undefined;
      });
      return this.#reserving.then(() => this.take(count));
    }
    this.#next += count;
    return this.#next - count;
  }

  async #reserve(size: number): Promise<void> {
    const start = await update<number>(this.coordinator, `counters/${this.name}`, (end = this.first) => end + size);
    this.#next = start ?? this.first;
    this.#end = this.#next + size;
  }
}
