// An aggregate over a frame that moves. Where its states can be merged, each row is stepped at most twice.
import type { Env } from '../../catalog/env.ts';
import type { Accumulator } from '../../catalog/functions/function.ts';
import type { Value } from '../../catalog/types/type.ts';

type Step = (state: unknown, position: number) => unknown;

/** A frame this small is summed afresh, in order, which gives floats the same rounding as in PostgreSQL. */
const SMALL_FRAME = 32;
/** How many rows to take in before offering the thread to others. */
const STEPS_AT_ONCE = 16_384;

/** A queue of rows as two stacks: a state for each tail of its older rows, and one for all the newer. */
class Run {
  /** The last is the state of every row from the run's start up to `#middle`. */
  readonly #tails: unknown[] = [];
  #middle = 0;
  #end = 0;
  #newer: unknown;

  constructor(
    private readonly accumulator: Accumulator,
    private readonly step: Step,
  ) {
    this.#newer = accumulator.init();
  }

  /** False if there is more to do, and it must be called again. */
  moveTo(start: number, end: number): boolean {
    const { accumulator } = this;
    if (start > this.#middle) {
      const keepsOlder = accumulator.merge !== undefined && this.#end - start > SMALL_FRAME;
      this.#tails.length = 0;
      this.#newer = accumulator.init();
      this.#middle = this.#end = keepsOlder ? this.#end : start;
    }
    const tails = this.#tails;
    if (tails.length > this.#middle - start) tails.length = this.#middle - start;
    let budget = STEPS_AT_ONCE;
    for (; tails.length < this.#middle - start && budget > 0; budget--) {
      const own = this.step(accumulator.init(), this.#middle - tails.length - 1);
      tails.push(tails.length > 0 ? accumulator.merge?.(own, tails.at(-1)) : own);
    }
    for (; this.#end < end && budget > 0; budget--) this.#newer = this.step(this.#newer, this.#end++);
    return budget > 0;
  }

  /** The state of its rows, to be read and not changed. */
  get state(): unknown {
    return this.#tails.length > 0 ? this.addTo(this.accumulator.init()) : this.#newer;
  }

  addTo(state: unknown): unknown {
    const { accumulator } = this;
    return accumulator.merge?.(
      this.#tails.length > 0 ? accumulator.merge(state, this.#tails.at(-1)) : state,
      this.#newer,
    );
  }
}

export class MovingAggregate {
  readonly #runs: Run[] = [];
  readonly #bounds: number[] = [];
  #result: Value = null;

  constructor(
    private readonly accumulator: Accumulator,
    private readonly step: Step,
    private readonly env: Env,
  ) {}

  /** `bounds` are the start and end of each run of the frame. Undefined means that it must be called again. */
  over(bounds: readonly number[]): Value | undefined {
    let same = 0;
    while (same < bounds.length && bounds[same] === this.#bounds[same]) same++;
    if (same === bounds.length) return this.#result;
    const { accumulator } = this;
    let state: unknown;
    if (bounds.length > 2 && (!accumulator.merge || (bounds.at(-1) as number) - (bounds[0] as number) <= SMALL_FRAME)) {
      state = accumulator.init();
      for (let i = 0; i < bounds.length; i += 2)
        for (let position = bounds[i] as number; position < (bounds[i + 1] as number); position++)
          state = this.step(state, position);
    } else {
      state = bounds.length > 2 ? accumulator.init() : undefined;
      for (let i = 0; i < bounds.length; i += 2) {
        this.#runs[i] ??= new Run(accumulator, this.step);
        const run = this.#runs[i] as Run;
        if (!run.moveTo(bounds[i] as number, bounds[i + 1] as number)) return undefined;
        state = bounds.length > 2 ? run.addTo(state) : run.state;
      }
    }
    for (let i = same; i < bounds.length; i++) this.#bounds[i] = bounds[i] as number;
    this.#result = accumulator.final(state, this.env);
    return this.#result;
  }
}
