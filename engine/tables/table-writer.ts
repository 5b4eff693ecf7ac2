import { isDeepStrictEqual } from 'node:util';
import { must } from '../../catalog/errors.ts';
import { columnAt, type Index, isPlainIndex, keyColumns, type Table } from '../../catalog/schema/objects.ts';
import { ROW_ID } from '../../catalog/schema/placement.ts';
import { orderOf, type Row, type Value } from '../../catalog/types/type.ts';
import { RowLock } from '../../storage/store/lock-modes.ts';
import type { Timestamp } from '../../storage/store/tree.ts';
import type { Refusal } from '../../storage/store/write.ts';
import { type Batch, type Task, wait } from '../../storage/stream.ts';
import { type InvertedIndex, invertedIndexesOf } from '../inverted/definition.ts';
import { marksFor } from '../inverted/marks.ts';
import type { Statement } from '../session/statement.ts';
import { queueUniqueCheck } from './deferrable-keys.ts';
import { queueExclusionChecks } from './exclusion.ts';
import { checkParents, followParentChanges, referencesInto } from './foreign-keys.ts';
import { type Address, type IndexEntry, TableLayout } from './layout.ts';
import { checkRows, computeGenerated, computeIndexed } from './row-checks.ts';
import { uniqueViolation } from './violations.ts';
import { ANOTHER_PARTITION, WriteSet } from './write-set.ts';

/** An update, or with `now` null a delete. Both are whole stored rows. */
export interface RowChange {
  readonly old: Row;
  readonly now: Row | null;
  /** The delete is half of a move to another partition. */
  readonly leaves?: boolean;
}

/** Throws unless row security allows these new rows. It goes before the constraints, whose errors tell of other rows. */
export type Admit = (action: 'insert' | 'update', rows: Batch) => Task<unknown>;

type Claim = readonly [index: Index | undefined, row: Row];

const NONE_REFUSED: ReadonlyMap<never, Refusal> = new Map<never, Refusal>();

/** An update passes on the very values that it does not assign. */
const isUntouched = (columns: readonly number[], old: Row, now: Row): boolean =>
  columns.every((number) => old[number] === now[number]);

/** A parent's key counts as changed even if it stays equal, as from 1.0 to 1.00, so that its children follow. */
const isRewritten = (columns: readonly number[], old: Row, now: Row): boolean =>
  columns.some((number) => !Object.is(old[number], now[number]) && !isDeepStrictEqual(old[number], now[number]));

const sameAddress = (a: Address, b: Address): boolean => a.tree === b.tree && a.key === b.key;

function isAmong(entries: readonly IndexEntry[], wanted: IndexEntry): boolean {
  for (const entry of entries) if (sameAddress(entry, wanted) && entry.row[0] === wanted.row[0]) return true;
  return false;
}

/** What a statement writes its rows through (see `writerFor`). */
export type Writer = Pick<TableWriter, 'table' | 'insert' | 'prepare' | 'add' | 'change'>;
/** That of a table which holds its rows itself. */
export type StoringWriter = Writer & Pick<TableWriter, 'layout' | 'uniqueKeyOf'>;

/** The one way that rows get into and out of a table: it keeps indexes and constraints right, on every fragment. */
export class TableWriter {
  readonly layout: TableLayout;
  readonly #inverted: readonly InvertedIndex[];

  constructor(
    private readonly statement: Statement,
    readonly table: Table,
    private readonly admit?: Admit,
  ) {
    this.layout = TableLayout.of(statement.catalog, table);
    this.#inverted = invertedIndexesOf(statement.catalog, table);
  }

  /** Gives the rows that went in. */
  *insert(rows: readonly Value[][]): Task<Batch> {
    yield* this.add(yield* this.prepare(rows));
    return rows;
  }

  /** The first half of an insert. It completes and checks each row in place, and gives those that are to be added. */
  *prepare(rows: readonly Value[][]): Task<Batch> {
    const firstId = yield* wait(this.statement.node.rowIds.take(rows.length));
    for (const [i, row] of rows.entries()) row[ROW_ID] = firstId + i;
    if (this.layout.hasGenerated) yield* computeGenerated(this.statement, this.table, rows);
    if (this.admit) yield* this.admit('insert', rows);
    yield* checkRows(this.statement, this.table, rows);
    if (this.layout.expressions.length > 0) yield* computeIndexed(this.statement, this.layout, rows);
    return rows;
  }

