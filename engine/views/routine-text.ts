// A routine's stored body keeps the names that it was written with. These change a copy of it to today's, for printing.

import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import { columnsOf } from '../../catalog/schema/dependencies.ts';
import { type Ast, type AstOf, allAs, eachNode, someNode, stringsOf } from '../sql/ast.ts';
import type { PinnedColumn, PinnedRange } from './stored-query.ts';

/** Beside a table, a parameter goes by the routine's name too, so that no column can be taken for it. */
export function qualifyParameters(tree: Ast, oldName: string, name: string): void {
  const hasTables = someNode(tree, 'relname');
  eachNode(tree, (node: PinnedColumn) => {
    if (!node.isParameter) return;
    const { fields = [] } = node;
    const isQualified = fields.length > 1 && stringsOf(fields)[0] === oldName;
    if (isQualified || hasTables) node.fields = [{ String: { sval: name } }, ...fields.slice(Number(isQualified))];
  });
}

type Change = AstOf<'InsertStmt'> & AstOf<'UpdateStmt'> & AstOf<'MergeStmt'>;

/** In column lists, SET lists and conflict targets. */
export function renameWrittenColumns({ catalog }: Env, tree: Ast): void {
  eachNode(tree, (node, key) => {
    if (!/^(Insert|Update|Merge)Stmt$/.test(key)) return;
    const { relation, cols, targetList, onConflictClause: conflict, mergeWhenClauses } = node as Change;
    const pin = must((relation as PinnedRange).pin);
    const columns = columnsOf(must(catalog.find(pin.oid)));
    const lists = [
      cols,
      targetList,
      conflict?.targetList,
      ...allAs(mergeWhenClauses, 'MergeWhenClause').map((when) => when.targetList),
    ];
    const written = [
      ...lists.flatMap((list) => allAs(list, 'ResTarget')),
      ...allAs(conflict?.infer?.indexElems, 'IndexElem'),
    ];
    for (const column of written) column.name &&= columns[pin.columns.indexOf(column.name)]?.name;
  });
}
