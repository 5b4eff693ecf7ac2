// Picks a run's rows by its simple filters, a column at a time. It may keep rows that fail, so a filter checks again.
import { bisect } from '../../catalog/bisect.ts';
import type { Decimal } from '../../catalog/types/decimal.ts';
import type { StorageClass, Value } from '../../catalog/types/type.ts';
import type { ColumnFilter } from '../store/tree.ts';
import { keepCodes, keepMembers, keepRange } from './keep.ts';
import type { Stretches } from './scan.ts';
import { MAX_VECTOR_ROWS, type Vector } from './vector.ts';

const EVERY_ROW = Uint16Array.from({ length: MAX_VECTOR_ROWS }, (_, row) => row);

/** The rows of some equally long vectors whose numbers are in `rows`, from `start` up to `end`. */
export interface VectorRun {
  readonly vectors: readonly Vector[];
  readonly rows: Uint16Array;
  readonly start: number;
  readonly end: number;
}

/** Whole numbers that no passing value lies outside. */
function limitsOf(filters: readonly ColumnFilter[], storage: StorageClass, scale: number): [low: number, high: number] {
  let [low, high] = [-Infinity, Infinity];
  for (const { comparison, value } of filters) {
    const { units, scale: own } = storage === 'decimal' ? (value as Decimal) : { units: value as number, scale };
    if (typeof units !== 'number' || Number.isNaN(units) || comparison === '<>' || Math.abs(scale - own) > 15) continue;
    const bound = own <= scale ? units * 10 ** (scale - own) : units / 10 ** (own - scale);
    const strict = comparison.length === 1 && comparison !== '=' && own <= scale ? 1 : 0;
    if (comparison[0] !== '<') low = Math.max(low, Math.floor(bound) + strict);
    if (comparison[0] !== '>') high = Math.min(high, Math.ceil(bound) - strict);
  }
  return [low, high];
}

/** A set of integers, as a bitmap from `lowest` on, which is a multiple of 32. */
export interface Sieve {
  readonly bits: Int32Array;
  readonly lowest: number;
}

/** What the reader of a scan knows of one column's wanted values, beside the scan's own filters. */
export interface Wanted {
  readonly sieves: readonly Sieve[];
  readonly passes?: (value: Value) => boolean;
}

/** Gives how many rows it kept, or -1 if it cannot judge this vector. */
type Keep = (vector: Vector, rows: Uint16Array, start: number, end: number, kept: Uint16Array) => number;

const isNarrow = (vector: Vector): vector is Vector & { values: Int32Array } =>
  vector.values instanceof Int32Array && vector.scales === null && vector.greatest - vector.least < 2 ** 31;

function byFilters(storage: StorageClass, filters: readonly ColumnFilter[]): Keep {
  return (vector, rows, start, end, kept) => {
    if (!isNarrow(vector)) return -1;
    const [low, high] = limitsOf(filters, storage, vector.scale);
    const [from, to] = [Math.max(low, vector.least), Math.min(high, vector.greatest)];
    if (from === vector.least && to === vector.greatest) return -1;
    return from > to ? 0 : keepRange(vector.values, from, to - from, rows, start, end, kept);
  };
}

/** The rows that repay trying a condition on one value. */
const ROWS_PER_TRIAL = 16;

/** Tries a condition on each word of a dictionary, or on each of a few integers. */
function byTrial(storage: StorageClass, passes: (value: Value) => boolean): Keep {
  const known = new Map<Value, number>();
  const verdictOn = (value: Value) => {
    if (known.size > MAX_VECTOR_ROWS) known.clear();
    if (!known.has(value)) known.set(value, Number(passes(value)));
    return known.get(value) as number;
  };
  return (vector, rows, start, end, kept) => {
    const { words, least, greatest } = vector;
    const trials = (end - start) / ROWS_PER_TRIAL;
    if (words && words.length <= trials)
      return keepCodes(vector.values as Uint16Array, Uint8Array.from(words.map(verdictOn)), rows, start, end, kept);
    if (storage === 'decimal' || !isNarrow(vector) || vector.nulls || greatest - least > trials) return -1;
    const bits = new Int32Array(((greatest - least) >> 5) + 1);
    for (let bit = 0; bit <= greatest - least; bit++) (bits[bit >> 5] as number) |= verdictOn(least + bit) << bit;
    return keepMembers(vector.values, bits, least, rows === EVERY_ROW ? undefined : rows, start, end, kept);
  };
}

