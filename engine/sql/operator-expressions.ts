// What the grammar writes as an operator: a symbol, IN, BETWEEN, LIKE, ANY, IS DISTINCT FROM and NULLIF.

import type { A_Expr } from 'libpg-query';
import { must, unsupported } from '../../catalog/errors.ts';
import { defineSetting } from '../../catalog/settings.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { unknown } from '../../catalog/types/pseudo.ts';
import { and, caseOf, constant, type Expr, isNull, not, or, someExpr, TRUE } from '../algebra/expression.ts';
import { writtenAs } from '../algebra/written-form.ts';
import { quantifiedOperator } from './arrays.ts';
import type { Ast } from './ast.ts';
import { as, describeKind, itemsOf, stringsOf } from './ast.ts';
import type { Binder } from './binder.ts';
import { canCoerce, coerce, findCommonType, orText, toBoolean } from './coerce.ts';
import { checkCollations } from './collation.ts';
import { asCondition } from './conditions.ts';
import { bindExpression } from './expression.ts';
import { applyOperator, withValue } from './operators.ts';
import { compareRows, pairUp } from './row-comparison.ts';
import { anonymousRow, nullTest } from './rows.ts';
import type { Scope } from './scope.ts';
import { compareWithSubquery } from './subquery.ts';
import { bindRowMembers } from './targets.ts';

function isDistinct(binder: Binder, left: Expr, right: Expr, location?: number): Expr {
  const isNullLiteral = (expr: Expr) => expr.kind === 'const' && expr.value === null;
  if (isNullLiteral(left) || isNullLiteral(right))
    return not(isNull(orText(binder, isNullLiteral(left) ? right : left)));
  const equal = applyOperator(binder, '=', [left, right], location);
  if (!('args' in equal)) return not(equal);
  const test = withValue(binder, must(equal.args[0]), (a) =>
    withValue(binder, must(equal.args[1]), (b) =>
      caseOf(isNull(a), not(isNull(b)), isNull(b), TRUE, not({ ...equal, args: [a, b] } as Expr)),
    ),
  );
  return writtenAs(test, (text) => `(${equal.args.map(text).join(' IS DISTINCT FROM ')})`);
}

function nullIf(binder: Binder, left: Expr, right: Expr, location?: number): Expr {
  const equal = applyOperator(binder, '=', [left, right], location);
  if (!('args' in equal)) return equal;
  // The result has the first argument's type as the operator took it.
  const result = withValue(binder, must(equal.args[0]), (value) =>
    caseOf({ ...equal, args: [value, equal.args[1]] } as Expr, constant(value.type, null), value),
  );
  return writtenAs(result, (text) => `NULLIF(${equal.args.map(text).join(', ')})`);
}

/** As in PostgreSQL, the items that read no column are first brought to one type with the value. */
function inList(binder: Binder, value: Expr, items: readonly Expr[], location?: number): Expr {
  const equals = (left: Expr, item: Expr) =>
    toBoolean(binder, applyOperator(binder, '=', [left, item], location), 'IN');
  const readsColumn = (item: Expr) => someExpr(item, ({ kind }) => kind === 'column');
  const fixed = items.filter((item) => !readsColumn(item));
  const types = [...new Set([value, ...fixed].map(({ type }) => type))];
  const common = findCommonType(binder.catalog, types);
  if (fixed.length < 2 || Array.isArray(common) || !types.every((type) => canCoerce(binder.catalog, type, common))) {
    return withValue(binder, value, (left) => or(items.map((item) => equals(left, item))));
  }
  const list = fixed.map((item) => coerce(binder, item, common));
  const search = (left: Expr): Expr => {
    const first = equals(left, must(list[0]));
    if (first.kind !== 'compare') return or(list.map((item) => equals(left, item)));
    return {
      kind: 'in',
      type: bool.oid,
      args: [first.args[0], ...list.map((item) => coerce(binder, item, first.args[1].type))],
    };
  };
  const typed = value.type === unknown.oid ? coerce(binder, value, common) : value;
  if (fixed.length === items.length) return search(typed);
  return withValue(binder, typed, (left) =>
    or([search(left), ...items.filter(readsColumn).map((item) => equals(left, item))]),
  );
}

