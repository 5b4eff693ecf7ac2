import type { SelectStmt } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { ROW_NUMBER } from '../../catalog/functions/windows.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { compare, constant, type Expr, sameExpr } from '../algebra/expression.ts';
import { filter, type Plan, type SortKey } from '../algebra/plan.ts';
import { isVolatile, partsOf } from '../algebra/walk.ts';
import type { OrderKey } from '../algebra/window.ts';
import { allAs, syntaxError } from './ast.ts';
import type { Binder } from './binder.ts';
import { bindCondition, bindWhere } from './conditions.ts';
import { bindFrom } from './from.ts';
import { Grouping } from './grouping.ts';
import { bindLimit, bindListItem, bindOrderBy, COMPUTES_ANYTHING, numbered, sortedBy } from './order.ts';
import { bindRowLocks } from './row-locks.ts';
import type { NamedColumn, Scope } from './scope.ts';
import { SetCalls } from './set-calls.ts';
import { bindSetOperation, bindValues, distinct } from './set-operation.ts';
import { type BoundQuery, bindTargets, Projection } from './targets.ts';
import { addWindows, checkNamedWindows, windowsOf } from './windows.ts';
import { bindWith } from './with.ts';

const sorted = (input: Plan, keys: readonly SortKey[]): Plan =>
  keys.length > 0 ? { kind: 'sort', input, keys } : input;

/** `scope` is the query's own, and sees nothing yet. For `leavesUntyped`, see `Projection.outputFor`. */
export function bindSelectStatement(scope: Scope, node: SelectStmt, leavesUntyped = false): BoundQuery {
  return bindWith(scope, node, (inner) => bindBody(inner, node, leavesUntyped));
}

function bindBody(scope: Scope, node: SelectStmt, leavesUntyped: boolean): BoundQuery {
  if (node.intoClause) throw syntaxError('SELECT ... INTO is not allowed here', node.intoClause.rel?.location);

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
      keys,
    ),
    columns,
  };
}

/** DISTINCT ON sorts by its keys first, so ORDER BY must begin with them, and gains those that it lacks. */
function orderForDistinct(written: readonly OrderKey[], keys: readonly Expr[]): readonly OrderKey[] {
  const order = written.filter(
    ({ value }, i) => !written.slice(0, i).some((earlier) => sameExpr(earlier.value, value)),
  );
  const isKey = ({ value }: OrderKey) => keys.some((key) => sameExpr(key, value));
  const missing = keys.filter((key) => !order.some(({ value }) => sameExpr(key, value)));
  if (!(missing.length > 0 ? order : order.slice(0, order.findLastIndex(isKey) + 1)).every(isKey))
    throw new SqlError(
      SqlState.invalidColumnReference,
      'SELECT DISTINCT ON expressions must match initial ORDER BY expressions',
    );
  return [...order, ...missing.map((value) => ({ value, descending: false, nullsFirst: false }))];
}

/** Keeps the first row of each run in which the `count` leading sort keys are equal. */
function firstOfRuns(binder: Binder, input: Plan, keys: readonly SortKey[], count: number): Plan {
  if (count === 0) return input;
  const { plan, number } = numbered(binder, input, ROW_NUMBER, {
    partition: keys.slice(0, count).map(({ column }) => column),
  });
  return filter(plan, [compare('=', number, constant(int8.oid, 1))]);
}

/** A query up to its select list: the rows, and what is to be computed from each. */
interface Selection {
  readonly plan: Plan;
  readonly targets: readonly NamedColumn[];
  readonly order: readonly OrderKey[];
  /** How many of the first keys of `order` DISTINCT ON names. */
  readonly distinctOn: number;
  readonly setCalls: SetCalls;
}

