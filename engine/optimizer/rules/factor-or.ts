import type { Env } from '../../../catalog/env.ts';
import type { Catalog } from '../../../catalog/schema/catalog.ts';
import { bool } from '../../../catalog/types/boolean.ts';
import { and, type ColumnId, conjunctsOf, type Expr, or, sameExpr } from '../../algebra/expression.ts';
import type { Plan } from '../../algebra/plan.ts';
import { mapPlan, readsAny, readsOnly } from '../../algebra/walk.ts';
import { isRepeatable, mayFail } from '../facts.ts';

/** `(a AND b) OR (a AND c)` → `a AND (b OR c)`, and `x = 1 OR x = 2` → `x IN (1, 2)`, which joins and indexes can use. */
export function factorOr(plan: Plan, { catalog }: Env): Plan {
  if (plan.kind !== 'filter' && plan.kind !== 'join') return plan;
  return mapPlan(
    plan,
    (input) => input,
    (conjunct) => (conjunct.kind === 'or' ? (factored(catalog, conjunct.args) ?? conjunct) : conjunct),
  );
}

function factored(catalog: Catalog, terms: readonly Expr[]): Expr | undefined {
  const arms = terms.map(conjunctsOf);
  const isIn = (list: readonly Expr[], term: Expr) => list.some((other) => sameExpr(other, term));
  const common = (arms[0] ?? []).filter(
    (term) => arms.every((arm) => isIn(arm, term)) && isRepeatable(catalog, term) && !mayFail(catalog, term),
  );
  if (common.length === 0) return asList(terms);
  return and([...common, or(arms.map((arm) => and(arm.filter((term) => !isIn(common, term)))))]);
}

function asList(terms: readonly Expr[]): Expr | undefined {
  const list: Expr[] = [];
  for (const term of terms) {
    if (term.kind !== 'in' && (term.kind !== 'compare' || term.op !== '=')) return undefined;
    const [column, ...values] = term.args;
    if (column?.kind !== 'column' || !sameExpr(column, list[0] ?? column)) return undefined;
    if (!values.every(({ kind }) => kind === 'const' || kind === 'param')) return undefined;
    if (list.length === 0) list.push(column);
    for (const value of values) list.push(value);
  }
  return { kind: 'in', type: bool.oid, args: list };
}

/** What an OR over several tables implies for one: `(a.x = 1 AND b.y = 2) OR a.x = 3` gives `a.x = 1 OR a.x = 3`. */
export function impliedByOr(catalog: Catalog, conjunct: Expr, columns: ReadonlySet<ColumnId>): Expr | undefined {
  if (conjunct.kind !== 'or') return undefined;
  const isOwn = (term: Expr) =>
    readsAny(term, columns) && readsOnly(term, columns) && isRepeatable(catalog, term) && !mayFail(catalog, term);
  const arms = conjunct.args.map((arm) => conjunctsOf(arm).filter(isOwn));
  return arms.every((arm) => arm.length > 0) ? or(arms.map(and)) : undefined;
}
