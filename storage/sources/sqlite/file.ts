// Open SQLite files, in a worker process. Only a few stay open, however many are attached.

import fs from 'node:fs';
import Database from 'better-sqlite3';
import { quoteName } from '../../../catalog/schema/quote.ts';
import { Unavailable } from '../unavailable.ts';
import { readShape, type TableShape } from './shape.ts';
import type { Stored } from './values.ts';

export const MAX_OPEN_FILES = 64;
/** Once checked reads of an unchanged file have taken this long, one pass to prove a column clean repays itself. */
const WORTH_PROVING_MS = 50;

const REASONS: readonly (readonly [code: RegExp, reason: string])[] = [
  [/ENOENT|ENOTDIR/, 'it does not exist'],
  [/NOTADB/, 'it is not a SQLite database'],
  [/CORRUPT/, 'it is corrupt'],
  [/BUSY|LOCKED|PROTOCOL/, 'another program has it locked'],
  [/READONLY_(ROLLBACK|RECOVERY)/, 'a program that wrote it crashed, and must open it again to recover'],
  [/CANTOPEN|EACCES|PERM|AUTH|READONLY_(CANT|DIR)/, 'it cannot be opened'],
  [/IOERR|EIO/, 'the disk failed'],
];

/** Turns a failure of the file as a whole into `Unavailable`, and leaves other errors alone. */
export function blameFile(path: string, error: unknown): unknown {
  const code = (error as { code?: unknown }).code;
  const reason = typeof code === 'string' ? REASONS.find(([pattern]) => pattern.test(code))?.[1] : undefined;
  return reason ? new Unavailable(path, reason) : error;
}

const stampOf = ({ ino, size, mtimeMs }: fs.Stats): string => `${ino}:${size}:${mtimeMs}`;

const probeFor = (table: string, condition: string): string =>
  `SELECT 1 FROM ${quoteName(table)} WHERE ${condition} LIMIT 1`;

let states = 0;

export class SqliteFile {
  /** Changes whenever the file may have. */
  mark = '';
  readonly db: Database.Database;
  /** Serves `skerry_read` for the statement that is stepping. */
  convert: ((slot: bigint, stored: Stored) => Stored | null) | undefined;
  /** Cursors and transactions that hold its snapshot. */
  users = 0;
  busyMs = 0;
  /** When `stats` were taken. */
  readonly statedAt = Date.now();
  #last: Database.Statement<[unknown], (Stored | null)[]> | undefined;
  #version: unknown;
  #shapes = new Map<string, TableShape | undefined>();
  #facts = new Map<string, boolean>();

  constructor(
    readonly path: string,
    public stats: fs.Stats,
    public timeoutMs: number,
    readonly mode: 'read' | 'write' | 'immutable' | 'image',
    image?: Buffer,
  ) {
    const name = mode === 'immutable' ? `file:${encodeURIComponent(path)}?immutable=1` : path;
    this.db = new Database(image ?? name, { readonly: mode !== 'write', fileMustExist: true, timeout: timeoutMs });
    this.db.function('skerry_read', { safeIntegers: true, directOnly: true }, (slot, stored) =>
      this.convert?.(slot as bigint, stored as Stored),
    );
  }

