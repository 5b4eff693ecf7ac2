import type { Key } from '../tree.ts';

/** Shorter stretches are sorted by insertion. */
const FEW = 24;
/** A string's end, and then the characters of one byte. */
const BUCKETS = 257;

/** Positions in order of key. Among equal keys, later positions come first. */
export function orderOfKeys(keys: readonly Key[]): Int32Array {
  const order = new Int32Array(keys.length).map((_, i) => keys.length - 1 - i);
  if (typeof keys[0] === 'string') radixSort(keys as string[], order);
  else if (!sortSmallIntegers(keys, order)) compareSort(keys, order);
  return order;
}

function compareSort(keys: readonly Key[], order: Int32Array): void {
  order.set(
    Array.from(order).sort((a, b) => ((keys[a] as Key) < (keys[b] as Key) ? -1 : keys[a] === keys[b] ? b - a : 1)),
  );
}

/** If each key and its position fit in one double, the engine's own sort of doubles does the work. */
function sortSmallIntegers(keys: readonly Key[], order: Int32Array): boolean {
  const count = keys.length;
  let [low, high] = [Infinity, -Infinity];
  for (const key of keys) {
    if (typeof key !== 'number') return false;
    low = Math.min(low, key);
    high = Math.max(high, key);
  }
  if ((high - low + 1) * count > Number.MAX_SAFE_INTEGER) return false;
  const combined = new Float64Array(count).map((_, i) => ((keys[i] as number) - low) * count + (count - 1 - i)).sort();
  for (let i = 0; i < count; i++) order[i] = count - 1 - ((combined[i] as number) % count);
  return true;
}

/** From the first character on, and stable. It reads each key a few times, where comparing would read it twenty. */
function radixSort(keys: readonly string[], order: Int32Array): void {
  const spare = new Int32Array(order.length);
  const codes = new Int32Array(order.length);
  const ends = new Int32Array(BUCKETS);
  const stack = [0, order.length, 0];
  while (stack.length > 0) {
    const depth = stack.pop() as number;
    const end = stack.pop() as number;
    const start = stack.pop() as number;
    if (end - start <= FEW) {
      insertionSort(keys, order, start, end);
      continue;
    }
    let [lowest, highest] = [0x10000, 0];
    for (let i = start; i < end; i++) {
      const key = keys[order[i] as number] as string;
      const code = depth < key.length ? key.charCodeAt(depth) + 1 : 0;
      codes[i] = code;
      if (code < lowest) lowest = code;
      if (code > highest) highest = code;
    }
    if (lowest === highest) {
      if (lowest > 0) stack.push(start, end, depth + 1);
    } else if (highest >= BUCKETS) compareSort(keys, order.subarray(start, end));
    else {
      ends.fill(0, lowest, highest + 1);
      for (let i = start; i < end; i++) (ends[codes[i] as number] as number)++;
      for (let code = lowest, at = start; code <= highest; code++) {
        const count = ends[code] as number;
        if (count > 1 && code > 0) stack.push(at, at + count, depth + 1);
        ends[code] = at;
        at += count;
      }
      for (let i = start; i < end; i++) spare[(ends[codes[i] as number] as number)++] = order[i] as number;
      order.set(spare.subarray(start, end), start);
    }
  }
}

function insertionSort(keys: readonly string[], order: Int32Array, start: number, end: number): void {
  for (let i = start + 1; i < end; i++) {
    const position = order[i] as number;
    const key = keys[position] as string;
    let at = i;
    for (; at > start && (keys[order[at - 1] as number] as string) > key; at--) order[at] = order[at - 1] as number;
    order[at] = position;
  }
}
