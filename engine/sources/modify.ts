// INSERT, UPDATE and DELETE on a writable source. The source checks its own constraints and fills its own defaults.
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { columnAt, liveColumns } from '../../catalog/schema/objects.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import { SOURCE_DEFAULT } from '../../storage/sources/types.ts';
import { type Stream, wait } from '../../storage/stream.ts';
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { columnsIn, outputOf, somePlan } from '../algebra/walk.ts';
import { compilePlan } from '../executor/compile.ts';
import { compileExpressions } from '../executor/evaluate.ts';
import type { Frame, Runner } from '../executor/frame.ts';
import { Spool } from '../executor/row-buffer.ts';
import { pruneColumns } from '../optimizer/prune-columns.ts';
import type { ForeignStep } from './step.ts';
import { SourceTransaction } from './transaction.ts';

/** `push` plans the input, and `isRead` tells which columns RETURNING uses. */
export function foreignModify(
  catalog: Catalog,
  plan: PlanOf<'modify'>,
  push: (input: Plan) => Plan,
  isRead: (column: ColumnRef) => boolean,
): Plan {
  const { action, row, values, result } = plan;
  if (action === 'merge' || plan.conflict) throw unsupported('MERGE or ON CONFLICT on an attached table');
  const table = catalog.get(plan.table, 'foreignTable');
  const isGiven = (value: Expr | undefined, number: number) =>
    value?.kind === 'const'
      ? action === 'update' || value.value !== SOURCE_DEFAULT
      : value?.kind !== 'column' || value.id !== row[number]?.id;
  const written = action === 'delete' ? [] : liveColumns(table).filter(({ number }) => isGiven(values[number], number));
  for (const { name } of written.filter(({ computed }) => computed))
    throw new SqlError(SqlState.generatedAlways, `column "${name}" is a generated column, and cannot be written`);
  // SET a = a still fires the source's triggers.
  if (action === 'update' && written.length === 0)
    written.push(must(liveColumns(table).find(({ computed }) => !computed)));
  const args = [row[0] ?? must(values[0]), ...written.map(({ number }) => must(values[number]))];
  // The old row's other columns are not read, so that a value that does not fit can be mended.
  const unread = new Set(row.map(({ id }) => id));
  const needed = new Set(outputOf(plan.input).flatMap(({ id }) => (unread.has(id) ? [] : id)));
  for (const arg of args) columnsIn(arg, needed);
  const input = push(pruneColumns(catalog, plan.input, needed));
  const returned = liveColumns(table).filter(({ number }) => isRead(must(result[number])));
  const numbers = (columns: readonly { number: number }[]) => columns.map(({ number }) => number);
  const step = {
    op: 'modify',
    action,
    table: table.oid,
    written: numbers(written),
    returned: numbers(returned),
  } as const;
  return {
    kind: 'foreign',
    step,
    inputs: [input],
    args,
    columns: [...outputOf(input).filter(({ id }) => needed.has(id)), ...result],
  };
}

export function compileForeignModify(
  catalog: Catalog,
  plan: PlanOf<'foreign'>,
  step: ForeignStep & { op: 'modify' },
): Runner {
  const table = catalog.get(step.table, 'foreignTable');
  const server = catalog.get(table.server, 'server');
  const source = must(plan.inputs[0]);
  const passed = plan.columns.slice(0, -table.columns.length - 1);
  const input = compilePlan(catalog, source, passed);
  const evaluate = compileExpressions(catalog, passed, plan.args);
  const returning = step.returned.map((number) => columnAt(table, number));
  const request = {
    table: table.remoteName,
    schema: table.remoteSchema,
    action: step.action,
    columns: step.written.map((number) => columnAt(table, number)),
    returning,
  };
  const readsItself = somePlan(
    source,
    (part) => part.kind === 'foreign' && part.step.op === 'scan' && part.step.server === server.oid,
  );
  const widen = (row: Row): Value[] => [null, ...table.columns.map((column) => row[returning.indexOf(column)] ?? null)];

  return function* (frame): Stream {
    const transaction = yield* SourceTransaction.join(frame.statement, server);
    const changed = new Set<string>();
    // The source would show the statement its own writes, so all is read before any is written.
    for (const item of readsItself ? readFirst(frame, input(frame)) : input(frame)) {
      if (item instanceof Promise) {
        yield item;
        continue;
      }
      const changes = (yield* evaluate(frame, item))
        .map(([identity = null, ...values], i) => ({ identity, values, at: i }))
        // A join can give one row of the table many times. It is changed once.
        .filter(({ identity }) => identity === null || changed.size < changed.add(keyOf(identity)).size);
      if (changes.length === 0) continue;
      const results = yield* wait(transaction.writer.write({ ...request, changes }));
      const rows = changes.flatMap(({ at }, i) => (results[i] ? [(item[at] as Row).concat(widen(results[i]))] : []));
      if (rows.length > 0) yield rows;
    }
  };
}

function* readFirst(frame: Frame, input: Stream): Stream {
  const spool = new Spool(frame, input);
  try {
    yield* spool.fill(Infinity);
    yield* spool.read();
  } finally {
    spool.close();
  }
}

const keyOf = (identity: Value): string =>
  JSON.stringify(identity, (_, part) => (typeof part === 'bigint' ? { integer: `${part}` } : part));
