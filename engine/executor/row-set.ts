import type { Row, Value } from '../../catalog/types/type.ts';
import type { Batch } from '../../storage/stream.ts';
import { type Orders, textKeyOf } from '../tables/keys.ts';

/**
 * The rows of a subquery, for `(a, b) IN (...)`. Two rows are unequal if they differ where neither is NULL, and
 * otherwise a NULL leaves it open. So rows are hashed by which fields they have, once for each pattern asked about.
 */
export class RowSet {
  /** By which fields are present, as a string of 0 and 1. */
  readonly #groups = new Map<string, { rows: Row[]; keys: Map<string, Set<string>> }>();

  constructor(
    private readonly orders: Orders,
    rows: Batch,
  ) {
    for (const row of rows) {
      const pattern = patternOf(row);
      if (!this.#groups.get(pattern)?.rows.push(row)) this.#groups.set(pattern, { rows: [row], keys: new Map() });
    }
  }

  has(probe: Row): boolean | null {
    const own = patternOf(probe);
    let result: false | null = false;
    for (const [pattern, { rows, keys }] of this.#groups) {
      const keyOf = (row: Row) =>
        textKeyOf(
          this.orders,
          row.map((value, i): Value => (own[i] === '1' && pattern[i] === '1' ? value : null)),
        );
      if (!keys.has(own)) keys.set(own, new Set(rows.map(keyOf)));
      if (!keys.get(own)?.has(keyOf(probe))) continue;
      if (own === pattern && !own.includes('0')) return true;
      result = null;
    }
    return result;
  }
}

const patternOf = (row: Row): string =>
  row.reduce<string>((pattern, value) => pattern + (value === null ? '0' : '1'), '');