function bindSimpleSelect(outer: Scope, node: SelectStmt, leavesUntyped: boolean): BoundQuery {
  const { binder, level } = outer;
  level.namedWindows = allAs(node.windowClause, 'WindowDef');
  const from = bindFrom(outer, node.fromClause);
  const scope = outer.seeing(from.ranges);
  // Keys are matched with the list by their expressions, and two parameters are never the same.
  const liftsLiterals = node.groupClause || node.distinctClause ? undefined : 'varying';
  const listed = bindTargets(
    scope.in({ name: 'the select list', liftsLiterals, ...COMPUTES_ANYTHING }),
    node.targetList,
  );
  // Grouping sets tell items apart by identity, so a column that is listed again is a copy.
  const targets = node.groupClause?.some((item) => 'GroupingSet' in item)
    ? listed.map((item, i) =>
        listed.findIndex(({ value }) => value === item.value) < i ? { ...item, value: { ...item.value } } : item,
      )
    : listed;
  const source = filter(from.plan, bindWhere(scope, node.whereClause));
  const having =
    node.havingClause && bindCondition(scope.in({ name: 'HAVING', allowsAggregates: true }), node.havingClause);
  const written = bindOrderBy(scope, node.sortClause, targets);
  // Plain DISTINCT is a list of one empty node.
  const distinctKeys = (node.distinctClause ?? [])
    .filter((item) => Object.keys(item).length > 0)
    .map((item) => bindListItem(scope.in({ name: 'DISTINCT ON', ...COMPUTES_ANYTHING }), item, targets));
  const order = orderForDistinct(written, distinctKeys);
  const distinctOn = order.findLastIndex(({ value }) => distinctKeys.some((key) => sameExpr(key, value))) + 1;
  checkNamedWindows(scope);
  const isGrouped = node.groupClause || having || level.aggregates.length + level.groupingCalls.length > 0;
  const grouping = isGrouped ? new Grouping(scope, node, targets) : undefined;

  const setCalls = new SetCalls(level.setCalls);
  let plan = setCalls.expand(source, setCalls.readBy(grouping?.keys ?? []));
  const lift = (expr: Expr) => grouping?.lift(expr) ?? expr;
  const lifted = <T extends { readonly value: Expr }>(item: T): T => ({ ...item, value: lift(item.value) });
  const selection = {
    targets: targets.map(lifted),
    order: order.map(lifted),
    distinctOn,
    setCalls,
  };
  const windows = windowsOf(scope, lift);
  setCalls.rewrite(lift);
  const conditions = having ? [lift(having)] : [];
  if (grouping) plan = filter(grouping.aggregate(plan), conditions);
  plan = setCalls.expand(plan, setCalls.readBy(windows.flatMap((window) => partsOf(window).expressions)));
  plan = addWindows(binder, plan, windows);

  if (node.lockingClause && (grouping || node.distinctClause || windows.length > 0 || level.setCalls.length > 0))
    throw unsupported('locking rows of a query with grouping, DISTINCT, windows or set-returning functions');
  const hasEffects = () => !setCalls.isEmpty || targets.some(({ value }) => isVolatile(binder.catalog, value));
  const sortsFirst =
    node.lockingClause || (written.length > 0 && (distinctOn > 0 || !node.distinctClause) && hasEffects());
  return sortsFirst
    ? sortThenProject(scope, node, { ...selection, plan }, leavesUntyped)
    : projectThenSort(scope, node, { ...selection, plan }, leavesUntyped);
}

function projectThenSort(scope: Scope, node: SelectStmt, selection: Selection, leavesUntyped: boolean): BoundQuery {
  const projection = new Projection(scope);
  const columns = selection.targets.map((target) => projection.outputFor(target, leavesUntyped));
  const selected = projection.assignments.length;
  const keys = selection.order.map(({ value, ...direction }) => ({
    column: projection.columnFor(value),
    ...direction,
  }));

  let plan: Plan = {
    kind: 'project',
    input: selection.setCalls.expand(selection.plan),
    columns: projection.assignments,
  };
  if (node.distinctClause && selection.distinctOn === 0) {
    if (projection.assignments.length > selected)
      throw new SqlError(
        SqlState.invalidColumnReference,
        'for SELECT DISTINCT, ORDER BY expressions must appear in select list',
      );
    plan = distinct(
      scope.binder,
      plan,
      columns.map(({ column }) => column),
    );
  }
  plan = firstOfRuns(scope.binder, sorted(plan, keys), keys, selection.distinctOn);
  return { plan: bindLimit(scope, plan, node, keys), columns };
}

/**
 * As in PostgreSQL, volatile and set-returning calls run in the final order, and only for rows within the limit.
 * Rows to lock are sorted as the snapshot has them, and the select list is computed from them once they are locked.
 */
function sortThenProject(
  scope: Scope,
  node: SelectStmt,
  { plan: source, targets, order, distinctOn, setCalls }: Selection,
  leavesUntyped: boolean,
): BoundQuery {
  const { binder } = scope;
  const sortsBySet = setCalls.readBy(order.map(({ value }) => value)).length > 0;
  let { plan, keys } = sortedBy(binder, sortsBySet ? setCalls.expand(source) : source, order);
  plan = firstOfRuns(binder, plan, keys, distinctOn);
  // Ties are found by reading on past the limit, and those rows must not be locked.
  const limitsFirst = node.lockingClause && node.limitOption === 'LIMIT_OPTION_WITH_TIES';
  if (limitsFirst) plan = bindLimit(scope, plan, node, keys);
  const locked = node.lockingClause && bindRowLocks(scope, node.lockingClause, source, plan);
  const projection = new Projection(scope);
  const columns = targets.map((target) => {
    const key = isVolatile(binder.catalog, target.value)
      ? order.findIndex(({ value }) => sameExpr(value, target.value))
      : -1;
    const value = key >= 0 ? must(keys[key]).column : (locked?.refresh(target.value) ?? target.value);
    return projection.outputFor({ ...target, value }, leavesUntyped);
  });
  if (node.limitOption === 'LIMIT_OPTION_WITH_TIES')
    keys = keys.map((key) => ({ ...key, column: projection.columnFor(key.column) }));
  plan = { kind: 'project', input: setCalls.expand(locked?.plan ?? plan), columns: projection.assignments };
  return { plan: limitsFirst ? plan : bindLimit(scope, plan, node, keys), columns };
}
