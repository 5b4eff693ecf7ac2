import { hasSqlDetails, loadModule, parseSync } from 'libpg-query';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Ast } from './ast.ts';

/** Must resolve before anything is parsed. */
export const loadParser = (): Promise<void> => loadModule();

/** The parser reports no SQLSTATE, and a few of its errors are not syntax errors. */
function codeOf(message: string, at: string): string {
  if (message.startsWith('invalid byte sequence')) return SqlState.characterNotInRepertoire;
  if (message === 'invalid Unicode escape' && /^\\u/i.test(at)) return SqlState.invalidEscapeSequence;
  if (/^frame (start|end)/.test(message)) return SqlState.windowingError;
  if (/^precision for type float|^time zone interval/.test(message)) return SqlState.invalidParameterValue;
  if (/not (yet )?(implemented|supported)|cannot be marked|only supported for|cannot include schema/.test(message))
    return SqlState.featureNotSupported;
  if (/memory exhausted|stack depth/.test(message)) return SqlState.statementTooComplex;
  return SqlState.syntaxError;
}

/** Locations in the trees are byte offsets into the whole of `sql`. */
export function parse(sql: string): Ast[] {
  if (sql.trim() === '') return [];
  try {
    return (parseSync(sql).stmts ?? []).flatMap(({ stmt }) => stmt ?? []);
  } catch (error) {
    if (!hasSqlDetails(error)) throw error;
    const position = error.sqlDetails?.cursorPosition ?? 0;
    // An error's position, unlike a tree's, counts code points.
    const before = [...sql.slice(0, 2 * position)].slice(0, position).join('');
    throw new SqlError(codeOf(error.message, sql.slice(before.length)), error.message, {
      location: Buffer.byteLength(before),
    });
  }
}
