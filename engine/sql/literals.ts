import { located, must } from '../../catalog/errors.ts';
import { bit } from '../../catalog/types/bit.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int4, int8 } from '../../catalog/types/integer.ts';
import { numeric } from '../../catalog/types/numeric.ts';
import { unknown } from '../../catalog/types/pseudo.ts';
import type { SqlType } from '../../catalog/types/type.ts';
import { constant, type Expr } from '../algebra/expression.ts';
import type { PinnedLiteral } from '../views/stored-query.ts';
import { literalText } from './ast.ts';
import type { Scope } from './scope.ts';

/** The narrowest of integer, bigint and numeric that holds it. */
export function typeOfNumber(text: string): SqlType {
  if (!/^-?\d+$/.test(text)) return numeric;
  if (text.length < 10) return int4;
  const value = BigInt(text);
  return BigInt.asIntN(32, value) === value ? int4 : BigInt.asIntN(64, value) === value ? int8 : numeric;
}

export function bindLiteral({ binder, clause }: Scope, node: PinnedLiteral): Expr {
  if (node.pin) return constant(node.pin.type, node.pin.value);
  const { location = -1 } = node;
  if (node.isnull) return constant(unknown.oid, null);
  if (node.boolval) return constant(bool.oid, node.boolval.boolval ?? false);
  if (node.bsval)
    return constant(
      bit.oid,
      located(location, () => bit.parse(node.bsval?.bsval ?? '', binder.env)),
    );
  const text = must(literalText({ A_Const: node }));
  const type = node.sval ? unknown : typeOfNumber(text);
  const lifted = clause.liftsLiterals && binder.lifted?.get(location);
  if (lifted?.text === text && binder.paramTypes && (lifted.varies || clause.liftsLiterals === true)) {
    if (type !== unknown) binder.paramTypes[lifted.index] = type.oid;
    return { kind: 'param', index: lifted.index, type: type.oid };
  }
  return { kind: 'const', type: type.oid, value: type.parse(text, binder.env), location };
}
