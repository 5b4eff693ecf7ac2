import type { Row, Value } from '../../../catalog/types/type.ts';
import type { Key } from '../tree.ts';
import { growthOf, Records } from './block.ts';
import { MostlyAlike } from './integer-list.ts';
import { orderOfKeys } from './sort.ts';
import { TextKeys } from './text-keys.ts';

/** Few enough to be gone before the garbage collector next looks. */
const RECORDS_AT_ONCE = 2048;
const NO_ROW = -1;

/** One tree's unchecked writes, in the order made. An index entry takes no object of its own here. */
export class Backlog {
  readonly stamps = new MostlyAlike();
  readonly marks = new MostlyAlike();
  readonly #keys: TextKeys | Key[];
  /** All rows' values, end to end, and how far each row's begin from where they would if all had `#stride`. */
  readonly #values: Value[] = [];
  readonly #shifts = new MostlyAlike();
  readonly #widths = new MostlyAlike();
  readonly #stride: number;

  constructor(sample: Key, row: Row | null | undefined) {
    this.#stride = row?.length ?? 0;
    this.#keys = typeof sample === 'string' ? new TextKeys() : [];
  }

  get length(): number {
    return this.stamps.length;
  }

  add({ keys, stamps, marks, rows }: Records): void {
    for (let i = 0; i < keys.length; i++) {
      const row = rows[i];
      this.#shifts.push(this.#values.length - this.length * this.#stride);
      this.#keys.push(keys[i] as string);
      this.stamps.push(stamps[i] as number);
      this.marks.push(marks[i] as number);
      this.#widths.push(row ? row.length : NO_ROW);
      if (row) for (let column = 0; column < row.length; column++) this.#values.push(row[column] as Value);
    }
  }

  /** Drops the records of a statement and all later ones, and gives what they had added to the row count. */
  rollBackTo(statement: number): number {
    let [kept, growth] = [this.length, 0];
    for (; kept > 0 && this.stamps.at(kept - 1) >= statement; kept--) growth += growthOf(this.marks.at(kept - 1));
    if (kept < this.length) this.#values.length = this.#startOf(kept);
    for (const list of [this.#keys, this.stamps, this.marks, this.#shifts, this.#widths]) list.length = kept;
    return growth;
  }

  inOrderMade(): Records {
    return this.#recordsAt(new Int32Array(this.length).map((_, i) => i));
  }

  /** By key and then newest first, in parts that share no key. */
  *sorted(): Generator<Records> {
    const keys = this.#keys;
    const order = orderOfKeys(keys);
    const isSame = (a: number, b: number) => (keys instanceof TextKeys ? keys.isSame(a, b) : keys[a] === keys[b]);
    for (let start = 0, end = 0; start < order.length; start = end) {
      end = Math.min(start + RECORDS_AT_ONCE, order.length);
      while (end < order.length && isSame(order[end - 1] as number, order[end] as number)) end++;
      yield this.#recordsAt(order.subarray(start, end));
    }
  }

  #recordsAt(positions: Int32Array): Records {
    const all = this.#keys;
    const keys = all instanceof TextKeys ? all.at(positions) : Array.from(positions, (position) => all[position]);
    const records = new Records();
    for (let i = 0; i < positions.length; i++) {
      const position = positions[i] as number;
      records.add(keys[i] as Key, this.stamps.at(position), this.marks.at(position), this.#rowAt(position));
    }
    return records;
  }

  #startOf(position: number): number {
    return position * this.#stride + this.#shifts.at(position);
  }

  #rowAt(position: number): Row | null {
    const start = this.#startOf(position);
    const width = this.#widths.at(position);
    if (width === 1) return [this.#values[start] as Value];
    return width === NO_ROW ? null : this.#values.slice(start, start + width);
  }
}
