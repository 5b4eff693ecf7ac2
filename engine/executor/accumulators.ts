import type { Env } from '../../catalog/env.ts';
import type { Accumulator } from '../../catalog/functions/function.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { orderOf, type Value } from '../../catalog/types/type.ts';
import type { Pace } from '../../storage/store/read.ts';
import { runTask, type Task } from '../../storage/stream.ts';
import { sameExpr } from '../algebra/expression.ts';
import type { AggregateCall } from '../algebra/plan.ts';
import { isVolatile } from '../algebra/walk.ts';
import { callSite } from './expression-code.ts';
import { instantiate } from './program.ts';
import { type Positions, positionComparator, sortPositions } from './radix-sort.ts';

export interface PausingAccumulator<S = unknown> extends Accumulator<S> {
  /** As `final`, for one that does all its work then. */
  finish?(state: S, env: Env, pace?: Pace): Task<Value>;
}

const ROWS_PER_TURN = 4096;

export function accumulatorOf(catalog: Catalog, call: AggregateCall): PausingAccumulator {
  const definition = catalog.function(call.fn);
  if (definition.kind !== 'aggregate') throw new Error(`${call.fn} is not an aggregate`);
  const plain = definition.implement(callSite(catalog, call.args, call.column.type));
  return call.distinct || call.order.length > 0 ? sorting(catalog, call, plain) : plain;
}

type Columns = Value[][];

/** For DISTINCT and ORDER BY: keeps the arguments and sort values as columns, and runs the aggregate at the end. */
function sorting(
  catalog: Catalog,
  { args, order, distinct }: AggregateCall,
  plain: Accumulator,
): PausingAccumulator<Columns> {
  const values = [...args, ...order.map(({ value }) => value)];
  const sources = values.map((value, i) =>
    isVolatile(catalog, value) ? i : values.findIndex((other) => sameExpr(other, value)),
  );
  const keys = [
    ...order.map((key, i) => ({ ...key, source: sources[args.length + i] as number })),
    ...(distinct ? args : []).map((value, i) => ({
      value,
      descending: false,
      nullsFirst: false,
      source: sources[i] as number,
    })),
  ].map((key) => ({ ...key, order: orderOf(catalog.type(key.value.type)) }));
  // A constant, such as a percentile's fraction, is held once.
  const isKept = (i: number) => values[i]?.kind !== 'const' || keys.some(({ source }) => source === i);
  const pushes = [...new Set(sources)].map((i) => `columns[${i}]${isKept(i) ? `.push(a${i})` : `[0] = a${i}`};`);
  const given = sources.slice(0, args.length).map((i) => `columns[${i}][${isKept(i) ? 'at' : 0}]`);
  const { step, replay } = instantiate<{
    step: Accumulator<Columns>['step'];
    replay(state: unknown, columns: Columns, positions: Positions): unknown;
  }>(
    `const [plain] = refs; return {
      step(${['columns', ...values.map((_, i) => `a${i}`)]}) { ${pushes.join(' ')} return columns; },
      replay(state, columns, positions) {
        for (let i = 0; i < positions.length; i++) { const at = positions[i]; state = plain.step(${['state', ...given]}); }
        return state;
      },
    };`,
    [plain],
  );
  function* finish(columns: Columns, env: Env, pace?: Pace): Task<Value> {
    const keyColumns = keys.map(({ source, order, descending, nullsFirst }) => ({
      values: columns[source] as Value[],
      order,
      descending,
      nullsFirst,
    }));
    const all = (yield* sortPositions(keyColumns, keyColumns[0]?.values.length ?? 0, pace)) as readonly number[];
    const compare = positionComparator(keyColumns);
    let state = plain.init();
    for (let start = 0; start < all.length; start += ROWS_PER_TURN) {
      const pause = start > 0 && pace?.();
      if (pause) yield pause;
      const rows = all.length > ROWS_PER_TURN ? all.slice(start, start + ROWS_PER_TURN) : all;
      const isNew = (row: number, i: number) => start + i === 0 || compare(all[start + i - 1] as number, row) !== 0;
      state = replay(state, columns, distinct ? rows.filter(isNew) : rows);
    }
    return plain.final(state, env);
  }
  return {
    init: () => values.map(() => []),
    step,
    finish,
    final: (columns, env) => runTask(finish(columns, env)) as Value,
  };
}
