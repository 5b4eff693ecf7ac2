import { type ErrorFields, SqlError, SqlState } from '../catalog/errors.ts';

/** For an error of the file system or of SQLite. */
export function writeFailure(error: unknown, what: string, fields?: ErrorFields): SqlError {
  const { code, message } = error as NodeJS.ErrnoException;
  const state = code === 'ENOSPC' || code === 'SQLITE_FULL' ? SqlState.diskFull : SqlState.ioError;
  return new SqlError(state, `could not write ${what}: ${message}`, fields);
}
