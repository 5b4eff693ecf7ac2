// A table's columns and indexes as one file has them, from the pragmas.

import type { Database } from 'better-sqlite3';
import { lowerAscii } from '../../../catalog/ascii.ts';
import { quoteName } from '../../../catalog/schema/quote.ts';

/** SQLite matches names without regard to the case of ASCII letters, and PostgreSQL folds the same ones. */
export const fold = lowerAscii;

export const ROWID_NAMES = ['rowid', '_rowid_', 'oid'];

export interface ColumnShape {
  readonly name: string;
  readonly type: string;
  readonly notnull: number;
  readonly dflt_value: string | null;
  /** Its position in the primary key, from 1. */
  readonly pk: number;
  /** 1 for a virtual table's hidden column, and 2 or 3 for a generated one. */
  readonly hidden: number;
}

export interface IndexShape {
  readonly name: string;
  readonly unique: number;
  readonly origin: 'c' | 'u' | 'pk';
  readonly partial: number;
  readonly keys: readonly Readonly<{ name: string | null; desc: number; coll: string }>[];
}

export interface TableShape {
  readonly kind: 'table' | 'view' | 'virtual' | 'shadow';
  readonly strict: boolean;
  /** False if all its columns are certain to compare as bytes. */
  readonly mayCollate: boolean;
  /** By folded name. */
  readonly columns: ReadonlyMap<string, ColumnShape>;
  readonly indexes: readonly IndexShape[];
  readonly primaryKey: readonly ColumnShape[];
  /** A name for the rowid that no column has taken. */
  readonly rowid?: string;
  /** The INTEGER PRIMARY KEY. */
  readonly rowidAlias?: ColumnShape;
}

export function affinityOf(declared: string): 'integer' | 'text' | 'none' | 'real' | 'numeric' {
  if (/int/i.test(declared)) return 'integer';
  if (/char|clob|text/i.test(declared)) return 'text';
  if (/blob|^$/i.test(declared)) return 'none';
  return /real|floa|doub/i.test(declared) ? 'real' : 'numeric';
}

export function readShape(db: Database, table: string): TableShape | undefined {
  const pragma = <T>(name: string, argument: string) => db.pragma(`main.${name}(${quoteName(argument)})`) as T[];
  const [entry] = pragma<{ type: TableShape['kind']; wr: number; strict: number }>('table_list', table);
  if (!entry) return undefined;
  const list = pragma<ColumnShape>('table_xinfo', table);
  const columns = new Map(list.map((column) => [fold(column.name), column]));
  const indexes = pragma<Omit<IndexShape, 'keys'>>('index_list', table).map((index) => ({
    ...index,
    keys: pragma<IndexShape['keys'][number] & { key: number }>('index_xinfo', index.name).filter(({ key }) => key),
  }));
  const primaryKey = list.filter(({ pk }) => pk > 0).sort((a, b) => a.pk - b.pk);
  const definition = db.prepare("SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE");
  const hasRowid = entry.type !== 'view' && !entry.wr;
  const isAlias = entry.type === 'table' && hasRowid && !indexes.some(({ origin }) => origin === 'pk');
  return {
    kind: entry.type,
    strict: !!entry.strict,
    mayCollate: entry.type !== 'table' || /collate/i.test(String(definition.pluck().get(table))),
    columns,
    indexes,
    primaryKey,
    rowid: hasRowid ? ROWID_NAMES.find((name) => !columns.has(name)) : undefined,
    rowidAlias: isAlias ? primaryKey[0] : undefined,
  };
}

/** The columns whose values find one row again. Empty if there are none, as for a view. */
export const identityOf = ({ rowid, primaryKey }: TableShape): string[] =>
  rowid ? [rowid] : primaryKey.map(({ name }) => quoteName(name));
