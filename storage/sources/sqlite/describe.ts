// A SQLite file's tables and views, as the catalog will show them.

import Database from 'better-sqlite3';
import type { ReferentialAction } from '../../../catalog/schema/objects.ts';
import { quoteName } from '../../../catalog/schema/quote.ts';
import {
  type ColumnDescription,
  freeName,
  type IndexDescription,
  type ReferenceDescription,
  type TableDescription,
  UNKNOWN_ROWS,
} from '../description.ts';
import { isText } from '../types.ts';
import { typeColumn } from './column-types.ts';
import { checksOf, collationsOf, indexParts } from './definitions.ts';
import { fold, readShape, type TableShape } from './shape.ts';
import type { Stored } from './values.ts';

/** A table up to this size is read whole, and a larger one in this many runs of rows spread over it. */
const SAMPLE_ROWS = 10_000;
const SAMPLE_RUNS = 50;
/** Longer values are cut in the sample, so that it stays small. */
const SAMPLE_BYTES = 4096;

type Cell = Stored | null;

export function sampleOf(db: Database.Database, table: string, shape: TableShape, columns: readonly string[]) {
  const cut = (name: string) =>
    `CASE WHEN octet_length(${name}) <= ${SAMPLE_BYTES} THEN ${name} WHEN typeof(${name}) = 'blob' THEN x'ff' END`;
  const select = `SELECT ${columns.map((name) => cut(quoteName(name)))} FROM ${quoteName(table)}`;
  const prepare = (sql: string) => db.prepare<unknown[], Cell[]>(sql).raw().safeIntegers();
  const first = prepare(`${select} LIMIT ${SAMPLE_ROWS}`).all();
  if (first.length < SAMPLE_ROWS) return { sample: first, rows: first.length };
  if (shape.kind !== 'table') return { sample: first, rows: UNKNOWN_ROWS * 10 };
  const one = (what: string) => prepare(`SELECT ${what} FROM ${quoteName(table)}`).get()?.[0] as bigint;
  const rows = Number(one('count(*)'));
  if (!shape.rowid) return { sample: first, rows };
  const [low, high] = [one(`min(${shape.rowid})`), one(`max(${shape.rowid})`)];
  const length = SAMPLE_ROWS / SAMPLE_RUNS;
  const run = prepare(`${select} WHERE ${shape.rowid} <= ? ORDER BY ${shape.rowid} DESC LIMIT ${length}`);
  const ends = Array.from(
    { length: SAMPLE_RUNS },
    (_, i) => low + ((high - low) * BigInt(i + 1)) / BigInt(SAMPLE_RUNS),
  );
  return { sample: [...first.slice(0, length), ...ends.flatMap((end) => run.all(end))], rows };
}

/** Haas and Stokes's estimator, as in PostgreSQL. */
function distinctIn(values: readonly Stored[], sampled: number, rows: number): number {
  const counts = new Map<unknown, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  const once = [...counts.values()].filter((count) => count === 1).length;
  const n = values.length;
  return n === 0 ? 1 : Math.round((n * counts.size) / (n - once + (once * sampled) / Math.max(rows, sampled)));
}

/** Gives each name its own name in Skerry. */
function namer(reserved: readonly string[] = []): (remoteName: string) => string {
  const taken = new Set(reserved);
  const given = new Map<string, string>();
  return (remoteName) => {
    const name = given.get(fold(remoteName)) ?? freeName(fold(remoteName) || 'column', (name) => taken.has(name));
    given.set(fold(remoteName), name);
    taken.add(name);
    return name;
  };
}

function indexesOf(shape: TableShape, nameOf: (name: string) => string, sqlOf: ReadonlyMap<string, string>) {
  const indexes = shape.indexes.toReversed().map(({ name, unique, origin, partial, keys }): IndexDescription => {
    const parts = partial || keys.some((key) => key.name === null) ? indexParts(sqlOf.get(name) ?? '') : undefined;
    return {
      name: origin === 'c' ? fold(name) : undefined,
      keys: keys.map((key, i) => ({
        descending: !!key.desc,
        ...(key.name === null ? { expression: parts?.keys[i] ?? '' } : { column: nameOf(key.name) }),
      })),
      unique: !!unique,
      constraint: origin === 'pk' ? 'primary' : origin === 'u' ? 'unique' : undefined,
      predicate: partial ? (parts?.predicate ?? 'unknown') : undefined,
    };
  });
  if (!shape.rowidAlias) return indexes;
  const keys = [{ column: nameOf(shape.rowidAlias.name), descending: false }];
  return [{ keys, unique: true, constraint: 'primary' } as const, ...indexes];
}

