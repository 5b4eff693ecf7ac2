import type { A_Expr } from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { builtinsNamed, type SqlFunction } from '../../catalog/functions/function.ts';
import { routineId, routinesNamed } from '../../catalog/functions/routines.ts';
import { BUILTIN_SCHEMAS } from '../../catalog/schema/builtins.ts';
import { effectiveSearchPath, extensionNamed, requireSchema } from '../../catalog/schema/names.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { unknown } from '../../catalog/types/pseudo.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import { and, constant, type Expr, isNull, not, or, someExpr, TRUE } from '../algebra/expression.ts';
import { writtenAs } from '../algebra/written-form.ts';
import { quantifiedOperator } from './arrays.ts';
import type { Ast } from './ast.ts';
import { as, describeKind, itemsOf, stringsOf } from './ast.ts';
import type { Binder } from './binder.ts';
import { canCoerce, coerce, findCommonType, orText, toBoolean } from './coerce.ts';
import { checkCollations } from './collation.ts';
import { bindExpression } from './expression.ts';
import type { Overload } from './overloads.ts';
import { resolveOverload } from './overloads.ts';
import { anonymousRow, bindRowMembers, compareRows, pairUp } from './rows.ts';
import type { Scope } from './scope.ts';
import { compareWithSubquery } from './subquery.ts';

/** A symbol such as `=` has a hundred meanings, and statements ask for the same few again and again. */
const resolvedOperators = () => new Map<string, Overload>();

/** An extension's operators are found wherever it is installed, as the operator classes of its types would be. */
export function builtinOperators(env: Env, name: string, schema?: Oid): SqlFunction[] {
  return builtinsNamed(name).filter(({ kind, extension }) => {
    const home = extension ? extensionNamed(env, extension)?.schema : BUILTIN_SCHEMAS.pg_catalog;
    return kind === 'operator' && home !== undefined && home === (schema ?? home);
  });
}

function usersOperators(env: Env, name: string, schema?: Oid): SqlFunction[] {
  const schemas = schema ? [schema] : effectiveSearchPath(env).filter((oid) => oid !== env.temporarySchema);
  return schemas
    .flatMap((oid) => routinesNamed(env.catalog, oid, name).filter(({ isOperator }) => isOperator))
    .map((routine) => env.catalog.function(routineId(routine)));
}

/**
 * `written` may start with a schema and a dot. A user's operator counts only where no built-in one does. Constraints,
 * policies and views are bound under the search path of whoever uses them, which so cannot change what they mean.
 */
export function resolveOperator(
  binder: Binder,
  written: string,
  types: readonly TypeId[],
  location?: number,
): Overload {
  const { catalog, env } = binder;
  const [known, key] = [catalog.derive(resolvedOperators), `${env.database} ${types} ${written}`];
  const dot = written.lastIndexOf('.');
  const name = written.slice(dot + 1);
  const schema = dot < 0 ? undefined : requireSchema(env, written.slice(0, dot), location).oid;
  const builtin = known.get(key) ?? resolveOverload(catalog, builtinOperators(env, name, schema), types);
  const own = typeof builtin === 'string' ? resolveOverload(catalog, usersOperators(env, name, schema), types) : 'none';
  const found = own === 'none' ? builtin : own;
  if (typeof found === 'string') {
    const signature = types
      .map((type) => binder.typeName({ type }))
      .toSpliced(-1, 0, written)
      .join(' ');
    const hint = 'You might need to add explicit type casts.';
    if (found === 'ambiguous')
      throw new SqlError(SqlState.ambiguousFunction, `operator is not unique: ${signature}`, { location, hint });
    throw new SqlError(SqlState.undefinedFunction, `operator does not exist: ${signature}`, { location, hint });
  }
  if (found === builtin) known.set(key, found);
  if (found.definition.extension || found.definition.routine) binder.observer?.call(location ?? -1, found.definition);
  // Two rows of one type compare as they are, without first becoming records.
  const alike =
    'comparison' in found.definition &&
    found.definition.comparison &&
    types[0] === types[1] &&
    binder.catalog.type(must(types[0])).fields;
  return alike ? { ...found, args: types } : found;
}

export function applyOperator(binder: Binder, name: string, operands: readonly Expr[], location?: number): Expr {
  const found = resolveOperator(
    binder,
    name,
    operands.map(({ type }) => type),
    location,
  );
  const { definition } = found;
  const returns = found.actualType(definition.returns);
  const args = operands.map((operand, i) => coerce(binder, operand, must(found.args[i])));
  const op = definition.kind === 'operator' && definition.comparison;
  const compared = (arg: Expr, i: number): Expr =>
    arg.kind === 'cast' && arg !== operands[i] && binder.catalog.type(arg.type).category === 'D'
      ? { ...arg, compared: true }
      : arg;
  return op
    ? { kind: 'compare', type: returns, op, args: args.map(compared) as [Expr, Expr] }
    : { kind: 'call', type: returns, fn: definition.id, args };
}

/** Lets `use` mention a value several times while it is evaluated once. */
export function withValue(binder: Binder, value: Expr, use: (value: Expr) => Expr): Expr {
  if (!('args' in value)) return use(value);
  const column = binder.newColumn(value);
  const body = use(column);
  return { kind: 'let', type: body.type, typmod: body.typmod, fields: body.fields, column, args: [value, body] };
}

export const caseOf = (...args: Expr[]): Expr => ({ kind: 'case', type: must(args[1]).type, args });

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

export function bindOperator(scope: Scope, node: A_Expr): Expr {
  const { kind, name, lexpr, rexpr, location } = node;
  const { binder } = scope;
  const operator = stringsOf(name).slice(-2).join('.');
  checkCollations([lexpr, rexpr]);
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
        return others
          ? compareRows(binder, op, members, others, location)
          : applyOperator(binder, op, [must(left), bindExpression(scope, bound)], location);
      };
      const within = (from: Ast, to: Ast) => and([test('>=', from), test('<=', to)]);
      const inside = kind.endsWith('SYM') ? or([within(low, high), within(high, low)]) : within(low, high);
      return kind.includes('NOT') ? not(inside) : inside;
    }
    default:
      throw unsupported(describeKind(String(kind).replace('AEXPR_', '')), location);
  }
}
