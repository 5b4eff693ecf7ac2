// Reads merge the base with the delta, a bounded chunk at a time, each in one synchronous step.
import type { Row, Value } from '../../catalog/types/type.ts';
import { BATCH_ROWS, type Stream, type Task } from '../stream.ts';
import type { Entry } from './delta.ts';
import { StoreTransaction } from './transaction.ts';
import { type Key, type KeyRange, type Projection, project, type ReadView, type ScanRequest } from './tree.ts';
import type { Trees } from './trees.ts';

/** Chunks start small, so that a reader who wants a few rows pays for a few. */
const FIRST_CHUNK_ROWS = 64;

/** Called between chunks, even empty ones, so that a long scan can let other work run. */
export type Pace = () => Promise<unknown> | undefined;

export function* lookUp(
  trees: Trees,
  view: ReadView,
  tree: string,
  key: Key,
  projection: Projection,
): Task<Value[] | undefined> {
  for (;;) {
    trees.checkReadable(view.snapshot);
    const version = trees.deltas.get(tree)?.find(key)?.visibleTo(view);
    if (!version) return trees.base.table(tree)?.get(key, projection);
    if (version instanceof StoreTransaction) yield version.released();
    else return version.row ? project(version.row, projection) : undefined;
  }
}

export function* scan(trees: Trees, view: ReadView, request: ScanRequest, pace?: Pace): Stream {
  let range: KeyRange | undefined = request.range;
  for (let size = FIRST_CHUNK_ROWS; range; size = Math.min(size * 4, BATCH_ROWS)) {
    trees.checkReadable(view.snapshot);
    const chunk = readChunk(trees, view, request, range, size);
    if (chunk instanceof StoreTransaction) {
      yield chunk.released();
      continue;
    }
    if (chunk.rows.length > 0) yield chunk.rows;
    range = chunk.last === undefined ? undefined : after(range, chunk.last, request.reverse);
    const pause = pace?.();
    if (pause) yield pause;
  }
}

/** What a reader sees in a range that the base does not have. Undefined if there is too much, or it would have to wait. */
export function changesIn(
  trees: Trees,
  view: ReadView,
  tree: string,
  range: KeyRange,
  limit: number,
): [Key, Row | null][] | undefined {
  const delta = trees.deltas.get(tree);
  const entries = delta?.size ? delta.within(range, false, limit) : [];
  if (entries.length === limit) return undefined;
  const changes: [Key, Row | null][] = [];
  for (const entry of entries) {
    const version = entry.visibleTo(view);
    if (version instanceof StoreTransaction) return undefined;
    if (version) changes.push([entry.key, version.row]);
  }
  return changes;
}

const upTo = (range: KeyRange, key: Key | undefined, reverse?: boolean): KeyRange =>
  key === undefined
    ? range
    : reverse
      ? { ...range, low: key, lowOpen: false }
      : { ...range, high: key, highOpen: false };

const after = (range: KeyRange, key: Key, reverse?: boolean): KeyRange =>
  reverse ? { ...range, high: key, highOpen: true } : { ...range, low: key, lowOpen: true };

/** `last` is the key to resume after, if the range goes on. */
function readChunk(
  trees: Trees,
  view: ReadView,
  { tree, projection, filters = [], reverse = false }: ScanRequest,
  range: KeyRange,
  size: number,
): { rows: Value[][]; last: Key | undefined } | StoreTransaction {
  const table = trees.base.table(tree);
  const delta = trees.deltas.get(tree);
  let last = table?.keyAt(range, size - 1, reverse);
  const entries = delta?.size ? delta.within(upTo(range, last, reverse), reverse, size) : [];
  if (entries.length === size) last = (entries[size - 1] as Entry).key;

  const keys: Key[] = [];
  const stored =
    table?.read(upTo(range, last, reverse), projection, filters, reverse, entries.length > 0 ? keys : undefined) ?? [];
  if (entries.length === 0) return { rows: stored, last };

  const rows: Value[][] = [];
  let next = 0;
  for (const entry of entries) {
    const version = entry.visibleTo(view);
    if (version instanceof StoreTransaction) return version;
    if (!version) continue;
    for (; next < keys.length; next++) {
      const key = keys[next] as Key;
      if (reverse ? key <= entry.key : key >= entry.key) break;
      rows.push(stored[next] as Value[]);
    }
    if (keys[next] === entry.key) next++;
    if (version.row) rows.push(project(version.row, projection));
  }
  for (; next < keys.length; next++) rows.push(stored[next] as Value[]);
  return { rows, last };
}
