// How each kind of expression is bound.

import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { unknown } from '../../catalog/types/pseudo.ts';
import { orderOf } from '../../catalog/types/type.ts';
import { and, constant, type Expr, FALSE, isNull, not, or, TRUE } from '../algebra/expression.ts';
import { writtenAs } from '../algebra/written-form.ts';
import { bindArray } from './arrays.ts';
import { type Ast, type AstOf, allAs, as, locationOf, syntaxError } from './ast.ts';
import { bindCall } from './call-expressions.ts';
import { coerce, orText, unify } from './coerce.ts';
import { bindCollate } from './collation.ts';
import { asCondition, bindCondition } from './conditions.ts';
import { bindExpression, defineExpressions } from './expression.ts';
import { bindGroupingCall } from './grouping.ts';
import { bindColumnRef, bindIndirection } from './indirection.ts';
import { bindLiteral } from './literals.ts';
import { bindOperator } from './operator-expressions.ts';
import { applyOperator, withValue } from './operators.ts';
import { anonymousRow, nullTest } from './rows.ts';
import type { Scope } from './scope.ts';
import { bindSubquery } from './subquery.ts';
import { bindExpanded } from './targets.ts';
import { resolveTypeName } from './type-names.ts';
import { bindValueKeyword } from './value-keywords.ts';

const MAX_PARAMETERS = 65_535;

const bindAll = (scope: Scope, nodes: readonly Ast[] = []): Expr[] => nodes.map((node) => bindExpression(scope, node));

function bindCase(scope: Scope, { arg, args, defresult, location }: AstOf<'CaseExpr'>): Expr {
  const { binder } = scope;
  const build = (operand?: Expr): Expr => {
    const whens = allAs(args, 'CaseWhen');
    const conditions = whens.map((when) => {
      const test = bindExpression(scope, must(when.expr));
      return asCondition(
        scope,
        operand ? applyOperator(binder, '=', [operand, test], when.location) : test,
        'CASE/WHEN',
        when.location,
      );
    });
    const inner = scope.in({ ...scope.clause, allowsSets: false });
    // PostgreSQL weighs the ELSE first when it picks the type.
    const otherwise = defresult ? bindExpression(inner, defresult) : constant(unknown.oid, null);
    const results = unify(
      binder,
      [otherwise, ...whens.map((when) => bindExpression(inner, must(when.result)))],
      'CASE',
      location,
    );
    return {
      ...results,
      kind: 'case',
      args: [...conditions.flatMap((condition, i) => [condition, must(results.args[i + 1])]), must(results.args[0])],
    };
  };
  return arg ? withValue(binder, orText(binder, bindExpression(scope, arg)), build) : build();
}

defineExpressions({
  A_Const: bindLiteral,
  A_Expr: bindOperator,
  FuncCall: bindCall,
  SubLink: bindSubquery,
  CaseExpr: bindCase,
  GroupingFunc: bindGroupingCall,

  ColumnRef: bindColumnRef,
  A_ArrayExpr: bindArray,
  RowExpr: (scope, { args }) => anonymousRow(bindExpanded(scope, args)),
  A_Indirection: (scope, { arg, indirection = [] }) =>
    bindIndirection(scope, bindExpression(scope, must(arg)), indirection, locationOf(arg)),

  ParamRef({ binder: { paramTypes, variables } }, { number = 0, location }) {
    const variable = variables?.numbered(number);
    if (variable) return variable;
    if (!paramTypes || number < 1 || number > MAX_PARAMETERS) {
      throw new SqlError(SqlState.undefinedParameter, `there is no parameter $${number}`, { location });
    }
    paramTypes.length = Math.max(paramTypes.length, number);
    return { kind: 'param', index: number - 1, type: paramTypes[number - 1] ?? unknown.oid };
  },

  TypeCast(scope, { arg, typeName, location }) {
    const { type, typmod } = resolveTypeName(scope.binder.env, must(typeName));
    const array = as(arg, 'A_ArrayExpr');
    const { base = scope.binder.catalog.type(type) } = scope.binder.catalog.type(type);
    const value = array && base.element ? bindArray(scope, array, base, typmod) : bindExpression(scope, must(arg));
    return coerce(scope.binder, value, type, 'explicit', typmod, location);
  },

  BoolExpr(scope, { boolop = 'AND_EXPR', args = [] }) {
    const terms = args.map((arg) => bindCondition(scope, arg, boolop.replace('_EXPR', '')));
    return boolop === 'NOT_EXPR' ? not(must(terms[0])) : boolop === 'AND_EXPR' ? and(terms) : or(terms);
  },

  NullTest: (scope, { arg, nulltesttype }) =>
    nullTest(scope.binder, bindExpression(scope, must(arg)), nulltesttype === 'IS_NULL'),

  BooleanTest(scope, { arg, booltesttype = 'IS_TRUE' }) {
    const value = bindCondition(scope, must(arg), booltesttype.replaceAll('_', ' '));
    const orElse = (fallback: Expr): Expr => ({ kind: 'coalesce', type: value.type, args: [value, fallback] });
    const test = booltesttype.endsWith('UNKNOWN')
      ? isNull(value)
      : booltesttype.endsWith('TRUE')
        ? orElse(FALSE)
        : not(orElse(TRUE));
    return writtenAs(
      booltesttype.includes('_NOT_') ? not(test) : test,
      (text) => `(${text(value)} ${booltesttype.replaceAll('_', ' ')})`,
    );
  },

  CoalesceExpr: (scope, { args, location }) => ({
    kind: 'coalesce',
    ...unify(scope.binder, bindAll(scope.in({ ...scope.clause, allowsSets: false }), args), 'COALESCE', location),
  }),

  MinMaxExpr(scope, { op, args, location }) {
    const kind = op === 'IS_GREATEST' ? 'greatest' : 'least';
    const unified = unify(scope.binder, bindAll(scope, args), kind.toUpperCase(), location);
    orderOf(scope.binder.catalog.type(unified.type));
    return { kind, ...unified };
  },

  CollateClause: bindCollate,

  SQLValueFunction: ({ binder }, node) => bindValueKeyword(binder, node),

  SetToDefault(_, { location }) {
    throw syntaxError('DEFAULT is not allowed in this context', location);
  },
});
