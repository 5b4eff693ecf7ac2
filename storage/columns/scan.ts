// Reads a tree as vectors, in key order: from segments where there are some, and from rows elsewhere.
import type { StorageClass, Value } from '../../catalog/types/type.ts';
import { changesIn, type Pace, scan } from '../store/read.ts';
import type { Key, KeyRange, ReadView, ScanRequest } from '../store/tree.ts';
import type { Trees } from '../store/trees.ts';
import type { Batch, Stream, Wait } from '../stream.ts';
import { Patches, transpose } from './patches.ts';
import { KEYS, type Segment, WIDTHS } from './segment.ts';

import { type Vector, valueAt, vectorOf } from './vector.ts';

/** One segment's rows, or one chunk's, in order. */
export type Stretches = readonly Readonly<{ vectors: readonly Vector[]; start: number; end: number }>[];
export type SegmentStream = Generator<Stretches | Wait, void, void>;

const rowsAsVectors = (rows: Batch, classes: readonly StorageClass[]): Stretches => [
  runOf(transpose(rows, classes), 0, rows.length),
];

const runOf = (vectors: readonly Vector[], start: number, end: number) => ({ vectors, start, end });

/** The range and the filters are both inexact here: whole segments are read or skipped. */
export interface VectorScanRequest extends ScanRequest {
  /** Beside the projection's columns. */
  readonly classes: readonly StorageClass[];
}

const SHORT_RANGE_ROWS = 256;
/** With more unsettled changes than this, a segment's range is read as rows. */
const MAX_DELTA_PATCHES = 4096;

export function* scanVectors(trees: Trees, view: ReadView, request: VectorScanRequest, pace: Pace): SegmentStream {
  const { high } = request.range;

  if (isShort(trees, request)) return yield* scanRows(trees, view, request, pace);
  const passesEnd = (key: Key) => high !== undefined && key >= high;
  for (let rest: KeyRange = request.range; ; ) {
    trees.checkReadable(view.snapshot);
    const segment = trees.base.columns.segmentFrom(request.tree, rest.low, rest.lowOpen);
    const start = segment?.header.low;
    if (!segment || (start !== undefined && passesEnd(start)))
      return yield* scanRows(trees, view, { ...request, range: rest }, pace);

    // A segment that was rebuilt during the scan may begin before where the scan has got to.
    const whole = rest === request.range || rest.low === start;
    const inGap =
      start !== undefined && (rest.low === undefined || rest.low < start || (rest.low === start && !rest.lowOpen));
    const end = inGap ? start : segment.header.high;
    const runs = whole && !inGap ? runsOf(trees, view, request, segment) : undefined;
    if (request.examined) for (const run of runs ?? []) request.examined.rows += run.end - run.start;
    if (runs?.length) yield runs;
    if (!runs) yield* scanRows(trees, view, { ...request, range: { ...rest, high: end, highOpen: false } }, pace);
    if (passesEnd(end)) return;
    rest = { ...rest, low: end, lowOpen: true };
    const pause = pace();
    if (pause) yield pause;
  }
}

/** A plan that serves any bounds may be given narrow ones, and a few rows cost less than the segment around them. */
function isShort({ base }: Trees, { tree, range }: ScanRequest): boolean {
  return (
    range.low !== undefined &&
    range.high !== undefined &&
    range.low !== '' &&
    base.table(tree)?.keyAt(range, SHORT_RANGE_ROWS, false) === undefined
  );
}

export function* asVectors(rows: Stream, classes: readonly StorageClass[]): SegmentStream {
  for (const item of rows) yield item instanceof Promise ? item : rowsAsVectors(item, classes);
}

const scanRows = (trees: Trees, view: ReadView, request: VectorScanRequest, pace: Pace): SegmentStream =>
  asVectors(scan(trees, view, request, pace), request.classes);

/** Everything is taken in one synchronous step, so base, segment and delta agree. Undefined if rows must be read. */
function runsOf(trees: Trees, view: ReadView, request: VectorScanRequest, segment: Segment): Stretches | undefined {
  const { tree, projection, classes, filters = [] } = request;
  const unsettled = changesIn(trees, view, tree, segment.range, MAX_DELTA_PATCHES);
  if (!unsettled) return undefined;
  const { rows } = segment.header;
  const own = segment.mayMatch(filters) ? classes.map((_, i) => vectorFor(trees, request, segment, i)) : undefined;
  if (unsettled.length + segment.changed.size === 0) return own ? [runOf(own, 0, rows)] : [];

  for (const [key, row] of segment.changed)
    if (row === undefined) segment.changed.set(key, trees.base.table(tree)?.wholeRow(key) ?? null);
  const { columns } = trees.base;
  if (unsettled.length === 0 && !segment.patches) {
    segment.patches = new Patches(columns.vector(segment, KEYS), rows, segment.changed);
    // Compound keys are often the largest vector, and are not needed again until the next change.
    columns.evict(segment, KEYS);
  }
  const patches =
    unsettled.length === 0
      ? (segment.patches as Patches)
      : new Patches(columns.vector(segment, KEYS), rows, new Map([...segment.changed, ...unsettled]));
  const changed = patches.vectors(projection, classes);
  return patches.stretches.flatMap(({ patched, start, end }) =>
    patched ? runOf(changed, start, end) : own ? runOf(own, start, end) : [],
  );
}

/** A column that was added after some of the rows were written has its missing value in those. */
function vectorFor({ base }: Trees, { projection, classes }: VectorScanRequest, segment: Segment, i: number): Vector {
  const [position, storage] = [projection.columns[i] as number, classes[i] as StorageClass];
  const { header } = segment;
  const missing = projection.missing?.[position] ?? null;
  if (position >= header.classes.length) return vectorOf(Array<Value>(header.rows).fill(missing), storage);
  const vector = base.columns.vector(segment, position);
  if (position < header.width || missing === null) return vector;
  const widths = base.columns.vector(segment, WIDTHS).values as Int32Array;
  return vectorOf(
    Array.from(widths, (width, row) => (position < width ? valueAt(vector, storage, row) : missing)),
    storage,
  );
}