  /** The second half. The caller has already taken the rows' keys in the `claimed` indexes. */
  *add(rows: Batch, claimed?: readonly Index[]): Task<void> {
    yield* this.store(rows, undefined, claimed);
    if (this.layout.hasExclusions) queueExclusionChecks(this.statement, this.table, rows);
    for (const index of this.layout.deferrable) queueUniqueCheck(this.statement, this.table, index, rows);
    for (const key of this.table.foreignKeys)
      if (this.#checksForeignKeys) yield* checkParents(this.statement, this.table, key, rows);
  }

  /** Where a row would claim its key in a unique index, and with what. Undefined if it would not. */
  uniqueKeyOf(index: Index, row: Row): (Address & { readonly row: Row }) | undefined {
    const entry = this.layout.hasEntries
      ? this.layout.entriesOf(row).findLast((other) => other.unique && other.index.oid === index.oid)
      : undefined;
    return (
      entry ?? (index.oid === this.layout.clusteringIndex?.oid ? { ...this.layout.addressOf(row), row } : undefined)
    );
  }

  /** Stores rows that already have ids, checking only uniqueness. With `only`, it adds just that index's entries. */
  *store(rows: Batch, only?: Index, claimed?: readonly Index[]): Task<void> {
    if (this.layout.expressions.length > 0) yield* computeIndexed(this.statement, this.layout, rows);
    const writes = new WriteSet<Claim>(this.table);
    for (const row of rows) {
      if (!only) this.#addRow(writes, row, claimed);
      if (!this.layout.hasEntries) continue;
      for (const entry of this.layout.entriesOf(row, only)) this.#addEntry(writes, entry, row, claimed);
    }
    for (const inverted of only ? [] : this.#inverted) yield* this.#mark(writes, inverted, rows);
    yield* this.#sendClaims(writes);
  }

  /** Makes the changes whose rows are still as `snapshot` saw them, and says why each other one was not made. */
  *change<C extends RowChange>(changes: readonly C[], snapshot?: Timestamp): Task<ReadonlyMap<C, Refusal>> {
    const { layout, statement, table } = this;
    const writes = new WriteSet<C>(table);
    const moved: C[] = [];
    const { rowKey, distribution } = table.placement;
    let touchesEntries = layout.expressions.length + this.#inverted.length > 0 || !!table.placement.otherOrders;
    if (layout.hasGenerated)
      yield* computeGenerated(
        statement,
        table,
        changes.flatMap(({ now }) => (now ? [now as Value[]] : [])),
      );
    for (const change of changes) {
      const { old, now } = change;
      const from = layout.addressOf(old);
      if (
        now &&
        isUntouched(rowKey, old, now) &&
        isUntouched(distribution.columns, old, now) &&
        table.indexes.every(({ keys }) => keys.every(({ column }) => old[column] === now[column]))
      ) {
        writes.add(change, from, 'change', RowLock.noKeyUpdate, now);
        continue;
      }
      touchesEntries ||= layout.hasEntries;
      // A row with NULL in its key has no address. It goes on as a move, to be refused by its NOT NULL constraint.
      if (now && !rowKey.some((number) => now[number] === null) && sameAddress(from, layout.addressOf(now))) {
        const changesKey = table.indexes.some(
          (index) => index.unique && isPlainIndex(index) && this.#differ(keyColumns(index), old, now),
        );
        writes.add(change, from, 'change', changesKey ? RowLock.update : RowLock.noKeyUpdate, now);
      } else {
        writes.add(
          change,
          from,
          'change',
          RowLock.update,
          null,
          now ?? (change.leaves ? ANOTHER_PARTITION : undefined),
        );
        if (now) moved.push(change);
      }
    }
    const refusals = yield* writes.send(statement, { snapshot });
    const refused: ReadonlyMap<C, Refusal> = refusals.length === 0 ? NONE_REFUSED : new Map(refusals);
    const made = refused.size === 0 ? changes : changes.filter((change) => !refused.has(change));
    // Only now is it known which new rows count: a refused one may be computed from values that are out of date.
    if (this.admit)
      yield* this.admit(
        'update',
        made.flatMap(({ now }) => (now ? [now] : [])),
      );
    yield* this.follow(made, touchesEntries, moved);
    return refused;
  }

  /** Checks rows that have been changed, and brings all that depends on them into line. */
  *follow(made: readonly RowChange[], touchesEntries: boolean, moved: readonly RowChange[] = []): Task<void> {
    const { layout, statement, table } = this;
    yield* checkRows(
      statement,
      table,
      made.map(({ now }) => now).filter((now) => now !== null),
    );
    if (layout.expressions.length > 0)
      yield* computeIndexed(
        statement,
        layout,
        made.flatMap(({ old, now }) => (now ? [old, now] : [old])),
      );
    if (touchesEntries || moved.length > 0) yield* this.#followRows(made, new Set(moved));
    for (const index of layout.deferrable)
      queueUniqueCheck(statement, table, index, this.#rekeyed(keyColumns(index), made));
    if (layout.hasExclusions)
      queueExclusionChecks(
        statement,
        table,
        made.flatMap(({ now }) => (now ? [now] : [])),
      );
    const hasForeignKeys = table.foreignKeys.length > 0 || referencesInto(statement.catalog, table).length > 0;
    if (hasForeignKeys && this.#checksForeignKeys) yield* this.#followForeignKeys(made);
  }

  get #checksForeignKeys(): boolean {
    return !this.table.foreignKeysOff && this.statement.settings.changed.session_replication_role !== 'replica';
  }

  /** Brings index entries into line, and lands the rows that left their address. Removals go first. */
  *#followRows(changes: readonly RowChange[], moved: ReadonlySet<RowChange>): Task<void> {
    const writes = new WriteSet<Claim>(this.table);
    const additions: [IndexEntry, Row][] = [];
    for (const { old, now } of changes) {
      const before = this.layout.entriesOf(old);
      const after = now ? this.layout.entriesOf(now) : [];
      for (const entry of before)
        if (!isAmong(after, entry)) writes.add([entry.index, old], entry, entry.unique ? 'put' : 'add', RowLock.update);
      for (const entry of after) {
        if (!isAmong(before, entry)) additions.push([entry, now as Row]);
        else if (entry.isWhole) writes.add([entry.index, entry.row], entry, 'replace', RowLock.update, entry.row);
      }
    }
    for (const change of changes) if (moved.has(change)) this.#addRow(writes, change.now as Row);
    for (const [entry, row] of additions) this.#addEntry(writes, entry, row);
    for (const inverted of this.#inverted) {
      const columns = inverted.columns(this.statement);
      const rows = changes.flatMap((change) =>
        change.now && (moved.has(change) || !isUntouched(columns, change.old, change.now)) ? [change.now] : [],
      );
      if (rows.length > 0) yield* this.#mark(writes, inverted, rows);
    }
    yield* this.#sendClaims(writes);
  }

  *#followForeignKeys(changes: readonly RowChange[]): Task<void> {
    const { statement, table } = this;
    for (const reference of referencesInto(statement.catalog, table)) {
      const affected = changes.filter(
        ({ old, now }) => !now || isRewritten(reference.key.referenced.columns, old, now),
      );
      followParentChanges(
        statement,
        table,
        reference,
        affected.filter(({ now }) => !now),
      );
      followParentChanges(
        statement,
        table,
        reference,
        affected.filter(({ now }) => now),
      );
    }
    for (const key of table.foreignKeys) {
      const rows = this.#rekeyed(key.columns, changes);
      if (rows.length > 0) yield* checkParents(statement, table, key, rows);
    }
  }

  #addRow(writes: WriteSet<Claim>, row: Row, claimed?: readonly Index[]): void {
    const index = this.layout.clusteringIndex;
    writes.add(
      [index, row],
      this.layout.addressOf(row),
      !index ? 'add' : claimed?.includes(index) ? 'put' : 'insert',
      RowLock.update,
      row,
    );
  }

