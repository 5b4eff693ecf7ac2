// Checks and triggers that wait for the end of their statement or, if their constraint is deferred, for the commit.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import { SpillFile } from '../executor/spill.ts';
import type { Statement } from '../session/statement.ts';

export interface Deferrable {
  readonly oid: Oid;
  readonly deferrable?: boolean;
  readonly initiallyDeferred?: boolean;
}

/** `statement` is not the one that queued the work, if that was deferred. */
type Work = (statement: Statement) => Task<void>;

interface Event {
  readonly constraint: Deferrable;
  readonly table: Oid;
  readonly work: Work;
  readonly queuedIn: number;
  /** A rollback to before this statement makes it due again. */
  ranIn: number | undefined;
}

/** A transaction keeps this many waiting rows in memory. */
const ROWS_IN_MEMORY = 8192;

export class DeferredWork {
  #events: Event[] = [];
  /** Each SET CONSTRAINTS. One without a list is for all. */
  #choices: Readonly<{ statement: number; constraints: readonly Oid[] | undefined; deferred: boolean }>[] = [];
  #parkedRows = 0;
  #file: SpillFile | undefined;

  isDeferred({ oid, deferrable, initiallyDeferred = false }: Deferrable): boolean {
    if (!deferrable) return false;
    return (
      this.#choices.findLast(({ constraints }) => constraints?.includes(oid) ?? true)?.deferred ?? initiallyDeferred
    );
  }

  /** `table` is the one whose rows changed. It cannot be altered while the work waits. */
  add(statement: Statement, constraint: Deferrable, table: Oid, work: Work): void {
    if (this.isDeferred(constraint))
      this.#events.push({ constraint, table, work, queuedIn: statement.number, ranIn: undefined });
    else statement.atEnd(() => work(statement));
  }

  /** Keeps rows for later work, on disk if there are many. */
  park({ node, session, transaction }: Statement, rows: Batch): () => Batch {
    this.#parkedRows += rows.length;
    if (this.#parkedRows <= ROWS_IN_MEMORY) return () => rows;
    if (!this.#file) transaction.onEnd(() => this.#file?.close());
    this.#file ??= new SpillFile(node.host.disk, session.control);
    return readerOf(this.#file, rows);
  }

  *set(statement: Statement, constraints: readonly Oid[] | undefined, deferred: boolean): Task<void> {
    this.#choices.push({ statement: statement.number, constraints, deferred });
    if (!deferred) yield* this.run(statement, false);
  }

  get isEmpty(): boolean {
    return this.#events.length === 0;
  }

  /** Work may queue more work, which runs too. */
  *run(statement: Statement, atCommit: boolean): Task<void> {
    for (const event of this.#events) {
      if (event.ranIn !== undefined || (!atCommit && this.isDeferred(event.constraint))) continue;
      event.ranIn = statement.number;
      yield* event.work(statement);
      yield* statement.finish();
      const pause = statement.session.control.pace();
      if (pause) yield pause;
    }
  }

  checkNoneFor(table: Oid, name: string): void {
    if (this.#events.some((event) => event.table === table && event.ranIn === undefined))
      throw new SqlError(SqlState.objectInUse, `cannot change "${name}" because it has pending trigger events`);
  }

  rollBackTo(statement: number): void {
    this.#events = this.#events.filter(({ queuedIn }) => queuedIn < statement);
    for (const event of this.#events) if ((event.ranIn ?? 0) >= statement) event.ranIn = undefined;
    this.#choices = this.#choices.filter((choice) => choice.statement < statement);
  }
}

/** A function apart, so that the closure cannot keep the rows. */
function readerOf(file: SpillFile, rows: Batch): () => Batch {
  const extent = file.append(rows);
  return () => file.read(extent);
}
