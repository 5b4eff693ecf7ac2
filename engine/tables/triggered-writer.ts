import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { TriggerEvent } from '../../catalog/schema/definitions.ts';
import type { Index, Table } from '../../catalog/schema/objects.ts';
import { ROW_ID } from '../../catalog/schema/placement.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import { RowLock } from '../../storage/store/lock-modes.ts';
import type { Timestamp } from '../../storage/store/tree.ts';
import type { Refusal } from '../../storage/store/write.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import { applies, type Firing, fireAfter, fireBefore, type Transition, triggersFor } from '../routines/triggers.ts';
import type { Statement } from '../session/statement.ts';
import type { RowChange, StoringWriter, TableWriter } from './table-writer.ts';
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

/** Writes a table that has triggers. A BEFORE trigger sees the rows before its own, so then they go one at a time. */
export class TriggeredWriter implements StoringWriter {
  readonly #changed: Set<Value>;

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
    for (const group of this.#before('insert').length > 0 ? rows.map((row) => [row]) : [rows]) {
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
    for (const now of rows) yield* this.#after({ event: 'insert', now });
  }

  *change<C extends RowChange>(changes: readonly C[], snapshot?: Timestamp): Task<Map<C, Refusal>> {
    const refused = new Map<C, Refusal>();
    const event = changes[0]?.now ? 'update' : 'delete';
    const inTurn = this.#before(event).length > 0;
    for (const group of inTurn ? changes.map((change) => [change]) : [changes]) {
      const early = inTurn ? yield* this.#beforeChange(event, must(group[0]), snapshot) : undefined;
      const outcome = early ? new Map([[must(group[0]), early]]) : yield* this.plain.change(group, snapshot);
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
          yield* this.#after({ event, old, now: now ?? undefined });
        }
      }
    }
    return refused;
  }

  #before(event: TriggerEvent) {
    return triggersFor(this.statement, this.table, 'before', event, true, this.sets);
  }

  /** The row is locked first, so that triggers never run for a version that is out of date. */
  *#beforeChange(event: TriggerEvent, { old, now }: RowChange, snapshot?: Timestamp): Task<Refusal | undefined> {
    if (this.#changed.has(old[ROW_ID] ?? null)) return { kind: 'rewritten' } as Refusal;
    const locks = new WriteSet<null>(this.table);
    locks.add(null, this.plain.layout.addressOf(old), 'lock', now ? RowLock.noKeyUpdate : RowLock.update);
    const refusal = (yield* locks.send(this.statement, { snapshot }))[0]?.[1];
    if (refusal) return refusal;
    for (const { number, generated } of now ? this.table.columns : []) if (generated) (now as Value[])[number] = null;
    return (yield* fireBefore(this.statement, this.table, this.#before(event), { event, old, now: now ?? undefined }))
      ? undefined
      : SKIPPED;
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
