// DECLARE's query and WHERE CURRENT OF. A cursor returns, unseen, the id of each table row behind its own row.
import type { CurrentOfExpr, SelectStmt } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Oid, Relation } from '../../catalog/schema/objects.ts';
import { type ColumnRef, compare, constant, type Expr } from '../algebra/expression.ts';
import { type Plan, passThrough } from '../algebra/plan.ts';
import type { Statement } from '../session/statement.ts';
import { bindSelect } from './query.ts';
import type { Scope } from './scope.ts';
import type { BoundQuery } from './targets.ts';

type RowIds = { readonly table: Oid; readonly column: ColumnRef }[];

/** Passes the ids up through the operators that keep a row's identity. Those of a join count only if it is locked. */
function exposeRowIds(scope: Scope, plan: Plan, found: RowIds): Plan {
  const [first] = plan.kind === 'scan' ? plan.columns : [];
  if (plan.kind === 'scan' && first && scope.binder.catalog.find(plan.relation)?.kind === 'table')
    found.push({ table: plan.relation, column: first.column });
  for (let lock = plan; lock.kind === 'lock'; lock = lock.input)
    found.push({ table: lock.table, column: must(lock.row[0]) });
  if (plan.kind !== 'project' && plan.kind !== 'filter' && plan.kind !== 'limit' && plan.kind !== 'sort') return plan;
  const input = exposeRowIds(scope, plan.input, found);
  if (plan.kind !== 'project') return { ...plan, input };
  const added = found.filter(({ column }) => !plan.columns.some((other) => other.column.id === column.id));
  return { ...plan, input, columns: [...plan.columns, ...added.map(({ column }) => passThrough(column))] };
}

export function bindCursorQuery(scope: Scope, node: SelectStmt): BoundQuery & { rowsOf: Oid[] } {
  const query = bindSelect(scope, node);
  const found: RowIds = [];
  const plan = exposeRowIds(scope, query.plan, found);
  return {
    plan,
    columns: [...query.columns, ...found.map(({ column }) => ({ name: 'ctid', column }))],
    rowsOf: found.map(({ table }) => table),
  };
}

export function bindCurrentOf(
  { binder }: Scope,
  { cursor_name: written = '' }: CurrentOfExpr,
  table: Relation,
  rowId: ColumnRef,
): Expr {
  binder.reusable = false;
  const name = binder.variables?.cursor(written) ?? written;
  const cursor = (binder.env as Partial<Statement>).session?.cursors?.byName.get(name);
  if (!cursor) throw new SqlError(SqlState.invalidCursorName, `cursor "${name}" does not exist`);
  return compare('=', rowId, constant(rowId.type, cursor.currentRowId(table)));
}
