// Gives a table a new definition, building whatever storage that needs and checking its rows against it.

import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import {
  type ForeignKey,
  type Index,
  isOrdered,
  isPlainIndex,
  keyColumns,
  liveColumns,
  type Table,
} from '../../catalog/schema/objects.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { Batch, Stream, Task } from '../../storage/stream.ts';
import { type ColumnRef, compare, type Expr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { compilePlan } from '../executor/compile.ts';
import { compileExpressions } from '../executor/evaluate.ts';
import { Frame } from '../executor/frame.ts';
import { invertedIndexesOf } from '../inverted/definition.ts';
import { rebuildIndex } from '../inverted/packing.ts';
import { Planner } from '../optimizer/planner.ts';
import { Progress } from '../session/progress.ts';
import type { Statement } from '../session/statement.ts';
import { Binder } from '../sql/binder.ts';
import { rangeOver, scanOf } from '../sql/ranges.ts';
import type { Scope } from '../sql/scope.ts';
import { scopeOverRow } from '../sql/stored-expression.ts';
import { tableRows } from '../statistics/row-counts.ts';
import { checkUnique } from '../tables/deferrable-keys.ts';
import { checkExclusion } from '../tables/exclusion.ts';
import { checkParents } from '../tables/foreign-keys.ts';
import { checkRows, computeGenerated } from '../tables/row-checks.ts';
import { TableWriter } from '../tables/table-writer.ts';
import { lockForChange, replaceObject } from './catalog-changes.ts';
import { placementOf } from './storage-options.ts';

type Reader = (reader: Statement) => Stream;

/** Plans a read now, under the present definitions. It can be run after those have changed. */
function readerOf(statement: Statement, plan: Plan, output: readonly ColumnRef[]): Reader {
  const run = compilePlan(statement.catalog, new Planner(statement, statement.node).optimize(plan, output), output);
  return (reader) => run(Frame.of(reader, []));
}

function wholeRows(statement: Statement, table: Table): Reader {
  const { row } = rangeOver(new Binder(statement), table);
  return readerOf(statement, scanOf(table, table.name, row), row);
}

/** Stored rows, less those that a join shows to have a parent. That is far quicker than locking each one's. */
function possibleOrphans(statement: Statement, table: Table, { columns, referenced }: ForeignKey): Reader {
  const binder = new Binder(statement);
  const parent = statement.catalog.get(referenced.table, 'table');
  const [{ row }, { row: parentRow }] = [rangeOver(binder, table), rangeOver(binder, parent)];
  const pairs = columns.map((number, i) => [must(row[number]), must(parentRow[must(referenced.columns[i])])] as const);
  if (parent.partitioning || pairs.some(([own, other]) => own.type !== other.type)) return wholeRows(statement, table);
  const [left, right] = [scanOf(table, table.name, row), scanOf(parent, parent.name, parentRow)];
  const conjuncts = pairs.map((pair) => compare('=', ...pair));
  return readerOf(statement, { kind: 'join', type: 'anti', left, right, conjuncts }, row);
}

/** Runs `work`, wording its violations for rows that were there before the constraint. */
export function* wordedForExistingRows<T>(table: Table, work: Task<T>): Task<T> {
  try {
    return yield* work;
  } catch (error) {
    if (!(error instanceof SqlError) || error.fields.table !== table.name) throw error;
    const { constraint, column, detail } = error.fields;
    const reword = (message: string, newDetail?: string) =>
      new SqlError(error.code, message, { ...error.fields, detail: newDetail });
    const what = constraint ? `check constraint "${constraint}"` : 'partition constraint';
    switch (error.code) {
      case SqlState.uniqueViolation:
        throw reword(
          `could not create unique index "${constraint}"`,
          detail?.replace(/already exists\.$/, 'is duplicated.'),
        );
      case SqlState.notNullViolation:
        throw reword(`column "${column}" of relation "${table.name}" contains null values`);
      case SqlState.checkViolation:
        throw reword(`${what} of relation "${table.name}" is violated by some row`);
      default:
        throw error;
    }
  }
}

/** Stored rows with only what some indexes' entries are made from. The other positions are empty. */
function indexedParts(statement: Statement, table: Table, indexes: readonly Index[]): Reader {
  const { rowKey, distribution } = table.placement;
  const wanted = [...new Set([...rowKey, ...distribution.columns, ...indexes.flatMap(keyColumns)])];
  const { row } = rangeOver(new Binder(statement), table);
  const output = wanted.map((number) => must(row[number]));
  const read = readerOf(statement, scanOf(table, table.name, row), output);
  const widen = (values: Row) => {
    const whole = Array<Value>(row.length);
    for (let i = 0; i < wanted.length; i++) whole[wanted[i] as number] = values[i] as Value;
    return whole;
  };
  return function* (reader) {
    for (const item of read(reader)) yield item instanceof Promise ? item : item.map(widen);
  };
}

/** Reads once the table's lock is held, so that it sees every row that was ever committed. */
export function eachBatch(
  statement: Statement,
  read: Reader,
  work: (rows: Batch, reader: Statement) => Task<void>,
): Task<void> {
  return statement.withLatest(function* (reader) {
    for (const item of read(reader)) {
      if (item instanceof Promise) yield item;
      else yield* work(item, reader);
    }
  });
}

const validated = (table: Table): Table => ({ ...table, checks: table.checks.filter(({ notValid }) => !notValid) });

export function checkExistingRows(statement: Statement, table: Table): Task<void> {
  const rules = validated(table);
  return wordedForExistingRows(
    table,
    eachBatch(statement, wholeRows(statement, table), (rows, reader) => checkRows(reader, rules, rows)),
  );
}

/** Gives each new stored row from the old one, which `scope` sees. */
export type Conversion = (binder: Binder, row: readonly ColumnRef[], scope: Scope) => readonly Expr[];

function compileConversion(statement: Statement, old: Table, conversion: Conversion) {
  const binder = new Binder(statement);
  const { scope, row } = scopeOverRow(binder, old, 'transform expression');
  return compileExpressions(statement.catalog, row, conversion(binder, row, scope));
}

/** With a `conversion`, all rows are written again. */
export function* reshapeTable(statement: Statement, old: Table, shape: Table, conversion?: Conversion): Task<void> {
  const columns = conversion ? shape.columns.map((column) => ({ ...column, missing: undefined })) : shape.columns;
  const table = {
    ...shape,
    columns,
    placement: yield* placementOf(statement, shape, conversion ? undefined : old.placement),
  };
  const added = <T extends { oid: number; notValid?: boolean }>(now: readonly T[], before: readonly T[]) =>
    now.filter(({ oid, notValid }) => !notValid && !before.some((item) => item.oid === oid && !item.notValid));
  const rewrites = table.placement.rows !== old.placement.rows;
  const indexes = rewrites ? [] : added(table.indexes, old.indexes).filter(isOrdered);
  const foreignKeys = added(table.foreignKeys, old.foreignKeys);
  const isStricter =
    added(table.checks, old.checks).length > 0 ||
    liveColumns(table).some(
      ({ number, notNull, missing }) => notNull && !(old.columns[number - 1]?.notNull ?? missing !== undefined),
    );
  const reads = !table.partitioning && (rewrites || indexes.length > 0 || isStricter);
  // Columns that are added without a rewrite are read under the new definition, which supplies their values.
  const readOld = reads && rewrites ? wholeRows(statement, old) : undefined;
  const convert = conversion && compileConversion(statement, old, conversion);
  yield* replaceObject(statement, table);
  // Those who write the parent must now look for children, so their plans are out of date too.
  for (const key of table.foreignKeys)
    if (!old.foreignKeys.some(({ oid }) => oid === key.oid)) yield* lockForChange(statement, key.referenced.table);

  const rules = validated(table);
  const onlyIndexes = !rewrites && !isStricter && table.indexes.every(isPlainIndex);
  const action = rewrites ? 'rewriting' : indexes.length > 0 ? 'indexing' : 'checking';
  const progress = new Progress(statement, `${action} ${table.name}`, tableRows(statement.node, old));
  function* rebuild(found: Batch, reader: Statement): Task<void> {
    const rows = convert ? yield* convert(Frame.of(reader, []), found) : found;
    if (convert) yield* computeGenerated(reader, table, rows as Value[][]);
    if (!onlyIndexes) yield* checkRows(reader, rules, rows);
    const writer = new TableWriter(reader, table);
    if (rewrites) yield* writer.store(rows);
    for (const index of indexes) yield* writer.store(rows, index);
    progress.advance(rows.length);
  }
  if (reads) {
    const read = readOld ?? (onlyIndexes ? indexedParts(statement, table, indexes) : wholeRows(statement, table));
    yield* wordedForExistingRows(table, eachBatch(statement, read, rebuild));
    for (const index of (rewrites ? table.indexes : indexes).filter(({ constraint }) => constraint?.deferrable)) {
      const check = (rows: Batch, reader: Statement) => checkUnique(reader, table.oid, index, rows);
      yield* wordedForExistingRows(table, eachBatch(statement, wholeRows(statement, table), check));
    }
  }
  for (const inverted of invertedIndexesOf(statement.catalog, table))
    if (inverted.storage !== old.placement.indexes[inverted.index.oid]?.entries)
      yield* rebuildIndex(statement, inverted);
  for (const index of table.indexes.filter(
    ({ oid, excludes }) => excludes && (conversion || !old.indexes.some((had) => had.oid === oid)),
  ))
    yield* eachBatch(statement, wholeRows(statement, table), (rows, reader) =>
      checkExclusion(reader, table, index, rows),
    );
  // A pass of its own, since a table can refer to a key that has only just been built.
  for (const key of table.partitioning ? [] : foreignKeys) {
    const immediate = { ...key, deferrable: undefined };
    yield* eachBatch(statement, possibleOrphans(statement, table, key), (rows, reader) =>
      checkParents(reader, table, immediate, rows),
    );
  }
}
