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

/** Narrows runs. Each result is good only until the next call. */
export class Selector {
  readonly #byColumn: { position: number; storage: StorageClass; filters: ColumnFilter[] }[];
  #kept: Uint16Array | undefined;

  constructor(columns: readonly number[], classes: readonly StorageClass[], filters: readonly ColumnFilter[]) {
    this.#byColumn = classes
      .map((storage, position) => ({
        position,
        storage,
        filters: filters.filter(({ column }) => column === columns[position]),
      }))
      .filter(({ filters }) => filters.length > 0);
  }

  narrow({ vectors, start, end }: Omit<VectorRun, 'rows'>): VectorRun {
    let rows: Uint16Array = EVERY_ROW;
    for (const { position, storage, filters } of this.#byColumn) {
      const { values, words, scale, scales } = vectors[position] as Vector;
      this.#kept ??= new Uint16Array(MAX_VECTOR_ROWS);
      if (values instanceof Int32Array && scales === null) {
        const [low, high] = limitsOf(filters, storage, scale);
        const { least, greatest } = vectors[position] as Vector;
        const [from, to] = [Math.max(low, least), Math.min(high, greatest)];
        if ((from === least && to === greatest) || greatest - least >= 2 ** 31) continue;
        end = from > to ? 0 : keepIntegers(values, from, to - from, rows, start, end, this.#kept);
      } else {
        const equal =
          words && storage !== 'blob' && storage !== 'packed'
            ? filters.find(({ comparison }) => comparison === '=')
            : undefined;
        if (!words || !equal) continue;
        const code = words.indexOf(equal.value);
        end = code < 0 ? 0 : keepCode(values as Uint16Array, code, rows, start, end, this.#kept);
      }
      [rows, start] = [this.#kept, 0];
    }
    return { vectors, rows, start, end };
  }
}