  /** For rows as arrays. The last statement is kept, since the next is often the same. */
  prepare(sql: string): Database.Statement<[unknown], (Stored | null)[]> {
    if (this.#last?.source !== sql || this.#last.busy)
      this.#last = this.db.prepare<[unknown], (Stored | null)[]>(sql).raw().safeIntegers();
    return this.#last;
  }

  /** Takes a snapshot, or shares the one that is held. */
  acquire(): void {
    if (this.users++ > 0) return;
    this.db.exec(this.mode === 'write' ? 'BEGIN IMMEDIATE' : 'BEGIN');
    const version = this.db.pragma('data_version', { simple: true });
    if (version !== this.#version) this.forget();
    this.#version = version;
  }

  release(): void {
    if (--this.users === 0 && this.db.inTransaction) this.db.exec('ROLLBACK');
  }

  forget(): void {
    this.mark = `${++states}`;
    this.#last = undefined;
    this.#shapes = new Map();
    this.#facts = new Map();
    this.busyMs = 0;
  }

  /** A file that was read without locks is only good if nothing wrote to it meanwhile. */
  checkUnchanged(): void {
    if (this.mode !== 'immutable') return;
    if (stampOf(fs.statSync(this.path)) !== stampOf(this.stats) || fs.existsSync(`${this.path}-wal`))
      throw new Unavailable(this.path, 'it changed while it was being read');
  }

  shapeOf(table: string): TableShape | undefined {
    if (!this.#shapes.has(table)) this.#shapes.set(table, readShape(this.db, table));
    return this.#shapes.get(table);
  }

  noneMatch(table: string, condition: string): boolean {
    const sql = probeFor(table, condition);
    const known = this.#facts.get(sql) ?? !this.db.prepare(sql).get();
    this.#facts.set(sql, known);
    return known;
  }

  knownNoneMatch(table: string, condition: string): boolean {
    const isWorthProving = this.busyMs > WORTH_PROVING_MS && this.shapeOf(table)?.kind === 'table';
    return this.#facts.get(probeFor(table, condition)) ?? (isWorthProving && this.noneMatch(table, condition));
  }

  /** For when a statement has shown it. */
  noteNoneMatch(table: string, condition: string): void {
    if (this.shapeOf(table)?.kind === 'table') this.#facts.set(probeFor(table, condition), true);
  }

  /** A condition that picks one of so many ranges of rowids. A table without them is all in the first part. */
  partOf(table: string, [index, count]: readonly [number, number]): string {
    const shape = this.shapeOf(table);
    if (shape?.kind !== 'table' || !shape.rowid) return index === 0 ? '1' : '0';
    const end = (which: string) =>
      this.db
        .prepare<[], bigint | null>(`SELECT ${which}(${shape.rowid}) FROM ${quoteName(table)}`)
        .pluck()
        .safeIntegers()
        .get() ?? 0n;
    const [low, high] = [end('min'), end('max')];
    const at = (i: number) => low + ((high - low) * BigInt(i)) / BigInt(count);
    const limits = [
      index > 0 && `${shape.rowid} >= ${at(index)}`,
      index < count - 1 && `${shape.rowid} < ${at(index + 1)}`,
    ];
    return limits.filter(Boolean).join(' AND ') || '1';
  }
}

export class OpenFiles {
  /** The least recently used comes first. */
  readonly #files = new Map<string, SqliteFile>();
  /** Those that were locked when last tried. They get no second wait. */
  readonly #locked = new Set<string>();

  /** Gives the file at a snapshot. The caller must `leave` it. `patient` waits for a lock even so. */
  enter(path: string, timeoutMs: number, patient: boolean, mode: 'read' | 'write' = 'read'): SqliteFile {
    const held = this.#files.get(path);
    if (held && held.users > 0 && (mode === 'read' || held.mode === 'write')) {
      held.acquire();
      return held;
    }
    try {
      const file = this.#snapshot(path, !patient && this.#locked.has(path) ? 0 : timeoutMs, mode);
      this.#locked.delete(path);
      return file;
    } catch (error) {
      if (!patient && /BUSY/.test((error as { code?: string }).code ?? '')) this.#locked.add(path);
      throw blameFile(path, error);
    }
  }

  leave(file: SqliteFile, keepOpen: boolean): void {
    if (file.users === 1 && (!keepOpen || file.mode !== 'read' || this.#files.get(file.path) !== file))
      this.#close(file);
    else file.release();
  }

  closeUnused(keep = 0): void {
    for (const file of this.#files.values()) if (this.#files.size > keep && file.users === 0) this.#close(file);
  }

  #close(file: SqliteFile): void {
    if (this.#files.get(file.path) === file) this.#files.delete(file.path);
    file.db.close();
  }

  #snapshot(path: string, timeoutMs: number, mode: SqliteFile['mode']): SqliteFile {
    const stats = fs.statSync(path);
    if (!stats.isFile()) throw new Unavailable(path, 'it is not a SQLite database');
    let file = this.#files.get(path);
    this.#files.delete(path);
    // A file that was copied over in place can keep its change counter, so any change at all opens it anew.
    if (file && (file.mode !== mode || stampOf(file.stats) !== stampOf(stats))) {
      if (file.users === 0) file.db.close();
      file = undefined;
    }
    if (this.#files.size >= MAX_OPEN_FILES) this.closeUnused(MAX_OPEN_FILES - 1);
    if (file && file.timeoutMs !== timeoutMs) file.db.pragma(`busy_timeout = ${timeoutMs}`);
    if (file) file.timeoutMs = timeoutMs;
    file ??= new SqliteFile(path, stats, timeoutMs, mode);
    try {
      file.acquire();
    } catch (error) {
      file.db.close();
      // SQLite cannot read a WAL file in a read-only folder, unless it is told that no one is writing.
      const needsFolder = /CANTOPEN|READONLY_DIR/.test((error as { code?: string }).code ?? '');
      if (mode === 'read' && needsFolder && !fs.existsSync(`${path}-wal`)) return this.#snapshot(path, 0, 'immutable');
      throw error;
    }
    this.#files.set(path, file);
    return file;
  }
}