/** A sieve is widened no further than this to cover a vector's values. */
const MAX_WIDENED_BITS = 2 ** 27;

function bySieve(sieve: Sieve): Keep {
  let { bits, lowest } = sieve;
  return (vector, rows, start, end, kept) => {
    if (!isNarrow(vector)) return -1;
    const { least, greatest } = vector;
    if (greatest < sieve.lowest || least >= sieve.lowest + 32 * sieve.bits.length) return 0;
    const from = Math.min(lowest, least & ~31);
    const span = Math.max(lowest + 32 * bits.length, greatest + 1) - from;
    if (span > MAX_WIDENED_BITS) return -1;
    if (span > 32 * bits.length) {
      const wider = new Int32Array(Math.ceil(span / 32));
      wider.set(bits, (lowest - from) / 32);
      [bits, lowest] = [wider, from];
    }
    return keepMembers(vector.values, bits, lowest, rows === EVERY_ROW ? undefined : rows, start, end, kept);
  };
}

/** A test that passes more than this share of rows costs more than it saves. */
const MAX_PASSING = 0.8;
/** Such a test is tried again this often, since the data may change along the scan. */
const RETRY_RUNS = 16;

/** Narrows runs, the most selective test first. Each result is good only until the next call. */
export class Selector {
  readonly #tests: { position: number; keep: Keep; passing: number }[] = [];
  #kept: Uint16Array | undefined;
  #runs = 0;

  /** `wanted` is beside `columns`. */
  constructor(
    columns: readonly number[],
    classes: readonly StorageClass[],
    filters: readonly ColumnFilter[],
    wanted: readonly Wanted[],
  ) {
    for (const [position, storage] of classes.entries()) {
      const own = filters.filter(({ column }) => column === columns[position]);
      const { sieves, passes } = wanted[position] as Wanted;
      const keeps = sieves.map(bySieve);
      if (passes) keeps.unshift(byTrial(storage, passes));
      if (own.length > 0) keeps.unshift(byFilters(storage, own));
      for (const keep of keeps) this.#tests.push({ position, keep, passing: 0 });
    }
  }

  narrow({ vectors, start, end }: Omit<VectorRun, 'rows'>): VectorRun {
    let rows: Uint16Array = EVERY_ROW;
    if (end - start < 16) return { vectors, rows, start, end };
    const triesAll = this.#runs++ % RETRY_RUNS === 0;
    if (this.#runs % RETRY_RUNS === 2) this.#tests.sort((a, b) => a.passing - b.passing);
    for (const test of this.#tests) {
      if (end - start < 4 || (test.passing > MAX_PASSING && !triesAll)) continue;
      this.#kept ??= new Uint16Array(MAX_VECTOR_ROWS);
      const tested = end - ((end - start) % 4);
      let count = test.keep(vectors[test.position] as Vector, rows, start, tested, this.#kept);
      if (count < 0) continue;
      test.passing = count / (tested - start);
      for (let i = tested; i < end; i++) this.#kept[count++] = rows[i] as number;
      [rows, start, end] = [this.#kept, 0, count];
    }
    return { vectors, rows, start, end };
  }
}

/**
 * For a segment with changed rows, whose stretches come from two sets of vectors in turn. Each set is narrowed once,
 * and its rows are then dealt back to the stretches.
 */
export function narrowStretches(stretches: Stretches, one: Selector, other: Selector): VectorRun[] {
  const longest = stretches.reduce((a, b) => (b.end > a.end ? b : a)).vectors;
  const narrowed = [one, other].map((selector) => {
    const own = stretches.filter(({ vectors }) => (vectors === longest) === (selector === one));
    return own[0] && { ...selector.narrow({ ...own[0], end: own.at(-1)?.end ?? 0 }) };
  });
  const runs: VectorRun[] = [];
  for (const { vectors, start, end } of stretches) {
    const rest = narrowed[vectors === longest ? 0 : 1] as { rows: Uint16Array; start: number; end: number };
    const from = firstFrom(rest, start);
    rest.start = firstFrom(rest, end);
    if (from < rest.start) runs.push({ vectors, rows: rest.rows, start: from, end: rest.start });
  }
  return runs;
}

/** Where in a run the rows from `row` on begin. */
function firstFrom({ rows, start, end }: Omit<VectorRun, 'vectors'>, row: number): number {
  return bisect(start, end, (i) => (rows[i] as number) < row);
}
