// Samples each fragment on its own node, and sums the samples up.
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { liveColumns, type Table } from '../../catalog/schema/objects.ts';
import type { Fragment, StoreId } from '../../catalog/schema/placement.ts';
import type { Datum, Row, TypeId, Value } from '../../catalog/types/type.ts';
import { lookUp, scan } from '../../storage/store/read.ts';
import { orderOfKeys } from '../../storage/store/spill/sort.ts';
import type { Key, Projection, ReadView } from '../../storage/store/tree.ts';
import { runTask, type Task, wait } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { Control } from '../executor/control.ts';
import { ordersOf, textKeyOf } from '../tables/keys.ts';
import { isIntegerKey, projectionOf, treeName, typeOfColumn } from '../tables/layout.ts';
import { type ColumnStatistics, clip, isKept, summarize, type TableStatistics } from './column-statistics.ts';

const SAMPLE_ROWS = 12_000;

interface TreeRead {
  readonly store: StoreId;
  readonly tree: string;
  readonly view: ReadView;
  readonly projection: Projection;
}

interface Survey {
  readonly rows: number;
  /** How many values the first key column has, if they are of a kind that `===` tells apart. */
  readonly leading: number;
  readonly chosen: readonly Row[];
}

/** Reads only the key columns, and keeps a reservoir of them. It is seeded, so the same rows give the same plans. */
function* survey(node: Node, { store, tree, view, projection }: TreeRead, size: number): Task<Survey> {
  const chosen: Row[] = [];
  let [rows, leading, random] = [0, 0, 1];
  let previous: Value | undefined;
  const { pace } = new Control(node.host.clock);
  for (const item of scan(node.store(store).trees, view, { tree, projection, range: {} }, pace)) {
    if (item instanceof Promise) {
      yield item;
      continue;
    }
    for (const row of item) {
      if (row[0] !== previous) leading++;
      previous = row[0];
      random = (random * 48_271) % 2_147_483_647;
      const slot = rows++ < size ? rows - 1 : random % rows;
      if (slot < size) chosen[slot] = row;
    }
  }
  return { rows, leading, chosen };
}

function* fetchRows(node: Node, { store, tree, view, projection }: TreeRead, keys: readonly Key[]): Task<Row[]> {
  const rows = Array<Row | undefined>(keys.length);
  const { pace } = new Control(node.host.clock);
  // In key order, each page or block is read once.
  for (const position of orderOfKeys(keys)) {
    const row = yield* lookUp(node.store(store).trees, view, tree, keys[position] as Key, projection);
    rows[position] = row?.map(clip);
    const pause = pace();
    if (pause) yield pause;
  }
  return rows.filter((row) => row !== undefined);
}

const surveyKeys = defineProcedure('statistics.survey', (node, [read, size]: [TreeRead, number]) =>
  runTask(survey(node, read, size)),
);
const sampleRows = defineProcedure('statistics.sample', (node, [read, keys]: [TreeRead, Key[]]) =>
  runTask(fetchRows(node, read, keys)),
);

function* sampleFragment(node: Node, catalog: Catalog, view: ReadView, table: Table, at: Fragment, size: number) {
  const { rows, rowKey } = table.placement;
  const readOf = (columns: readonly number[]): TreeRead => ({
    store: at.store,
    tree: treeName(rows, at.id),
    view,
    projection: projectionOf(table, columns),
  });
  const found = yield* wait(node.callStore(at.store, surveyKeys, [readOf(rowKey), size]));
  const types: TypeId[] = rowKey.map((number) => typeOfColumn(table, number));
  const orders = ordersOf(catalog, types);
  const keys = found.chosen.map((values) => (isIntegerKey(types) ? (values[0] as Key) : textKeyOf(orders, values)));
  const numbers = liveColumns(table).map(({ number }) => number);
  return { ...found, id: at.id, sample: yield* wait(node.callStore(at.store, sampleRows, [readOf(numbers), keys])) };
}

export function* analyzeTable(node: Node, catalog: Catalog, view: ReadView, table: Table): Task<TableStatistics> {
  const { distribution, rowKey } = table.placement;
  const fragments = table.placement.fragments.slice(0, distribution.kind === 'replicated' ? 1 : undefined);
  const parts = [];
  for (const fragment of fragments) {
    const size = Math.ceil(SAMPLE_ROWS / Math.sqrt(fragments.length));
    parts.push(yield* sampleFragment(node, catalog, view, table, fragment, size));
  }
  const rows = parts.reduce((sum, part) => sum + part.rows, 0);
  // Each fragment gives in proportion to its size.
  const rate = Math.min(
    1,
    SAMPLE_ROWS / rows,
    ...parts.map((part) => (part.rows ? part.sample.length / part.rows : 1)),
  );
  const sample = parts.flatMap((part) => thin(part.sample, Math.round(part.rows * rate)));
  const ranges = parts.map(() => ({}) as Record<number, [Datum, Datum]>);
  const columns: Record<number, ColumnStatistics> = {};
  const { pace } = new Control(node.host.clock);
  for (const [position, { number, type: typeId }] of liveColumns(table).entries()) {
    const type = catalog.type(typeId);
    const valuesIn = (some: readonly Row[]) => some.map((row) => row[position] ?? null);
    const inOneFragment = fragments.length === 1 || `${distribution.columns}` === `${number}`;
    const counted = number === rowKey[0] && inOneFragment && !type.order?.identity;
    const distinct = counted ? parts.reduce((sum, part) => sum + part.leading, 0) : undefined;
    columns[number] = summarize(type, valuesIn(sample), rows, distinct);
    for (const [i, part] of parts.entries()) {
      const [values, order] = [valuesIn(part.sample).filter(isKept), type.order];
      if (!order || values.length === 0) continue;
      const extreme = (sign: number) => values.reduce((a, b) => (sign * order.compare(a, b) >= 0 ? a : b));
      (ranges[i] as (typeof ranges)[0])[number] = [extreme(-1), extreme(1)];
    }
    const pause = pace();
    if (pause) yield pause;
  }
  return {
    rows,
    sampled: sample.length,
    analyzedAt: node.host.clock.wallMs(),
    columns,
    fragments: Object.fromEntries(parts.map((part, i) => [part.id, { rows: part.rows, ranges: ranges[i] ?? {} }])),
  };
}

const thin = (rows: readonly Row[], count: number): Row[] =>
  Array.from({ length: Math.min(count, rows.length) }, (_, i) => rows[Math.floor((i * rows.length) / count)] as Row);
