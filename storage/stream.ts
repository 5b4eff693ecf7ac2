import type { MaybePromise } from '../catalog/env.ts';
import type { Value } from '../catalog/types/type.ts';

/** Never empty. Its consumer may keep it, but changes neither it nor its rows. */
export type Batch = readonly (readonly Value[])[];
/** Resume the generator once this resolves. It never rejects. */
export type Wait = Promise<unknown>;

/**
 * Rows in batches, from a plain generator. One that has to wait yields a promise, and each consumer passes it up:
 *
 *     for (const item of input) {
 *       if (item instanceof Promise) yield item;
 *       else ...
 *     }
 *
 * So a statement whose data is at hand runs with no promise at all, and leaving a loop early releases the input.
 */
export type Stream = Generator<Batch | Wait, void, void>;
/** Work that may wait in the same way. Call it with `yield*`, or from ordinary code with `runTask`. */
export type Task<T> = Generator<Wait, T, void>;

export const BATCH_ROWS = 1024;

/** The method that lets go of a result, if the task that waited for it was stopped and so never got it. */
export const whenUnclaimed = Symbol('whenUnclaimed');

/** The generator's `await`. */
export function* wait<T>(value: MaybePromise<T>): Task<T> {
  if (!(value instanceof Promise)) return value;
  let outcome: { value: T } | { error: unknown } | undefined;
  let resumed = false;
  try {
    yield value.then(
      (result) => (outcome = { value: result }),
      (error) => (outcome = { error }),
    );
    resumed = true;
  } finally {
    if (!resumed)
      value.then(
        (result) => (result as { [whenUnclaimed]?(): void } | undefined)?.[whenUnclaimed]?.(),
        () => {},
      );
  }
  if (!outcome) throw new Error('a task was resumed before its wait was over');
  if ('error' in outcome) throw outcome.error;
  return outcome.value;
}

export function* collect(stream: Stream): Task<(readonly Value[])[]> {
  const rows: (readonly Value[])[] = [];
  for (const item of stream) {
    if (item instanceof Promise) yield item;
    else for (const row of item) rows.push(row);
  }
  return rows;
}

export function* inBatches(rows: Batch): Stream {
  if (rows.length > BATCH_ROWS) {
    for (let start = 0; start < rows.length; start += BATCH_ROWS) yield rows.slice(start, start + BATCH_ROWS);
  } else if (rows.length > 0) yield rows;
}

/** `change` may give no rows. */
export function* mapBatches(stream: Stream, change: (batch: Batch) => Batch): Stream {
  for (const item of stream) {
    const changed = item instanceof Promise ? item : change(item);
    if (changed instanceof Promise || changed.length > 0) yield changed;
  }
}

/** For consumers that pull from several streams in turn. They must call `stream.return()` when they finish. */
export function* nextBatch(stream: Stream): Task<Batch | undefined> {
  for (;;) {
    const { value } = stream.next();
    if (!(value instanceof Promise)) return value ?? undefined;
    yield value;
  }
}

/** Goes on with a task, or with a reason, stops it. */
export type Resume = (reason?: unknown) => void;

/** Lets whoever owns a task end its waits early. */
export interface Interrupt {
  /** Calls `resume` once, and never at once: after `wait`, or as soon as the task is to stop. */
  race(wait: Wait, resume: Resume): void;
}

export function runTask<T>(task: Task<T>, interrupt?: Interrupt): MaybePromise<T> {
  const step = task.next();
  return step.done ? step.value : resumeTask(task, step.value, interrupt);
}

/** By callbacks, since a chain of promises for each wait is much of a short transaction's cost. */
function resumeTask<T>(task: Task<T>, first: Wait, interrupt?: Interrupt): Promise<T> {
  return new Promise((resolve, reject) => {
    const suspend = (wait: Wait) => (interrupt ? interrupt.race(wait, resume) : void wait.then(() => resume(), resume));
    const resume: Resume = (reason) => {
      try {
        const step = reason === undefined ? task.next() : task.throw(reason);
        if (step.done) resolve(step.value);
        else suspend(step.value);
      } catch (error) {
        reject(error);
      }
    };
    suspend(first);
  });
}
