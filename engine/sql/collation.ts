// COLLATE. Every collation that is accepted sorts by bytes, so a clause is checked and then has no effect.
import type { CollateClause, FuncCall } from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { defineFunction } from '../../catalog/functions/function.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { any, unknown } from '../../catalog/types/pseudo.ts';
import { name as nameType, text } from '../../catalog/types/text.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import { argsOf, constant, type Expr } from '../algebra/expression.ts';
import { type Ast, as, stringsOf } from './ast.ts';
import { bindExpression } from './expression.ts';
import type { Scope } from './scope.ts';

const COLLATIONS = ['C', 'POSIX', 'default', 'ucs_basic'];

function isCollatable({ catalog }: Env, oid: TypeId): boolean {
  const type = catalog.type(oid);
  return 'SX'.includes(((type.base ?? type).element ?? type).category);
}

function checkCollatable(env: Env, type: TypeId, location?: number): void {
  if (isCollatable(env, type)) return;
  const message = `collations are not supported by type ${env.catalog.type(type).displayName}`;
  throw new SqlError(SqlState.datatypeMismatch, message, { location });
}

/** Checks a clause for a value of `type`. */
export function collationNamed(env: Env, type: TypeId, { collname, location }: CollateClause): string {
  const name = stringsOf(collname).at(-1) ?? '';
  if (!COLLATIONS.includes(name)) throw unsupported(`collation "${name}"`, location);
  checkCollatable(env, type, location);
  return name;
}

export function bindCollate(scope: Scope, node: CollateClause): Expr {
  const bound = bindExpression(scope, must(node.arg));
  // Other uses of the same column must not take the clause.
  const value = bound.kind === 'column' ? { ...bound } : bound;
  scope.binder.collated.set(value, collationNamed(scope.binder.env, value.type, node));
  return value;
}

/** The collation that an expression takes from its parts. One that is written outranks those of columns. */
function derived(scope: Scope, expr: Expr): { name: string; isWritten: boolean }[] {
  const { binder, level } = scope;
  const written = binder.collated.get(expr);
  if (written) return [{ name: written, isWritten: true }];
  if (!isCollatable(binder.env, expr.type)) return [];
  if (expr.kind !== 'column') return argsOf(expr).flatMap((arg) => derived(scope, arg));
  const call = [...level.aggregates, ...level.windowCalls].find(({ column }) => column.id === expr.id);
  if (call) return call.args.flatMap((arg) => derived(scope, arg));
  const { origin } = scope.ranges.flatMap(({ columns }) => columns).find(({ value }) => value === expr) ?? {};
  const table = origin && binder.catalog.find(origin.table);
  const name = table && 'columns' in table && table.columns[origin.column - 1]?.collation;
  return name ? [{ name, isWritten: false }] : [];
}

export const COLLATION_FOR = defineFunction({
  kind: 'function',
  name: 'pg_collation_for',
  args: [any.oid],
  returns: text.oid,
  takesUnknown: true,
  volatility: 'stable',
  // The binder puts the answer in the call's place.
  implement: () => () => null,
}).id;

export function collationFor(scope: Scope, value: Expr, { location }: FuncCall): Expr {
  checkCollatable(scope.binder.env, value.type, location);
  const found = derived(scope, value);
  const written = found.filter(({ isWritten }) => isWritten);
  const names = new Set((written.length > 0 ? written : found).map(({ name }) => name));
  const [name = value.type === nameType.oid ? 'C' : 'default'] = names;
  const answer = names.size > 1 || (value.type === unknown.oid && names.size === 0) ? null : quoteIdentifier(name);
  return constant(text.oid, answer);
}

/** The operands of one operator or function may not name different collations. */
export function checkCollations(operands: readonly (Ast | undefined)[]): void {
  const clauses = operands.flatMap((operand) => as(operand, 'CollateClause') ?? []);
  const [first, ...rest] = clauses.map(({ collname }) => stringsOf(collname).at(-1));
  const other = rest.find((name) => name !== first);
  if (other)
    throw new SqlError(
      SqlState.collationMismatch,
      `collation mismatch between explicit collations "${first}" and "${other}"`,
      { location: clauses.at(-1)?.location },
    );
}
