// COLLATE. Every collation that is accepted sorts by bytes, so a clause is checked and then has no effect.
import type { CollateClause } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { Expr } from '../algebra/expression.ts';
import { type Ast, as, stringsOf } from './ast.ts';
import { bindExpression } from './expression.ts';
import type { Scope } from './scope.ts';

const COLLATIONS = ['C', 'POSIX', 'default', 'ucs_basic'];

export function bindCollate(scope: Scope, { arg, collname, location }: CollateClause): Expr {
  const name = stringsOf(collname).at(-1) ?? '';
  if (!COLLATIONS.includes(name)) throw unsupported(`collation "${name}"`, location);
  const value = bindExpression(scope, must(arg));
  const type = scope.binder.catalog.type(value.type);
  if (!'SX'.includes(((type.base ?? type).element ?? type).category))
    throw new SqlError(SqlState.datatypeMismatch, `collations are not supported by type ${type.displayName}`, {
      location,
    });
  return value;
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
