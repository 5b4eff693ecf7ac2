// Sorts rows without comparing them. Each key becomes a whole number for each row, and the rows are dealt out by its
// digits, from the last key's lowest to the first key's highest. That is stable, and has no branch to mispredict.
import type { Decimal } from '../../catalog/types/decimal.ts';
import { floatOrder } from '../../catalog/types/float.ts';
import { numeric } from '../../catalog/types/numeric.ts';
import type { Datum, Ordering, Value } from '../../catalog/types/type.ts';
import type { Pace } from '../../storage/store/read.ts';
import type { Task } from '../../storage/stream.ts';
import { Interner } from './interner.ts';
import { inSteps } from './steps.ts';

/** One sort key's value in each row. */
export interface KeyColumn {
  readonly values: readonly Value[];
  readonly order: Ordering<Datum>;
  readonly descending: boolean;
  readonly nullsFirst: boolean;
}

/** Rows by their positions. */
export type Positions = Int32Array | readonly number[];
type Comparator = (a: number, b: number) => number;

/** Fewer rows are compared sooner than they are dealt. */
const MIN_ROWS = 400;
const PIECE_ROWS = 2048;
const DIGIT_BITS = 11;
const DIGIT_MASK = 2 ** DIGIT_BITS - 1;
const SAMPLE_ROWS = 4096;

export function positionComparator(keys: readonly KeyColumn[]): Comparator {
  return (a, b) => {
    for (let k = 0; k < keys.length; k++) {
      const { values, order, descending, nullsFirst } = keys[k] as KeyColumn;
      const x = values[a] as Value;
      const y = values[b] as Value;
      if (x === y) continue;
      if (x === null || y === null) return (x === null) === nullsFirst ? -1 : 1;
      const sign = order.compare(x, y);
      if (sign !== 0) return descending ? -sign : sign;
    }
    return 0;
  };
}

/** A merge sort of the positions from `start` up to `end`. */
function* byComparison(start: number, end: number, compare: Comparator, pace?: Pace): Task<number[]> {
  const sorted: number[] = [];
  if (end - start <= PIECE_ROWS) {
    for (let position = start; position < end; position++) sorted.push(position);
    return sorted.sort(compare);
  }
  const middle = (start + end) >> 1;
  const left = yield* byComparison(start, middle, compare, pace);
  const right = yield* byComparison(middle, end, compare, pace);
  if (compare(left.at(-1) as number, right[0] as number) <= 0) return left.concat(right);
  let [i, j] = [0, 0];
  yield* inSteps(end - start, pace, (from, to) => {
    for (let at = from; at < to; at++) {
      const takesLeft = j === right.length || (i < left.length && compare(left[i] as number, right[j] as number) <= 0);
      sorted.push((takesLeft ? left[i++] : right[j++]) as number);
    }
  });
  return sorted;
}

/** Fills `ranks` with each value's place among the distinct ones. */
function* rank({ values, order }: KeyColumn, ranks: Float64Array, pace?: Pace): Task<void> {
  const ids = new Interner();
  const distinct: Datum[] = [];
  yield* inSteps(ranks.length, pace, (from, to) => {
    for (let i = from; i < to; i++) {
      const value = values[i] as Value;
      const id = value === null ? 0 : ids.number(order.identity ? order.identity(value) : value);
      if (id === distinct.length && value !== null) distinct.push(value);
      ranks[i] = id;
    }
  });
  const compare: Comparator = (a, b) => order.compare(distinct[a] as Datum, distinct[b] as Datum);
  const sorted = yield* byComparison(0, distinct.length, compare, pace);
  const places = new Int32Array(distinct.length + 1);
  for (let place = 0; place < sorted.length; place++) places[sorted[place] as number] = place;
  for (let i = 0; i < ranks.length; i++) ranks[i] = places[ranks[i] as number] as number;
}

const isNumeric = (order: Ordering<Datum>) =>
  order.native || order.compare === floatOrder.compare || order === numeric.order;

/** Fills `numbers` with doubles that sort as the values do, if they are such already. NULL stands as the first. */
function* copyNumbers({ values, order }: KeyColumn, numbers: Float64Array, pace?: Pace): Task<boolean> {
  const first = values.find((value) => value !== null) ?? 0;
  const scale = typeof first === 'object' ? (first as Decimal).scale : undefined;
  let arePlain = isNumeric(order);
  yield* inSteps(numbers.length, pace, (from, to) => {
    for (let i = from; i < to && arePlain; i++) {
      const value = values[i] ?? first;
      const number = scale === undefined ? value : (value as Decimal).scale === scale && (value as Decimal).units;
      if (typeof number !== 'number' || Number.isNaN(number)) arePlain = false;
      else numbers[i] = number + 0;
    }
  });
  return arePlain;
}

