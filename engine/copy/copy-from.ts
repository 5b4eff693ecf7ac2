// COPY FROM runs as an INSERT whose rows are fed to it, so defaults, triggers and constraints exist once.

import type { CopyStmt } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Column, Relation } from '../../catalog/schema/objects.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import { BATCH_BYTES } from '../../storage/footprint.ts';
import { TableLock } from '../../storage/store/lock-modes.ts';
import { BATCH_ROWS, type Batch, type Stream, type Task, wait } from '../../storage/stream.ts';
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { mapPlan, replaceIn } from '../algebra/walk.ts';
import { formatType } from '../dictionary/object-names.ts';
import type { Evaluator } from '../executor/compile.ts';
import { compileExpressions } from '../executor/evaluate.ts';
import { feedOf, supplyFeed } from '../executor/feed.ts';
import { Frame } from '../executor/frame.ts';
import { QueryPlan } from '../session/query-plan.ts';
import { runPlan } from '../session/run-plan.ts';
import type { Statement } from '../session/statement.ts';
import type { Ast } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { coerceToColumn } from '../sql/coerce.ts';
import { bindCondition } from '../sql/conditions.ts';
import { defaultOf } from '../sql/defaults.ts';
import { parse } from '../sql/parse.ts';
import { bindStatement } from '../sql/statement.ts';
import { scopeOverRow } from '../sql/stored-expression.ts';
import { rowThatFailed } from '../tables/violations.ts';
import { StaleCatalog } from '../transactions/stale-catalog.ts';
import type { CopySource } from './channel.ts';
import { type CopyOptions, chosenAmong } from './options.ts';
import { BinaryReader, type RowReader, TextReader } from './readers.ts';

interface Numbered {
  readonly rows: Batch;
  readonly lines: readonly number[];
}

function insertPlan(statement: Statement, relation: Relation, columns: readonly Column[]): QueryPlan {
  const target = [must(statement.catalog.find(relation.parent)).name, relation.name].map(quoteIdentifier).join('.');
  const names = columns.map(({ name }) => quoteIdentifier(name));
  const values = columns.map(
    ({ type, typmod }, i) => `$${i + 1}${typmod < 0 ? '' : `::${formatType(statement, type, typmod)}`}`,
  );
  const source =
    columns.length === 0
      ? 'SELECT FROM (VALUES (1), (1)) copied'
      : `(${names}) OVERRIDING SYSTEM VALUE SELECT * FROM (VALUES (${values}), (${values})) copied`;
  const types = columns.map(({ type }) => type);
  const bound = bindStatement(new Binder(statement, types), must(parse(`INSERT INTO ${target} ${source}`)[0]));
  const fed = (plan: Plan): Plan =>
    plan.kind === 'values' && plan.rows.length === 2 ? feedOf(plan.columns) : mapPlan(plan, fed, (expr) => expr);
  return new QueryPlan(statement, statement.node, { ...bound, plan: fed(bound.plan) });
}

export class Load {
  readonly #plan: QueryPlan;
  readonly #reader: RowReader;
  readonly #domainChecks: { readonly name: string; readonly check: Evaluator }[] = [];
  readonly #condition: Evaluator | undefined;
  /** The plan may regroup rows, so one that it refuses can be in either of the last two batches. */
  #recent: Numbered[] = [];
  #fed = 0;

  constructor(
    private readonly statement: Statement,
    private readonly relation: Relation,
    private readonly columns: readonly Column[],
    { whereClause }: CopyStmt,
    options: CopyOptions,
  ) {
    const { catalog } = statement;
    const [names, all] = [columns.map(({ name }) => name), relation.columns.map(({ name }) => name)];
    const forceNull = chosenAmong(options.forceNull, 'FORCE_NULL', names, all);
    const forceNotNull = chosenAmong(options.forceNotNull, 'FORCE_NOT_NULL', names, all);
    const inputs = columns.map(({ name, type: oid, typmod }, i) => {
      const type = catalog.type(oid);
      return { name, type: type.base ?? type, typmod, forceNull: !!forceNull[i], forceNotNull: !!forceNotNull[i] };
    });
    this.#reader =
      options.format === 'binary' ? new BinaryReader(statement, inputs) : new TextReader(statement, inputs, options);
    this.#plan = insertPlan(statement, relation, columns);

    const binder = new Binder(statement);
    const read = inputs.map(({ type }) => binder.newColumn({ type: type.oid }));
    for (const [i, column] of columns.entries()) {
      if (column.type === read[i]?.type) continue;
      const values = read.with(i, coerceToColumn(binder, must(read[i]), column) as ColumnRef);
      this.#domainChecks.push({ name: column.name, check: compileExpressions(catalog, read, values) });
    }
    this.#condition = whereClause && compileExpressions(catalog, read, [this.#bindWhere(binder, whereClause, read)]);
  }

