// Rows as columns. Whole arrays of numbers and joined strings encode several times faster than their values do.
import type { Decimal } from '../../../catalog/types/decimal.ts';
import type { Row, Value } from '../../../catalog/types/type.ts';

export type Column =
  | readonly [form: 'int32' | 'float64', bytes: Uint8Array]
  | readonly [form: 'text', joined: string, lengths: Column]
  | readonly [form: 'decimal', units: Column, scales: Column]
  | readonly [form: 'nullable', isNull: Uint8Array, others: Column]
  | readonly [form: 'same', value: Value, count: number]
  | readonly [form: 'other', values: readonly Value[]];

const bytesOf = ({ buffer }: Int32Array | Float64Array | Uint8Array): Uint8Array => Buffer.from(buffer);
const isNumber = (value: unknown): value is number => typeof value === 'number';
const isString = (value: unknown): value is string => typeof value === 'string';

function isDecimal(value: Value): boolean {
  let fields = 0;
  if ((value as Decimal).units === undefined || (value as Decimal).scale === undefined) return false;
  for (const _ in value as Decimal) fields++;
  return fields === 2;
}

const isInt32 = (value: number): boolean => Object.is(value | 0, value);

export function packColumn(values: readonly Value[]): Column {
  const [first = null] = values;
  if (values.every((value) => Object.is(value, first))) return ['same', first, values.length];
  if (values.every(isNumber))
    return values.every(isInt32)
      ? ['int32', bytesOf(new Int32Array(values))]
      : ['float64', bytesOf(new Float64Array(values))];
  if (values.every(isString)) return ['text', values.join(''), packColumn(values.map(({ length }) => length))];
  if (values.includes(null)) {
    const isNull = new Uint8Array(values.map((value) => Number(value === null)));
    return ['nullable', bytesOf(isNull), packColumn(values.filter((value) => value !== null))];
  }
  if (!values.every(isDecimal)) return ['other', values];
  const numbers = values as readonly Decimal[];
  return ['decimal', packColumn(numbers.map(({ units }) => units)), packColumn(numbers.map(({ scale }) => scale))];
}

export function unpackColumn(column: Column): ArrayLike<Value> {
  const values: Value[] = [];
  switch (column[0]) {
    case 'int32':
    case 'float64':
      // A copy, since the bytes need not be aligned.
      return new (column[0] === 'int32' ? Int32Array : Float64Array)(new Uint8Array(column[1]).buffer);
    case 'text': {
      const lengths = unpackColumn(column[2]) as ArrayLike<number>;
      for (let i = 0, at = 0; i < lengths.length; at += lengths[i++] as number)
        values.push(column[1].slice(at, at + (lengths[i] as number)));
      return values;
    }
    case 'decimal': {
      const [units, scales] = [unpackColumn(column[1]), unpackColumn(column[2])];
      for (let i = 0; i < units.length; i++) values.push({ units: units[i], scale: scales[i] } as Decimal);
      return values;
    }
    case 'nullable': {
      const others = unpackColumn(column[2]);
      let next = 0;
      for (const isNull of column[1]) values.push(isNull ? null : (others[next++] as Value));
      return values;
    }
    case 'same':
      return Array<Value>(column[2]).fill(column[1]);
    default:
      return column[1];
  }
}

/** Each row's width, with -1 for none, and then the columns. A short row has NULL in those that it lacks. */
export type PackedRows = readonly [widths: Column, ...columns: Column[]];

export function packRows(rows: readonly (Row | null | undefined)[], start: number, end: number): PackedRows {
  const widths: number[] = [];
  for (let i = start; i < end; i++) widths.push(rows[i]?.length ?? -1);
  const columns: Column[] = [];
  for (let position = 0, width = widths.reduce((a, b) => Math.max(a, b), 0); position < width; position++) {
    const values: Value[] = [];
    for (let i = start; i < end; i++) values.push(rows[i]?.[position] ?? null);
    columns.push(packColumn(values));
  }
  return [packColumn(widths), ...columns];
}

export function unpackRows([packedWidths, ...columns]: PackedRows): (Row | null)[] {
  const widths = unpackColumn(packedWidths) as ArrayLike<number>;
  const blank: Value[] = columns.map(() => null);
  const rows: (Value[] | null)[] = [];
  for (let i = 0; i < widths.length; i++) rows.push((widths[i] as number) < 0 ? null : blank.slice(0, widths[i]));
  for (const [position, column] of columns.entries()) {
    const values = unpackColumn(column);
    for (let i = 0; i < rows.length; i++)
      if (position < (widths[i] as number)) (rows[i] as Value[])[position] = values[i] as Value;
  }
  return rows;
}
