// Finds the keys of the rows that may satisfy a query of terms.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { EVERY_ROW, NO_ROW, type Term, type TermQuery } from '../../catalog/inverted/terms.ts';
import type { Row } from '../../catalog/types/type.ts';
import { lookUp, type Pace, scan } from '../store/read.ts';
import type { Key, ReadView } from '../store/tree.ts';
import type { Trees } from '../store/trees.ts';
import type { Task } from '../stream.ts';
import {
  BYTES,
  dataIn,
  eachRow,
  eachRowInList,
  emptyRowSet,
  endOfList,
  KEYS_PER_PAGE,
  MANIFEST_KEY,
  MARK_SIZE,
  MARKS,
  type Manifest,
  NO_PACKS,
  type Pack,
  pageKey,
  pageOfTerm,
  type RowSet,
  readList,
  termOfList,
} from './format.ts';

/** Whether a set has at most so many rows. */
function hasAtMost(set: RowSet, most: number): boolean {
  let count = 0;
  for (let i = 0; i < set.length; i++)
    for (let bits = set[i] as number; bits !== 0; bits &= bits - 1) if (++count > most) return false;
  return true;
}

const lookUpsFor = (query: TermQuery): number =>
  typeof query === 'number' ? 1 : query.parts.reduce<number>((sum, part) => sum + lookUpsFor(part), 0);

/** One fragment's inverted index, as one statement sees it. */
export class IndexReader {
  /** The length of each term's list in the last pack that it was read from. Short lists are read first. */
  readonly #lengths = new Map<TermQuery, number>();
  /** Sets that are free for use in the current pack. */
  #spare: RowSet[] = [];

  constructor(
    private readonly trees: Trees,
    private readonly view: ReadView,
    private readonly tree: string,
    private readonly pace: Pace,
  ) {}

  *manifest(): Task<Manifest> {
    const entry = yield* lookUp(this.trees, this.view, this.tree, MANIFEST_KEY, BYTES);
    return entry ? dataIn<Manifest>(entry) : NO_PACKS;
  }

  /** How many keys the marks have. It stops counting once past `most`. */
  *marked(most = Infinity): Task<number> {
    let count = 0;
    for (const item of this.#marks(MARK_SIZE)) {
      if (item instanceof Promise) yield item;
      else for (const [size] of item) count += size as number;
      if (count > most) break;
    }
    return count;
  }

  *eachMarked(use: (key: Key) => void): Task<void> {
    for (const item of this.#marks(BYTES)) {
      if (item instanceof Promise) yield item;
      else for (const mark of item) dataIn<Key[]>(mark).forEach(use);
    }
  }

