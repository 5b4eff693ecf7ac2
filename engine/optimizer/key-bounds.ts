// From a table's conjuncts to limits on the columns of a key.

import { splitDerivedId } from '../../catalog/functions/derived.ts';
import type { Comparison } from '../../catalog/functions/function.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import type { SqlArray } from '../../catalog/types/array.ts';
import { COMMUTED, constant, type Expr, sameExpr } from '../algebra/expression.ts';
import type { KeyBounds, PlanOf } from '../algebra/plan.ts';
import { idsOf, outputOf, readsAny } from '../algebra/walk.ts';
import { typeOfColumn } from '../tables/layout.ts';
import { impliedRange } from './implied-ranges.ts';

/** A conjunct of the form `column op value`, where the value is known before the scan starts. IN has several. */
export interface Restriction {
  readonly conjunct: Expr;
  readonly column: number;
  readonly comparison: Comparison;
  readonly values: readonly Expr[];
}

/** Keeps the combinations of several IN lists from multiplying without bound. */
const MAX_PROBES = 100_000;

/** The array of `x = ANY (array)`. */
export function searchedArray(catalog: Catalog, conjunct: Expr): Expr | undefined {
  const [derivation, operator = ''] = (conjunct.kind === 'call' && splitDerivedId(conjunct.fn)) || [];
  if (conjunct.kind !== 'call' || derivation !== 'ANY') return undefined;
  const definition = catalog.function(operator);
  return definition.kind === 'operator' && definition.comparison === '=' ? conjunct.args[1] : undefined;
}

/** An array that is not known yet stands for its elements. The NULL, which matches nothing, marks it as several values. */
function elementsOf(catalog: Catalog, array: Expr): Expr[] {
  const element = catalog.type(array.type).element?.oid ?? array.type;
  if (array.kind !== 'const' || array.value === null) return [array, constant(element, null)];
  return [...(array.value as SqlArray).items, null].map((item) => constant(element, item));
}

/** `computed` are an index's key expressions, which count as columns of these numbers. */
export function restrictionsOf(
  catalog: Catalog,
  scan: PlanOf<'scan'>,
  conjuncts: readonly Expr[],
  computed?: ReadonlyMap<number, Expr>,
): Restriction[] {
  const own = idsOf(outputOf(scan));
  const found: Restriction[] = [];
  const add = (conjunct: Expr, side: Expr | undefined, comparison: Comparison, values: readonly Expr[]) => {
    const column =
      side?.kind === 'column'
        ? scan.columns.find(({ column }) => column.id === side.id)?.number
        : [...(computed ?? [])].find(([, key]) => sameExpr(key, side))?.[0];
    if (column !== undefined && !values.some((value) => readsAny(value, own)))
      found.push({ conjunct, column, comparison, values });
  };
  for (const conjunct of conjuncts.flatMap((one) => [one, ...impliedRange(catalog, one)])) {
    const array = searchedArray(catalog, conjunct);
    if (array && conjunct.kind === 'call' && catalog.type(array.type).element)
      add(conjunct, conjunct.args[0], '=', elementsOf(catalog, array));
    if (conjunct.kind === 'in') add(conjunct, conjunct.args[0], '=', conjunct.args.slice(1));
    if (conjunct.kind !== 'compare') continue;
    const [left, right] = conjunct.args;
    add(conjunct, left, conjunct.op, [right]);
    add(conjunct, right, COMMUTED[conjunct.op], [left]);
  }
  return found;
}

export function boundsOn(
  table: Table,
  columns: readonly number[],
  restrictions: readonly Restriction[],
  computed?: ReadonlyMap<number, Expr>,
) {
  const used: Restriction[] = [];
  let probes = 1;
  for (const column of columns) {
    const equalities = restrictions.filter((r) => r.column === column && r.comparison === '=');
    const [fewest] = equalities.sort((a, b) => a.values.length - b.values.length);
    if (!fewest || (used.length > 0 && probes * fewest.values.length > MAX_PROBES)) break;
    used.push(fewest);
    probes *= fewest.values.length;
  }
  const equal = used.map(({ values }) => values);
  const end = (direction: '<' | '>') => {
    const found = restrictions.find(
      (r) => r.column === columns[equal.length] && r.comparison !== '<>' && r.comparison[0] === direction,
    );
    if (found) used.push(found);
    return found && { value: found.values[0] as Expr, inclusive: found.comparison !== direction };
  };
  const bounds: KeyBounds = {
    types: columns.map((number) => computed?.get(number)?.type ?? typeOfColumn(table, number)),
    equal,
    lower: end('>'),
    upper: end('<'),
  };
  return { bounds, used, probes };
}

/** Bounds on the distribution's columns that rule out fragments, and how many fragments they leave at most. */
export function pruning(table: Table, restrictions: readonly Restriction[]): [KeyBounds, number] {
  const { distribution, fragments } = table.placement;
  const { bounds, probes } = boundsOn(table, distribution.columns, restrictions);
  const { types, equal } = bounds;
  if (equal.length > 0 && (equal.length === types.length || distribution.kind === 'range')) {
    return [{ types, equal }, Math.min(probes, fragments.length)];
  }
  return [
    distribution.kind === 'range' ? bounds : { types, equal: [] },
    distribution.kind === 'replicated' ? 1 : fragments.length,
  ];
}
