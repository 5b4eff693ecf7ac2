// Matches the keys of expression indexes, and the conditions of partial ones, against a query.
import type { Env } from '../../catalog/env.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { argsOf, conjunctsOf, type Expr, NEGATED, sameExpr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { replaceIn } from '../algebra/walk.ts';
import { Binder } from '../sql/binder.ts';
import { bindOverRow } from '../sql/stored-expression.ts';
import { exclude, limitOf } from './limits.ts';
import { fold } from './rules/fold-constants.ts';

/** A stored expression over a scan's columns. One that the scan leaves out matches nothing. */
export function overScan(env: Env, table: Table, scan: PlanOf<'scan'>, text: string): Expr {
  const { row, expressions } = bindOverRow(new Binder(env), table, [text]);
  return replaceIn(fold(env, expressions[0] as Expr), (part) => {
    const number = part.kind === 'column' ? row.findIndex(({ id }) => id === part.id) : -1;
    if (number < 0 || part.kind !== 'column') return undefined;
    return { ...part, id: scan.columns.find((found) => found.number === number)?.column.id ?? -1 };
  });
}

function follows(catalog: Catalog, known: Expr, wanted: Expr): boolean {
  if (sameExpr(known, wanted)) return true;
  if (known.kind === 'or') return known.args.every((branch) => implies(catalog, conjunctsOf(branch), wanted));
  const tested = wanted.kind === 'not' && wanted.args[0].kind === 'isNull' ? wanted.args[0].args[0] : undefined;
  if (tested)
    return (known.kind === 'compare' ? known.args : known.kind === 'in' ? argsOf(known).slice(0, 1) : []).some((arg) =>
      sameExpr(arg, tested),
    );
  const [have, want] = [limitOf(known), limitOf(wanted)];
  if (!have || !want) return false;
  const rulesOut = (values: typeof have.values) =>
    want.values.some((value) =>
      exclude(catalog, { ...have, values }, { ...want, op: NEGATED[want.op], values: [value] }),
    );
  return have.op === '=' ? have.values.every((value) => rulesOut([value])) : rulesOut(have.values);
}

/** Whether `wanted` is sure to be true of each row that passes `conjuncts`. */
export function implies(catalog: Catalog, conjuncts: readonly Expr[], wanted: Expr): boolean {
  if (wanted.kind === 'and') return wanted.args.every((term) => implies(catalog, conjuncts, term));
  return (
    conjuncts.some((known) => follows(catalog, known, wanted)) ||
    (wanted.kind === 'or' && wanted.args.some((branch) => implies(catalog, conjuncts, branch)))
  );
}
