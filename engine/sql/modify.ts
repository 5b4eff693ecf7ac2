// INSERT, UPDATE and DELETE.

import type { DeleteStmt, InsertStmt, UpdateStmt } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { Column, Table } from '../../catalog/schema/objects.ts';
import { xid } from '../../catalog/types/system.ts';
import { behindBarrier } from '../access/barrier.ts';
import { checkAssigned } from '../access/queries.ts';
import { securedChange } from '../access/row-security.ts';
import type { Expr } from '../algebra/expression.ts';
import { filter, ONE_ROW, type Plan, type PlanOf, passThrough } from '../algebra/plan.ts';
import { isLateral, isVolatile, outputOf } from '../algebra/walk.ts';
import { inTurnIfSeen } from '../routines/table-use.ts';
import { planOf } from '../views/expand.ts';
import { type WriteTarget, writeTargetNamed } from '../views/updatable.ts';
import {
  assign,
  bindGivenList,
  checkInsertCount,
  columnsSetBy,
  type Given,
  insertedRow,
  insertTargets,
  updatedRow,
} from './assignments.ts';
import { type Ast, as, itemsOf } from './ast.ts';
import { bindWhere } from './conditions.ts';
import { bindCurrentOf } from './cursors.ts';
import { bindFrom } from './from.ts';
import { bindOnConflict } from './on-conflict.ts';
import { bindSelect } from './query.ts';
import type { Range, Scope } from './scope.ts';
import { SetCalls } from './set-calls.ts';
import { evenRows } from './set-operation.ts';
import { type BoundQuery, bindTargets, Projection } from './targets.ts';

type Change = InsertStmt | UpdateStmt | DeleteStmt;

/** Adds the modify operator, and RETURNING above it. `others` are the ranges of FROM or USING, and `conditions` the statement's own. */
function finish(
  scope: Scope,
  node: Change,
  target: WriteTarget,
  fields: Omit<PlanOf<'modify'>, 'kind' | 'table' | 'result'>,
  others: readonly Range[],
  conditions: readonly Expr[] = [],
): BoundQuery {
  const { range: written, checks } = target.open(node.relation?.alias?.aliasname);
  const onConflict =
    'onConflictClause' in node && node.onConflictClause
      ? bindOnConflict(scope, target, written, node.onConflictClause)
      : undefined;
  const outcome = onConflict?.conflict ? [scope.binder.newColumn({ type: xid.oid }, 'xmax')] : [];
  const modify: PlanOf<'modify'> = {
    kind: 'modify',
    table: target.relation.oid,
    result: [...written.row, ...outcome],
    ...fields,
    ...onConflict,
  };
  const hidden = [...(written.hidden ?? []), ...outcome.map((value) => ({ name: 'xmax', value }))];
  const returning = scope
    .seeing([{ ...written, hidden }, ...others])
    .in({ name: 'RETURNING', liftsLiterals: 'varying' });
  const projection = new Projection(returning);
  const columns = bindTargets(returning, node.returningClause?.exprs).map((target) => projection.outputFor(target));
  const { security } = target;
  const expressions = () => [
    ...conditions,
    ...projection.assignments.map(({ value }) => value),
    ...(fields.sets ?? []).map((number) => must(fields.values[number])),
    // A conflict target reads the columns that it names.
    ...('onConflictClause' in node && node.onConflictClause?.infer ? written.row : []),
  ];
  const change = inTurnIfSeen(
    scope.binder.env,
    modify,
    projection.assignments.map(({ value }) => value),
  );
  const input = filter(
    security ? securedChange(security, change, expressions()) : change,
    fields.action === 'delete' ? [] : checks,
  );
  return { plan: { kind: 'project', input, columns: projection.assignments }, columns };
}

