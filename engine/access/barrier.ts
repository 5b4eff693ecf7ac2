// Keeps a caller's conditions from the rows that a view or a policy hides, where an error or a notice could show them.
import { int2, int4, int8 } from '../../catalog/types/integer.ts';
import { numeric } from '../../catalog/types/numeric.ts';
import { text, varchar } from '../../catalog/types/text.ts';
import { and, caseOf, constant, type Expr, FALSE, someExpr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';

/** No rule moves anything below a limit, but for `filterBelowBarrier`. */
export const barrier = (input: Plan): Plan => ({ kind: 'limit', input, offset: constant(int8.oid, 0) });

export const isBarrierPlan = (plan: Plan): plan is Plan & { kind: 'limit' } =>
  plan.kind === 'limit' && !plan.count && plan.offset?.kind === 'const' && plan.offset.value === 0;

const HARMLESS: readonly string[] = ['column', 'const', 'param', 'compare', 'in', 'and', 'or', 'not', 'isNull'];
/** In each, a cast to a later type cannot fail. */
const WIDENINGS = [
  [int2.oid, int4.oid, int8.oid, numeric.oid],
  [varchar.oid, text.oid],
];

const widens = (expr: Expr): boolean =>
  expr.kind === 'cast' &&
  (expr.typmod ?? -1) < 0 &&
  WIDENINGS.some(
    (types) => types.includes(expr.args[0].type) && types.indexOf(expr.args[0].type) <= types.indexOf(expr.type),
  );

/** It cannot fail or have an effect, whatever the row. Even a failure that ignores the row would tell that one came. */
export const isLeakproof = (expr: Expr): boolean =>
  !someExpr(expr, (part) => !HARMLESS.includes(part.kind) && !widens(part));

/** For conditions that stand in one list with the `hiding` ones. */
export const behindBarrier = (hiding: readonly Expr[], conditions: readonly Expr[]): Expr[] =>
  conditions.map((condition) => (isLeakproof(condition) ? condition : caseOf(and(hiding), condition, FALSE)));
