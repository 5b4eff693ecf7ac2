import type { Oid } from '../../catalog/schema/objects.ts';
import type { Task } from '../stream.ts';
import { type TableLock, tableLocksConflict } from './lock-modes.ts';
import type { StoreTransaction } from './transaction.ts';

export interface TableHold {
  readonly table: Oid;
  readonly owner: StoreTransaction;
  readonly statement: number;
  readonly mode: TableLock;
  granted: boolean;
  release(): void;
}

/** Locks on whole tables, or on any other catalog object, granted in order of arrival. */
export class TableLocks {
  readonly #queues = new Map<Oid, Set<TableHold>>();

  *acquire(owner: StoreTransaction, statement: number, table: Oid, mode: TableLock): Task<void> {
    if (owner.tableHolds.some((hold) => hold.table === table && hold.mode === mode)) return;
    const queue = this.#queues.get(table) ?? new Set();
    this.#queues.set(table, queue);
    const release = () => {
      if (queue.delete(hold) && queue.size === 0) this.#queues.delete(table);
    };
    const hold: TableHold = { table, owner, statement, mode, granted: false, release };
    // A holder goes ahead of those who wait, since they may be waiting for it.
    let mayOvertake = owner.tableHolds.some((held) => held.table === table);
    const blocks = (other: TableHold) =>
      other.owner !== owner && (other.granted || !mayOvertake) && tableLocksConflict(other.mode, mode);
    queue.add(hold);
    try {
      for (const holdsSome = mayOvertake; ; mayOvertake = holdsSome) {
        const blockers: StoreTransaction[] = [];
        for (const other of queue) {
          if (other === hold) mayOvertake = true;
          else if (blocks(other)) blockers.push(other.owner);
        }
        const [first, ...rest] = blockers;
        if (!first) break;
        yield* owner.waitFor([first, ...rest]);
      }
      hold.granted = true;
      owner.tableHolds.push(hold);
    } finally {
      if (!hold.granted) {
        release();
        owner.wakeWaiters();
      }
    }
  }
}
