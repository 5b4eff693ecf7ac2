// Nodes call each other steadily. That finds dead peers, moves the horizon and spreads row counts for costing.

import { type NodeName, SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { ownerOfStorage } from '../../catalog/schema/storage-owners.ts';
import type { Timestamp } from '../../storage/store/tree.ts';
import { Load } from '../statistics/load.ts';
import { storageOfTree } from '../tables/layout.ts';
import { CatalogLease, leasedMoment } from './catalog-leases.ts';
import type { Channel } from './channel.ts';
import type { Node } from './node.ts';
import { defineProcedure } from './procedure.ts';
import { ReadLoad } from './read-load.ts';

const countsSent = new WeakMap<Channel, Map<string, number>>();

/** Null for a tree that this node no longer serves. */
type RowCount = [tree: string, rows: number | null];

function changedRowCounts(node: Node, caller: Channel): RowCount[] {
  const sent = countsSent.get(caller);
  const counts = new Map<string, number>();
  for (const { trees } of node.stores.values())
    for (const name of trees.names()) counts.set(name, trees.estimatedRows(name));
  countsSent.set(caller, counts);
  const changed: RowCount[] = [...counts].filter(([name, rows]) => sent?.get(name) !== rows);
  for (const name of sent?.keys() ?? []) if (!counts.has(name)) changed.push([name, null]);
  return changed;
}

/** A tree that is still in use has gone to another node, whose count may have come first. */
function noteRowCounts({ remoteRowCounts, snapshots }: Node, counts: readonly RowCount[]): void {
  for (const [tree, rows] of counts) {
    if (rows !== null) remoteRowCounts.set(tree, rows);
    else if (!ownerOfStorage(snapshots.catalog, storageOfTree(tree))) remoteRowCounts.delete(tree);
  }
}

const heartbeat = defineProcedure('node.heartbeat', async (node, oldestSnapshot: Timestamp, caller) => {
  if (caller) node.authority?.oldestSnapshots.set(caller.peer, oldestSnapshot);
  return {
    rowCounts: caller ? changedRowCounts(node, caller) : [],
    load: caller ? node.service(Load).reportFor(caller.peer) : 0,
    reads: [...node.service(ReadLoad).own],
    time: node.authority && caller && { moment: await leasedMoment(node, caller), horizon: node.snapshots.horizon },
  };
});

export async function sendHeartbeat(node: Node, peer: NodeName): Promise<void> {
  const renew = node.service(CatalogLease).ask();
  const { rowCounts, load, reads, time } = await node.call(peer, heartbeat, node.snapshots.oldest);
  node.service(Load).reported.set(peer, load);
  node.service(ReadLoad).reported.set(peer, new Map(reads));
  noteRowCounts(node, rowCounts);
  if (!time || peer !== node.map.primaryOf(SYSTEM_STORE)) return;
  // The catalog first: storage is dropped by comparing it with the horizon.
  await node.snapshots.catchUp(time.moment);
  renew(time.moment);
  node.snapshots.horizon = Math.max(node.snapshots.horizon, time.horizon);
}

/** On the authority: the oldest snapshot of all live nodes. One that has not reported yet could hold any. */
export function advanceHorizon(node: Node): void {
  if (!node.authority) return;
  let horizon = node.snapshots.oldest;
  for (const peer of node.map.nodes.keys()) {
    if (peer !== node.name && node.peers.isUp(peer))
      horizon = Math.min(horizon, node.authority.oldestSnapshots.get(peer) ?? 0);
  }
  node.snapshots.horizon = Math.max(node.snapshots.horizon, horizon);
}
