// All that a write does for an inverted index: it lists the rows that it has given new values.

import type { Table } from '../../catalog/schema/objects.ts';
import type { Fragment } from '../../catalog/schema/placement.ts';
import type { Row } from '../../catalog/types/type.ts';
import { FIRST_MARK, markOf } from '../../storage/inverted/format.ts';
import type { Key } from '../../storage/store/tree.ts';
import { type Batch, type Task, wait } from '../../storage/stream.ts';
import { Counter } from '../cluster/counter.ts';
import type { Node } from '../cluster/node.ts';
import type { Statement } from '../session/statement.ts';
import { type Address, pick, TableLayout } from '../tables/layout.ts';
import { asOwnerOf } from '../tables/row-checks.ts';
import { hasValue, type InvertedIndex, invertedIndexesOf } from './definition.ts';

/** Each mark has a key of its own, so writers wait neither for each other nor for packing. */
class MarkKeys extends Counter {
  constructor(node: Node) {
    super(node.options.coordinator, 'marks', FIRST_MARK, 2 ** 24);
  }
}

export type Mark = Address & { readonly row: Row };

/** For whole stored rows. The keys are computed here too, so that one that fails does so in the statement. */
export function* marksFor(statement: Statement, inverted: InvertedIndex, rows: Batch): Task<Mark[]> {
  const layout = TableLayout.of(statement.catalog, inverted.table);
  const columns = inverted.columns(statement);
  const values = yield* inverted.valuesOf(
    statement,
    rows.map((row) => pick(row, columns)),
  );
  const marks = new Map<Fragment | Row, { fragment: Fragment; by: Row; keys: Key[] }>();
  for (const [i, row] of rows.entries()) {
    if (!hasValue(values[i] as Row)) continue;
    const { fragment, key } = layout.addressOf(row);
    // Under an image that may be stale, two rows of one fragment may turn out to belong in two.
    const group = statement.snapshot.routesByImage ? row : fragment;
    if (!marks.get(group)?.keys.push(key)) marks.set(group, { fragment, by: row, keys: [key] });
  }
  const first = yield* wait(statement.node.service(MarkKeys).take(marks.size));
  return Array.from(marks.values(), ({ fragment, by, keys }, i) => ({
    fragment,
    tree: inverted.treeAt(fragment),
    key: first + i,
    by,
    row: markOf(keys),
  }));
}

/** For rows that are copied past the table's writer, which would repeat a replicated table's marks by itself. */
export function* marksAtEveryCopy(statement: Statement, table: Table, rows: Batch): Task<Mark[]> {
  const { distribution, fragments } = table.placement;
  const found: Mark[] = [];
  for (const inverted of invertedIndexesOf(statement.catalog, table)) {
    for (const mark of yield* asOwnerOf(statement, table, marksFor(statement, inverted, rows)))
      for (const fragment of distribution.kind === 'replicated' ? fragments : [mark.fragment])
        found.push({ ...mark, fragment, tree: inverted.treeAt(fragment) });
  }
  return found;
}
