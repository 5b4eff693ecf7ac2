// The loop over a column copy. A column is read only where it is used, so a row that a filter drops costs nothing more.

import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { numericScale } from '../../catalog/types/numeric.ts';
import type { SegmentStream } from '../../storage/columns/scan.ts';
import { narrowStretches, Selector, type VectorRun } from '../../storage/columns/select.ts';
import { isCoded, type Vector, wordAt } from '../../storage/columns/vector.ts';
import type { Wait } from '../../storage/stream.ts';
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import type { Consume } from './compile.ts';
import { classesOf, compileFilters } from './fragment-scan.ts';
import { Frame } from './frame.ts';
import { isWhole } from './key-numbers.ts';
import type { Code, Program } from './program.ts';
import { bindKept } from './scaled.ts';
import { compileSegmentSource } from './segment-source.ts';
import { sievesOf } from './sieves.ts';
import { compileTrial } from './trials.ts';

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

function compileRuns(
  catalog: Catalog,
  plan: PlanOf<'fragmentScan' | 'gather'>,
  scan: PlanOf<'fragmentScan'>,
  conjuncts: readonly Expr[],
) {
  const source: SegmentSource = scan.fed
    ? (frame) => must(feeds.get(frame))(scan.storage)
    : compileSegmentSource(catalog, plan);
  const [filters, classes] = [compileFilters(catalog, scan), classesOf(catalog, scan.columns)];
  const trials = scan.columns.map((column) => compileTrial(catalog, column, conjuncts));
  return function* (frame: Frame): Generator<VectorRun | Wait> {
    const known = sievesOf(frame);
    const wanted = scan.columns.map(({ id }, i) => ({ sieves: known.get(id) ?? [], passes: trials[i]?.(frame) }));
    const bounds = filters(frame);
    const newSelector = () => new Selector(scan.projection.columns, classes, bounds, wanted);
    const [selector, patchSelector] = [newSelector(), newSelector()];
    for (const item of source(frame)) {
      if (item instanceof Promise) yield item;
      else if (item.length === 1) yield selector.narrow(must(item[0]));
      else if (item.length > 1) yield* narrowStretches(item, selector, patchSelector);
    }
  };
}

const spanOf = ({ values, nulls, least, greatest }: Vector): number =>
  values instanceof Int32Array && nulls === null ? greatest - least + 1 : Infinity;

function bindVector(program: Program, column: ColumnRef, vector: Code, i: Code): void {
  const field = (name: string) => program.inKernel(`${vector}.${name}`);
  const stored = `${field('values')}[${i}]`;
  const { storage } = program.catalog.type(column.type);
  if (isCoded(storage)) {
    const words = field('words');
    const code = `(${words} !== null ? ${words}[${stored}] : ${program.ref(wordAt)}(${vector}, ${stored}))`;
    const size = `${words} === null ? ${vector}.offsets.length : ${words}.length`;
    program.rebind(column.id, {
      code,
      coded: { dictionary: vector, size, uses: `${vector}.values.length`, code: stored, isScanned: true },
    });
    return;
  }
  const nulls = field('nulls');
  const orNull = (value: Code) => `(${nulls} !== null && ${nulls}[${i}] === 1 ? null : ${value})`;
  const scale =
    storage === 'decimal' && (column.typmod ?? -1) >= 0
      ? Math.max(0, numericScale(column.typmod as number))
      : undefined;
  if (isWhole(program, column.type)) {
    // Dates and other integers that lie close together serve as their own codes.
    const size = `${program.ref(spanOf)}(${vector})`;
    const coded = {
      dictionary: vector,
      size,
      uses: `${vector}.values.length`,
      code: `${stored} - ${field('least')}`,
      isCheap: true,
    };
    program.rebind(column.id, { code: orNull(stored), coded });
  } else if (storage !== 'decimal' || scale !== undefined) bindKept(program, column.id, orNull(stored), scale);
  else {
    const scales = field('scales');
    program.bind(
      column,
      orNull(`{ units: ${stored}, scale: ${scales} === null ? ${field('scale')} : ${scales}[${i}] }`),
    );
  }
}

/** `conjuncts` are those of a filter directly above. The scan may drop rows that fail them. */
export function vectorScanCode(
  program: Program,
  plan: PlanOf<'fragmentScan' | 'gather'>,
  scan: PlanOf<'fragmentScan'>,
  consume: Consume,
  conjuncts: readonly Expr[] = [],
): Code {
  const [run, i] = [program.name('run'), program.name('i')];
  const open = program.withOuter(plan, `${program.ref(compileRuns(program.catalog, plan, scan, conjuncts))}(frame)`);
  const at = program.name('at');
  const parameters = { vectors: `${run}.vectors`, rows: `${run}.rows` };
  const loop = program.kernel({ i: at, from: `${run}.start`, to: `${run}.end`, parameters }, () => {
    for (const [position, column] of scan.columns.entries())
      bindVector(program, column, program.inKernel(`vectors[${position}]`), i);
    return `const ${i} = rows[${at}]; ${consume()}`;
  });
  return `for (const ${run} of ${open}) { if (${run} instanceof Promise) yield ${run}; else ${loop} }`;
}
