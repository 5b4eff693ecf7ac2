import { bisect } from '../../catalog/bisect.ts';
import { compareNative, type Row, type StorageClass } from '../../catalog/types/type.ts';
import { type Key, type Projection, project } from '../store/tree.ts';
import { type Vector, valueAt, vectorOf } from './vector.ts';

/** Rows of the segment, or with `patched`, of the changed rows. */
export interface Stretch {
  readonly patched: boolean;
  readonly start: number;
  end: number;
}

/** A segment with some rows replaced, added or deleted, as stretches that keep key order. No vector is copied. */
export class Patches {
  readonly stretches: Stretch[] = [];
  readonly #rows: Row[] = [];
  readonly #vectors = new WeakMap<Projection, Vector[]>();

  constructor(keys: Vector, count: number, changes: ReadonlyMap<Key, Row | null | undefined>) {
    const storage = keys.values instanceof Uint16Array ? 'text' : 'bigint';
    const keyAt = (row: number) => valueAt(keys, storage, row) as Key;
    let next = 0;
    for (const key of [...changes.keys()].sort(compareNative)) {
      const low = bisect(next, count, (row) => keyAt(row) < key);
      this.#add(false, next, low);
      next = low < count && keyAt(low) === key ? low + 1 : low;
      const row = changes.get(key);
      if (row) this.#add(true, this.#rows.length, this.#rows.push(row));
    }
    this.#add(false, next, count);
  }

  vectors(projection: Projection, classes: readonly StorageClass[]): Vector[] {
    const vectors =
      this.#vectors.get(projection) ??
      transpose(
        this.#rows.map((row) => project(row, projection)),
        classes,
      );
    this.#vectors.set(projection, vectors);
    return vectors;
  }

  #add(patched: boolean, start: number, end: number): void {
    const last = this.stretches.at(-1);
    if (last?.patched === patched && last.end === start) last.end = end;
    else if (start < end) this.stretches.push({ patched, start, end });
  }
}

export const transpose = (rows: readonly Row[], classes: readonly StorageClass[]): Vector[] =>
  classes.map((storage, i) =>
    vectorOf(
      rows.map((row) => row[i] ?? null),
      storage,
    ),
  );
