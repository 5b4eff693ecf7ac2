import type { Ast } from './ast.ts';
import type { Binder } from './binder.ts';
import { bindDelete, bindInsert, bindUpdate } from './modify.ts';
import { Scope } from './scope.ts';
import { bindSelect } from './select.ts';
import type { BoundQuery } from './targets.ts';

export interface BoundStatement extends BoundQuery {
  /** The command tag, before its row count. */
  readonly tag: string;
  readonly returnsRows: boolean;
}

/** Whether a statement becomes a plan. All others are commands. */
export const isQuery = (node: Ast): boolean =>
  'SelectStmt' in node || 'InsertStmt' in node || 'UpdateStmt' in node || 'DeleteStmt' in node;

export function bindStatement(binder: Binder, node: Ast): BoundStatement {
  const scope = new Scope(binder);
  const change = (tag: string, query: BoundQuery) => ({ ...query, tag, returnsRows: query.columns.length > 0 });
  if ('SelectStmt' in node) return { ...bindSelect(scope, node.SelectStmt), tag: 'SELECT', returnsRows: true };
  if ('InsertStmt' in node) return change('INSERT 0', bindInsert(scope, node.InsertStmt));
  if ('UpdateStmt' in node) return change('UPDATE', bindUpdate(scope, node.UpdateStmt));
  if ('DeleteStmt' in node) return change('DELETE', bindDelete(scope, node.DeleteStmt));
  throw new Error('not a query');
}
