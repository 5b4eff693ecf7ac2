// A transaction that writes an attached source is that source's own transaction, and may write nothing else.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Server } from '../../catalog/schema/foreign.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { Unreachable } from '../cluster/channel.ts';
import type { Statement } from '../session/statement.ts';
import { mixedWrites, type OutsideWrites } from '../transactions/outside-writes.ts';
import { type Writer, wrapperOf } from './wrapper.ts';

export class SourceTransaction implements OutsideWrites {
  readonly writer: Writer;
  /** Statements with consecutive numbers had no savepoint between them, so they share one at the source. */
  #runs: { readonly first: number; last: number }[] = [];
  #begun: Promise<unknown>;
  #broken: unknown;

  private constructor(
    statement: Statement,
    readonly server: Server,
  ) {
    this.writer = wrapperOf(server).begin(statement, server);
    this.#begun = this.writer.begun;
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

  rollBackTo(statement: number): void {
    const at = this.#runs.findIndex(({ last }) => last >= statement);
    const run = this.#runs[at];
    if (!run) return;
    if (run.first < statement)
      this.#broken ??= new SqlError(SqlState.serializationFailure, 'the source cannot roll back so little');
    this.#runs.length = at;
    this.#inBackground(this.writer.rollBackTo(run.first));
  }

  async commit(): Promise<void> {
    let sent = false;
    try {
      await this.#begun;
      if (this.#broken) throw this.#broken;
      sent = true;
      await this.writer.commit();
    } catch (error) {
      if (!sent || !(error instanceof Unreachable || this.writer.leavesDoubt?.(error))) throw error;
      const message = `it is not known whether server "${this.server.name}" committed`;
      throw new SqlError(SqlState.transactionResolutionUnknown, message, { detail: (error as Error).message });
    } finally {
      this.release();
    }
  }

  release(): void {
    this.writer.release();
  }

  #enter(statement: Statement): void {
    const { number } = statement;
    const run = this.#runs.at(-1);
    this.writer.enter?.(statement);
    if (run && number <= run.last + 1) run.last = Math.max(run.last, number);
    else {
      this.#runs.push({ first: number, last: number });
      this.#inBackground(this.writer.savepoint(number));
    }
  }

  /** A source takes requests in order, so only a commit need wait for these. */
  #inBackground(request: Promise<unknown>): void {
    const noted = request.catch((error) => {
      this.#broken ??= error;
    });
    this.#begun = this.#begun.then(() => noted);
  }
}
