// Expressions that the catalog keeps as text: defaults and CHECK constraints.

import type { Env } from '../../catalog/env.ts';
import type { Domain } from '../../catalog/schema/definitions.ts';
import type { Relation } from '../../catalog/schema/objects.ts';
import { Settings } from '../../catalog/settings.ts';
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import type { Binder } from './binder.ts';
import { bindExpression } from './expression.ts';
import { parseStored } from './parse.ts';
import { rangeOver } from './ranges.ts';
import { Scope } from './scope.ts';

/** A scope that sees one row of a relation, and that row's columns from position 0. */
export function scopeOverRow(
  binder: Binder,
  relation: Relation,
  clause: string,
): { scope: Scope; row: readonly ColumnRef[] } {
  // A table that is only being created has no row type yet.
  const range = { ...rangeOver(binder, relation), rowType: binder.catalog.find(relation.oid)?.oid };
  return { scope: new Scope(binder).seeing([range]).in({ name: clause, forbidsSubqueries: true }), row: range.row };
}

export function bindOverRow(
  binder: Binder,
  relation: Relation,
  texts: readonly string[],
): { row: readonly ColumnRef[]; expressions: Expr[] } {
  const { scope, row } = scopeOverRow(binder, relation, 'a stored expression');
  return { row, expressions: texts.map((text) => bindExpression(scope, parseStored(text))) };
}

/** Under these, every user's object prints with its schema, and every value reads back the same anywhere. */
const NEUTRAL = new Settings({ search_path: '' });

export function neutralEnv(env: Env, catalog = env.catalog, settings = NEUTRAL): Env {
  const { database, user, transactionTime, statementTime } = env;
  return { catalog, database, user, settings, transactionTime, statementTime };
}

/** For a trigger's WHEN, which sees `old` and `new`. */
export function scopeOverChange(binder: Binder, relation: Relation): { scope: Scope; rows: (readonly ColumnRef[])[] } {
  const ranges = ['old', 'new'].map((alias) => rangeOver(binder, relation, alias));
  const scope = new Scope(binder).seeing(ranges).in({ name: 'trigger WHEN conditions', forbidsSubqueries: true });
  return { scope, rows: ranges.map(({ row }) => row) };
}

/** For a domain's constraint, which sees VALUE. */
export function scopeOverValue(binder: Binder, { type }: Domain): { scope: Scope; value: ColumnRef } {
  const value = binder.newColumn({ type: binder.catalog.type(type).base?.oid ?? type }, 'VALUE');
  const scope = new Scope(binder).seeing([{ columns: [{ name: 'value', value }] }]);
  return { scope: scope.in({ name: 'check constraint', forbidsSubqueries: true }), value };
}
