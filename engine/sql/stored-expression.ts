// Expressions that the catalog keeps as text: defaults and CHECK constraints.

import { must } from '../../catalog/errors.ts';
import type { Column, Relation } from '../../catalog/schema/objects.ts';
import { SOURCE_DEFAULT } from '../../storage/sources/types.ts';
import { type ColumnRef, constant, type Expr } from '../algebra/expression.ts';
import { type Ast, allAs, as } from './ast.ts';
import type { Binder } from './binder.ts';
import { coerceToColumn } from './coerce.ts';
import { bindExpression } from './expression.ts';
import { rangeOver } from './from.ts';
import { parse } from './parse.ts';
import { Scope } from './scope.ts';

export function parseExpression(text: string): Ast {
  return must(allAs(as(parse(`SELECT ${text}`)[0], 'SelectStmt')?.targetList, 'ResTarget')[0]?.val);
}

/** A scope that sees one row of a relation, and that row's columns from position 0. */
export function scopeOverRow(
  binder: Binder,
  relation: Relation,
  clause: string,
): { scope: Scope; row: readonly ColumnRef[] } {
  const range = rangeOver(binder, relation);
  return { scope: new Scope(binder).seeing([range]).in({ name: clause, forbidsSubqueries: true }), row: range.row };
}

export function bindOverRow(
  binder: Binder,
  relation: Relation,
  texts: readonly string[],
): { row: readonly ColumnRef[]; expressions: Expr[] } {
  const { scope, row } = scopeOverRow(binder, relation, 'a stored expression');
  return { row, expressions: texts.map((text) => bindExpression(scope, parseExpression(text))) };
}

export function defaultOf(binder: Binder, column: Column): Expr {
  if ('remoteName' in column) return constant(column.type, SOURCE_DEFAULT);
  if (column.default === undefined || column.dropped) return constant(column.type, null);
  return coerceToColumn(binder, bindExpression(new Scope(binder), parseExpression(column.default)), column);
}
