// What can be told about expressions and plans without running them.
import type { Catalog } from '../../catalog/schema/catalog.ts';
import {
  argsOf,
  type ColumnId,
  type ColumnRef,
  constant,
  type Expr,
  ownVolatility,
  someExpr,
  type Typed,
} from '../algebra/expression.ts';
import { type Assignment, ONE_ROW, type Plan } from '../algebra/plan.ts';
import { isVolatile, outputOf, partsOf, readsAny, readsOnly, replaceIn, somePlan } from '../algebra/walk.ts';

let lastColumn = -1000;

/** The binder counts up from 0, so the optimizer counts down, from below the few ids that generated code uses. */
export const freshColumn = ({ type, typmod }: Typed, name?: string): ColumnRef => ({
  kind: 'column',
  id: --lastColumn,
  type,
  typmod,
  name,
});

export const hasSubquery = (expr: Expr): boolean => someExpr(expr, ({ kind }) => kind === 'subquery');

/** Whether it may be copied, and so evaluated more often, at little cost and with no visible effect. */
export const isRepeatable = (catalog: Catalog, expr: Expr): boolean =>
  expr.kind === 'column' || (!hasSubquery(expr) && !isVolatile(catalog, expr));

/** As `now() - interval '1 day'` is. A user's function may read tables or raise notices, whatever it declares. */
export function isSameForAllRows(catalog: Catalog, expr: Expr): boolean {
  const mayDiffer = (part: Expr) => {
    const called = part.kind === 'call' ? catalog.function(part.fn) : undefined;
    if (called && called.kind !== 'aggregate' && (called.needsSession || called.waits || called.returnsSet))
      return true;
    return part.kind === 'column' || part.kind === 'subquery' || ownVolatility(catalog, part) === 'volatile';
  };
  return !someExpr(expr, mayDiffer);
}

export const writesOrLocks = (plan: Plan): boolean =>
  somePlan(plan, (part) => part.kind === 'modify' || part.kind === 'lock');

/** Whether running it more or fewer times could show. */
export const hasEffects = (catalog: Catalog, plan: Plan): boolean =>
  writesOrLocks(plan) || somePlan(plan, (part) => partsOf(part).expressions.some((expr) => isVolatile(catalog, expr)));

/** Whether more of its rows may be computed than a limit above needs. A recursive query may have no end. */
export const canBeReadAhead = (catalog: Catalog, plan: Plan): boolean =>
  !hasEffects(catalog, plan) &&
  !somePlan(plan, (part) => part.kind === 'recursive' || (part.kind === 'cteScan' && part.isRecursive === true));

const TOTAL_OPERATORS = new Set(['+', '-', '*', '||', '~~', '!~~']);

/** Whether rows that the query never asked about could make it raise an error, overflow aside. */
export const mayFail = (catalog: Catalog, expr: Expr): boolean =>
  someExpr(expr, (part) => {
    if (part.kind === 'subquery') return true;
    if (part.kind !== 'call' && part.kind !== 'cast') return false;
    if (!someExpr(part, ({ kind }) => kind === 'column')) return false;
    if (part.kind === 'cast') return catalog.type(part.args[0].type).category !== catalog.type(part.type).category;
    const { schema, name } = catalog.function(part.fn);
    return schema !== 'pg_catalog' || !TOTAL_OPERATORS.has(name);
  });

/** Writes a projection's expressions in place of its columns. */
export function inlineAssignments(expr: Expr, assignments: readonly Assignment[]): Expr {
  return replaceIn(expr, (part) => {
    const value = part.kind === 'column' ? assignments.find(({ column }) => column.id === part.id)?.value : undefined;
    // The reference may have been relabelled, as from varchar to text.
    if (!value || value.type === part.type) return value;
    return value.kind === 'column'
      ? { ...value, type: part.type }
      : { kind: 'cast', type: part.type, args: [value], explicit: false };
  });
}

/** Whether it is NULL whenever all of `columns` are. */
function followsNull(catalog: Catalog, expr: Expr, columns: ReadonlySet<ColumnId>): boolean {
  if (expr.kind === 'column') return columns.has(expr.id);
  const strict =
    expr.kind === 'compare' ||
    expr.kind === 'cast' ||
    expr.kind === 'not' ||
    (expr.kind === 'call' && catalog.function(expr.fn).strict);
  const operands = expr.kind === 'in' ? expr.args.slice(0, 1) : strict ? argsOf(expr) : [];
  return operands.some((operand) => followsNull(catalog, operand, columns));
}

/** Whether a condition cannot be true when all of `columns` are NULL. */
export function rejectsNull(catalog: Catalog, condition: Expr, columns: ReadonlySet<ColumnId>): boolean {
  const rejects = (term: Expr) => rejectsNull(catalog, term, columns);
  if (condition.kind === 'and') return condition.args.some(rejects);
  if (condition.kind === 'or') return condition.args.every(rejects);
  const negated = condition.kind === 'not' ? condition.args[0] : undefined;
  return followsNull(catalog, negated?.kind === 'isNull' ? negated.args[0] : condition, columns);
}

export function isNeverNull(catalog: Catalog, plan: Plan, expr: Expr): boolean {
  if (expr.kind !== 'column') return expr.kind === 'const' && expr.value !== null;
  switch (plan.kind) {
    case 'scan': {
      const number = plan.columns.find(({ column }) => column.id === expr.id)?.number ?? -1;
      const relation = catalog.find(plan.relation);
      return relation?.kind === 'table' && (number === 0 || relation.columns[number - 1]?.notNull === true);
    }
    case 'filter':
      return (
        plan.conjuncts.some((conjunct) => rejectsNull(catalog, conjunct, new Set([expr.id]))) ||
        isNeverNull(catalog, plan.input, expr)
      );
    case 'project': {
      const value = plan.columns.find(({ column }) => column.id === expr.id)?.value;
      return value !== undefined && isNeverNull(catalog, plan.input, value);
    }
    case 'join':
      return (
        plan.type !== 'full' &&
        (isNeverNull(catalog, plan.left, expr) || (plan.type === 'inner' && isNeverNull(catalog, plan.right, expr)))
      );
    default:
      return false;
  }
}

/** For `a = b`: the side that reads only `own` columns and some of them, and then the side that reads none. */
export function equatedWith(conjunct: Expr, own: ReadonlySet<ColumnId>): readonly [own: Expr, other: Expr] | undefined {
  if (conjunct.kind !== 'compare' || conjunct.op !== '=') return undefined;
  const [a, b] = conjunct.args;
  const splits = (mine: Expr, other: Expr) => readsAny(mine, own) && readsOnly(mine, own) && !readsAny(other, own);
  return splits(a, b) ? [a, b] : splits(b, a) ? [b, a] : undefined;
}

export const isEmpty = (plan: Plan): boolean => plan.kind === 'values' && plan.rows.length === 0;

export const noRowsOf = (plan: Plan): Plan => ({ kind: 'values', columns: outputOf(plan), rows: [] });

export const nullFor = (column: ColumnRef): Assignment => ({ column, value: constant(column.type, null) });

export const oneRowOf = (columns: readonly Assignment[]): Plan => ({ kind: 'project', input: ONE_ROW, columns });
