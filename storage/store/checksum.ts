// A quick hash of values as SQLite holds them. Seals are stored, so it never changes.

const float = new Float64Array(1);
const halves = new Int32Array(float.buffer);

const mix = (hash: number, word: number): number => Math.imul((hash << 5) | (hash >>> 27), 0x9e3779b1) ^ word;

/** Of `values[start]` up to but excluding `values[end]`. A bigint counts as its digits, which is how it is read back. */
export function checksumOf(values: readonly unknown[], start = 0, end = values.length): number {
  let hash = 1;
  for (let i = start; i < end; i++) {
    const value = values[i];
    if (typeof value === 'number') {
      float[0] = value + 0;
      hash = mix(mix(hash, halves[0] as number), halves[1] as number);
    } else if (value instanceof Uint8Array) {
      for (const byte of value) hash = mix(hash, byte);
    } else if (value !== null) {
      const text = String(value);
      for (let at = 0; at < text.length; at++) hash = mix(hash, text.charCodeAt(at));
    }
    hash = mix(hash, value === null ? -2 : -1);
  }
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 0;
}

/** A row's `width` keeps its number of columns in these bits, and its seal above them. */
export const WIDTH_MASK = 0xfff;

/** Lets a copy tell by itself that a row was damaged. It is never 0, which means that the row has none. */
export const sealOf = (values: readonly unknown[], start: number, end: number): number =>
  (checksumOf(values, start, end) % 0x7ffff) + 1;
