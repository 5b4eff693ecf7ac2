// The ways to read one table: by its row key or by an index, on the fragments that its conjuncts allow.

import type { Comparison } from '../../catalog/functions/function.ts';
import { isPlainIndex, keyColumns, type Table } from '../../catalog/schema/objects.ts';
import type { StorageId } from '../../catalog/schema/placement.ts';
import { COMMUTED, type ColumnRef, type Expr } from '../algebra/expression.ts';
import { type KeyBounds, type PlanOf, passThrough, type SortKey } from '../algebra/plan.ts';
import { idsOf, readsAny } from '../algebra/walk.ts';
import { scansColumns } from '../columns/policy.ts';
import { projectionOf, typeOfColumn } from '../tables/layout.ts';
import { type Choices, COST, type Costed, canShip, cheapestOf, costed, penalty } from './cost.ts';
import type { Planner } from './planner.ts';

/** A table with all that is done to it before any join. */
export interface TableRead {
  readonly table: Table;
  readonly scan: PlanOf<'scan'>;
  readonly conjuncts: readonly Expr[];
  readonly output: readonly ColumnRef[];
}

/** A conjunct of the form `column op value`, where the value is known before the scan starts. IN has several. */
interface Restriction {
  readonly conjunct: Expr;
  readonly column: number;
  readonly comparison: Comparison;
  readonly values: readonly Expr[];
}

interface Path {
  readonly name?: string;
  readonly columns: readonly number[];
  readonly unique: boolean;
  readonly entries?: StorageId;
}

/** Keeps the combinations of several IN lists from multiplying without bound. */
const MAX_PROBES = 100_000;

function restrictionsOf({ scan }: TableRead, conjuncts: readonly Expr[]): Restriction[] {
  const own = idsOf(scan.columns.map(({ column }) => column));
  const restrict = (
    conjunct: Expr,
    side: Expr | undefined,
    comparison: Comparison,
    values: readonly Expr[],
  ): Restriction[] => {
    const column = scan.columns.find(({ column }) => side?.kind === 'column' && column.id === side.id)?.number;
    return column === undefined || values.some((value) => readsAny(value, own))
      ? []
      : [{ conjunct, column, comparison, values }];
  };
  return conjuncts.flatMap((conjunct) => {
    if (conjunct.kind === 'in') return restrict(conjunct, conjunct.args[0], '=', conjunct.args.slice(1));
    if (conjunct.kind !== 'compare') return [];
    const [left, right] = conjunct.args;
    return [
      ...restrict(conjunct, left, conjunct.op, [right]),
      ...restrict(conjunct, right, COMMUTED[conjunct.op], [left]),
    ];
  });
}

function boundsOn(table: Table, columns: readonly number[], restrictions: readonly Restriction[]) {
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
    types: columns.map((number) => typeOfColumn(table, number)),
    equal,
    lower: end('>'),
    upper: end('<'),
  };
  return { bounds, used, probes };
}

