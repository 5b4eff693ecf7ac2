// ARRAY[...], and `op ANY (array)`.
import type { A_ArrayExpr } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { derivedId } from '../../catalog/functions/derived.ts';
import { FORMS } from '../../catalog/functions/forms.ts';
import { arrayType, type SqlArray } from '../../catalog/types/array.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { unknown } from '../../catalog/types/pseudo.ts';
import type { SqlType, TypeId } from '../../catalog/types/type.ts';
import { constant, type Expr, not } from '../algebra/expression.ts';
import { as } from './ast.ts';
import type { Binder } from './binder.ts';
import { coerce, unify } from './coerce.ts';
import { bindExpression } from './expression.ts';
import { resolveOperator } from './operators.ts';
import { form } from './rows.ts';
import type { Scope } from './scope.ts';

export function elementTypeOf({ catalog }: Binder, { type }: { type: TypeId }): SqlType | undefined {
  const found = catalog.type(type);
  return (found.base ?? found).element;
}

export const arrayTypeOf = ({ catalog }: Binder, element: TypeId): TypeId => arrayType(catalog.type(element)).oid;

/** `target` is the array type that it is cast to, which then decides the type of each element. */
export function bindArray(scope: Scope, { elements = [], location }: A_ArrayExpr, target?: SqlType, typmod = -1): Expr {
  const { binder } = scope;
  const members = elements.map((node) => {
    const inner = as(node, 'A_ArrayExpr');
    return inner ? bindArray(scope, inner, target, typmod) : bindExpression(scope, node);
  });
  // A domain over an array is an element like any other.
  const nested = members.map(({ type }) => binder.catalog.type(type)).some(({ element, base }) => element && !base);
  const fn = nested ? FORMS.arrayOfArrays : FORMS.array;
  if (target) {
    const memberType = nested ? target : must(target.element);
    const args = members.map((member) => coerce(binder, member, memberType.oid, 'explicit', typmod, location));
    return form(fn, { type: target.oid, typmod: typmod < 0 ? undefined : typmod }, args);
  }
  if (members.length === 0) {
    const hint = 'Explicitly cast to the desired type, for example ARRAY[]::integer[].';
    throw new SqlError(SqlState.indeterminateDatatype, 'cannot determine type of empty array', { location, hint });
  }
  const unified = unify(binder, members, 'ARRAY', location);
  return form(
    fn,
    { type: nested ? unified.type : arrayTypeOf(binder, unified.type), typmod: unified.typmod },
    unified.args,
  );
}

export function quantifiedOperator(
  binder: Binder,
  name: string,
  quantifier: 'ANY' | 'ALL',
  left: Expr,
  right: Expr,
  location?: number,
): Expr {
  const misfit = (need: string) =>
    new SqlError(SqlState.wrongObjectType, `op ANY/ALL (array) requires ${need}`, { location });
  const element = right.type === unknown.oid ? unknown : elementTypeOf(binder, right);
  if (!element) throw misfit('array on right side');
  const {
    definition,
    args: [leftType, rightType],
  } = resolveOperator(binder, name, [left.type, element.oid], location);
  if (definition.returns !== bool.oid) throw misfit('operator to yield boolean');
  const value = coerce(binder, left, must(leftType));
  const array = coerce(binder, right, arrayTypeOf(binder, must(rightType)));
  const isSearch = definition.kind === 'operator' && definition.comparison === (quantifier === 'ANY' ? '=' : '<>');
  const list = isSearch ? listedItems(array, must(rightType)) : undefined;
  if (!list?.length) return form(derivedId(quantifier, definition.id), { type: bool.oid }, [value, array]);
  const found: Expr = { kind: 'in', type: bool.oid, args: [value, ...list] };
  return quantifier === 'ANY' ? found : not(found);
}

function listedItems(array: Expr, type: TypeId): readonly Expr[] | undefined {
  if (array.kind === 'const') return (array.value as SqlArray | null)?.items.map((item) => constant(type, item));
  return array.kind === 'call' && array.fn === FORMS.array ? array.args : undefined;
}
