import type { Sieve } from '../../storage/columns/select.ts';
import { LONG_ROW_BYTES, rowBytes } from '../../storage/footprint.ts';
import type { Pace } from '../../storage/store/read.ts';
import type { Task } from '../../storage/stream.ts';
import { Overflow } from './compile.ts';
import { Interner } from './interner.ts';
import { bucketFor, hashNumber } from './key-numbers.ts';
import { inSteps } from './steps.ts';

const MAX_BITMAP_BITS = 2 ** 26;

const NO_ENTRIES = new Int32Array(1);

/**
 * A hash join's build side, as one array for each key and column. Generated code pushes to those, and after
 * `finish` walks a bucket with `first` and `next`. Entries are numbered from 1 in `heads` and `next`, so 0 ends a chain.
 */
export class JoinTable extends Interner {
  size = 0;
  heads = NO_ENTRIES;
  next = NO_ENTRIES;
  mask = 0;
  /** The most turns that walking a bucket takes. */
  longest = 1;

  constructor(
    private readonly keys: readonly number[][],
    private readonly columns: readonly unknown[][],
    private readonly budget: number,
    private readonly join: unknown,
  ) {
    super();
  }

  /** Call it after pushing each entry. Long ones are all counted, and the others by a sample. */
  added(weight: number): void {
    if ((++this.size & 1023) !== 0 && weight <= LONG_ROW_BYTES) return;
    const sample = this.columns.map((column) => column[this.size - 1]);
    this.bytes += weight > LONG_ROW_BYTES ? weight : 1024 * (rowBytes(sample) - 36 + 8 * this.keys.length);
    if (this.bytes > this.budget) throw new Overflow(this.join);
  }

  *finish(pace: Pace): Task<void> {
    this.frozen = true;
    const { size, keys } = this;
    if (size === 0) return;
    this.mask = 2 ** (32 - Math.clz32(size + (size >> 1))) - 1;
    [this.heads, this.next] = [new Int32Array(this.mask + 1), new Int32Array(size + 1)];
    const lengths = new Uint8ClampedArray(this.mask + 1);
    yield* inSteps(size, pace, (from, to) => {
      const { heads, next, mask } = this;
      // Backwards, so that each chain gives its rows in the order they came.
      for (let entry = size - from - 1; entry >= size - to; entry--) {
        let hash = 0;
        for (let k = 0; k < keys.length; k++) hash = hashNumber(hash, (keys[k] as number[])[entry] as number);
        const bucket = bucketFor(hash, mask);
        next[entry + 1] = heads[bucket] as number;
        heads[bucket] = entry + 1;
        const length = ++(lengths[bucket] as number);
        if (length > this.longest) this.longest = length > 255 ? size : length;
      }
    });
  }

  /** The values of one key, if they are integers that lie close enough together. */
  *sieve(key: number, pace: Pace): Task<Sieve | undefined> {
    const keys = this.keys[key] as number[];
    let [least, greatest, areSmall] = [keys[0] ?? 0, keys[0] ?? 0, true];
    yield* inSteps(keys.length, pace, (from, to) => {
      for (let i = from; i < to && areSmall; i++) {
        const value = keys[i] as number;
        if ((value | 0) !== value) areSmall = false;
        if (value < least) least = value;
        if (value > greatest) greatest = value;
      }
    });
    if (!areSmall || greatest - least > MAX_BITMAP_BITS) return undefined;
    const lowest = least & ~31;
    const bits = new Int32Array(((greatest - lowest) >> 5) + 1);
    yield* inSteps(keys.length, pace, (from, to) => {
      for (let i = from; i < to; i++) {
        const offset = (keys[i] as number) - lowest;
        (bits[offset >> 5] as number) |= 1 << offset;
      }
    });
    return { bits, lowest };
  }
}
