// The column list of INSERT and the SET list of UPDATE, whose targets may be parts of columns.

import type { InsertStmt, MultiAssignRef, ResTarget } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { type Column, findColumn } from '../../catalog/schema/objects.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { constant, type Expr } from '../algebra/expression.ts';
import type { TargetColumn, WriteTarget } from '../views/updatable.ts';
import { type Ast, allAs, as, locationOf, syntaxError } from './ast.ts';
import { coerceToColumn } from './coerce.ts';
import { defaultOf } from './defaults.ts';
import { bindExpression } from './expression.ts';
import { assignPart } from './indirection.ts';
import { allFields } from './rows.ts';
import type { Scope } from './scope.ts';
import { bindRowSubquery } from './subquery.ts';
import { expandStar } from './targets.ts';

export interface Target {
  readonly column: TargetColumn;
  /** Subscripts and field names, if only a part is assigned. */
  readonly indirection?: readonly Ast[];
}

/** `value` is absent for DEFAULT. */
export interface Given {
  readonly value?: Expr;
  readonly location?: number;
}

function targetsOf(
  relation: WriteTarget,
  nodes: readonly ResTarget[],
  twice: (name: string, location?: number) => SqlError,
): Target[] {
  return nodes.map(({ name = '', indirection, location }, i) => {
    const column = findColumn(relation, name);
    if (!column)
      throw new SqlError(SqlState.undefinedColumn, `column "${name}" of relation "${relation.name}" does not exist`, {
        location,
      });
    const earlier = nodes.slice(0, i).filter((other) => !(indirection && other.indirection));
    if (earlier.some((other) => other.name === name)) throw twice(name, location);
    return { column, indirection };
  });
}

const bindGiven = (scope: Scope, node: Ast): Given => ({
  value: 'SetToDefault' in node ? undefined : bindExpression(scope, node),
  location: locationOf(node),
});

export const bindGivenList = (scope: Scope, nodes: readonly Ast[]): Given[] =>
  nodes.flatMap((node): Given | readonly Given[] => expandStar(scope, node) ?? bindGiven(scope, node));

function checkNotGenerated({ name, generated, identity }: Column, overriding?: InsertStmt['override']): void {
  if (!generated && (!identity?.always || overriding === 'OVERRIDING_SYSTEM_VALUE')) return;
  throw new SqlError(SqlState.generatedAlways, `column "${name}" can only be set to DEFAULT`, {
    detail: `Column "${name}" is ${generated ? 'a generated column' : 'an identity column defined as GENERATED ALWAYS'}.`,
    hint: identity && overriding && 'Use OVERRIDING SYSTEM VALUE to override.',
  });
}

function checkNotComputed({ name, isComputed }: TargetColumn): void {
  if (!isComputed) return;
  const message = `cannot write view column "${name}", which is not a column of its base relation`;
  throw new SqlError(SqlState.featureNotSupported, message);
}

const byNumber = (values: ReadonlyMap<Column, Expr>) =>
  new Map([...values].map(([{ number }, value]) => [number, value]));

/** Each assigned column's new value. A part is replaced within `old`, or within NULL if there is no old row. */
export function assign(
  scope: Scope,
  targets: readonly Target[],
  given: readonly Given[],
  old?: readonly Expr[],
  overriding?: InsertStmt['override'],
): Map<Column, Expr> {
  const { binder } = scope;
  const values = new Map<Column, Expr>();
  for (const [i, { value: written, location }] of given.entries()) {
    const { column, indirection } = must(targets[i]);
    checkNotComputed(column);
    if (column.origin) binder.observer?.needs(column.origin.table, column.origin.column);
    if ([...values.keys()].some((other) => other !== column && other.number === column.number))
      throw syntaxError(`multiple assignments to same column "${column.name}"`);
    const value = column.identity && overriding === 'OVERRIDING_USER_VALUE' ? undefined : written;
    if (value || column.default) checkNotGenerated(column, overriding);
    if (indirection) {
      if (!value) throw unsupported('setting an array element or a field to DEFAULT', location);
      const whole = values.get(column) ??
        old?.[column.number] ?? { ...constant(column.type, null), typmod: column.typmod };
      values.set(column, assignPart(scope, column.name, whole, indirection, value, location));
    } else values.set(column, value ? coerceToColumn(binder, value, column, location) : defaultOf(binder, column));
  }
  return values;
}

