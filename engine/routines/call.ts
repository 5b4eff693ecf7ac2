// CALL is bound as a query, so that its arguments can be parameters and its output a row.

import type { CallStmt } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { constant } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { stringsOf } from '../sql/ast.ts';
import { bindPlainCall } from '../sql/call-expressions.ts';
import type { Scope } from '../sql/scope.ts';
import type { BoundStatement } from '../sql/statement.ts';

export function bindProcedureCall(scope: Scope, { funccall }: CallStmt): BoundStatement {
  const { binder } = scope;
  const written = bindPlainCall(scope.in({ name: 'CALL argument', forbidsSubqueries: true }), must(funccall));
  const callee = written.kind === 'call' ? binder.catalog.function(written.fn) : undefined;
  if (written.kind !== 'call' || callee?.kind !== 'function' || !callee.procedure) {
    const message = `${stringsOf(funccall?.funcname).join('.')} is not a procedure`;
    throw new SqlError(SqlState.wrongObjectType, message, { hint: 'To call a function, use SELECT.' });
  }
  // What is passed for an OUT parameter only picks the procedure, and is never evaluated.
  const parameters = callee.routine ? binder.catalog.get(callee.routine, 'routine').parameters : [];
  const call = {
    ...written,
    args: written.args.map((arg, i) => (parameters[i]?.mode === 'out' ? constant(arg.type, null) : arg)),
  };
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
