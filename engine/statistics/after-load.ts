// Other nodes' row counts take a heartbeat to arrive. The statement that follows a load must not be planned without them.
import type { Table } from '../../catalog/schema/objects.ts';
import { type Stream, wait } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { treeName } from '../tables/layout.ts';
import { SMALL_TABLE_ROWS } from './statistics.ts';

const countRows = defineProcedure('statistics.count', (node, [store, tree]: [string, string]) =>
  node.estimatedRows(store, tree),
);

/** Passes on the rows that a statement writes. If they are many, it then brings the table's size up to date. */
export function* notingLoad(node: Node, table: Table, written: Stream): Stream {
  let count = 0;
  for (const item of written) {
    if (!(item instanceof Promise)) count += item.length;
    yield item;
  }
  if (count < SMALL_TABLE_ROWS) return;
  const { fragments, rows } = table.placement;
  const elsewhere = fragments.filter(
    ({ store }) => !node.stores.has(store) && node.peers.isUp(node.map.primaryOf(store)),
  );
  const asked = elsewhere.map(async ({ id, store }) => {
    const tree = treeName(rows, id);
    node.remoteRowCounts.set(tree, await node.call(node.map.primaryOf(store), countRows, [store, tree]));
  });
  if (asked.length > 0) yield* wait(Promise.allSettled(asked));
}
