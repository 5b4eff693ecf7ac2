// Runs a query over files, one after another, in a worker process.

import { isUtf8 } from 'node:buffer';
import Database from 'better-sqlite3';
import { SqlError, SqlState } from '../../../catalog/errors.ts';
import { quoteIdentifier, quoteName } from '../../../catalog/schema/quote.ts';
import { describeType, type Row, type Value } from '../../../catalog/types/type.ts';
import { type ColumnTerm, type SourceQuery, someTerm, type Term, tablesOf } from '../query.ts';
import { isText, NEUTRAL } from '../types.ts';
import { Unavailable } from '../unavailable.ts';
import type { FileFacts } from './column-sql.ts';
import { blameFile, MAX_OPEN_FILES, type OpenFiles, type SqliteFile } from './file.ts';
import { fromWorking, Inexact, toWorking } from './forms.ts';
import type { Images } from './images.ts';
import type { FileRef, ScanReply, ScanRequest } from './protocol.ts';
import { fold, identityOf, ROWID_NAMES } from './shape.ts';
import { SqliteStatement } from './statement.ts';
import { type Reader, readerFor, type Stored, showStored } from './values.ts';

const BATCH_ROWS = 2048;
const BATCH_BYTES = 4 << 20;
/** Below this, asking a file about its indexes costs more than reading it. */
const SMALL_FILE_BYTES = 256 << 10;
/** A file's groups are held back until all are known to be exact. With more than this, the engine groups. */
const MAX_GROUPS = 100_000;

type Cells = (Stored | null)[];

class Misfit extends Error {
  constructor(
    readonly term: ColumnTerm,
    readonly stored: Stored,
    /** Finds the row, where the value itself cannot. */
    readonly condition?: string,
  ) {
    super();
  }
}

/** If so, and no value needed converting, the column is clean. */
function isReadInEveryRow({ from, where, select, groups }: SourceQuery, column: ColumnTerm): boolean {
  const isIt = (term: Term) => term.op === 'column' && term.column === column.column;
  // Only the ends of an index may be read for a minimum or maximum.
  const isAddedUp = (term: Term) => (term.op === 'sum' || term.op === 'count') && term.args.some(isIt);
  return !('join' in from) && where.length === 0 && (select.slice(0, groups).some(isIt) || select.some(isAddedUp));
}

export class Scan {
  readonly #query: SourceQuery;
  readonly #readers = new Map<ColumnTerm['column'], Reader>();
  readonly #batches: Generator<void, void, void>;
  readonly #decoders: ((stored: Stored, file: SqliteFile) => Value)[];
  #generic: SqliteStatement | undefined;
  #rows: Row[] = [];
  #bytes = 0;
  #inexact: FileRef[] = [];
  #provenUtf8 = new Set<ColumnTerm>();

  constructor(
    private readonly files: OpenFiles,
    private readonly images: Images,
    private readonly request: ScanRequest,
  ) {
    this.#query = request.query;
    this.#decoders = request.query.select.map((term) => this.#decoderFor(term));
    this.#batches = this.#readAll();
  }

