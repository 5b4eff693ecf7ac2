import { RANK, ROW_NUMBER } from '../../../catalog/functions/windows.ts';
import { int8 } from '../../../catalog/types/integer.ts';
import { constant, sameExpr } from '../../algebra/expression.ts';
import type { Plan } from '../../algebra/plan.ts';
import { limitOf } from '../limits.ts';

/**
 * Under `row_number() <= 3`, as under DISTINCT ON, only the first rows of each partition are read, so the sort may
 * drop the rest. A row's number and rank depend only on the rows before it, which is not so of other window functions.
 */
export function topNOfEach(plan: Plan): Plan {
  if (plan.kind !== 'filter' || plan.input.kind !== 'window') return plan;
  const window = plan.input;
  const { input: sort, partition, order, calls } = window;
  if (sort.kind !== 'sort' || sort.keep !== undefined || sort.keepEach) return plan;
  const keys = [...partition, ...order.map(({ value }) => value)];
  if (!keys.every((key, i) => sameExpr(key, sort.keys[i]?.column))) return plan;
  if (!calls.every(({ fn }) => fn === ROW_NUMBER || fn === RANK)) return plan;
  for (const limit of plan.conjuncts.map(limitOf)) {
    const call = calls.find(({ column }) => column.id === limit?.column);
    if (!call || !limit || !['=', '<', '<='].includes(limit.op)) continue;
    const withTies = call.fn === RANK;
    if (withTies && keys.length < sort.keys.length) continue;
    const most = limit.values.reduce<number>((greatest, value) => Math.max(greatest, Number(value)), 0);
    const keepEach = { keys: partition.length, rows: Math.max(1, limit.op === '<' ? most - 1 : most), withTies };
    const isOneRun = partition.length === 0 && !withTies && Number.isSafeInteger(keepEach.rows);
    const input: Plan = isOneRun
      ? { kind: 'limit', input: sort, count: constant(int8.oid, keepEach.rows) }
      : { ...sort, keepEach };
    return { ...plan, input: { ...window, input } };
  }
  return plan;
}
