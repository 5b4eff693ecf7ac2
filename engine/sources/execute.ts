import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { orderOf, type Row, type Value } from '../../catalog/types/type.ts';
import { inBatches, type Stream } from '../../storage/stream.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import { compilePlan } from '../executor/compile.ts';
import { compileExpressions } from '../executor/evaluate.ts';
import type { Frame, Runner } from '../executor/frame.ts';
import { compileForeignModify } from './modify.ts';
import { compileSourceScan, type Handed } from './scan.ts';

/** Keeps a batch small even when its rows share a few keys. */
const MAX_BATCH_ROWS = 20_000;

function compileBatches(
  catalog: Catalog,
  plan: PlanOf<'foreign'>,
  id: number,
  size: number,
  distinct: boolean,
): Runner {
  const [outer, join, key] = [must(plan.inputs[0]), must(plan.inputs[1]), must(plan.args[0])];
  const input = compilePlan(catalog, outer);
  const keysOf = compileExpressions(catalog, outputOf(outer), [key]);
  const run = compilePlan(catalog, join, plan.columns);
  const { identity = (value: Value) => value } = orderOf(catalog.type(key.type));

  function joinBatch(frame: Frame, rows: readonly Row[], keys: Map<unknown, Value>): Stream {
    frame.memo.set(id, { rows: () => inBatches(rows), keys: [...keys.values()] } satisfies Handed);
    return run(frame);
  }

  return function* (frame) {
    const seen = new Set<unknown>();
    let rows: Row[] = [];
    let keys = new Map<unknown, Value>();
    for (const item of input(frame)) {
      if (item instanceof Promise) {
        yield item;
        continue;
      }
      for (const [i, [value = null]] of (yield* keysOf(frame, item)).entries()) {
        const name = value === null ? null : identity(value);
        if (distinct && seen.size === seen.add(name).size) continue;
        if (value !== null) keys.set(name, value);
        if (rows.push(item[i] as Row) < MAX_BATCH_ROWS && keys.size < size) continue;
        yield* joinBatch(frame, rows, keys);
        [rows, keys] = [[], new Map()];
      }
    }
    if (rows.length > 0) yield* joinBatch(frame, rows, keys);
  };
}

export function compileForeign(catalog: Catalog, plan: PlanOf<'foreign'>): Runner {
  const { step } = plan;
  switch (step.op) {
    case 'scan':
      return compileSourceScan(catalog, plan, step);
    case 'batches':
      return compileBatches(catalog, plan, step.id, step.size, step.distinct);
    case 'batch':
      return (frame) => (frame.memo.get(step.id) as Handed).rows();
    case 'modify':
      return compileForeignModify(catalog, plan, step);
  }
}
