import type { Database } from 'better-sqlite3';
import { must } from '../../catalog/errors.ts';
import { ColumnCopies } from '../columns/copies.ts';
import type { Disk } from '../host.ts';
import { BaseTable, type NoteChanges } from './base-table.ts';
import type { LogPosition } from './log.ts';
import {
  type Arrangement,
  arrange,
  arrangementsIn,
  keysTable,
  namedOrders,
  ORDERS_SCHEMA,
  ORDERS_TABLE,
  recordOf,
  rowsTable,
  type Seat,
  schemaOf,
  sourceOf,
  viewOf,
} from './orders.ts';
import { PointerTable } from './pointer-table.ts';
import { STORED_FORMS } from './stored-values.ts';
import type { StoreTransaction } from './transaction.ts';
import type { Key, KeyRange, Timestamp, TreeSpec } from './tree.ts';

export interface BaseState {
  /** Nothing that committed after it is in the base, so any snapshot from here on can be read. */
  readonly timestamp: Timestamp;
  /** Replaying the log from here restores every commit that the base lacks. */
  readonly replayFrom: LogPosition;
  /** The latest commit that the store had seen. */
  readonly latestCommit: Timestamp;
}

/** Parity's hold on a base. It must hear of every change to the rows, and it decides whether the base may commit. */
export interface BaseGuard {
  noteChanges(tree: string, keys: readonly Key[]): void;
  noteDrop(tree: string): void;
  checkpoint(state: BaseState, commit: () => Promise<boolean>): Promise<boolean>;
  close(): void;
}

/** The rows that a base still lacks while parity rebuilds it. Whatever reads its tables must ask here first. */
export interface Gaps {
  /** Undefined if the base has all of a range. Otherwise it sends for about `most` blocks from one end of that. */
  fill(tree: string, range: KeyRange, reverse?: boolean, most?: number): StoreTransaction | undefined;
  /** Resolves once there are none, or the store has closed. */
  readonly closed: Promise<void>;
}

const CACHE_KIB = 128 * 1024;

/**
 * A store's SQLite file. Its one connection stays inside a transaction between checkpoints: the log makes changes
 * durable, and a read then pays for no file lock.
 */
