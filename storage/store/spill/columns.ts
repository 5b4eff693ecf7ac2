// Rows as columns. Whole arrays of numbers and joined strings encode several times faster than their values do.
import type { Decimal } from '../../../catalog/types/decimal.ts';
import type { Row, Value } from '../../../catalog/types/type.ts';
import { decode, encode } from '../../codec.ts';

export type Column =
  | readonly [form: 'int32' | 'float64', bytes: Uint8Array]
  | readonly [form: 'text', joined: string, lengths: Column]
  | readonly [form: 'decimal', units: Column, scales: Column]
  | readonly [form: 'nullable', isNull: Uint8Array, others: Column]
  | readonly [form: 'same', value: Value, count: number]
  | readonly [form: 'other', groups: readonly Buffer[]];

/** Values with no form of their own are encoded this many together, so that reading one decodes few others. */
const GROUP = 16;

function isDecimal(value: object): boolean {
  let fields = 0;
  if ((value as Decimal).units === undefined || (value as Decimal).scale === undefined) return false;
  for (const _ in value) fields++;
  return fields === 2;
}

// Plain loops throughout: callbacks that see arrays of every sort of value are not inlined.
function packNumbers(values: readonly number[], whole: boolean): Column {
  const bytes = Buffer.allocUnsafe(values.length * (whole ? 4 : 8));
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  if (whole) for (let i = 0; i < values.length; i++) view.setInt32(4 * i, values[i] as number, true);
  else for (let i = 0; i < values.length; i++) view.setFloat64(8 * i, values[i] as number, true);
  return [whole ? 'int32' : 'float64', bytes];
}

export function packColumn(values: readonly Value[]): Column {
  const { length } = values;
  const first = values[0] ?? null;
  let [same, nulls, numbers, whole, strings, decimals] = [true, 0, 0, true, 0, 0];
  for (let i = 0; i < length; i++) {
    const value = values[i];
    same &&= Object.is(value, first);
    if (typeof value === 'number') {
      numbers++;
      whole &&= (value | 0) === value && (value !== 0 || 1 / value > 0);
    } else if (typeof value === 'string') strings++;
    else if (value === null) nulls++;
    else if (typeof value === 'object' && isDecimal(value)) decimals++;
  }
  if (same) return ['same', first, length];
  if (numbers === length) return packNumbers(values as number[], whole);
  const parts: Value[] = [];
  if (strings === length) {
    for (let i = 0; i < length; i++) parts.push((values[i] as string).length);
    return ['text', values.join(''), packNumbers(parts as number[], true)];
  }
  if (decimals === length) {
    const scales: number[] = [];
    for (let i = 0; i < length; i++) {
      parts.push((values[i] as Decimal).units);
      scales.push((values[i] as Decimal).scale);
    }
    return ['decimal', packColumn(parts), packColumn(scales)];
  }
  if (nulls === 0) {
    const groups: Buffer[] = [];
    for (let start = 0; start < length; start += GROUP) groups.push(encode(values.slice(start, start + GROUP)));
    return ['other', groups];
  }
  const isNull = Buffer.alloc(length);
  for (let i = 0; i < length; i++) {
    if (values[i] === null) isNull[i] = 1;
    else parts.push(values[i] as Value);
  }
  return ['nullable', isNull, packColumn(parts)];
}

/** These very strings compare by their addresses, where decoded ones would by their letters. */
const FORMS = ['int32', 'same', 'text', 'float64', 'decimal', 'nullable', 'other'] as const;

/** A packed column's values, each made only when it is asked for: a lookup wants one row, and a scan few columns. */
export class Cells {
  readonly #form: Column[0];
  readonly #numbers: DataView | undefined;
  /** The joined text, or the one value. */
  readonly #whole: Value = null;
  /** Where each text starts, or each value's place among those that are not NULL. */
  readonly #places: number[] = [];
  /** A decimal's units and scales, or the values that are not NULL. */
  readonly #parts: readonly Cells[] = [];
  readonly #groups: (Buffer | Value[])[] = [];

