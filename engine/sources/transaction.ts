// A transaction that writes an attached source is that source's own transaction, and may write nothing else.
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Server } from '../../catalog/schema/foreign.ts';
import type { Row } from '../../catalog/types/type.ts';
import { PostgresSession } from '../../storage/sources/postgres/connection.ts';
import { writePostgres } from '../../storage/sources/postgres/rows.ts';
import type { WriteRequest } from '../../storage/sources/query.ts';
import type { Lease } from '../../storage/sources/sqlite/workers.ts';
import { Unavailable } from '../../storage/sources/unavailable.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { Unreachable } from '../cluster/channel.ts';
import type { Statement } from '../session/statement.ts';
import { mixedWrites, type OutsideWrites } from '../transactions/outside-writes.ts';
import { connectionOptions, locationsOf, lockTimeout, sourceTimeout } from './servers.ts';
import { leaseOn, Site } from './site.ts';

export class SourceTransaction implements OutsideWrites {
  readonly worker: Lease | undefined;
  readonly session: PostgresSession | undefined;
  /** Statements with consecutive numbers had no savepoint between them, so they share one at the source. */
  #runs: { readonly first: number; last: number }[] = [];
  #begun: Promise<unknown> = Promise.resolve();
  #broken: unknown;

  private constructor(
    statement: Statement,
    readonly server: Server,
  ) {
    const { node, transaction } = statement;
    if (server.wrapper === 'postgres_fdw') {
      const pool = node.service(Site).pool(server.name, connectionOptions(statement, server));
      this.session = new PostgresSession(
        pool,
        `BEGIN ISOLATION LEVEL ${transaction.isolation};`,
        sourceTimeout(statement),
      );
      return;
    }
    const { node: target, pattern: path } = must(locationsOf(server)[0]);
    this.worker = leaseOn(node, target);
    this.#begun = this.worker.call('begin', { path, timeoutMs: lockTimeout(statement), patient: true });
  }

  static joinedBy(statement: Statement, server: Server): SourceTransaction | undefined {
    const { outside } = statement.transaction;
    if (!(outside instanceof SourceTransaction) || outside.server.oid !== server.oid) return undefined;
    outside.#enter(statement);
    return outside;
  }

  /** A file's write lock is taken here, before the statement reads the rows that it will change. */
  static *join(statement: Statement, server: Server): Task<SourceTransaction> {
    const { transaction } = statement;
    const known = SourceTransaction.joinedBy(statement, server);
    if (known) return known;
    if (transaction.outside || transaction.hasWritten) throw mixedWrites();
    const begun = new SourceTransaction(statement, server);
    try {
      yield* wait(begun.#begun);
    } catch (error) {
      begun.release();
      throw error;
    }
    transaction.outside = begun;
    begun.#enter(statement);
    return begun;
  }

  write(request: WriteRequest): Promise<(Row | null)[]> {
    return this.session ? writePostgres(this.session, request) : must(this.worker).call('write', request);
  }

  rollBackTo(statement: number): void {
    const at = this.#runs.findIndex(({ last }) => last >= statement);
    const run = this.#runs[at];
    if (!run) return;
    if (run.first < statement)
      this.#broken ??= new SqlError(SqlState.serializationFailure, 'the source cannot roll back so little');
    this.#runs.length = at;
    this.#inBackground(this.session?.query(`ROLLBACK TO s${run.first}`) ?? this.worker?.call('rollBackTo', run.first));
  }

  async commit(): Promise<void> {
    let sent = false;
    try {
      await this.#begun;
      if (this.#broken) throw this.#broken;
      sent = true;
      // The SELECT fails if the remote transaction has, where COMMIT alone would roll back and say nothing.
      await (this.session?.query('SELECT; COMMIT') ?? this.worker?.call('commit', null));
    } catch (error) {
      if (!sent || !(error instanceof Unreachable || (error instanceof Unavailable && this.session))) throw error;
      const message = `it is not known whether server "${this.server.name}" committed`;
      throw new SqlError(SqlState.transactionResolutionUnknown, message, { detail: error.message });
    } finally {
      this.release();
    }
  }

  release(): void {
    (this.session ?? this.worker)?.release();
  }

  #enter(statement: Statement): void {
    const { number } = statement;
    const run = this.#runs.at(-1);
    if (this.session) this.session.timeoutMs = sourceTimeout(statement);
    if (run && number <= run.last + 1) run.last = Math.max(run.last, number);
    else {
      this.#runs.push({ first: number, last: number });
      this.#inBackground(this.session?.query(`SAVEPOINT s${number}`) ?? this.worker?.call('savepoint', number));
    }
  }

  /** A source takes requests in order, so only a commit need wait for these. */
  #inBackground(request: Promise<unknown> | undefined): void {
    const noted = request?.catch((error) => {
      this.#broken ??= error;
    });
    this.#begun = this.#begun.then(() => noted);
  }
}
