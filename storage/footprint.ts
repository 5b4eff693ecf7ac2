// About how much of the heap rows take: close enough for a budget.
import { SqlError, SqlState } from '../catalog/errors.ts';
import { MAX_VALUE_BYTES, valueTooLarge } from '../catalog/memory.ts';
import { BATCH_ROWS } from './stream.ts';

/** Beside the slot that holds it. */
export function valueBytes(value: unknown): number {
  if (typeof value === 'string') return 16 + value.length;
  if (typeof value === 'bigint') return 24;
  if (typeof value !== 'object' || value === null) return 0;
  if (ArrayBuffer.isView(value)) return 96 + value.byteLength;
  if (Array.isArray(value)) return rowBytes(value);
  let bytes = 48;
  for (const key in value) bytes += 8 + valueBytes(value[key as never]);
  return bytes;
}

export function rowBytes(row: readonly unknown[]): number {
  let bytes = 48 + 8 * row.length;
  for (let i = 0; i < row.length; i++) {
    const value = row[i];
    if (typeof value !== 'number') bytes += typeof value === 'string' ? 16 + value.length : valueBytes(value);
  }
  return bytes;
}

/** Every item is weighed, as a sample would miss the few that are long. */
export function batchBytes(batch: readonly unknown[]): number {
  let bytes = 0;
  for (let i = 0; i < batch.length; i++) bytes += valueBytes(batch[i]);
  return bytes;
}

/** A batch of wide rows ends early, so that memory does not grow with their width. */
export const BATCH_BYTES = 4 * 2 ** 20;
/** A whole batch of rows up to this size fits, so those may be weighed by sampling. */
export const LONG_ROW_BYTES = BATCH_BYTES / BATCH_ROWS;

/** Says where each batch of a series ends. */
export class BatchGauge {
  /** Of all the rows since it was made or reset. */
  bytes = 0;
  #bytesBefore = 0;
  #rows = 0;

  constructor(
    private readonly mostRows = BATCH_ROWS,
    private readonly mostBytes = BATCH_BYTES,
  ) {}

  /** Whether the batch is full now that it has this row. If so, the next one begins. */
  isFilledBy(row: readonly unknown[] | null | undefined): boolean {
    if (row) this.bytes += rowBytes(row);
    if (++this.#rows < this.mostRows && this.bytes - this.#bytesBefore < this.mostBytes) return false;
    this.#rows = 0;
    this.#bytesBefore = this.bytes;
    return true;
  }

  reset(): void {
    this.#rows = this.bytes = this.#bytesBefore = 0;
  }
}

/** The codec runs out of stack at about 1,100 levels. A JSON object takes two. */
const MAX_DEPTH = 802;

/** What is left of `room` after a value. It stops once that is used up, as parts may be shared any number of times. */
function roomAfter(value: unknown, room: number, depth: number, exactly: boolean): number {
  if (typeof value === 'string') return room - (exactly ? Buffer.byteLength(value) : 3 * value.length);
  if (typeof value !== 'object' || value === null) return room - 8;
  if (ArrayBuffer.isView(value)) return room - value.byteLength;
  if (depth > MAX_DEPTH) throw new SqlError(SqlState.statementTooComplex, 'a stored value is nested too deeply');
  if (!Array.isArray(value)) for (const key in value) room = roomAfter(value[key as never], room, depth + 1, exactly);
  else for (let i = 0; i < value.length && room >= 0; i++) room = roomAfter(value[i], room - 1, depth + 1, exactly);
  return room;
}

/** A row that could be logged but not stored would stop its store again at each restart. */
export function checkStorable(key: unknown, row: readonly unknown[]): void {
  const room = roomAfter(key, MAX_VALUE_BYTES, 0, false);
  if (roomAfter(row, room, 0, false) < 0 && roomAfter(row, room, 0, true) < 0) throw valueTooLarge('a row');
}
