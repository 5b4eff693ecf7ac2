import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import { BATCH_ROWS } from '../../storage/stream.ts';
import type { Expr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { compileExpressions } from './compile.ts';
import type { Runner } from './frame.ts';

export function returnsSet(catalog: Catalog, expr: Expr): boolean {
  if (expr.kind !== 'call') return false;
  const definition = catalog.function(expr.fn);
  return definition.kind !== 'aggregate' && definition.returnsSet === true;
}

export function compileFunctionScan(catalog: Catalog, { calls, ordinality }: PlanOf<'functionScan'>): Runner {
  const evaluate = compileExpressions(
    catalog,
    [],
    calls.map(({ call }) => call),
  );
  const shapes = calls.map(({ call, columns }) => {
    const definition = call.kind === 'call' ? catalog.function(call.fn) : undefined;
    return {
      isSet: returnsSet(catalog, call),
      isRow: definition?.kind === 'function' && !!definition.columns,
      width: columns.length,
    };
  });
  return function* (frame) {
    const [results = []] = yield* evaluate(frame, [[]]);
    const sources = shapes.map((shape, i) => {
      const values = (shape.isSet ? (results[i] ?? []) : [results[i]]) as Iterable<Value>;
      return { ...shape, iterator: values[Symbol.iterator]() };
    });
    let out: Row[] = [];
    for (let number = 1; ; number++) {
      const row: Value[] = [];
      let live = false;
      for (const { iterator, isRow, width } of sources) {
        const { done, value = null } = iterator.next();
        live ||= !done;
        if (!isRow) row.push(value);
        else for (let i = 0; i < width; i++) row.push(value?.[i] ?? null);
      }
      if (!live) break;
      if (ordinality) row.push(number);
      if (out.push(row) < BATCH_ROWS) continue;
      yield out;
      out = [];
      const pause = frame.control.pace();
      if (pause) yield pause;
    }
    if (out.length > 0) yield out;
  };
}
