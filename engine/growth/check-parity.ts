// The part of skerry.check_table that stands in for a second copy, where a table has parity instead.
import { must } from '../../catalog/errors.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import type { Fragment, NodeName } from '../../catalog/schema/placement.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { StoredRow } from '../../storage/parity/block.ts';
import { STORED_FORMS } from '../../storage/store/stored-values.ts';
import type { TreeSpec } from '../../storage/store/tree.ts';
import { type Task, wait } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { groupOfStore } from '../cluster/parity/group.ts';
import { healBlock, mendStripes, parityNodesOf, surveyBlocks, surveyStripes } from '../cluster/parity/inspect.ts';
import type { TableLayout } from '../tables/layout.ts';
import { type Damage, MAX_FINDINGS } from './damage.ts';

function rowOf({ columns }: TreeSpec, [, , ...values]: StoredRow): Row {
  return values.map((value, i) => {
    const stored = typeof value !== 'bigint' ? value : Number.isSafeInteger(Number(value)) ? Number(value) : `${value}`;
    return stored === null ? null : (STORED_FORMS[must(columns[i])].decode?.(stored) ?? stored);
  });
}

/** Compares each block of rows or index entries with its sum. Parity then tells which of its rows are wrong. */
export function* checkBlocks(
  node: Node,
  layout: TableLayout,
  describe: (row: Row) => string,
  trusted?: NodeName,
): Task<Damage[]> {
  const found: Damage[] = [];
  for (const [position, fragment] of layout.table.placement.fragments.entries()) {
    const { store } = fragment;
    for (const { spec, index } of groupOfStore(store) ? layout.treesAt(position) : []) {
      for (let first = 0; first < Infinity && found.length <= MAX_FINDINGS; ) {
        const { damaged, next } = yield* wait(node.callStore(store, surveyBlocks, [store, spec.name, first]));
        const where = { fragment, node: node.map.primaryOf(store), part: index?.name ?? 'rows' };
        for (const { tree, low, rows } of damaged) {
          const mend = () => wait(node.callStore(store, healBlock, [store, { tree, low }]));
          const problem = 'has a block that fails its checksum, and that parity cannot restore';
          if (!rows) found.push({ ...where, problem, mend: index || trusted === where.node ? mend : undefined });
          for (const row of rows ?? []) {
            const key = index || !row.right ? undefined : describe(rowOf(spec, row.right));
            const problem = row.found ? (row.right ? 'differs from parity' : 'should not exist') : 'is missing';
            found.push({ ...where, key, problem, mend });
          }
        }
        first = next;
      }
    }
  }
  return found;
}

/** A group's stripes mix all its tables, so it is checked whole, under the table's first fragment in it. */
export function* checkStripes(node: Node, table: Table): Task<Damage[]> {
  const firsts = new Map<string, Fragment>();
  for (const fragment of table.placement.fragments.toReversed()) {
    const group = groupOfStore(fragment.store);
    if (group) firsts.set(group.id, fragment);
  }
  const found: Damage[] = [];
  for (const fragment of firsts.values()) {
    const { store } = fragment;
    for (const name of parityNodesOf(node, store).filter((name) => node.peers.isUp(name))) {
      for (let first = 0; first < Infinity && found.length <= MAX_FINDINGS; ) {
        const { wrong, next } = yield* wait(node.call(name, surveyStripes, [store, first]));
        for (const slot of wrong) {
          const mend = () => wait(node.call(name, mendStripes, [store, [slot]]));
          found.push({
            fragment,
            node: name,
            part: 'parity',
            key: `stripe ${slot}`,
            problem: 'differs from the rows',
            mend,
          });
        }
        first = next;
      }
    }
  }
  return found;
}
