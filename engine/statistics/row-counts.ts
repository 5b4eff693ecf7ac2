import type { Table } from '../../catalog/schema/objects.ts';
import type { Node } from '../cluster/node.ts';
import { laterImageOf } from '../growth/images.ts';
import { treeName } from '../tables/layout.ts';

/** Each fragment's rows, as its store counts them. */
export function fragmentRows(node: Node, { placement }: Table): number[] {
  return placement.fragments.map(({ id, store }) => node.estimatedRows(store, treeName(placement.rows, id)));
}

export function tableRows(node: Node, table: Table): number {
  const counts = fragmentRows(node, laterImageOf(node.snapshots.catalog, table) ?? table);
  return table.placement.distribution.kind === 'replicated'
    ? Math.max(...counts)
    : counts.reduce((sum, rows) => sum + rows, 0);
}
