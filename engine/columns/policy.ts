// When a table is read as columns, and when it gets a column copy.
import type { Table } from '../../catalog/schema/objects.ts';
import type { PlanOf } from '../algebra/plan.ts';
import type { Node } from '../cluster/node.ts';

export type Layout = 'auto' | 'rows' | 'columns';

/** Below this many rows a scan is too short to repay a copy. */
export const MIN_COLUMN_ROWS = 2000;

export const layoutOf = (node: Node, table: Table): Layout =>
  (table.options.layout ?? node.options.tableDefaults?.layout ?? 'auto') as Layout;

/** Whether a full scan of so many rows will read a column copy, at least once that has been built. */
export function scansColumns(node: Node, table: Table, rows: number): boolean {
  const layout = layoutOf(node, table);
  return layout === 'columns' || (layout === 'auto' && rows >= MIN_COLUMN_ROWS);
}

/** A segment is read whole and forwards, so the scan must be of one range of the rows themselves. */
export const readsVectors = ({ columnar, index, reverse, bounds }: PlanOf<'fragmentScan'>): boolean =>
  columnar === true &&
  index === undefined &&
  !reverse &&
  bounds.equal.length < bounds.types.length &&
  bounds.equal.every((values) => values.length === 1);
