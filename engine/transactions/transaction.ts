import { andThen, type MaybePromise } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog, CatalogChange } from '../../catalog/schema/catalog.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import type { StoreId } from '../../catalog/schema/placement.ts';
import type { Settings } from '../../catalog/settings.ts';
import type { Patience } from '../../storage/store/lock-wait.ts';
import type { WriteRequest, WriteResult } from '../../storage/store/store.ts';
import type { TransactionId } from '../../storage/store/tree.ts';
import { onlyLocks, type RefusedKey } from '../../storage/store/write.ts';
import { type Task, wait } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import type { Snapshot } from '../cluster/snapshots.ts';
import type { Control } from '../executor/control.ts';
import type { Edited } from '../executor/edit-site.ts';
import { DeferredWork } from './deferred.ts';
import { mixedWrites, type OutsideWrites } from './outside-writes.ts';
import { type Ending, type StoreRequest, sendWhole, write } from './requests.ts';
import { patienceOf } from './settings.ts';
import { StaleCatalog } from './stale-catalog.ts';
import { commitEverywhere } from './two-phase.ts';

export type Isolation = 'read committed' | 'repeatable read' | 'serializable';

/** What AND CHAIN carries over. */
export type Modes = Pick<Transaction, 'level' | 'readOnly' | 'deferrable'>;

const rollBack = defineProcedure('store.rollBack', (node, [store, id, statement]: [StoreId, TransactionId, number]) => {
  if (statement === 0) node.store(store).abort(id);
  else node.store(store).active(id).rollBackTo(statement);
});

type Request = Omit<StoreRequest, 'transaction' | 'joined'>;

class TransactionIds {
  next = 1;
}

/** A transaction as the client's node sees it. Its writes and locks are in the stores that it has joined. */
export class Transaction {
  /** The isolation level as it was asked for. */
  level: string;
  readOnly: boolean;
  deferrable: boolean;
  /** True once a statement has taken a snapshot, after which the isolation level is fixed. */
  hasRead = false;
  readonly id: TransactionId;
  readonly stores = new Set<StoreId>();
  /** In a cluster: the stores that have had one request from it, and no other since. */
  readonly #opening: Set<StoreId> | undefined;
  /** Resolves once the stores have done the latest rollback. */
  undoing: Promise<unknown> | undefined;
  /** The stores that it has done more in than lock and read, and those that note its reads. */
  #written: Set<StoreId> | undefined;
  #readers: Set<StoreId> | undefined;
  #tablesRead: Set<Oid> | undefined;
  #deferred: DeferredWork | undefined;
  /** Set once it has written to an attached source. */
  outside: OutsideWrites | undefined;
  #onEnd: (() => void)[] | undefined;
  #statements = 0;
  #snapshot: Snapshot | undefined;
  #hasEnded = false;
  #firstSent = Infinity;
  #changes: { readonly statement: number; readonly change: CatalogChange }[] = [];
  #overlay: { readonly committed: Catalog; readonly result: Catalog } | undefined;
  /** Set if a store could not be rolled back to a savepoint, so that nothing may commit. */
  #broken: unknown;

  constructor(
    readonly node: Node,
    /** Microseconds since 2000-01-01 UTC. */
    readonly startTime: number,
    /** Absent for a node's own work. */
    private readonly session?: { readonly id: number; readonly settings: Settings; readonly control: Control },
  ) {
    const defaults = session?.settings.changed;
    this.level = defaults?.default_transaction_isolation ?? 'read committed';
    this.readOnly = defaults?.default_transaction_read_only === 'on';
    this.deferrable = defaults?.default_transaction_deferrable === 'on';
    this.#opening = node.lease && new Set();
    this.id = `${node.incarnation}:${session?.id ?? 0}:${node.service(TransactionIds).next++}`;
  }

  get isolation(): Isolation {
    return this.level === 'read uncommitted' ? 'read committed' : (this.level as Isolation);
  }

  get hasWritten(): boolean {
    return this.#written !== undefined;
  }

  get deferred(): DeferredWork {
    this.#deferred ??= new DeferredWork();
    return this.#deferred;
  }

  get hasDeferredWork(): boolean {
    return this.#deferred?.isEmpty === false;
  }

  /** Under SERIALIZABLE: the tables whose stores note its reads. */
  get tablesRead(): Set<Oid> {
    this.#tablesRead ??= new Set();
    return this.#tablesRead;
  }

  checkWritable(what: string): void {
    if (this.readOnly)
      throw new SqlError(SqlState.readOnlySqlTransaction, `cannot execute ${what} in a read-only transaction`);
  }

  onEnd(work: () => void): void {
    this.#onEnd ??= [];
    this.#onEnd.push(work);
  }

  /** Takes over another transaction's snapshot as its own. */
  adopt(snapshot: Snapshot): void {
    this.hasRead = true;
    this.#snapshot = snapshot;
  }

  /** Writes carry their statement's number, and a statement sees those of lower numbers. Savepoints are numbers too. */
  nextStatement(): number {
    return ++this.#statements;
  }

