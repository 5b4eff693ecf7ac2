// How each kind of statement that gives a plan is bound.
import type { WithClause } from 'libpg-query';
import { must } from '../../catalog/errors.ts';
import { bindProcedureCall } from '../routines/call.ts';
import { as } from './ast.ts';
import { bindCursorQuery } from './cursors.ts';
import { bindMerge } from './merge.ts';
import { bindDelete, bindInsert, bindUpdate } from './modify.ts';
import { defineQueries } from './query.ts';
import type { Scope } from './scope.ts';
import { bindSelectStatement } from './select.ts';
import type { BoundQuery } from './targets.ts';
import { bindWith } from './with.ts';

function change<N extends { withClause?: WithClause }>(tag: string, bind: (scope: Scope, node: N) => BoundQuery) {
  return (scope: Scope, node: N) => {
    const query = bindWith(scope, node, (inner) => bind(inner, node));
    return { ...query, tag, returnsRows: query.columns.length > 0 };
  };
}

defineQueries(bindSelectStatement, {
  SelectStmt: (scope, node) => ({ ...bindSelectStatement(scope, node), tag: 'SELECT', returnsRows: true }),
  InsertStmt: change('INSERT 0', bindInsert),
  UpdateStmt: change('UPDATE', bindUpdate),
  DeleteStmt: change('DELETE', bindDelete),
  MergeStmt: change('MERGE', bindMerge),
  CallStmt: bindProcedureCall,
  DeclareCursorStmt: (scope, { query }) => ({
    ...bindCursorQuery(scope, must(as(query, 'SelectStmt'))),
    tag: 'DECLARE CURSOR',
    returnsRows: false,
  }),
});
