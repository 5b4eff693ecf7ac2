import type { Database, Statement } from 'better-sqlite3';
import { must } from '../../catalog/errors.ts';
import type { Row, StorageClass, Value } from '../../catalog/types/type.ts';
import { BatchGauge } from '../footprint.ts';
import { sealOf, WIDTH_MASK } from './checksum.ts';
import { ColumnReader, type Condition, type StoredColumn, selectOf } from './column-reader.ts';
import { formDeclaredAs, STORED_FORMS, type StoredForm, toStored } from './stored-values.ts';
import type { ColumnFilter, Key, KeyRange, Projection, TreeSpec } from './tree.ts';

const WIDTH: StoredForm = { ...STORED_FORMS.integer, select: (column) => `${column} & ${WIDTH_MASK}` };
const NO_COLUMNS: Projection = { columns: [] };
const MAX_BOUND_VALUES = 2000;
const MAX_CACHED_STATEMENTS = 200;

/** Told of every row before it is written. Without `rows`, the keys are deleted. */
export type NoteChanges = (tree: string, keys: readonly Key[], rows?: readonly Row[]) => void;

/** How to read one projection. Each reads its columns, and then `width` if it has missing values. */
interface Reader {
  byKey(key: Key): Value[] | undefined;
  readonly plain: ColumnReader;
  /** With the key after the rest. */
  readonly keyed: ColumnReader;
}

/** By a range's low and high ends, each absent, closed or open. Maps find these faster than text that is built afresh. */
const RANGE_CONDITIONS = ['true', 'key >= ?', 'key > ?'].map((low) =>
  ['', ' AND key <= ?', ' AND key < ?'].map((high) => `WHERE ${low}${high}`),
);

function fillMissing(row: Value[], width: Value | undefined, { columns, missing }: Projection): void {
  for (const [i, position] of columns.entries())
    if (position >= (width as number)) row[i] = missing?.[position] ?? null;
}

/**
 * One tree's rows as of the base's timestamp, in the SQLite table `(key, width, c0, c1, ...)`. `width` holds the
 * number of columns that the row was written with, and any seal. Every statement here touches a bounded number of rows.
 */
export class BaseTable {
  /** Whether rows are written with a seal. */
  seals = false;
  readonly #statements = new Map<string, Statement>();
  /** Forwards and backwards, by condition. */
  readonly #keyFinders = [new Map<string, Statement>(), new Map<string, Statement>()];
  #readers = new WeakMap<Projection, Reader>();
  readonly #forms: StoredForm[];
  readonly #key: StoredForm;
  readonly #keysIn: string;
  /** A row that is read and copied in other orders has a seal that leaves its key out. */
  readonly #sealedFrom: number;
  /** No key is above it, so rows that arrive in key order need no lookup. */
  #highest: Key | undefined;

  constructor(
    private readonly db: Database,
    /** Made by Skerry from numbers, never by a user. */
    readonly name: string,
    protected readonly noteChanges: NoteChanges,
    /** Given for one of several orders: the table that has its keys. */
    keysIn?: string,
  ) {
    this.#keysIn = keysIn ?? name;
    this.#sealedFrom = keysIn === undefined ? 0 : 1;
    const [key, , ...columns] = db.prepare('SELECT type FROM pragma_table_info(?)').pluck().all(name) as string[];
    this.#key = key === 'INTEGER' ? STORED_FORMS.bigint : STORED_FORMS.text;
    this.#forms = columns.map(formDeclaredAs);
    this.findHighest();
  }

  /** Must follow any rows that were added other than by `put`. */
  findHighest(): void {
    this.#highest = this.keyAt({}, 0, true);
  }

  /** How many columns its rows may have. */
  get width(): number {
    return this.#forms.length;
  }

  has(key: Key): boolean {
    return this.get(key, NO_COLUMNS) !== undefined;
  }

  get(key: Key, projection: Projection): Value[] | undefined {
    return this.#mayHave(key) ? this.#reader(projection).byKey(key) : undefined;
  }

  /** The key `offset` rows into the range. */
  keyAt(range: KeyRange, offset: number, reverse: boolean): Key | undefined {
    const [where, bound] = this.#where(range, []);
    const known = this.#keyFinders[Number(reverse)] as Map<string, Statement>;
    let statement = known.get(where);
    if (!statement) {
      const order = reverse ? 'ORDER BY key DESC' : 'ORDER BY key';
      statement = this.#prepare(`SELECT ${this.#keySql} FROM ${this.#keysIn} ${where} ${order} LIMIT 1 OFFSET ?`);
      known.set(where, statement);
    }
    const found = statement.get(...bound, offset) as [unknown] | undefined;
    return found && this.#decodeKey(found[0]);
  }

