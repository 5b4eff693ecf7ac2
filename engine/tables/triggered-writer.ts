import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { TriggerEvent } from '../../catalog/schema/definitions.ts';
import type { Index, Table } from '../../catalog/schema/objects.ts';
import { ROW_ID } from '../../catalog/schema/placement.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import { RowLock } from '../../storage/store/lock-modes.ts';
import type { Timestamp } from '../../storage/store/tree.ts';
import type { Refusal } from '../../storage/store/write.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import {
  applies,
  type Firing,
  fireAfter,
  fireBefore,
  seesTables,
  type Transition,
  triggersFor,
} from '../routines/triggers.ts';
import type { Statement } from '../session/statement.ts';
import { type Admit, type RowChange, type StoringWriter, TableWriter, type Writer } from './table-writer.ts';
import { WriteSet } from './write-set.ts';

/** What a trigger's NULL does to a change. No caller tries such a row again. */
export const SKIPPED = { kind: 'missing' } as Refusal;

/** The ids of the rows that each statement has changed. */
const changedRows = new WeakMap<Statement, Set<Value>>();
const transitions = new WeakMap<Statement, Map<string, Transition>>();

export function transitionOf(statement: Statement, table: Table, event: TriggerEvent): Transition {
  const all = transitions.get(statement) ?? new Map<string, Transition>();
  const transition = all.get(`${table.oid} ${event}`) ?? { old: [], now: [] };
  transitions.set(statement, all.set(`${table.oid} ${event}`, transition));
  return transition;
}

export const hasTransitions = ({ triggers = [] }: Table): boolean =>
  triggers.some(({ oldTable, newTable }) => oldTable ?? newTable);

export function noteTransition(statement: Statement, table: Table, { event, old, now }: Firing): Transition {
  const transition = transitionOf(statement, table, event);
  if (old) transition.old.push(old);
  if (now) transition.now.push(now);
  return transition;
}

/** Writes a table that has triggers. If a BEFORE trigger could see the rows before its own, they go one at a time. */
export class TriggeredWriter implements StoringWriter {
  readonly #changed: Set<Value>;
  /** New rows that have passed the BEFORE UPDATE triggers ahead of their `change`. */
  readonly #passed = new WeakSet<Row>();

