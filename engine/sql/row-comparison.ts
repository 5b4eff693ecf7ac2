import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { and, type Expr, or } from '../algebra/expression.ts';
import { isVolatile } from '../algebra/walk.ts';
import { syntaxError } from './ast.ts';
import type { Binder } from './binder.ts';
import { applyOperator, withValue } from './operators.ts';

export function pairUp(left: readonly Expr[], right: readonly Expr[], location?: number): [Expr, Expr][] {
  if (left.length !== right.length) throw syntaxError('unequal number of entries in row expressions', location);
  return left.map((value, i) => [value, must(right[i])]);
}

/** Compares two row constructors, field by field. */
export function compareRows(
  binder: Binder,
  operator: string,
  left: readonly Expr[],
  right: readonly Expr[],
  location?: number,
): Expr {
  // The pattern operators order text as the plain ones do.
  const plain = operator.replace(/^~([<>]=?)~$/, '$1');
  if (plain !== operator) return compareRows(binder, plain, left, right, location);
  const tests = pairUp(left, right, location).map((pair) => applyOperator(binder, operator, pair, location));
  if (tests.length === 0) throw unsupported('comparing rows of zero length', location);
  const odd = tests.find(({ type }) => type !== bool.oid);
  if (odd)
    throw new SqlError(
      SqlState.datatypeMismatch,
      `row comparison operator must yield type boolean, not type ${binder.typeName(odd)}`,
      { location },
    );
  if (tests.length === 1) return must(tests[0]);
  const comparisons = tests.filter((test) => test.kind === 'compare');
  if (comparisons.length < tests.length) throw unsupported(`operator ${operator} between rows`, location);
  if (operator === '=' || operator === '<>') return (operator === '=' ? and : or)(tests);
  const [strict, loose] = operator[0] === '<' ? (['<', '<='] as const) : (['>', '>='] as const);
  const once = (value: Expr, use: (value: Expr) => Expr) =>
    isVolatile(binder.catalog, value) ? withValue(binder, value, use) : use(value);
  // `a <= b AND (a < b OR ...)` leaves a bound on the first field in plain sight, for an index.
  return comparisons
    .slice(0, -1)
    .reduceRight(
      (rest, test) =>
        once(test.args[0], (a) =>
          once(test.args[1], (b) =>
            and([{ ...test, op: loose, args: [a, b] }, or([{ ...test, op: strict, args: [a, b] }, rest])]),
          ),
        ),
      must(tests.at(-1)),
    );
}
