// A store's base as plain data, for making another copy of it while it is in use.

import type { Database, Statement } from 'better-sqlite3';
import { quoteName } from '../../catalog/schema/quote.ts';
import type { Value } from '../../catalog/types/type.ts';
import type { Disk } from '../host.ts';
import { selectOf } from './column-reader.ts';
import type { LogPosition } from './log.ts';
import {
  type Arrangement,
  arrange,
  arrangementsIn,
  keyMaker,
  keysTable,
  ORDERS_TABLE,
  recordOf,
  type Seat,
  schemaOf,
  sourceOf,
} from './orders.ts';
import { formDeclaredAs } from './stored-values.ts';

export type ImagePart = Readonly<{ schema: string }> | Readonly<{ table: string; rows: readonly unknown[][] }>;

const PART_BYTES = 256 * 1024;

export const storeFolder = (store: string): string => `stores/${store}`;
export const baseFile = (store: string): string => `${storeFolder(store)}/base.sqlite`;

function* partsOf(table: string, all: Iterable<unknown[]>): Generator<ImagePart> {
  let rows: unknown[][] = [];
  let bytes = 0;
  for (const row of all) {
    rows.push(row);
    for (const value of row) bytes += 8 + ((value as string | Buffer | null)?.length ?? 0);
    if (bytes < PART_BYTES) continue;
    yield { table, rows };
    [rows, bytes] = [[], 0];
  }
  if (rows.length > 0) yield { table, rows };
}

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

  /** For the copy in `seat`, which has its rows in its own orders. */
  *parts(seat: Seat): Generator<ImagePart> {
    const arrangements = arrangementsIn(this.#db);
    const arranged = new Set(arrangements.flat().flatMap(({ name }) => [name, keysTable(name)]));
    for (const { type, name, sql } of this.#objects) {
      if (arranged.has(name)) continue;
      yield { schema: sql };
      if (type === 'table' && name !== ORDERS_TABLE) yield* this.#rowsOf(name);
    }
    for (const orders of arrangements) yield* this.#rearranged(arrange(orders, seat));
  }

  #rowsOf(table: string, padding = 0): Generator<ImagePart> {
    const select = this.#db.prepare<[], unknown[]>(`SELECT *${', NULL'.repeat(padding)} FROM ${quoteName(table)}`);
    return partsOf(table, select.raw().safeIntegers().iterate());
  }

  /** A commit that had reached only some of the orders may leave them at odds, but the log has it and sets that right. */
  *#rearranged(orders: Arrangement): Generator<ImagePart> {
    const types = this.#db.prepare<[string], string>('SELECT type FROM pragma_table_info(?) WHERE cid > 1').pluck();
    const declared = orders.map(({ name }) => types.all(name)).reduce((a, b) => (b.length > a.length ? b : a));
    for (const schema of schemaOf(orders, declared)) yield { schema };
    yield { table: ORDERS_TABLE, rows: [recordOf(orders)] };
    for (const { name, isWhole } of orders) {
      if (isWhole) yield* this.#rowsOf(name, declared.length - types.all(name).length);
      else yield* partsOf(keysTable(name), this.#places(name, orders, declared));
    }
  }

  /** Each key of a tree, with that of its row in the order that holds the rows. */
  *#places(tree: string, orders: Arrangement, declared: readonly string[]): Generator<unknown[]> {
    const source = sourceOf(orders);
    const placeOf = keyMaker({ ...source, columns: [...source.columns.keys()] });
    const forms = source.columns.map((position) => formDeclaredAs(declared[position] as string));
    const columns = forms.map((form, i) => selectOf([`c${source.columns[i]}`, form]));
    // As text, so that a large integer stays exact.
    const select = this.#db.prepare<[], unknown[]>(`SELECT CAST(key AS TEXT), ${columns} FROM ${tree}`);
    for (const [key, ...stored] of select.raw().iterate())
      yield [
        key,
        placeOf(stored.map((value, i) => (value === null ? null : (forms[i]?.decode?.(value) ?? value)) as Value)),
      ];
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
