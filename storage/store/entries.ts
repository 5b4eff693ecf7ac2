// Reads a tree with its keys, a page at a time, for work that copies or checks it.
import { isDeepStrictEqual } from 'node:util';
import type { Row } from '../../catalog/types/type.ts';
import { BatchGauge } from '../footprint.ts';
import type { Task } from '../stream.ts';
import { fewerRows, lookUp, visibleChanges } from './read.ts';
import { StoreTransaction } from './transaction.ts';
import { type Key, type KeyRange, type Projection, project, type ReadView } from './tree.ts';
import type { Trees } from './trees.ts';

const PAGE_ROWS = 1024;

export interface PageRequest {
  readonly tree: string;
  readonly projection: Projection;
  readonly view: ReadView;
  readonly after?: Key;
}

/** In no particular order. `last` is the key to go on after, if there may be more. */
export interface Page<Item> {
  readonly items: readonly Item[];
  readonly last?: Key;
}

export type Entry = readonly [key: Key, row: Row];
export type Difference = readonly [key: Key, before: Row | null, after: Row | null];

function* changesSeen(trees: Trees, view: ReadView, tree: string, range: KeyRange, limit: number) {
  for (;;) {
    trees.checkReadable(view.snapshot);
    const changes = visibleChanges(trees.deltas.get(tree), view, range, false, limit);
    if (!(changes instanceof StoreTransaction)) return changes;
    yield changes.released();
  }
}

export function* readEntries(trees: Trees, request: PageRequest, size = PAGE_ROWS): Task<Page<Entry>> {
  const { tree, projection, view, after } = request;
  const rest = { low: after, lowOpen: true };
  let high: Key | undefined;
  for (;;) {
    trees.checkReadable(view.snapshot);
    high = trees.base.table(tree)?.keyAt(rest, size - 1, false);
    const arrival = trees.base.gaps?.fill(tree, { ...rest, high });
    if (!arrival) break;
    yield arrival.released();
  }
  const changes = yield* changesSeen(trees, view, tree, { ...rest, high }, size);
  const last = changes.last ?? high;
  const keys: Key[] = [];
  const table = trees.base.table(tree);
  const stored = table ? table.read({ ...rest, high: last }, projection, [], false, keys) : [];
  if (!stored) return yield* readEntries(trees, request, fewerRows(size));
  const changed = new Set(changes.keys);
  const items = stored.flatMap((row, i): Entry[] => (changed.has(keys[i] as Key) ? [] : [[keys[i] as Key, row]]));
  for (const [i, row] of changes.rows.entries())
    if (row) items.push([changes.keys[i] as Key, project(row, projection)]);
  return { items, last };
}

/** What changed after `since`, which the caller holds as a snapshot. So all of it is still in the delta. */
export function* readDifferences(trees: Trees, request: PageRequest, since: ReadView): Task<Page<Difference>> {
  const { tree, projection, view, after } = request;
  const rest = { low: after, lowOpen: true };
  const now = yield* changesSeen(trees, view, tree, rest, 4 * PAGE_ROWS);
  const then = yield* changesSeen(trees, since, tree, { ...rest, high: now.last }, Infinity);
  const earlier = new Map(then.keys.map((key, i) => [key, then.rows[i] ?? null]));
  const items: Difference[] = [];
  const gauge = new BatchGauge(Infinity);
  for (const [i, key] of now.keys.entries()) {
    if (then.last !== undefined && key > then.last) break;
    const [old, row = null] = [earlier.get(key), now.rows[i]];
    if (old === row) continue;
    const before =
      old === undefined ? yield* lookUp(trees, since, tree, key, projection) : old && project(old, projection);
    const latest = row && project(row, projection);
    if (!isDeepStrictEqual(before ?? null, latest)) items.push([key, before ?? null, latest]);
    if (gauge.isFilledBy(before)) return { items, last: key };
  }
  return { items, last: then.last ?? now.last };
}
