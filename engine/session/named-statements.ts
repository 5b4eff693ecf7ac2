import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Row, SqlType, TypeId } from '../../catalog/types/type.ts';
import type { Executable } from './prepared.ts';
import type { QueryPlan } from './query-plan.ts';
import type { ResultColumn } from './result.ts';
import type { Session } from './session.ts';
import type { Statement } from './statement.ts';

/** Counts one session's use of a statement that all sessions share. */
export class Counted implements Executable {
  readonly ast: Executable['ast'];
  readonly isQuery: boolean;
  readonly declaredTypes: Executable['declaredTypes'];
  genericPlans = 0;
  customPlans = 0;

  constructor(private readonly shared: Executable) {
    this.ast = shared.ast;
    this.isQuery = shared.isQuery;
    this.declaredTypes = shared.declaredTypes;
  }

  resolve(statement: Statement, params: Row): [QueryPlan, Row] {
    const resolved = this.shared.resolve(statement, params);
    if (resolved[0].isCustom) this.customPlans++;
    else this.genericPlans++;
    return resolved;
  }
}

export interface NamedStatement {
  readonly sql: string;
  readonly prepared: Counted;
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
