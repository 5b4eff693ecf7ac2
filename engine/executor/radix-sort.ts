// Sorts rows without comparing them. Each key becomes a whole number for each row, and the rows are dealt out by its
// digits, from the last key's lowest to the first key's highest. That is stable, and has no branch to mispredict.
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Decimal } from '../../catalog/types/decimal.ts';
import { floatOrder } from '../../catalog/types/float.ts';
import { numeric } from '../../catalog/types/numeric.ts';
import { type Datum, type Ordering, orderOf, type Row, type Value } from '../../catalog/types/type.ts';
import type { Pace } from '../../storage/store/read.ts';
import type { Task } from '../../storage/stream.ts';
import type { ColumnRef } from '../algebra/expression.ts';
import type { SortKey } from '../algebra/plan.ts';
import { positionsOf, type RowComparator, rowComparator } from './row-order.ts';

export interface RowSorter {
  readonly compare: RowComparator;
  /** Gives the rows in order, in the same array or a new one. */
  sort(rows: Row[], pace?: Pace): Task<Row[]>;
}

/** Fewer rows are compared sooner than they are dealt. */
const MIN_ROWS = 600;
const PIECE_ROWS = 8192;
const DIGIT_BITS = 11;
const DIGIT_MASK = 2 ** DIGIT_BITS - 1;

/** Each value's place among the distinct ones. */
function ranksOf(values: readonly Value[], order: Ordering<Datum>): Float64Array {
  const ids = new Map<unknown, number>();
  const distinct: Datum[] = [];
  const ranks = new Float64Array(values.length);
  for (let i = 0; i < values.length; i++) {
    const value = values[i] as Value;
    if (value === null) continue;
    const identity = order.identity ? order.identity(value) : value;
    let id = ids.get(identity);
    if (id === undefined) {
      id = distinct.push(value) - 1;
      ids.set(identity, id);
    }
    ranks[i] = id;
  }
  const places = new Int32Array(distinct.length);
  const sorted = distinct.map((_, id) => id).sort((a, b) => order.compare(distinct[a] as Datum, distinct[b] as Datum));
  for (let place = 0; place < sorted.length; place++) places[sorted[place] as number] = place;
  return ranks.map((id) => places[id] ?? 0);
}

/** Doubles that sort as the values do, if the values are such already. NULL's entry means nothing. */
function plainNumbers(values: readonly Value[], isDecimal: boolean): Float64Array | undefined {
  const numbers = new Float64Array(values.length);
  const scale = isDecimal ? (values.find((value) => value !== null) as Decimal | undefined)?.scale : undefined;
  for (let i = 0; i < values.length; i++) {
    const value = values[i] as Value;
    if (value === null) continue;
    const number = isDecimal ? ((value as Decimal).scale === scale ? (value as Decimal).units : undefined) : value;
    if (typeof number !== 'number' || Number.isNaN(number)) return undefined;
    numbers[i] = number + 0;
  }
  return numbers;
}

/** The same order as 32-bit words, least significant first. */
function wordsOf(numbers: Float64Array, descending: boolean): Uint32Array[] {
  const [low, high] = [new Uint32Array(numbers.length), new Uint32Array(numbers.length)];
  let [least, greatest, whole] = [Infinity, -Infinity, true];
  for (let i = 0; i < numbers.length; i++) {
    const number = numbers[i] as number;
    whole &&= Number.isInteger(number);
    if (number < least) least = number;
    if (number > greatest) greatest = number;
  }
  if (whole && greatest - least <= Number.MAX_SAFE_INTEGER) {
    for (let i = 0; i < numbers.length; i++) {
      const distance = descending ? greatest - (numbers[i] as number) : (numbers[i] as number) - least;
      low[i] = distance;
      high[i] = distance / 2 ** 32;
    }
    return [low, high];
  }
  // A double's bits sort as it does, once a negative one's are flipped and a positive one's sign is set.
  const bits = new DataView(new ArrayBuffer(8));
  for (let i = 0; i < numbers.length; i++) {
    bits.setFloat64(0, descending ? 0 - (numbers[i] as number) : (numbers[i] as number));
    const flip = bits.getInt32(0) >> 31;
    low[i] = bits.getInt32(4) ^ flip;
    high[i] = bits.getInt32(0) ^ (flip | 0x80000000);
  }
  return [low, high];
}

