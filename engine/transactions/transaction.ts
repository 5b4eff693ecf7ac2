import { andThen, type MaybePromise } from '../../catalog/env.ts';
import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { Catalog, CatalogChange } from '../../catalog/schema/catalog.ts';
import type { StoreId } from '../../catalog/schema/placement.ts';
import { defineSetting, type Settings } from '../../catalog/settings.ts';
import type { WriteRequest } from '../../storage/store/store.ts';
import type { TransactionId } from '../../storage/store/tree.ts';
import type { RefusedKey } from '../../storage/store/write.ts';
import { runTask } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import type { Snapshot } from '../cluster/snapshots.ts';
import { commitEverywhere } from './two-phase.ts';

export type Isolation = 'read committed' | 'repeatable read';

defineSetting({
  name: 'default_transaction_isolation',
  initial: 'read committed',
  description: 'The isolation level of each new transaction.',
  kind: 'enum',
  choices: ['repeatable read', 'read committed', 'read uncommitted'],
  planNeutral: true,
});
defineSetting({
  name: 'default_transaction_read_only',
  initial: 'off',
  description: 'Whether each new transaction is read-only.',
  kind: 'bool',
  planNeutral: true,
  reported: true,
});

const write = defineProcedure('store.write', (node, [store, request]: [StoreId, WriteRequest]) =>
  runTask(node.store(store).write(request)),
);

const rollBack = defineProcedure('store.rollBack', (node, [store, id, statement]: [StoreId, TransactionId, number]) => {
  if (statement === 0) node.store(store).abort(id);
  else node.store(store).active(id).rollBackTo(statement);
});

/** A definition changed after the statement read it. Under READ COMMITTED the statement starts again. */
export class StaleCatalog extends SqlError {
  constructor() {
    super(SqlState.serializationFailure, 'could not serialize access due to a concurrent change of definition');
  }
}

class TransactionIds {
  next = 1;
}

/** A transaction as the client's node sees it. Its writes and locks are in the stores that it has joined. */
export class Transaction {
  isolation: Isolation = 'read committed';
  readOnly = false;
  /** True once a statement has taken a snapshot, after which the isolation level is fixed. */
  hasRead = false;
  readonly id: TransactionId;
  readonly stores = new Set<StoreId>();
  /** In a cluster: the stores that have had one request from it, and no other since. */
  readonly #opening: Set<StoreId> | undefined;
  #statements = 0;
  #snapshot: Snapshot | undefined;
  #changes: { readonly statement: number; readonly change: CatalogChange }[] = [];
  #overlay: { readonly committed: Catalog; readonly result: Catalog } | undefined;
  /** Set if a store could not be rolled back to a savepoint, so that nothing may commit. */
  #broken: unknown;

  constructor(
    readonly node: Node,
    /** Microseconds since 2000-01-01 UTC. */
    readonly startTime: number,
  ) {
    this.#opening = node.lease && new Set();
    this.id = `${node.incarnation}:${node.service(TransactionIds).next++}`;
  }

  configure(settings: Settings): void {
    this.setIsolation(settings.text('default_transaction_isolation'));
    this.readOnly = settings.isOn('default_transaction_read_only');
  }

  setIsolation(level: string): void {
    if (level === 'serializable') throw unsupported('SERIALIZABLE');
    const isolation = level === 'repeatable read' ? level : 'read committed';
    if (this.hasRead && isolation !== this.isolation) {
      throw new SqlError(
        SqlState.activeSqlTransaction,
        'SET TRANSACTION ISOLATION LEVEL must be called before any query',
      );
    }
    this.isolation = isolation;
  }

  /** Writes carry their statement's number, and a statement sees those of lower numbers. Savepoints are numbers too. */
  nextStatement(): number {
    return ++this.#statements;
  }

  /** The snapshot for a new statement, which must release it. */
  takeSnapshot(): MaybePromise<Snapshot> {
    this.hasRead = true;
    if (this.isolation === 'read committed') return this.node.snapshots.take();
    if (this.#snapshot) return this.#snapshot.retain();
    return andThen(this.node.snapshots.take(), (snapshot) => {
      this.#snapshot = snapshot;
      return snapshot.retain();
    });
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

  /** Whether this transaction has changed the object's definition in `statement` or later. */
  changedSince(oid: number, statement: number): boolean {
    return this.#changes.some((made) => made.change[0] === oid && made.statement >= statement);
  }

  noteCatalogChange(change: CatalogChange): void {
    this.#changes.push({ statement: this.#statements, change });
    this.#overlay &&= { committed: this.#overlay.committed, result: this.#overlay.result.with([change]) };
  }

  write(store: StoreId, request: Omit<WriteRequest, 'transaction' | 'joined'>): MaybePromise<readonly RefusedKey[]> {
    const { statement, snapshot, lock, writes } = request;
    const joined = this.stores.has(store);
    this.stores.add(store);
    const whole = { transaction: this.id, joined, statement, snapshot, lock, writes };
    // Repeating a first request begins the transaction afresh, which would hide the loss of whatever came after it.
    if (joined) this.#opening?.delete(store);
    else this.#opening?.add(store);
    return andThen(
      this.node.callStore(store, write, [store, whole], this.#opening && (() => joined || !!this.#opening?.has(store))),
      (result) => {
        if (result === 'stale') throw new StaleCatalog();
        return result;
      },
    );
  }

  /** Undoes `statement` and all later ones. Calls to one node arrive in order, so nothing need wait for it. */
  rollBackTo(statement: number): void {
    this.#changes = this.#changes.filter((change) => change.statement < statement);
    this.#overlay = undefined;
    this.#opening?.clear();
    for (const store of this.stores) {
      const undo = async () => this.node.callStore(store, rollBack, [store, this.id, statement]);
      undo().catch((error) => {
        this.#broken ??= error;
      });
    }
  }

  /** A store that cannot be told drops the transaction by itself, when it loses this node's channel. */
  abort(): void {
    this.rollBackTo(0);
    this.#end();
  }

  commit(): MaybePromise<void> {
    if (this.#broken) {
      this.abort();
      throw this.#broken;
    }
    this.#end();
    return this.stores.size === 0 ? undefined : commitEverywhere(this.node, this.id, [...this.stores]);
  }

  #end(): void {
    this.#snapshot?.release();
    this.#snapshot = undefined;
  }
}
