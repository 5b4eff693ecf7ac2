import type { Env } from '../../catalog/env.ts';
import { type Notice, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import type { Settings } from '../../catalog/settings.ts';
import type { Row, TypeId } from '../../catalog/types/type.ts';
import type { Cancel } from '../../storage/host.ts';
import { type Task, wait } from '../../storage/stream.ts';
import type { Guard } from '../access/changes.ts';
import { type Deadline, statementTimeout } from '../algebra/deadline.ts';
import type { Node } from '../cluster/node.ts';
import { Control } from '../executor/control.ts';
import type { Label } from '../partial/label.ts';
import type { PartialRead } from '../partial/read.ts';
import { as } from '../sql/ast.ts';
import { Transaction } from '../transactions/transaction.ts';
import type { Client } from './client.ts';
import type { Cursors } from './cursors.ts';
import { execute } from './execute.ts';
import { CURRENT_ROLE } from './identity.ts';
import { NamedStatements } from './named-statements.ts';
import { PlanCache } from './plan-cache.ts';
import type { Executable } from './prepared.ts';
import type { Result } from './result.ts';
import { Sessions } from './sessions.ts';
import type { Statement } from './statement.ts';
import { beginStatement } from './statement.ts';

const EPOCH_MS = Date.UTC(2000, 0, 1);
const SEVERITIES = ['debug', 'log', 'notice', 'warning', 'error'];

/** Runs once its transaction has committed. What it returns runs after all such work, once however many return it. */
export type AfterCommit = () => ((session: Session) => void) | undefined;

/** The newest first, so that a savepoint can share all the earlier ones. */
interface Pending {
  readonly work: AfterCommit;
  readonly earlier: Pending | undefined;
}

/** What a rollback restores. */
export interface SessionState {
  readonly settings: Settings;
  /** The same without SET LOCAL, which is what a commit leaves. */
  readonly lasting: Settings;
  readonly pending?: Pending;
}

export interface Savepoint {
  readonly name: string;
  readonly statement: number;
  readonly state: SessionState;
  readonly readOnly: boolean;
}

/** One client's state, whatever protocol it speaks. Outside itself, it is also the `Env` for reading and printing values. */
export class Session implements Env {
  readonly id: number;
  readonly control: Control;
  /** `implicit` is the transaction of one message, which ends with it. `failed` accepts only a rollback. */
  block: 'implicit' | 'explicit' | 'failed' = 'implicit';
  /** Set while a simple query of several statements runs, since those share a transaction. */
  inBatch = false;
  /** Set while a statement runs after which an implicit transaction is sure to commit. */
  endsAfterStatement = false;
  state: SessionState;
  savepoints: Savepoint[] = [];
  statementTime = 0;
  temporarySchema: Oid | undefined;
  /** Set with it, for the ON COMMIT clauses of temporary tables. */
  applyOnCommit: ((session: Session) => Task<void>) | undefined;
  /** Called as each transaction ends, so that its open results can be closed. */
  onTransactionEnd: (() => void) | undefined;
  /** Absent in a session that has no client on the wire. */
  client: Client | undefined;
  /** While a SECURITY DEFINER routine or a constraint's query runs: the role whose rights apply. */
  definer: Oid | undefined;
  guard: Guard | undefined;
  /** The text of the running or last statement. */
  query = '';
  readonly startTime: number;
  readonly statements = new NamedStatements();
  /** Absent until the first is declared. */
  cursors: Cursors | undefined;
  #whenClosed: (() => void)[] | undefined;
  /** The latest transaction that failed or was rolled back. */
  aborted: Transaction | undefined;
  /** Of the last read, if that was partial. */
  lastLabel: Label | undefined;
  /** Set while a read that may be partial runs a user's function. */
  enclosingRead: PartialRead | undefined;
  #transaction: Transaction | undefined;
  #timeout: (Deadline & { readonly cancel: Cancel }) | undefined;
  #stateAtStart: SessionState;

  constructor(
    readonly node: Node,
    readonly database: Oid,
    /** The role that logged in. */
    readonly login: Oid,
    /** What RESET returns to. */
    public initialSettings: Settings,
    private readonly onNotice: (notice: Notice) => void = () => {},
  ) {
    this.control = new Control(node.host.clock);
    this.state = this.#stateAtStart = { settings: initialSettings, lasting: initialSettings };
    this.startClock();
    this.startTime = this.statementTime;
    this.id = node.service(Sessions).nextId();
    node.service(Sessions).set(this.id, this);
  }

  get user(): Oid {
    const chosen = this.state.settings.changed[CURRENT_ROLE];
    return this.definer ?? (chosen === undefined ? this.login : Number(chosen));
  }

  /** Gives the next statement the whole of `statement_timeout`. */
  startTimeout(): void {
    this.stopTimeout();
    const limit = Number(this.settings.changed.statement_timeout ?? 0);
    if (limit === 0) return;
    const { clock } = this.node.host;
    const cancel = clock.after(limit, () => this.control.stop(statementTimeout()));
    this.#timeout = { clock, atMs: clock.monotonicMs() + limit, cancel };
  }

  stopTimeout(): void {
    this.#timeout?.cancel();
    this.#timeout = undefined;
  }

  get deadline(): Deadline | undefined {
    return this.#timeout;
  }

  /** Even a plan that reads nothing doubtful must then look to the label. */
  get isWary(): boolean {
    return this.lastLabel !== undefined || this.enclosingRead !== undefined;
  }

  get settings(): Settings {
    return this.state.settings;
  }

  get catalog(): Catalog {
    const committed = this.node.snapshots.catalog;
    return this.#transaction?.catalogOver(committed) ?? committed;
  }

  get transactionTime(): number {
    return this.#transaction?.startTime ?? this.statementTime;
  }

  /** Begins one if none is open. */
  get transaction(): Transaction {
    this.#transaction ??= new Transaction(this.node, this.statementTime, this);
    return this.#transaction;
  }

  notice(notice: Notice): void {
    const rank = (level: string) => SEVERITIES.indexOf(level.toLowerCase().replace(/\d/, ''));
    if (notice.severity === 'INFO' || rank(notice.severity) >= rank(this.settings.text('client_min_messages')))
      this.onNotice(notice);
  }

  changeSettings(change: (settings: Settings) => Settings, local: boolean): void {
    const { settings, lasting } = this.state;
    this.state = { ...this.state, settings: change(settings), lasting: local ? lasting : change(lasting) };
  }

  afterCommit(work: AfterCommit): void {
    this.state = { ...this.state, pending: { work, earlier: this.state.pending } };
  }

  whenClosed(work: () => void): void {
    this.#whenClosed ??= [];
    this.#whenClosed.push(work);
  }

  /** Marks the arrival of a client's request. */
  startClock(): void {
    this.statementTime = Math.round((this.node.host.clock.wallMs() - EPOCH_MS) * 1000);
  }

  checkNotFailed({ ast }: Executable): void {
    if (this.block !== 'failed' || !ast || /COMMIT$|ROLLBACK(_TO)?$/.test(as(ast, 'TransactionStmt')?.kind ?? ''))
      return;
    throw new SqlError(
      SqlState.inFailedSqlTransaction,
      'current transaction is aborted, commands ignored until end of transaction block',
    );
  }

  /** If it throws, or its rows do, the caller must call `fail`. */
  run(executable: Executable, params: Row): Task<Result> {
    this.checkNotFailed(executable);
    return execute(this, executable, params, 'client');
  }

  /** For `Statement.query`. */
  runInner(sql: string, params: Row, types: readonly TypeId[], sees?: 'latest'): Task<Result> {
    return execute(this, this.node.service(PlanCache).prepare(sql, types), params, sees);
  }

  /** After an error. Locks are freed at once, as far back as the last savepoint. */
  fail(): void {
    const savepoint = this.savepoints.at(-1);
    if (this.block === 'implicit') this.rollBack();
    else {
      this.block = 'failed';
      this.cursors?.rollBackTo(savepoint?.statement ?? 0);
      if (savepoint) this.#transaction?.rollBackTo(savepoint.statement);
      else this.#abort();
      this.state = savepoint?.state ?? this.#stateAtStart;
    }
  }

  *commit(): Task<void> {
    if (this.#transaction?.hasDeferredWork) yield* this.#runDeferred();
    if (this.cursors?.byName.size) yield* this.#beforeCommit(this.cursors.beforeCommit());
    if (this.applyOnCommit && this.#transaction) yield* this.#beforeCommit(this.applyOnCommit(this));
    const { lasting, pending } = this.state;
    const transaction = this.#end();
    this.#leaveBlock(this.#stateAtStart);
    this.control.shielded = true;
    try {
      const committing = transaction?.commit();
      if (committing) yield* wait(committing);
      this.#leaveBlock({ settings: lasting, lasting });
      if (pending) this.#runPending(pending);
    } finally {
      this.control.shielded = false;
    }
  }

  rollBack(): void {
    this.#abort();
    this.#leaveBlock(this.#stateAtStart);
  }

  close(): void {
    this.rollBack();
    this.cursors?.closeWhere(() => true);
    this.node.service(Sessions).delete(this.id);
    for (const work of this.#whenClosed?.splice(0) ?? []) work();
  }

  *#beforeCommit(work: Task<void>): Task<void> {
    try {
      yield* work;
    } catch (error) {
      this.rollBack();
      throw error;
    }
  }

  #runPending(newest: Pending): void {
    const all: AfterCommit[] = [];
    for (let next: Pending | undefined = newest; next; next = next.earlier) all.push(next.work);
    for (const finish of new Set(all.reverse().map((work) => work()))) finish?.(this);
  }

  /** If it fails, so does the commit, and the transaction is over. */
  *#runDeferred(): Task<void> {
    let statement: Statement | undefined;
    try {
      statement = yield* beginStatement(this);
      yield* statement.transaction.deferred.run(statement, true);
    } catch (error) {
      this.rollBack();
      throw error;
    } finally {
      statement?.close();
    }
  }

  #abort(): void {
    const transaction = this.#end();
    transaction?.abort();
    this.aborted = transaction ?? this.aborted;
  }

  #end(): Transaction | undefined {
    const transaction = this.#transaction;
    this.#transaction = undefined;
    this.cursors?.rollBackTo(0);
    this.onTransactionEnd?.();
    return transaction;
  }

  #leaveBlock(state: SessionState): void {
    this.block = 'implicit';
    if (this.savepoints.length > 0) this.savepoints = [];
    this.state = this.#stateAtStart = state;
  }
}
