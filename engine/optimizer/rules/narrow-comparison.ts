import { date, MICROS_PER_DAY, timestamp } from '../../../catalog/types/datetime.ts';
import { type Decimal, isSpecial } from '../../../catalog/types/decimal.ts';
import { divideExact, type Exact, powerOfTen, remainderExact } from '../../../catalog/types/exact.ts';
import { int8, isIntegerType } from '../../../catalog/types/integer.ts';
import { numeric } from '../../../catalog/types/numeric.ts';
import { COMMUTED, compare, constant, type Expr } from '../../algebra/expression.ts';
import type { Plan } from '../../algebra/plan.ts';
import { mapPlan, replaceIn } from '../../algebra/walk.ts';

/**
 * `day::timestamp < '2026-01-01 00:00'` → `day < '2026-01-01'`, and likewise for an integer beside a numeric. The
 * cast keeps order and loses nothing, so the constant can cross it, and the bare column reaches indexes and zone
 * maps. A constant between two of the column's values moves to the lower one, and is left alone for `=` and `<>`.
 */
export function narrowComparison(plan: Plan): Plan {
  if (plan.kind !== 'filter') return plan;
  return mapPlan(
    plan,
    (input) => input,
    (conjunct) => replaceIn(conjunct, (expr) => (expr.kind === 'subquery' ? expr : narrowed(expr))),
  );
}

function narrowed(expr: Expr): Expr | undefined {
  if (expr.kind !== 'compare') return undefined;
  const flipped = expr.args[0].kind === 'const';
  const [cast, bound] = flipped ? [expr.args[1], expr.args[0]] : expr.args;
  if (cast.kind !== 'cast' || (cast.typmod ?? -1) >= 0 || bound.kind !== 'const' || bound.value === null)
    return undefined;
  const [column] = cast.args;
  let units: Exact;
  let step: Exact;
  if (column.type === date.oid && cast.type === timestamp.oid && Number.isFinite(Number(bound.value))) {
    [units, step] = [bound.value as Exact, MICROS_PER_DAY];
  } else if (isIntegerType(column.type) && cast.type === numeric.oid && !isSpecial(bound.value as Decimal)) {
    [units, step] = [(bound.value as Decimal).units, powerOfTen((bound.value as Decimal).scale)];
  } else return undefined;

  const [whole, rest] = [divideExact(units, step), remainderExact(units, step)];
  const op = flipped ? COMMUTED[expr.op] : expr.op;
  if (typeof whole !== 'number' || (rest !== 0 && (op === '=' || op === '<>'))) return undefined;
  const floor = constant(column.type === date.oid ? date.oid : int8.oid, rest < 0 ? whole - 1 : whole);
  return compare(rest === 0 ? op : op[0] === '<' ? '<=' : '>', column, floor);
}
