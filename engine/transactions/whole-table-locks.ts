// A table's lock is kept at each of its stores, and a writer takes it only at those that it writes, in any order. So
// whoever needs it at all of them holds its parts provisionally while it waits for the rest. That keeps newcomers out,
// but the deadlock detector lets a transaction past if the wait is for that very one.
import type { Oid } from '../../catalog/schema/objects.ts';
import { type StoreId, SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import type { Patience } from '../../storage/store/lock-wait.ts';
import type { LockRequest } from '../../storage/store/table-locks.ts';
import { runTask, type Task, wait } from '../../storage/stream.ts';
import type { Transaction } from './transaction.ts';

export interface WholeLock extends Omit<LockRequest, 'table' | 'isProvisional'> {
  readonly statement: number;
  /** Each with its stores. A catalog object that has none is locked in the system store alone. */
  readonly tables: readonly (readonly [Oid, readonly StoreId[]])[];
  /** Asked before each wait. The session's by default. */
  readonly patience?: () => Patience;
}

/** A lock that is not provisional is taken only if it is free. */
function* takeAll(transaction: Transaction, whole: WholeLock, isProvisional: boolean): Task<boolean> {
  const { statement, tables, patience, ...lock } = whole;
  for (const [table, stores] of tables) {
    const request = { ...lock, table, isProvisional, noWait: !isProvisional };
    const take = (store: StoreId) => transaction.lock(store, statement, request, patience?.());
    // The system store goes first, so that of two such requests only one is at the others.
    if (!(yield* take(SYSTEM_STORE))) return false;
    const others = [...new Set(stores)].filter((store) => store !== SYSTEM_STORE);
    if (others.length === 0) continue;
    const taken = yield* wait(Promise.all(others.map(async (store) => runTask(take(store)))));
    if (taken.includes(false)) return false;
  }
  return true;
}

/** False if a lock is taken, and `noWait` is set. */
export function* lockWhole(transaction: Transaction, lock: WholeLock): Task<boolean> {
  while (!(yield* takeAll(transaction, lock, false))) {
    if (lock.noWait) return false;
    yield* takeAll(transaction, lock, true);
  }
  return true;
}
