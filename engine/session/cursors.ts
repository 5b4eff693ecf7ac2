// A session's cursors. Each keeps its statement's snapshot, and the rows that it has computed so far.

import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import type { Row } from '../../catalog/types/type.ts';
import { BatchGauge } from '../../storage/footprint.ts';
import type { Stream, Task } from '../../storage/stream.ts';
import { Frame } from '../executor/frame.ts';
import { Spool } from '../executor/row-buffer.ts';
import { startWithCare } from '../partial/read.ts';
import type { QueryPlan } from './query-plan.ts';
import type { ResultColumn } from './result.ts';
import type { Statement } from './statement.ts';

export interface CursorOptions {
  readonly scroll: boolean;
  readonly hold?: boolean;
  readonly binary?: boolean;
  /** For `pg_cursors`. */
  readonly sql: string;
}

/** A count of Infinity is ALL. */
export type Motion = readonly [direction: 'forward' | 'backward' | 'absolute' | 'relative', count: number];

/** The rows at these positions, counting from 1, are the ones to return. `step` is 1 or -1. */
export interface Span {
  readonly first: number;
  readonly count: number;
  readonly step: number;
}

export class Cursor {
  /** 0 is before the first row, and one more than the number of rows is after the last. */
  position = 0;
  readonly columns: readonly ResultColumn[];
  readonly created: number;
  /** The number of the statement that declared it, or -1 once it has outlived its transaction. */
  declaredBy: number;
  readonly #spool: Spool;
  #statement: Statement | undefined;
  #failed = false;

  /** Takes over the statement, and closes it. */
  constructor(
    readonly name: string,
    statement: Statement,
    private readonly plan: QueryPlan,
    rows: Stream,
    readonly options: CursorOptions,
  ) {
    const frame = Frame.of(statement, []);
    const { columns, rowsOf = [] } = plan.bound;
    this.columns = columns.slice(0, columns.length - rowsOf.length).map(({ name, column, origin }) => ({
      name,
      type: statement.catalog.type(column.type),
      typmod: column.typmod,
      origin,
    }));
    this.created = statement.statementTime;
    this.declaredBy = statement.number;
    this.#statement = statement;
    this.#spool = new Spool(frame, rows);
  }

  *move([direction, count]: Motion): Task<Span> {
    if (direction === 'forward' || direction === 'backward') {
      const distance = direction === 'forward' ? count : -count;
      if (distance !== 0) return yield* this.#walk(distance);
    }
    const isAbsolute = direction === 'absolute';
    if (isAbsolute && count < 0) yield* this.#fill(Infinity);
    const target = !isAbsolute ? this.position + count : count < 0 ? this.#spool.rows.length + 1 + count : count;
    if ((isAbsolute && count < 0) || (target <= this.position && this.position > 0)) this.#requireScroll();
    yield* this.#fill(target);
    this.position = Math.max(0, Math.min(target, this.#spool.rows.length + 1));
    return { first: this.position, count: Number(this.#current !== undefined), step: 1 };
  }

  *rows({ first, count, step }: Span): Stream {
    const gauge = new BatchGauge();
    const out: Row[] = [];
    for (let done = 0; done < count; done++) {
      const row = this.#spool.rows.at(first - 1 + done * step).slice(0, this.columns.length);
      out.push(row);
      if (gauge.isFilledBy(row) || done === count - 1) yield out.splice(0);
    }
  }

  /** For WHERE CURRENT OF: the id of the table's row that it stands on. */
  currentRowId(table: { oid: Oid; name: string }): Row[number] {
    const invalid = (problem: string) => new SqlError(SqlState.invalidCursorState, `cursor "${this.name}" ${problem}`);
    const { rowsOf = [] } = this.plan.bound;
    if (this.declaredBy < 0) throw invalid('is held from a previous transaction');
    if (rowsOf.filter((oid) => oid === table.oid).length !== 1)
      throw invalid(`is not a simply updatable scan of table "${table.name}"`);
    if (!this.#current) throw invalid('is not positioned on a row');
    return this.#current[this.columns.length + rowsOf.indexOf(table.oid)] ?? null;
  }

  /** Computes the rest of its rows, so that it needs its transaction no longer. */
  *detach(): Task<void> {
    yield* this.#fill(Infinity);
    this.#statement?.close();
    this.#statement = undefined;
  }

  close(): void {
    this.#spool.close();
    this.#statement?.close();
    this.#statement = undefined;
  }

  get #current(): Row | undefined {
    return this.position >= 1 && this.position <= this.#spool.rows.length
      ? this.#spool.rows.at(this.position - 1)
      : undefined;
  }

  *#walk(distance: number): Task<Span> {
    const from = this.position;
    if (distance < 0) this.#requireScroll();
    yield* this.#fill(from + distance);
    const { length } = this.#spool.rows;
    this.position = Math.max(0, Math.min(from + distance, length + 1));
    const count = distance > 0 ? Math.min(this.position, length) - from : from - Math.max(this.position, 1);
    return { first: from + Math.sign(distance), count: Math.max(0, count), step: Math.sign(distance) };
  }

  *#fill(count: number): Task<void> {
    if (this.#failed) throw new SqlError(SqlState.objectNotInPrerequisiteState, `portal "${this.name}" cannot be run`);
    // It stays set if the query fails, and also stops a query that fetches from its own cursor.
    this.#failed = true;
    yield* this.#spool.fill(count);
    this.#failed = false;
  }

  #requireScroll(): void {
    if (this.options.scroll) return;
    const hint = 'Declare it with SCROLL option to enable backward scan.';
    throw new SqlError(SqlState.objectNotInPrerequisiteState, 'cursor can only scan forward', { hint });
  }
}

export class Cursors {
  readonly byName = new Map<string, Cursor>();

  *open(name: string, statement: Statement, plan: QueryPlan, params: Row, options: CursorOptions): Task<Cursor> {
    if (this.byName.has(name)) throw new SqlError(SqlState.duplicateCursor, `cursor "${name}" already exists`);
    const cursor = new Cursor(name, statement, plan, yield* startWithCare(statement, plan, params), options);
    this.byName.set(name, cursor);
    return cursor;
  }

  require(name: string): Cursor {
    const cursor = this.byName.get(name);
    if (!cursor) throw new SqlError(SqlState.invalidCursorName, `cursor "${name}" does not exist`);
    return cursor;
  }

  closeWhere(test: (cursor: Cursor) => boolean): void {
    for (const cursor of this.byName.values()) {
      if (!test(cursor)) continue;
      this.byName.delete(cursor.name);
      cursor.close();
    }
  }

  /** Closes those that a rollback to this statement number undoes. 0 is the whole transaction. */
  rollBackTo(statement: number): void {
    this.closeWhere(({ declaredBy }) => declaredBy >= statement);
  }

  *beforeCommit(): Task<void> {
    const held = [...this.byName.values()].filter(({ options, declaredBy }) => options.hold && declaredBy >= 0);
    for (const cursor of held) yield* cursor.detach();
    for (const cursor of held) cursor.declaredBy = -1;
  }
}