  constructor(column: Column, count: number) {
    this.#form = FORMS[FORMS.indexOf(column[0])] as Column[0];
    switch (column[0]) {
      case 'int32':
      case 'float64':
        this.#numbers = new DataView(column[1].buffer, column[1].byteOffset, column[1].length);
        break;
      case 'text': {
        const lengths = new Cells(column[2], count);
        this.#whole = column[1];
        this.#places = Array<number>(count + 1).fill(0);
        for (let i = 0, at = 0; i < count; i++) this.#places[i + 1] = at += lengths.at(i) as number;
        break;
      }
      case 'decimal':
        this.#parts = [new Cells(column[1], count), new Cells(column[2], count)];
        break;
      case 'nullable': {
        let others = 0;
        for (let i = 0; i < count; i++) this.#places.push(column[1][i] ? -1 : others++);
        this.#parts = [new Cells(column[2], others)];
        break;
      }
      case 'same':
        this.#whole = column[1];
        break;
      default:
        this.#groups = [...column[1]];
    }
  }

  at(i: number): Value {
    const form = this.#form;
    if (form === 'int32') return (this.#numbers as DataView).getInt32(4 * i, true);
    if (form === 'same') return this.#whole;
    if (form === 'text') return (this.#whole as string).slice(this.#places[i], this.#places[i + 1]);
    if (form === 'float64') return (this.#numbers as DataView).getFloat64(8 * i, true);
    return this.#compoundAt(i);
  }

  #compoundAt(i: number): Value {
    const first = this.#parts[0] as Cells;
    if (this.#form === 'decimal') return { units: first.at(i), scale: (this.#parts[1] as Cells).at(i) } as Decimal;
    if (this.#form === 'nullable') return this.#places[i] === -1 ? null : first.at(this.#places[i] as number);
    const number = Math.floor(i / GROUP);
    let group = this.#groups[number] as Buffer | Value[];
    if (!Array.isArray(group)) this.#groups[number] = group = decode<Value[]>(group);
    return group[i % GROUP] as Value;
  }
}

/** Each row's width, with -1 for none, and then the columns. A short row has NULL in those that it lacks. */
export type PackedRows = readonly [widths: Column, ...columns: Column[]];

export function packRows(rows: readonly (Row | null | undefined)[], start: number, end: number): PackedRows {
  // One array serves every column. It starts with NULLs so that the engine never changes its representation.
  const values = Array<Value>(end - start).fill(null);
  let width = 0;
  for (let i = start; i < end; i++) {
    values[i - start] = rows[i]?.length ?? -1;
    width = Math.max(width, rows[i]?.length ?? 0);
  }
  const packed: [Column, ...Column[]] = [packColumn(values)];
  for (let position = 0; position < width; position++) {
    for (let i = start; i < end; i++) values[i - start] = rows[i]?.[position] ?? null;
    packed.push(packColumn(values));
  }
  return packed;
}

export class RowCells {
  readonly #widths: Cells;
  readonly #columns: (Cells | undefined)[];
  readonly #blank: Value[];

  constructor(
    private readonly packed: PackedRows,
    private readonly count: number,
  ) {
    this.#widths = new Cells(packed[0], count);
    this.#columns = Array(packed.length - 1).fill(undefined);
    this.#blank = Array(packed.length - 1).fill(null);
  }

  has(i: number): boolean {
    return (this.#widths.at(i) as number) >= 0;
  }

  /** With `wanted`, the other positions are NULL. */
  at(i: number, wanted?: readonly number[]): Row | null {
    const width = this.#widths.at(i) as number;
    if (width < 0) return null;
    const row = width === this.#blank.length ? this.#blank.slice() : this.#blank.slice(0, width);
    for (let n = 0, end = wanted ? wanted.length : width; n < end; n++) {
      const position = wanted ? (wanted[n] as number) : n;
      if (position >= width) continue;
      this.#columns[position] ??= new Cells(this.packed[position + 1] as Column, this.count);
      row[position] = this.#columns[position].at(i);
    }
    return row;
  }
}
