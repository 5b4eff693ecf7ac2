// Functions whose one call may run for long, such as a regular expression's. They pause, and so can be cancelled.
import type { Env } from '../env.ts';
import type { Datum, SqlType, Value } from '../types/type.ts';
import { defineFunction, type FunctionOptions, type Values } from './function.ts';

/** A computation that yields now and then, to let others run. */
export type Steps<T> = Generator<void, T, void>;

export function runToEnd<T>(steps: Steps<T>): T {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

type Options = FunctionOptions & { kind?: 'operator' };

function define(
  name: string,
  args: readonly SqlType[],
  returns: SqlType,
  body: (...args: never[]) => Steps<Value>,
  options: object,
) {
  defineFunction({
    kind: 'function',
    name,
    args: args.map(({ oid }) => oid),
    returns: returns.oid,
    steps: () => body,
    implement:
      () =>
      (...values) =>
        runToEnd(body(...values)),
    ...options,
  });
}

export function stepwiseFn<const A extends readonly SqlType[], R extends Datum>(
  name: string,
  args: A,
  returns: SqlType<R>,
  body: (...args: [...Values<A>, Env]) => Steps<NoInfer<R> | null>,
  options: Options = {},
): void {
  define(name, args, returns, body as never, options);
}

export function stepwiseSetFn<const A extends readonly SqlType[], R extends Datum>(
  name: string,
  args: A,
  returns: SqlType<R>,
  body: (...args: [...Values<A>, Env]) => Steps<readonly (NoInfer<R> | null)[]>,
  options: Options = {},
): void {
  define(name, args, returns, body as never, { ...options, returnsSet: true });
}
