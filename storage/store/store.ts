import type { MaybePromise } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { type StoreId, SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { type Clock, type Disk, sleep } from '../host.ts';
import { type Task, wait } from '../stream.ts';
import { writeFailure } from '../write-failure.ts';
import { Alterations } from './alterations.ts';
import { Base, type BaseState } from './base.ts';
import { Crossed, type Patience, USUAL_PATIENCE } from './lock-wait.ts';
import { Log, type LogBatch, type LogPosition } from './log.ts';
import { ReadSet } from './read-set.ts';
import type { RecentCommits } from './recent-commits.ts';
import { type LogRecord, locksOf, restoreWork, workOf } from './records.ts';
import { KEYS_PER_STEP, Settler } from './settler.ts';
import { compactTransaction, type Steps } from './spill/compaction.ts';
import { spillLimits } from './spill/limits.ts';
import { Overflow } from './spill/overflow.ts';
import { type LockRequest, TableLocks } from './table-locks.ts';
import { StoreTransaction } from './transaction.ts';
import type { Timestamp, TransactionId } from './tree.ts';
import { Trees } from './trees.ts';
import { applyWrites, type RefusedKey, type TreeWrite } from './write.ts';

export interface WriteRequest {
  readonly transaction: TransactionId;
  /** It has been here before, so if the store does not know it, its earlier work is lost. */
  readonly joined: boolean;
  readonly statement: number;
  /** A row that changed after this is refused as `changed`. */
  readonly snapshot: Timestamp;
  /** Taken first. */
  readonly lock?: LockRequest;
  readonly patience?: Patience;
  /** From now on, note what it reads at `snapshot`, which includes these tables. */
  readonly reads?: readonly Oid[];
  readonly writes: readonly TreeWrite[];
}

/** `stale`: the table's definition has changed since the caller read it. `busy`: its lock is taken. See `Crossed`. */
export type WriteResult = readonly RefusedKey[] | 'stale' | 'busy' | 'crossed';

const FINISH_DELAY_MS = 10;
const STAGED_BYTES_PER_SYNC = 4 * 2 ** 20;
/** The base's write-ahead file grows by about three times this between checkpoints. */
const SWEPT_BYTES_PER_CHECKPOINT = 48 * 2 ** 20;

const serializationFailure = (cause: string) =>
  new SqlError(SqlState.serializationFailure, `could not serialize access due to ${cause}`, {
    hint: 'The transaction might succeed if retried.',
  });

/** A commit that other stores prepared for, kept until each has logged it. */
export interface Decision {
  readonly timestamp: Timestamp;
  readonly participants: readonly StoreId[];
  readonly logged: LogPosition;
}

/** One node's copy of a store: a SQLite base, the delta over it, and the log that makes the delta durable. */
export class Store {
  readonly trees: Trees;
  readonly transactions = new Map<TransactionId, StoreTransaction>();
  readonly decisions = new Map<TransactionId, Decision>();
  /** Called in the same step that makes a commit visible. */
  onCommit: ((transaction: StoreTransaction) => void) | undefined;
  latestCommit: Timestamp;
  /** No table here has been altered, moved or split since. */
  latestAlteration: Timestamp;
  readonly log: Log<LogRecord>;
  /** With several copies: resolves once no failover can undo the records before `end`. */
  confirm: ((end: LogPosition) => Promise<void>) | undefined;
  /** Kept only in a cluster. */
  recentCommits: RecentCommits | undefined;
  /** Set while it takes no new transaction: it is a backup, or is about to become one. */
  refusal: SqlError | undefined;
  readonly settler: Settler;
  readonly tableLocks: TableLocks;
  readonly #altered = new Alterations();
  #checkpoint: Promise<void> | undefined;
  #checkpointedBytes = 0;
  #checkpointedSweep = 0;
  readonly #countedUpTo: Timestamp;
  #staging: { readonly bytes: number; readonly synced?: Promise<void> } = { bytes: 0 };
  #compaction: Steps | undefined;
  #lull: Promise<void> | undefined;

  constructor(
    readonly id: StoreId,
    private readonly disk: Disk,
    private readonly clock: Clock,
  ) {
    const folder = `stores/${id}`;
    const base = new Base(disk, `${folder}/base.sqlite`);
    this.trees = new Trees(base);
    this.settler = new Settler(this.trees, disk);
    this.tableLocks = new TableLocks(clock);
    this.#countedUpTo = base.recovered.timestamp;
    this.latestCommit = base.recovered.latestCommit;
    this.log = new Log(disk, clock, folder, base.recovered.replayFrom, (record, position) =>
      this.#replay(record, position),
    );
    this.latestAlteration = this.#altered.forgottenUpTo = this.latestCommit;
  }

  *write(request: WriteRequest): Task<WriteResult> {
    const { transaction: id, statement, snapshot, lock, reads, writes } = request;
    if (!request.joined && !this.transactions.has(id)) {
      if (this.refusal) throw this.refusal;
      this.transactions.set(id, new StoreTransaction(id));
    }
    const { trees, clock } = this;
    const transaction = this.active(id);
    transaction.patience = request.patience ?? USUAL_PATIENCE;
    if (reads) {
      const readSet = trees.readers.get(id) ?? new ReadSet(transaction, snapshot);
      trees.readers.set(id, readSet);
      for (const table of reads) readSet.tables.add(table);
    }
    if (lock) {
      const { table } = lock;
      const held =
        this.tableLocks.acquireAtOnce(transaction, statement, lock) ||
        (yield* this.tableLocks.acquire(transaction, statement, lock));
      if (!held) return 'busy';
      if (typeof table === 'number') {
        if (lock.asOf < this.#altered.of(table)) return 'stale';
        if (lock.alters && !transaction.altered.includes(table)) transaction.altered.push(table);
      }
    }
    try {
      const refused = yield* applyWrites(
        { trees, clock, transaction, statement, snapshot, table: lock?.table },
        writes,
      );
      if (transaction.keyCount >= spillLimits.largeKeys || transaction.bytes > spillLimits.transactionBytes)
        yield* this.#relieve(transaction, writes);
      return refused;
    } catch (error) {
      if (error instanceof Crossed) return 'crossed';
      throw (error as NodeJS.ErrnoException).syscall ? this.#fail(error) : error;
    }
  }

  active(id: TransactionId): StoreTransaction {
    if (this.trees.failure) throw this.trees.failure;
    const transaction = this.transactions.get(id);
    if (transaction?.state === 'active') return transaction;
    throw this.#lost();
  }

  /** Does nothing once a commit has begun: from then on the outcome is not the caller's to choose. */
  abort(id: TransactionId): void {
    const transaction = this.transactions.get(id);
    if (transaction?.state === 'active') this.#discard(transaction);
  }

  /** After a restart or a promotion: ends the transactions that had logged some writes, but no commit or prepare. */
  dropUnprepared(): void {
    for (const id of this.transactions.keys()) this.abort(id);
  }

  async prepare(id: TransactionId, decider: StoreId): Promise<void> {
    const transaction = this.#beginCommit(id);
    transaction.decider = decider;
    const logged = this.log.append({ kind: 'prepare', decider, locks: locksOf(transaction), ...workOf(transaction) });
    transaction.logged ??= logged;
    await this.#sync();
  }

  /** Commits in one step. `participants` have all prepared, and learn the outcome from `decisions`. */
  async commit(
    id: TransactionId,
    participants: readonly StoreId[],
    takeTimestamp: () => MaybePromise<Timestamp>,
  ): Promise<Timestamp> {
    // Pending comes before the timestamp, so any snapshot above that timestamp finds the writes marked.
    const transaction = this.#beginCommit(id);
    try {
      const taken = takeTimestamp();
      transaction.timestamp = taken instanceof Promise ? await taken : taken;
    } catch (error) {
      this.#discard(transaction);
      throw error;
    }
    const { timestamp, altered, versions, overflow } = transaction;
    if (versions.length + altered.length + participants.length > 0 || overflow) {
      const logged = this.log.append({ kind: 'commit', timestamp, participants, ...workOf(transaction) });
      transaction.logged ??= logged;
      await this.#sync();
      if (participants.length > 0) this.decisions.set(id, { timestamp, participants, logged });
    }
    this.#show(transaction);
    return timestamp;
  }

  /** Fails if anything that a SERIALIZABLE transaction read here changed before its commit timestamp. */
  validateReads(id: TransactionId, timestamp: Timestamp): void {
    const reads = this.trees.readers.get(id);
    if (!reads) throw this.#lost();
    this.trees.checkReadable(reads.snapshot);
    const altered = (table: Oid) =>
      this.#altered.of(table) > reads.snapshot ||
      [...this.transactions.values()].some(
        (other) => other.state === 'pending' && other.id !== id && other.altered.includes(table),
      );
    if ([...reads.tables].some(altered) || reads.isStale(this.trees.deltas, timestamp))
      throw serializationFailure('read/write dependencies among transactions');
  }

  /**
   * Ends a transaction that wrote nothing here, once it has a commit timestamp. Whoever gets its locks next will
   * wait for its pending writes elsewhere, so nothing need be logged.
   */
  leave(id: TransactionId): void {
    const transaction = this.active(id);
    this.#checkRivals(transaction);
    this.#discard(transaction);
    transaction.state = 'committed';
  }

  /** Ends a prepared transaction at once, and resolves when that is durable here. Repeating it is harmless. */
  async finish(id: TransactionId, timestamp: Timestamp | null): Promise<void> {
    if (this.transactions.get(id)?.decider !== undefined) {
      const record = { kind: 'finish', id, timestamp } as const;
      this.#replay(record, this.log.append(record));
    } else if (timestamp === null) this.abort(id);
    if (timestamp === null) return this.#sync();
    // No client waits for this, since the decision is durable. So it does not take a sync from those who do.
    const { end } = this.log;
    this.#lull ??= sleep(this.clock, FINISH_DELAY_MS).then(() => {
      this.#lull = undefined;
    });
    await this.#lull;
    return this.log.durable >= end ? this.confirm?.(end) : this.#sync();
  }

  /** As the decider: when a transaction committed, or null once it is certain that it never will. */
  async outcomeOf(id: TransactionId): Promise<Timestamp | null> {
    this.abort(id);
    for (let open = this.transactions.get(id); open; open = this.transactions.get(id)) await open.released();
    if (this.trees.failure) throw this.trees.failure;
    return this.decisions.get(id)?.timestamp ?? null;
  }

  /** As a backup: logs the primary's records, and applies them just as a restart would. */
  follow(batch: LogBatch): Promise<void> {
    if (this.trees.failure) throw this.trees.failure;
    try {
      this.log.appendBatch(batch, (record, position) => this.#replay(record, position));
    } catch (error) {
      throw this.#fail(error);
    }
    return this.#syncHere();
  }

  /** Closes it as a crash would, so that the base keeps nothing that the other copies may lack. */
  abandon(reason: SqlError): Promise<void> {
    this.#stop(reason);
    return this.close();
  }

  /** Moves about `limit` versions to the base, or merges as many in runs. True if there may be more to do at once. */
  settle(horizon: Timestamp, limit: number): boolean {
    const work = () => {
      for (let done = 0; done < limit; done += KEYS_PER_STEP)
        if (!this.settler.step(horizon) && !this.#compact()) return false;
      return true;
    };
    const more = this.changeBase(work) ?? false;
    if (more && this.settler.bytesSwept - this.#checkpointedSweep > SWEPT_BYTES_PER_CHECKPOINT) void this.checkpoint();
    return more;
  }

  /** Removes a tree that nothing can read any more, unless the delta still has work for it. */
  dropTree(name: string): void {
    if (this.trees.deltas.get(name)?.size) return;
    this.changeBase(() => {
      this.trees.deltas.delete(name);
      this.trees.base.drop(name);
    });
  }

  get bytesSinceCheckpoint(): number {
    return this.log.bytesAppended - this.#checkpointedBytes + this.settler.bytesSwept - this.#checkpointedSweep;
  }

  /** Makes the base durable, and then trims the log to what the base lacks. */
  checkpoint(): Promise<void> {
    this.#checkpoint ??= this.#runCheckpoint()
      .catch((error) => void this.#fail(error))
      .finally(() => {
        this.#checkpoint = undefined;
      });
    return this.#checkpoint;
  }

  async close(): Promise<void> {
    await this.#checkpoint;
    const state = this.trees.failure ? undefined : this.#baseState();
    this.trees.failure ??= new SqlError(SqlState.adminShutdown, `store ${this.id} is shutting down`);
    const logIsWhole = await this.log.close().then(
      () => true,
      () => false,
    );
    this.settler.close();
    for (const { overflow } of this.transactions.values()) overflow?.spill.close();
    this.trees.base.close(logIsWhole ? state : undefined);
  }

  async #runCheckpoint(): Promise<void> {
    if (this.trees.failure) return;
    const state = this.#baseState();
    this.#checkpointedBytes = this.log.bytesAppended;
    this.#checkpointedSweep = this.settler.bytesSwept;
    // The base must never point past the durable end of the log, nor hold what a failover could undo.
    await this.#sync();
    if (await this.trees.base.checkpoint(state)) this.log.trim(state.replayFrom);
  }

  #baseState(): BaseState {
    let replayFrom = Math.min(this.log.end, this.settler.oldestLogged);
    for (const { logged } of [...this.transactions.values(), ...this.decisions.values()]) {
      replayFrom = Math.min(replayFrom, logged ?? Infinity);
    }
    return { timestamp: this.trees.timestamp, replayFrom, latestCommit: this.latestCommit };
  }

  /** Runs `change` unless a checkpoint is under way. If it throws, the store has failed. */
  changeBase<T>(change: () => T): T | undefined {
    if (this.#checkpoint || this.trees.failure) return undefined;
    try {
      return change();
    } catch (error) {
      throw this.#fail(error);
    }
  }

  #replay(record: LogRecord, position: LogPosition): void {
    if (record.kind === 'finish') {
      const prepared = this.transactions.get(record.id);
      if (!prepared) return;
      if (record.timestamp === null) this.#discard(Object.assign(prepared, { logged: undefined }));
      else this.#show(Object.assign(prepared, { timestamp: record.timestamp }));
      return;
    }
    const transaction = this.transactions.get(record.id) ?? new StoreTransaction(record.id);
    this.transactions.set(record.id, transaction);
    transaction.logged ??= position;
    if (record.kind === 'stage') {
      this.#overflowOf(transaction).spill.add(this.trees.deltaFor(record.tree), record.blocks, record.locks);
      return;
    }
    transaction.state = 'pending';
    restoreWork(this.trees, transaction, record);
    if (record.kind === 'prepare') {
      transaction.decider = record.decider;
      for (const [table, mode] of record.locks.tables) this.tableLocks.restore(transaction, table, mode);
      for (const [tree, key, mode] of record.locks.rows)
        transaction.hold(this.trees.deltaFor(tree).entryFor(key), 0, mode);
      return;
    }
    const { timestamp, participants } = record;
    if (participants.length > 0) this.decisions.set(record.id, { timestamp, participants, logged: position });
    this.#show(Object.assign(transaction, { timestamp }));
  }

  #overflowOf(transaction: StoreTransaction): Overflow {
    transaction.overflow ??= new Overflow(transaction, this.disk, ({ name: tree }, blocks, locks) => {
      const logged = this.log.append({ kind: 'stage', id: transaction.id, tree, blocks, locks });
      transaction.logged ??= logged;
    });
    return transaction.overflow;
  }

  /** Keeps a large transaction within its memory, and no further ahead of the log's copies than one sync. */
  *#relieve(transaction: StoreTransaction, writes: readonly TreeWrite[]): Task<void> {
    // The catalog's commits are read from their versions, and are small beside the catalog itself.
    if (this.id === SYSTEM_STORE) return;
    this.disk.requireRoom?.();
    // Once the delta is empty, the rest of a load need not be looked for in it.
    const beginsLoad = !transaction.overflow && writes.some(({ keys }) => keys.length >= spillLimits.blockRecords);
    const overflow = this.#overflowOf(transaction);
    if (beginsLoad || transaction.bytes > spillLimits.transactionBytes) overflow.flush();
    if (this.log.bytesAppended - this.#staging.bytes < STAGED_BYTES_PER_SYNC) return;
    const earlier = this.#staging.synced;
    const synced = this.#sync();
    synced.catch(() => {});
    this.#staging = { bytes: this.log.bytesAppended, synced };
    yield* wait(earlier);
  }

  #compact(): boolean {
    for (const { overflow, state } of this.transactions.values())
      if (overflow && state === 'active') this.#compaction ??= compactTransaction(overflow.spill);
    if (!this.#compaction) return false;
    if (this.#compaction.next().done) this.#compaction = undefined;
    return true;
  }

  #checkRivals(transaction: StoreTransaction): void {
    if (!transaction.rivals || !transaction.losesToRival) return;
    this.#discard(transaction);
    throw serializationFailure('concurrent update');
  }

  #beginCommit(id: TransactionId): StoreTransaction {
    const transaction = this.active(id);
    this.#checkRivals(transaction);
    try {
      transaction.overflow?.flush();
    } catch (error) {
      throw this.#fail(error);
    }
    transaction.state = 'pending';
    return transaction;
  }

  #show(transaction: StoreTransaction): void {
    transaction.state = 'committed';
    this.latestCommit = Math.max(this.latestCommit, transaction.timestamp);
    for (const table of transaction.altered) {
      this.#altered.note(table, transaction.timestamp);
      this.latestAlteration = this.latestCommit;
    }
    this.#forget(transaction);
    this.recentCommits?.add(transaction.id, transaction.timestamp);
    this.onCommit?.(transaction);
    // The base was saved with the row counts of all commits up to its timestamp.
    if (transaction.timestamp <= this.#countedUpTo) transaction.forgetGrowth();
    try {
      this.settler.add(transaction);
    } catch (error) {
      this.#fail(error);
    }
    transaction.releaseLocks();
  }

  #discard(transaction: StoreTransaction): void {
    const { id, logged } = transaction;
    // Other copies, and a later replay, hold what it staged until they learn that it has ended.
    if (logged !== undefined && !this.trees.failure) {
      this.log.append({ kind: 'finish', id, timestamp: null });
      this.#sync().catch(() => {});
    }
    transaction.state = 'aborted';
    this.#forget(transaction);
    transaction.rollBackTo(0);
  }

  #forget(transaction: StoreTransaction): void {
    this.transactions.delete(transaction.id);
    if (this.trees.readers.size > 0) this.trees.readers.delete(transaction.id);
    transaction.rivals = undefined;
  }

  #lost(): SqlError {
    return new SqlError(SqlState.serializationFailure, `store ${this.id} has lost this transaction's earlier work`, {
      hint: 'The transaction might succeed if retried.',
    });
  }

  /** Resolves once all that is logged so far is durable on every in-sync copy. */
  #sync(): Promise<void> {
    if (!this.confirm) return this.#syncHere();
    const { end } = this.log;
    return this.#syncHere().then(() => this.confirm?.(end));
  }

  #syncHere(): Promise<void> {
    return this.log.sync().catch((error) => {
      throw this.#fail(error);
    });
  }

  /** After a failed write the files may not match memory, so the store serves nothing until it is reopened. */
  #fail(error: unknown): SqlError {
    const hint = 'Mend the disk and restart the node. No acknowledged commit is lost.';
    return this.#stop(writeFailure(error, `to store ${this.id}`, { hint }));
  }

  #stop(reason: SqlError): SqlError {
    this.trees.failure ??= reason;
    for (const transaction of this.transactions.values()) {
      transaction.doubt = this.trees.failure;
      transaction.wakeWaiters();
    }
    return this.trees.failure;
  }
}