  count(range: KeyRange): number {
    const [where, bound] = this.#where(range, []);
    return Number((this.#prepare(`SELECT count(*) FROM ${this.#keysIn} ${where}`).get(bound) as [unknown])[0]);
  }

  /**
   * All rows in a range, which the caller has bounded. With `keys`, each row's key is added to it. Undefined if they
   * are too wide to read together: the caller then asks for fewer.
   */
  read(
    range: KeyRange,
    projection: Projection,
    filters: readonly ColumnFilter[],
    reverse: boolean,
    keys?: Key[],
  ): Value[][] | undefined {
    const reader = this.#reader(projection);
    const usable = filters.filter(
      ({ column }) => this.#forms[column]?.comparable && projection.missing?.[column] === undefined,
    );
    const columns = (keys ? reader.keyed : reader.plain).read(this.#where(range, usable));
    if (!columns) return undefined;
    if (reverse) for (const column of columns) column.reverse();
    if (keys) for (const key of columns.at(-1) as Key[]) keys.push(key);
    const width = projection.columns.length;
    const blank: Value[] = projection.columns.map(() => null);
    const rows: Value[][] = [];
    for (let i = 0, count = (columns[0] as Value[]).length; i < count; i++) {
      const row = blank.slice();
      for (let position = 0; position < width; position++) row[position] = (columns[position] as Value[])[i] as Value;
      if (projection.missing) fillMissing(row, columns[width]?.[i], projection);
      rows.push(row);
    }
    return rows;
  }

  /** The storage class of each column. */
  get classes(): StorageClass[] {
    const classes = Object.keys(STORED_FORMS) as StorageClass[];
    return this.#forms.flatMap((form) => classes.filter((storage) => STORED_FORMS[storage] === form));
  }

  /** A row as it was written, with no more columns than it had then. */
  wholeRow(key: Key): Row | undefined {
    const [, [width] = [], ...columns] = must(this.readColumns({ low: key, high: key })).columns;
    return width === undefined ? undefined : columns.slice(0, width as number).map(([value = null]) => value);
  }

  /** Like `read`, but gives the keys, the widths and then each column. */
  readColumns(range: KeyRange): { columns: Value[][]; bytes: number } | undefined {
    const stored = this.#forms.map((form, i): StoredColumn => [`c${i}`, form]);
    const reader = this.#columnReader([['key', this.#key], ['width', WIDTH], ...stored]);
    const columns = reader.read(this.#where(range, []));
    return columns && { columns, bytes: reader.bytes };
  }

  put(spec: TreeSpec, keys: readonly Key[], rows: readonly Row[]): void {
    this.noteChanges(this.name, keys, rows);
    for (const row of rows) if (row.length > this.#forms.length) this.#widen(spec, row.length);
    const forms = this.#forms;
    // Few distinct group sizes keep the number of prepared statements small.
    const fullGroup = Math.max(1, Math.min(32, Math.floor(MAX_BOUND_VALUES / (forms.length + 2))));
    const tuple = `(?, ?${', ?'.repeat(forms.length)})`;
    const insert = (count: number) => this.#prepare(`REPLACE INTO ${this.name} VALUES ${Array(count).fill(tuple)}`);
    const [many, one] = [insert(fullGroup), insert(1)];
    for (let next = 0; next < rows.length; ) {
      const count = rows.length - next >= fullGroup ? fullGroup : 1;
      const bound: unknown[] = [];
      for (const end = next + count; next < end; next++) {
        const key = keys[next] as Key;
        const row = rows[next] as Row;
        if (this.#highest === undefined || key > this.#highest) this.#highest = key;
        bound.push(key, row.length);
        for (let i = 0; i < forms.length; i++) bound.push(toStored(forms[i] as StoredForm, row[i] ?? null));
        if (!this.seals) continue;
        const start = bound.length - forms.length - 2;
        bound[start + 1] =
          row.length + (WIDTH_MASK + 1) * sealOf(bound, start + this.#sealedFrom, start + 2 + row.length);
      }
      (count === 1 ? one : many).run(...bound);
    }
  }

  /** The keys of the damaged rows among those that follow `after`. `last` is where to go on, if there may be more. */
  brokenSeals(after: Key | undefined): { keys: Key[]; last?: Key } {
    const [where, bound] = this.#where({ low: after, lowOpen: true }, []);
    const values = this.#forms.map(({ select }, i) => select?.(`c${i}`) ?? `c${i}`);
    const sql = `SELECT ${[this.#keySql, 'width', ...values]} FROM ${this.name} ${where} ORDER BY key`;
    const keys: Key[] = [];
    const gauge = new BatchGauge();
    for (const row of this.#prepare(sql).iterate(bound) as Iterable<[unknown, number, ...unknown[]]>) {
      const seal = Math.floor(row[1] / (WIDTH_MASK + 1));
      row[1] &= WIDTH_MASK;
      if (seal !== 0 && seal !== sealOf(row, this.#sealedFrom, 2 + row[1])) keys.push(this.#decodeKey(row[0]));
      if (gauge.isFilledBy(row)) return { keys, last: this.#decodeKey(row[0]) };
    }
    return { keys };
  }

  remove(keys: readonly Key[]): void {
    this.noteChanges(this.name, keys);
    const statement = this.#prepare(`DELETE FROM ${this.#keysIn} WHERE key = ?`);
    for (const key of keys) statement.run(key);
  }

  #mayHave(key: Key): boolean {
    return this.#highest !== undefined && key <= this.#highest;
  }

  get #keySql(): string {
    return this.#key.select?.('key') ?? 'key';
  }

  #decodeKey(stored: unknown): Key {
    return (this.#key.decode?.(stored) ?? stored) as Key;
  }

  #widen(spec: TreeSpec, width: number): void {
    for (const storage of spec.columns.slice(this.#forms.length, width)) {
      this.db.exec(`ALTER TABLE ${this.name} ADD COLUMN c${this.#forms.length} ${STORED_FORMS[storage].declared}`);
      this.#forms.push(STORED_FORMS[storage]);
    }
    this.#readers = new WeakMap();
  }

  #where({ low, lowOpen, high, highOpen }: KeyRange, filters: readonly ColumnFilter[]): Condition {
    const ends = RANGE_CONDITIONS[low === undefined ? 0 : lowOpen ? 2 : 1] as string[];
    let sql = ends[high === undefined ? 0 : highOpen ? 2 : 1] as string;
    const bound: unknown[] = low === undefined ? [] : [low];
    if (high !== undefined) bound.push(high);
    for (const { column, comparison, value } of filters) {
      sql += ` AND c${column} ${comparison} ?`;
      bound.push(toStored(this.#forms[column] as StoredForm, value));
    }
    return [sql, bound];
  }

  #reader(projection: Projection): Reader {
    let reader = this.#readers.get(projection);
    if (!reader) {
      reader = this.#buildReader(projection);
      this.#readers.set(projection, reader);
    }
    return reader;
  }

  #buildReader(projection: Projection): Reader {
    const columns = projection.columns.map((position): StoredColumn => [`c${position}`, this.#forms[position]]);
    const readsWidth = projection.missing !== undefined || columns.length === 0;
    if (readsWidth) columns.push(['width', WIDTH]);
    const decoders = columns.flatMap(([, form], i) => (form?.decode ? [{ i, decode: form.decode }] : []));
    let statement: Statement | undefined;
    return {
      plain: this.#columnReader(columns),
      keyed: this.#columnReader([...columns, ['key', this.#key]]),
      byKey: (key) => {
        statement ??= this.#prepare(`SELECT ${columns.map(selectOf)} FROM ${this.name} WHERE key = ?`);
        const row = statement.get(key) as Value[] | undefined;
        if (!row) return undefined;
        for (const { i, decode } of decoders) if (row[i] !== null) row[i] = decode(row[i]);
        if (readsWidth) fillMissing(row, row.pop(), projection);
        return row;
      },
    };
  }

  #columnReader(columns: readonly StoredColumn[]): ColumnReader {
    return new ColumnReader(this.name, columns, (sql) => this.#prepare(sql));
  }

  #prepare(sql: string): Statement {
    let statement = this.#statements.get(sql);
    if (!statement) {
      if (this.#statements.size >= MAX_CACHED_STATEMENTS) this.#statements.clear();
      statement = this.db.prepare(sql);
      this.#statements.set(sql, statement.reader ? statement.raw() : statement);
    }
    return statement;
  }
}
