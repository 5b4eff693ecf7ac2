// Reads merge the base with the delta, a bounded chunk at a time, each in one synchronous step.

import type { Row, Value } from '../../catalog/types/type.ts';
import { BATCH_BYTES, BatchGauge, rowBytes } from '../footprint.ts';
import { BATCH_ROWS, type Stream, type Task } from '../stream.ts';
import type { Delta } from './delta.ts';
import { Choice } from './spill/lookup.ts';
import { Merge } from './spill/merge.ts';
import { StoreTransaction } from './transaction.ts';
import { type Key, type KeyRange, type Projection, project, type ReadView, type ScanRequest } from './tree.ts';
import type { Trees } from './trees.ts';

/** Chunks start small, so that a reader who wants a few rows pays for a few. */
const FIRST_CHUNK_ROWS = 64;
/** A low guess, for how far ahead to decode a base that is being rebuilt. */
const ROWS_PER_BLOCK = 16;

/** Called between chunks, even empty ones, so that a long scan can let other work run. */
export type Pace = () => Promise<unknown> | undefined;

/** A key's row, or a commit that must end before the caller asks again. */
export function lookUpNow(
  trees: Trees,
  view: ReadView,
  tree: string,
  key: Key,
  projection: Projection,
): Value[] | undefined | StoreTransaction {
  trees.readSetOf(view)?.addKey(tree, key);
  trees.checkReadable(view.snapshot);
  const row = visibleRow(trees.deltas.get(tree), view, key, projection);
  if (row === undefined)
    return trees.base.gaps?.fill(tree, { low: key, high: key }) ?? trees.base.table(tree)?.get(key, projection);
  if (row instanceof StoreTransaction) return row;
  return row ? project(row, projection) : undefined;
}

export function* lookUp(...request: Parameters<typeof lookUpNow>): Task<Value[] | undefined> {
  for (;;) {
    const row = lookUpNow(...request);
    if (row instanceof StoreTransaction) yield row.released();
    else return row;
  }
}

/** Undefined if the base has the answer. */
function visibleRow(
  delta: Delta | undefined,
  view: ReadView,
  key: Key,
  { columns }: Projection,
): Row | null | undefined | StoreTransaction {
  if (!delta?.size) return undefined;
  if (delta.backlogs.size > 0) delta.backlogs.get(view.transaction)?.reveal(delta, view);
  const choice = new Choice(view, columns);
  choice.start(delta.find(key));
  choice.offerRuns(delta.runs, key);
  return choice.pending ?? choice.row;
}

/** With `keyed`, each row ends with its key. */
type Request = ScanRequest & { readonly keyed?: boolean };

export function* scan(trees: Trees, view: ReadView, request: Request, pace?: Pace): Stream {
  let range: KeyRange | undefined = request.range;
  for (let size = FIRST_CHUNK_ROWS; range; ) {
    trees.checkReadable(view.snapshot);
    const chunk = readChunk(trees, view, request, range, size);
    if (chunk instanceof StoreTransaction) {
      yield chunk.released();
      continue;
    }
    if (!chunk) {
      size = fewerRows(size);
      continue;
    }
    if (request.examined)
      request.examined.rows += chunk.last === undefined ? rowsInLast(trees, request, range, size, chunk.rows) : size;
    if (chunk.rows.length > 0) yield chunk.rows;
    range = chunk.last === undefined ? undefined : after(range, chunk.last, request.reverse);
    if (range) size = nextSize(size, chunk.rows);
    const pause = pace?.();
    if (pause) yield pause;
  }
}

/** After a chunk has proved too wide to read. */
export const fewerRows = (size: number): number => Math.ceil(size / 4);

const nextSize = (size: number, [row]: Row[]): number =>
  Math.min(size * 4, BATCH_ROWS, Math.ceil(BATCH_BYTES / rowBytes(row ?? [])));

/** A short range is not worth a second look, so there only the rows that passed the filters count. */
function rowsInLast(trees: Trees, { tree, filters }: ScanRequest, range: KeyRange, size: number, passed: Row[]) {
  const isShort = size === FIRST_CHUNK_ROWS && (range.low || range.high) !== undefined;
  return Math.max(passed.length, (filters?.length && !isShort && trees.base.table(tree)?.count(range)) || 0);
}

/** What a reader sees in a range that the base does not have. Undefined if there is too much, or it would have to wait. */
export function changesIn(
  trees: Trees,
  view: ReadView,
  tree: string,
  range: KeyRange,
  limit: number,
): [Key, Row | null][] | undefined {
  trees.readSetOf(view)?.addRange(tree, range);
  const changes = visibleChanges(trees.deltas.get(tree), view, range, false, limit);
  if (changes instanceof StoreTransaction || changes.last !== undefined) return undefined;
  return changes.keys.map((key, i) => [key, changes.rows[i] ?? null]);
}

