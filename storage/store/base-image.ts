// A store's base as plain data, for making another copy of it while it is in use.

import type { Database, Statement } from 'better-sqlite3';
import { quoteName } from '../../catalog/schema/quote.ts';
import type { Disk } from '../host.ts';
import type { LogPosition } from './log.ts';

export type ImagePart = Readonly<{ schema: string }> | Readonly<{ table: string; rows: readonly unknown[][] }>;

const PART_BYTES = 256 * 1024;

export const storeFolder = (store: string): string => `stores/${store}`;
export const baseFile = (store: string): string => `${storeFolder(store)}/base.sqlite`;

/** The base as of its last checkpoint. A second connection sees only that, whatever the store does meanwhile. */
export class BaseImage {
  /** The log from here on holds all that the image lacks. */
  readonly replayFrom: LogPosition = 0;
  readonly #db: Database;
  readonly #objects: { type: string; name: string; sql: string }[];

  constructor(disk: Disk, store: string) {
    this.#db = disk.openDatabase(baseFile(store));
    this.#db.exec('BEGIN');
    this.#objects = this.#db
      .prepare<[], { type: string; name: string; sql: string }>(
        "SELECT type, name, sql FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*' ORDER BY rowid",
      )
      .all();
    if (this.#objects.length > 0)
      this.replayFrom = Number(this.#db.prepare('SELECT replayFrom FROM skerry_state').pluck().get());
  }

  *parts(): Generator<ImagePart> {
    for (const { type, name: table, sql } of this.#objects) {
      yield { schema: sql };
      if (type !== 'table') continue;
      const select = this.#db.prepare<[], unknown[]>(`SELECT * FROM ${quoteName(table)}`);
      let rows: unknown[][] = [];
      let bytes = 0;
      for (const row of select.raw().safeIntegers().iterate()) {
        rows.push(row);
        for (const value of row) bytes += 8 + ((value as string | Buffer | null)?.length ?? 0);
        if (bytes < PART_BYTES) continue;
        yield { table, rows };
        [rows, bytes] = [[], 0];
      }
      if (rows.length > 0) yield { table, rows };
    }
  }

  close(): void {
    this.#db.close();
  }
}

/** Builds a base from an image's parts, in a folder that is empty. */
export class BaseLoader {
  readonly #db: Database;
  #insert: { table: string; statement: Statement } | undefined;

  constructor(
    private readonly disk: Disk,
    private readonly store: string,
  ) {
    this.#db = disk.openDatabase(baseFile(store));
    this.#db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL');
  }

  add(part: ImagePart): void {
    if ('schema' in part) return void this.#db.exec(part.schema);
    const { table, rows } = part;
    if (this.#insert?.table !== table) {
      const sql = `INSERT INTO ${quoteName(table)} VALUES (${rows[0]?.map(() => '?')})`;
      this.#insert = { table, statement: this.#db.prepare(sql) };
    }
    const { statement } = this.#insert;
    this.#db.transaction(() => {
      for (const row of rows) statement.run(row);
    })();
  }

  /** Resolves once the base is durable. */
  async finish(): Promise<void> {
    await this.disk.checkpoint(baseFile(this.store)).finally(() => this.close());
  }

  close(): void {
    this.#db.close();
  }
}
