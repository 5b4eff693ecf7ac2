// Gives tables a new placement while they are in use: copy at a snapshot, catch up, and cut over under a brief lock.
// It is all one transaction that writes only new trees, so a crash at any step rolls it back, and old snapshots go on
// reading the old trees.

import { isDeepStrictEqual } from 'node:util';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { defineSystemTable } from '../../catalog/schema/builtins.ts';
import { boundsOf, generationOf } from '../../catalog/schema/image.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { type StoreId, SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { text } from '../../catalog/types/text.ts';
import type { Row } from '../../catalog/types/type.ts';
import { sleep } from '../../storage/host.ts';
import type { Entry } from '../../storage/store/entries.ts';
import { RowLock, TableLock } from '../../storage/store/lock-modes.ts';
import { USUAL_PATIENCE } from '../../storage/store/lock-wait.ts';
import type { Key, ReadView, TreeSpec } from '../../storage/store/tree.ts';
import type { TreeWrite } from '../../storage/store/write.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { askAll } from '../cluster/ask-all.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { ensureStores } from '../cluster/replication/placement.ts';
import { replaceLockedObject } from '../commands/catalog-changes.ts';
import { marksAtEveryCopy } from '../inverted/marks.ts';
import { indexNewFragments } from '../inverted/packing.ts';
import { Progress } from '../session/progress.ts';
import type { Statement } from '../session/statement.ts';
import { type Address, storageOfTree, TableLayout } from '../tables/layout.ts';
import { asOwnerOf, computeIndexed } from '../tables/row-checks.ts';
import { StaleCatalog } from '../transactions/stale-catalog.ts';
import { lockWhole } from '../transactions/whole-table-locks.ts';
import { groupOf } from './groups.ts';
import { eachDifference, eachEntry, type TreeSource, treeOf, wholeRowsOf } from './pages.ts';
import { imageEntry } from './store-images.ts';

/** `next` has the same columns and indexes. The fragments that it no longer has are the ones to copy. */
export interface Relocation {
  readonly old: Table;
  readonly next: Table;
}

/** Writers queue behind the cut-over's lock, so it never waits longer than the last of these. */
const LOCK_TIMEOUTS_MS = [25, 50, 100, 200, 400];
/** Catching up goes on until a round is this quick, since the last one is made under the lock. */
const QUICK_ROUND_MS = 100;
const MAX_ROUNDS = 8;
/** For work that no client has asked for, which gives way and tries again later. */
export const CUT_OVER_ATTEMPTS = 10;

export type Write = Address & { readonly row: Row };

/** A tree that is copied, and where each of its entries goes. */
interface Feed extends TreeSource {
  /** Given for a tree of rows. */
  readonly layout?: TableLayout;
  writesFor(key: Key, row: Row): Write[];
}

function feedsOf(statement: Statement, { old, next }: Relocation): Feed[] {
  const layout = TableLayout.of(statement.catalog, next);
  const isRewrite = old.placement.rows !== next.placement.rows;
  const kept = new Set(next.placement.fragments.map(({ id }) => id));
  const sources = old.placement.fragments.filter(({ id }) => isRewrite || !kept.has(id));
  // A guard lives where its own key hashes to, so one that stays in use is copied as a tree, and not from the rows.
  const guards = old.indexes.flatMap((index) => {
    const guard = old.placement.indexes[index.oid]?.guard;
    return guard !== undefined && guard === next.placement.indexes[index.oid]?.guard ? [{ index, guard }] : [];
  });
  const isDerived = ({ tree }: Address) => !guards.some(({ guard }) => guard === storageOfTree(tree.name));
  const isMirrored = next.placement.distribution.kind === 'replicated';
  const writesFor = (_: Key, row: Row) => {
    const { fragment, tree, key } = layout.addressOf(row);
    const writes = [
      { fragment, tree, key, row },
      ...(layout.hasEntries ? layout.entriesOf(row).filter(isDerived) : []),
    ];
    return isMirrored ? writes.flatMap((write) => layout.mirrorsOf(write)) : writes;
  };
  return (old.placement.distribution.kind === 'replicated' ? sources.slice(0, 1) : sources).flatMap((fragment) => [
    { ...wholeRowsOf(old, fragment), layout, writesFor },
    ...guards.map(({ index, guard }) => ({
      ...treeOf(guard, fragment, { columns: [] }),
      writesFor: (key: Key) => [{ ...layout.guardAddressOf(index, key as string), row: [] }],
    })),
  ]);
}

