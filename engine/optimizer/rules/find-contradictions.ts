import type { Env } from '../../../catalog/env.ts';
import type { Catalog } from '../../../catalog/schema/catalog.ts';
import type { Table } from '../../../catalog/schema/objects.ts';
import { conjunctsOf, type Expr } from '../../algebra/expression.ts';
import type { Plan } from '../../algebra/plan.ts';
import { Binder } from '../../sql/binder.ts';
import { bindOverRow } from '../../sql/stored-expression.ts';
import { isNeverNull, noRowsOf, writesOrLocks } from '../facts.ts';
import { exclude, type Limit, limitOf, limitsOfBound } from '../limits.ts';
import { fold } from './fold-constants.ts';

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
const limitsOfBounds = (catalog: Catalog, leaf: Table, table = leaf): Limit[] =>
  table.partitionOf
    ? [
        ...limitsOfBound(catalog, leaf, table),
        ...limitsOfBounds(catalog, leaf, catalog.get(table.partitionOf.table, 'table')),
      ]
    : [];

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
