import type { MaybePromise } from '../../catalog/env.ts';
import type { Channel } from './channel.ts';
import type { Node } from './node.ts';

/** Something that one node asks of another. Arguments and results are plain data. */
export interface Procedure<Args, Result> {
  readonly name: string;
  /** It decides a transaction, so it is never sent again once it may have run. */
  readonly commits?: boolean;
  /** `caller` is absent when a node calls itself, which is an ordinary function call. */
  run(node: Node, args: Args, caller?: Channel): MaybePromise<Result>;
}

const procedures = new Map<string, Procedure<unknown, unknown>>();

export function defineProcedure<Args, Result>(
  name: string,
  run: Procedure<Args, Result>['run'],
  { commits = false } = {},
): Procedure<Args, Result> {
  const procedure = { name, run, commits };
  procedures.set(name, procedure);
  return procedure;
}

/** For a procedure whose body runs statements, and so depends on the code that calls it. `implement` gives the body. */
export function declareProcedure<Args, Result>(name: string): Procedure<Args, Result> {
  return { name, run: (node, args, caller) => procedureNamed(name).run(node, args, caller) as MaybePromise<Result> };
}

export function implement<Args, Result>({ name }: Procedure<Args, Result>, run: Procedure<Args, Result>['run']): void {
  defineProcedure(name, run);
}

export function procedureNamed(name: string): Procedure<unknown, unknown> {
  const procedure = procedures.get(name);
  if (!procedure) throw new Error(`no procedure named ${name}`);
  return procedure;
}
