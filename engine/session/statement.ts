import type { Env } from '../../catalog/env.ts';
import { type Notice, SqlState } from '../../catalog/errors.ts';
import { type Body, defineFunction, type FunctionOptions, type Values } from '../../catalog/functions/function.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import type { StoreId } from '../../catalog/schema/placement.ts';
import type { Settings } from '../../catalog/settings.ts';
import type { Datum, Row, SqlType, TypeId } from '../../catalog/types/type.ts';
import type { ReadView } from '../../storage/store/tree.ts';
import { type Batch, collect, type Task, wait } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import type { Snapshot } from '../cluster/snapshots.ts';
import type { Missing } from '../partial/missing.ts';
import type { Ast } from '../sql/ast.ts';
import { StaleCatalog } from '../transactions/stale-catalog.ts';
import type { Transaction } from '../transactions/transaction.ts';
import type { OneHop } from './one-hop.ts';
import type { QueryPlan } from './query-plan.ts';
import type { Session } from './session.ts';

/** One running statement, on the client's node. A query that a constraint or a function runs is a statement too. */
export class Statement implements Env {
  readonly node: Node;
  readonly database: Oid;
  readonly user: Oid;
  readonly transactionTime: number;
  readonly statementTime: number;
  readonly number: number;
  view: ReadView;
  /** Set while it runs a plan that writes. */
  plan: QueryPlan | undefined;
  /** What the client sent, if this is that. `latest` marks a constraint's own query. */
  origin: Ast | 'latest' | undefined;
  /** What a partial read takes for empty. */
  missing: Missing | undefined;
  /** Set if it can do with a snapshot that is merely recent. */
  hop: OneHop | undefined;
  /** How often it has gone on to another fragment as a whole. */
  forwards = 0;
  #atEnd: (() => Task<void>)[] | undefined;
  #onClose: (() => void)[] | undefined;

  /** Takes over the snapshot, and releases it in `close`. */
  constructor(
    readonly session: Session,
    readonly transaction: Transaction,
    public snapshot: Snapshot,
  ) {
    this.node = session.node;
    this.database = session.database;
    this.user = session.user;
    this.transactionTime = transaction.startTime;
    this.statementTime = session.statementTime;
    this.number = transaction.nextStatement();
    this.view = { snapshot: snapshot.timestamp, transaction: transaction.id, statement: this.number };
  }

  get catalog(): Catalog {
    return this.transaction.catalogOver(this.snapshot.catalog);
  }

  get temporarySchema(): Oid | undefined {
    return this.session.temporarySchema;
  }

  get settings(): Settings {
    return this.session.settings;
  }

  notice(message: string, more: Partial<Notice> = {}): void {
    this.session.notice({ severity: 'NOTICE', code: SqlState.successfulCompletion, message, ...more });
  }

  /** Trades a recent snapshot, at which nothing has been read, for a real one. */
  *renewSnapshot(): Task<void> {
    const recent = this.snapshot;
    this.snapshot = yield* wait(this.node.snapshots.take(true));
    this.view = { ...this.view, snapshot: this.snapshot.timestamp };
    recent.release();
    if (this.snapshot.catalog.definitions !== recent.catalog.definitions) throw new StaleCatalog();
  }

  /** Whether its next write, to another node's store, is the whole of its transaction. */
  mayCommitAt(store: StoreId): boolean {
    const { session, transaction, node } = this;
    if (!this.hop?.endsWithWrite || !session.endsAfterStatement || session.block !== 'implicit') return false;
    const hasOtherWork = transaction.stores.size > 0 || transaction.outside || session.applyOnCommit;
    return !hasOtherWork && !session.cursors?.byName.size && !node.stores.has(store);
  }

  /** Queues work for when all the statement's own rows have been written. */
  atEnd(work: () => Task<void>): void {
    this.#atEnd ??= [];
    this.#atEnd.push(work);
  }

  get hasWorkAtEnd(): boolean {
    return this.#atEnd !== undefined;
  }

  *finish(): Task<void> {
    for (const work of this.#atEnd ?? []) yield* work();
    this.#atEnd = undefined;
  }

  /** Runs SQL in this transaction, seeing its writes so far. `latest` also sees all commits, whatever the isolation level. */
  *query(sql: string, params: Row = [], types: readonly TypeId[] = [], sees?: 'latest'): Task<Batch> {
    const result = yield* this.session.runInner(sql, params, types, sees);
    try {
      return result.rows ? yield* collect(result.rows) : [];
    } finally {
      result.close?.();
    }
  }

  /** Runs `work` as a statement that sees all commits so far. DDL uses it to read a table once it holds the lock. */
  *withLatest<T>(work: (statement: Statement) => Task<T>): Task<T> {
    const statement = new Statement(this.session, this.transaction, yield* wait(this.node.snapshots.take()));
    try {
      const result = yield* work(statement);
      yield* statement.finish();
      return result;
    } finally {
      statement.close();
    }
  }

  /** Queues work for when the statement is over, whether or not it succeeded. */
  onClose(work: () => void): void {
    this.#onClose ??= [];
    this.#onClose.push(work);
  }

  close(): void {
    if (this.#onClose) for (const work of this.#onClose.splice(0)) work();
    this.snapshot.release();
  }
}

/** Defines a SQL function that needs the running statement and may wait. It is volatile unless `options` says otherwise. */
export function statementFn<const A extends readonly SqlType[], R extends Datum>(
  name: string,
  args: A,
  returns: SqlType<R>,
  body: (...args: [...Values<A>, Statement]) => Task<NoInfer<R> | null>,
  options?: FunctionOptions,
): void {
  const signature = { name, args: args.map(({ oid }) => oid), returns: returns.oid };
  const implement = () => body as unknown as Body;
  defineFunction({
    kind: 'function',
    ...signature,
    volatility: 'volatile',
    needsSession: true,
    waits: true,
    implement,
    ...options,
  });
}

export const snapshotFor = ({ node, transaction }: Session, sees?: 'latest', byImage = false) =>
  sees ? node.snapshots.take(byImage) : transaction.takeSnapshot(byImage);

export function* beginStatement(session: Session, sees?: 'latest'): Task<Statement> {
  return new Statement(session, session.transaction, yield* wait(snapshotFor(session, sees)));
}

export function checkWritable({ transaction }: Statement, what: string): void {
  transaction.checkWritable(what);
}
