import type { Oid } from '../../catalog/schema/objects.ts';
import type { Clock } from '../host.ts';
import type { Task } from '../stream.ts';
import { type TableLock, tableLocksConflict } from './lock-modes.ts';
import { LockWait } from './lock-wait.ts';
import type { StoreTransaction } from './transaction.ts';
import { sessionOf } from './tree.ts';

/** A catalog object's OID, or an advisory lock's key. */
export type LockName = Oid | string;

export interface TableHold {
  readonly table: LockName;
  readonly owner: StoreTransaction;
  readonly statement: number;
  readonly mode: TableLock;
  granted: boolean;
  release(): void;
}

/** A session's own advisory locks belong to a transaction apart, and do not hold up its other one. */
const isOwn = ({ owner, table }: TableHold, other: TableHold): boolean =>
  other.owner === owner || (typeof table === 'string' && sessionOf(other.owner.id) === sessionOf(owner.id));

const NOBODY: readonly StoreTransaction[] = [];

function blockersOf(hold: TableHold, queue: ReadonlySet<TableHold>): readonly StoreTransaction[] {
  let blocking: TableHold[] | undefined;
  let [behind, holdsSome] = [false, false];
  for (const other of queue) {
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
  readonly #queues = new Map<LockName, Set<TableHold>>();

  constructor(private readonly clock: Clock) {}

  /** False if it is taken and the caller would not wait. */
  *acquire(
    owner: StoreTransaction,
    statement: number,
    table: LockName,
    mode: TableLock,
    noWait = false,
  ): Task<boolean> {
    for (const hold of this.#queues.get(table) ?? [])
      if (hold.owner === owner && hold.mode === mode && hold.granted) return true;
    const hold = this.#enqueue(owner, statement, table, mode);
    const queue = this.#queues.get(table) as Set<TableHold>;
    try {
      hold.granted =
        blockersOf(hold, queue).length === 0 ||
        (yield* new LockWait(owner, this.clock, { name: table, mode }, () => blockersOf(hold, queue)).untilFree(
          noWait,
        ));
      if (hold.granted) owner.tableHolds.push(hold);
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
    owner.tableHolds.push(Object.assign(this.#enqueue(owner, 0, table, mode), { granted: true }));
  }

  /** Frees one lock before its owner ends. */
  release(owner: StoreTransaction, table: LockName, mode: TableLock): void {
    const position = owner.tableHolds.findLastIndex((hold) => hold.table === table && hold.mode === mode);
    if (position >= 0) owner.tableHolds.splice(position, 1)[0]?.release();
    owner.wakeWaiters();
  }

  #enqueue(owner: StoreTransaction, statement: number, table: LockName, mode: TableLock): TableHold {
    const queue = this.#queues.get(table) ?? new Set();
    this.#queues.set(table, queue);
    const release = () => {
      if (queue.delete(hold) && queue.size === 0) this.#queues.delete(table);
    };
    const hold: TableHold = { table, owner, statement, mode, granted: false, release };
    queue.add(hold);
    return hold;
  }
}