  #addEntry(writes: WriteSet<Claim>, entry: IndexEntry, row: Row, claimed?: readonly Index[]): void {
    writes.add(
      [entry.index, row],
      entry,
      !entry.unique ? 'add' : claimed?.includes(entry.index) ? 'put' : 'insert',
      RowLock.update,
      entry.row,
    );
  }

  *#mark(writes: WriteSet<Claim>, inverted: InvertedIndex, rows: Batch): Task<void> {
    for (const mark of yield* marksFor(this.statement, inverted, rows))
      writes.add([inverted.index, mark.row], mark, 'add', RowLock.update, mark.row);
  }

  *#sendClaims(writes: WriteSet<Claim>): Task<void> {
    const [refused] = yield* writes.send(this.statement);
    if (refused) throw uniqueViolation(this.statement, this.table, must(refused[0][0]), refused[0][1]);
  }

  /** The new rows of the updates that change these columns. */
  #rekeyed(columns: readonly number[], changes: readonly RowChange[]): Row[] {
    const rows: Row[] = [];
    for (const { old, now } of changes) if (now && this.#differ(columns, old, now)) rows.push(now);
    return rows;
  }

  #differ(columns: readonly number[], old: Row, now: Row): boolean {
    return columns.some((number) => {
      const [a = null, b = null] = [old[number], now[number]];
      if (a === b || a === null || b === null) return a !== b;
      return orderOf(this.statement.catalog.type(columnAt(this.table, number).type)).compare(a, b) !== 0;
    });
  }
}
