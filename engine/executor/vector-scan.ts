// The loop over a column copy. A column is read only where it is used, so a row that a filter drops costs nothing more.

import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { numericScale } from '../../catalog/types/numeric.ts';
import type { SegmentStream } from '../../storage/columns/scan.ts';
import { Selector, type VectorRun } from '../../storage/columns/select.ts';
import { isCoded, wordAt } from '../../storage/columns/vector.ts';
import type { Wait } from '../../storage/stream.ts';
import type { ColumnRef } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import type { Consume } from './compile.ts';
import { compileFilters } from './fragment-scan.ts';
import { Frame } from './frame.ts';
import { compileSegmentSource } from './local-gather.ts';
import type { Code, Program } from './program.ts';
import { bindKept } from './scaled.ts';
import { sievesOf } from './sieves.ts';

export type SegmentSource = (frame: Frame) => SegmentStream;

const feeds = new WeakMap<Frame, (scan: number) => SegmentStream>();

/** A frame like this one, in which each scan that is `fed` reads what `open` gives for its number. */
export function feedScans(
  { node, env, view, control, params, outer }: Frame,
  open: (scan: number) => SegmentStream,
): Frame {
  const frame = new Frame(node, env, view, control, params, outer);
  feeds.set(frame, open);
  return frame;
}

function compileRuns(catalog: Catalog, plan: PlanOf<'fragmentScan' | 'gather'>, scan: PlanOf<'fragmentScan'>) {
  const source: SegmentSource = scan.fed
    ? (frame) => must(feeds.get(frame))(scan.storage)
    : compileSegmentSource(catalog, plan);
  const [filters, classes] = [compileFilters(catalog, scan), classesOf(catalog, scan.columns)];
  return function* (frame: Frame): Generator<VectorRun | Wait> {
    const known = sievesOf(frame);
    const sieves = scan.columns.map(({ id }) => known.get(id) ?? []);
    const selector = new Selector(scan.projection.columns, classes, filters(frame), sieves);
    for (const item of source(frame)) {
      if (item instanceof Promise) yield item;
      else for (const stretch of item) yield selector.narrow(stretch);
    }
  };
}

/** The rows between two offers to give up the thread. */
const STEP_ROWS = 4096;

export const classesOf = (catalog: Catalog, columns: readonly ColumnRef[]) =>
  columns.map(({ type }) => catalog.type(type).storage);

function bindVector(program: Program, column: ColumnRef, vector: Code, i: Code): void {
  const field = (name: string) => program.inKernel(`${vector}.${name}`);
  const stored = `${field('values')}[${i}]`;
  const { storage } = program.catalog.type(column.type);
  if (isCoded(storage)) {
    const words = field('words');
    const code = `(${words} !== null ? ${words}[${stored}] : ${program.ref(wordAt)}(${vector}, ${stored}))`;
    program.rebind(column.id, { code, coded: { words, code: stored } });
    return;
  }
  const nulls = field('nulls');
  const orNull = (value: Code) => `(${nulls} !== null && ${nulls}[${i}] === 1 ? null : ${value})`;
  const scale =
    storage === 'decimal' && (column.typmod ?? -1) >= 0
      ? Math.max(0, numericScale(column.typmod as number))
      : undefined;
  if (storage !== 'decimal' || scale !== undefined) bindKept(program, column.id, orNull(stored), scale);
  else {
    const scales = field('scales');
    program.bind(
      column,
      orNull(`{ units: ${stored}, scale: ${scales} === null ? ${field('scale')} : ${scales}[${i}] }`),
    );
  }
}

export function vectorScanCode(
  program: Program,
  plan: PlanOf<'fragmentScan' | 'gather'>,
  scan: PlanOf<'fragmentScan'>,
  consume: Consume,
): Code {
  const [run, start, i] = [program.name('run'), program.name('start'), program.name('i')];
  const open = program.withOuter(plan, `${program.ref(compileRuns(program.catalog, plan, scan))}(frame)`);
  const { definition, call } = program.kernel('vectors, rows, from, to', () => {
    for (const [position, column] of scan.columns.entries())
      bindVector(program, column, program.inKernel(`vectors[${position}]`), i);
    return `for (let at = from; at < to; at++) { const ${i} = rows[at]; ${consume()} }`;
  });
  return `${definition}
    for (const ${run} of ${open}) {
      if (${run} instanceof Promise) yield ${run};
      else for (let ${start} = ${run}.start; ${start} < ${run}.end; ${start} += ${STEP_ROWS}) {
        ${call(`${run}.vectors, ${run}.rows, ${start}, Math.min(${run}.end, ${start} + ${STEP_ROWS})`)}
        const pause = frame.control.pace(); if (pause) yield pause;
      }
    }`;
}