/** Undefined unless the right side is one that a row constructor is compared with field by field. */
function bindRowOperator(
  scope: Scope,
  operator: string,
  left: Expr[],
  { kind, rexpr, location }: A_Expr,
): Expr | undefined {
  const { binder } = scope;
  if (kind === 'AEXPR_IN') {
    const tests = itemsOf(rexpr).map((item) => {
      const members = bindRowMembers(scope, item);
      return members
        ? compareRows(binder, operator, left, members, location)
        : applyOperator(binder, operator, [anonymousRow(left), bindExpression(scope, item)], location);
    });
    return (operator === '=' ? or : and)(tests);
  }
  const subquery = as(rexpr, 'SubLink');
  if (kind === 'AEXPR_OP' && subquery?.subLinkType === 'EXPR_SUBLINK')
    return compareWithSubquery(scope, operator, left, subquery);
  const right = bindRowMembers(scope, rexpr);
  if (!right || kind === 'AEXPR_NULLIF') return undefined;
  if (kind !== 'AEXPR_DISTINCT' && kind !== 'AEXPR_NOT_DISTINCT')
    return compareRows(binder, operator, left, right, location);
  const differs = or(pairUp(left, right, location).map(([a, b]) => isDistinct(binder, a, b, location)));
  return kind === 'AEXPR_DISTINCT' ? differs : not(differs);
}

defineSetting({
  name: 'transform_null_equals',
  initial: 'off',
  description: 'Reads x = NULL as x IS NULL.',
  kind: 'bool',
});

const comparedWithNull = ({ lexpr, rexpr }: A_Expr): Ast | undefined =>
  as(rexpr, 'A_Const')?.isnull ? lexpr : as(lexpr, 'A_Const')?.isnull ? rexpr : undefined;

export function bindOperator(scope: Scope, node: A_Expr): Expr {
  const { kind, name, lexpr, rexpr, location } = node;
  const { binder } = scope;
  const operator = stringsOf(name).slice(-2).join('.');
  checkCollations([lexpr, rexpr]);
  const tested = kind === 'AEXPR_OP' && operator === '=' && comparedWithNull(node);
  if (tested && binder.env.settings.isOn('transform_null_equals'))
    return nullTest(binder, bindExpression(scope, tested), true);
  const members = bindRowMembers(scope, lexpr);
  const rowTest = members && bindRowOperator(scope, must(stringsOf(name).at(-1)), members, node);
  if (rowTest) return rowTest;
  const left = members ? anonymousRow(members) : lexpr && bindExpression(scope, lexpr);
  const right = () => bindExpression(scope, must(rexpr));
  const list = () => itemsOf(rexpr).map((item) => bindExpression(scope, item));
  switch (kind) {
    case 'AEXPR_OP':
    case 'AEXPR_LIKE':
    case 'AEXPR_ILIKE':
    case 'AEXPR_SIMILAR':
      return applyOperator(binder, operator, left ? [left, right()] : [right()], location);
    case 'AEXPR_OP_ANY':
    case 'AEXPR_OP_ALL':
      return quantifiedOperator(
        binder,
        operator,
        kind === 'AEXPR_OP_ANY' ? 'ANY' : 'ALL',
        must(left),
        right(),
        location,
      );
    case 'AEXPR_DISTINCT':
      return isDistinct(binder, must(left), right(), location);
    case 'AEXPR_NOT_DISTINCT':
      return not(isDistinct(binder, must(left), right(), location));
    case 'AEXPR_NULLIF':
      return nullIf(binder, must(left), right(), location);
    case 'AEXPR_IN': {
      const found = inList(binder, must(left), list(), location);
      return stringsOf(name).at(-1) === '=' ? found : not(found);
    }
    case 'AEXPR_BETWEEN':
    case 'AEXPR_NOT_BETWEEN':
    case 'AEXPR_BETWEEN_SYM':
    case 'AEXPR_NOT_BETWEEN_SYM': {
      const [low, high] = itemsOf(rexpr) as [Ast, Ast];
      const test = (op: string, bound: Ast) => {
        const others = members && bindRowMembers(scope, bound);
        if (others) return compareRows(binder, op, members, others, location);
        // A parameter keeps the type that the first comparison gave it.
        const value = lexpr && 'ParamRef' in lexpr ? bindExpression(scope, lexpr) : must(left);
        return asCondition(
          scope,
          applyOperator(binder, op, [value, bindExpression(scope, bound)], location),
          'AND',
          location,
        );
      };
      const within = (from: Ast, to: Ast) => and([test('>=', from), test('<=', to)]);
      const inside = kind.endsWith('SYM') ? or([within(low, high), within(high, low)]) : within(low, high);
      return kind.includes('NOT') ? not(inside) : inside;
    }
    default:
      throw unsupported(describeKind(String(kind).replace('AEXPR_', '')), location);
  }
}
