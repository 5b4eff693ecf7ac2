// What comparisons and partition bounds say of a column's values, and whether two such limits leave any.
import { must } from '../../catalog/errors.ts';
import { COMPARISON_HOLDS, type Comparison } from '../../catalog/functions/function.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { RangeBound } from '../../catalog/schema/definitions.ts';
import { findColumn, type Table } from '../../catalog/schema/objects.ts';
import { type Datum, orderOf, type TypeId, type Value } from '../../catalog/types/type.ts';
import { COMMUTED, type ColumnId, type Expr } from '../algebra/expression.ts';

/** `column op value`, for any one of `values`. */
export type Limit = Readonly<{ column: ColumnId; type: TypeId; op: Comparison; values: readonly Datum[] }>;

/** A conjunct as `column op operand`, for any one of some operands that are all `isKnown`. */
export function comparisonIn(conjunct: Expr, isKnown: (operand: Expr) => boolean) {
  if (conjunct.kind !== 'compare' && conjunct.kind !== 'in') return undefined;
  const flipped = conjunct.kind === 'compare' && conjunct.args[0].kind !== 'column';
  const [column, ...operands] = flipped ? conjunct.args.toReversed() : conjunct.args;
  if (column?.kind !== 'column' || !operands.every(isKnown)) return undefined;
  const op: Comparison = conjunct.kind === 'in' ? '=' : flipped ? COMMUTED[conjunct.op] : conjunct.op;
  return { column, op, operands };
}

export function limitOf(conjunct: Expr): Limit | undefined {
  const test = comparisonIn(conjunct, ({ kind }) => kind === 'const');
  if (!test) return undefined;
  const values = test.operands.flatMap((operand) =>
    operand.kind === 'const' && operand.value !== null ? [operand.value] : [],
  );
  return { column: test.column.id, type: test.column.type, op: test.op, values };
}

/** Comparing two long lists would cost more than it could save. */
const MAX_PAIRS = 10_000;

export function exclude(catalog: Catalog, a: Limit, b: Limit): boolean {
  if (a.column !== b.column || a.type !== b.type || a.values.length * b.values.length > MAX_PAIRS) return false;
  const { compare } = orderOf(catalog.type(a.type));
  const admits = ({ op, values }: Limit, value: Datum) =>
    values.some((bound) => COMPARISON_HOLDS[op](compare(value, bound)));
  if (a.op === '=') return !a.values.some((value) => admits(b, value));
  if (b.op === '=') return exclude(catalog, b, a);
  if (a.op === '<>' || b.op === '<>' || a.op[0] === b.op[0]) return false;
  return !admits(a, b.values[0] as Datum) || !admits(b, a.values[0] as Datum);
}

/** The columns of `relative` that are a partitioned table's keys, with gaps for expressions. */
export const keyColumnsIn = (relative: Table, { partitioning, columns }: Table) =>
  must(partitioning).keys.map(({ column }) => findColumn(relative, columns[column - 1]?.name ?? ''));

/** What a partition's bound says of its first key column, by that column's number in `relative`. */
export function limitsOfBound(catalog: Catalog, relative: Table, partition: Table): Limit[] {
  const { bound, table } = must(partition.partitionOf);
  const [column, ...more] = keyColumnsIn(relative, catalog.get(table, 'table'));
  const limit = (op: Comparison, values: readonly Value[]): Limit[] =>
    column ? [{ column: column.number, type: column.type, op, values: values.filter((value) => value !== null) }] : [];
  const end = (op: Comparison, [first]: RangeBound) => (typeof first === 'object' ? limit(op, [first.value]) : []);
  if (bound.kind === 'list') return limit('=', bound.values);
  return bound.kind === 'range' ? [...end('>=', bound.from), ...end(more.length > 0 ? '<=' : '<', bound.to)] : [];
}