export class Base {
  readonly db: Database;
  readonly #tables = new Map<string, BaseTable>();
  /** By tree name. The counts are for costing, and may drift a little across a crash. */
  readonly rowCounts: Map<string, number>;
  /** Set in a cluster, where a seal tells which of two copies that differ is the damaged one. */
  seals = false;
  /** Set in a cluster. Which of the store's copies this is decides the orders that it keeps rows in. */
  seat: (() => Seat) | undefined;
  /** By the name of each tree in it. */
  readonly #arrangements = new Map<string, Arrangement>();
  readonly recovered: BaseState;
  readonly columns: ColumnCopies;
  guard: BaseGuard | undefined;
  gaps: Gaps | undefined;
  readonly #noteChanges: NoteChanges = (tree, keys, rows) => {
    this.columns.noteChanges(tree, keys, rows);
    this.guard?.noteChanges(tree, keys);
  };

  constructor(
    private readonly disk: Disk,
    private readonly fileName: string,
  ) {
    this.db = disk.openDatabase(fileName);
    this.db.exec(`
      PRAGMA journal_mode = WAL;
      PRAGMA synchronous = NORMAL;
      PRAGMA wal_autocheckpoint = 0;
      PRAGMA journal_size_limit = ${64 * 2 ** 20};
      PRAGMA cache_size = -${CACHE_KIB};
      BEGIN;
      CREATE TABLE IF NOT EXISTS skerry_state (
        id INTEGER PRIMARY KEY, timestamp INTEGER, replayFrom INTEGER, latestCommit INTEGER);
      CREATE TABLE IF NOT EXISTS skerry_trees (name TEXT PRIMARY KEY, row_count INTEGER)`);
    this.columns = new ColumnCopies(this.db);
    for (const orders of arrangementsIn(this.db)) for (const { name } of orders) this.#arrangements.set(name, orders);
    const state = this.db.prepare('SELECT * FROM skerry_state').get() as BaseState | undefined;
    this.recovered = state ?? { timestamp: 0, replayFrom: 0, latestCommit: 0 };
    this.rowCounts = new Map(
      this.db.prepare('SELECT name, row_count FROM skerry_trees').raw().all() as [string, number][],
    );
  }

  table(name: string): BaseTable | undefined {
    let table = this.#tables.get(name);
    if (!table && this.rowCounts.has(name)) {
      const orders = this.#arrangements.get(name);
      table =
        orders && this.hasOnlyKeysOf(name)
          ? new PointerTable(this.db, name, this.#noteChanges, sourceOf(orders))
          : new BaseTable(this.db, name, this.#noteChanges, orders && name);
      this.#tables.set(name, table);
    }
    return table;
  }

  /** For writing. */
  tableFor(spec: TreeSpec): BaseTable {
    if (!this.rowCounts.has(spec.name)) this.#create(spec);
    if (this.hasOnlyKeysOf(spec.name)) this.#widenView(spec.name);
    const table = must(this.table(spec.name));
    table.seals = this.seals;
    return table;
  }

  /** How this copy keeps a tree and its fellow orders, or will. Undefined if it has the rows in each. */
  arrangementFor(spec: TreeSpec): Arrangement | undefined {
    const [seat, named] = [spec.orders && this.seat?.(), namedOrders(spec)];
    if (named.some(({ name }) => this.rowCounts.has(name))) return this.#arrangements.get(spec.name);
    return seat && seat.copies > 1 ? arrange(named, seat) : undefined;
  }

  /** Whether the tree's rows are stored in another order here. */
  hasOnlyKeysOf(tree: string): boolean {
    return this.#arrangements.get(tree)?.some(({ name, isWhole }) => name === tree && !isWhole) ?? false;
  }

  /** Whether this is the copy that has the tree's rows in its order, where others have them in another. */
  keepsOrderOf(tree: string): boolean {
    return this.#arrangements.has(tree) && !this.hasOnlyKeysOf(tree);
  }

  /** A fragment's orders go together. */
  drop(tree: string): void {
    if (!this.rowCounts.has(tree)) return;
    const orders = this.#arrangements.get(tree);
    if (orders) this.db.prepare(`DELETE FROM ${ORDERS_TABLE} WHERE first = ?`).run(recordOf(orders)[0]);
    for (const { name, isWhole } of orders ?? [{ name: tree, isWhole: true }]) {
      this.rowCounts.delete(name);
      this.#tables.delete(name);
      this.#arrangements.delete(name);
      this.columns.forget(name);
      this.guard?.noteDrop(name);
      this.db.exec(isWhole ? `DROP TABLE ${name}` : `DROP VIEW ${name}; DROP TABLE ${keysTable(name)}`);
      this.db.prepare('DELETE FROM skerry_trees WHERE name = ?').run(name);
    }
  }

  bytesOf(tree: string): number {
    const name = this.hasOnlyKeysOf(tree) ? keysTable(tree) : tree;
    const size = this.db.prepare('SELECT pgsize FROM dbstat WHERE name = ? AND aggregate = 1').pluck().get(name);
    return Number(size ?? 0);
  }

  /** Resolves to true once all changes so far are durable. Nothing may change the base until then. */
  checkpoint(state: BaseState): Promise<boolean> {
    return this.guard?.checkpoint(state, () => this.commit(state)) ?? this.commit(state);
  }

  /** Without a state, or with a guard, changes since the last checkpoint are dropped, and the log restores them. */
  close(state?: BaseState): void {
    if (state && !this.guard) this.#commit(state);
    this.guard?.close();
    this.db.close();
  }

  /** A checkpoint that does not ask the guard. */
  async commit(state: BaseState): Promise<boolean> {
    this.#commit(state);
    this.db.exec('BEGIN');
    const complete = await this.disk.checkpoint(this.fileName);
    // A transaction that begins after a whole checkpoint lets SQLite reuse its write-ahead file from the start.
    this.db.exec('COMMIT; BEGIN');
    return complete;
  }

  #create(spec: TreeSpec): void {
    const declared = spec.columns.map((storage) => STORED_FORMS[storage].declared);
    const orders = this.arrangementFor(spec);
    this.db.exec(orders ? [ORDERS_SCHEMA, ...schemaOf(orders, declared)].join(';') : rowsTable(spec, declared));
    if (orders) this.db.prepare(`INSERT INTO ${ORDERS_TABLE} VALUES (?, ?)`).run(recordOf(orders));
    for (const { name } of orders ?? [spec]) {
      if (orders) this.#arrangements.set(name, orders);
      this.rowCounts.set(name, 0);
      this.table(name);
    }
  }

  /** Gives a view the columns that its rows have gained. */
  #widenView(name: string): void {
    const source = sourceOf(must(this.#arrangements.get(name))).name;
    const { width } = must(this.table(source));
    if (must(this.table(name)).width >= width) return;
    this.db.exec(`DROP VIEW ${name}; ${viewOf(name, source, width)}`);
    this.#tables.delete(name);
  }

  #commit({ timestamp, replayFrom, latestCommit }: BaseState): void {
    this.db.prepare('REPLACE INTO skerry_state VALUES (1, ?, ?, ?)').run(timestamp, replayFrom, latestCommit);
    const saveCount = this.db.prepare('REPLACE INTO skerry_trees VALUES (?, ?)');
    for (const name of this.#tables.keys()) saveCount.run(name, this.rowCounts.get(name));
    this.columns.save();
    this.db.exec('COMMIT');
  }
}
