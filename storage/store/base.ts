import type { Database } from 'better-sqlite3';
import { ColumnCopies } from '../columns/copies.ts';
import type { Disk } from '../host.ts';
import { BaseTable, type NoteChanges } from './base-table.ts';
import type { LogPosition } from './log.ts';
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
    const state = this.db.prepare('SELECT * FROM skerry_state').get() as BaseState | undefined;
    this.recovered = state ?? { timestamp: 0, replayFrom: 0, latestCommit: 0 };
    this.rowCounts = new Map(
      this.db.prepare('SELECT name, row_count FROM skerry_trees').raw().all() as [string, number][],
    );
  }

  table(name: string): BaseTable | undefined {
    let table = this.#tables.get(name);
    if (!table && this.rowCounts.has(name)) {
      table = new BaseTable(this.db, name, this.#noteChanges);
      this.#tables.set(name, table);
    }
    return table;
  }

  tableFor(spec: TreeSpec): BaseTable {
    let table = this.table(spec.name);
    if (!table) {
      table = BaseTable.create(this.db, spec, this.#noteChanges);
      this.#tables.set(spec.name, table);
      this.rowCounts.set(spec.name, 0);
    }
    table.seals = this.seals;
    return table;
  }

  drop(name: string): void {
    if (!this.rowCounts.delete(name)) return;
    this.#tables.delete(name);
    this.columns.forget(name);
    this.guard?.noteDrop(name);
    this.db.exec(`DROP TABLE ${name}`);
    this.db.prepare('DELETE FROM skerry_trees WHERE name = ?').run(name);
  }

  bytesOf(name: string): number {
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

  #commit({ timestamp, replayFrom, latestCommit }: BaseState): void {
    this.db.prepare('REPLACE INTO skerry_state VALUES (1, ?, ?, ?)').run(timestamp, replayFrom, latestCommit);
    const saveCount = this.db.prepare('REPLACE INTO skerry_trees VALUES (?, ?)');
    for (const name of this.#tables.keys()) saveCount.run(name, this.rowCounts.get(name));
    this.columns.save();
    this.db.exec('COMMIT');
  }
}
