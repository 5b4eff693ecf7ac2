import type { IntoClause, SelectStmt } from 'libpg-query';
import type { Oid } from '../../catalog/schema/objects.ts';
import { checkBound } from '../access/queries.ts';
import type { Ast } from './ast.ts';
import { as } from './ast.ts';
import type { Binder } from './binder.ts';
import { textOf } from './parse.ts';
import { expandPartitions } from './partitions.ts';
import { bindQuery } from './query.ts';
import { QueryLevel, Scope } from './scope.ts';
import type { BoundQuery } from './targets.ts';

export interface BoundStatement extends BoundQuery {
  /** The command tag, before its row count. */
  readonly tag: string;
  readonly returnsRows: boolean;
  /** As written, if that is known. */
  readonly text?: string;
  /** For a cursor: its last columns are the ids of the current rows of these tables. */
  readonly rowsOf?: readonly Oid[];
  readonly readsPartitions?: boolean;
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

/** Whether a command is bound as the query in it, whose parameters are then its own. */
export function wrapsQuery(node: Ast): boolean {
  return (
    'DeclareCursorStmt' in node ||
    ('SelectStmt' in node && !isQuery(node)) ||
    !!as(as(node, 'CreateTableAsStmt')?.query, 'SelectStmt')
  );
}

export function bindStatement(binder: Binder, node: Ast): BoundStatement {
  const bound = { ...bindUnexpanded(binder, node), text: textOf(node) };
  return binder.readsPartitions
    ? { ...bound, plan: expandPartitions(binder, bound.plan), readsPartitions: true }
    : bound;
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