  next(): ScanReply {
    const { done = false } = this.#batches.next();
    const reply = { rows: this.#rows, inexact: this.#inexact, done };
    [this.#rows, this.#inexact, this.#bytes] = [[], [], 0];
    return reply;
  }

  close(): void {
    this.#batches.return();
  }

  *#readAll(): Generator<void, void, void> {
    const { files, total } = this.request;
    for (const ref of files) {
      const file = this.#enter(ref.path);
      const before = this.#rows.length;
      try {
        yield* this.#read(file, ref);
        file.checkUnchanged();
      } catch (error) {
        const isInexact = error instanceof Inexact || (error as Error).message === 'integer overflow';
        if (!isInexact || this.#query.groups === undefined) throw this.#explain(file, error);
        this.#rows.length = before;
        this.#inexact.push(ref);
      } finally {
        if (file.mode === 'image') file.users--;
        else this.files.leave(file, total <= MAX_OPEN_FILES);
      }
      if (this.#rows.length >= BATCH_ROWS) yield;
    }
  }

  #enter(path: string): SqliteFile {
    const { timeoutMs, patient, total } = this.request;
    if (total <= MAX_OPEN_FILES) return this.files.enter(path, timeoutMs, patient);
    let file: SqliteFile | undefined;
    try {
      let image = this.images.find(path);
      if (!image) {
        file = this.files.enter(path, timeoutMs, patient);
        image = this.images.make(file);
        if (!image) return file;
        this.files.leave(file, false);
      }
      image.users++;
      return image;
    } catch (error) {
      // Reading the file itself will say what is wrong with it.
      if (file?.db.open) return file;
      throw blameFile(path, error);
    }
  }

  *#read(file: SqliteFile, { source, part }: FileRef): Generator<void, void, void> {
    const { groups, select } = this.#query;
    const [statement, prepared] = this.#prepare(file, part && this.#factsOfPart(file, part));
    const converted = new Set<number>();
    const convert = (slot: bigint, stored: Stored) => {
      const { term } = statement.columns[Number(slot)] as { term: ColumnTerm };
      converted.add(Number(slot));
      const working = toWorking(this.#valueOf(term, stored), term);
      // SQLite's sums take NaN for zero, and turn infinities into NULL.
      if (groups !== undefined && !isText(term.type) && typeof working !== 'bigint' && working !== null) {
        if (!Number.isFinite(working)) throw new Inexact();
      }
      return working;
    };
    this.#provenUtf8 = new Set();
    file.convert = convert;
    let started = performance.now();
    let count = 0;
    const identity = select.findIndex(({ op }) => op === 'identity');
    for (const cells of prepared.iterate({ ...statement.bindings, source })) {
      if (identity >= 0) cells.splice(identity, 0, cells.splice(identity, cells.length - select.length + 1) as never);
      this.#rows.push(this.#decode(cells, file));
      if (groups !== undefined) {
        if (++count > MAX_GROUPS) throw new Inexact();
      } else if (this.#rows.length >= BATCH_ROWS || this.#bytes > BATCH_BYTES) {
        yield;
        file.convert = convert;
        started = performance.now();
      }
    }
    if (groups === undefined || statement === this.#generic) return;
    file.busyMs += performance.now() - started;
    const facts = part && this.#factsOfPart(file, part);
    for (const column of statement.columns.filter(
      ({ term }, slot) => !converted.has(slot) && isReadInEveryRow(this.#query, term),
    ))
      if (column.hasFastPath)
        file.noteNoneMatch(column.table, facts ? `${facts.part} AND ${column.unclean}` : column.unclean);
  }

  #factsOfPart(file: SqliteFile, share: readonly [number, number]): FileFacts {
    const part = file.partOf(tablesOf(this.#query.from)[0]?.name ?? '', share);
    return {
      part,
      shapeOf: (table) => file.shapeOf(table),
      noneMatch: (table, condition) => file.noneMatch(table, condition),
      knownNoneMatch: (table, condition) => file.knownNoneMatch(table, `${part} AND ${condition}`),
    };
  }

  #decode(cells: Cells, file: SqliteFile): Row {
    const row: Value[] = cells;
    row.length = this.#decoders.length;
    for (let i = 0; i < row.length; i++) {
      const cell = cells[i] as Stored | null;
      if (cell === null) continue;
      if (typeof cell === 'string' || typeof cell === 'object') this.#bytes += cell.length;
      row[i] = (this.#decoders[i] as (stored: Stored, file: SqliteFile) => Value)(cell, file);
    }
    return row;
  }

  #decoderFor(term: Term): (stored: Stored, file: SqliteFile) => Value {
    if (term.op === 'identity') return (parts) => parts;
    if (term.op === 'column' && isText(term.type)) {
      return (stored, file) => {
        if (typeof stored === 'string' && stored.includes('\ufffd')) this.#checkUtf8(file, term, stored);
        return this.#valueOf(term, stored);
      };
    }
    if (term.op === 'column' && this.#query.groups === undefined) return (stored) => this.#valueOf(term, stored);
    const decode = fromWorking(term);
    if (term.op !== 'sum') return decode;
    return (stored) => {
      if (stored === Infinity || stored === -Infinity) throw new Inexact();
      return decode(stored);
    };
  }

  #valueOf(term: ColumnTerm, stored: Stored): Value {
    let read = this.#readers.get(term.column);
    if (!read) {
      read = readerFor(term.column);
      this.#readers.set(term.column, read);
    }
    const value = read(stored);
    if (value === undefined) throw new Misfit(term, stored);
    return value;
  }

  /** The driver puts U+FFFD for bytes that are not UTF-8, so one that is not stored as such gives them away. */
  #checkUtf8(file: SqliteFile, term: ColumnTerm, stored: string): void {
    if (this.#provenUtf8.has(term) || term.column.compares) return;
    const [name, table] = [quoteName(term.column.remoteName ?? ''), quoteName(this.#tableOf(term).name)];
    const sql = `SELECT CAST(${name} AS BLOB) FROM ${table} WHERE length(${name}) <> octet_length(${name}) OR ${name} GLOB '*[^ -~]*'`;
    for (const bytes of file.db.prepare<[], Buffer>(sql).pluck().iterate())
      if (!isUtf8(bytes)) throw new Misfit(term, stored, `CAST(${name} AS BLOB) = x'${bytes.toString('hex')}'`);
    this.#provenUtf8.add(term);
  }

  #tableOf({ table }: ColumnTerm) {
    return tablesOf(this.#query.from).find(({ id }) => id === table) as ReturnType<typeof tablesOf>[number];
  }

  #prepare(file: SqliteFile, ofPart?: FileFacts): [SqliteStatement, Database.Statement<[unknown], Cells>] {
    const { query, args, isGlob } = this.request;
    const prepare = ({ sql }: SqliteStatement) => file.prepare(sql);
    const isPlain =
      !('join' in query.from) && !query.select.some((term) => someTerm(term, ({ op }) => op === 'identity'));
    if (isPlain && !ofPart && file.stats.size < SMALL_FILE_BYTES) {
      this.#generic ??= new SqliteStatement(query, args);
      try {
        // A column of such a name that this file lacks would be taken for the rowid.
        if (!this.#generic.columns.some(({ term }) => ROWID_NAMES.includes(fold(term.column.remoteName ?? ''))))
          return [this.#generic, prepare(this.#generic)];
      } catch (error) {
        if (!/^no such (column|table)/.test((error as Error).message)) throw error;
      }
    }
    const statement = new SqliteStatement(query, args, ofPart ?? file);
    const table = tablesOf(query.from).find(({ name }) => !file.shapeOf(name));
    const column = statement.columns.find(({ exists }) => !exists)?.term.column;
    if (isGlob || !(table || column)) return [statement, prepare(statement)];
    const [code, what] = table
      ? [SqlState.undefinedTable, `table "${table.name}"`]
      : [SqlState.undefinedColumn, `column "${column?.remoteName}"`];
    throw new SqlError(code, `${what} does not exist in ${file.path}`);
  }

  #explain(file: SqliteFile, error: unknown): unknown {
    if (error instanceof Misfit) return this.#misfit(file, error);
    if (error instanceof Inexact) {
      return new SqlError(SqlState.numericValueOutOfRange, `a number has more digits than ${file.path} can compare`, {
        hint: 'Use SET skerry.pushdown = off.',
      });
    }
    const blamed = blameFile(file.path, error);
    if (blamed instanceof Unavailable || !(error instanceof Database.SqliteError)) return blamed;
    const tables = tablesOf(this.#query.from).map(({ name }) => `"${name}"`);
    return new SqlError(SqlState.fdwError, `cannot read ${tables.join(', ')} in ${file.path}: ${error.message}`);
  }

  #misfit(file: SqliteFile, { term, stored, condition }: Misfit): SqlError {
    const { name: table, label } = this.#tableOf(term);
    const { column } = term;
    const shape = file.shapeOf(table);
    const identity = shape ? identityOf(shape) : [];
    const name = quoteName(column.remoteName ?? '');
    const matches = condition ?? `+${name} = @stored COLLATE BINARY`;
    const sql =
      identity.length > 0
        ? `SELECT ${identity} FROM ${quoteName(table)} WHERE ${matches} LIMIT 1`
        : `SELECT "row number" FROM (SELECT ${name}, row_number() OVER () "row number" FROM ${quoteName(table)}) WHERE ${matches} LIMIT 1`;
    const key = file.db.prepare<[unknown], Stored[]>(sql).raw().safeIntegers().get({ stored }) ?? [];
    const byKey = identity.length > 0 && !shape?.rowid;
    const row = byKey ? `(${key.map(showStored).join(', ')})` : key;
    const type = describeType(NEUTRAL.catalog.type(column.type), column.typmod);
    const what = condition ? 'text that is not UTF-8' : `value ${showStored(stored)}`;
    const wider = isText(column.type) || typeof stored === 'object' ? 'bytea' : 'text';
    return new SqlError(
      condition ? SqlState.characterNotInRepertoire : SqlState.invalidTextRepresentation,
      `${what} does not fit type ${type}, in file ${file.path}, table "${table}", column "${column.remoteName}", row ${row}`,
      {
        detail: `The row is given by its ${byKey ? 'primary key' : shape?.rowid ? 'rowid' : 'position'}.`,
        hint: `Mend the value, or override the type: ALTER FOREIGN TABLE ${label} ALTER COLUMN ${quoteIdentifier(column.name)} TYPE ${wider}`,
        table,
        column: column.name,
      },
    );
  }
}
