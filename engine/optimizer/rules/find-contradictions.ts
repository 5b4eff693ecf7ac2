import type { Env } from '../../../catalog/env.ts';
import { COMPARISON_HOLDS, type Comparison } from '../../../catalog/functions/function.ts';
import type { Catalog } from '../../../catalog/schema/catalog.ts';
import type { RangeBound } from '../../../catalog/schema/definitions.ts';
import { findColumn, type Table } from '../../../catalog/schema/objects.ts';
import { type Datum, orderOf, type TypeId, type Value } from '../../../catalog/types/type.ts';
import { COMMUTED, type ColumnId, conjunctsOf, type Expr } from '../../algebra/expression.ts';
import type { Plan } from '../../algebra/plan.ts';
import { Binder } from '../../sql/binder.ts';
import { bindOverRow } from '../../sql/stored-expression.ts';
import { isNeverNull, noRowsOf, writesOrLocks } from '../facts.ts';
import { fold } from './fold-constants.ts';

/** `column op value`, for any one of `values`. */
export type Limit = Readonly<{ column: ColumnId; type: TypeId; op: Comparison; values: readonly Datum[] }>;

export function limitOf(conjunct: Expr): Limit | undefined {
  if (conjunct.kind !== 'compare' && conjunct.kind !== 'in') return undefined;
  const flipped = conjunct.kind === 'compare' && conjunct.args[0].kind === 'const';
  const [column, ...operands] = flipped ? conjunct.args.toReversed() : conjunct.args;
  if (column?.kind !== 'column' || operands.some(({ kind }) => kind !== 'const')) return undefined;
  const op = conjunct.kind === 'in' ? '=' : flipped ? COMMUTED[conjunct.op] : conjunct.op;
  const values = operands.flatMap((operand) =>
    operand.kind === 'const' && operand.value !== null ? [operand.value] : [],
  );
  return { column: column.id, type: column.type, op, values };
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

const checkLimits = new WeakMap<Table, readonly Limit[]>();

/** By column number. */
function limitsOfChecks(env: Env, table: Table): readonly Limit[] {
  let limits = checkLimits.get(table);
  if (limits) return limits;
  const texts = table.checks.filter(({ notValid }) => !notValid).map(({ expression }) => expression);
  const { row, expressions } = bindOverRow(new Binder(env), table, texts);
  limits = expressions
    .flatMap((check) => conjunctsOf(fold(env, check)))
    // A NULL in a list lets every value pass a CHECK.
    .filter((term) => term.kind !== 'in' || term.args.every((arg) => arg.kind !== 'const' || arg.value !== null))
    .flatMap((term) => limitOf(term) ?? [])
    .map((limit) => ({ ...limit, column: row.findIndex(({ id }) => id === limit.column) }));
  checkLimits.set(table, limits);
  return limits;
}

/** What a partition's bounds, and those of the tables above it, say of their first key columns. By column number. */
function limitsOfBounds(catalog: Catalog, leaf: Table, table = leaf): Limit[] {
  if (!table.partitionOf) return [];
  const { bound } = table.partitionOf;
  const parent = catalog.get(table.partitionOf.table, 'table');
  const [key, more] = parent.partitioning?.keys ?? [];
  const column = key && findColumn(leaf, parent.columns[key.column - 1]?.name ?? '');
  const limit = (op: Comparison, values: readonly Value[]): Limit[] =>
    column ? [{ column: column.number, type: column.type, op, values: values.filter((value) => value !== null) }] : [];
  const end = (op: Comparison, [first]: RangeBound) => (typeof first === 'object' ? limit(op, [first.value]) : []);
  const own =
    bound.kind === 'list'
      ? limit('=', bound.values)
      : bound.kind === 'range'
        ? [...end('>=', bound.from), ...end(more ? '<=' : '<', bound.to)]
        : [];
  return [...own, ...limitsOfBounds(catalog, leaf, parent)];
}

/**
 * A filter that no row can pass gives no rows, with no scan. A CHECK is also met by NULL, but no comparison is, so
 * the two can be set against each other. Fragment bounds are applied by the gather, where parameters are known.
 */
export function findContradictions(plan: Plan, env: Env): Plan {
  if (plan.kind !== 'filter') return plan;
  const { catalog } = env;
  const { input, conjuncts } = plan;
  const asked = conjuncts.flatMap((conjunct) => limitOf(conjunct) ?? []);
  const known = [...asked];
  const table = input.kind === 'scan' && asked.length > 0 ? catalog.find(input.relation) : undefined;
  if (input.kind === 'scan' && table?.kind === 'table' && (table.checks.length > 0 || table.partitionOf)) {
    for (const limit of [...limitsOfChecks(env, table), ...limitsOfBounds(catalog, table)]) {
      const found = input.columns.find(({ number }) => number === limit.column);
      if (found) known.push({ ...limit, column: found.column.id });
    }
  }
  const isFalse = (conjunct: Expr) =>
    (conjunct.kind === 'const' && conjunct.value !== true) ||
    (conjunct.kind === 'isNull' && isNeverNull(catalog, input, conjunct.args[0]));
  const clash = asked.some((a, i) => known.some((b, j) => j > i && exclude(catalog, a, b)));
  return (clash || conjuncts.some(isFalse)) && !writesOrLocks(input) ? noRowsOf(plan) : plan;
}
