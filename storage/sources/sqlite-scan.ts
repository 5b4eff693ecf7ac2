import type { Database } from 'better-sqlite3';
import type { Env } from '../../catalog/env.ts';
import { SqlError } from '../../catalog/errors.ts';
import type { ForeignTable } from '../../catalog/schema/objects.ts';
import type { Value } from '../../catalog/types/type.ts';
import type { Pace } from '../store/read.ts';
import { BATCH_ROWS, type Stream } from '../stream.ts';
import { openSqliteFile, quoteSqliteName, unreadable } from './sqlite-schema.ts';

/** Each value goes through its type's own input, so one that does not fit is an error and is never coerced. */
export function* scanSqliteTable(
  env: Env,
  path: string,
  table: string,
  columns: ForeignTable['columns'],
  pace: Pace,
): Stream {
  const readers = columns.map(({ type: oid, typmod, remoteName }) => {
    const type = env.catalog.type(oid);
    return (stored: unknown): Value => {
      if (stored === null) return null;
      try {
        const value = type.parse(Buffer.isBuffer(stored) ? `\\x${stored.toString('hex')}` : String(stored), env);
        return typmod >= 0 && type.modifier ? type.modifier.apply(value, typmod, false) : value;
      } catch (error) {
        if (error instanceof SqlError) error.fields.context = `column ${remoteName} of table ${table} in ${path}`;
        throw error;
      }
    };
  });
  const list = columns.map(({ remoteName }) => quoteSqliteName(remoteName ?? '')).join(', ') || '1';
  let db: Database | undefined;
  try {
    db = openSqliteFile(path);
    let rows: Value[][] = [];
    for (const stored of db
      .prepare<[], unknown[]>(`SELECT ${list} FROM ${quoteSqliteName(table)}`)
      .raw()
      .safeIntegers()
      .iterate()) {
      if (rows.push(readers.map((read, i) => read(stored[i]))) < BATCH_ROWS) continue;
      yield rows;
      rows = [];
      const pause = pace();
      if (pause) yield pause;
    }
    if (rows.length > 0) yield rows;
  } catch (error) {
    throw unreadable(path, error);
  } finally {
    db?.close();
  }
}
