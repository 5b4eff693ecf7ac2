// Makes segments from the base, a little at a time, while the base goes on changing.
import type { Row, Value } from '../../catalog/types/type.ts';
import { BATCH_BYTES, LONG_ROW_BYTES } from '../footprint.ts';
import { fewerRows, type Pace } from '../store/read.ts';
import type { Store } from '../store/store.ts';
import type { Key, KeyRange } from '../store/tree.ts';
import type { Trees } from '../store/trees.ts';
import type { Task } from '../stream.ts';
import { KEYS, WIDTHS, zoneOf } from './segment.ts';
import { MAX_VECTOR_ROWS, vectorOf } from './vector.ts';
import { encodeVector } from './vector-codec.ts';

/** The first chunk is small, and tells how wide the rows are. */
const [FIRST_CHUNK_ROWS, CHUNK_ROWS] = [8, 512];
/** A segment of wide rows is cut short, since building one takes a few times this much memory. */
const MAX_SEGMENT_BYTES = 8 * 2 ** 20;
/** Patching costs scans more than this share of changed rows is worth. */
const REBUILD_SHARE = 1 / 256;

/** A segment of long rows ends sooner still, since a scan holds a whole column of it twice over. */
const mostBytes = (rows: number): number => Math.min(MAX_SEGMENT_BYTES, BATCH_BYTES + rows * LONG_ROW_BYTES);

/** The first range that should be made into segments: a much changed one, or a gap of at least `minRows`. */
export function nextRangeToBuild({ base }: Trees, tree: string, minRows: number): KeyRange | undefined {
  const table = base.gaps ? undefined : base.table(tree);
  const segments = base.columns.segmentsOf(tree);
  for (let i = 0; table && i <= segments.length; i++) {
    const [before, segment] = [segments[i - 1], segments[i]];
    const gap = { low: before?.header.high, lowOpen: true, high: segment?.header.low };
    const hasGap = !segment || segment.header.low !== gap.low;
    if (hasGap && table.keyAt(gap, minRows - 1, false) !== undefined) {
      // Taking in a small neighbour keeps a growing table from ending in many slivers.
      return before && before.header.rows < MAX_VECTOR_ROWS / 4 ? { ...gap, low: before.header.low } : gap;
    }
    if (segment && segment.changed.size > 16 + segment.header.rows * REBUILD_SHARE) return segment.range;
  }
  return undefined;
}

/** Builds one segment at the start of `range`. It gives up if the base is busy or the tree goes away. */
export function* buildSegment(store: Store, tree: string, range: KeyRange, pace: Pace): Task<void> {
  const { base } = store.trees;
  const table = base.table(tree);
  if (!table) return;
  const changes = new Map<Key, Row | null>();
  const classes = table.classes;
  const isCurrent = () =>
    !store.trees.failure && base.columns.building.get(tree) === changes && table.classes.length === classes.length;
  base.columns.building.set(tree, changes);
  try {
    const columns: Value[][] = [[], [], ...classes.map(() => [])];
    const [keys, widths] = columns as [Key[], number[]];
    let high = range.low;
    let [bytes, size] = [0, FIRST_CHUNK_ROWS];
    for (let more = true; more && keys.length < MAX_VECTOR_ROWS && bytes < mostBytes(keys.length); ) {
      const rest = { ...range, low: high };
      const last = table.keyAt(rest, size - 1, false);
      const chunk = table.readColumns({ ...rest, high: last ?? range.high });
      if (!chunk) {
        size = fewerRows(size);
        continue;
      }
      for (const [i, values] of chunk.columns.entries()) columns[i]?.push(...values);
      bytes += chunk.bytes;
      const fitting = Math.ceil((size * BATCH_BYTES) / (chunk.bytes + 1));
      size = Math.min(CHUNK_ROWS, fitting, MAX_VECTOR_ROWS - keys.length);
      more = last !== undefined;
      high = last ?? range.high ?? keys.at(-1);
      yield* rested(pace);
      if (!isCurrent()) return;
    }
    if (high === undefined) return;

    const vectors = new Map<number, Buffer>();
    const zones = [];
    const keyClass = typeof high === 'string' ? 'text' : 'bigint';
    for (const [i, storage] of ([keyClass, 'integer', ...classes] as const).entries()) {
      const values = columns[i] as Value[];
      vectors.set([KEYS, WIDTHS][i] ?? i - 2, encodeVector(vectorOf(values, storage)));
      if (i >= 2) zones.push(zoneOf(values, storage));
      yield* rested(pace);
    }
    const width = widths.reduce((least, next) => Math.min(least, next), classes.length);
    const header = { low: range.low, high, rows: keys.length, width, classes, zones };
    store.changeBase(() => {
      if (!isCurrent()) return;
      const segment = base.columns.add(tree, header, vectors);
      for (const [key, row] of changes)
        if (key <= header.high && !(key <= (range.low as Key))) segment.changed.set(key, row);
    });
  } finally {
    if (base.columns.building.get(tree) === changes) base.columns.building.delete(tree);
  }
}

function* rested(pace: Pace): Task<void> {
  const pause = pace();
  if (pause) yield pause;
}
