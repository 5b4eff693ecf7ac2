// INSERT, UPDATE and DELETE.
import type { DeleteStmt, InsertStmt, RangeVar, ResTarget, UpdateStmt } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { type Column, findColumn, liveColumns, type Table } from '../../catalog/schema/objects.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { constant, type Expr } from '../algebra/expression.ts';
import { filter, type Plan, type PlanOf } from '../algebra/plan.ts';
import { type Ast, allAs, as, locationOf, nameOfRange, syntaxError } from './ast.ts';
import { coerceToColumn } from './coerce.ts';
import { bindExpression } from './expression.ts';
import { bindFrom, rangeOver, requireRelation, scanOf } from './from.ts';
import type { Range, Scope } from './scope.ts';
import { bindSelect, bindWhere } from './select.ts';
import { rowsOfValues } from './set-operation.ts';
import { defaultOf } from './stored-expression.ts';
import { type BoundQuery, bindTargets, Projection } from './targets.ts';

type Change = InsertStmt | UpdateStmt | DeleteStmt;

function targetTable({ binder }: Scope, node: Change): Table {
  const range = must<RangeVar>(node.relation);
  const relation = requireRelation(binder.env, nameOfRange(range), range.location);
  if (relation.kind === 'table') return relation;
  throw new SqlError(SqlState.insufficientPrivilege, `permission denied: "${relation.name}" is read-only`);
}

function targetColumns(
  table: Table,
  targets: readonly ResTarget[],
  twice: (name: string, location?: number) => SqlError,
): Column[] {
  return targets.map(({ name = '', indirection, location }, i) => {
    if (indirection) throw unsupported('assignment to a part of a column', location);
    if (targets.findIndex((other) => other.name === name) < i) throw twice(name, location);
    const column = findColumn(table, name);
    if (!column)
      throw new SqlError(SqlState.undefinedColumn, `column "${name}" of relation "${table.name}" does not exist`, {
        location,
      });
    return column;
  });
}

function assignedValue(scope: Scope, node: Ast, column: Column): Expr {
  if ('SetToDefault' in node) return defaultOf(scope.binder, column);
  return coerceToColumn(scope.binder, bindExpression(scope, node), column, locationOf(node));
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
  const input: Plan = { kind: 'modify', table: table.oid, result: written.row, ...fields };
  const returning = scope.seeing([written, ...others]).in({ name: 'RETURNING' });
  const projection = new Projection(returning);
  const columns = bindTargets(returning, node.returningClause?.exprs).map((target) => projection.outputFor(target));
  return { plan: { kind: 'project', input, columns: projection.assignments }, columns };
}

/** The rows to insert, and the value that each gives to the leading target columns. */
function insertSource(scope: Scope, node: InsertStmt, columns: readonly Column[]): { input: Plan; given: Expr[] } {
  const { binder } = scope;
  const checkCount = (count: number) => {
    if (count > columns.length) throw syntaxError('INSERT has more expressions than target columns');
    if (node.cols && count < columns.length) throw syntaxError('INSERT has more target columns than expressions');
  };
  const select = as(node.selectStmt, 'SelectStmt');
  if (
    select &&
    (!select.valuesLists || select.sortClause || select.limitCount || select.limitOffset || select.withClause)
  ) {
    const query = bindSelect(scope.nested(), select, true);
    checkCount(query.columns.length);
    return {
      input: query.plan,
      given: query.columns.map(({ column, untyped }, i) => coerceToColumn(binder, untyped ?? column, must(columns[i]))),
    };
  }
  const lists = select?.valuesLists ? rowsOfValues(select.valuesLists) : [[]];
  const count = must(lists[0]).length;
  checkCount(count);
  const inner = scope.in({ name: 'VALUES', liftsLiterals: true });
  const rows = lists.map((row) => row.map((cell, i) => assignedValue(inner, cell, must(columns[i]))));
  const given = columns.slice(0, count).map((column) => binder.newColumn(column, column.name));
  return { input: { kind: 'values', columns: given, rows }, given };
}

export function bindInsert(scope: Scope, node: InsertStmt): BoundQuery {
  if (node.onConflictClause) throw unsupported('ON CONFLICT', node.onConflictClause.location);
  const table = targetTable(scope, node);
  const twice = (name: string, location?: number) =>
    new SqlError(SqlState.duplicateColumn, `column "${name}" specified more than once`, { location });
  const columns = node.cols ? targetColumns(table, allAs(node.cols, 'ResTarget'), twice) : liveColumns(table);
  const { input, given } = insertSource(scope, node, columns);
  const values = [
    constant(int8.oid, null),
    ...table.columns.map((column) => given[columns.indexOf(column)] ?? defaultOf(scope.binder, column)),
  ];
  return finish(scope, node, table, { action: 'insert', input, row: [], values, recheck: [] }, []);
}

/** The table's rows that an UPDATE or DELETE selects, joined with its FROM or USING. */
function selectedRows(outer: Scope, node: UpdateStmt | DeleteStmt, table: Table, fromList?: Ast[]) {
  const target = rangeOver(outer.binder, table, node.relation?.alias?.aliasname);
  for (const { id } of target.row) outer.level.columns.add(id);
  const from = bindFrom(outer, fromList, { plan: scanOf(table, must(target.alias), target.row), ranges: [target] });
  const scope = outer.seeing(from.ranges);
  const recheck = bindWhere(scope, node.whereClause);
  return {
    scope,
    others: from.ranges.slice(1),
    fields: { input: filter(from.plan, recheck), row: target.row, recheck },
  };
}

export function bindUpdate(outer: Scope, node: UpdateStmt): BoundQuery {
  const table = targetTable(outer, node);
  const { scope, others, fields } = selectedRows(outer, node, table, node.fromClause);
  const targets = allAs(node.targetList, 'ResTarget');
  const columns = targetColumns(table, targets, (name) => syntaxError(`multiple assignments to same column "${name}"`));
  const values: Expr[] = [...fields.row];
  for (const [i, column] of columns.entries()) {
    values[column.number] = assignedValue(
      scope.in({ name: 'UPDATE', liftsLiterals: true }),
      must(targets[i]?.val),
      column,
    );
  }
  return finish(scope, node, table, { action: 'update', values, ...fields }, others);
}

export function bindDelete(outer: Scope, node: DeleteStmt): BoundQuery {
  const table = targetTable(outer, node);
  const { scope, others, fields } = selectedRows(outer, node, table, node.usingClause);
  return finish(scope, node, table, { action: 'delete', values: [], ...fields }, others);
}
