// What packing and checking read of one fragment, from any node.

import type { Fragment, StoreId } from '../../catalog/schema/placement.ts';
import { compareNative, type Row } from '../../catalog/types/type.ts';
import { BYTES, dataIn, MARKS, type Manifest, type Pack } from '../../storage/inverted/format.ts';
import { IndexReader } from '../../storage/inverted/search.ts';
import { type Entry, readEntries } from '../../storage/store/entries.ts';
import { lookUp } from '../../storage/store/read.ts';
import type { Key, Projection, ReadView } from '../../storage/store/tree.ts';
import { BATCH_ROWS, runTask, type Task, wait } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { Control } from '../executor/control.ts';
import { eachEntry, openGrowth, treeOf } from '../growth/pages.ts';
import { Progress } from '../session/progress.ts';
import type { Statement } from '../session/statement.ts';
import { projectionOf } from '../tables/layout.ts';
import { asOwnerOf } from '../tables/row-checks.ts';
import { hasValue, type InvertedIndex } from './definition.ts';

export type TreeRead = Readonly<{ store: StoreId; tree: string; view: ReadView }>;

export const readerOf = (node: Node, { store, tree, view }: TreeRead): IndexReader =>
  new IndexReader(node.store(store).trees, view, tree, new Control(node.host.clock).pace);

export interface IndexState {
  readonly manifest: Manifest;
  /** The keys in its marks. */
  readonly marked: number;
  /** The fragment's committed rows, roughly. */
  readonly rows: number;
}

export function* stateOf(node: Node, read: TreeRead, rowTree: string): Task<IndexState> {
  const reader = readerOf(node, read);
  const store = node.store(read.store);
  const rows = store.trees.estimatedRows(rowTree) - openGrowth(store, rowTree);
  return { manifest: yield* reader.manifest(), marked: yield* reader.marked(), rows };
}

function* oldestMarks(node: Node, { store, tree, view }: TreeRead, most: number): Task<[marks: Key[], rows: Key[]]> {
  const [marks, rows]: [Key[], Key[]] = [[], []];
  for (let after: Key | undefined = (MARKS.low as number) - 1; after !== undefined && rows.length < most; ) {
    const page = yield* readEntries(node.store(store).trees, { tree, projection: BYTES, view, after });
    for (const [key, mark] of page.items) {
      if (rows.length >= most) break;
      marks.push(key);
      for (const row of dataIn<Key[]>(mark)) rows.push(row);
    }
    after = page.last as Key | undefined;
  }
  return [marks, rows];
}

function* rowsAt(
  node: Node,
  { store, tree, view }: TreeRead,
  projection: Projection,
  keys: readonly Key[],
): Task<Entry[]> {
  const { trees } = node.store(store);
  const found: Entry[] = [];
  for (const key of keys) {
    const row = yield* lookUp(trees, view, tree, key, projection);
    if (row) found.push([key, row]);
  }
  return found;
}

const state = defineProcedure('inverted.state', (node, args: [TreeRead, string]) => runTask(stateOf(node, ...args)));
const marks = defineProcedure('inverted.marks', (node, args: [TreeRead, number]) =>
  runTask(oldestMarks(node, ...args)),
);
const keys = defineProcedure('inverted.keys', (node, [read, pack]: [TreeRead, Pack]) =>
  runTask(readerOf(node, read).keysOf(pack)),
);
const rows = defineProcedure('inverted.rows', (node, args: [TreeRead, Projection, readonly Key[]]) =>
  runTask(rowsAt(node, ...args)),
);

/** Takes a row's key and the values of the index's keys. */
export type RowConsumer = (key: Key, values: Row) => Task<void> | undefined;

/** An inverted index at one fragment, as a statement sees it. */
export class IndexPart {
  readonly read: TreeRead;
  readonly #rows: ReturnType<typeof treeOf>;

  constructor(
    readonly statement: Statement,
    readonly inverted: InvertedIndex,
    readonly fragment: Fragment,
  ) {
    const { table } = inverted;
    this.read = { store: fragment.store, tree: inverted.treeAt(fragment).name, view: statement.view };
    this.#rows = treeOf(table.placement.rows, fragment, projectionOf(table, inverted.columns(statement)));
  }

  state(): Task<IndexState> {
    return wait(this.statement.node.callStore(this.read.store, state, [this.read, this.#rows.tree]));
  }

  /** Whole marks, until they list `most` rows. */
  oldestMarks(most: number): Task<[marks: Key[], rows: Key[]]> {
    return wait(this.statement.node.callStore(this.read.store, marks, [this.read, most]));
  }

  keysOf(pack: Pack): Task<Key[]> {
    return wait(this.statement.node.callStore(this.read.store, keys, [this.read, pack]));
  }

  /** Those that belong in the index, in key order. */
  eachRow(use: RowConsumer): Task<void> {
    const { node, view } = this.statement;
    const expected = node.estimatedRows(this.#rows.store, this.#rows.tree);
    const progress = new Progress(this.statement, `indexing ${this.inverted.table.name}`, expected);
    return eachEntry(node, this.#rows, view, (entries) => {
      progress.advance(entries.length);
      return this.#feed(
        entries.toSorted((a, b) => compareNative(a[0], b[0])),
        use,
      );
    });
  }

  /** The same, of those that have these keys. */
  *eachRowAt(wanted: Iterable<Key>, use: RowConsumer): Task<void> {
    const { store, tree, projection } = this.#rows;
    const sorted = [...new Set(wanted)].sort(compareNative);
    for (let at = 0; at < sorted.length; at += BATCH_ROWS) {
      const some = sorted.slice(at, at + BATCH_ROWS);
      const read = this.statement.node.callStore(store, rows, [{ ...this.read, tree }, projection, some]);
      yield* this.#feed(yield* wait(read), use);
    }
  }

  *#feed(entries: readonly Entry[], use: RowConsumer): Task<void> {
    const { statement } = this;
    const rows = entries.map(([, row]) => row);
    const values = yield* asOwnerOf(statement, this.inverted.table, this.inverted.valuesOf(statement, rows));
    for (let i = 0; i < values.length; i++) {
      const more = hasValue(values[i] as Row) && use((entries[i] as Entry)[0], values[i] as Row);
      if (more) yield* more;
      const pause = i % 8 === 0 && statement.session.control.pace();
      if (pause) yield pause;
    }
  }
}