/** Deals `order` into `next` by one digit. */
function deal(words: Uint32Array, shift: number, order: Uint32Array, next: Uint32Array): void {
  const starts = new Uint32Array(DIGIT_MASK + 2);
  for (let i = 0; i < words.length; i++) (starts[(((words[i] as number) >>> shift) & DIGIT_MASK) + 1] as number)++;
  for (let digit = 1; digit <= DIGIT_MASK; digit++) (starts[digit] as number) += starts[digit - 1] as number;
  for (let i = 0; i < order.length; i++) {
    const row = order[i] as number;
    next[(starts[((words[row] as number) >>> shift) & DIGIT_MASK] as number)++] = row;
  }
}

function differingBits(words: Uint32Array): number {
  let differing = 0;
  for (let i = 1; i < words.length; i++) differing |= (words[i] as number) ^ (words[0] as number);
  return differing;
}

/** The last sort finds the pieces already in order, and only merges them. */
function* sortInPieces(rows: Row[], compare: RowComparator, pace?: Pace): Task<Row[]> {
  if (rows.length <= PIECE_ROWS) return rows.sort(compare);
  const first = yield* sortInPieces(rows.splice(0, rows.length >> 1), compare, pace);
  const second = yield* sortInPieces(rows, compare, pace);
  const pause = pace?.();
  if (pause) yield pause;
  return first.concat(second).sort(compare);
}

export function rowSorter(catalog: Catalog, columns: readonly ColumnRef[], keys: readonly SortKey[]): RowSorter {
  const compare = rowComparator(catalog, columns, keys);
  const positions = positionsOf(
    columns,
    keys.map(({ column }) => column),
  );
  const parts = keys
    .map((key, i) => ({ ...key, position: positions[i] as number, order: orderOf(catalog.type(key.column.type)) }))
    .reverse();
  const isDecimal = (order: Ordering<Datum>) => order === numeric.order;
  const isNumeric = (order: Ordering<Datum>) => order.native || order === floatOrder || isDecimal(order);

  /** Ranking values that are nearly all distinct is itself a sort by comparison, so there would be nothing to gain. */
  const startsDistinct = (rows: readonly Row[]) => {
    const { position = 0, order } = parts.at(-1) ?? {};
    return (
      !order ||
      (!isNumeric(order) &&
        new Set(rows.slice(0, 4096).map((row) => row[position])).size > Math.min(rows.length, 4096) * 0.9)
    );
  };

  function* sort(rows: Row[], pace?: Pace): Task<Row[]> {
    if (rows.length < MIN_ROWS) return rows.sort(compare);
    if (startsDistinct(rows)) return yield* sortInPieces(rows, compare, pace);
    let order = new Uint32Array(rows.length).map((_, i) => i);
    let spare = new Uint32Array(rows.length);
    for (const { position, order: valueOrder, descending, nullsFirst } of parts) {
      const values = rows.map((row) => row[position] as Value);
      const numbers =
        (isNumeric(valueOrder) && plainNumbers(values, isDecimal(valueOrder))) || ranksOf(values, valueOrder);
      const words = wordsOf(numbers, descending);
      if (values.includes(null))
        words.push(Uint32Array.from(values, (value) => Number((value === null) !== nullsFirst)));
      for (const word of words) {
        const differing = differingBits(word);
        for (let shift = 0; shift < 32; shift += DIGIT_BITS) {
          if (((differing >>> shift) & DIGIT_MASK) === 0) continue;
          deal(word, shift, order, spare);
          [order, spare] = [spare, order];
        }
        const pause = pace?.();
        if (pause) yield pause;
      }
    }
    return rows.map((_, i) => rows[order[i] as number] as Row);
  }
  return { compare, sort };
}
