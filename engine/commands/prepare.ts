// PREPARE, EXECUTE and DEALLOCATE.

import type { ExecuteStmt } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { defineSystemTable } from '../../catalog/schema/builtins.ts';
import { arrayOf, arrayType } from '../../catalog/types/array.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { timestamptz } from '../../catalog/types/datetime.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { unknown } from '../../catalog/types/pseudo.ts';
import { regtype } from '../../catalog/types/reg.ts';
import { text } from '../../catalog/types/text.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import { compileExpressions } from '../executor/evaluate.ts';
import { Frame } from '../executor/frame.ts';
import { redacted } from '../session/activity.ts';
import { defineDiscard } from '../session/discard.ts';
import { execute } from '../session/execute.ts';
import { Counted, checkResultUnchanged, settledTypes } from '../session/named-statements.ts';
import { Prepared } from '../session/prepared.ts';
import { type QueryPlan, resultColumns } from '../session/query-plan.ts';
import { runPlan } from '../session/run-plan.ts';
import type { Statement } from '../session/statement.ts';
import { allAs, locationOf, syntaxError } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { tryCoerce } from '../sql/coerce.ts';
import { bindExpression } from '../sql/expression.ts';
import { Scope } from '../sql/scope.ts';
import { wrapsQuery } from '../sql/statement.ts';
import { resolveTypeName } from '../sql/type-names.ts';
import { defineCommand } from './command.ts';

defineCommand('PrepareStmt', {
  *run(statement, { name = '', argtypes, query }) {
    const { session, catalog, statementTime } = statement;
    const declared = allAs(argtypes, 'TypeName').map((node) => resolveTypeName(statement, node).type);
    const { bound, paramTypes: inferred } = new Prepared(
      query,
      declared.map((type) => (type === unknown.oid ? undefined : type)),
    ).bind(statement);
    const paramTypes = settledTypes(session, inferred);
    session.statements.requireFree(name);
    const prepared = new Counted(new Prepared(query, inferred));
    session.statements.set(name, {
      sql: session.query,
      prepared,
      paramTypes,
      columns: prepared.isQuery ? resultColumns(catalog, bound) : undefined,
      preparedAt: statementTime,
      fromSql: true,
    });
    return { tag: 'PREPARE' };
  },
});

function* argumentsOf(statement: Statement, { name = '', params = [] }: ExecuteStmt): Task<Row> {
  const { paramTypes } = statement.session.statements.require(name);
  if (paramTypes.length > 0 && params.length !== paramTypes.length)
    throw syntaxError(`wrong number of parameters for prepared statement "${name}"`);
  const binder = new Binder(statement);
  const scope = new Scope(binder).in({ name: 'EXECUTE parameters', forbidsSubqueries: true });
  const args = paramTypes.map((type, i) => {
    const given = bindExpression(scope, must(params[i]));
    const arg = tryCoerce(binder, given, type.oid, 'assignment');
    if (arg) return arg;
    const message = `parameter $${i + 1} of type ${binder.typeName(given)} cannot be coerced to the expected type ${type.displayName}`;
    throw new SqlError(SqlState.datatypeMismatch, message, { location: locationOf(params[i]) });
  });
  const [values = []] = args.every((arg) => arg.kind === 'const')
    ? [args.map(({ value }) => value)]
    : yield* compileExpressions(statement.catalog, [], args)(Frame.of(statement, []), [[]]);
  return values;
}

/** The plan that an EXECUTE names, and its arguments' values. */
export function* resolveExecute(statement: Statement, node: ExecuteStmt): Task<[QueryPlan, Row]> {
  const { prepared, columns } = statement.session.statements.require(node.name ?? '');
  if (!prepared.isQuery)
    throw new SqlError(SqlState.featureNotSupported, `prepared statement "${node.name}" is not a query`);
  const resolved = prepared.resolve(statement, yield* argumentsOf(statement, node));
  checkResultUnchanged(resolved[0].columns, columns);
  return resolved;
}

defineCommand('ExecuteStmt', {
  columns: ({ name = '' }, session) => session?.statements.get(name)?.columns,
  *run(statement, node) {
    const { prepared } = statement.session.statements.require(node.name ?? '');
    if (prepared.ast && wrapsQuery(prepared.ast))
      return yield* execute(statement.session, prepared, yield* argumentsOf(statement, node));
    return yield* runPlan(statement, ...(yield* resolveExecute(statement, node)));
  },
});

defineCommand('DeallocateStmt', {
  onSession({ statements }, { name }) {
    if (name === undefined) statements.clear();
    else if (statements.require(name)) statements.delete(name);
    return { tag: name === undefined ? 'DEALLOCATE ALL' : 'DEALLOCATE' };
  },
});

defineDiscard('ALL', ({ session }) => session.statements.clear());

defineSystemTable({
  schema: 'pg_catalog',
  name: 'pg_prepared_statements',
  columns: {
    name: text,
    statement: text,
    prepare_time: timestamptz,
    parameter_types: arrayType(regtype),
    from_sql: bool,
    generic_plans: int8,
    custom_plans: int8,
  },
  rows: (env) =>
    [...(env as Statement).session.statements]
      .filter(([name]) => name !== '')
      .map(([name, { sql, prepared, preparedAt, paramTypes, fromSql = false }]) => ({
        name,
        statement: redacted(sql),
        prepare_time: preparedAt,
        parameter_types: arrayOf(paramTypes.map(({ oid }) => oid)),
        from_sql: fromSql,
        generic_plans: prepared.genericPlans,
        custom_plans: prepared.customPlans,
      })),
});