/** The rows to insert, and the value that each gives to the columns that the statement sets. */
function insertSource(scope: Scope, node: InsertStmt, table: WriteTarget): { input: Plan; values: Map<Column, Expr> } {
  const { binder } = scope;
  const targets = insertTargets(table, node.cols);
  const assigned = (given: readonly Given[]) => {
    checkInsertCount(given.length, targets, node.cols !== undefined);
    checkAssigned(table, 'INSERT', node.cols, given.length);
    return assign(scope, targets, given, undefined, node.override);
  };
  const select = as(node.selectStmt, 'SelectStmt');
  if (
    select &&
    (!select.valuesLists || select.sortClause || select.limitCount || select.limitOffset || select.withClause)
  ) {
    const { plan, columns } = bindSelect(scope.nested(), select, true);
    return { input: plan, values: assigned(columns.map(({ column, untyped }) => ({ value: untyped ?? column }))) };
  }
  const lists = select?.valuesLists ? select.valuesLists.map(itemsOf) : [[]];
  const inner = scope.in({ name: 'VALUES', liftsLiterals: true, allowsSets: lists.length === 1 });
  const rows = evenRows(lists.map((row) => bindGivenList(inner, row))).map(assigned);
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
  const table = writeTargetNamed(scope.binder, must(node.relation), 'insert');
  const { input, values } = insertSource(scope, node, table);
  const { targetList } = node.onConflictClause ?? {};
  if (targetList) checkAssigned(table, 'UPDATE', targetList);
  return finish(
    scope,
    node,
    table,
    { action: 'insert', input, row: [], values: insertedRow(scope, table, values), recheck: [] },
    [],
  );
}

/** The table's rows that an UPDATE or DELETE selects, joined with its FROM or USING. */
function selectedRows(outer: Scope, node: UpdateStmt | DeleteStmt, table: WriteTarget, fromList?: Ast[]) {
  const { range: target, conditions } = table.open(node.relation?.alias?.aliasname);
  for (const { id } of target.row) outer.level.columns.add(id);
  const scan = planOf(
    outer.binder,
    { ...target, relation: table.relation },
    !node.relation?.inh && target.relation === table.relation,
  );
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
  if (cursor && target.relation.kind !== 'table') throw unsupported('WHERE CURRENT OF on a view');
  const own = cursor
    ? [bindCurrentOf(scope, cursor, target.relation as Table, must(target.row[0]))]
    : bindWhere(scope, node.whereClause);
  const recheck = [...conditions, ...(table.isBarrier ? behindBarrier(conditions, own) : own)];
  return {
    scope,
    own,
    others: from.ranges.slice(1),
    fields: { input: filter(from.plan, recheck), row: target.row, recheck },
  };
}

export function bindUpdate(outer: Scope, node: UpdateStmt): BoundQuery {
  const table = writeTargetNamed(outer.binder, must(node.relation), 'update');
  checkAssigned(table, 'UPDATE', node.targetList);
  const { scope, others, fields, own } = selectedRows(outer, node, table, node.fromClause);
  const volatile: Expr[] = [];
  let { input } = fields;
  const values = updatedRow(scope, table, node.targetList, fields.row, (value) => {
    if (!isVolatile(scope.binder.catalog, value)) return value;
    volatile.push(value);
    const column = scope.binder.newColumn(value);
    input = { kind: 'project', input, columns: [...outputOf(input).map(passThrough), { column, value }] };
    return column;
  });
  return finish(
    scope,
    node,
    table,
    { action: 'update', values, sets: columnsSetBy(table, node.targetList), ...fields, input },
    others,
    [...own, ...volatile],
  );
}

export function bindDelete(outer: Scope, node: DeleteStmt): BoundQuery {
  const table = writeTargetNamed(outer.binder, must(node.relation), 'delete');
  table.authorize?.('DELETE');
  const { scope, others, fields, own } = selectedRows(outer, node, table, node.usingClause);
  return finish(scope, node, table, { action: 'delete', values: [], ...fields }, others, own);
}
