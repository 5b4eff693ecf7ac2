import { SqlError, SqlState } from '../../catalog/errors.ts';
import { conjunctsOf, type Expr } from '../algebra/expression.ts';
import { type Ast, locationOf } from './ast.ts';
import { toBoolean } from './coerce.ts';
import { bindExpression } from './expression.ts';
import type { Scope } from './scope.ts';

export function asCondition({ binder, level }: Scope, value: Expr, construct: string, location?: number): Expr {
  const condition = toBoolean(binder, value, construct, location);
  if (!level.readsAny(condition, level.setCalls)) return condition;
  throw new SqlError(SqlState.datatypeMismatch, `argument of ${construct} must not return a set`, { location });
}

export const bindCondition = (scope: Scope, node: Ast, construct = scope.clause.name): Expr =>
  asCondition(scope, bindExpression(scope, node), construct, locationOf(node));

export const bindWhere = (scope: Scope, node: Ast | undefined): Expr[] =>
  node ? conjunctsOf(bindCondition(scope.in({ name: 'WHERE', liftsLiterals: true }), node)) : [];
