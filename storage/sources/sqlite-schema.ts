import Database from 'better-sqlite3';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { ForeignTable } from '../../catalog/schema/objects.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { date, timestamp } from '../../catalog/types/datetime.ts';
import { float8 } from '../../catalog/types/float.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { numeric } from '../../catalog/types/numeric.ts';
import { text } from '../../catalog/types/text.ts';
import type { SqlType } from '../../catalog/types/type.ts';

export const quoteSqliteName = (name: string): string => `"${name.replaceAll('"', '""')}"`;

export const unreadable = (path: string, error: unknown): unknown =>
  error instanceof Database.SqliteError || error instanceof TypeError
    ? new SqlError(SqlState.systemError, `cannot read ${path}: ${error.message}`)
    : error;

export const openSqliteFile = (path: string): Database.Database =>
  new Database(path, { readonly: true, fileMustExist: true, timeout: 1000 });

const TYPES: readonly [declared: RegExp, type: SqlType][] = [
  [/bool/i, bool],
  [/int/i, int8],
  [/datetime|timestamp/i, timestamp],
  [/date/i, date],
  [/real|floa|doub/i, float8],
  [/numeric|decimal/i, numeric],
];

function typeOf(declared: string): { type: number; typmod: number } {
  const type = TYPES.find(([pattern]) => pattern.test(declared))?.[1] ?? text;
  const digits = type === numeric ? /\((\d+), *(\d+)\)/.exec(declared)?.slice(1).map(Number) : undefined;
  return { type: type.oid, typmod: (digits && numeric.modifier?.parse(digits)) ?? -1 };
}

export function describeSqliteFile(
  path: string,
): Pick<ForeignTable, 'name' | 'remoteName' | 'columns' | 'estimatedRows'>[] {
  let db: Database.Database | undefined;
  try {
    const file = openSqliteFile(path);
    db = file;
    const names = file
      .prepare("SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite_%'")
      .pluck()
      .all() as string[];
    return names.map((remoteName) => {
      const columns = file.prepare('SELECT name, type FROM pragma_table_xinfo(?)').all(remoteName) as {
        name: string;
        type: string;
      }[];
      return {
        name: remoteName.toLowerCase(),
        remoteName,
        columns: columns.map(({ name, type }, i) => ({
          number: i + 1,
          name: name.toLowerCase(),
          remoteName: name,
          notNull: false,
          ...typeOf(type),
        })),
        estimatedRows: file
          .prepare(`SELECT count(*) FROM ${quoteSqliteName(remoteName)}`)
          .pluck()
          .get() as number,
      };
    });
  } catch (error) {
    throw unreadable(path, error);
  } finally {
    db?.close();
  }
}
