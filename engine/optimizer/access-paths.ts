// The ways to read one table: by its row key, by an index or by several, on the fragments that its conjuncts allow.

import type { Env } from '../../catalog/env.ts';
import { COMPARISON_HOLDS } from '../../catalog/functions/function.ts';
import { isOrdered, isPlainIndex, keyColumns, type Table } from '../../catalog/schema/objects.ts';
import { rowStorages, type StorageId } from '../../catalog/schema/placement.ts';
import { orderOf } from '../../catalog/types/type.ts';
import { type ColumnRef, conjunctsOf, type Expr, sameExpr } from '../algebra/expression.ts';
import { type IndexRange, type KeyBounds, type PlanOf, passThrough, type SortKey } from '../algebra/plan.ts';
import { columnsIn, idsOf, outputOf, readsOnly } from '../algebra/walk.ts';
import { parseStoreId } from '../cluster/replication/store-record.ts';
import { readsVectors, scansColumns } from '../columns/policy.ts';
import { type SearchPath, searchPathOf } from '../inverted/access-path.ts';
import { fragmentRows } from '../statistics/row-counts.ts';
import { Statistics } from '../statistics/statistics.ts';
import { coveringOf } from '../tables/covering.ts';
import { orderName, ordersToShare, projectionOf } from '../tables/layout.ts';
import { byOrder, type Choices, COST, type Costed, canShip, cheapestOf, costed, isEnabled } from './cost.ts';
import { implies, overScan } from './index-terms.ts';
import { boundsOn, pruning, type Restriction, restrictionsOf } from './key-bounds.ts';
import type { Planner } from './planner.ts';
import type { Sites, Spread } from './sites.ts';

/** A table with all that is done to it before any join. */
export interface TableRead {
  readonly table: Table;
  readonly scan: PlanOf<'scan'>;
  readonly conjuncts: readonly Expr[];
  readonly output: readonly ColumnRef[];
}

interface Path {
  readonly name?: string;
  readonly columns: readonly number[];
  readonly unique: boolean;
  readonly entries?: StorageId;
  /** For a conformal copy. */
  readonly rows?: StorageId;
  /** For an index on expressions: those, by the numbers that stand for them in `columns`. */
  readonly computed?: ReadonlyMap<number, Expr>;
  /** A partial index's condition, which the query's conjuncts imply. */
  readonly condition?: Expr;
}

/** A path, and how far the conjuncts narrow it. */
interface Candidate extends ReturnType<typeof boundsOn> {
  readonly path: Path;
  readonly onUniqueKey: boolean;
  readonly fetched: number;
  readonly search?: SearchPath;
  /** One for each arm of an OR. */
  readonly union?: readonly Candidate[];
}

/** No union of indexes is sought where one index already leaves so few. */
const FEW_ROWS = 4;
/** Fewer rows of a fragment are fetched through their keys at its primary, in less time than asking a backup takes. */
const ROWS_FOR_OWN_COPY = 100;

/** For a scan of one of a table's orders, where each copy has the rows in its own. */
function copyFor({ env, node }: Planner, table: Table, { rows }: Path, rowsAtEach: number): number | undefined {
  const { placement } = table;
  if (!node.lease || !ordersToShare(env.catalog, table)) return undefined;
  if (placement.fragments.every(({ store }) => parseStoreId(store).home.length === 1)) return undefined;
  if (rows === undefined) return 0;
  return rowsAtEach >= ROWS_FOR_OWN_COPY ? rowStorages(placement).indexOf(rows) : undefined;
}

function pathsOf(table: Table): Path[] {
  const { indexes, placement } = table;
  const { otherOrders = [] } = placement;
  const clustering = indexes.find(({ oid }) => placement.indexes[oid]?.entries === undefined);
  const paths: Path[] = [
    {
      name: clustering?.name ?? (otherOrders.length > 0 ? orderName(table, placement, 0) : undefined),
      columns: placement.rowKey,
      unique: true,
    },
  ];
  for (const [i, order] of otherOrders.entries())
    paths.push({ name: orderName(table, order, i + 1), columns: order.rowKey, unique: false, rows: order.rows });
  for (const index of indexes) {
    if (index === clustering || !isPlainIndex(index)) continue;
    const { name, unique, oid } = index;
    paths.push({ name, unique, columns: keyColumns(index), entries: placement.indexes[oid]?.entries });
  }
  return paths;
}

