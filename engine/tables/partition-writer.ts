import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { groupBy } from '../../catalog/group-by.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { Timestamp } from '../../storage/store/tree.ts';
import type { Refusal } from '../../storage/store/write.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { columnsIn, leavesFor, rowIn, sameLayout } from './partition-routing.ts';
import type { Admit, RowChange, Writer } from './table-writer.ts';
import { hasTransitions, leafWriter, noteTransition, TriggeredWriter } from './triggered-writer.ts';

/** Writes a partitioned table, by giving each row to the writer of its partition. */
export class PartitionWriter implements Writer {
  readonly #writers = new Map<Table, Writer>();
  /** For each row that is prepared and not yet added: its partition, and the row as that stores it. */
  readonly #prepared = new WeakMap<Row, readonly [Table, Row]>();
  /** Set while an update's rows are inserted into their new partitions. */
  #isMoving = false;

  constructor(
    private readonly statement: Statement,
    readonly table: Table,
    private readonly sets: readonly number[],
    private readonly admit?: Admit,
  ) {}

  writerOf(leaf: Table): Writer {
    const { admit } = this;
    const numbers = columnsIn(this.table, leaf);
    const writer =
      this.#writers.get(leaf) ??
      leafWriter(
        this.statement,
        leaf,
        this.sets.map((number) => numbers[number] ?? -1),
        admit &&
          ((action, rows) =>
            admit(
              this.#isMoving ? 'update' : action,
              rows.map((row) => rowIn(leaf, this.table, row)),
            )),
      );
    this.#writers.set(leaf, writer);
    return writer;
  }

  /** The positions of the rows that go to each partition. */
  *route(rows: Batch): Task<Map<Table, number[]>> {
    const leaves = yield* leavesFor(this.statement, this.table, rows);
    if (leaves.includes(undefined)) {
      const message = `no partition of relation "${this.table.name}" found for row`;
      throw new SqlError(SqlState.checkViolation, message, { table: this.table.name });
    }
    return groupBy(rows.keys(), (i) => must(leaves[i]));
  }

  *insert(rows: readonly Value[][]): Task<Batch> {
    const routes = [...(yield* this.route(rows))];
    if (
      !hasTransitions(this.table) &&
      routes.every(([leaf]) => !leaf.triggers?.length && sameLayout(this.table, leaf))
    ) {
      for (const [leaf, positions] of routes) yield* this.writerOf(leaf).insert(positions.map((i) => must(rows[i])));
      return rows;
    }
    const kept = yield* this.prepare(rows);
    yield* this.add(kept);
    return kept;
  }

  *prepare(rows: readonly Value[][]): Task<Batch> {
    for (const [leaf, positions] of yield* this.route(rows)) {
      const given = new Map(positions.map((i) => [rowIn(this.table, leaf, must(rows[i])), must(rows[i])]));
      for (const stored of yield* this.writerOf(leaf).prepare([...given.keys()])) {
        const row = must(given.get(stored as Value[]));
        this.#copyBack(leaf, stored, row);
        this.#prepared.set(row, [leaf, stored]);
      }
    }
    return rows.filter((row) => this.#prepared.has(row));
  }

  *add(rows: Batch): Task<void> {
    yield* this.#addPrepared(rows);
    if (hasTransitions(this.table))
      for (const now of rows) noteTransition(this.statement, this.table, { event: 'insert', now });
  }

  /** A row whose partition changes is deleted from the one and inserted into the other. */
  *change<C extends RowChange>(changes: readonly C[], snapshot?: Timestamp): Task<Map<C, Refusal>> {
    const { statement, table } = this;
    const refused = new Map<C, Refusal>();
    const moved: Value[][] = [];
    for (const [leaf, positions] of yield* this.route(changes.map(({ old }) => old))) {
      const writer = this.writerOf(leaf);
      const own = positions.map((i) => must(changes[i]));
      const inTurn = writer instanceof TriggeredWriter && writer.isInTurn('update');
      for (const group of inTurn ? own.map((change) => [change]) : [own]) {
        for (const [change, outcome] of yield* this.#changeIn(leaf, group, snapshot)) {
          if (outcome === 'moves') moved.push(change.now as Value[]);
          else
            refused.set(
              change,
              outcome.kind === 'changed' && outcome.row
                ? { ...outcome, row: rowIn(leaf, table, outcome.row) }
                : outcome,
            );
        }
      }
    }
    this.#isMoving = true;
    if (moved.length > 0) yield* this.#addPrepared(yield* this.prepare(moved));
    this.#isMoving = false;
    for (const { old, now } of hasTransitions(table) ? changes.filter((change) => !refused.has(change)) : [])
      noteTransition(statement, table, { event: now ? 'update' : 'delete', old, now: now ?? undefined });
    return refused;
  }

  /** Gives the changes that were refused, and those whose rows have left `leaf` and have yet to arrive in another. */
  *#changeIn<C extends RowChange>(
    leaf: Table,
    changes: readonly C[],
    snapshot?: Timestamp,
  ): Task<Map<C, Refusal | 'moves'>> {
    const { table } = this;
    const writer = this.writerOf(leaf);
    const outcomes = new Map<C, Refusal | 'moves'>();
    const all = changes.map((change) => ({
      change,
      old: rowIn(table, leaf, change.old),
      now: change.now && rowIn(table, leaf, change.now),
    }));
    const copyBack = ({ change, now }: (typeof all)[number]) => now && this.#copyBack(leaf, now, change.now as Value[]);
    if (writer instanceof TriggeredWriter) {
      for (const [{ change }, refusal] of yield* writer.beforeUpdate(
        all.filter(({ now }) => now),
        snapshot,
      ))
        outcomes.set(change, refusal);
      all.forEach(copyBack);
    }
    const pending = all.filter(({ change }) => !outcomes.has(change));
    const arrivals = yield* leavesFor(
      this.statement,
      table,
      pending.map(({ change }) => change.now ?? change.old),
    );
    const routed = pending.map((item, i) =>
      item.now && arrivals[i] !== leaf
        ? { ...item, now: null, leaves: true, movesTo: item.now }
        : { ...item, leaves: false },
    );
    for (const alike of groupBy(routed, ({ now }) => now === null).values()) {
      const refused = yield* writer.change(alike, snapshot);
      for (const item of alike) {
        const outcome = refused.get(item) ?? (item.leaves ? 'moves' : undefined);
        if (outcome) outcomes.set(item.change, outcome);
        else copyBack(item);
      }
    }
    return outcomes;
  }

  *#addPrepared(rows: Batch): Task<void> {
    const prepared = rows.map((row) => must(this.#prepared.get(row)));
    for (const [leaf, own] of groupBy(prepared, ([leaf]) => leaf))
      yield* this.writerOf(leaf).add(own.map(([, row]) => row));
  }

  /** Triggers and generated columns change the partition's row, and RETURNING reads the parent's. */
  #copyBack(leaf: Table, stored: Row, row: Value[]): void {
    if (stored !== row) Object.assign(row, rowIn(leaf, this.table, stored));
  }
}
