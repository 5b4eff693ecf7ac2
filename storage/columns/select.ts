// Picks a run's rows by its simple filters, a column at a time. The loops have no branch that depends on the data:
// a mispredicted one would cost more than all the rest of the work on a row.
import type { Decimal } from '../../catalog/types/decimal.ts';
import type { StorageClass } from '../../catalog/types/type.ts';
import type { ColumnFilter } from '../store/tree.ts';
import { MAX_VECTOR_ROWS, type Vector } from './vector.ts';

const EVERY_ROW = Uint16Array.from({ length: MAX_VECTOR_ROWS }, (_, row) => row);

/** The rows of some equally long vectors whose numbers are in `rows`, from `start` up to `end`. */
export interface VectorRun {
  readonly vectors: readonly Vector[];
  readonly rows: Uint16Array;
  readonly start: number;
  readonly end: number;
}

/** Keeps the rows whose value is from `low` to `low + span`, and gives how many there are. */
function keepIntegers(
  values: Int32Array,
  low: number,
  span: number,
  rows: Uint16Array,
  start: number,
  end: number,
  kept: Uint16Array,
): number {
  let count = 0;
  for (let i = start; i < end; i++) {
    const row = rows[i] as number;
    const offset = ((values[row] as number) - low) | 0;
    kept[count] = row;
    count += ~(offset | ((span - offset) | 0)) >>> 31;
  }
  return count;
}

/** Apart from `keepIntegers`, so that each is compiled for one kind of array. */
function keepCode(
  codes: Uint16Array,
  code: number,
  rows: Uint16Array,
  start: number,
  end: number,
  kept: Uint16Array,
): number {
  let count = 0;
  for (let i = start; i < end; i++) {
    const row = rows[i] as number;
    kept[count] = row;
    count += (((codes[row] as number) ^ code) - 1) >>> 31;
  }
  return count;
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

/** A set of integers, as a bitmap from `lowest` on. The bit at `span`, just past the last, is clear. */
export interface Sieve {
  readonly bits: Int32Array;
  readonly lowest: number;
  readonly span: number;
}

/** The caller has made sure that no value's distance from `lowest` overflows. */
function keepMembers(
  values: Int32Array,
  { bits, lowest, span }: Sieve,
  rows: Uint16Array,
  start: number,
  end: number,
  kept: Uint16Array,
): number {
  const [from, limit] = [lowest | 0, span | 0];
  let count = 0;
  for (let i = start; i < end; i++) {
    const row = rows[i] as number;
    const offset = ((values[row] as number) - from) | 0;
    const outside = (offset | ((limit - offset) | 0)) >> 31;
    const bit = (offset & ~outside) | (limit & outside);
    kept[count] = row;
    count += ((bits[bit >> 5] as number) >>> bit) & 1;
  }
  return count;
}

/** Gives how many rows it kept, or -1 if it cannot judge this vector. */
type Keep = (vector: Vector, rows: Uint16Array, start: number, end: number, kept: Uint16Array) => number;

const isNarrow = (vector: Vector): vector is Vector & { values: Int32Array } =>
  vector.values instanceof Int32Array && vector.scales === null && vector.greatest - vector.least < 2 ** 31;

function byFilters(storage: StorageClass, filters: readonly ColumnFilter[]): Keep {
  const equal =
    storage === 'text' || storage === 'boolean' ? filters.find(({ comparison }) => comparison === '=') : undefined;
  return (vector, rows, start, end, kept) => {
    if (vector.words && equal) {
      const code = vector.words.indexOf(equal.value);
      return code < 0 ? 0 : keepCode(vector.values as Uint16Array, code, rows, start, end, kept);
    }
    if (!isNarrow(vector)) return -1;
    const [low, high] = limitsOf(filters, storage, vector.scale);
    const [from, to] = [Math.max(low, vector.least), Math.min(high, vector.greatest)];
    if (from === vector.least && to === vector.greatest) return -1;
    return from > to ? 0 : keepIntegers(vector.values, from, to - from, rows, start, end, kept);
  };
}

function bySieve(sieve: Sieve): Keep {
  const { lowest, span } = sieve;
  return (vector, rows, start, end, kept) => {
    if (!isNarrow(vector)) return -1;
    const { least, greatest } = vector;
    if (greatest < lowest || least >= lowest + span) return 0;
    const fits = (lowest | 0) === lowest && Math.max(greatest, lowest + span) - Math.min(least, lowest) < 2 ** 31;
    return fits ? keepMembers(vector.values, sieve, rows, start, end, kept) : -1;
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

  /** `sieves` is beside `columns`. */
  constructor(
    columns: readonly number[],
    classes: readonly StorageClass[],
    filters: readonly ColumnFilter[],
    sieves: readonly (readonly Sieve[])[],
  ) {
    for (const [position, storage] of classes.entries()) {
      const own = filters.filter(({ column }) => column === columns[position]);
      const keeps = [...(own.length > 0 ? [byFilters(storage, own)] : []), ...(sieves[position] ?? []).map(bySieve)];
      for (const keep of keeps) this.#tests.push({ position, keep, passing: 0 });
    }
  }

  narrow({ vectors, start, end }: Omit<VectorRun, 'rows'>): VectorRun {
    let rows: Uint16Array = EVERY_ROW;
    if (end - start < 64) return { vectors, rows, start, end };
    const triesAll = this.#runs++ % RETRY_RUNS === 0;
    if (this.#runs % RETRY_RUNS === 2) this.#tests.sort((a, b) => a.passing - b.passing);
    for (const test of this.#tests) {
      if (start === end || (test.passing > MAX_PASSING && !triesAll)) continue;
      this.#kept ??= new Uint16Array(MAX_VECTOR_ROWS);
      const count = test.keep(vectors[test.position] as Vector, rows, start, end, this.#kept);
      if (count < 0) continue;
      test.passing = count / (end - start);
      [rows, start, end] = [this.#kept, 0, count];
    }
    return { vectors, rows, start, end };
  }
}
