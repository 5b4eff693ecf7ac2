import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { compileExpressions } from '../executor/compile.ts';
import { Frame } from '../executor/frame.ts';
import { Binder } from '../sql/binder.ts';
import { bindPlainCall } from '../sql/calls.ts';
import { Scope } from '../sql/scope.ts';
import { defineCommand } from './command.ts';

defineCommand('CallStmt', {
  *run(statement, { funccall }, params) {
    const scope = new Scope(new Binder(statement)).in({ name: 'CALL argument', forbidsSubqueries: true });
    const call = bindPlainCall(scope, must(funccall));
    const callee = call.kind === 'call' ? statement.catalog.function(call.fn) : undefined;
    if (callee?.kind !== 'function' || !callee.procedure)
      throw new SqlError(SqlState.wrongObjectType, `${callee?.name} is not a procedure`);
    yield* compileExpressions(statement.catalog, [], [call])(Frame.of(statement, params), [[]]);
    yield* statement.finish();
    return { tag: 'CALL' };
  },
});
