// CALL is bound as a query, so that its arguments can be parameters and its output a row.
import type { CallStmt } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Plan } from '../algebra/plan.ts';
import { stringsOf } from '../sql/ast.ts';
import { bindPlainCall } from '../sql/calls.ts';
import type { Scope } from '../sql/scope.ts';
import type { BoundStatement } from '../sql/statement.ts';

export function bindProcedureCall(scope: Scope, { funccall }: CallStmt): BoundStatement {
  const { binder } = scope;
  const call = bindPlainCall(scope.in({ name: 'CALL argument', forbidsSubqueries: true }), must(funccall));
  const callee = call.kind === 'call' ? binder.catalog.function(call.fn) : undefined;
  if (callee?.kind !== 'function' || !callee.procedure) {
    const message = `${stringsOf(funccall?.funcname).join('.')} is not a procedure`;
    throw new SqlError(SqlState.wrongObjectType, message, { hint: 'To call a function, use SELECT.' });
  }
  const columns = (call.fields ?? []).map((field) => ({
    name: field.name,
    column: binder.newColumn(field, field.name),
  }));
  const plan: Plan = {
    kind: 'functionScan',
    calls: [{ call, columns: columns.map(({ column }) => column), spreads: true }],
  };
  return { plan, columns, tag: 'CALL', returnsRows: columns.length > 0 };
}