  /** Undefined if there are more than `most`, or if the index cannot tell. */
  *search(query: TermQuery, most: number): Task<Set<Key> | undefined> {
    const found = new Set<Key>();
    if (query === NO_ROW) return found;
    if (query === EVERY_ROW) return undefined;
    const { packs, asOf } = yield* this.manifest();
    const marked = yield* this.marked(most);
    if (asOf > this.view.snapshot || marked > most) return undefined;
    // Keys are read only once it is known that they are few enough.
    const numbers: number[][] = [];
    let count = marked;
    for (const pack of packs) {
      const rows = [...pack.unindexed];
      eachRow(yield* this.#rowsFor(pack, query), (row) => void rows.push(row));
      numbers.push(rows);
      count += rows.length;
      if (count > most) return undefined;
    }
    for (const [i, pack] of packs.entries()) for (const key of yield* this.keysOf(pack, numbers[i])) found.add(key);
    if (marked > 0) yield* this.eachMarked((key) => found.add(key));
    return found;
  }

  /** Of all its rows, unless `rows` are given. */
  *keysOf(pack: Pack, rows: Iterable<number> = Array(pack.rows).keys()): Task<Key[]> {
    const { firstKey } = pack;
    if (firstKey !== undefined) return Array.from(rows, (row) => firstKey + row);
    const found: Key[] = [];
    let [number, keys] = [-1, [] as Key[]];
    for (const row of rows) {
      if (number !== Math.floor(row / KEYS_PER_PAGE)) {
        number = Math.floor(row / KEYS_PER_PAGE);
        keys = dataIn(yield* this.#page(pack, pack.termPages + number));
      }
      found.push(keys[row % KEYS_PER_PAGE] as Key);
    }
    return found;
  }

  /** For each row, the sum of the terms that a search would find it by. */
  *termSums(pack: Pack): Task<Int32Array> {
    const sums = new Int32Array(pack.rows);
    for (let number = 0; number < pack.termPages; number++) {
      const page = (yield* this.#page(pack, number))[0] as Buffer;
      for (let at = 0; at < page.length; at = endOfList(page, at)) {
        const term = termOfList(page, at);
        if (pageOfTerm(term, pack.termPages) === number)
          eachRowInList(page, at, pack, (row) => {
            (sums[row] as number) += term;
          });
      }
    }
    return sums;
  }

  /** At least the rows that satisfy the query. */
  *#rowsFor(pack: Pack, query: TermQuery): Task<RowSet> {
    if (typeof query === 'number') return yield* this.#rowsWith(pack, query);
    const { needs, parts } = query;
    if (needs === parts.length) return yield* this.#rowsWithAll(pack, parts);
    // `atLeast[n]` has the rows that satisfy more than n of the parts so far.
    const atLeast = Array.from({ length: needs }, () => this.#take(pack));
    for (const [done, part] of parts.entries()) {
      const rows = yield* this.#rowsFor(pack, part);
      for (let n = Math.min(done, needs - 1); n >= Math.max(0, needs - parts.length + done); n--)
        addCommon(atLeast[n] as RowSet, rows, atLeast[n - 1] ?? rows);
      this.#spare.push(rows);
    }
    const result = atLeast.pop() as RowSet;
    for (const set of atLeast) this.#spare.push(set);
    return result;
  }

  *#rowsWithAll(pack: Pack, parts: readonly TermQuery[]): Task<RowSet> {
    const rank = (part: TermQuery) => this.#lengths.get(part) ?? (typeof part === 'number' ? 0 : 2 ** 20);
    const [first, ...others] = parts.toSorted((a, b) => rank(a) - rank(b));
    const common = yield* this.#rowsFor(pack, first as TermQuery);
    for (const part of others) {
      // Checking a row costs about as much as reading a list.
      if (hasAtMost(common, lookUpsFor(part))) continue;
      const rows = yield* this.#rowsFor(pack, part);
      for (let i = 0; i < common.length; i++) (common[i] as number) &= rows[i] as number;
      this.#spare.push(rows);
    }
    return common;
  }

  *#rowsWith(pack: Pack, term: Term): Task<RowSet> {
    const rows = this.#take(pack);
    if (pack.termPages === 0) return rows;
    const page = (yield* this.#page(pack, pageOfTerm(term, pack.termPages)))[0] as Buffer;
    let at = 0;
    while (at < page.length && termOfList(page, at) !== term) at = endOfList(page, at);
    this.#lengths.set(term, at < page.length ? endOfList(page, at) - at : 0);
    return at < page.length ? readList(page, at, pack, rows) : rows;
  }

  #take(pack: Pack): RowSet {
    if (this.#spare[0]?.length !== Math.ceil(pack.rows / 32)) this.#spare = [];
    return this.#spare.pop()?.fill(0) ?? emptyRowSet(pack);
  }

  *#page(pack: Pack, page: number): Task<Row> {
    const pause = this.pace();
    if (pause) yield pause;
    const entry = yield* lookUp(this.trees, this.view, this.tree, pageKey(pack, page), BYTES);
    if (entry) return entry;
    throw new SqlError(SqlState.indexCorrupted, 'an inverted index lacks a page', { hint: 'REINDEX its table.' });
  }

  #marks(projection: typeof BYTES) {
    return scan(this.trees, this.view, { tree: this.tree, projection, range: MARKS }, this.pace);
  }
}

function addCommon(to: RowSet, a: RowSet, b: RowSet): void {
  for (let i = 0; i < to.length; i++) (to[i] as number) |= (a[i] as number) & (b[i] as number);
}
