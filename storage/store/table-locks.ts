import type { Oid } from '../../catalog/schema/objects.ts';
import { SweptMap } from '../../catalog/swept-map.ts';
import type { Clock } from '../host.ts';
import type { Task } from '../stream.ts';
import { TableLock, tableLocksConflict } from './lock-modes.ts';
import { LockWait } from './lock-wait.ts';
import type { StoreTransaction } from './transaction.ts';
import { sessionOf, type Timestamp } from './tree.ts';

/** A catalog object's OID, or an advisory lock's key. */
export type LockName = Oid | string;

export interface LockRequest {
  readonly table: LockName;
  readonly mode: TableLock;
  /** When the caller read the definition. */
  readonly asOf: Timestamp;
  /** The caller will change the definition. */
  readonly alters?: boolean;
  readonly noWait?: boolean;
  /** The caller will not count on it before it has asked again without this. Until then others may be let past. */
  readonly isProvisional?: boolean;
}

/** A session's own advisory locks belong to a transaction apart, and do not hold up its other one. */
const isOwn = ({ owner, table }: TableHold, other: TableHold): boolean =>
  other.owner === owner || (typeof table === 'string' && sessionOf(other.owner.id) === sessionOf(owner.id));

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
  /** Granted for good. No two holds that conflict are ever both firm. */
  isFirm = false;
  /** Those that it has been let past, where their holds are not firm. */
  passed: Set<StoreTransaction> | undefined;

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

  grant(isFirm = true): void {
    if (!this.granted) this.owner.tableHolds.push(this);
    this.granted = true;
    this.isFirm = isFirm;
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

type Wanted = Omit<LockRequest, 'asOf'>;

function heldBy(owner: StoreTransaction, queue: Queue, mode: TableLock): TableHold | undefined {
  for (const hold of owner.tableHolds.length < queue.holds.length ? owner.tableHolds : queue.holds)
    if (hold.owner === owner && hold.queue === queue && hold.mode === mode && hold.granted) return hold;
  return undefined;
}

function inWayOf(hold: TableHold): TableHold[] {
  const blocking: TableHold[] = [];
  let [behind, holdsSome] = [hold.granted, false];
  for (const other of hold.queue.holds) {
    if (other === hold) behind = true;
    else if (isOwn(hold, other)) holdsSome = true;
    else if ((other.granted || !behind) && tableLocksConflict(other.mode, hold.mode)) blocking.push(other);
  }
  // A holder goes ahead of those who wait, since they may be waiting for it.
  return blocking.filter(({ isFirm, owner }) => isFirm || !(holdsSome || hold.passed?.has(owner)));
}

function waitFor(hold: TableHold, clock: Clock): LockWait {
  const ownersOf = (holds: readonly TableHold[]) => holds.map(({ owner }) => owner);
  const { owner, table: name, mode } = hold;
  return new LockWait(owner, clock, { name, mode }, () => ownersOf(inWayOf(hold)), {
    firmBlockers: () => ownersOf(inWayOf(hold).filter(({ isFirm }) => isFirm)),
    pass() {
      hold.passed = new Set([...(hold.passed ?? []), ...ownersOf(inWayOf(hold))]);
    },
  });
}

const FEW_QUEUES = 256;

/** Locks on whole tables, on other catalog objects and on advisory keys, granted in order of arrival. */
export class TableLocks {
  readonly #queues = new SweptMap<LockName, Queue>(FEW_QUEUES);

  constructor(private readonly clock: Clock) {}

  /** True if the owner now has the lock. False says nothing: `acquire` then looks closer. */
  acquireAtOnce(owner: StoreTransaction, statement: number, { table, mode, isProvisional }: Wanted): boolean {
    if (isProvisional) return false;
    const queue = this.#queueOf(table);
    const held = heldBy(owner, queue, mode);
    if (held) return held.isFirm;
    if (queue.strong > 0 || !isWeak(mode)) return false;
    new TableHold(queue, table, owner, statement, mode).grant();
    return true;
  }

  /** False if it is taken and the caller would not wait. */
  *acquire(owner: StoreTransaction, statement: number, { table, mode, noWait, isProvisional }: Wanted): Task<boolean> {
    const queue = this.#queueOf(table);
    const held = typeof table === 'number' ? heldBy(owner, queue, mode) : undefined;
    if (held?.isFirm) {
      if (held.statement !== statement || !isProvisional) return true;
      held.isFirm = false;
      owner.wakeWaiters();
    }
    const hold = held ?? new TableHold(queue, table, owner, statement, mode);
    try {
      const isFree = inWayOf(hold).length === 0 || (yield* waitFor(hold, this.clock).untilFree(noWait));
      if (isFree) hold.grant(!isProvisional);
      return isFree;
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
    const queued = this.#queues.get(table)?.holds;
    const held = queued?.findLast((hold) => hold.owner === owner && hold.mode === mode && hold.granted);
    if (held) {
      owner.tableHolds.splice(owner.tableHolds.indexOf(held), 1);
      held.release();
    }
    owner.wakeWaiters();
  }

  #queueOf(table: LockName): Queue {
    let queue = this.#queues.get(table);
    if (!queue) {
      // A table whose creation was rolled back is never dropped, and so leaves an empty queue.
      this.#queues.sweep((queues) => queues.filter(([, { holds }]) => holds.length === 0));
      queue = new Queue(() => this.#queues.delete(table));
      this.#queues.set(table, queue);
    }
    return queue;
  }
}
