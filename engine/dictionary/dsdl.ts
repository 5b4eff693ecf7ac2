// The dictionary's view of the cluster and of where data lives.

import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import { defineSystemTable } from '../../catalog/schema/builtins.ts';
import { columnAt, type Relation, type Table } from '../../catalog/schema/objects.ts';
import { ROW_ID, type StoreId } from '../../catalog/schema/placement.ts';
import { int4, int8 } from '../../catalog/types/integer.ts';
import { text } from '../../catalog/types/text.ts';
import { scan } from '../../storage/store/read.ts';
import type { ReadView, TreeSpec } from '../../storage/store/tree.ts';
import { runTask, type Task } from '../../storage/stream.ts';
import { Unreachable } from '../cluster/channel.ts';
import type { Node } from '../cluster/node.ts';
import { tryCall } from '../cluster/parity/blocks.ts';
import { parityBytes, parityNodesOf } from '../cluster/parity/inspect.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { Control } from '../executor/control.ts';
import type { Statement } from '../session/statement.ts';
import { TableLayout, treeName } from '../tables/layout.ts';

const nodeOf = (env: Env): Node => (env as Statement).node;

export const inThisDatabase = <R extends Relation>(env: Env, relations: readonly R[]): R[] =>
  relations.filter(({ parent }) => env.catalog.find(parent)?.parent === env.database);

export const namesOf = (env: Env, table: Relation) => ({
  schema_name: env.catalog.find(table.parent)?.name,
  table_name: table.name,
});

const columnsText = (table: Table, numbers: readonly number[]): string =>
  numbers.flatMap((number) => (number === ROW_ID ? [] : columnAt(table, number).name)).join(', ');

defineSystemTable({
  schema: 'skerry',
  name: 'nodes',
  columns: { name: text, state: text, address: text },
  rows(env) {
    const { map, peers } = nodeOf(env);
    return map
      .nodeNames()
      .map((name) => ({ name, state: peers.isUp(name) ? 'up' : 'down', address: map.nodes.get(name)?.address }));
  },
});

defineSystemTable({
  schema: 'skerry',
  name: 'stores',
  columns: {
    name: text,
    primary_node: text,
    epoch: int8,
    in_sync: text,
    wanted: text,
    parity_in_sync: text,
    parity_wanted: text,
  },
  rows: (env) =>
    [...nodeOf(env).map.stores].map(([name, { primary, epoch, inSync, wanted, parity }]) => ({
      name,
      primary_node: primary,
      epoch,
      in_sync: inSync.join(),
      wanted: wanted.join(),
      parity_in_sync: parity?.inSync.join(),
      parity_wanted: parity?.wanted.join(),
    })),
});

defineSystemTable({
  schema: 'skerry',
  name: 'volumes',
  columns: { node: text, store: text, file: text },
  rows: (env) =>
    [...nodeOf(env).map.stores].flatMap(([store, { inSync }]) =>
      inSync.map((node) => ({ node, store, file: `stores/${store}/base.sqlite` })),
    ),
});

defineSystemTable({
  schema: 'skerry',
  name: 'storage_areas',
  columns: {
    schema_name: text,
    table_name: text,
    distribution: text,
    distribution_key: text,
    fragments: int4,
    cluster_by: text,
    stores: text,
  },
  rows: (env) =>
    inThisDatabase(env, env.catalog.all('table')).map((table) => {
      const { distribution, fragments, otherOrders = [] } = table.placement;
      const [distribution_key, cluster_by] = [
        columnsText(table, distribution.columns) || null,
        [table.placement, ...otherOrders].map(({ rowKey }) => columnsText(table, rowKey)).join(';') || null,
      ];
      return {
        ...namesOf(env, table),
        distribution: distribution.kind,
        distribution_key,
        fragments: fragments.length,
        cluster_by,
        stores: fragments.map(({ store }) => store).join(),
      };
    }),
});

function* measure(
  node: Node,
  store: StoreId,
  tree: string,
  view: ReadView,
): Task<{ row_count: number; bytes: number }> {
  const { trees } = node.store(store);
  let count = 0;
  for (const item of scan(
    trees,
    view,
    { tree, projection: { columns: [] }, range: {} },
    new Control(node.host.clock).pace,
  )) {
    if (item instanceof Promise) yield item;
    else count += item.length;
  }
  return { row_count: count, bytes: trees.base.bytesOf(tree) };
}

const measureTree = defineProcedure('store.measure', (node, args: [StoreId, string, ReadView]) =>
  runTask(measure(node, ...args)),
);

/** Each copy keeps a fragment's orders in its own way. */
const measureOrders = defineProcedure('store.orders', (node, [store, spec, trees]: [StoreId, TreeSpec, string[]]) => {
  const { base } = node.store(store).trees;
  const bytes = trees.reduce((sum, tree) => sum + base.bytesOf(tree), 0);
  return { bytes, isWhole: trees.map((_, i) => base.arrangementFor(spec)?.[i]?.isWhole ?? true) };
});

defineSystemTable({
  schema: 'skerry',
  name: 'fragments',
  columns: {
    schema_name: text,
    table_name: text,
    fragment: int4,
    node: text,
    role: text,
    row_count: int8,
    bytes: int8,
    store: text,
    sqlite_table: text,
    cluster_by: text,
  },
  async rows(env) {
    const { node, view } = env as Statement;
    const rows = [];
    for (const table of inThisDatabase(env, env.catalog.all('table'))) {
      for (const [position, { id, number = id, store }] of table.placement.fragments.entries()) {
        const { spec } = must(TableLayout.of(env.catalog, table).treesAt(position)[0]);
        const orders = [table.placement, ...(table.placement.otherOrders ?? [])];
        const [tree, trees] = [treeName(table.placement.rows, id), orders.map(({ rows }) => treeName(rows, id))];
        // The dictionary must still say where a fragment is while its node is down.
        const size = await (async () => node.callStore(store, measureTree, [store, tree, view]))().catch((error) => {
          if (!(error instanceof Unreachable)) throw error;
        });
        const primary = node.map.primaryOf(store);
        const fragment = { ...namesOf(env, table), fragment: number, store };
        for (const holder of new Set([primary, ...(node.map.stores.get(store)?.inSync ?? [])])) {
          const role = holder === primary ? 'primary' : 'backup';
          const own = orders.length > 1 ? await tryCall(node, holder, measureOrders, [store, spec, trees]) : undefined;
          const kept = orders.filter((_, i) => own?.isWhole[i] ?? orders.length === 1);
          const cluster_by = kept.map(({ rowKey }) => columnsText(table, rowKey)).join(';') || null;
          const bytes = orders.length > 1 ? own?.bytes : size?.bytes;
          rows.push({ ...fragment, node: holder, role, sqlite_table: tree, ...size, bytes, cluster_by });
        }
        for (const holder of parityNodesOf(node, store)) {
          const bytes = await tryCall(node, holder, parityBytes, [store, tree]);
          rows.push({ ...fragment, node: holder, role: 'parity', bytes });
        }
      }
    }
    return rows;
  },
});