/** The same order as two unsigned 32-bit words, the less significant first. None if the rows have that order. */
function* wordsOf(numbers: Float64Array, descending: boolean, isFirst: boolean, pace?: Pace): Task<Int32Array[]> {
  const { length } = numbers;
  const span = new Float64Array([Infinity, -Infinity]);
  let [whole, ordered] = [true, isFirst];
  yield* inSteps(length, pace, (from, to) => {
    for (let i = from; i < to; i++) {
      const number = descending ? 0 - (numbers[i] as number) : (numbers[i] as number);
      numbers[i] = number;
      if (number !== Math.floor(number)) whole = false;
      if (number < (span[0] as number)) span[0] = number;
      if (number >= (span[1] as number)) span[1] = number;
      else ordered = false;
    }
  });
  if (ordered) return [];
  const [least, greatest] = span as unknown as [number, number];
  const areNear = whole && greatest - least <= Number.MAX_SAFE_INTEGER;
  const [low, high] = [new Int32Array(length), new Int32Array(length)];
  const bits = new DataView(numbers.buffer);
  yield* inSteps(length, pace, (from, to) => {
    for (let i = from; i < to; i++) {
      if (areNear) {
        const distance = (numbers[i] as number) - least;
        low[i] = distance;
        high[i] = distance / 2 ** 32;
        continue;
      }
      // A double's bits sort as it does, once a negative one's are flipped and a positive one's sign is set.
      const top = bits.getInt32(8 * i + 4, true);
      low[i] = bits.getInt32(8 * i, true) ^ (top >> 31);
      high[i] = top ^ ((top >> 31) | 0x80000000);
    }
  });
  return areNear && greatest - least < 2 ** 32 ? [low] : [low, high];
}

/** Rows in the order so far, each beside the word that it is being dealt by. */
type Hand = Readonly<{ rows: Int32Array; words: Int32Array }>;

/** Gives the bits in which the words differ from the first. */
function pickUp(source: Int32Array, { rows, words }: Hand, from: number, to: number): number {
  let differing = 0;
  for (let i = from; i < to; i++) {
    const word = source[rows[i] as number] as number;
    words[i] = word;
    differing |= word ^ (source[0] as number);
  }
  return differing;
}

function countDigits({ words }: Hand, shift: number, counts: Int32Array, from: number, to: number): void {
  for (let i = from; i < to; i++) (counts[(((words[i] as number) >>> shift) & DIGIT_MASK) + 1] as number)++;
}

function deal({ rows, words }: Hand, next: Hand, shift: number, starts: Int32Array, from: number, to: number): void {
  const { rows: nextRows, words: nextWords } = next;
  for (let i = from; i < to; i++) {
    const word = words[i] as number;
    const place = (starts[(word >>> shift) & DIGIT_MASK] as number)++;
    nextRows[place] = rows[i] as number;
    nextWords[place] = word;
  }
}

function* byDigits(keys: readonly KeyColumn[], count: number, pace?: Pace): Task<Int32Array> {
  const newHand = (): Hand => ({ rows: new Int32Array(count), words: new Int32Array(count) });
  let [hand, spare] = [newHand(), newHand()];
  for (let i = 0; i < count; i++) hand.rows[i] = i;
  const numbers = new Float64Array(count);
  let isFirst = true;
  for (const key of keys.toReversed()) {
    if (!(yield* copyNumbers(key, numbers, pace))) yield* rank(key, numbers, pace);
    const words: Int32Array[] = yield* wordsOf(numbers, key.descending, isFirst, pace);
    if (key.values.includes(null)) {
      const flags = new Int32Array(count);
      for (let i = 0; i < count; i++) flags[i] = (key.values[i] === null) === key.nullsFirst ? 0 : 1;
      words.push(flags);
    }
    isFirst &&= words.length === 0;
    for (const word of words) {
      let differing = 0;
      yield* inSteps(count, pace, (from, to) => {
        differing |= pickUp(word, hand, from, to);
      });
      while (differing !== 0) {
        const shift = 31 - Math.clz32(differing & -differing);
        const starts = new Int32Array(DIGIT_MASK + 2);
        yield* inSteps(count, pace, (from, to) => countDigits(hand, shift, starts, from, to));
        for (let digit = 1; digit <= DIGIT_MASK; digit++) (starts[digit] as number) += starts[digit - 1] as number;
        yield* inSteps(count, pace, (from, to) => deal(hand, spare, shift, starts, from, to));
        [hand, spare] = [spare, hand];
        differing &= ~(DIGIT_MASK << shift);
      }
    }
  }
  return hand.rows;
}

/** Ranking values that are nearly all distinct is itself a sort by comparison, so there would be nothing to gain. */
function isNearlyDistinct({ values, order }: KeyColumn): boolean {
  return !isNumeric(order) && new Set(values.slice(0, SAMPLE_ROWS)).size > Math.min(values.length, SAMPLE_ROWS) * 0.9;
}

/** Deals the rows by the keys before `first`, and then compares those that agree on them. */
function* inRuns(keys: readonly KeyColumn[], first: number, count: number, pace?: Pace): Task<Int32Array> {
  const rows = yield* byDigits(keys.slice(0, first), count, pace);
  const [compareRuns, compareRest] = [positionComparator(keys.slice(0, first)), positionComparator(keys.slice(first))];
  const compare: Comparator = (a, b) => compareRest(rows[a] as number, rows[b] as number);
  for (let start = 0, end = 1; start < count; end++) {
    const pause = end % PIECE_ROWS === 0 && pace?.();
    if (pause) yield pause;
    if (end < count && compareRuns(rows[start] as number, rows[end] as number) === 0) continue;
    const sorted = end - start > 1 ? yield* byComparison(start, end, compare, pace) : [];
    for (let i = 0; i < sorted.length; i++) sorted[i] = rows[sorted[i] as number] as number;
    rows.set(sorted, start);
    start = end;
  }
  return rows;
}

/** The positions of `count` rows in the order of their keys. Stable. */
export function sortPositions(keys: readonly KeyColumn[], count: number, pace?: Pace): Task<Positions> {
  const compared = count < MIN_ROWS || keys.length === 0 ? 0 : keys.findIndex(isNearlyDistinct);
  if (compared === 0) return byComparison(0, count, positionComparator(keys), pace);
  return compared < 0 ? byDigits(keys, count, pace) : inRuns(keys, compared, count, pace);
}
