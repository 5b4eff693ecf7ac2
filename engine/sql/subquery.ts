import type { SubLink } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { constant, type Expr, not } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { as, stringsOf, syntaxError } from './ast.ts';
import { toBoolean } from './coerce.ts';
import { bindExpression } from './expression.ts';
import { applyOperator, withValue } from './operators.ts';
import type { Scope } from './scope.ts';
import { bindSelect } from './select.ts';

const firstRows = (input: Plan, count: number): Plan => ({ kind: 'limit', input, count: constant(int8.oid, count) });

export function bindSubquery(scope: Scope, { subLinkType, subselect, testexpr, operName, location }: SubLink): Expr {
  const { binder, clause } = scope;
  if (clause.forbidsSubqueries)
    throw new SqlError(SqlState.featureNotSupported, `cannot use subquery in ${clause.name}`, { location });
  const query = bindSelect(scope.nested(), must(as(subselect, 'SelectStmt')));
  if (subLinkType === 'EXISTS_SUBLINK') {
    return { kind: 'subquery', mode: 'exists', type: bool.oid, plan: firstRows(query.plan, 1), columns: [], args: [] };
  }
  const operand = testexpr && bindExpression(scope, testexpr);
  const columns = query.columns.map(({ column }) => column);
  const [column] = columns;
  if (!column || columns.length > 1) {
    throw syntaxError(
      operand ? `subquery has too ${column ? 'many' : 'few'} columns` : 'subquery must return only one column',
      location,
    );
  }
  if (subLinkType === 'EXPR_SUBLINK') {
    // A second row is an error, so there is no need to read past it.
    return {
      kind: 'subquery',
      mode: 'scalar',
      type: column.type,
      typmod: column.typmod,
      plan: firstRows(query.plan, 2),
      columns,
      args: [],
    };
  }
  if (!operand) throw unsupported('ARRAY (subquery)', location);
  return withValue(binder, operand, (left) => {
    const test = toBoolean(
      binder,
      applyOperator(binder, stringsOf(operName).at(-1) ?? '=', [left, column], location),
      'ANY',
      location,
    );
    const any = (arg: Expr): Expr => ({
      kind: 'subquery',
      mode: 'any',
      type: bool.oid,
      plan: query.plan,
      columns,
      args: [arg],
    });
    return subLinkType === 'ALL_SUBLINK' ? not(any(not(test))) : any(test);
  });
}
