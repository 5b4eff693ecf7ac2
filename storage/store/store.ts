import type { MaybePromise } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import type { StoreId } from '../../catalog/schema/placement.ts';
import type { Clock, Disk } from '../host.ts';
import type { Task } from '../stream.ts';
import { Base, type BaseState } from './base.ts';
import { TableLock } from './lock-modes.ts';
import { Log, type LogBatch, type LogPosition } from './log.ts';
import { changesOf, type LogRecord, restoreChanges } from './records.ts';
import { Settler } from './settler.ts';
import { TableLocks } from './table-locks.ts';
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
  /** Taken first. `asOf` is when the caller read the definition, and `alters` says that it will change it. */
  readonly lock?: Readonly<{ table: Oid; mode: TableLock; asOf: Timestamp; alters?: boolean }>;
  readonly writes: readonly TreeWrite[];
}

/** `stale` means that the table's definition has changed since the caller read it. Nothing was written. */
export type WriteResult = readonly RefusedKey[] | 'stale';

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
  readonly log: Log<LogRecord>;
  /** With several copies: resolves once no failover can undo the records before `end`. */
  confirm: ((end: LogPosition) => Promise<void>) | undefined;
  /** Set while it takes no new transaction: it is a backup, or is about to become one. */
  refusal: SqlError | undefined;
  readonly #settler: Settler;
  readonly #tableLocks = new TableLocks();
  readonly #alteredAt = new Map<Oid, Timestamp>();
  /** Which tables changed before the store opened is not kept, so all count as changed then. */
  readonly #openedAt: Timestamp;
  #checkpoint: Promise<void> | undefined;
  #checkpointedBytes = 0;

  constructor(
    readonly id: StoreId,
    disk: Disk,
    clock: Clock,
  ) {
    const folder = `stores/${id}`;
    const base = new Base(disk, `${folder}/base.sqlite`);
    this.trees = new Trees(base);
    this.#settler = new Settler(this.trees);
    this.latestCommit = base.recovered.latestCommit;
    this.log = new Log(disk, clock, folder, base.recovered.replayFrom, (record, position) =>
      this.#replay(record, position),
    );
    this.#openedAt = this.latestCommit;
  }

  *write({ transaction: id, joined, statement, snapshot, lock, writes }: WriteRequest): Task<WriteResult> {
    if (!joined && !this.transactions.has(id)) {
      if (this.refusal) throw this.refusal;
      this.transactions.set(id, new StoreTransaction(id));
    }
    const transaction = this.active(id);
    if (lock) {
      yield* this.#tableLocks.acquire(transaction, statement, lock.table, lock.mode);
      if (lock.asOf < (this.#alteredAt.get(lock.table) ?? this.#openedAt)) return 'stale';
      if (lock.alters && !transaction.altered.includes(lock.table)) transaction.altered.push(lock.table);
    }
    return yield* applyWrites(this.trees, { transaction, statement, snapshot }, writes);
  }

  active(id: TransactionId): StoreTransaction {
    if (this.trees.failure) throw this.trees.failure;
    const transaction = this.transactions.get(id);
    if (transaction?.state === 'active') return transaction;
    throw new SqlError(SqlState.serializationFailure, `store ${this.id} has lost this transaction's earlier work`, {
      hint: 'The transaction might succeed if retried.',
    });
  }

  /** Does nothing once a commit has begun: from then on the outcome is not the caller's to choose. */
  abort(id: TransactionId): void {
    const transaction = this.transactions.get(id);
    if (transaction?.state === 'active') this.#discard(transaction);
  }

  async prepare(id: TransactionId, decider: StoreId): Promise<void> {
    const transaction = this.active(id);
    transaction.state = 'pending';
    transaction.decider = decider;
    const { altered } = transaction;
    transaction.logged = this.log.append({ kind: 'prepare', id, decider, altered, changes: changesOf(transaction) });
    await this.#sync();
  }

  /** Commits in one step. `participants` have all prepared, and learn the outcome from `decisions`. */
  async commit(
    id: TransactionId,
    participants: readonly StoreId[],
    takeTimestamp: () => MaybePromise<Timestamp>,
  ): Promise<Timestamp> {
    const transaction = this.active(id);
    // Pending comes before the timestamp, so any snapshot above that timestamp finds the writes marked.
    transaction.state = 'pending';
    try {
      const taken = takeTimestamp();
      transaction.timestamp = taken instanceof Promise ? await taken : taken;
    } catch (error) {
      this.#discard(transaction);
      throw error;
    }
    const { timestamp, altered } = transaction;
    const changes = changesOf(transaction);
    if (changes.length + altered.length + participants.length > 0) {
      const logged = this.log.append({ kind: 'commit', id, timestamp, participants, altered, changes });
      transaction.logged = logged;
      await this.#sync();
      if (participants.length > 0) this.decisions.set(id, { timestamp, participants, logged });
    }
    this.#show(transaction);
    return timestamp;
  }

  /** Ends a prepared transaction at once, and resolves when that is durable here. Repeating it is harmless. */
  finish(id: TransactionId, timestamp: Timestamp | null): Promise<void> {
    if (this.transactions.get(id)?.decider !== undefined) {
      const record = { kind: 'finish', id, timestamp } as const;
      this.#replay(record, this.log.append(record));
    } else if (timestamp === null) this.abort(id);
    return this.#sync();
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

  /** Moves up to `limit` versions to the base. True if there may be more. */
  settle(horizon: Timestamp, limit: number): boolean {
    return this.changeBase(() => this.#settler.settle(horizon, limit) === limit) ?? false;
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
    return this.log.bytesAppended - this.#checkpointedBytes;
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
    this.trees.base.close(logIsWhole ? state : undefined);
  }

  async #runCheckpoint(): Promise<void> {
    if (this.trees.failure) return;
    const state = this.#baseState();
    this.#checkpointedBytes = this.log.bytesAppended;
    // The base must never point past the durable end of the log, nor hold what a failover could undo.
    await this.#sync();
    if (await this.trees.base.checkpoint(state)) this.log.trim(state.replayFrom);
  }

  #baseState(): BaseState {
    let replayFrom = Math.min(this.log.end, this.#settler.oldestLogged);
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
      if (record.timestamp === null) this.#discard(prepared);
      else this.#show(Object.assign(prepared, { timestamp: record.timestamp }));
      return;
    }
    const transaction = new StoreTransaction(record.id);
    Object.assign(transaction, { state: 'pending', logged: position, altered: record.altered });
    this.transactions.set(record.id, transaction);
    restoreChanges(
      this.trees,
      transaction,
      record.changes,
      record.kind === 'commit' && record.timestamp <= this.trees.timestamp,
    );
    if (record.kind === 'prepare') {
      transaction.decider = record.decider;
      for (const table of record.altered)
        this.#tableLocks.acquire(transaction, 0, table, TableLock.accessExclusive).next();
      return;
    }
    const { timestamp, participants } = record;
    if (participants.length > 0) this.decisions.set(record.id, { timestamp, participants, logged: position });
    this.#show(Object.assign(transaction, { timestamp }));
  }

  #show(transaction: StoreTransaction): void {
    transaction.state = 'committed';
    this.latestCommit = Math.max(this.latestCommit, transaction.timestamp);
    for (const table of transaction.altered) this.#alteredAt.set(table, transaction.timestamp);
    this.transactions.delete(transaction.id);
    this.onCommit?.(transaction);
    if (transaction.versions.length > 0) this.#settler.add(transaction);
    transaction.releaseLocks();
  }

  #discard(transaction: StoreTransaction): void {
    transaction.state = 'aborted';
    this.transactions.delete(transaction.id);
    transaction.rollBackTo(0);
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
    const { code, message } = error as { code?: string; message: string };
    const state = code === 'ENOSPC' || code === 'SQLITE_FULL' ? SqlState.diskFull : SqlState.ioError;
    const hint = 'Mend the disk and restart the node. No acknowledged commit is lost.';
    return this.#stop(new SqlError(state, `could not write to store ${this.id}: ${message}`, { hint }));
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