function referencesOf(db: Database.Database, table: string): ReferenceDescription[] {
  type Part = { id: number; table: string; from: string; to: string | null; on_update: string; on_delete: string };
  const parts = db.pragma(`foreign_key_list(${quoteName(table)})`) as Part[];
  return parts
    .filter(({ id }, i) => id !== parts[i - 1]?.id)
    .reverse()
    .map((first) => {
      const own = parts.filter(({ id }) => id === first.id);
      return {
        columns: own.map(({ from }) => fold(from)),
        table: fold(first.table),
        referenced: own.flatMap(({ to }) => (to === null ? [] : fold(to))),
        onDelete: first.on_delete.toLowerCase() as ReferentialAction,
        onUpdate: first.on_update.toLowerCase() as ReferentialAction,
      };
    });
}

export function describeTables(db: Database.Database, isGlob: boolean): TableDescription[] {
  const entries = db
    .prepare<[], { type: string; name: string; sql: string | null }>('SELECT type, name, sql FROM sqlite_schema')
    .all();
  const sqlOf = new Map(entries.map(({ name, sql }) => [name, sql ?? '']));
  // UTF-16 does not sort as UTF-8 does.
  const inUtf8 = db.pragma('encoding', { simple: true }) === 'UTF-8';
  const tableName = namer();

  function describe(remoteName: string, shape: TableShape) {
    const sql = sqlOf.get(remoteName) ?? '';
    const visible = [...shape.columns.values()].filter(({ hidden }) => hidden !== 1);
    const names = visible.map(({ name }) => name);
    // The pragmas keep quiet about a view or virtual table that cannot be opened.
    if (names.length === 0) db.prepare(`SELECT * FROM ${quoteName(remoteName)}`);
    const { sample, rows } = sampleOf(db, remoteName, shape, names);
    const nameOf = namer(isGlob ? ['_source'] : []);
    const collations = shape.kind === 'table' ? collationsOf(sql) : undefined;
    const columns = visible.map((column, i): ColumnDescription => {
      const values = sample.map((row) => row[i] ?? null).filter((value) => value !== null);
      const typed = typeColumn(column.type === 'ANY' ? '' : column.type, values);
      return {
        ...typed,
        name: nameOf(column.name),
        remoteName: column.name,
        declared: column.type || undefined,
        // An empty string reads as NULL in other types, so only these are certain.
        notNull: column === shape.rowidAlias || (!!column.notnull && (isText(typed.type) || shape.strict)),
        computed: column.hidden > 1 || undefined,
        compares: inUtf8 ? undefined : 'equality',
        remoteCollation: collations?.get(fold(column.name)),
        distinct: distinctIn(values, sample.length, rows),
      };
    });
    if (shape.kind !== 'table') return { columns, rows };
    const indexes = indexesOf(shape, nameOf, sqlOf);
    return { columns, rows, indexes, references: referencesOf(db, remoteName), checks: checksOf(sql) };
  }

  return entries.flatMap(({ type, name: remoteName, sql }): TableDescription[] => {
    if ((type !== 'table' && type !== 'view') || /^sqlite_/i.test(remoteName)) return [];
    const isView = type === 'view';
    const definition = isView ? /\bas\s+(.*)$/is.exec(sql ?? '')?.[1] : undefined;
    const bare = { remoteName, isView, definition, columns: [], indexes: [], references: [], checks: [], rows: 0 };
    try {
      const shape = readShape(db, remoteName);
      if (!shape || shape.kind === 'shadow') return [];
      return [{ ...bare, name: tableName(remoteName), ...describe(remoteName, shape) }];
    } catch (error) {
      if (!(error instanceof Database.SqliteError) || /BUSY|LOCKED/.test(error.code)) throw error;
      return [{ ...bare, name: tableName(remoteName), problem: error.message }];
    }
  });
}
