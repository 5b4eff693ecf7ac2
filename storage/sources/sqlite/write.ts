// Changes to a writable file, inside a transaction that the worker holds open.

import Database from 'better-sqlite3';
import { SqlError, SqlState } from '../../../catalog/errors.ts';
import { quoteName } from '../../../catalog/schema/quote.ts';
import type { Row } from '../../../catalog/types/type.ts';
import type { WriteRequest } from '../query.ts';
import { SOURCE_DEFAULT } from '../types.ts';
import { blameFile, type SqliteFile } from './file.ts';
import { fold, identityOf } from './shape.ts';
import { readerFor, type Stored, showStored, storedForm } from './values.ts';

const STATES: readonly (readonly [RegExp, string])[] = [
  [/_(UNIQUE|PRIMARYKEY|ROWID)$/, SqlState.uniqueViolation],
  [/_NOTNULL$/, SqlState.notNullViolation],
  [/_FOREIGNKEY$/, SqlState.foreignKeyViolation],
  [/_CHECK$/, SqlState.checkViolation],
  [/_TRIGGER$/, SqlState.raiseException],
  [/_DATATYPE$|MISMATCH/, SqlState.datatypeMismatch],
  [/CONSTRAINT/, SqlState.integrityConstraintViolation],
  [/BUSY|LOCKED/, SqlState.lockNotAvailable],
  [/READONLY/, SqlState.insufficientPrivilege],
  [/FULL/, SqlState.diskFull],
];

export function writeError(path: string, error: unknown): unknown {
  if (!(error instanceof Database.SqliteError)) return error;
  const state = STATES.find(([pattern]) => pattern.test(error.code))?.[1];
  const blamed = state ? error : blameFile(path, error);
  return blamed === error ? new SqlError(state ?? SqlState.fdwError, `cannot write ${path}: ${error.message}`) : blamed;
}

export function write(file: SqliteFile, { table, action, columns, returning, changes }: WriteRequest): (Row | null)[] {
  const shape = file.shapeOf(table);
  if (!shape) throw new SqlError(SqlState.undefinedTable, `table "${table}" does not exist in ${file.path}`);
  const target = quoteName(table);
  const where = `WHERE ${identityOf(shape)
    .map((name) => `${name} = ?`)
    .join(' AND ')}`;
  const returns = returning.length > 0 && (shape.kind !== 'virtual' || action === 'insert');
  const tail = returns ? `RETURNING ${returning.map(({ remoteName = '' }) => quoteName(remoteName))}` : '';
  const readers = returning.map(readerFor);

  function sqlFor(defaulted: readonly boolean[]): string {
    const names = columns.map(({ remoteName = '' }) => quoteName(remoteName));
    if (action === 'delete') return `DELETE FROM ${target} ${where} ${tail}`;
    if (action === 'update') {
      const defaultOf = (i: number) =>
        `(${shape?.columns.get(fold(columns[i]?.remoteName ?? ''))?.dflt_value ?? 'NULL'})`;
      return `UPDATE ${target} SET ${names.map((name, i) => `${name} = ${defaulted[i] ? defaultOf(i) : '?'}`)} ${where} ${tail}`;
    }
    const given = names.filter((_, i) => !defaulted[i]);
    return `INSERT INTO ${target} ${given.length > 0 ? `(${given}) VALUES (${given.map(() => '?')})` : 'DEFAULT VALUES'} ${tail}`;
  }

  const statements = new Map<string, Database.Statement<unknown[], (Stored | null)[]>>();
  try {
    return changes.map(({ identity, values }) => {
      const defaulted = values.map((value) => value === SOURCE_DEFAULT);
      const statement = statements.get(`${defaulted}`) ?? file.db.prepare(sqlFor(defaulted));
      statements.set(`${defaulted}`, statement);
      const bindings = [
        ...columns.flatMap((column, i) => (defaulted[i] ? [] : [storedForm(values[i] ?? null, column)])),
        ...((identity ?? []) as Stored[]),
      ];
      if (!returns) return statement.run(bindings).changes > 0 || shape.kind === 'view' ? [] : null;
      const [cells] = statement.raw().safeIntegers().all(bindings);
      const read = (cell: Stored | null, i: number) => {
        const value = readers[i]?.(cell);
        if (value !== undefined) return value;
        const message = `value ${showStored(cell ?? '')} does not fit the type of column "${returning[i]?.name}"`;
        throw new SqlError(SqlState.invalidTextRepresentation, message);
      };
      return cells?.map(read) ?? null;
    });
  } catch (error) {
    throw writeError(file.path, error);
  } finally {
    file.forget();
  }
}
