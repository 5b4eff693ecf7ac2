import type { SelectStmt } from 'libpg-query';
import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { orderOf } from '../../catalog/types/type.ts';
import { type ColumnRef, conjunctsOf, type Expr } from '../algebra/expression.ts';
import { filter, type Plan, passThrough, type SortKey } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import type { Ast } from './ast.ts';
import type { Binder } from './binder.ts';
import { bindCondition } from './expression.ts';
import { bindFrom, crossJoin } from './from.ts';
import { Grouping } from './grouping.ts';
import { bindLimit, bindListItem, bindOrderBy } from './order.ts';
import { bindRowLocks } from './row-locks.ts';
import type { Scope } from './scope.ts';
import { bindSetOperation, bindValues } from './set-operation.ts';
import { type BoundQuery, bindTargets, Projection } from './targets.ts';

export const bindWhere = (scope: Scope, node: Ast | undefined): Expr[] =>
  node ? conjunctsOf(bindCondition(scope.in({ name: 'WHERE', liftsLiterals: true }), node)) : [];

export function distinct(binder: Binder, input: Plan, columns: readonly ColumnRef[]): Plan {
  for (const { type } of columns) orderOf(binder.catalog.type(type), 'equality');
  return { kind: 'aggregate', input, groups: [...new Set(columns)].map(passThrough), aggregates: [] };
}

const sorted = (input: Plan, keys: readonly SortKey[]): Plan =>
  keys.length > 0 ? { kind: 'sort', input, keys } : input;

/** `scope` is the query's own, and sees nothing yet. For `leavesUntyped`, see `Projection.outputFor`. */
export function bindSelect(scope: Scope, node: SelectStmt, leavesUntyped = false): BoundQuery {
  if (node.withClause) throw unsupported('WITH', node.withClause.location);
  if (node.intoClause) throw unsupported('SELECT INTO');
  if (node.windowClause) throw unsupported('WINDOW');
  if (node.op === 'SETOP_NONE' && !node.valuesLists) return bindSimpleSelect(scope, node, leavesUntyped);
  if (node.lockingClause) throw unsupported('locking rows of a set operation or VALUES');
  return orderResult(
    scope,
    node,
    node.valuesLists ? bindValues(scope, node.valuesLists) : bindSetOperation(scope, node),
  );
}

/** ORDER BY and LIMIT on a query that has no FROM of its own. */
function orderResult(outer: Scope, node: SelectStmt, { plan, columns }: BoundQuery): BoundQuery {
  const targets = columns.map(({ name, column }) => ({ name, value: column }));
  const scope = outer.seeing([{ columns: targets }]);
  for (const { column } of columns) scope.level.columns.add(column.id);
  const projection = new Projection(scope);
  for (const { column } of columns) projection.columnFor(column);
  const keys = bindOrderBy(scope, node.sortClause, targets).map(({ value, ...direction }) => ({
    column: projection.columnFor(value),
    ...direction,
  }));
  const computes = projection.assignments.length > columns.length;
  if (computes && !node.valuesLists)
    throw new SqlError(SqlState.featureNotSupported, 'invalid UNION/INTERSECT/EXCEPT ORDER BY clause');
  return {
    plan: bindLimit(
      scope,
      sorted(computes ? { kind: 'project', input: plan, columns: projection.assignments } : plan, keys),
      node,
    ),
    columns,
  };
}

function bindSimpleSelect(outer: Scope, node: SelectStmt, leavesUntyped: boolean): BoundQuery {
  const { binder, level } = outer;
  const from = bindFrom(outer, node.fromClause);
  const scope = outer.seeing(from.ranges);
  const targets = bindTargets(
    scope.in({ name: 'the select list', allowsAggregates: true, allowsSets: true }),
    node.targetList,
  );
  const source = filter(from.plan, bindWhere(scope, node.whereClause));
  const having =
    node.havingClause && bindCondition(scope.in({ name: 'HAVING', allowsAggregates: true }), node.havingClause);
  const order = bindOrderBy(scope, node.sortClause, targets);
  const keys = (node.groupClause ?? []).map((item) => bindListItem(scope.in({ name: 'GROUP BY' }), item, targets));
  if (node.distinctClause?.some((item) => Object.keys(item).length > 0)) throw unsupported('DISTINCT ON');

  const grouping = node.groupClause || having || level.aggregates.length > 0 ? new Grouping(scope, keys) : undefined;
  const lift = (expr: Expr) => grouping?.lift(expr) ?? expr;
  const projection = new Projection(scope);
  const columns = targets.map((target) =>
    projection.outputFor({ ...target, value: lift(target.value) }, leavesUntyped),
  );
  const selected = projection.assignments.length;
  const sortKeys = order.map(({ value, ...direction }) => ({
    column: projection.columnFor(lift(value)),
    ...direction,
  }));
  const calls = level.setCalls.map(({ column, value, depth }) => ({ call: lift(value), columns: [column], depth }));
  const conditions = having ? [lift(having)] : [];

  let plan = grouping ? filter(grouping.aggregate(source), conditions) : source;
  for (let depth = 0; calls.some((call) => call.depth === depth); depth++)
    plan = crossJoin(plan, { kind: 'functionScan', calls: calls.filter((call) => call.depth === depth) });
  const { assignments } = projection;
  if (node.lockingClause) {
    if (grouping || node.distinctClause) throw unsupported('locking rows of a grouped or DISTINCT query');
    // Rows are sorted as the snapshot has them, and the select list is computed from them as they are once locked.
    const ordering = order.map((key) => ({
      ...key,
      column: key.value.kind === 'column' ? key.value : binder.newColumn(key.value),
    }));
    const computed = ordering
      .filter(({ column, value }) => column !== value)
      .map(({ column, value }) => ({ column, value }));
    if (computed.length > 0)
      plan = { kind: 'project', input: plan, columns: [...outputOf(plan).map(passThrough), ...computed] };
    plan = bindRowLocks(scope, node.lockingClause, source, sorted(plan, ordering));
    return { plan: bindLimit(scope, { kind: 'project', input: plan, columns: assignments }, node), columns };
  }
  plan = { kind: 'project', input: plan, columns: assignments };
  if (node.distinctClause) {
    if (assignments.length > selected) {
      throw new SqlError(
        SqlState.invalidColumnReference,
        'for SELECT DISTINCT, ORDER BY expressions must appear in select list',
      );
    }
    plan = distinct(
      binder,
      plan,
      columns.map(({ column }) => column),
    );
  }
  return { plan: bindLimit(scope, sorted(plan, sortKeys), node), columns };
}