  /** Input cannot be read twice, so any change of definition must be met before the first of it is. */
  *lockTable(): Task<void> {
    const { relation, statement } = this;
    if (relation.kind !== 'table') return;
    const { timestamp } = statement.snapshot;
    const lock = { table: relation.oid, mode: TableLock.rowExclusive, asOf: timestamp };
    for (const store of new Set(relation.placement.fragments.map((fragment) => fragment.store)))
      yield* wait(
        statement.transaction.write(store, { statement: statement.number, snapshot: timestamp, lock, writes: [] }),
      );
  }

  /** Gives the number of rows. */
  *run(source: CopySource): Task<number> {
    supplyFeed({ env: this.statement }, this.#batches(source));
    try {
      const { tag } = yield* runPlan(this.statement, this.#plan, []);
      // PostgreSQL counts a view's rows whatever its trigger returns.
      return this.relation.kind === 'view' ? this.#fed : Number(String(tag).split(' ').at(-1));
    } catch (error) {
      if (error instanceof StaleCatalog) throw new SqlError(error.code, error.message);
      if (error instanceof SqlError) error.fields.context ??= this.#place(this.#lineOf(error));
      throw error;
    }
  }

  #bindWhere(binder: Binder, where: Ast, read: readonly ColumnRef[]): Expr {
    const { scope, row } = scopeOverRow(binder, this.relation, 'COPY FROM WHERE conditions');
    return replaceIn(bindCondition(scope, where, 'WHERE'), (expr) => {
      const column = expr.kind === 'column' && this.relation.columns[row.findIndex(({ id }) => id === expr.id) - 1];
      return column ? (read[this.columns.indexOf(column)] ?? defaultOf(binder, column)) : undefined;
    });
  }

  *#batches(source: CopySource): Stream {
    const reader = this.#reader;
    let batch = { rows: [] as Value[][], lines: [] as number[] };
    let bytes = 0;
    let ended = false;
    while (!reader.done) {
      const row = this.#located(() => reader.next());
      if (row) {
        batch.rows.push(row);
        batch.lines.push(reader.line);
      } else if (!reader.done) {
        const chunk = yield* source.read();
        ended = !chunk;
        bytes += chunk?.length ?? 0;
        this.#located(() => reader.push(chunk));
      }
      if (batch.rows.length === 0 || (batch.rows.length < BATCH_ROWS && bytes < BATCH_BYTES && !reader.done)) continue;
      const kept = yield* this.#checked(batch);
      this.#recent = [kept, ...this.#recent.slice(0, 1)];
      this.#fed += kept.rows.length;
      if (kept.rows.length > 0) yield kept.rows;
      const pause = this.statement.session.control.pace();
      if (pause) yield pause;
      batch = { rows: [], lines: [] };
      bytes = 0;
    }
    // What follows an end marker is ignored.
    while (!ended) ended = !(yield* source.read());
  }

  *#checked({ rows, lines }: Numbered): Task<Numbered> {
    for (const { name, check } of this.#domainChecks)
      rows = yield* this.#evaluate(check, { rows, lines }, `, column ${name}`);
    if (!this.#condition) return { rows, lines };
    const verdicts = yield* this.#evaluate(this.#condition, { rows, lines }, '');
    const passes = (_: unknown, i: number) => verdicts[i]?.[0] === true;
    return { rows: rows.filter(passes), lines: lines.filter(passes) };
  }

  /** After an error it goes a row at a time, to find the line. */
  *#evaluate(evaluate: Evaluator, { rows, lines }: Numbered, where: string): Task<Batch> {
    try {
      return yield* evaluate(Frame.of(this.statement, []), rows);
    } catch (error) {
      if (!(error instanceof SqlError) || error.code === SqlState.queryCanceled) throw error;
      if (rows.length === 1) error.fields.context = this.#place(lines[0]) + where;
      else
        for (const [i, row] of rows.entries())
          yield* this.#evaluate(evaluate, { rows: [row], lines: lines.slice(i, i + 1) }, where);
      throw error;
    }
  }

  #located<T>(read: () => T): T {
    try {
      return read();
    } catch (error) {
      if (error instanceof SqlError)
        error.fields.context = this.#place(this.#reader.line) + (error.fields.context ?? '');
      throw error;
    }
  }

  #place(line: number | undefined): string {
    return `COPY ${this.relation.name}${line ? `, line ${line}` : ''}`;
  }

  #lineOf(error: SqlError): number | undefined {
    const stored = rowThatFailed(error);
    const isSource = (row: Row) => this.columns.every(({ number }, i) => Object.is(row[i], stored?.[number]));
    const found = this.#recent
      .toReversed()
      .flatMap(({ rows, lines }) => lines.filter((_, i) => stored && isSource(must(rows[i]))));
    // Of two equal rows, it is the second that breaks a unique constraint.
    return (error.code === SqlState.uniqueViolation && found[1]) || found[0];
  }
}
