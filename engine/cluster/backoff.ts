import type { Clock } from '../../storage/host.ts';

const FIRST_PAUSE_MS = 250;
const MAX_PAUSE_MS = 15_000;

/** Spaces out attempts that keep failing. */
export class Backoff {
  #notBefore = -Infinity;
  #pauseMs = FIRST_PAUSE_MS;

  constructor(
    private readonly clock: Clock,
    private readonly maxPauseMs = MAX_PAUSE_MS,
  ) {}

  get isDue(): boolean {
    return this.clock.monotonicMs() >= this.#notBefore;
  }

  postpone(): void {
    this.#notBefore = this.clock.monotonicMs() + this.#pauseMs;
    this.#pauseMs = Math.min(2 * this.#pauseMs, this.maxPauseMs);
  }
}
