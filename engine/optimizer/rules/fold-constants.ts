import type { Env } from '../../../catalog/env.ts';
import { COMPARISON_HOLDS } from '../../../catalog/functions/function.ts';
import { type Datum, orderOf, type Value } from '../../../catalog/types/type.ts';
import { and, compare, constant, type Expr, mapArgs, NEGATED, or, ownVolatility } from '../../algebra/expression.ts';
import type { Plan } from '../../algebra/plan.ts';
import { mapPlan, patch, replaceIn } from '../../algebra/walk.ts';
import { callSite, castFunction } from '../../executor/expression-code.ts';
import { claimForCall } from '../../executor/long-values.ts';
import { existenceOf } from '../correlation.ts';

/**
 * Evaluates what depends on no row. Only immutable steps are run, since a plan outlives the statement. As in
 * PostgreSQL, an error in a constant is raised now, unless a constant condition before it makes it unreachable.
 */
export function foldConstants(plan: Plan, env: Env): Plan {
  return mapPlan(
    untilFalse(plan, env),
    (input) => input,
    (expr) => fold(env, expr),
  );
}

const isConstant = (expr: Expr, value: Value): boolean => expr.kind === 'const' && expr.value === value;

/** A list of conjuncts is an AND, so those after a false one are never evaluated. */
function untilFalse(plan: Plan, env: Env): Plan {
  const cut = (conjuncts: readonly Expr[]) => {
    if (conjuncts.length < 2) return conjuncts;
    const folded = foldUntil(env, conjuncts, (conjunct) => isConstant(conjunct, false));
    return sameArgs(conjuncts, folded) ? conjuncts : folded;
  };
  if (plan.kind === 'filter' || plan.kind === 'join') return patch(plan, { conjuncts: cut(plan.conjuncts) });
  return plan.kind === 'lock' || plan.kind === 'modify' ? patch(plan, { recheck: cut(plan.recheck) }) : plan;
}

export function fold(env: Env, expr: Expr): Expr {
  switch (expr.kind) {
    case 'and':
    case 'or': {
      const decisive = expr.kind === 'or';
      const terms = foldUntil(env, expr.args, (term) => isConstant(term, decisive)).filter(
        (term) => !isConstant(term, !decisive),
      );
      if (terms.some((term) => isConstant(term, decisive))) return constant(expr.type, decisive);
      return sameArgs(expr.args, terms) ? expr : (decisive ? or : and)(terms);
    }
    case 'coalesce': {
      const args = foldUntil(env, expr.args, (arg) => arg.kind === 'const' && arg.value !== null).filter(
        (arg) => !isConstant(arg, null),
      );
      return args.length < 2
        ? (args[0] ?? constant(expr.type, null))
        : sameArgs(expr.args, args)
          ? expr
          : { ...expr, args };
    }
    case 'case':
      return foldCase(env, expr);
    case 'let': {
      const value = fold(env, expr.args[0]);
      if (value.kind !== 'const' && value.kind !== 'column')
        return mapArgs(expr, (arg) => (arg === expr.args[0] ? value : fold(env, arg)));
      return fold(
        env,
        replaceIn(expr.args[1], (part) => (part.kind === 'column' && part.id === expr.column.id ? value : undefined)),
      );
    }
    case 'subquery':
      return expr.mode === 'exists' ? bareExists(expr) : mapArgs(expr, (arg) => fold(env, arg));
    default:
      return foldStep(
        env,
        mapArgs(expr, (arg) => fold(env, arg)),
      );
  }
}

/** EXISTS computes neither its select list nor its order, so those go before an error in them can be raised. */
function bareExists(expr: Extract<Expr, { kind: 'subquery' }>): Expr {
  const { plan } = expr;
  if (plan.kind !== 'limit' || existenceOf(plan.input) === plan.input) return expr;
  return { ...expr, plan: { ...plan, input: existenceOf(plan.input) } };
}

const sameArgs = (a: readonly Expr[], b: readonly Expr[]): boolean =>
  a.length === b.length && a.every((arg, i) => arg === b[i]);

function foldUntil(env: Env, args: readonly Expr[], settles: (arg: Expr) => boolean): Expr[] {
  const folded: Expr[] = [];
  for (const arg of args) if (settles(folded[folded.push(fold(env, arg)) - 1] as Expr)) break;
  return folded;
}

function foldCase(env: Env, expr: Extract<Expr, { kind: 'case' }>): Expr {
  const args: Expr[] = [];
  let otherwise = expr.args.at(-1) as Expr;
  for (let i = 0; i + 1 < expr.args.length; i += 2) {
    const [condition, result] = [fold(env, expr.args[i] as Expr), expr.args[i + 1] as Expr];
    if (condition.kind !== 'const') args.push(condition, fold(env, result));
    else if (condition.value === true) {
      otherwise = result;
      break;
    }
  }
  args.push(fold(env, otherwise));
  return args.length === 1 ? (args[0] as Expr) : sameArgs(expr.args, args) ? expr : { ...expr, args };
}

/** One step whose arguments are already folded. */
function foldStep(env: Env, expr: Expr): Expr {
  if (!('args' in expr)) return expr;
  const { catalog } = env;
  const [first] = expr.args;
  const result = (value: Value): Expr => ({ kind: 'const', type: expr.type, typmod: expr.typmod, value });
  const values = expr.args.map((arg) => (arg.kind === 'const' ? arg.value : undefined));
  const known = !values.includes(undefined) && ownVolatility(catalog, expr) === 'immutable';
  const [a, b] = values as [Datum, Datum];
  switch (expr.kind) {
    case 'isNull':
      return known ? result(a === null) : expr;
    case 'not':
      if (first?.kind === 'compare') return compare(NEGATED[first.op], ...first.args);
      if (first?.kind === 'not') return first.args[0];
      return known ? result(a === null ? null : !a) : expr;
    case 'compare':
      if (values.includes(null)) return result(null);
      return known ? result(COMPARISON_HOLDS[expr.op](orderOf(catalog.type(expr.args[0].type)).compare(a, b))) : expr;
    case 'cast': {
      const convert = castFunction(catalog, expr);
      // A cast that changes nothing must not hide a column from indexes and joins.
      if (!convert && (first?.kind === 'column' || first?.kind === 'param')) return { ...first, type: expr.type };
      return a === null ? result(null) : known ? result(convert ? convert(a, env) : a) : expr;
    }
    case 'call': {
      const definition = catalog.function(expr.fn);
      if (definition.kind === 'aggregate' || definition.returnsSet) return expr;
      if (definition.strict && values.includes(null)) return result(null);
      if (!known || definition.needsSession) return expr;
      const fixed = definition.args.length - 1;
      const passed = definition.variadic ? [...values.slice(0, fixed), values.slice(fixed)] : values;
      const site = { ...callSite(catalog, expr.args, expr.type), fields: expr.fields };
      const given = [...passed, env] as never[];
      claimForCall(definition, values);
      if (!definition.steps) return result(definition.implement(site)(...given));
      // A call that takes long is left to the executor, where it can be cancelled.
      const step = definition
        .steps(site)(...given)
        .next();
      return step.done ? result(step.value) : expr;
    }
    default:
      return expr;
  }
}
