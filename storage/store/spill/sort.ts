import type { Key } from '../tree.ts';
import { TextKeys } from './text-keys.ts';

/** Positions in order of key. Among equal keys, later positions come first. */
export function orderOfKeys(keys: readonly Key[] | TextKeys): Int32Array {
  const order = new Int32Array(keys.length);
  for (let i = 0; i < order.length; i++) order[i] = order.length - 1 - i;
  if (keys instanceof TextKeys) keys.sort(order);
  else if (typeof keys[0] === 'string') {
    const texts = new TextKeys();
    for (const key of keys) texts.push(key as string);
    texts.sort(order);
  } else if (!sortSmallIntegers(keys, order)) compareSort(keys, order);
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
