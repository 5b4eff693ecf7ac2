import { must } from '../../catalog/errors.ts';
import { findCast } from '../../catalog/functions/cast.ts';
import type { Comparison, Volatility } from '../../catalog/functions/function.ts';
import { CASTING_CONCATENATIONS } from '../../catalog/functions/text.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { bool } from '../../catalog/types/boolean.ts';
import type { RecordField } from '../../catalog/types/record.ts';
import type { TypeId, Value } from '../../catalog/types/type.ts';
import type { Plan } from './plan.ts';

/** Unique within a statement, so it survives rewrites that a position would not. */
export type ColumnId = number;

export interface Typed {
  readonly type: TypeId;
  readonly typmod?: number;
  /** For a `record` whose shape is known. */
  readonly fields?: readonly RecordField[];
}

/** Every operand is in `args`, so one walk serves all kinds. */
type Compound<Kind extends string, Args extends readonly Expr[], Fields = unknown> = Typed &
  Readonly<{ kind: Kind; args: Args } & Fields>;

/** A column that the plan's input does not supply belongs to an enclosing query. `name` is only for display. */
export type ColumnRef = Typed & Readonly<{ kind: 'column'; id: ColumnId; name?: string; qualifier?: string }>;
export type Constant = Typed & Readonly<{ kind: 'const'; value: Value; location?: number }>;
export type Call = Compound<'call', readonly Expr[], { fn: string }>;
/** Both sides share a representation, and are compared by the left type's order. */
export type Compare = Compound<'compare', readonly [Expr, Expr], { op: Comparison }>;
/**
 * - `scalar` is the first of `columns` in the plan's only row, or NULL if it has none.
 * - `exists` is whether it has a row.
 * - `any` is `args[0]`, which reads `columns`, ORed over all rows.
 */
export type Subquery = Compound<
  'subquery',
  readonly Expr[],
  { mode: 'scalar' | 'exists' | 'any'; plan: Plan; columns: readonly ColumnRef[] }
>;

export type Expr =
  | ColumnRef
  | Constant
  | (Typed & Readonly<{ kind: 'param'; index: number }>)
  | Call
  /** To `type`, and then to `typmod` if it has one. */
  | Compound<'cast', readonly [Expr], { explicit: boolean; compared?: boolean }>
  | Compare
  /** Whether `args[0]` equals any of the rest, compared as `compare` does. */
  | Compound<'in', readonly Expr[]>
  | Compound<'and' | 'or' | 'coalesce' | 'greatest' | 'least', readonly Expr[]>
  | Compound<'not' | 'isNull', readonly [Expr]>
  /** Conditions and results in turn, and last the ELSE. */
  | Compound<'case', readonly Expr[]>
  /** `args[1]`, with `column` standing for `args[0]`, which is evaluated once. */
  | Compound<'let', readonly [Expr, Expr], { column: ColumnRef }>
  | Subquery;

export const constant = (type: TypeId, value: Value): Constant => ({ kind: 'const', type, value });
export const TRUE = constant(bool.oid, true);
export const FALSE = constant(bool.oid, false);
export const not = (arg: Expr): Expr => ({ kind: 'not', type: bool.oid, args: [arg] });
export const isNull = (arg: Expr): Expr => ({ kind: 'isNull', type: bool.oid, args: [arg] });
export const compare = (op: Comparison, left: Expr, right: Expr): Compare => ({
  kind: 'compare',
  type: bool.oid,
  op,
  args: [left, right],
});

function connect(kind: 'and' | 'or', terms: readonly Expr[]): Expr {
  const args = terms.flatMap((term) => (term.kind === kind ? term.args : term));
  return args.length > 1 ? { kind, type: bool.oid, args } : (args[0] ?? (kind === 'and' ? TRUE : FALSE));
}
export const and = (terms: readonly Expr[]): Expr => connect('and', terms);
export const or = (terms: readonly Expr[]): Expr => connect('or', terms);

export const conjunctsOf = (expr: Expr): Expr[] => (expr.kind === 'and' ? expr.args.flatMap(conjunctsOf) : [expr]);

/** `a op b` is `b COMMUTED[op] a`. */
export const COMMUTED: Record<Comparison, Comparison> = {
  '=': '=',
  '<>': '<>',
  '<': '>',
  '<=': '>=',
  '>': '<',
  '>=': '<=',
};
export const NEGATED: Record<Comparison, Comparison> = {
  '=': '<>',
  '<>': '=',
  '<': '>=',
  '<=': '>',
  '>': '<=',
  '>=': '<',
};

export const argsOf = (expr: Expr): readonly Expr[] => ('args' in expr ? expr.args : []);

/** Gives the same array if no item changed, so that callers can tell by identity. */
export function mapSame<T>(items: readonly T[], change: (item: T) => T): readonly T[] {
  let mapped: T[] | undefined;
  for (let i = 0; i < items.length; i++) {
    const item = change(items[i] as T);
    if (item === items[i]) continue;
    mapped ??= items.slice();
    mapped[i] = item;
  }
  return mapped ?? items;
}

export function mapArgs(expr: Expr, change: (arg: Expr) => Expr): Expr {
  if (!('args' in expr)) return expr;
  const args = mapSame<Expr>(expr.args, change);
  return args === expr.args ? expr : ({ ...expr, args } as Expr);
}

/** Does not look inside a subquery's plan. */
export const someExpr = (expr: Expr, test: (expr: Expr) => boolean): boolean =>
  test(expr) || argsOf(expr).some((arg) => someExpr(arg, test));

const DISPLAY_ONLY = new Set(['location', 'name', 'qualifier', 'typmod', 'fields', 'explicit']);

/** Whether two expressions, or any other parts of a plan, compute the same thing. */
export function sameExpr(a: unknown, b: unknown): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b) return false;
  const [left, right] = [a as Record<string, unknown>, b as Record<string, unknown>];
  if (left.kind !== right.kind || (left.kind === 'cast' && left.typmod !== right.typmod)) return false;
  const keys = new Set([...Object.keys(left), ...Object.keys(right)]);
  return [...keys].every(
    (key) => (left.kind !== undefined && DISPLAY_ONLY.has(key)) || sameExpr(left[key], right[key]),
  );
}

const castVolatility = (catalog: Catalog, source: TypeId, target: TypeId): Volatility =>
  (source !== target && findCast(catalog.type(source), catalog.type(target))?.volatility) || 'immutable';

/** Of this step alone, whatever its arguments do. */
export function ownVolatility(catalog: Catalog, expr: Expr): Volatility {
  if (expr.kind === 'cast') return castVolatility(catalog, expr.args[0].type, expr.type);
  if (expr.kind !== 'call') return 'immutable';
  const { volatility } = catalog.function(expr.fn);
  if (volatility !== 'stable' || !CASTING_CONCATENATIONS.includes(expr.fn)) return volatility;
  return expr.args.every(({ type }) => castVolatility(catalog, type, expr.type) === 'immutable')
    ? 'immutable'
    : volatility;
}

export const caseOf = (...args: Expr[]): Expr => ({ kind: 'case', type: must(args[1]).type, args });
