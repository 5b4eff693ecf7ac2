// Conditions that hold for every row, shown or not, and what follows from them. A fact may name a column that is no
// longer in the row: it then speaks of the row that this one was made from.

import type { Comparison } from '../../catalog/functions/function.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Decimal } from '../../catalog/types/decimal.ts';
import type { Value } from '../../catalog/types/type.ts';
import { isInteger, isText, TYPE } from '../../storage/sources/types.ts';
import { COMMUTED, type ColumnId, type Expr } from '../algebra/expression.ts';
import { columnsIn } from '../algebra/walk.ts';

export interface World {
  readonly catalog: Catalog;
  /** With every column that the expression reads standing for `value`. Undefined if that fails. */
  evaluate(expr: Expr, value?: Value): Value | undefined;
}

const alike = (a: Expr, b: Expr): boolean =>
  a.type === b.type || (isInteger(a.type) && isInteger(b.type)) || (isText(a.type) && isText(b.type));

/** The column that an expression is, but for casts that change nothing. */
export function columnOf(expr: Expr | undefined): ColumnId | undefined {
  if (expr?.kind === 'cast')
    return (expr.typmod ?? -1) < 0 && alike(expr, expr.args[0]) ? columnOf(expr.args[0]) : undefined;
  return expr?.kind === 'column' ? expr.id : undefined;
}

/** The columns that always have the same value as `id`, and it first. */
export function equalTo(facts: readonly Expr[], id: ColumnId): Set<ColumnId> {
  const found = new Set([id]);
  for (const known of found) {
    for (const fact of facts) {
      if (fact.kind !== 'compare' || fact.op !== '=' || !alike(...fact.args)) continue;
      const [a, b] = fact.args.map(columnOf);
      if (a !== undefined && b !== undefined && (a === known || b === known)) found.add(a).add(b);
    }
  }
  return found;
}

const constantIn = (world: World, expr: Expr): Value | undefined =>
  columnsIn(expr).size === 0 ? world.evaluate(expr) : undefined;

/** A fact of the form `column op value`, for one of `columns`. */
export function comparisonIn(
  world: World,
  fact: Expr,
  columns: ReadonlySet<ColumnId>,
): [Comparison, Value, Expr] | undefined {
  if (fact.kind !== 'compare') return undefined;
  const side = fact.args.findIndex((arg) => columns.has(columnOf(arg) ?? -1));
  const other = fact.args[1 - side];
  const value = other && constantIn(world, other);
  return other && value !== undefined ? [side === 0 ? fact.op : COMMUTED[fact.op], value, other] : undefined;
}

/** All the values that a fact allows for `columns`, if it lists them. */
export function valuesAllowedBy(world: World, fact: Expr, columns: ReadonlySet<ColumnId>): Value[] | undefined {
  const parts = 'args' in fact ? fact.args : [];
  const all = <T>(items: (T | undefined)[]) => (items.includes(undefined) ? undefined : (items as T[]));
  const isOnColumn = columns.has(columnOf(parts[0]) ?? -1);
  switch (fact.kind) {
    case 'in':
      return isOnColumn ? all(parts.slice(1).map((part) => constantIn(world, part))) : undefined;
    case 'isNull':
      return isOnColumn ? [null] : undefined;
    case 'or':
      return all(parts.map((part) => valuesAllowedBy(world, part, columns)))?.flat();
    case 'and':
      return parts.map((part) => valuesAllowedBy(world, part, columns)).find(Boolean);
    default: {
      const [op, value = null] = comparisonIn(world, fact, columns) ?? [];
      return op === '=' ? [value] : undefined;
    }
  }
}

/** Which signs a number can have. NaN counts as positive, since it sorts above everything. */
export type Signs = Readonly<{ positive: boolean; negative: boolean }>;

export const ANY_SIGN: Signs = { positive: true, negative: true };

export function signsOfValue(value: Value | undefined, type: number): Signs {
  if (value === null) return { positive: false, negative: false };
  const isNumber = isInteger(type) || type === TYPE.numeric || type === TYPE.float8 || type === TYPE.float4;
  if (value === undefined || !isNumber) return ANY_SIGN;
  const number = type === TYPE.numeric ? (value as Decimal).units : (value as number);
  return { positive: !(number <= 0), negative: number < 0 };
}

export const either = (all: readonly Signs[]): Signs => ({
  positive: all.some(({ positive }) => positive),
  negative: all.some(({ negative }) => negative),
});

function signsOfColumn(world: World, facts: readonly Expr[], id: ColumnId): Signs {
  const columns = equalTo(facts, id);
  let { positive, negative } = ANY_SIGN;
  for (const fact of facts) {
    const [op, value, expr] = comparisonIn(world, fact, columns) ?? [];
    if (!op || !expr || op === '<>' || value === null) continue;
    const limit = signsOfValue(value, expr.type);
    if (op[0] !== '<' && !limit.negative) negative = false;
    if (op[0] !== '>' && !limit.positive) positive = false;
  }
  return { positive, negative };
}

/** `known` has the signs that facts cannot give, such as those of CHECK constraints, which NULL passes. */
export function signsOf(world: World, facts: readonly Expr[], known: ReadonlyMap<ColumnId, Signs>, expr: Expr): Signs {
  if (columnsIn(expr).size === 0) return signsOfValue(world.evaluate(expr), expr.type);
  const parts = 'args' in expr ? expr.args.map((arg) => signsOf(world, facts, known, arg)) : [];
  const [a = ANY_SIGN, b = ANY_SIGN] = parts;
  switch (expr.kind) {
    case 'column': {
      const [given, implied] = [known.get(expr.id) ?? ANY_SIGN, signsOfColumn(world, facts, expr.id)];
      return { positive: given.positive && implied.positive, negative: given.negative && implied.negative };
    }
    case 'cast':
      return world.catalog.type(expr.args[0].type).category === 'N' ? a : ANY_SIGN;
    case 'coalesce':
      return either(parts);
    case 'case':
      return either(parts.filter((_, i) => i % 2 === 1 || i === parts.length - 1));
    case 'call': {
      const { name, schema } = world.catalog.function(expr.fn);
      if (schema !== 'pg_catalog') return ANY_SIGN;
      if (name === 'abs' || name === 'length') return { positive: true, negative: false };
      if (name === '+') return either(parts);
      return name === '*' && !a.negative && !b.negative ? { positive: true, negative: false } : ANY_SIGN;
    }
    default:
      return ANY_SIGN;
  }
}
