// INSERT, UPDATE and DELETE.

import type { DeleteStmt, InsertStmt, MergeStmt, RangeVar, UpdateStmt } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Column, Table } from '../../catalog/schema/objects.ts';
import { xid } from '../../catalog/types/system.ts';
import type { Expr } from '../algebra/expression.ts';
import { filter, ONE_ROW, type Plan, type PlanOf, passThrough } from '../algebra/plan.ts';
import { isLateral, isVolatile, outputOf } from '../algebra/walk.ts';
import { writableSource } from '../sources/writable.ts';
import {
  assign,
  bindGivenList,
  checkInsertCount,
  type Given,
  insertedRow,
  insertTargets,
  updatedRow,
} from './assignments.ts';
import { type Ast, as, nameOfRange } from './ast.ts';
import { bindCurrentOf } from './cursors.ts';
import { bindFrom, rangeOver, requireRelation, scanOf } from './from.ts';
import { bindOnConflict } from './on-conflict.ts';
import type { Range, Scope } from './scope.ts';
import { bindSelect, bindWhere } from './select.ts';
import { SetCalls } from './set-calls.ts';
import { rowsOfValues } from './set-operation.ts';
import { type BoundQuery, bindTargets, Projection } from './targets.ts';

type Change = InsertStmt | UpdateStmt | DeleteStmt;

export function targetTable({ binder }: Scope, node: Change | MergeStmt): Table {
  const range = must<RangeVar>(node.relation);
  const relation = requireRelation(binder.env, nameOfRange(range), range.location);
  if (relation.kind === 'table') return relation;
  if (relation.kind === 'foreignTable') return writableSource(binder.catalog, relation, node);
  throw new SqlError(SqlState.insufficientPrivilege, `permission denied: "${relation.name}" is read-only`);
}

/** Adds the modify operator, and RETURNING above it. `others` are the ranges of FROM or USING. */
function finish(
  scope: Scope,
  node: Change,
  table: Table,
  fields: Omit<PlanOf<'modify'>, 'kind' | 'table' | 'result'>,
  others: readonly Range[],
): BoundQuery {
  const written = rangeOver(scope.binder, table, node.relation?.alias?.aliasname);
  const onConflict =
    'onConflictClause' in node && node.onConflictClause
      ? bindOnConflict(scope, table, written, node.onConflictClause)
      : undefined;
  const outcome = onConflict ? [scope.binder.newColumn({ type: xid.oid }, 'xmax')] : [];
  const input: Plan = {
    kind: 'modify',
    table: table.oid,
    result: [...written.row, ...outcome],
    ...fields,
    ...onConflict,
  };
  const hidden = [...(written.hidden ?? []), ...outcome.map((value) => ({ name: 'xmax', value }))];
  const returning = scope.seeing([{ ...written, hidden }, ...others]).in({ name: 'RETURNING' });
  const projection = new Projection(returning);
  const columns = bindTargets(returning, node.returningClause?.exprs).map((target) => projection.outputFor(target));
  return { plan: { kind: 'project', input, columns: projection.assignments }, columns };
}

/** The rows to insert, and the value that each gives to the columns that the statement sets. */
function insertSource(scope: Scope, node: InsertStmt, table: Table): { input: Plan; values: Map<Column, Expr> } {
  const { binder } = scope;
  const targets = insertTargets(table, node.cols);
  const assigned = (given: readonly Given[]) => {
    checkInsertCount(given.length, targets, node.cols !== undefined);
    return assign(scope, targets, given);
  };
  const select = as(node.selectStmt, 'SelectStmt');
  if (
    select &&
    (!select.valuesLists || select.sortClause || select.limitCount || select.limitOffset || select.withClause)
  ) {
    const { plan, columns } = bindSelect(scope.nested(), select, true);
    return { input: plan, values: assigned(columns.map(({ column, untyped }) => ({ value: untyped ?? column }))) };
  }
  const lists = select?.valuesLists ? rowsOfValues(select.valuesLists) : [[]];
  const inner = scope.in({ name: 'VALUES', liftsLiterals: true, allowsSets: lists.length === 1 });
  const rows = lists.map((row) => assigned(bindGivenList(inner, row)));
  const first = must(rows[0]);
  if (scope.level.setCalls.length > 0)
    return { input: new SetCalls(scope.level.setCalls).expand(ONE_ROW), values: first };
  const values = new Map([...first.keys()].map((column) => [column, binder.newColumn(column, column.name)]));
  return {
    input: { kind: 'values', columns: [...values.values()], rows: rows.map((row) => [...row.values()]) },
    values,
  };
}

export function bindInsert(scope: Scope, node: InsertStmt): BoundQuery {
  const table = targetTable(scope, node);
  const { input, values } = insertSource(scope, node, table);
  return finish(
    scope,
    node,
    table,
    { action: 'insert', input, row: [], values: insertedRow(scope, table, values), recheck: [] },
    [],
  );
}

/** The table's rows that an UPDATE or DELETE selects, joined with its FROM or USING. */
function selectedRows(outer: Scope, node: UpdateStmt | DeleteStmt, table: Table, fromList?: Ast[]) {
  const target = rangeOver(outer.binder, table, node.relation?.alias?.aliasname);
  for (const { id } of target.row) outer.level.columns.add(id);
  const scan = scanOf(table, must(target.alias), target.row);
  const from = bindFrom(outer, fromList, { plan: scan, ranges: [target] });
  for (let join = from.plan; join.kind === 'join'; join = join.left) {
    if (isLateral(scan, join.right))
      throw new SqlError(
        SqlState.invalidColumnReference,
        `invalid reference to FROM-clause entry for table "${target.alias}"`,
      );
  }
  const scope = outer.seeing(from.ranges);
  const cursor = as(node.whereClause, 'CurrentOfExpr');
  const recheck = cursor
    ? [bindCurrentOf(scope, cursor, table, must(target.row[0]))]
    : bindWhere(scope, node.whereClause);
  return {
    scope,
    others: from.ranges.slice(1),
    fields: { input: filter(from.plan, recheck), row: target.row, recheck },
  };
}

export function bindUpdate(outer: Scope, node: UpdateStmt): BoundQuery {
  const table = targetTable(outer, node);
  const { scope, others, fields } = selectedRows(outer, node, table, node.fromClause);
  let { input } = fields;
  const values = updatedRow(scope, table, node.targetList, fields.row, (value) => {
    if (!isVolatile(scope.binder.catalog, value)) return value;
    const column = scope.binder.newColumn(value);
    input = { kind: 'project', input, columns: [...outputOf(input).map(passThrough), { column, value }] };
    return column;
  });
  return finish(scope, node, table, { action: 'update', values, ...fields, input }, others);
}

export function bindDelete(outer: Scope, node: DeleteStmt): BoundQuery {
  const table = targetTable(outer, node);
  const { scope, others, fields } = selectedRows(outer, node, table, node.usingClause);
  return finish(scope, node, table, { action: 'delete', values: [], ...fields }, others);
}
