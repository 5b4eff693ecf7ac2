import { unsupported } from '../../catalog/errors.ts';
import { checkDeadline } from '../algebra/deadline.ts';
import type { Expr } from '../algebra/expression.ts';
import { type Ast, type AstKind, type AstOf, as, describeKind, kindOf, locationOf } from './ast.ts';
import type { Scope } from './scope.ts';

type ExpressionBinders = { readonly [K in AstKind]?: (scope: Scope, node: AstOf<K>) => Expr };

let binders: ExpressionBinders;

/** Each kind binds its own operands, so it depends on this file and not this on it. `expression-kinds.ts` lists them. */
export function defineExpressions(all: ExpressionBinders): void {
  binders = all;
}

export function bindExpression(scope: Scope, node: Ast): Expr {
  checkDeadline();
  const kind = kindOf(node);
  const bind = binders[kind] as ((scope: Scope, node: unknown) => Expr) | undefined;
  if (!bind) throw unsupported(describeKind(kind), locationOf(node));
  const bound = bind(scope, as(node, kind));
  scope.binder.observer?.expression(node, bound);
  return bound;
}
