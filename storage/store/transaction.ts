import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import type { StoreId } from '../../catalog/schema/placement.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { Delta, Entry, Hold, Version } from './delta.ts';
import type { RowLock } from './lock-modes.ts';
import { type LockWait, USUAL_PATIENCE } from './lock-wait.ts';
import type { LogPosition } from './log.ts';
import type { Overflow } from './spill/overflow.ts';
import type { TableHold } from './table-locks.ts';
import type { Timestamp, TransactionId, TreeSpec } from './tree.ts';

/** A transaction's part in one store. */
export class StoreTransaction {
  /** `pending` runs from the start of its commit until the outcome is durable and known here. */
  state: 'active' | 'pending' | 'committed' | 'aborted' = 'active';
  /** 0 until it has one, so that every reader takes it as possibly before its snapshot. */
  timestamp: Timestamp = 0;
  /** Those in memory. One key's are in the order made, which is the order to undo backwards. */
  versions: Version[] = [];
  /** False once `versions` may have a later statement's before an earlier one's. */
  versionsInOrder = true;
  holds: Hold[] = [];
  tableHolds: TableHold[] = [];
  /** The spec that it last wrote each tree with. */
  readonly specs = new Map<Delta, TreeSpec>();
  /** What it adds to each tree's row count, until the base has counted that. */
  growth: Map<Delta, number> | undefined;
  /** How many keys it has asked for, and about what it keeps in memory. */
  keyCount = 0;
  bytes = 0;
  /** Set once it is large. */
  overflow: Overflow | undefined;
  /** Tables whose definition it changes. Once it commits, writers that planned earlier are refused. */
  altered: Oid[] = [];
  /** Its first record, which the log keeps until the base has its writes. */
  logged: LogPosition | undefined;
  /** Once prepared: the store whose log decides its outcome. */
  decider: StoreId | undefined;
  /** Set while its outcome cannot be learnt. Waiting for it would not end, so waiters fail with this instead. */
  doubt: SqlError | undefined;
  patience = USUAL_PATIENCE;
  waiting: LockWait | undefined;
  /** When it first had to wait here, on the wall clock. */
  firstWaited: number | undefined;
  /** Those whose locks it passed over, or that passed over its own, under the optimistic policy. */
  rivals: Set<StoreTransaction> | undefined;
  /** Set while its committed versions are being taken out of memory. */
  leaving = false;
  #waiters: (() => void)[] | undefined;

  constructor(readonly id: TransactionId) {}

  /** Orders a key's versions. Open ones come after all commits. */
  get rank(): Timestamp {
    return this.state === 'committed' ? this.timestamp : Infinity;
  }

  /** Resolves when it next gives up a lock, or its state changes. */
  released(): Promise<void> {
    if (this.doubt) throw this.doubt;
    return new Promise((resolve) => this.onRelease(resolve));
  }

  onRelease(wake: () => void): void {
    this.#waiters ??= [];
    this.#waiters.push(wake);
  }

  wakeWaiters(): void {
    const waiters = this.#waiters;
    this.#waiters = undefined;
    if (waiters) for (const wake of waiters) wake();
  }

  addRival(other: StoreTransaction): void {
    for (const [one, two] of [
      [this, other],
      [other, this],
    ] as const) {
      one.rivals ??= new Set();
      one.rivals.add(two);
    }
  }

  /** Of two rivals only one commits: the first to try, unless the other holds its lock in earnest. */
  get losesToRival(): boolean {
    for (const { state, patience } of this.rivals ?? []) {
      if (
        state === 'active'
          ? patience.policy !== 'optimistic' && this.patience.policy === 'optimistic'
          : state !== 'aborted'
      )
        return true;
    }
    return false;
  }

  write(entry: Entry, statement: number, mode: RowLock, row: Row | null, growth: number, movedTo?: Row): void {
    entry.newest = { entry, owner: this, statement, mode, row, movedTo, growth, previous: entry.newest };
    this.grow(entry.delta, growth);
    this.versions.push(entry.newest);
  }

  grow(delta: Delta, rows: number): void {
    if (rows === 0) return;
    delta.growth += rows;
    this.growth ??= new Map();
    this.growth.set(delta, (this.growth.get(delta) ?? 0) + rows);
  }

  forgetGrowth(): void {
    for (const [delta, rows] of this.growth ?? []) delta.growth -= rows;
    this.growth = undefined;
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
    this.waiting?.interrupt(new SqlError(SqlState.queryCanceled, 'the statement was rolled back'));
    if (!this.versionsInOrder) {
      const undone = (version: Version) => Number(version.statement >= statement);
      this.versions.sort((a, b) => undone(a) - undone(b));
    }
    for (let version = takeLast(this.versions, statement); version; version = takeLast(this.versions, statement)) {
      version.entry.remove(version);
      this.grow(version.entry.delta, -version.growth);
    }
    this.overflow?.rollBackTo(statement);
    if (statement === 0) this.forgetGrowth();
    this.releaseLocks(statement);
  }

  releaseLocks(fromStatement = 0): void {
    const { holds, tableHolds } = this;
    for (let hold = takeLast(holds, fromStatement); hold; hold = takeLast(holds, fromStatement))
      hold.entry.release(hold);
    for (let hold = takeLast(tableHolds, fromStatement); hold; hold = takeLast(tableHolds, fromStatement))
      hold.release();
    this.wakeWaiters();
  }

  /** Takes its versions and row locks out of memory, once runs have them. */
  forgetRows(): void {
    for (const version of this.versions.reverse()) version.entry.remove(version);
    for (const hold of this.holds) hold.entry.release(hold);
    Object.assign(this, { versions: [], holds: [], bytes: 0, versionsInOrder: true });
  }
}

/** Removes the newest item, if it was made since a statement began. */
const takeLast = <T extends { readonly statement: number }>(items: T[], statement: number): T | undefined =>
  items.length > 0 && (items[items.length - 1] as T).statement >= statement ? items.pop() : undefined;
