// What operators did, for EXPLAIN ANALYZE and for the optimizer's feedback. Other nodes send theirs with their rows.
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { NodeName } from '../../catalog/schema/placement.ts';
import type { Stream } from '../../storage/stream.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { compilePlan } from './compile.ts';
import type { Control } from './control.ts';
import type { Frame, Runner } from './frame.ts';

const COUNTERS = ['rows', 'loops', 'finished', 'firstMs', 'ms', 'shippedBytes', 'spilledBytes'] as const;

/** Summed over all of an operator's runs. `finished` counts those that were read to their end. */
export type Measure = Record<(typeof COUNTERS)[number], number> & { readonly rowsByNode: Record<NodeName, number> };
export type Measures = Map<number, Measure>;

let lastId = 0;
/** Names a part of a plan, in messages about it. */
export const newPartId = (): number => ++lastId;

function measureOf(control: Control, id: number): Measure {
  control.measures ??= new Map();
  let measure = control.measures.get(id);
  if (!measure) {
    measure = { rows: 0, loops: 0, finished: 0, firstMs: 0, ms: 0, shippedBytes: 0, spilledBytes: 0, rowsByNode: {} };
    control.measures.set(id, measure);
  }
  return measure;
}

/** All that one task has counted, as plain data. */
export type Report = readonly [
  spilledBytes: number,
  measures: readonly (readonly [number, Measure])[],
  rowsRead: number,
  shippedBytes: number,
];

export function takeReport(control: Control): Report | undefined {
  const { spilledBytes, measures, rowsRead, shippedBytes } = control;
  control.spilledBytes = control.rowsRead = control.shippedBytes = 0;
  control.measures = undefined;
  return spilledBytes + rowsRead + shippedBytes > 0 || measures
    ? [spilledBytes, [...(measures ?? [])], rowsRead, shippedBytes]
    : undefined;
}

export function addReport(control: Control, report: Report | undefined): void {
  if (!report) return;
  control.spilledBytes += report[0];
  control.rowsRead += report[2];
  control.shippedBytes += report[3];
  for (const [id, more] of report[1]) {
    const measure = measureOf(control, id);
    for (const counter of COUNTERS) measure[counter] += more[counter];
    for (const [name, rows] of Object.entries(more.rowsByNode))
      measure.rowsByNode[name] = (measure.rowsByNode[name] ?? 0) + rows;
  }
}

/** These two stand before and after the generated loop of a filter that is watched. */
export function beginCount({ control }: Frame, id: number): void {
  measureOf(control, id).loops++;
}

export function endCount({ control }: Frame, id: number, rows: number): void {
  const measure = measureOf(control, id);
  measure.finished++;
  measure.rows += rows;
}

/** Times include the operators below. Bytes do not: each operator takes its own off the task's counts. */
function* measured(input: Stream, { control, node }: Frame, id: number): Stream {
  const { clock } = node.host;
  measureOf(control, id).loops++;
  try {
    for (let isFirst = true; ; ) {
      const { shippedBytes, spilledBytes } = control;
      const start = clock.monotonicMs();
      const { value } = input.next();
      const own = measureOf(control, id);
      own.shippedBytes += control.shippedBytes - shippedBytes;
      own.spilledBytes += control.spilledBytes - spilledBytes;
      Object.assign(control, { shippedBytes, spilledBytes });
      if (value instanceof Promise) yield value;
      const measure = measureOf(control, id);
      const ms = clock.monotonicMs() - start;
      measure.ms += ms;
      if (isFirst) measure.firstMs += ms;
      if (value instanceof Promise) continue;
      isFirst = false;
      measure.rows += value?.length ?? 0;
      measure.rowsByNode[node.name] = (measure.rowsByNode[node.name] ?? 0) + (value?.length ?? 0);
      if (!value) return;
      yield value;
    }
  } finally {
    input.return();
  }
}

export function compileMeasure(catalog: Catalog, plan: PlanOf<'measure'>): Runner {
  const input = compilePlan(catalog, plan.input);
  return (frame) => measured(input(frame), frame, plan.id);
}
