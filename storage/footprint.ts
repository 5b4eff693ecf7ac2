// About how much of the heap rows take: close enough for a budget.

/** Beside the slot that holds it. */
export function valueBytes(value: unknown): number {
  if (typeof value === 'string') return 16 + value.length;
  if (typeof value === 'bigint') return 24;
  if (typeof value !== 'object' || value === null) return 0;
  if (ArrayBuffer.isView(value)) return 96 + value.byteLength;
  return rowBytes(Array.isArray(value) ? value : Object.values(value));
}

export function rowBytes(row: readonly unknown[]): number {
  let bytes = 48 + 8 * row.length;
  for (const value of row) bytes += valueBytes(value);
  return bytes;
}

/** From every sixteenth item. */
export function batchBytes(batch: readonly unknown[]): number {
  let bytes = 0;
  for (let i = 0; i < batch.length; i += 16) bytes += valueBytes(batch[i]) * Math.min(16, batch.length - i);
  return bytes;
}
