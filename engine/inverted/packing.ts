// Builds the packs of an inverted index, always from the rows as they are now. That also drops what is out of date.

import type { Steps } from '../../catalog/functions/stepwise.ts';
import type { Term } from '../../catalog/inverted/terms.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import type { Fragment } from '../../catalog/schema/placement.ts';
import type { Row } from '../../catalog/types/type.ts';
import { PackBuilder } from '../../storage/inverted/builder.ts';
import { entryOf, MANIFEST_KEY, PACK_ROWS, type Pack, pageCount, pageKey } from '../../storage/inverted/format.ts';
import { RowLock } from '../../storage/store/lock-modes.ts';
import type { Key } from '../../storage/store/tree.ts';
import type { TreeWrite } from '../../storage/store/write.ts';
import { BATCH_ROWS, type Task, wait } from '../../storage/stream.ts';
import { eachEntry } from '../growth/pages.ts';
import type { Statement } from '../session/statement.ts';
import { type InvertedIndex, invertedIndexesOf } from './definition.ts';
import { IndexPart, type IndexState, type RowConsumer } from './reads.ts';

/** Every search reads the marked rows, and so few cost it less than a further pack would. */
const FEW_MARKED = 64;

/** True once half of what the packs list may be out of date, or when a scan is the quicker way to the marked rows. */
function needsRebuild({ manifest, marked, rows }: IndexState): boolean {
  const packed = manifest.packs.reduce((sum, pack) => sum + pack.rows, 0);
  return packed > 2 * rows + FEW_MARKED || marked > Math.max(FEW_MARKED, rows / 2);
}

export const needsPacking = (state: IndexState): boolean => state.marked > FEW_MARKED || needsRebuild(state);

function* write({ statement, inverted, fragment }: IndexPart, what: Omit<TreeWrite, 'tree' | 'mode'>) {
  const writes = [{ ...what, tree: inverted.treeAt(fragment), mode: RowLock.update }];
  return yield* wait(
    statement.transaction.write(fragment.store, { statement: statement.number, snapshot: Infinity, writes }),
  );
}

class Packer {
  readonly #packs: Pack[];
  #nextId: number;
  #builder = new PackBuilder();

  /** It adds to the `kept` packs. */
  constructor(
    private readonly part: IndexPart,
    kept: readonly Pack[],
  ) {
    this.#packs = [...kept];
    this.#nextId = Math.max(0, ...kept.map(({ id }) => id)) + 1;
  }

  readonly #addTerm = (term: Term) => this.#builder.add(term);

  readonly add: RowConsumer = (key, values) => {
    const builder = this.#builder;
    builder.startRow(key);
    if (!this.part.inverted.eachTerm(values, this.#addTerm)) builder.leaveUnindexed();
    return builder.isFull ? this.#flush() : undefined;
  };

  *#flush(): Task<void> {
    const { pack, pages } = yield* this.#paced(this.#builder.finish(this.#nextId++));
    this.#builder = new PackBuilder();
    this.#packs.push(pack);
    yield* this.put(pageKeysOf(pack), pages);
  }

  *finish(): Task<void> {
    if (this.#builder.keys.length > 0) yield* this.#flush();
    yield* this.put([MANIFEST_KEY], [entryOf({ packs: this.#packs, asOf: this.part.statement.view.snapshot })]);
  }

  /** Without rows, it removes. */
  *put(keys: readonly Key[], rows?: readonly Row[]): Task<void> {
    for (let at = 0; at < keys.length; at += BATCH_ROWS) {
      const some = keys.slice(at, at + BATCH_ROWS);
      yield* write(this.part, { action: 'put', keys: some, rows: some.map((_, i) => rows?.[at + i] ?? null) });
      const pause = this.part.statement.session.control.pace();
      if (pause) yield pause;
    }
  }

  *#paced<T>(steps: Steps<T>): Task<T> {
    for (let step = steps.next(); ; step = steps.next()) {
      if (step.done) return step.value;
      const pause = this.part.statement.session.control.pace();
      if (pause) yield pause;
    }
  }
}

const pageKeysOf = (pack: Pack): Key[] => Array.from({ length: pageCount(pack) }, (_, page) => pageKey(pack, page));

/** It trusts nothing that is in the tree, so it also mends a damaged one. */
function* packAllRows(part: IndexPart): Task<void> {
  const { node, view } = part.statement;
  const packer = new Packer(part, []);
  const everything = { ...part.read, projection: { columns: [] } };
  yield* eachEntry(node, everything, view, (entries) => packer.put(entries.map(([key]) => key)));
  yield* part.eachRow(packer.add);
  yield* packer.finish();
}

/** Packs that are no larger than the new one join it, like carries in a binary counter. So few small ones remain. */
function* packMarkedRows(part: IndexPart, { manifest: { packs } }: IndexState): Task<void> {
  const [marks, keys] = yield* part.oldestMarks(PACK_ROWS - BATCH_ROWS);
  const joining: Pack[] = [];
  for (const pack of packs.filter(({ isFull }) => !isFull).sort((a, b) => a.rows - b.rows)) {
    if (pack.rows > 1.5 * keys.length || pack.rows + keys.length > PACK_ROWS) break;
    joining.push(pack);
    for (const key of yield* part.keysOf(pack)) keys.push(key);
  }
  const packer = new Packer(
    part,
    packs.filter((pack) => !joining.includes(pack)),
  );
  yield* packer.put([...joining.flatMap(pageKeysOf), ...marks]);
  yield* part.eachRowAt(keys, packer.add);
  yield* packer.finish();
}

/**
 * The manifest's lock keeps out others who would pack. Writers are not held up: rows and marks are read at one
 * snapshot, and what commits after that keeps its marks.
 */
function* alone<T>(part: IndexPart, noWait: boolean, work: (part: IndexPart) => Task<T>): Task<T | undefined> {
  const refused = yield* write(part, { action: 'reserve', keys: [MANIFEST_KEY], noWait });
  if (refused.length > 0) return undefined;
  return yield* part.statement.withLatest((latest) => work(new IndexPart(latest, part.inverted, part.fragment)));
}

export function* rebuildIndex(
  statement: Statement,
  inverted: InvertedIndex,
  fragments: readonly Fragment[] = inverted.table.placement.fragments,
): Task<void> {
  for (const fragment of fragments) yield* alone(new IndexPart(statement, inverted, fragment), false, packAllRows);
}

/** For a table whose rows have been copied to a new placement. */
export function* indexNewFragments(statement: Statement, { placement: old }: Table, next: Table): Task<void> {
  const isNew = ({ id }: Fragment) => old.rows !== next.placement.rows || !old.fragments.some((had) => had.id === id);
  for (const inverted of invertedIndexesOf(statement.catalog, next))
    yield* rebuildIndex(statement, inverted, next.placement.fragments.filter(isNew));
}

/** Does one round of the work that is due, unless another transaction is at it. True if it did. */
export function* packWhatIsDue(statement: Statement, inverted: InvertedIndex, fragment: Fragment): Task<boolean> {
  const done = yield* alone(new IndexPart(statement, inverted, fragment), true, function* (part) {
    const state = yield* part.state();
    if (!needsPacking(state)) return false;
    yield* needsRebuild(state) ? packAllRows(part) : packMarkedRows(part, state);
    return true;
  });
  return done === true;
}
