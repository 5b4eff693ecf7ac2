import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { SqlType, TypeId } from '../../catalog/types/type.ts';
import type { Executable } from './prepared.ts';
import type { ResultColumn } from './result.ts';
import type { Session } from './session.ts';

export interface NamedStatement {
  readonly sql: string;
  readonly prepared: Executable;
  readonly paramTypes: readonly SqlType[];
  /** What the client has been told to expect. */
  readonly columns: readonly ResultColumn[] | undefined;
  readonly preparedAt: number;
  /** Made by PREPARE, and not by the protocol's Parse. The two share one set of names. */
  readonly fromSql?: boolean;
}

export class NamedStatements extends Map<string, NamedStatement> {
  require(name: string): NamedStatement {
    const statement = this.get(name);
    if (!statement) throw new SqlError(SqlState.invalidSqlStatementName, `prepared statement "${name}" does not exist`);
    return statement;
  }

  requireFree(name: string): void {
    if (this.has(name))
      throw new SqlError(SqlState.duplicatePreparedStatement, `prepared statement "${name}" already exists`);
  }
}

export const settledTypes = (session: Session, types: readonly (TypeId | undefined)[]): SqlType[] =>
  Array.from(types, (type, i) => {
    if (!type)
      throw new SqlError(SqlState.indeterminateDatatype, `could not determine data type of parameter $${i + 1}`);
    return session.catalog.type(type);
  });

export function checkResultUnchanged(now: readonly ResultColumn[] = [], promised: readonly ResultColumn[] = []): void {
  if (now.length === promised.length && now.every(({ type }, i) => type.oid === promised[i]?.type.oid)) return;
  // Drivers prepare again when they see this routine's name.
  throw new SqlError(SqlState.featureNotSupported, 'cached plan must not change result type', {
    routine: 'RevalidateCachedQuery',
  });
}
