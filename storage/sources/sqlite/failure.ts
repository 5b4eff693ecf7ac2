// An error as plain data, to cross from one process to another.
import { type ErrorFields, SqlError, SqlState } from '../../../catalog/errors.ts';
import { Unavailable } from '../unavailable.ts';

export type Failure = Readonly<{
  code: string;
  message: string;
  fields: ErrorFields;
  unavailable?: readonly [piece: string, reason: string];
}>;

export function failureOf(error: unknown): Failure {
  if (!(error instanceof SqlError)) return { code: SqlState.internalError, message: String(error), fields: {} };
  const { code, message, fields } = error;
  return { code, message, fields, unavailable: error instanceof Unavailable ? [error.piece, error.reason] : undefined };
}

export const errorOf = ({ code, message, fields, unavailable }: Failure): SqlError =>
  unavailable ? new Unavailable(...unavailable) : new SqlError(code, message, fields);