/** Sets keys, or with a null row removes them, with no check and no lock on their table. */
export function* putAll(statement: Statement, writes: readonly (Address & { readonly row: Row | null })[]): Task<void> {
  const byStore = new Map<StoreId, Map<TreeSpec, TreeWrite & { keys: Key[]; rows: (Row | null)[] }>>();
  for (const { fragment, tree, key, row } of writes) {
    const byTree = byStore.get(fragment.store) ?? new Map();
    const write = byTree.get(tree) ?? { tree, action: 'put', mode: RowLock.update, keys: [], rows: [] };
    byStore.set(fragment.store, byTree.set(tree, write));
    write.keys.push(key);
    write.rows.push(row);
  }
  const sent = [...byStore].map(async ([store, byTree]) =>
    statement.transaction.write(store, {
      statement: statement.number,
      snapshot: Infinity,
      writes: [...byTree.values()],
    }),
  );
  yield* wait(Promise.all(sent));
}

function* transfer(statement: Statement, feed: Feed, entries: readonly Entry[], how: 'put' | 'remove'): Task<void> {
  if (feed.layout?.expressions.length)
    yield* asOwnerOf(
      statement,
      feed.layout.table,
      computeIndexed(
        statement,
        feed.layout,
        entries.map(([, row]) => row),
      ),
    );
  const writes = entries.flatMap(([key, row]) => feed.writesFor(key, row));
  yield* putAll(statement, how === 'put' ? writes : writes.map((write) => ({ ...write, row: null })));
}

/** For rows that changed after the new fragments' inverted indexes were built. */
function* transferLate(statement: Statement, feed: Feed, entries: readonly Entry[]): Task<void> {
  yield* transfer(statement, feed, entries, 'put');
  const rows = entries.map(([, row]) => row);
  if (feed.layout) yield* putAll(statement, yield* marksAtEveryCopy(statement, feed.layout.table, rows));
}

/** Tells a split to the stores that take part in it, and to no others. */
function imageWrites(relocations: readonly Relocation[]): Write[] {
  const tables = relocations.map(({ old }) => old.oid);
  return relocations.flatMap(({ old, next }) => {
    const { fragments, distribution } = next.placement;
    const entry = imageEntry(next, { tables, fragments, bounds: boundsOf(distribution) });
    // One part of a fragment always stays in its store, so the new fragments name all of those.
    const added = fragments.filter(({ id }) => id > generationOf(old.placement.fragments));
    return [...new Map(added.map((fragment) => [fragment.store, { ...entry, fragment }])).values()];
  });
}

interface Move {
  readonly table: number;
  readonly action: string;
  phase: 'copying' | 'catching up' | 'cutting over';
  rows_copied: number;
  readonly rows_expected: number;
}

class UnderWay {
  readonly moves = new Set<Move>();
}

class Mover {
  readonly #feeds: Feed[];
  readonly #progress: Move;
  /** What the new trees reflect. */
  #view: ReadView;

