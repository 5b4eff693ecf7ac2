import type { Expr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { columnsIn, outputOf } from '../algebra/walk.ts';
import { crossJoin } from './from.ts';
import type { SetCall } from './scope.ts';

/** A query's set-returning calls. Each is run as late as it can be: just before the first step that reads it. */
export class SetCalls {
  constructor(private pending: readonly SetCall[]) {}

  get isEmpty(): boolean {
    return this.pending.length === 0;
  }

  rewrite(change: (call: Expr) => Expr): void {
    this.pending = this.pending.map((call) => ({ ...call, value: change(call.value) }));
  }

  /** Those that the readers need, directly or through another. */
  readBy(readers: readonly Expr[]): SetCall[] {
    const read = new Set<number>();
    for (const reader of this.isEmpty ? [] : readers) columnsIn(reader, read);
    return this.pending
      .toReversed()
      .filter(({ column, value }) => read.has(column.id) && columnsIn(value, read))
      .reverse();
  }

  expand(input: Plan, chosen: readonly SetCall[] = this.pending): Plan {
    this.pending = this.pending.filter((call) => !chosen.includes(call));
    const depths = [...new Set(chosen.map(({ depth }) => depth))].sort((a, b) => a - b);
    return depths.reduce((plan, depth) => {
      const calls = chosen
        .filter((call) => call.depth === depth)
        .map(({ column, value }) => ({ call: value, columns: [column] }));
      return crossJoin(plan, { kind: 'functionScan', calls, follows: outputOf(plan).slice(-1) });
    }, input);
  }
}
