// Tables grow by themselves. The system store's primary looks for fragments past their capacity, and splits one at a
// time: by linear hashing, or for a range at values taken from a sample.

import { isDeepStrictEqual } from 'node:util';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { groupBy } from '../../catalog/group-by.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { canSplit } from '../../catalog/schema/image.ts';
import { columnAt, type Oid, type Table } from '../../catalog/schema/objects.ts';
import { bucketOf, type Fragment, fragmentNumber, ROW_ID, SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { type Datum, orderOf } from '../../catalog/types/type.ts';
import { sleep } from '../../storage/host.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { Backoff } from '../cluster/backoff.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { oneAtATime, onNodeStart, repeat } from '../cluster/upkeep.ts';
import { MAX_FRAGMENTS } from '../commands/storage-options.ts';
import { placementWaits } from '../routines/await-placement.ts';
import { runAsSystem } from '../session/bootstrap.ts';
import type { Statement } from '../session/statement.ts';
import { projectionOf } from '../tables/layout.ts';
import {
  fragmentMaker,
  type Group,
  groupOf,
  groupsOf,
  homeOf,
  refreshRowCounts,
  rowsIn,
  spreadOfGroup,
  withFragments,
} from './groups.ts';
import { eachEntry, openGrowth, treeOf } from './pages.ts';
import { CUT_OVER_ATTEMPTS, relocate } from './relocate.ts';

/** Without `split_rows` a table splits at this size, and only until it has a fragment on each of its nodes. */
const DEFAULT_SPLIT_ROWS = 1_000_000;
const LOOK_MS = 500;
const SAMPLE_ROWS = 4096;

const capacityOf = (node: Node, table: Table): string | undefined =>
  table.options.split_rows ?? node.options.tableDefaults?.split_rows;

/** Ranges can stay together only if one value cuts them all. */
function growingGroups(catalog: Catalog): Group[] {
  const rangeOf = ({ placement: { distribution }, columns }: Table) =>
    distribution.kind === 'range' && [distribution.bounds, columns[must(distribution.columns[0]) - 1]?.type];
  return catalog.derive(groupsOf).filter((group) => {
    const alike = group.every((table) => isDeepStrictEqual(rangeOf(table), rangeOf(group[0])));
    return alike && canSplit(group[0].placement.distribution);
  });
}

interface Overflow {
  readonly table: Table;
  readonly position: number;
  readonly capacity: number;
  /** How many more fragments the table may have. */
  readonly room: number;
}

function overflowsOf(node: Node, group: Group): Overflow[] {
  if (group.some((table) => capacityOf(node, table) === '0')) return [];
  return group.flatMap((table) => {
    const { fragments, distribution } = table.placement;
    const chosen = capacityOf(node, table);
    if (chosen === undefined && !node.lease) return [];
    const capacity = Number(chosen ?? DEFAULT_SPLIT_ROWS);
    const counts = fragments.map((fragment) => rowsIn(node, table, fragment));
    const full = [...counts.keys()].filter((position) => must(counts[position]) > capacity);
    if (full.length === 0) return [];
    // One very common key fills its bucket however many there are, and must not make the table split for ever.
    const load = counts.reduce((sum, count) => sum + count) / (capacity * fragments.length);
    const room = (chosen === undefined ? spreadOfGroup(node, group).nodes.length : MAX_FRAGMENTS) - fragments.length;
    if (room <= 0 || (distribution.kind !== 'range' && load < 0.4)) return [];
    return full.map((position) => ({ table, position, capacity, room }));
  });
}

/** Where to cut a range: into equal parts, or, where keys only rise, into full ones with the rest at the end. */
function* cutsFor(statement: Statement, { table, position, capacity, room }: Overflow): Task<Datum[]> {
  const { rows, fragments, distribution } = table.placement;
  const column = must(distribution.columns[0]);
  const { compare } = orderOf(statement.catalog.type(columnAt(table, column).type));
  let sample: (readonly [id: number, value: Datum])[] = [];
  let [count, stride] = [0, 1];
  const source = treeOf(rows, must(fragments[position]), projectionOf(table, [ROW_ID, column]));
  yield* eachEntry(statement.node, source, statement.view, (entries) => {
    for (const [, [id, value = null]] of entries) {
      if (value === null || count++ % stride !== 0 || sample.push([Number(id), value]) < 2 * SAMPLE_ROWS) continue;
      sample = sample.filter((_, i) => i % 2 === 0);
      stride *= 2;
    }
  });
  if (count <= capacity) return [];
  sample.sort(([a, x], [b, y]) => compare(x, y) || a - b);
  const inOrder = sample.filter(([id], i) => i === 0 || id > must(sample[i - 1])[0]).length;
  const isRising = position === fragments.length - 1 && inOrder > 0.9 * sample.length;
  const parts = Math.min(Math.ceil(count / capacity), room + 1);
  const share = isRising && parts <= room ? Math.max(capacity - stride + 1, stride) / count : 1 / parts;
  const valueAt = (part: number) =>
    must(sample[Math.min(Math.floor(part * share * sample.length + 1e-6), sample.length - 1)])[1];
  const cuts: Datum[] = [];
  for (let part = 1; part < parts; part++) {
    const floor = cuts.at(-1) ?? valueAt(0);
    const cut =
      compare(valueAt(part), floor) > 0 ? valueAt(part) : sample.find(([, value]) => compare(value, floor) > 0)?.[1];
    if (cut !== undefined) cuts.push(cut);
  }
  return cuts;
}

/** False if the fragment cannot be split, as when all its rows have one key. */
function* split(statement: Statement, group: Group, overflow: Overflow): Task<boolean> {
  const { node } = statement;
  const { fragments, distribution } = overflow.table.placement;
  const { nodes, storeAt } = spreadOfGroup(node, group);
  const make = fragmentMaker(group);
  const cuts = distribution.kind === 'range' ? yield* cutsFor(statement, overflow) : undefined;
  const added: Fragment[] = [];
  while (added.length < (cuts?.length ?? 1)) {
    const byStore = [...groupBy([...fragments, ...added], ({ store }) => store)];
    const held = (name: string) =>
      node.lease && !node.map.isAlive(name)
        ? MAX_FRAGMENTS
        : byStore.reduce((sum, [store, { length }]) => sum + (homeOf(store) === name ? length : 0), 0);
    const counts = nodes.map(held);
    added.push(make(fragments.length + added.length, storeAt(counts.indexOf(Math.min(...counts)))));
  }
  if (added.length === 0) return false;
  // Linear hashing names the bucket that gives up keys to each new one. In a range table too, guards and the
  // reservations of deferrable keys are hashed so.
  const hasGuards = group.some(({ placement, indexes }) =>
    indexes.some(({ oid, constraint }) => placement.indexes[oid]?.guard || constraint?.deferrable),
  );
  const parents =
    !cuts || hasGuards ? added.map((fragment) => bucketOf(fragmentNumber(fragment), fragments.length)) : [];
  const next = fragments.map((fragment, position) => {
    const number = fragmentNumber(fragment);
    return parents.includes(number) || (cuts && position === overflow.position)
      ? make(number, fragment.store)
      : fragment;
  });
  next.splice(cuts ? overflow.position + 1 : next.length, 0, ...added);
  const bounds =
    cuts && 'bounds' in distribution ? distribution.bounds.toSpliced(overflow.position, 0, ...cuts) : undefined;
  yield* relocate(statement, yield* withFragments(statement, group, next, bounds), 'split', CUT_OVER_ATTEMPTS);
  return true;
}

class Splitter {
  readonly #retries = new Map<Oid, Backoff>();
  /** By table and fragment: its size when it was found to have no value to cut at. */
  readonly #indivisible = new Map<string, number>();

  constructor(private readonly node: Node) {}

  /** Makes one split in each group that needs one. True if there may be more to do. */
  readonly pass = oneAtATime(() => this.#pass());

  async #pass(): Promise<boolean> {
    const { node } = this;
    let isDue = false;
    for (const group of node.authority?.catalog.derive(growingGroups) ?? []) {
      if (node.stopped || !this.#overflowOf(group)) continue;
      isDue = true;
      const [{ oid, name, parent }] = group;
      const retries = this.#retries.get(oid) ?? new Backoff(node.host.clock);
      if (!retries.isDue) continue;
      try {
        const database = node.snapshots.catalog.get(parent, 'schema').parent;
        await runAsSystem(node, (statement) => this.#split(statement, oid), database);
        this.#retries.delete(oid);
      } catch (error) {
        retries.postpone();
        this.#retries.set(oid, retries);
        if (!(error instanceof SqlError)) throw error;
        node.host.log.info(`a split of table "${name}" was put off: ${error.message}`);
      }
      await refreshRowCounts(node);
    }
    return isDue;
  }

  #overflowOf(group: Group): Overflow | undefined {
    return overflowsOf(this.node, group).find((overflow) => {
      const { key, rows } = this.#sizeOf(overflow);
      return rows > (this.#indivisible.get(key) ?? 0);
    });
  }

  #sizeOf({ table, position }: Overflow): { key: string; rows: number } {
    const fragment = must(table.placement.fragments[position]);
    return { key: `${table.placement.rows} ${fragment.id}`, rows: rowsIn(this.node, table, fragment) };
  }

  *#split(statement: Statement, oid: Oid): Task<void> {
    const table = statement.catalog.find(oid);
    const group = table?.kind === 'table' ? groupOf(statement.catalog, table) : undefined;
    const overflow = group && this.#overflowOf(group);
    if (!overflow) return;
    // The counts include open writes. A load that is under way holds the table, so copying now would be in vain.
    yield* refuseDuringLoad(statement, overflow);
    if (yield* split(statement, group, overflow)) return;
    const { key, rows } = this.#sizeOf(overflow);
    this.#indivisible.set(key, 1.25 * rows);
  }
}

const openRows = defineProcedure('tree.openRows', (node, [name, tree]: [string, string]) =>
  openGrowth(node.store(name), tree),
);

function* refuseDuringLoad({ node }: Statement, { table, position, capacity }: Overflow): Task<void> {
  const fragment = must(table.placement.fragments[position]);
  const { store, tree } = treeOf(table.placement.rows, fragment, { columns: [] });
  const open = yield* wait(node.callStore(store, openRows, [store, tree]));
  if (open > capacity / 2 || rowsIn(node, table, fragment) - open <= capacity)
    throw new SqlError(SqlState.objectInUse, 'it is still being written');
}

onNodeStart((node) =>
  repeat(node, LOOK_MS, async () => {
    for (let seen: Catalog | undefined; node.authority && seen !== node.authority.catalog; ) {
      seen = node.authority.catalog;
      await node.service(Splitter).pass();
    }
  }),
);

const splitWhatIsDue = defineProcedure('splits.run', async (node, _: null) => {
  const splitter = node.service(Splitter);
  await refreshRowCounts(node);
  // A pass that was already under way may have looked before the caller's last commit.
  return (await splitter.pass()) || splitter.pass();
});

placementWaits.unshift(function* ({ node, transaction }) {
  // The caller's own writes would hold up the cut-over that it is waiting for.
  if (transaction.stores.size > 0) return;
  while (yield* wait(node.callStore(SYSTEM_STORE, splitWhatIsDue, null))) yield sleep(node.host.clock, 20);
});
