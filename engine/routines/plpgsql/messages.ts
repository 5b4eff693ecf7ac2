// RAISE and GET DIAGNOSTICS.
import { type ErrorFields, must, type Notice, SqlError, SqlState } from '../../../catalog/errors.ts';
import { int8 } from '../../../catalog/types/integer.ts';
import type { Task } from '../../../storage/stream.ts';
import { syntaxError } from '../../sql/ast.ts';
import { callStack } from '../callers.ts';
import { codeOfCondition, isSqlState } from './conditions.ts';
import type { Of } from './syntax.ts';
import { TEXT, type Variables } from './variables.ts';

const ERROR_FIELDS: Readonly<Record<string, keyof ErrorFields>> = {
  column_name: 'column',
  constraint_name: 'constraint',
  pg_datatype_name: 'dataType',
  table_name: 'table',
  schema_name: 'schema',
  pg_exception_detail: 'detail',
  pg_exception_hint: 'hint',
  pg_exception_context: 'context',
};

/** `handling` is the error that the innermost running handler caught. */
export function* raise(
  variables: Variables,
  { level, code, condition, format, args, options }: Of<'raise'>,
  handling?: SqlError,
): Task<void> {
  if (level === 'again')
    throw (
      handling ??
      new SqlError(
        SqlState.stackedDiagnosticsAccessedWithoutActiveHandler,
        'RAISE without parameters cannot be used outside an exception handler',
      )
    );
  const printed: string[] = [];
  for (const arg of args) printed.push((yield* variables.print(arg)) ?? '<NULL>');
  const given: Record<string, string | undefined> = {
    errcode: condition,
    message: format?.replace(/%%?/g, (mark) => (mark === '%' ? must(printed.shift()) : '%')),
  };
  for (const [option, expression] of options) {
    const value = yield* variables.print(expression);
    if (value === null) throw new SqlError(SqlState.nullValueNotAllowed, 'RAISE statement option cannot be null');
    if (given[option] !== undefined) throw syntaxError(`RAISE option already specified: ${option.toUpperCase()}`);
    given[option] = value;
  }
  const { errcode, message: written, datatype: dataType, ...more } = given;
  const usual =
    level === 'exception'
      ? SqlState.raiseException
      : level === 'warning'
        ? SqlState.warning
        : SqlState.successfulCompletion;
  const state = code ?? (errcode === undefined ? usual : isSqlState(errcode) ? errcode : codeOfCondition(errcode));
  const message = written ?? errcode ?? state;
  if (level === 'exception') throw new SqlError(state, message, { dataType, ...more });
  const severity = level.toUpperCase() as Notice['severity'];
  variables.activation.statement.session.notice({ severity, code: state, message, dataType, ...more });
}

export function diagnose(
  variables: Variables,
  { stacked, items }: Of<'diagnostics'>,
  rowCount: number,
  error?: SqlError,
): void {
  if (stacked && !error)
    throw new SqlError(
      SqlState.stackedDiagnosticsAccessedWithoutActiveHandler,
      'GET STACKED DIAGNOSTICS cannot be used outside an exception handler',
    );
  const texts: Record<string, string | undefined> = {
    pg_context: callStack(variables.activation.statement.session).join('\n'),
    returned_sqlstate: error?.code,
    message_text: error?.message,
  };
  for (const [target, item] of items) {
    if (item === 'row_count') variables.assign(target, rowCount, { type: int8.oid });
    else variables.assign(target, texts[item] ?? String(error?.fields[must(ERROR_FIELDS[item])] ?? ''), TEXT);
  }
}
