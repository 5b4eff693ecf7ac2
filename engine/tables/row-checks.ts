import { type Check, liveColumns, type Table } from '../../catalog/schema/objects.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import { compileExpressions, type Evaluator } from '../executor/compile.ts';
import { Frame } from '../executor/frame.ts';
import type { Statement } from '../session/statement.ts';
import { Binder } from '../sql/binder.ts';
import { bindOverRow } from '../sql/stored-expression.ts';
import { checkViolation, notNullViolation } from './violations.ts';

const compiled = new WeakMap<readonly Check[], Evaluator>();

function checksOf(statement: Statement, table: Table): Evaluator {
  let evaluate = compiled.get(table.checks);
  if (!evaluate) {
    const texts = table.checks.map((check) => check.expression);
    const { row, expressions } = bindOverRow(new Binder(statement), table, texts);
    evaluate = compileExpressions(statement.catalog, row, expressions);
    compiled.set(table.checks, evaluate);
  }
  return evaluate;
}

/** Enforces NOT NULL and CHECK constraints. */
export function* checkRows(statement: Statement, table: Table, rows: Batch): Task<void> {
  const required = liveColumns(table).filter((column) => column.notNull);
  const verdicts =
    table.checks.length > 0 ? yield* checksOf(statement, table)(Frame.of(statement, []), rows) : undefined;
  for (const [i, row] of rows.entries()) {
    for (const { number, name } of required)
      if (row[number] === null) throw notNullViolation(statement, table, name, row);
    const failed = verdicts && table.checks[verdicts[i]?.indexOf(false) ?? -1];
    if (failed) throw checkViolation(statement, table, failed.name, row);
  }
}
