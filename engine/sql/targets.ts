// The select list, and RETURNING.

import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { unknown } from '../../catalog/types/pseudo.ts';
import { type ColumnRef, type Expr, sameExpr } from '../algebra/expression.ts';
import type { Assignment, Plan } from '../algebra/plan.ts';
import type { PinnedColumn } from '../views/stored-query.ts';
import { type Ast, allAs, as, locationOf, stringsOf, syntaxError } from './ast.ts';
import { orText } from './coerce.ts';
import { columnNameOf } from './column-names.ts';
import { bindExpression } from './expression.ts';
import { bindIndirection } from './indirection.ts';
import { allFields } from './rows.ts';
import type { NamedColumn, Scope } from './scope.ts';

export interface OutputColumn extends Pick<NamedColumn, 'name' | 'origin'> {
  readonly column: ColumnRef;
  /** The literal or parameter that it is, if that had no type. INSERT and set operations give it theirs, not text. */
  readonly untyped?: Expr;
}

export interface BoundQuery {
  readonly plan: Plan;
  readonly columns: readonly OutputColumn[];
}

/** The columns of `*`, `t.*` or `(row).*`. Undefined for any other expression. */
export function expandStar(scope: Scope, node: Ast): readonly NamedColumn[] | undefined {
  const { arg, indirection = [] } = as(node, 'A_Indirection') ?? {};
  if (arg && as(indirection.at(-1), 'A_Star')) {
    const row = bindIndirection(scope, bindExpression(scope, arg), indirection.slice(0, -1), locationOf(arg));
    return allFields(scope.binder, row, locationOf(arg));
  }
  const star = as(node, 'ColumnRef');
  const { fields = [], location } = star ?? {};
  if (!star || !as(fields.at(-1), 'A_Star')) return undefined;
  const variable = fields.length > 1 && scope.binder.variables?.named(scope, star);
  if (variable) return allFields(scope.binder, variable, location);
  if (fields.length === 1 && scope.ranges.length === 0)
    throw syntaxError('SELECT * with no tables specified is not valid', location);
  const columns = fields.length > 1 ? scope.requireRange(stringsOf(fields), location).columns : scope.visibleColumns;
  scope.binder.observer?.columns(star, scope, columns);
  // In a stored query it leaves out the fields that a function's row type has gained.
  const { pin } = star as PinnedColumn;
  return pin && pin.length < columns.length
    ? columns.filter(({ name }) => pin.some((found) => found.name === name))
    : columns;
}

const MAX_TARGETS = 1664;

export function checkWidth(columns: readonly unknown[] = []): void {
  if (columns.length > MAX_TARGETS)
    throw new SqlError(SqlState.tooManyColumns, `target lists can have at most ${MAX_TARGETS} entries`);
}

export function bindTargets(scope: Scope, nodes: readonly Ast[] | undefined): NamedColumn[] {
  checkWidth(nodes);
  const visible = scope.ranges.flatMap(({ columns }) => columns);
  const targets = allAs(nodes, 'ResTarget').flatMap(({ name, val }): readonly NamedColumn[] => {
    const expanded = expandStar(scope, must(val));
    if (expanded) return expanded;
    const value = bindExpression(scope, must(val));
    const origin = visible.find((column) => column.value === value)?.origin;
    return [{ name: name ?? columnNameOf(must(val)), value, origin, written: val }];
  });
  checkWidth(targets);
  return targets;
}

/** Gives each expression that a query computes a column, and the same one if it is asked for twice. */
export class Projection {
  readonly assignments: Assignment[] = [];

  constructor(private readonly scope: Scope) {}

  /** With `fresh`, it is a column that has not been given out before. */
  columnFor(value: Expr, name?: string, fresh = false): ColumnRef {
    const { binder, level } = this.scope;
    const known = !fresh && this.assignments.find((assignment) => sameExpr(assignment.value, value));
    if (known) return known.column;
    // A column of this query keeps its id, so that what is known of it, such as its order, still applies.
    const keepsId =
      value.kind === 'column' &&
      level.columns.has(value.id) &&
      !this.assignments.some(({ column }) => column.id === value.id);
    const column = keepsId ? value : binder.newColumn(value, name);
    this.assignments.push({ column, value });
    return column;
  }

  /** With `leavesUntyped`, a bare parameter is not made text, so that the caller can still decide its type. */
  outputFor({ name, value, origin }: NamedColumn, leavesUntyped = false): OutputColumn {
    const untyped = value.type === unknown.oid ? value : undefined;
    const typed = orText(
      this.scope.binder,
      leavesUntyped && untyped?.kind === 'param' ? { kind: 'const', type: unknown.oid, value: null } : value,
    );
    return { name, origin, untyped, column: this.columnFor(typed, name, true) };
  }
}

/** A list in which `t.*` stands for its columns. */
export const bindExpanded = (scope: Scope, nodes: readonly Ast[] = []): Expr[] =>
  nodes.flatMap((node) => expandStar(scope, node)?.map(({ value }) => value) ?? bindExpression(scope, node));

/** The members of a row constructor, or undefined if the node is not one. */
export function bindRowMembers(scope: Scope, node: Ast | undefined): Expr[] | undefined {
  const row = as(node, 'RowExpr');
  return row && bindExpanded(scope, row.args);
}