  constructor(
    private readonly statement: Statement,
    private readonly relocations: readonly Relocation[],
    action: string,
    /** Its transaction has no lock from an earlier statement. */
    private readonly mayRestart: boolean,
  ) {
    this.#feeds = relocations.flatMap((relocation) => feedsOf(statement, relocation));
    this.#view = statement.view;
    const rows_expected = this.#feeds.reduce(
      (sum, { store, tree }) => sum + statement.node.estimatedRows(store, tree),
      0,
    );
    this.#progress = { table: relocations[0]?.old.oid ?? 0, action, phase: 'copying', rows_copied: 0, rows_expected };
  }

  *run(maxAttempts: number): Task<void> {
    const { statement } = this;
    const { node, transaction } = statement;
    node.service(UnderWay).moves.add(this.#progress);
    const copying = new Progress(statement, `moving ${this.relocations[0]?.old.name}`, this.#progress.rows_expected);
    try {
      for (const feed of this.#feeds) {
        yield* eachEntry(node, feed, this.#view, (entries) => {
          this.#progress.rows_copied += entries.length;
          copying.advance(entries.length);
          return transfer(statement, feed, entries, 'put');
        });
      }
      for (const { old, next } of this.relocations) yield* indexNewFragments(statement, old, next);
      if (this.#progress.action === 'split') yield* putAll(statement, imageWrites(this.relocations));
      for (let attempt = 0; ; attempt++) {
        yield* this.#catchUp();
        this.#progress.phase = 'cutting over';
        const number = transaction.nextStatement();
        try {
          yield* this.#lock(number, attempt);
          break;
        } catch (error) {
          const code = error instanceof SqlError && error.code;
          // The other may be waiting for its own turn to move the table, and can have it if this starts again.
          if (code === SqlState.deadlockDetected && this.mayRestart) throw new StaleCatalog();
          if (code !== SqlState.lockNotAvailable || attempt + 1 >= maxAttempts) throw error;
          transaction.rollBackTo(number);
          yield sleep(node.host.clock, 2 * timeoutFor(attempt));
        }
      }
      yield* statement.withLatest((latest) => this.#cutOver(latest));
    } finally {
      node.service(UnderWay).moves.delete(this.#progress);
    }
  }

  *#catchUp(): Task<void> {
    const { clock } = this.statement.node.host;
    this.#progress.phase = 'catching up';
    for (let round = 0, took = Infinity; round < MAX_ROUNDS && took > QUICK_ROUND_MS; round++) {
      const start = clock.monotonicMs();
      yield* this.statement.withLatest((latest) => this.#applyChanges(latest));
      took = clock.monotonicMs() - start;
    }
  }

  /** All removals go first, since one row may have taken a unique key that another gave up. */
  *#applyChanges(latest: Statement): Task<void> {
    const changed = new Set<Feed>();
    for (const feed of this.#feeds) {
      yield* eachDifference(latest.node, feed, this.#view, latest.view, (differences) => {
        changed.add(feed);
        return transfer(
          latest,
          feed,
          differences.flatMap(([key, before]): Entry[] => (before ? [[key, before]] : [])),
          'remove',
        );
      });
    }
    for (const feed of changed) {
      yield* eachDifference(latest.node, feed, this.#view, latest.view, (differences) =>
        transferLate(
          latest,
          feed,
          differences.flatMap(([key, , after]): Entry[] => (after ? [[key, after]] : [])),
        ),
      );
    }
    this.#view = latest.view;
  }

  /** Only at the stores that rows leave. An earlier plan is sent back by those, and its addresses elsewhere still hold. */
  *#lock(number: number, attempt: number): Task<void> {
    const { transaction, snapshot, node } = this.statement;
    const tables = this.relocations.map((relocation) => {
      const { oid, placement } = relocation.old;
      const sources =
        placement.distribution.kind === 'replicated' ? placement.fragments : feedsOf(this.statement, relocation);
      return [oid, sources.map(({ store }) => store)] as const;
    });
    const { clock } = node.host;
    const deadline = clock.monotonicMs() + timeoutFor(attempt);
    const patience = () => ({
      ...USUAL_PATIENCE,
      timeoutMs: Math.max(10, deadline - clock.monotonicMs()),
      deadlockMs: 0,
    });
    const lock = { mode: TableLock.accessExclusive, asOf: snapshot.timestamp, alters: true };
    yield* lockWhole(transaction, { ...lock, statement: number, tables, patience });
  }

  *#cutOver(latest: Statement): Task<void> {
    // A table that has joined the group meanwhile would be left behind, while images still showed it beside them.
    const [{ old }] = this.relocations as [Relocation];
    const isSplit = this.#progress.action === 'split';
    if (isSplit && groupOf(latest.catalog, old).length !== this.relocations.length) throw new StaleCatalog();
    yield* this.#applyChanges(latest);
    for (const { next } of this.relocations) yield* replaceLockedObject(latest, next);
  }
}

const timeoutFor = (attempt: number): number => LOCK_TIMEOUTS_MS[attempt % LOCK_TIMEOUTS_MS.length] as number;

/** Tables that are colocated go together. It fails with 55P03 if the cut-over finds them busy `maxAttempts` times. */
export function* relocate(
  statement: Statement,
  relocations: readonly Relocation[],
  action: string,
  maxAttempts = Infinity,
): Task<void> {
  const { node, transaction, snapshot, number } = statement;
  const mayRestart = !transaction.hadJoinedBefore(number);
  // One at a time for each table, under a name that no DDL waits for.
  for (const { old } of relocations)
    yield* transaction.lock(SYSTEM_STORE, number, { table: -old.oid, mode: TableLock.exclusive, asOf: Infinity });
  yield* ensureStores(
    node,
    relocations.flatMap(({ next }) => next.placement.fragments.map(({ store }) => store)),
  );
  yield* statement.withLatest(function* (latest) {
    for (const { old } of relocations) {
      if (!isDeepStrictEqual(latest.snapshot.catalog.find(old.oid), snapshot.catalog.find(old.oid)))
        throw new StaleCatalog();
    }
    yield* new Mover(latest, relocations, action, mayRestart).run(maxAttempts);
  });
}

const listMoves = defineProcedure('moves.list', (node, _: null) =>
  [...node.service(UnderWay).moves].map((move) => ({ ...move, node: node.name })),
);

defineSystemTable({
  schema: 'skerry',
  name: 'moves',
  columns: {
    schema_name: text,
    table_name: text,
    action: text,
    phase: text,
    rows_copied: int8,
    rows_expected: int8,
    node: text,
  },
  async rows(env) {
    const { node, catalog } = env as Statement;
    return (await askAll(node, listMoves, null)).flat().map((move) => {
      const table = catalog.find(move.table);
      return { ...move, schema_name: catalog.find(table?.parent ?? 0)?.name, table_name: table?.name };
    });
  },
});