/** Bounds on the distribution's columns that rule out fragments, and how many fragments they leave. */
function pruning(table: Table, restrictions: readonly Restriction[]): [KeyBounds, number] {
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

/** Whether reading a path gives an order: undefined if not, and otherwise whether it must be read backwards. */
function directionFor(
  { scan, table }: TableRead,
  path: Path,
  bounds: KeyBounds,
  order: readonly SortKey[],
): boolean | undefined {
  const isFixed = (position: number) => bounds.equal[position]?.length === 1;
  let reverse: boolean | undefined;
  let position = 0;
  for (const { column, descending, nullsFirst } of order) {
    const number = scan.columns.find((candidate) => candidate.column.id === column.id)?.number ?? -1;
    if (isFixed(path.columns.indexOf(number))) continue;
    while (isFixed(position)) position++;
    reverse ??= descending;
    const nullsAgree = nullsFirst === descending || table.columns[number - 1]?.notNull;
    if (path.columns[position++] !== number || descending !== reverse || !nullsAgree) return undefined;
  }
  return reverse ?? false;
}

export function tableChoices(planner: Planner, read: TableRead): Choices {
  const { table, scan, output } = read;
  const { env, estimates, node } = planner;
  const { placement } = table;
  const shipped = read.conjuncts.filter((conjunct) => canShip(env.catalog, conjunct));
  const kept = read.conjuncts.filter((conjunct) => !shipped.includes(conjunct));
  const restrictions = restrictionsOf(read, shipped);
  const total = estimates.scanRows(table, scan.columns);
  const [pruningBounds, fragments] = pruning(table, restrictions);
  const isRemote = ({ store }: { store: string }) => !node.stores.has(store);
  const remote =
    placement.distribution.kind === 'replicated'
      ? placement.fragments.every(isRemote)
      : placement.fragments.some(isRemote);

  const clustering = table.indexes.find(({ oid }) => placement.indexes[oid]?.entries === undefined);
  const paths: Path[] = [{ name: clustering?.name, columns: placement.rowKey, unique: true }];
  for (const index of table.indexes) {
    if (index !== clustering && isPlainIndex(index))
      paths.push({ ...index, columns: keyColumns(index), entries: placement.indexes[index.oid]?.entries });
  }
  const bounded = paths.map((path) => ({ path, ...boundsOn(table, path.columns, restrictions) }));
  const onUniqueKey = ({ path, bounds }: (typeof bounded)[number]) =>
    path.unique && bounds.equal.length === path.columns.length;
  const atMost = Math.min(total, ...bounded.filter(onUniqueKey).map(({ probes }) => probes));
  const rows = Math.max(1, Math.min(atMost, total * estimates.selectivity(shipped)));

  const build = (candidate: (typeof bounded)[number], order: readonly SortKey[]): Costed | undefined => {
    const { path, bounds, used, probes } = candidate;
    const reverse = directionFor(read, path, bounds, order);
    const byIndex = path.entries !== undefined;
    if (reverse === undefined || (byIndex && used.length + order.length === 0)) return undefined;
    const fetched = onUniqueKey(candidate)
      ? probes
      : Math.max(1, total * estimates.selectivity(used.map(({ conjunct }) => conjunct)));
    const lookUps = onUniqueKey(candidate) && !byIndex;
    const opening =
      (lookUps ? 0 : fragments * probes * COST.openRange) +
      penalty(env, used.length + order.length > 0 ? 'indexscan' : 'seqscan');
    const cost = opening + fetched * ((lookUps || byIndex ? COST.keyLookup : 0) + COST.scanRow);
    const filters = restrictions.filter((r) => !used.includes(r) && r.values.length === 1 && !byIndex && !lookUps);
    let plan = costed(
      {
        kind: 'fragmentScan',
        label: { table: table.name, alias: scan.alias, index: used.length + order.length > 0 ? path.name : undefined },
        storage: placement.rows,
        columns: scan.columns.map(({ column }) => column),
        projection: projectionOf(
          table,
          scan.columns.map(({ number }) => number),
        ),
        index: path.entries,
        columnar: scansColumns(node, table, fetched),
        bounds,
        filters: filters.map(({ column, comparison, values }) => ({ column, comparison, value: values[0] as Expr })),
        reverse,
      },
      fetched,
      opening,
      cost,
    );
    const narrow = (input: Costed) =>
      output.length < scan.columns.length ? planner.project(input, output.map(passThrough)) : input;
    plan = planner.filter(plan, shipped, rows);
    if (kept.length === 0) plan = narrow(plan);
    const latency = remote ? COST.remoteCall * (1 + fragments / 4) : 0;
    plan = costed(
      {
        kind: 'gather',
        input: plan,
        table: table.name,
        distribution: placement.distribution,
        fragments: placement.fragments,
        bounds: pruningBounds,
        order,
      },
      rows,
      opening + latency,
      plan.estimate.cost + latency + (remote ? rows * COST.shipRow : 0),
    );
    return kept.length > 0 ? narrow(planner.filter(plan, kept)) : plan;
  };
  const ordered = (order: readonly SortKey[]) => cheapestOf(bounded.map((candidate) => build(candidate, order)));
  return { cheapest: ordered([]) as Costed, ordered };
}
