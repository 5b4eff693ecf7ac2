// Rows that come from outside the plan, as COPY's do. To the optimizer they are a function's.
import { defineFunction } from '../../catalog/functions/function.ts';
import { voidType } from '../../catalog/types/pseudo.ts';
import type { Stream } from '../../storage/stream.ts';
import type { ColumnRef } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import type { Frame } from './frame.ts';

const feed = defineFunction({
  kind: 'function',
  schema: 'skerry',
  name: 'copy_input',
  args: [],
  returns: voidType.oid,
  returnsSet: true,
  volatility: 'volatile',
  needsSession: true,
  implement: () => () => [],
});

export const feedOf = (columns: readonly ColumnRef[]): Plan => ({
  kind: 'functionScan',
  calls: [{ call: { kind: 'call', fn: feed.id, type: voidType.oid, args: [] }, columns }],
});

export const isFeed = ({ calls: [first] }: PlanOf<'functionScan'>): boolean =>
  first?.call.kind === 'call' && first.call.fn === feed.id && first.call.type === voidType.oid;

const streams = new WeakMap<object, Stream>();

/** Gives the rows to the plan that this frame's statement runs. */
export function supplyFeed({ env }: Pick<Frame, 'env'>, rows: Stream): void {
  streams.set(env, rows);
}

export function* runFeed({ env }: Frame): Stream {
  yield* streams.get(env) ?? [];
}
