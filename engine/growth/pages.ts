import type { Table } from '../../catalog/schema/objects.ts';
import { type Fragment, ROW_ID, type StorageId, type StoreId } from '../../catalog/schema/placement.ts';
import { nextTurn } from '../../storage/host.ts';
import {
  type Difference,
  type Entry,
  type Page,
  type PageRequest,
  readDifferences,
  readEntries,
} from '../../storage/store/entries.ts';
import type { Store } from '../../storage/store/store.ts';
import type { Key, Projection, ReadView } from '../../storage/store/tree.ts';
import { runTask, type Task, wait } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { projectionOf, treeName } from '../tables/layout.ts';

/** One tree, and how to read it. */
export interface TreeSource {
  readonly store: StoreId;
  readonly tree: string;
  readonly projection: Projection;
}

export const treeOf = (storage: StorageId, { id, store }: Fragment, projection: Projection): TreeSource => ({
  store,
  tree: treeName(storage, id),
  projection,
});

export const wholeRowsOf = (table: Table, fragment: Fragment): TreeSource =>
  treeOf(table.placement.rows, fragment, projectionOf(table, [ROW_ID, ...table.columns.map(({ number }) => number)]));

const entries = defineProcedure('tree.entries', (node, [store, request]: [StoreId, PageRequest]) =>
  runTask(readEntries(node.store(store).trees, request)),
);

const differences = defineProcedure(
  'tree.differences',
  (node, [store, request, since]: [StoreId, PageRequest, ReadView]) =>
    runTask(readDifferences(node.store(store).trees, request, since)),
);

type Consumer<Item> = (items: readonly Item[]) => Task<void> | void;

/** Clients get a turn after every page. */
export function* eachPage<Item>(node: Node, read: (after?: Key) => Task<Page<Item>>, use: Consumer<Item>): Task<void> {
  for (let after: Key | undefined; ; ) {
    const { items, last }: Page<Item> = yield* read(after);
    if (items.length > 0) yield* use(items) ?? [];
    if (last === undefined) return;
    after = last;
    yield nextTurn(node.host.clock);
  }
}

export const eachEntry = (node: Node, { store, ...source }: TreeSource, view: ReadView, use: Consumer<Entry>) =>
  eachPage(node, (after) => wait(node.callStore(store, entries, [store, { ...source, view, after }])), use);

export const eachDifference = (
  node: Node,
  { store, ...source }: TreeSource,
  since: ReadView,
  view: ReadView,
  use: Consumer<Difference>,
) =>
  eachPage(node, (after) => wait(node.callStore(store, differences, [store, { ...source, view, after }, since])), use);

/** The part of a tree's row count that is not yet committed. */
export function openGrowth({ trees, transactions }: Store, tree: string): number {
  const delta = trees.deltas.get(tree);
  return delta ? [...transactions.values()].reduce((sum, { growth }) => sum + (growth?.get(delta) ?? 0), 0) : 0;
}