  constructor(
    private readonly statement: Statement,
    readonly plain: TableWriter,
    /** The columns that an UPDATE assigns. */
    private readonly sets: readonly number[],
  ) {
    this.#changed = changedRows.get(statement) ?? new Set();
    changedRows.set(statement, this.#changed);
  }

  get table(): Table {
    return this.plain.table;
  }

  get layout() {
    return this.plain.layout;
  }

  uniqueKeyOf(index: Index, row: Row) {
    return this.plain.uniqueKeyOf(index, row);
  }

  *insert(rows: readonly Value[][]): Task<Batch> {
    const kept: Row[] = [];
    for (const group of this.isInTurn('insert') ? rows.map((row) => [row]) : [rows]) {
      const prepared = yield* this.prepare(group);
      if (prepared.length > 0) yield* this.add(prepared);
      for (const row of prepared) kept.push(row);
    }
    return kept;
  }

  *prepare(rows: readonly Value[][]): Task<Batch> {
    const triggers = this.#before('insert');
    const kept: Value[][] = [];
    for (const now of rows)
      if (yield* fireBefore(this.statement, this.table, triggers, { event: 'insert', now })) kept.push(now);
    return kept.length > 0 ? yield* this.plain.prepare(kept) : kept;
  }

  *add(rows: Batch, claimed?: readonly Index[]): Task<void> {
    yield* this.plain.add(rows, claimed);
    if (!this.#hasAfter) return;
    for (const now of rows) yield* this.#after({ event: 'insert', now });
  }

  *change<C extends RowChange>(changes: readonly C[], snapshot?: Timestamp): Task<Map<C, Refusal>> {
    const refused = new Map<C, Refusal>();
    const event = changes[0]?.now ? 'update' : 'delete';
    const inTurn = this.isInTurn(event);
    for (const group of inTurn ? changes.map((change) => [change]) : [changes]) {
      const early = yield* this.#beforeChanges(event, group, snapshot);
      const rest = early.size > 0 ? group.filter((change) => !early.has(change)) : group;
      const outcome = new Map([...early, ...(rest.length > 0 ? yield* this.plain.change(rest, snapshot) : [])]);
      for (const change of group) {
        const { old, now } = change;
        const refusal = outcome.get(change);
        if (refusal?.kind === 'rewritten' && inTurn && !this.#changed.has(old[ROW_ID] ?? null)) {
          const message = `tuple to be ${event}d was already modified by an operation triggered by the current command`;
          throw new SqlError(SqlState.triggeredDataChangeViolation, message, {
            hint: 'Consider using an AFTER trigger.',
          });
        }
        if (refusal) refused.set(change, refusal);
        else {
          this.#changed.add(old[ROW_ID] ?? null);
          if (this.#hasAfter) yield* this.#after({ event, old, now: now ?? undefined });
        }
      }
    }
    return refused;
  }

  /** For a partition, where the triggers have their say before it is known whether a row stays. */
  *beforeUpdate<C extends RowChange>(changes: readonly C[], snapshot?: Timestamp): Task<Map<C, Refusal>> {
    const refused = yield* this.#beforeChanges('update', changes, snapshot);
    for (const { now } of changes) if (now) this.#passed.add(now);
    return refused;
  }

  #before(event: TriggerEvent) {
    return triggersFor(this.statement, this.table, 'before', event, true, this.sets);
  }

  isInTurn(event: TriggerEvent): boolean {
    return this.#before(event).some((trigger) => seesTables(this.statement, trigger));
  }

  get #hasAfter(): boolean {
    return this.table.triggers?.some(({ timing }) => timing === 'after') === true;
  }

  /** Rows are locked first, so that triggers never run for a version that is out of date. Gives those that go no further. */
  *#beforeChanges<C extends RowChange>(
    event: TriggerEvent,
    changes: readonly C[],
    snapshot?: Timestamp,
  ): Task<Map<C, Refusal>> {
    const { statement, table } = this;
    const triggers = this.#before(event);
    if (triggers.length === 0 || changes.every(({ now }) => now && this.#passed.has(now))) return new Map();
    const locks = new WriteSet<C>(table);
    for (const change of changes)
      locks.add(
        change,
        this.plain.layout.addressOf(change.old),
        'lock',
        change.now ? RowLock.noKeyUpdate : RowLock.update,
      );
    const refused = new Map(yield* locks.send(statement, { snapshot }));
    const generated = table.columns.filter((column) => column.generated);
    for (const change of changes) {
      if (refused.has(change)) continue;
      const now = (change.now ?? undefined) as Value[] | undefined;
      for (const { number } of generated) if (now) now[number] = null;
      if (!(yield* fireBefore(statement, table, triggers, { event, old: change.old, now })))
        refused.set(change, SKIPPED);
    }
    return refused;
  }

  *#after(happened: Firing): Task<void> {
    const { statement, table } = this;
    const firing = hasTransitions(table)
      ? { ...happened, transition: noteTransition(statement, table, happened) }
      : happened;
    for (const trigger of triggersFor(statement, table, 'after', firing.event, true, this.sets)) {
      if (!(yield* applies(statement, table, trigger, firing))) continue;
      statement.transaction.deferred.add(statement, trigger.constraint ?? trigger, table.oid, (current) =>
        fireAfter(current, table, trigger, firing),
      );
    }
  }
}

/** For a table that holds its own rows. */
export function leafWriter(statement: Statement, table: Table, sets: readonly number[], admit?: Admit): Writer {
  const plain = new TableWriter(statement, table, admit);
  return table.triggers?.length ? new TriggeredWriter(statement, plain, sets) : plain;
}
