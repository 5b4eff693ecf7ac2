// Gives a table a new definition, building whatever storage that needs and checking its rows against it.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import type { Batch, Stream, Task } from '../../storage/stream.ts';
import { compilePlan } from '../executor/compile.ts';
import { Frame } from '../executor/frame.ts';
import { Planner } from '../optimizer/planner.ts';
import type { Statement } from '../session/statement.ts';
import { Binder } from '../sql/binder.ts';
import { rangeOver, scanOf } from '../sql/from.ts';
import { checkParents } from '../tables/foreign-keys.ts';
import { checkRows } from '../tables/row-checks.ts';
import { TableWriter } from '../tables/table-writer.ts';
import { lockForChange, replaceObject } from './catalog-changes.ts';
import { placementOf } from './storage-options.ts';

/** Plans a read of whole stored rows now, under the present definition. It can be run after that has changed. */
export function wholeRows(statement: Statement, table: Table): (reader: Statement) => Stream {
  const { row } = rangeOver(new Binder(statement), table);
  const run = compilePlan(
    statement.catalog,
    new Planner(statement, statement.node).optimize(scanOf(table, table.name, row), row),
    row,
  );
  return (reader) => run(Frame.of(reader, []));
}

/** The same violations, worded for rows that were there before the constraint. */
function forExistingRows(error: unknown, table: Table): unknown {
  if (!(error instanceof SqlError)) return error;
  const { constraint, column, detail } = error.fields;
  const reword = (message: string, newDetail?: string) =>
    new SqlError(error.code, message, { ...error.fields, detail: newDetail });
  switch (error.code) {
    case SqlState.uniqueViolation:
      return reword(
        `could not create unique index "${constraint}"`,
        detail?.replace(/already exists\.$/, 'is duplicated.'),
      );
    case SqlState.notNullViolation:
      return reword(`column "${column}" of relation "${table.name}" contains null values`);
    case SqlState.checkViolation:
      return reword(`check constraint "${constraint}" of relation "${table.name}" is violated by some row`);
    default:
      return error;
  }
}

export function* reshapeTable(statement: Statement, old: Table, shape: Table): Task<void> {
  const table = { ...shape, placement: yield* placementOf(statement, shape, old.placement) };
  const read = wholeRows(statement, old);
  yield* replaceObject(statement, table);
  const added = <T extends { oid: number }>(now: readonly T[], before: readonly T[]) =>
    now.filter(({ oid }) => !before.some((item) => item.oid === oid));
  const foreignKeys = added(table.foreignKeys, old.foreignKeys);
  // Those who write the parent must now look for children, so their plans are out of date too.
  for (const key of foreignKeys) yield* lockForChange(statement, key.referenced.table);

  const rewrites = table.placement.rows !== old.placement.rows;
  const indexes = rewrites ? [] : added(table.indexes, old.indexes);
  function* eachBatch(work: (writer: TableWriter, rows: Batch, reader: Statement) => Task<void>) {
    yield* statement.withLatest(function* (reader) {
      const writer = new TableWriter(reader, table);
      for (const item of read(reader)) {
        if (item instanceof Promise) yield item;
        else yield* work(writer, item, reader);
      }
    });
  }
  try {
    if (rewrites || indexes.length > 0 || table.checks !== old.checks) {
      yield* eachBatch(function* (writer, rows, reader) {
        yield* checkRows(reader, table, rows);
        if (rewrites) yield* writer.store(rows);
        for (const index of indexes) yield* writer.store(rows, index);
      });
    }
  } catch (error) {
    throw forExistingRows(error, table);
  }
  // A pass of its own, since a table can refer to a key that has only just been built.
  for (const key of foreignKeys) yield* eachBatch((_, rows, reader) => checkParents(reader, table, key, rows));
}
