import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Values } from '../../catalog/functions/function.ts';
import { type Body, defineFunction } from '../../catalog/functions/function.ts';
import { bool } from '../../catalog/types/boolean.ts';
import type { Datum, SqlType } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';

/** Defines `CALL skerry.name(...)`, for superusers only. A NULL argument is refused. */
export function skerryProcedure<const A extends readonly SqlType[]>(
  name: string,
  args: A,
  body: (...args: [...Values<A>, Statement]) => Task<void>,
): void {
  function* guarded(...values: (Datum | null)[]): Task<null> {
    const statement = values.at(-1) as Statement;
    if (!statement.catalog.get(statement.user, 'role').superuser)
      throw new SqlError(SqlState.insufficientPrivilege, `must be superuser to call skerry.${name}`);
    if (values.includes(null))
      throw new SqlError(SqlState.nullValueNotAllowed, `the arguments of skerry.${name} must not be null`);
    yield* body(...(values as [...Values<A>, Statement]));
    return null;
  }
  defineFunction({
    kind: 'function',
    procedure: true,
    schema: 'skerry',
    name,
    args: args.map(({ oid }) => oid),
    returns: bool.oid,
    strict: false,
    volatility: 'volatile',
    needsSession: true,
    waits: true,
    implement: () => guarded as unknown as Body,
  });
}