/** Those of partial and expression indexes, which serve only some queries. */
function specialPathsOf(env: Env, { table, scan, conjuncts }: TableRead): Path[] {
  return table.indexes.flatMap((index) => {
    if (isPlainIndex(index) || !isOrdered(index) || conjuncts.length === 0) return [];
    const condition = index.predicate === undefined ? undefined : overScan(env, table, scan, index.predicate);
    if (condition && !implies(env.catalog, conjuncts, condition)) return [];
    const computed = new Map<number, Expr>();
    const columns = index.keys.map(({ column, expression }, i) => {
      if (expression) computed.set(-2 - i, overScan(env, table, scan, expression.text));
      return expression ? -2 - i : column;
    });
    return {
      name: index.name,
      unique: index.unique,
      columns,
      computed,
      condition,
      entries: table.placement.indexes[index.oid]?.entries,
    };
  });
}

/** How to read a path so that it gives an order. Undefined if there is no way. */
function directionFor({ scan, table }: TableRead, path: Path, bounds: KeyBounds, order: readonly SortKey[]) {
  const { equal, lower, upper } = bounds;
  const isIndex = path.entries !== undefined;
  // Entries that tie are in the order of their rows' keys.
  const columns = isIndex && !path.unique ? [...path.columns, ...table.placement.rowKey] : path.columns;
  const isFixed = (position: number) =>
    equal[position]?.length === 1 || (position === equal.length && bounds.nulls === 'only');
  let reverse: boolean | undefined;
  let { nulls } = bounds;
  let position = 0;
  for (const { column, descending, nullsFirst } of order) {
    const number = scan.columns.find((candidate) => candidate.column.id === column.id)?.number ?? -1;
    if (isFixed(columns.indexOf(number))) continue;
    while (isFixed(position)) position++;
    reverse ??= descending;
    if (columns[position] !== number || descending !== reverse) return undefined;
    const isBounded = position < equal.length || (position === equal.length && (lower ?? upper));
    if (nullsFirst !== descending && !isBounded && !table.columns[number - 1]?.notNull) {
      if (!isIndex || position !== equal.length) return undefined;
      nulls = 'apart';
    }
    position++;
  }
  return { reverse: reverse ?? false, bounds: nulls === bounds.nulls ? bounds : { ...bounds, nulls } };
}

/** Narrows an index to the NULLs of its next column, if one of the terms asks for those. */
function withNulls({ scan }: TableRead, path: Path, found: ReturnType<typeof boundsOn>, terms: readonly Expr[]) {
  const { bounds, used } = found;
  const column = path.columns[bounds.equal.length];
  if (path.entries === undefined || column === undefined || bounds.lower || bounds.upper) return found;
  const key = path.computed?.get(column) ?? scan.columns.find(({ number }) => number === column)?.column;
  const conjunct = terms.find((term) => term.kind === 'isNull' && sameExpr(term.args[0], key));
  if (!conjunct) return found;
  const restriction: Restriction = { conjunct, column, comparison: '=', values: [] };
  return { ...found, bounds: { ...bounds, nulls: 'only' as const }, used: [...used, restriction] };
}

/** Each fragment's rows, or 0 if the range that ANALYZE saw in it lies outside the restrictions on its key. */
function workByFragment({ node, env }: Planner, table: Table, restrictions: readonly Restriction[]): number[] {
  const { distribution, fragments } = table.placement;
  const key = distribution.kind === 'range' ? distribution.columns[0] : undefined;
  const statistics = key === undefined ? undefined : node.service(Statistics).of(table.oid);
  return fragmentRows(node, table).map((rows, i) => {
    const range = statistics?.fragments[fragments[i]?.id ?? -1]?.ranges[key ?? -1];
    const rulesOut = ({ column, comparison, values: [value] }: Restriction) => {
      if (!range || column !== key || value?.kind !== 'const' || value.value === null) return false;
      const end = { '<': range[0], '<=': range[0], '>': range[1], '>=': range[1] }[comparison as string];
      const { compare } = orderOf(env.catalog.type(value.type));
      return end !== undefined && !COMPARISON_HOLDS[comparison](compare(end, value.value));
    };
    return restrictions.some(rulesOut) ? 0 : rows;
  });
}

function sitesOf(planner: Planner, table: Table, restrictions: readonly Restriction[]): Sites {
  const { distribution, fragments } = table.placement;
  const { node, topology } = planner;
  const [bounds, count] = pruning(table, restrictions);
  const alone = topology.nodes.length === 1;
  const nodes = fragments.map(({ store }) => (alone ? node.name : node.map.primaryOf(store)));
  const everywhere = distribution.kind === 'replicated';
  const whole = alone || everywhere ? 1 : topology.scaleOf(nodes, workByFragment(planner, table, restrictions));
  return {
    operator: { kind: 'gather', table: table.name, distribution, fragments, bounds },
    nodes,
    distribution,
    types: bounds.types,
    pruned: bounds.equal.length > 0 || !!bounds.lower || !!bounds.upper,
    count,
    scale: count < fragments.length ? Math.max(whole, 1 / count) : whole,
  };
}

