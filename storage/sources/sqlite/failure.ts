// An error as plain data, to cross from one process to another.
import { type ErrorFields, SqlError, SqlState } from '../../../catalog/errors.ts';
import { Unavailable } from '../unavailable.ts';

export type Failure = Readonly<{ code: string; message: string; fields: ErrorFields; piece?: string }>;

export function failureOf(error: unknown): Failure {
  if (!(error instanceof SqlError)) return { code: SqlState.internalError, message: String(error), fields: {} };
  const { code, message, fields } = error;
  return { code, message, fields, piece: error instanceof Unavailable ? error.piece : undefined };
}

export const errorOf = ({ code, message, fields, piece }: Failure): SqlError =>
  piece === undefined ? new SqlError(code, message, fields) : new Unavailable(piece, message);
