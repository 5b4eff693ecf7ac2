// An index lookup join that sends each fragment the keys of a whole batch of left rows in one call.

import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Row } from '../../catalog/types/type.ts';
import { BatchGauge } from '../../storage/footprint.ts';
import { BATCH_ROWS, type Batch, type Stream } from '../../storage/stream.ts';
import type { ColumnId } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { idsOf, outerColumnsOf, outputOf } from '../algebra/walk.ts';
import { pick } from '../tables/layout.ts';
import { compilePlan } from './compile.ts';
import type { Frame, Runner } from './frame.ts';
import { mergeSites } from './interleave.ts';
import { positionsOf, rowComparator } from './row-order.ts';
import { SiteRunner } from './site-runner.ts';

export const tagOf = (row: Row): number => row.at(-1) as number;

const FIRST_CHUNK_ROWS = 64;

/** Small ones first, in case a limit above needs no more. */
function* inGrowingChunks(input: Stream): Stream {
  let size = FIRST_CHUNK_ROWS;
  for (const item of input) {
    if (item instanceof Promise) yield item;
    else
      for (let from = 0; from < item.length; from += size, size = Math.min(BATCH_ROWS, 4 * size))
        yield item.slice(from, from + size);
  }
}

/** Pairs each left row, in order, with the right rows that are tagged with its place, as a merge join pairs them. */
function* paired(lefts: Batch, rights: Stream): Stream {
  let out: Row[] = [];
  const gauge = new BatchGauge();
  let [next, isFull] = [0, false];
  let group: Row[] = [];
  const closeUpTo = (end: number) => {
    for (; next < end; group = []) out.push([lefts[next++] as Row, group]);
  };
  for (const item of rights) {
    if (item instanceof Promise) {
      yield item;
      continue;
    }
    for (const row of item) {
      closeUpTo(tagOf(row));
      group.push(row);
      if (gauge.isFilledBy(row)) isFull = true;
    }
    if (!isFull || out.length === 0) continue;
    yield out;
    [out, isFull] = [[], false];
  }
  closeUpTo(lefts.length);
  yield out;
}

/** Runs a gather for each list of values for its outer `columns`. Its rows come in that order, tagged with the place. */
export function batchLookUp(catalog: Catalog, gather: PlanOf<'gather'>, columns: readonly ColumnId[]) {
  const sites = new SiteRunner(catalog, gather);
  const inOrder = gather.order.length > 0 ? rowComparator(catalog, outputOf(gather), gather.order) : () => 0;
  return (frame: Frame, lists: readonly Row[]): Stream => {
    const byPosition = new Map<number, Row[]>();
    for (const [tag, list] of lists.entries()) {
      const values = [...list, tag];
      for (const [i, id] of columns.entries()) frame.outer[id] = values[i] ?? null;
      for (const position of sites.positions(frame)) {
        if (!byPosition.has(position)) byPosition.set(position, []);
        byPosition.get(position)?.push(values);
      }
    }
    const streams = [...byPosition].map(([position, rows]) => sites.open(frame, { position, each: { columns, rows } }));
    return mergeSites(streams, (a, b) => tagOf(a) - tagOf(b) || inOrder(a, b), frame.control);
  };
}

export function compileBatchJoin(catalog: Catalog, plan: PlanOf<'join'>): Runner {
  const left = compilePlan(catalog, plan.left);
  const read = outputOf(plan.left).filter(({ id }) => outerColumnsOf(plan.right).has(id));
  const places = positionsOf(outputOf(plan.left), read);
  const lookUp = batchLookUp(catalog, plan.right as PlanOf<'gather'>, [...idsOf(read)]);
  return function* (frame) {
    for (const item of inGrowingChunks(left(frame))) {
      if (item instanceof Promise) yield item;
      else
        yield* paired(
          item,
          lookUp(
            frame,
            item.map((row) => pick(row, places)),
          ),
        );
    }
  };
}