interface Changes {
  readonly keys: readonly Key[];
  readonly rows: readonly (Row | null)[];
  /** Where it stopped, if it looked at `limit` keys or at wide rows that were on disk. */
  readonly last?: Key;
}

const NO_CHANGES: Changes = { keys: [], rows: [] };

/** What a reader sees of the delta, in memory and in runs, from one end of a range. Or a commit to wait for. */
export function visibleChanges(
  delta: Delta | undefined,
  view: ReadView,
  range: KeyRange,
  reverse: boolean,
  limit: number,
  /** If given, rows need have only these positions. */
  wanted?: readonly number[],
): Changes | StoreTransaction {
  if (!delta?.size) return NO_CHANGES;
  if (delta.backlogs.size > 0) delta.backlogs.get(view.transaction)?.reveal(delta, view);
  const entries = delta.within(range, reverse, limit);
  if (entries.length + delta.runs.length === 0) return NO_CHANGES;
  const merge = new Merge(
    delta.runs.filter((run) => run.concerns(view)),
    range,
    reverse,
  );
  const choice = new Choice(view, wanted);
  const gauge = new BatchGauge(limit, 2 * BATCH_BYTES);
  const keys: Key[] = [];
  const rows: (Row | null)[] = [];
  for (let next = 0; next < entries.length || merge.top; ) {
    const entry = entries[next];
    const spilled = merge.top?.key;
    const key = (!entry || (spilled !== undefined && spilled < entry.key !== reverse) ? spilled : entry.key) as Key;
    choice.start(entry?.key === key ? entries[next++] : undefined);
    choice.offerMerged(merge, key);
    if (choice.pending) return choice.pending;
    if (choice.row !== undefined) {
      keys.push(key);
      rows.push(choice.row);
    }
    if (gauge.isFilledBy(key === spilled ? choice.row : undefined)) return { keys, rows, last: key };
  }
  return { keys, rows };
}

const upTo = (range: KeyRange, key: Key | undefined, reverse?: boolean): KeyRange =>
  key === undefined
    ? range
    : reverse
      ? { ...range, low: key, lowOpen: false }
      : { ...range, high: key, highOpen: false };

const after = (range: KeyRange, key: Key, reverse?: boolean): KeyRange =>
  reverse ? { ...range, high: key, highOpen: true } : { ...range, low: key, lowOpen: true };

/** Between two close integers there is no need to ask SQLite where a chunk should end. */
const spansFew = ({ low, high }: KeyRange, size: number): boolean =>
  typeof low === 'number' && typeof high === 'number' && high - low < (size === FIRST_CHUNK_ROWS ? 2 * size : size);

/** `last` is the key to resume after, if the range goes on. Undefined if `size` rows are too wide. */
function readChunk(
  trees: Trees,
  view: ReadView,
  { tree, projection, filters = [], reverse = false, keyed }: Request,
  range: KeyRange,
  size: number,
): { rows: Value[][]; last: Key | undefined } | StoreTransaction | undefined {
  const table = trees.base.table(tree);
  let last = spansFew(range, size) ? undefined : table?.keyAt(range, size - 1, reverse);
  const arrival = trees.base.gaps?.fill(tree, upTo(range, last, reverse), reverse, Math.ceil(size / ROWS_PER_BLOCK));
  if (arrival) return arrival;
  const delta = trees.deltas.get(tree);
  const changes = visibleChanges(delta, view, upTo(range, last, reverse), reverse, size, projection.columns);
  if (changes instanceof StoreTransaction) return changes;
  last = changes.last ?? last;
  const read = upTo(range, last, reverse);
  const keys = keyed || changes.keys.length > 0 ? ([] as Key[]) : undefined;
  const stored = table ? table.read(read, projection, filters, reverse, keys) : [];
  if (!stored) return undefined;
  trees.readSetOf(view)?.addRange(tree, read);
  if (!keys) return { rows: stored, last };
  if (keyed) for (let i = 0; i < keys.length; i++) (stored[i] as Value[]).push(keys[i] as Key);

  const rows: Value[][] = [];
  let next = 0;
  for (let i = 0; i < changes.keys.length; i++) {
    const changed = changes.keys[i] as Key;
    for (; next < keys.length; next++) {
      const key = keys[next] as Key;
      if (reverse ? key <= changed : key >= changed) break;
      rows.push(stored[next] as Value[]);
    }
    if (next < keys.length && keys[next] === changed) next++;
    const row = changes.rows[i];
    if (row) rows.push(keyed ? [...project(row, projection), changed] : project(row, projection));
  }
  for (; next < keys.length; next++) rows.push(stored[next] as Value[]);
  return { rows, last };
}