export function insertTargets(relation: WriteTarget, nodes: readonly Ast[] | undefined): Target[] {
  const twice = (name: string, location?: number) =>
    new SqlError(SqlState.duplicateColumn, `column "${name}" specified more than once`, { location });
  return nodes ? targetsOf(relation, allAs(nodes, 'ResTarget'), twice) : relation.columns.map((column) => ({ column }));
}

/** Without a column list, trailing columns may be left out. */
export function checkInsertCount(count: number, targets: readonly Target[], isListed: boolean): void {
  if (count > targets.length) throw syntaxError('INSERT has more expressions than target columns');
  if (isListed && count < targets.length) throw syntaxError('INSERT has more target columns than expressions');
}

/** A whole stored row, which has no id yet. */
export function insertedRow(
  { binder }: Scope,
  { columns, stored }: WriteTarget,
  values: ReadonlyMap<Column, Expr>,
): Expr[] {
  const given = byNumber(values);
  for (const column of columns) if (column.default) checkNotComputed(column);
  for (const column of stored) if (column.default && !given.has(column.number)) checkNotGenerated(column);
  return [constant(int8.oid, null), ...stored.map((column) => given.get(column.number) ?? defaultOf(binder, column))];
}

/** The stored columns that a SET list changes, itself or through a generated column. */
export function columnsSetBy({ columns, stored }: WriteTarget, list: readonly Ast[] | undefined): number[] {
  const named = allAs(list, 'ResTarget').flatMap(
    ({ name }) => columns.find((column) => column.name === name)?.number ?? [],
  );
  const follows = ({ generated, dependsOn = [] }: Column) =>
    generated && dependsOn.some(({ column = 0 }) => named.includes(column));
  return [...named, ...stored.filter(follows).map(({ number }) => number)];
}

/** The values of `SET (a, b) = ...`. */
function bindSeveral(scope: Scope, { source, ncolumns }: MultiAssignRef, once: (value: Expr) => Expr): Given[] {
  const [row, subquery, location] = [as(source, 'RowExpr'), as(source, 'SubLink'), locationOf(source)];
  if (!row && subquery?.subLinkType !== 'EXPR_SUBLINK')
    throw new SqlError(
      SqlState.featureNotSupported,
      'source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression',
      { location },
    );
  const given = subquery
    ? allFields(scope.binder, once(bindRowSubquery(scope, subquery)))
    : bindGivenList(scope, row?.args ?? []);
  if (given.length !== ncolumns) throw syntaxError('number of columns does not match number of values', location);
  return given;
}

/** The whole stored row after a SET list. `once` gets a subquery that several columns read. */
export function updatedRow(
  outer: Scope,
  relation: WriteTarget,
  list: readonly Ast[] | undefined,
  old: readonly Expr[],
  once = (value: Expr) => value,
): Expr[] {
  const scope = outer.in({ name: 'UPDATE', liftsLiterals: true });
  const nodes = allAs(list, 'ResTarget');
  const given = nodes.flatMap(({ val }) => {
    const several = as(val, 'MultiAssignRef');
    return !several ? bindGiven(scope, must(val)) : several.colno === 1 ? bindSeveral(scope, several, once) : [];
  });
  const targets = targetsOf(relation, nodes, (name) => syntaxError(`multiple assignments to same column "${name}"`));
  const values = byNumber(assign(scope, targets, given, old));
  return old.map((value, number) => values.get(number) ?? value);
}