  /** The snapshot for a new statement, which must release it. One that serves no other may route by image. */
  takeSnapshot(byImage = false): MaybePromise<Snapshot> {
    this.hasRead = true;
    if (this.isolation === 'read committed') return this.node.snapshots.take(byImage);
    if (this.#snapshot) return this.#snapshot.retain();
    return andThen(this.node.snapshots.take(), (snapshot) => {
      // The statement that asked may have been cancelled since.
      if (this.#hasEnded) return snapshot;
      if (this.#snapshot) snapshot.release();
      this.#snapshot ??= snapshot;
      return this.#snapshot.retain();
    });
  }

  takeRecentSnapshot(): Snapshot | undefined {
    this.hasRead = true;
    return this.node.snapshots.takeRecent();
  }

  /** A committed catalog with this transaction's own changes. */
  catalogOver(committed: Catalog): Catalog {
    if (this.#changes.length === 0) return committed;
    if (this.#overlay?.committed !== committed)
      this.#overlay = { committed, result: committed.with(this.catalogChanges) };
    return this.#overlay.result;
  }

  get catalogChanges(): CatalogChange[] {
    return this.#changes.map(({ change }) => change);
  }

  /** Whether it may have locks from before `statement`. */
  hadJoinedBefore(statement: number): boolean {
    return this.#firstSent < statement;
  }

  /** Whether this transaction has changed the object's definition in `statement` or later. */
  changedSince(oid: number, statement: number): boolean {
    return this.#changes.some((made) => made.change[0] === oid && made.statement >= statement);
  }

  noteCatalogChange(change: CatalogChange): void {
    this.#changes.push({ statement: this.#statements, change });
    this.#overlay &&= { committed: this.#overlay.committed, result: this.#overlay.result.with([change]) };
  }

  write(store: StoreId, request: Request): MaybePromise<readonly RefusedKey[]> {
    if (this.session) this.session.control.writes++;
    return andThen(this.#send(store, request) as MaybePromise<WriteResult>, (result) => {
      if (typeof result === 'string') throw new StaleCatalog(result === 'crossed' ? 'concurrent update' : undefined);
      return result;
    });
  }

  edit(store: StoreId, request: Request): MaybePromise<Edited> {
    if (this.session) this.session.control.writes++;
    return this.#send(store, request) as MaybePromise<Edited>;
  }

  /** For its only write. It goes under an id of its own, so that this transaction is untouched if it is declined. */
  *commitWith(store: StoreId, request: Request, control: Control): Task<Ending> {
    const transaction = `${this.id}.${this.nextStatement()}`;
    const patience = this.session && patienceOf(this.session.settings);
    control.writes++;
    control.shielded = true;
    try {
      return yield* wait(sendWhole(this.node, store, { ...request, transaction, joined: false, patience }));
    } finally {
      control.shielded = false;
    }
  }

  /** Takes a table's lock, or an advisory one. False if it is taken, and `noWait` is set. */
  *lock(store: StoreId, statement: number, lock: WriteRequest['lock'], patience?: Patience): Task<boolean> {
    const result = yield* wait(this.#send(store, { statement, snapshot: Infinity, lock, patience, writes: [] }));
    if (result === 'stale') throw new StaleCatalog();
    return result !== 'busy';
  }

  /** Undoes `statement` and all later ones. Calls to one node arrive in order, so nothing need wait for it. */
  rollBackTo(statement: number): void {
    // A new overlay is a new catalog, for which every plan must be made again.
    if ((this.#changes.at(-1)?.statement ?? -1) >= statement) {
      this.#changes = this.#changes.filter((change) => change.statement < statement);
      this.#overlay = undefined;
    }
    if (statement <= this.#firstSent) this.#firstSent = Infinity;
    this.#opening?.clear();
    this.#deferred?.rollBackTo(statement);
    if (statement === 0) this.outside?.release();
    else this.outside?.rollBackTo(statement);
    const undo = async (store: StoreId) => this.node.callStore(store, rollBack, [store, this.id, statement]);
    const fail = (error: unknown) => {
      this.#broken ??= error;
    };
    if (this.stores.size > 0) this.undoing = Promise.all([...this.stores].map((store) => undo(store).catch(fail)));
  }

  /** A store that cannot be told drops the transaction by itself, when it loses this node's channel. */
  abort(): void {
    this.rollBackTo(0);
    this.#end();
  }

  commit(): MaybePromise<unknown> {
    if (this.#broken) {
      this.abort();
      throw this.#broken;
    }
    if (this.outside) return this.outside.commit().finally(() => this.abort());
    if (this.stores.size === 0) return this.#end();
    const written = this.#written;
    if (!written) {
      this.abort();
      return this.undoing;
    }
    // A SERIALIZABLE one is checked against all that came after its snapshot, so the stores must still have that.
    if (!this.#readers) this.#end();
    const bystanders = written.size === this.stores.size ? [] : [...this.stores].filter((store) => !written.has(store));
    const commit = commitEverywhere(this.node, this.id, [...written], bystanders, [...(this.#readers ?? [])]);
    return this.#readers ? commit.finally(() => this.#end()) : commit;
  }

  #send(store: StoreId, request: Request): MaybePromise<WriteResult | Edited> {
    const { statement, snapshot, lock, reads, writes, imageOf, edit } = request;
    const changes = lock?.alters || edit || !writes.every(onlyLocks);
    if (this.outside && changes) throw mixedWrites();
    const joined = this.stores.has(store);
    this.stores.add(store);
    if (statement < this.#firstSent) this.#firstSent = statement;
    if (changes) this.#written = (this.#written ?? new Set<StoreId>()).add(store);
    if (reads) this.#readers = (this.#readers ?? new Set<StoreId>()).add(store);
    const patience = request.patience ?? (this.session && patienceOf(this.session.settings));
    const whole = { transaction: this.id, joined, statement, snapshot, lock, patience, reads, writes, imageOf, edit };
    // Repeating a first request begins the transaction afresh, which would hide the loss of whatever came after it.
    if (joined) this.#opening?.delete(store);
    else this.#opening?.add(store);
    return this.node.callStore(
      store,
      write,
      [store, whole],
      this.#opening && (() => joined || !!this.#opening?.has(store)),
    );
  }

  #end(): void {
    this.#hasEnded = true;
    this.#snapshot?.release();
    this.#snapshot = undefined;
    if (this.#onEnd) for (const work of this.#onEnd.splice(0)) work();
  }
}
