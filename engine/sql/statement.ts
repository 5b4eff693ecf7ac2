import type { IntoClause, SelectStmt, WithClause } from 'libpg-query';
import type { Oid } from '../../catalog/schema/objects.ts';
import { checkBound } from '../access/queries.ts';
import { bindProcedureCall } from '../routines/call.ts';
import type { Ast } from './ast.ts';
import { as } from './ast.ts';
import type { Binder } from './binder.ts';
import { bindCursorQuery } from './cursors.ts';
import { bindMerge } from './merge.ts';
import { bindDelete, bindInsert, bindUpdate } from './modify.ts';
import { textOf } from './parse.ts';
import { expandPartitions } from './partitions.ts';
import { QueryLevel, Scope } from './scope.ts';
import { bindSelect } from './select.ts';
import type { BoundQuery } from './targets.ts';
import { bindWith } from './with.ts';

export interface BoundStatement extends BoundQuery {
  /** The command tag, before its row count. */
  readonly tag: string;
  readonly returnsRows: boolean;
  /** As written, if that is known. */
  readonly text?: string;
  /** For a cursor: its last columns are the ids of the current rows of these tables. */
  readonly rowsOf?: readonly Oid[];
}

/** The INTO of a set operation is written in its first SELECT. */
export const intoOf = (node: SelectStmt): IntoClause | undefined => (node.larg ? intoOf(node.larg) : node.intoClause);

const withoutInto = (node: SelectStmt): SelectStmt =>
  node.larg ? { ...node, larg: withoutInto(node.larg) } : { ...node, intoClause: undefined };

/** Whether a statement becomes a plan. All others are commands. */
export const isQuery = (node: Ast): boolean =>
  ('SelectStmt' in node && !intoOf(node.SelectStmt)) ||
  'CallStmt' in node ||
  'InsertStmt' in node ||
  'UpdateStmt' in node ||
  'DeleteStmt' in node ||
  'MergeStmt' in node;

/** Any statement that gives a plan, at the top or in WITH. */
export function bindQuery(scope: Scope, node: Ast): BoundStatement {
  const change = <N extends { withClause?: WithClause }>(
    tag: string,
    statement: N,
    bind: (scope: Scope, node: N) => BoundQuery,
  ) => {
    const query = bindWith(scope, statement, (inner) => bind(inner, statement));
    return { ...query, tag, returnsRows: query.columns.length > 0 };
  };
  if ('SelectStmt' in node) return { ...bindSelect(scope, node.SelectStmt), tag: 'SELECT', returnsRows: true };
  if ('InsertStmt' in node) return change('INSERT 0', node.InsertStmt, bindInsert);
  if ('UpdateStmt' in node) return change('UPDATE', node.UpdateStmt, bindUpdate);
  if ('DeleteStmt' in node) return change('DELETE', node.DeleteStmt, bindDelete);
  if ('MergeStmt' in node) return change('MERGE', node.MergeStmt, bindMerge);
  if ('CallStmt' in node) return bindProcedureCall(scope, node.CallStmt);
  const declared = as(as(node, 'DeclareCursorStmt')?.query, 'SelectStmt');
  if (declared) return { ...bindCursorQuery(scope, declared), tag: 'DECLARE CURSOR', returnsRows: false };
  throw new Error('not a query');
}

export function bindStatement(binder: Binder, node: Ast): BoundStatement {
  const bound = { ...bindUnexpanded(binder, node), text: textOf(node) };
  return binder.readsPartitions ? { ...bound, plan: expandPartitions(binder, bound.plan) } : bound;
}

/** For CREATE TABLE AS and SELECT INTO, it binds the query that gives the rows. */
export function bindUnexpanded(binder: Binder, node: Ast): BoundStatement {
  const into = 'SelectStmt' in node && intoOf(node.SelectStmt) && { SelectStmt: withoutInto(node.SelectStmt) };
  const bound = bindQuery(
    new Scope(binder, undefined, new QueryLevel(true)),
    into || as(node, 'CreateTableAsStmt')?.query || node,
  );
  checkBound(binder, node, bound.plan);
  return bound;
}
