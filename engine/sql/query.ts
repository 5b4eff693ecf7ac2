import type { SelectStmt } from 'libpg-query';
import { must } from '../../catalog/errors.ts';
import { type Ast, type AstKind, type AstOf, as, kindOf } from './ast.ts';
import type { Scope } from './scope.ts';
import type { BoundStatement } from './statement.ts';
import type { BoundQuery } from './targets.ts';

type QueryBinders = { readonly [K in AstKind]?: (scope: Scope, node: AstOf<K>) => BoundStatement };
type SelectBinder = (scope: Scope, node: SelectStmt, leavesUntyped?: boolean) => BoundQuery;

let binders: QueryBinders;
let selectBinder: SelectBinder;

/** Queries nest in every clause, so the clauses depend on this file and not it on them. `query-kinds.ts` lists them. */
export function defineQueries(select: SelectBinder, all: QueryBinders): void {
  selectBinder = select;
  binders = all;
}

export const bindSelect: SelectBinder = (scope, node, leavesUntyped) => selectBinder(scope, node, leavesUntyped);

/** Any statement that gives a plan, at the top or in WITH. */
export function bindQuery(scope: Scope, node: Ast): BoundStatement {
  const kind = kindOf(node);
  const bind = must(binders[kind]) as (scope: Scope, node: unknown) => BoundStatement;
  return bind(scope, as(node, kind));
}
