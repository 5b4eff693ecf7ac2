import { SqlState } from './sql-state.ts';

export { SqlState };

export interface ErrorFields {
  detail?: string;
  hint?: string;
  /** Offset into the statement's UTF-8 bytes, as the parse tree counts. The wire layer turns it into characters. */
  location?: number;
  context?: string;
  schema?: string;
  table?: string;
  column?: string;
  dataType?: string;
  constraint?: string;
  routine?: string;
}

/** An error that a client is meant to see. Anything else that is thrown is a bug, and reaches it as XX000. */
export class SqlError extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly fields: ErrorFields = {},
  ) {
    super(message);
  }
}

export interface Notice extends ErrorFields {
  severity: 'DEBUG' | 'LOG' | 'INFO' | 'NOTICE' | 'WARNING';
  code: string;
  message: string;
}

export function unsupported(feature: string, location?: number): SqlError {
  return new SqlError(SqlState.featureNotSupported, `${feature} is not supported`, { location });
}

export function invalidInput(typeName: string, text: string): SqlError {
  return new SqlError(SqlState.invalidTextRepresentation, `invalid input syntax for type ${typeName}: "${text}"`);
}

export function invalidParameter(message: string, fields?: ErrorFields): SqlError {
  return new SqlError(SqlState.invalidParameterValue, message, fields);
}

export function outOfRange(message: string, fields?: ErrorFields): SqlError {
  return new SqlError(SqlState.numericValueOutOfRange, message, fields);
}

export function divisionByZero(): SqlError {
  return new SqlError(SqlState.divisionByZero, 'division by zero');
}

/** Runs `work`, and points any error that has no place of its own at `location`. */
export function located<T>(location: number | undefined, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof SqlError) error.fields.location ??= location;
    throw error;
  }
}

export function unreachable(value: never): never {
  throw new Error(`unhandled case: ${(value as { kind?: string }).kind ?? String(value)}`);
}

export function must<T>(value: T | null | undefined, what = 'a value'): T {
  if (value === null || value === undefined) throw new Error(`expected ${what}`);
  return value;
}

export function unlessItFails<T>(compute: () => T): T | undefined {
  try {
    return compute();
  } catch (error) {
    if (error instanceof SqlError) return undefined;
    throw error;
  }
}