/** For an OR: the narrowest path for each arm, if each has one that its own terms bound. */
function armsOf(
  either: Expr,
  conjuncts: readonly Expr[],
  candidatesFor: (terms: readonly Expr[]) => Candidate[],
): Candidate[] | undefined {
  if (either.kind !== 'or') return undefined;
  const others = conjuncts.filter(({ kind }) => kind !== 'or');
  const arms: Candidate[] = [];
  for (const arm of either.args) {
    const [best] = candidatesFor([...conjunctsOf(arm), ...others])
      .filter(({ used }) => used.some(({ conjunct }) => !others.includes(conjunct)))
      .sort((a, b) => a.fetched - b.fetched);
    if (!best) return undefined;
    arms.push(best);
  }
  return arms;
}

const rangeOf = ({ path, bounds }: Candidate): IndexRange => ({ name: path.name ?? '', index: path.entries, bounds });

/** The table's rows under the conjuncts that other nodes can evaluate, left at its fragments. */
function tableSpread(planner: Planner, read: TableRead): Spread {
  const { table, scan, conjuncts, output } = read;
  const { env, estimates, node } = planner;
  const own = idsOf(outputOf(scan));
  const restrictions = restrictionsOf(env.catalog, scan, conjuncts);
  const total = estimates.scanRows(table, scan);
  const sites = sitesOf(planner, table, restrictions);
  const paths = [...pathsOf(table), ...specialPathsOf(env, read)];
  const narrowed = (path: Path, terms: readonly Expr[], plain: readonly Restriction[]): Candidate => {
    const usable = path.computed?.size ? restrictionsOf(env.catalog, scan, terms, path.computed) : plain;
    const { bounds, used, probes } = withNulls(read, path, boundsOn(table, path.columns, usable, path.computed), terms);
    const onUniqueKey = path.unique && bounds.equal.length === path.columns.length;
    const share = () =>
      estimates.selectivity(
        [
          ...used.map(({ conjunct }) => conjunct),
          ...(path.condition ? conjunctsOf(path.condition).filter((term) => readsOnly(term, own)) : []),
        ],
        own,
      );
    return { path, bounds, used, probes, onUniqueKey, fetched: onUniqueKey ? probes : Math.max(1, total * share()) };
  };
  const candidates = paths.map((path) => narrowed(path, conjuncts, restrictions));
  const search = searchPathOf(planner, read, total);
  const [byRowKey] = candidates as [Candidate];
  if (search && !byRowKey.onUniqueKey) candidates.push({ ...byRowKey, search, fetched: search.fetched });
  const candidatesFor = (terms: readonly Expr[]) => {
    const plain = restrictionsOf(env.catalog, scan, terms);
    return paths.flatMap((path) => (path.rows ? [] : narrowed(path, terms, plain)));
  };
  const isNarrow = byRowKey.onUniqueKey || candidates.some(({ fetched }) => fetched <= FEW_ROWS);
  for (const either of conjuncts) {
    const union = !isNarrow && isEnabled(env, 'bitmapscan') && armsOf(either, conjuncts, candidatesFor);
    if (union) candidates.push({ ...byRowKey, union, fetched: union.reduce((sum, arm) => sum + arm.fetched, 0) });
  }
  const atMost = Math.min(total, ...candidates.map(({ fetched, onUniqueKey }) => (onUniqueKey ? fetched : total)));
  const watch = atMost === total ? planner.feedback.watch(read, total) : undefined;
  const rows = Math.max(1, Math.min(atMost, total * (watch?.selectivity ?? estimates.selectivity(conjuncts, own))));
  const numbers = scan.columns.map(({ number }) => number);
  const perRow = COST.scanRow + numbers.length * COST.scanValue;

  /** Further indexes whose entries are cheaper to read than the rows that they would rule out. */
  const intersecting = (first: Candidate) => {
    const others: Candidate[] = [];
    let { fetched } = first;
    for (const other of candidates.toSorted((a, b) => a.fetched - b.fetched)) {
      const isNew = ({ column }: Restriction) =>
        ![first, ...others].some(({ used }) => used.some((r) => r.column === column));
      if (other.path.entries === undefined || other.used.length === 0 || !other.used.every(isNew)) continue;
      const left = (fetched * other.fetched) / total;
      if (COST.openRange + other.fetched * COST.scanRow >= (fetched - left) * COST.keyLookup) continue;
      others.push(other);
      fetched = left;
    }
    return { others, fetched: Math.max(1, fetched) };
  };

  const build = (candidate: Candidate, order: readonly SortKey[]): Costed | undefined => {
    const { path, used, probes, search, union } = candidate;
    const findsKeys = search !== undefined || union !== undefined;
    const direction = directionFor(read, path, candidate.bounds, order);
    const byIndex = path.entries !== undefined;
    const isIndexScan = used.length + order.length > 0 || path.condition !== undefined || findsKeys;
    const indexName = union ? [...new Set(union.map(({ path }) => path.name))].join(' or ') : (search ?? path).name;
    if (!direction || ((byIndex || path.rows) && !isIndexScan)) return undefined;
    const { reverse, bounds } = direction;
    const intersects = byIndex && used.length > 0 && candidates.length > 2 && isEnabled(env, 'bitmapscan');
    const { others = [], fetched } = intersects ? intersecting(candidate) : { fetched: candidate.fetched };
    const lookUps = candidate.onUniqueKey && !byIndex;
    const filters = byIndex || lookUps ? [] : restrictions.filter((r) => !used.includes(r) && r.values.length === 1);
    const fragmentScan: PlanOf<'fragmentScan'> = {
      kind: 'fragmentScan',
      label: { table: table.name, alias: scan.alias, index: isIndexScan ? indexName : undefined },
      storage: path.rows ?? table.placement.rows,
      columns: outputOf(scan),
      projection: projectionOf(table, numbers),
      index: path.entries,
      search: search?.search,
      columnar: scansColumns(node, table, search ? byRowKey.fetched : fetched),
      bounds,
      filters: filters.map(({ column, comparison, values }) => ({ column, comparison, value: values[0] as Expr })),
      reverse,
      copy: byIndex || lookUps ? undefined : copyFor(planner, table, path, fetched / sites.count),
      ...(others.length > 0 && { intersect: others.map(rangeOf) }),
      ...(union && { union: union.map(rangeOf) }),
    };
    let opening = lookUps
      ? 0
      : Math.max(sites.count, bounds.equal.length > 0 && sites.pruned ? probes : sites.count * probes) * COST.openRange;
    for (const other of union ?? others) opening += sites.count * COST.openRange + other.fetched * COST.scanRow;
    if (search) opening += sites.count * search.opening;
    const fetches =
      path.entries === undefined ? lookUps || findsKeys : !coveringOf(env.catalog, table, path.entries, numbers);
    const reading =
      readsVectors(fragmentScan) && !findsKeys
        ? fetched * (1 + numbers.length) * COST.columnValue
        : fetched * (perRow + (fetches ? COST.keyLookup : 0)) + (byIndex ? candidate.fetched * COST.scanRow : 0);
    const startup = opening * sites.scale + planner.penalty(isIndexScan ? 'indexscan' : 'seqscan');
    let plan = costed(fragmentScan, fetched, startup, startup + reading * sites.scale);
    plan = planner.filter(plan, conjuncts, sites, findsKeys ? Math.min(rows, fetched) : rows);
    if (watch && plan.kind === 'filter') plan = { ...plan, watch: watch.id };
    return output.length < scan.columns.length ? planner.project(plan, output.map(passThrough)) : plan;
  };
  const ordered = byOrder((order, part) =>
    cheapestOf(
      candidates.map((candidate) => build(candidate, order)),
      part,
    ),
  );
  const cheapest = ordered([]) as Costed;
  const { kind, columns } = table.placement.distribution;
  const keys = columns.map((number) =>
    scan.columns.flatMap((found) => (found.number === number ? found.column.id : [])),
  );
  const isKeyed = kind === 'hash' || kind === 'range' || kind === 'list';
  return {
    sites,
    local: { cheapest, ordered },
    keys: isKeyed ? keys.slice(0, kind === 'hash' ? undefined : 1) : undefined,
  };
}

export function tableChoices(planner: Planner, read: TableRead): Choices {
  const { catalog } = planner.env;
  const kept = read.conjuncts.filter((conjunct) => !canShip(catalog, conjunct));
  if (kept.length === 0) {
    const spread = tableSpread(planner, read);
    return { ...planner.topology.collected(spread), spreads: [spread] };
  }
  const needed = idsOf(read.output);
  for (const conjunct of kept) columnsIn(conjunct, needed);
  const below = tableChoices(planner, {
    ...read,
    conjuncts: read.conjuncts.filter((conjunct) => !kept.includes(conjunct)),
    output: outputOf(read.scan).filter(({ id }) => needed.has(id)),
  });
  return planner.over({ ...below, spreads: [] }, true, (input) =>
    planner.project(planner.filter(input, kept), read.output.map(passThrough)),
  );
}

export const leadsAnIndex = ({ table, scan }: TableRead, expr: Expr): boolean =>
  pathsOf(table).some(({ columns }) =>
    scan.columns.some(({ column, number }) => number === columns[0] && expr.kind === 'column' && expr.id === column.id),
  );
