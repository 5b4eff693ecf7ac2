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
  if (nulls === 0) return ['other', values.slice()];
  const isNull = Buffer.alloc(length);
  for (let i = 0; i < length; i++) {
    if (values[i] === null) isNull[i] = 1;
    else parts.push(values[i] as Value);
  }
  return ['nullable', isNull, packColumn(parts)];
}

export function unpackColumn(column: Column): readonly Value[] {
  const values: Value[] = [];
  switch (column[0]) {
    case 'int32':
    case 'float64': {
      const { buffer, byteOffset, length } = column[1];
      const view = new DataView(buffer, byteOffset, length);
      if (column[0] === 'int32') for (let at = 0; at < length; at += 4) values.push(view.getInt32(at, true));
      else for (let at = 0; at < length; at += 8) values.push(view.getFloat64(at, true));
      return values;
    }
    case 'text': {
      const lengths = unpackColumn(column[2]) as number[];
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

export function unpackRows([packedWidths, ...columns]: PackedRows): (Row | null)[] {
  const widths = unpackColumn(packedWidths) as number[];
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
