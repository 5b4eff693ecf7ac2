import type { Oid } from '../../catalog/schema/objects.ts';
import type { Clock } from '../host.ts';
import type { Task } from '../stream.ts';
import { TableLock, tableLocksConflict } from './lock-modes.ts';
import { LockWait } from './lock-wait.ts';
import type { StoreTransaction } from './transaction.ts';
import { sessionOf } from './tree.ts';

/** A catalog object's OID, or an advisory lock's key. */
export type LockName = Oid | string;

/** A session's own advisory locks belong to a transaction apart, and do not hold up its other one. */
const isOwn = ({ owner, table }: TableHold, other: TableHold): boolean =>
  other.owner === owner || (typeof table === 'string' && sessionOf(other.owner.id) === sessionOf(owner.id));

const NOBODY: readonly StoreTransaction[] = [];

/** No two of these conflict, and they are all that reads and writes of rows take. */
const isWeak = (mode: TableLock): boolean => mode <= TableLock.rowExclusive;

/** One name's locks, held and awaited, in order of arrival. */
class Queue {
  readonly holds: TableHold[] = [];
  strong = 0;

  constructor(readonly forget: () => void) {}
}

export class TableHold {
  granted = false;

  constructor(
    readonly queue: Queue,
    readonly table: LockName,
    readonly owner: StoreTransaction,
    readonly statement: number,
    readonly mode: TableLock,
  ) {
    queue.holds.push(this);
    if (!isWeak(mode)) queue.strong++;
  }

  grant(): void {
    this.granted = true;
    this.owner.tableHolds.push(this);
  }

  release(): void {
    const { queue } = this;
    const { holds } = queue;
    const position = holds.indexOf(this);
    if (position < 0) return;
    for (let i = position + 1; i < holds.length; i++) holds[i - 1] = holds[i] as TableHold;
    holds.pop();
    if (isWeak(this.mode) && typeof this.table === 'number') return;
    if (!isWeak(this.mode)) queue.strong--;
    // A table's empty queue is kept for its next writer, until a strong lock such as a DROP's has been.
    if (holds.length === 0) queue.forget();
  }
}

function blockersOf(hold: TableHold): readonly StoreTransaction[] {
  let blocking: TableHold[] | undefined;
  let [behind, holdsSome] = [false, false];
  for (const other of hold.queue.holds) {
    if (other === hold) behind = true;
    else if (isOwn(hold, other)) holdsSome = true;
    else if ((other.granted || !behind) && tableLocksConflict(other.mode, hold.mode))
      blocking = [...(blocking ?? []), other];
  }
  // A holder goes ahead of those who wait, since they may be waiting for it.
  return blocking?.filter(({ granted }) => granted || !holdsSome).map(({ owner }) => owner) ?? NOBODY;
}

/** Locks on whole tables, on other catalog objects and on advisory keys, granted in order of arrival. */
export class TableLocks {
  readonly #queues = new Map<LockName, Queue>();

  constructor(private readonly clock: Clock) {}

  /** True if the owner now has the lock. False says nothing: `acquire` then looks closer. */
  acquireAtOnce(owner: StoreTransaction, statement: number, table: LockName, mode: TableLock): boolean {
    const queue = this.#queueOf(table);
    for (const hold of owner.tableHolds.length < queue.holds.length ? owner.tableHolds : queue.holds)
      if (hold.owner === owner && hold.queue === queue && hold.mode === mode && hold.granted) return true;
    if (queue.strong > 0 || !isWeak(mode)) return false;
    new TableHold(queue, table, owner, statement, mode).grant();
    return true;
  }

  /** False if it is taken and the caller would not wait. */
  *acquire(
    owner: StoreTransaction,
    statement: number,
    table: LockName,
    mode: TableLock,
    noWait = false,
  ): Task<boolean> {
    const hold = new TableHold(this.#queueOf(table), table, owner, statement, mode);
    const blockers = () => blockersOf(hold);
    try {
      if (
        blockers().length === 0 ||
        (yield* new LockWait(owner, this.clock, { name: table, mode }, blockers).untilFree(noWait))
      )
        hold.grant();
      return hold.granted;
    } finally {
      if (!hold.granted) {
        hold.release();
        owner.wakeWaiters();
      }
    }
  }

  /** For a prepared transaction, from the log. */
  restore(owner: StoreTransaction, table: LockName, mode: TableLock): void {
    new TableHold(this.#queueOf(table), table, owner, 0, mode).grant();
  }

  /** Frees one lock before its owner ends. */
  release(owner: StoreTransaction, table: LockName, mode: TableLock): void {
    const position = owner.tableHolds.findLastIndex((hold) => hold.table === table && hold.mode === mode);
    if (position >= 0) owner.tableHolds.splice(position, 1)[0]?.release();
    owner.wakeWaiters();
  }

  #queueOf(table: LockName): Queue {
    let queue = this.#queues.get(table);
    if (!queue) {
      queue = new Queue(() => this.#queues.delete(table));
      this.#queues.set(table, queue);
    }
    return queue;
  }
}
