import type { Database } from 'better-sqlite3';
import type { Key } from '../store/tree.ts';
import {
  AFTER_ALL_KEYS,
  type BlockName,
  RowWriter,
  type StoredKey,
  type StoredRow,
  type Sum,
  slotsOf,
  sumOf,
} from './block.ts';
import { EMPTY_GENERATION, type Generation } from './generation.ts';
import { statementsOf } from './statements.ts';

export interface SlotEntry extends BlockName {
  readonly slot: number;
  readonly part: number;
  readonly sum: Sum;
}

/** Where the first block of a tree with keys like this one begins. */
const lowestLike = (key: Key): StoredKey => (typeof key === 'string' ? '' : -(2n ** 63n));

/** A base as a row of slots, through one connection. Its table `skerry_blocks` says which keys each slot has. */
export class Directory {
  readonly #sql: ReturnType<typeof statementsOf>;
  readonly #writer = new RowWriter();
  /** The block that was last made, since one long row may take thousands of slots. */
  #latest: Buffer[] = [];

  constructor(readonly db: Database) {
    this.#sql = statementsOf(db);
  }

  /** Makes its tables if need be. */
  static inside(db: Database): Directory {
    db.exec(`
      CREATE TABLE IF NOT EXISTS skerry_generation (id INTEGER PRIMARY KEY, generation TEXT);
      CREATE TABLE IF NOT EXISTS skerry_blocks (
        slot INTEGER PRIMARY KEY, tree TEXT, low, part INTEGER, sum INTEGER, UNIQUE (tree, low, part))`);
    return new Directory(db);
  }

  get generation(): Generation {
    const found = this.#sql<[string]>('SELECT generation FROM skerry_generation').get();
    return found ? JSON.parse(found[0]) : EMPTY_GENERATION;
  }

  set generation(generation: Generation) {
    this.#sql('REPLACE INTO skerry_generation VALUES (1, ?)').run(JSON.stringify(generation));
  }

  /** `condition` may end with an order and a limit. */
  entries(condition: string, ...values: unknown[]): SlotEntry[] {
    const sql = `SELECT slot, tree, low, part, sum FROM skerry_blocks WHERE ${condition}`;
    return this.#sql<[bigint, string, StoredKey, bigint, bigint]>(sql)
      .safeIntegers()
      .all(values)
      .map(([slot, tree, low, part, sum]) => ({ slot: Number(slot), tree, low, part: Number(part), sum: Number(sum) }));
  }

  at(slot: number): SlotEntry | undefined {
    return this.entries('slot = ?', slot)[0];
  }

  partsOf({ tree, low }: BlockName): SlotEntry[] {
    return this.entries('tree = ? AND low = ? ORDER BY part', tree, low);
  }

  /** Where the block that `key` belongs in begins. */
  lowOf(tree: string, key: Key): StoredKey {
    return this.#low('tree = ? AND low <= ? ORDER BY low DESC', tree, key) ?? lowestLike(key);
  }

  /** Where the next block begins. */
  endOf({ tree, low }: BlockName): StoredKey | undefined {
    return this.#low('tree = ? AND low > ? ORDER BY low', tree, low);
  }

  slotCountOf(tree: string): number {
    return (this.#sql<[number]>('SELECT count(*) FROM skerry_blocks WHERE tree = ?').get(tree) as [number])[0];
  }

  put({ slot, tree, low, part, sum }: SlotEntry): void {
    this.#sql('REPLACE INTO skerry_blocks VALUES (?, ?, ?, ?, ?)').run(slot, tree, low, part, sum);
  }

  remove(slot: number): void {
    this.#sql('DELETE FROM skerry_blocks WHERE slot = ?').run(slot);
  }

  /** The connection can do nothing else until the iterator is done. */
  rows(tree: string, low: StoredKey, end: StoredKey | undefined): IterableIterator<StoredRow> {
    return this.#rowsOf(tree).iterate(low, end ?? AFTER_ALL_KEYS);
  }

  rowsIn(block: BlockName): StoredRow[] {
    return this.#rowsOf(block.tree).all(block.low, this.endOf(block) ?? AFTER_ALL_KEYS);
  }

  /** Undefined if the rows no longer give the sum that they should. */
  read(entry: SlotEntry): Buffer | undefined {
    const whole = (bytes?: Buffer) => (bytes && sumOf(bytes) === entry.sum ? bytes : undefined);
    const known = this.#latest.length > 1 && whole(this.#latest[entry.part]);
    if (known) return known;
    this.#writer.length = 0;
    for (const row of this.rowsIn(entry)) this.#writer.add(row);
    this.#latest = slotsOf(entry, this.#writer.bytes());
    return whole(this.#latest[entry.part]);
  }

  #rowsOf(tree: string) {
    return this.#sql<StoredRow>(`SELECT * FROM ${tree} WHERE key >= ? AND key < ? ORDER BY key`).safeIntegers();
  }

  #low(condition: string, ...values: unknown[]): StoredKey | undefined {
    const sql = `SELECT low FROM skerry_blocks WHERE ${condition} LIMIT 1`;
    return this.#sql<[StoredKey]>(sql).safeIntegers().get(values)?.[0];
  }
}
