import type { SubLink } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { EMPTY_ARRAY } from '../../catalog/types/array.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { type Call, type ColumnRef, constant, type Expr, not } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { as, stringsOf, syntaxError } from './ast.ts';
import type { Binder } from './binder.ts';
import { applyFunction } from './calls.ts';
import { bindExpression } from './expression.ts';
import { withValue } from './operators.ts';
import { bindSelect } from './query.ts';
import { compareRows } from './row-comparison.ts';
import { allFields, anonymousRow } from './rows.ts';
import type { Scope } from './scope.ts';
import { bindRowMembers } from './targets.ts';

const firstRows = (input: Plan, count: number): Plan => ({ kind: 'limit', input, count: constant(int8.oid, count) });

function bindInner(scope: Scope, { subselect, location }: SubLink): { plan: Plan; columns: ColumnRef[] } {
  if (scope.clause.forbidsSubqueries)
    throw new SqlError(SqlState.featureNotSupported, `cannot use subquery in ${scope.clause.name}`, { location });
  const { plan, columns } = bindSelect(scope.nested(), must(as(subselect, 'SelectStmt')));
  return { plan, columns: columns.map(({ column }) => column) };
}

/** A second row is an error, so there is no need to read past it. */
export function scalarSubquery(plan: Plan, column: ColumnRef): Expr {
  const { type, typmod, fields } = column;
  return {
    kind: 'subquery',
    mode: 'scalar',
    type,
    typmod,
    fields,
    plan: firstRows(plan, 2),
    columns: [column],
    args: [],
  };
}

function collected(binder: Binder, input: Plan, element: ColumnRef): Expr {
  const { fn, args, type } = applyFunction(binder, { schema: 'pg_catalog', name: 'array_agg' }, [element]) as Call;
  const column = binder.newColumn({ type, typmod: element.typmod });
  const plan: Plan = {
    kind: 'aggregate',
    input,
    groups: [],
    aggregates: [{ column, fn, args, distinct: false, order: [] }],
  };
  return {
    kind: 'coalesce',
    type,
    typmod: element.typmod,
    args: [scalarSubquery(plan, column), constant(type, EMPTY_ARRAY)],
  };
}

/** A subquery of any number of columns, as a record. It is NULL if there is no row. */
export function bindRowSubquery(scope: Scope, node: SubLink): Expr {
  const { plan, columns } = bindInner(scope, node);
  const value = anonymousRow(columns);
  const column = scope.binder.newColumn(value);
  return scalarSubquery({ kind: 'project', input: plan, columns: [{ column, value }] }, column);
}

function checkWidth(found: number, wanted: number, location?: number): void {
  if (found !== wanted) throw syntaxError(`subquery has too ${found > wanted ? 'many' : 'few'} columns`, location);
}

export function compareWithSubquery(scope: Scope, operator: string, left: readonly Expr[], node: SubLink): Expr {
  const { binder } = scope;
  return withValue(binder, bindRowSubquery(scope, node), (row) => {
    const right = allFields(binder, row).map(({ value }) => value);
    checkWidth(right.length, left.length, node.location);
    return compareRows(binder, operator, left, right, node.location);
  });
}

function withValues(binder: Binder, [first, ...rest]: readonly Expr[], use: (values: Expr[]) => Expr): Expr {
  return first
    ? withValue(binder, first, (value) => withValues(binder, rest, (others) => use([value, ...others])))
    : use([]);
}

export function bindSubquery(scope: Scope, node: SubLink): Expr {
  const { binder } = scope;
  const { subLinkType, testexpr, operName, location } = node;
  const { plan, columns } = bindInner(scope, node);
  if (subLinkType === 'EXISTS_SUBLINK')
    return {
      kind: 'subquery',
      mode: 'exists',
      type: bool.oid,
      plan: firstRows(plan, 1),
      columns: [],
      args: [],
    };
  if (!testexpr) {
    const [column] = columns;
    if (!column || columns.length > 1) throw syntaxError('subquery must return only one column', location);
    return subLinkType === 'ARRAY_SUBLINK' ? collected(binder, plan, column) : scalarSubquery(plan, column);
  }
  const operands = bindRowMembers(scope, testexpr) ?? [bindExpression(scope, testexpr)];
  checkWidth(columns.length, operands.length, location);
  if (operands.some((operand) => scope.level.readsAny(operand, scope.level.setCalls)))
    throw new SqlError(SqlState.datatypeMismatch, 'row comparison operator must not return a set', { location });
  return withValues(binder, operands, (left) => {
    const test = compareRows(binder, stringsOf(operName).at(-1) ?? '=', left, columns, location);
    const any = (arg: Expr): Expr => ({ kind: 'subquery', mode: 'any', type: bool.oid, plan, columns, args: [arg] });
    return subLinkType === 'ALL_SUBLINK' ? not(any(not(test))) : any(test);
  });
}
