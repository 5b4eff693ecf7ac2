import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import type { StoreId } from '../../catalog/schema/placement.ts';
import type { Row } from '../../catalog/types/type.ts';
import { type Deferred, deferred } from '../host.ts';
import { type Task, wait } from '../stream.ts';
import type { Delta, Entry, Hold, Version } from './delta.ts';
import type { RowLock } from './lock-modes.ts';
import type { LogPosition } from './log.ts';
import type { TableHold } from './table-locks.ts';
import type { Timestamp, TransactionId, TreeSpec } from './tree.ts';

/** A transaction's part in one store. */
export class StoreTransaction {
  /** `pending` runs from the start of its commit until the outcome is durable and known here. */
  state: 'active' | 'pending' | 'committed' | 'aborted' = 'active';
  /** 0 until it has one, so that every reader takes it as possibly before its snapshot. */
  timestamp: Timestamp = 0;
  /** In the order made, which is the order to undo backwards. */
  versions: Version[] = [];
  holds: Hold[] = [];
  tableHolds: TableHold[] = [];
  /** The spec that it last wrote each tree with. */
  readonly specs = new Map<Delta, TreeSpec>();
  /** Tables whose definition it changes. Once it commits, writers that planned earlier are refused. */
  altered: Oid[] = [];
  /** Its first record, which the log keeps until the base has its writes. */
  logged: LogPosition | undefined;
  /** Once prepared: the store whose log decides its outcome. */
  decider: StoreId | undefined;
  /** Set while its outcome cannot be learnt. Waiting for it would not end, so waiters fail with this instead. */
  doubt: SqlError | undefined;
  /** Its edges in the wait-for graph. */
  waitingFor: readonly StoreTransaction[] = [];
  #released: Deferred<void> | undefined;
  #interrupt: ((error: SqlError) => void) | undefined;

  constructor(readonly id: TransactionId) {}

  /** Resolves when it next gives up a lock, or its state changes. */
  released(): Promise<void> {
    if (this.doubt) throw this.doubt;
    this.#released ??= deferred();
    return this.#released.promise;
  }

  wakeWaiters(): void {
    this.#released?.resolve();
    this.#released = undefined;
  }

  /** Waits until the first blocker releases something. The caller then looks again. */
  *waitFor(blockers: readonly [StoreTransaction, ...StoreTransaction[]]): Task<void> {
    const released = blockers[0].released();
    const woken = deferred();
    let interruption: SqlError | undefined;
    this.waitingFor = blockers;
    this.#interrupt = (error) => {
      interruption = error;
      woken.resolve();
    };
    released.then(woken.resolve);
    try {
      yield* wait(woken.promise);
    } finally {
      this.waitingFor = [];
      this.#interrupt = undefined;
    }
    if (interruption) throw interruption;
  }

  /** Fails the request that is waiting for a lock, if there is one. */
  interrupt(error: SqlError): void {
    this.#interrupt?.(error);
  }

  write(entry: Entry, statement: number, mode: RowLock, row: Row | null, growth: number, movedTo?: Row): void {
    entry.newest = { entry, owner: this, statement, mode, row, movedTo, growth, previous: entry.newest };
    entry.delta.growth += growth;
    this.versions.push(entry.newest);
  }

  hold(entry: Entry, statement: number, mode: RowLock): void {
    if (entry.holds?.some((hold) => hold.owner === this && hold.mode >= mode)) return;
    const hold = { entry, owner: this, statement, mode };
    entry.holds ??= [];
    entry.holds.push(hold);
    this.holds.push(hold);
  }

  /** Undoes the writes, and frees the locks, of `statement` and all later ones. */
  rollBackTo(statement: number): void {
    if (this.#interrupt) this.interrupt(new SqlError(SqlState.queryCanceled, 'the statement was rolled back'));
    for (const { entry, previous, growth } of takeFrom(this.versions, statement)) {
      entry.newest = previous;
      entry.delta.growth -= growth;
      entry.delta.removeIfEmpty(entry);
    }
    this.releaseLocks(statement);
  }

  releaseLocks(fromStatement = 0): void {
    for (const hold of takeFrom(this.holds, fromStatement)) {
      const { entry } = hold;
      const others = entry.holds?.filter((other) => other !== hold);
      entry.holds = others?.length ? others : undefined;
      entry.delta.removeIfEmpty(entry);
    }
    for (const hold of takeFrom(this.tableHolds, fromStatement)) hold.release();
    this.wakeWaiters();
  }
}

/** Removes the items made since a statement began, and gives them newest first. */
function takeFrom<T extends { readonly statement: number }>(items: T[], statement: number): T[] {
  return items.splice(items.findLastIndex((item) => item.statement < statement) + 1).reverse();
}
