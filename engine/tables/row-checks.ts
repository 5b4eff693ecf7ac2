// What a table computes and checks for each row that is written.
import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { type Column, liveColumns, type Table } from '../../catalog/schema/objects.ts';
import type { Value } from '../../catalog/types/type.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import type { Evaluator } from '../executor/compile.ts';
import { compileExpressions } from '../executor/evaluate.ts';
import { Frame } from '../executor/frame.ts';
import type { Statement } from '../session/statement.ts';
import { Binder } from '../sql/binder.ts';
import { coerceToColumn } from '../sql/coerce.ts';
import { bindOverRow } from '../sql/stored-expression.ts';
import type { TableLayout } from './layout.ts';
import { strayAmong } from './partition-routing.ts';
import { checkViolation, notNullViolation, partitionViolation } from './violations.ts';

/** By the list that each was made from. They call routines and print labels, so they last only as long as the catalog. */
const evaluators = (_: Catalog) => new WeakMap<object, Evaluator>();

function evaluate(
  statement: Statement,
  table: Table,
  source: object,
  rows: Batch,
  describe: () => [texts: readonly string[], columns?: Column[]],
): Task<Value[][]> {
  const known = statement.catalog.derive(evaluators);
  let evaluator = known.get(source);
  if (!evaluator) {
    const [binder, [texts, columns]] = [new Binder(statement), describe()];
    const { row, expressions } = bindOverRow(binder, table, texts);
    const values = expressions.map((value, i) => (columns ? coerceToColumn(binder, value, must(columns[i])) : value));
    evaluator = compileExpressions(statement.catalog, row, values);
    known.set(source, evaluator);
  }
  return evaluator(Frame.of(statement, []), rows);
}

export function* computeGenerated(statement: Statement, table: Table, rows: readonly Value[][]): Task<void> {
  const columns = table.columns.filter(({ generated }) => generated);
  if (columns.length === 0) return;
  const values = yield* evaluate(statement, table, table.columns, rows, () => [
    columns.map(({ generated }) => must(generated)),
    columns,
  ]);
  for (const [i, row] of rows.entries())
    for (const [n, { number }] of columns.entries()) row[number] = values[i]?.[n] ?? null;
}

/** For maintenance: an index's expressions may call its owner's routines, which must not get the caller's rights. */
export function* asOwnerOf<T>({ session }: Statement, { owner }: Table, work: Task<T>): Task<T> {
  const { definer } = session;
  session.definer = owner;
  try {
    return yield* work;
  } finally {
    session.definer = definer;
  }
}

/** Evaluates the expressions of partial and expression indexes. */
export function* computeIndexed(statement: Statement, layout: TableLayout, rows: Batch): Task<void> {
  const fresh = rows.filter((row) => !layout.computed.has(row));
  const values = yield* evaluate(statement, layout.table, layout, fresh, () => [layout.expressions]);
  for (const [i, row] of fresh.entries()) layout.computed.set(row, must(values[i]));
}

const columnsNeedingValues = new WeakMap<Table, Column[]>();

/** Those that are NOT NULL, or whose domain may be. */
function requiredColumns({ catalog }: Statement, table: Table): Column[] {
  let columns = columnsNeedingValues.get(table);
  if (!columns) {
    columns = liveColumns(table).filter(({ notNull, type }) => notNull || catalog.type(type).base);
    columnsNeedingValues.set(table, columns);
  }
  return columns;
}

/** Enforces NOT NULL and CHECK constraints, and a partition's bounds. */
export function* checkRows(statement: Statement, table: Table, rows: Batch): Task<void> {
  const { checks } = table;
  const required = requiredColumns(statement, table);
  const verdicts =
    checks.length > 0
      ? yield* evaluate(statement, table, checks, rows, () => [checks.map(({ expression }) => expression)])
      : undefined;
  for (const [i, row] of rows.entries()) {
    for (const { number, name, notNull, type } of required) {
      if (row[number] !== null) continue;
      if (notNull) throw notNullViolation(statement, table, name, row);
      statement.catalog.type(type).constrain?.(null, statement);
    }
    const failed = verdicts && checks[verdicts[i]?.indexOf(false) ?? -1];
    if (failed) throw checkViolation(statement, table, failed.name, row);
  }
  const stray = table.partitionOf && (yield* strayAmong(statement, table, rows));
  if (stray) throw partitionViolation(statement, table, stray);
}
