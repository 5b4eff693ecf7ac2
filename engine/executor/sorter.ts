// A sort holds its input as one array for each column, and makes each row only as it leaves. Rows that lay all over
// the heap would cost a cache miss apiece, and the collector would have to move them all.
import type { Row, Value } from '../../catalog/types/type.ts';
import { BATCH_BYTES, LONG_ROW_BYTES, valueBytes } from '../../storage/footprint.ts';
import { BATCH_ROWS, type Stream, type Task } from '../../storage/stream.ts';
import type { PlanOf } from '../algebra/plan.ts';
import type { Frame } from './frame.ts';
import { type KeyColumn, type Positions, positionComparator, sortPositions } from './radix-sort.ts';
import type { RowComparator } from './row-order.ts';
import { mergeSorted } from './sort.ts';
import { SpillFile, type SpillRun } from './spill.ts';
import { inSteps } from './steps.ts';

/** How many runs on disk are merged at once, or fewer if rows are long. Each has one block in memory. */
const FAN_IN = 64;
/** One row in so many is measured. */
export const MEASURED_ROWS = 16;
/** What sorting takes for each row, beside its values. */
const WORKING_BYTES = 32;
/** A sort that keeps only its first rows takes in at least so many before it drops any. */
const MIN_TOP_ROWS = 128;

export interface SortRules extends Pick<PlanOf<'sort'>, 'keep' | 'keepEach'> {
  readonly keys: readonly (Omit<KeyColumn, 'values'> & { readonly position: number })[];
  /** For the rows that `rowsAt` makes. */
  readonly compare: RowComparator;
}

/** Stable. Generated code pushes to `columns`. Past `work_mem`, sorted runs go to disk, so close it in a `finally`. */
export class Sorter {
  size = 0;
  /** If not NULL, a row whose first key sorts after this will never be read. */
  cutoff: Value = null;
  readonly #keys: readonly KeyColumn[];
  readonly #budget: number;
  readonly #compare: (a: number, b: number) => number;
  #lastKept = -1;
  #bytes = 0;
  #blockRows = BATCH_ROWS;
  #widest = 0;
  #file: SpillFile | undefined;
  #runs: SpillRun[] = [];

  constructor(
    private readonly frame: Frame,
    private readonly rules: SortRules,
    private readonly columns: readonly Value[][],
    private readonly rowsAt: (positions: Positions, from: number, to: number) => Row[],
  ) {
    this.#keys = rules.keys.map(({ position, order, descending, nullsFirst }) => ({
      values: columns[position] as Value[],
      order,
      descending,
      nullsFirst,
    }));
    this.#compare = positionComparator(this.#keys);
    this.#budget = frame.env.settings.number('work_mem') * 1024;
  }

  /** Call it after every MEASURED_ROWS rows and after any long one, and then `relieve` if it says so. */
  isFull(): boolean {
    let bytes = WORKING_BYTES;
    for (const column of this.columns) bytes += 8 + valueBytes(column[this.size - 1]);
    this.#bytes += bytes > LONG_ROW_BYTES ? bytes : MEASURED_ROWS * bytes;
    this.#widest = Math.max(this.#widest, bytes);
    return this.#bytes > this.#budget || this.size >= Math.max(MIN_TOP_ROWS, 2 * (this.rules.keep ?? Infinity));
  }

  /** Takes the latest row back, if it does not come before the last of the rows that were kept. */
  dropIfLate(): boolean {
    if (this.#lastKept < 0 || this.#compare(this.size, this.#lastKept) < 0) return false;
    for (const column of this.columns) column.pop();
    return true;
  }

  /** Drops the rows that will not be read, and if that leaves too many, writes them out as a run. */
  *relieve(): Task<void> {
    const positions = yield* this.#wanted();
    const { length } = positions;
    if (length === this.rules.keep) this.cutoff = this.#keys[0]?.values[positions[length - 1] as number] ?? null;
    const bytes = (this.#bytes * length) / this.size;
    const spills = bytes > this.#budget * 0.75;
    if (spills) {
      this.#file ??= new SpillFile(this.frame.node.host.disk, this.frame.control);
      this.#blockRows = Math.min(BATCH_ROWS, Math.ceil(length / FAN_IN));
      this.#runs.push(yield* this.#written(this.#rows(positions)));
    }
    this.#lastKept = length === this.rules.keep && !spills ? length - 1 : -1;
    [this.size, this.#bytes] = spills ? [0, 0] : [length, bytes];
    for (const column of this.columns) {
      const kept: Value[] = [];
      for (let i = 0; i < this.size; i++) kept.push(column[positions[i] as number] as Value);
      for (let i = 0; i < this.size; i++) column[i] = kept[i] as Value;
      column.length = this.size;
    }
  }

  *sorted(): Stream {
    const last = this.#rows(yield* this.#wanted());
    const merged = (streams: Stream[]) => mergeSorted(streams, this.rules.compare, this.frame.control);
    const fanIn = Math.max(2, Math.min(FAN_IN, Math.floor(Math.max(this.#budget, 4 * BATCH_BYTES) / this.#widest)));
    while (this.#runs.length > fanIn) {
      const longer: SpillRun[] = [];
      while (this.#runs.length > 0)
        longer.push(yield* this.#written(merged(this.#runs.splice(0, fanIn).map((run) => run.read()))));
      this.#runs = longer;
    }
    yield* this.#runs.length === 0 ? last : merged([...this.#runs.map((run) => run.read()), last]);
  }

  /** It can then be filled again. */
  close(): void {
    this.#file?.close();
    [this.#file, this.#runs, this.size, this.#bytes] = [undefined, [], 0, 0];
    for (const column of this.columns) column.length = 0;
  }

  /** The rows in memory that may be read, in order. */
  *#wanted(): Task<Positions> {
    const { keep = Infinity, keepEach } = this.rules;
    const { pace } = this.frame.control;
    const all = yield* sortPositions(this.#keys, this.size, pace);
    if (!keepEach) return keep < all.length ? all.slice(0, keep) : all;
    const compareRuns = positionComparator(this.#keys.slice(0, keepEach.keys));
    const comparePeers = positionComparator(this.#keys.slice(keepEach.keys));
    const kept: number[] = [];
    let place = 0;
    yield* inSteps(all.length, pace, (from, to) => {
      for (let i = from; i < to; i++) {
        const row = all[i] as number;
        const last = kept[kept.length - 1] as number;
        if (i > 0 && compareRuns(last, row) !== 0) place = 0;
        if (place < keepEach.rows || (keepEach.withTies && comparePeers(last, row) === 0)) kept.push(row);
        place++;
      }
    });
    return kept;
  }

  *#rows(positions: Positions): Stream {
    for (let from = 0; from < positions.length; from += BATCH_ROWS) {
      const pause = from > 0 && this.frame.control.pace();
      if (pause) yield pause;
      yield this.rowsAt(positions, from, Math.min(positions.length, from + BATCH_ROWS));
    }
  }

  *#written(rows: Stream): Task<SpillRun> {
    const run = (this.#file as SpillFile).newRun(this.#blockRows);
    for (const item of rows) {
      if (item instanceof Promise) yield item;
      else for (const row of item) run.add(row);
    }
    run.flush();
    return run;
  }
}
