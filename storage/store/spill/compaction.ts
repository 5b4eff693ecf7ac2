// Merges runs in the background, so that a lookup has few to search however long a transaction or a snapshot lasts.
import { BatchGauge } from '../../footprint.ts';
import type { Delta } from '../delta.ts';
import type { TreeSpec } from '../tree.ts';
import { Records } from './block.ts';
import { spillLimits } from './limits.ts';
import { Merge } from './merge.ts';
import { Run } from './run.ts';
import type { Spill } from './spill.ts';

const RECORDS_PER_STEP = 2048;

/** Work that is done a step at a time. */
export type Steps<T = void> = Generator<void, T, void>;

/** Once there are too many: the adjacent half that is cheapest to merge. */
export function worthMerging<T>(items: readonly T[], sizeOf: (item: T) => number): T[] | undefined {
  if (items.length <= spillLimits.runs) return undefined;
  const width = Math.max(2, spillLimits.runs >> 1);
  const windows = items.slice(width - 1).map((_, start) => items.slice(start, start + width));
  const sizes = windows.map((window) => window.reduce((sum, item) => sum + sizeOf(item), 0));
  return windows[sizes.indexOf(Math.min(...sizes))];
}

/** `runs` are oldest first. Also gives the one with the widest row, whose spec covers all the rows. */
function* mergeRuns(runs: readonly Run[], into: Spill): Steps<{ merged: Run; widest: Run }> {
  const merged = new Run(into, runs[0]?.locks === true);
  let [widest, width] = [runs[0] as Run, 0];
  for (const merge = new Merge(runs, {}); merge.top; ) {
    const records = new Records();
    const gauge = new BatchGauge(RECORDS_PER_STEP);
    let isFull = false;
    for (let top = merge.top; top && (!isFull || top.key === records.keys.at(-1)); top = merge.top) {
      const { run, block, key } = top;
      for (let i = top.index; key !== undefined && (i === top.index || block.repeatsKey(i)); i++) {
        const stamp = block.stamp(i);
        if (run.isUndone(stamp)) continue;
        const row = block.row(i);
        if (row && row.length > width) [widest, width] = [run, row.length];
        records.add(key, into.owner ? stamp : run.rankOf(stamp), block.marks[i] as number, row, block.movedTo(i));
        isFull ||= gauge.isFilledBy(row);
      }
      merge.advance();
    }
    for (const block of records.pack()) merged.append(block);
    yield;
  }
  return { merged, widest };
}

/** For an open transaction, if keys are being looked for in many of its runs. Its latest may still grow, and is left. */
export function compactTransaction(spill: Spill): Steps | undefined {
  for (const [delta, all] of spill.runs) {
    for (const locks of [false, true]) {
      const runs = all.filter((run) => run.locks === locks).slice(0, -1);
      const chosen = runs.some(({ misses }) => misses > 0) && worthMerging(runs, ({ count }) => count);
      if (chosen) return replaceRuns(spill, delta, chosen);
    }
  }
  return undefined;
}

function* replaceRuns(spill: Spill, delta: Delta, runs: readonly Run[]): Steps {
  const steps = mergeRuns(runs, spill);
  while (spill.owner?.state === 'active' && runs.every((run) => delta.runs.includes(run))) {
    const step = steps.next();
    if (!step.done) yield;
    else
      return step.value.merged.count > 0
        ? spill.replace(delta, runs, step.value.merged)
        : spill.remove((run) => runs.includes(run));
  }
}

/** Copies committed spills, oldest first, into one stretch of history. Its runs appear all at once, at the end. */
export function* mergeHistory(spills: readonly Spill[], into: Spill): Steps {
  const results: [Delta, Run][] = [];
  for (const delta of new Set(spills.flatMap(({ runs }) => [...runs.keys()]))) {
    const { merged, widest } = yield* mergeRuns(
      spills.flatMap(({ runs }) => runs.get(delta) ?? []),
      into,
    );
    into.specs.set(delta, spills.find(({ runs }) => runs.get(delta)?.includes(widest))?.specs.get(delta) as TreeSpec);
    if (merged.count > 0) results.push([delta, merged]);
  }
  for (const [delta, run] of results) into.attach(delta, run);
}
