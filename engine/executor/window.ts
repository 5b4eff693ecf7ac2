// Window functions, a partition at a time over input that is already in order.

import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { WindowBody } from '../../catalog/functions/windows.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { orderOf, type Row, type Value } from '../../catalog/types/type.ts';
import { BatchGauge } from '../../storage/footprint.ts';
import type { Stream } from '../../storage/stream.ts';
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import { ascending, type PlanOf, passThrough } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import type { FrameEdge, WindowCall } from '../algebra/window.ts';
import { compilePlan } from './compile.ts';
import { compileExpressions } from './evaluate.ts';
import { callSite } from './expression-code.ts';
import type { Frame, Runner } from './frame.ts';
import { RowBuffer } from './row-buffer.ts';
import { rowComparator } from './row-order.ts';
import { MovingAggregate } from './window-aggregate.ts';
import { type EdgeRule, type FrameRules, PartitionWalk } from './window-frame.ts';

/** Makes, for one partition, what gives a call's value at the walk's row. Undefined means "ask again". */
type CallFactory = (frame: Frame, rows: RowBuffer, walk: PartitionWalk) => () => Value | undefined;

function compileCall(catalog: Catalog, call: WindowCall, place: (value: Expr) => number): CallFactory {
  const definition = catalog.function(call.fn);
  const site = callSite(catalog, call.args, call.column.type);
  const positions = call.args.map(place);
  if (definition.kind !== 'aggregate') {
    const body = definition.implement(site) as WindowBody;
    return (_, rows, walk) => {
      const arg = (index: number, at: number) =>
        at < 0 || at >= rows.length ? null : (rows.at(at)[positions[index] as number] ?? null);
      return () => body(walk, arg);
    };
  }
  const accumulator = definition.implement(site);
  const filter = call.filter && place(call.filter);
  const only = positions.length === 1 ? positions[0] : undefined;
  return ({ env }, rows, walk) => {
    const step = (state: unknown, at: number) => {
      const row = rows.at(at);
      if (filter !== undefined && row[filter] !== true) return state;
      if (only !== undefined)
        return definition.strict && row[only] === null ? state : accumulator.step(state, row[only] as never);
      const args = positions.map((position) => row[position]);
      return definition.strict && args.includes(null) ? state : accumulator.step(state, ...(args as never[]));
    };
    const moving = new MovingAggregate(accumulator, step, env);
    return () => moving.over(walk.runs);
  };
}

function offsetOf({ at }: FrameEdge, side: string, [offset = 0, negative]: Row): number {
  if (offset === null) throw new SqlError(SqlState.nullValueNotAllowed, `frame ${side} offset must not be null`);
  if (negative)
    throw new SqlError(SqlState.invalidPrecedingOrFollowingSize, `frame ${side} offset must not be negative`);
  return typeof offset === 'object' ? 0 : Number(offset) * (at === 'preceding' ? -1 : 1);
}

export function compileWindow(catalog: Catalog, plan: PlanOf<'window'>): Runner {
  // Everything that the calls and frames read is computed beside the input's own columns.
  const assignments = outputOf(plan.input).map(passThrough);
  const width = assignments.length;
  const place = (value: Expr): number => {
    const known = assignments.findIndex(({ column }) => value.kind === 'column' && column.id === value.id);
    return known >= 0
      ? known
      : assignments.push({ column: { kind: 'column', id: -1 - assignments.length, type: value.type }, value }) - 1;
  };
  const comparator = (values: readonly Expr[]) => {
    const keys = values.map((value) => ascending(must(assignments[place(value)]).column));
    return keys.length > 0
      ? rowComparator(
          catalog,
          assignments.map(({ column }): ColumnRef => column),
          keys,
        )
      : undefined;
  };
  const comparePartitions = comparator(plan.partition);
  const compare = comparator(plan.order.map(({ value }) => value));
  const { mode, exclude, start, end } = plan.frame;
  const edges = [start, end].map((edge) => {
    const [, , value, limit] = edge.args;
    const evaluate = edge.args.length > 0 ? compileExpressions(catalog, [], edge.args.slice(0, 2)) : undefined;
    if (!value || !limit) return { edge, evaluate };
    const { descending, nullsFirst } = must(plan.order[0]);
    const ascend = orderOf(catalog.type(value.type)).compare;
    const compare: typeof ascend = descending ? (a, b) => ascend(b, a) : ascend;
    return { edge, evaluate, range: { value: place(value), limit: place(limit), nullsFirst, compare } };
  });
  const factories = plan.calls.map((call) => compileCall(catalog, call, place));
  const input = compilePlan(catalog, { kind: 'project', input: plan.input, columns: assignments });

  return function* (frame) {
    const edgeRules: EdgeRule[] = [];
    for (const { edge, evaluate, range } of edges) {
      const [values = []] = evaluate ? yield* evaluate(frame, [[]]) : [];
      edgeRules.push({ at: edge.at, range, offset: offsetOf(edge, edge === start ? 'starting' : 'ending', values) });
    }
    const rules: FrameRules = { mode, exclude, compare, edges: edgeRules as [EdgeRule, EdgeRule] };
    const rows = new RowBuffer(frame);
    const out: Row[] = [];
    const gauge = new BatchGauge();
    try {
      let first: Row | undefined;
      for (const item of input(frame)) {
        if (item instanceof Promise) {
          yield item;
          continue;
        }
        for (const row of item) {
          if (first && comparePartitions && comparePartitions(first, row) !== 0)
            yield* emitPartition(frame, rows, rules, factories, width, out, gauge);
          if (rows.length === 0) first = row;
          rows.push(row);
        }
      }
      yield* emitPartition(frame, rows, rules, factories, width, out, gauge);
      if (out.length > 0) yield out;
    } finally {
      rows.clear();
    }
  };
}

/** Leaves `rows` empty, and in `out` what does not fill a batch. */
function* emitPartition(
  frame: Frame,
  rows: RowBuffer,
  rules: FrameRules,
  factories: readonly CallFactory[],
  width: number,
  out: Row[],
  gauge: BatchGauge,
): Stream {
  const walk = new PartitionWalk(rows, rules);
  const calls = factories.map((make) => make(frame, rows, walk));
  while (walk.advance()) {
    const source = rows.at(walk.position);
    const row = Array<Value>(width + calls.length);
    for (let i = 0; i < width; i++) row[i] = source[i] as Value;
    for (let i = 0; i < calls.length; ) {
      const value = (calls[i] as () => Value | undefined)();
      if (value !== undefined) row[width + i++] = value;
      const pause = value === undefined || walk.position % 64 === 63 ? frame.control.pace() : undefined;
      if (pause) yield pause;
    }
    out.push(row);
    if (gauge.isFilledBy(row)) yield out.splice(0);
  }
  rows.clear();
}
