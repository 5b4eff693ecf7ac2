import { SqlError, SqlState } from '../../../catalog/errors.ts';
import { syntaxError } from '../../sql/ast.ts';

/** The SQLSTATE of a condition such as `unique_violation`. */
export function codeOfCondition(name: string): string {
  const key = name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  if (Object.hasOwn(SqlState, key)) return SqlState[key as keyof typeof SqlState];
  throw new SqlError(SqlState.undefinedObject, `unrecognized exception condition "${name}"`);
}

export const isSqlState = (text: string): boolean => /^[0-9A-Z]{5}$/.test(text);

export function checkedSqlState(text: string): string {
  if (!isSqlState(text)) throw syntaxError('invalid SQLSTATE code');
  return text;
}

export function catches(code: string, error: SqlError): boolean {
  if (code === 'others') return error.code !== SqlState.queryCanceled && error.code !== SqlState.assertFailure;
  return code.endsWith('000') ? error.code.startsWith(code.slice(0, 2)) : error.code === code;
}
