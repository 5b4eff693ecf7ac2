import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Value } from '../../catalog/types/type.ts';
import { inBatches } from '../../storage/stream.ts';
import { type Expr, someExpr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { compileExpressions } from './evaluate.ts';
import type { Runner } from './frame.ts';

/** Keeps each generated function small, however long the list is. */
const CELLS_PER_FUNCTION = 256;

/** A row that calls a volatile routine is computed only once those before it have been used, which it may notice. */
export function compileValues(catalog: Catalog, { rows }: PlanOf<'values'>): Runner {
  const isVolatileRoutine = (expr: Expr) => {
    const called = expr.kind === 'call' ? catalog.function(expr.fn) : undefined;
    return called?.routine !== undefined && called.volatility === 'volatile';
  };
  if (rows.length < 2 || !rows.some((row) => row.some((cell) => someExpr(cell, isVolatileRoutine))))
    return compileRows(catalog, rows);
  const runners = rows.map((row) => compileRows(catalog, [row]));
  return function* (frame) {
    for (const run of runners) yield* run(frame);
  };
}

/** A long list is nearly all constants and parameters, which need no generated code. */
function compileRows(catalog: Catalog, rows: PlanOf<'values'>['rows']): Runner {
  const computed = rows.flat().filter(({ kind }) => kind !== 'const' && kind !== 'param');
  const evaluators = Array.from({ length: Math.ceil(computed.length / CELLS_PER_FUNCTION) }, (_, i) =>
    compileExpressions(catalog, [], computed.slice(i * CELLS_PER_FUNCTION, (i + 1) * CELLS_PER_FUNCTION)),
  );
  return function* (frame) {
    const results: Value[] = [];
    for (const evaluate of evaluators) results.push(...((yield* evaluate(frame, [[]]))[0] ?? []));
    let next = 0;
    const valueIn = (cell: Expr) =>
      (cell.kind === 'const' ? cell.value : cell.kind === 'param' ? frame.params[cell.index] : results[next++]) ?? null;
    yield* inBatches(rows.map((row) => row.map(valueIn)));
  };
}
