import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { groupBy } from '../../catalog/group-by.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { int4 } from '../../catalog/types/integer.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { Timestamp } from '../../storage/store/tree.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import { constant, type Expr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import { pick } from '../tables/layout.ts';
import type { Writer } from '../tables/table-writer.ts';
import { concurrentUpdate } from '../tables/violations.ts';
import { compileExpressions } from './evaluate.ts';
import type { Frame, Runner } from './frame.ts';
import { compileInput, compileRecheck, compileWriter, eachBatch } from './modify.ts';
import { positionsOf } from './row-order.ts';

/** Within a batch, keys are freed before they are taken. */
const ACTION_ORDER = ['delete', 'update', 'insert'];

/** Emits the input rows that it acted on. */
export function compileMerge(catalog: Catalog, plan: PlanOf<'modify'>): Runner {
  const table = catalog.get(plan.table, 'table');
  const input = compileInput(catalog, plan);
  const columns = outputOf(plan.input);
  const positions = positionsOf(columns, plan.row);
  const cases = must(plan.cases);
  const choice: Expr = {
    kind: 'case',
    type: int4.oid,
    args: [...cases.flatMap(({ when }, i) => [when, constant(int4.oid, i)]), constant(int4.oid, null)],
  };
  const choose = compileExpressions(catalog, columns, [choice]);
  const stillJoins = compileRecheck(catalog, plan);
  const writerOf = compileWriter(catalog, plan);
  const actions = cases
    .flatMap(({ action, values }, number) =>
      action === 'nothing' ? [] : { action, number, evaluate: compileExpressions(catalog, columns, values) },
    )
    .sort((a, b) => ACTION_ORDER.indexOf(a.action) - ACTION_ORDER.indexOf(b.action));
  const withTarget = (row: Row, target: Row | null): Row => {
    const changed: Value[] = [...row];
    for (const [i, position] of positions.entries()) changed[position] = target?.[i] ?? null;
    return changed;
  };

  function* merge(frame: Frame, writer: Writer, batch: Batch, snapshot?: Timestamp): Task<Row[]> {
    const choices = yield* choose(frame, batch);
    const chosen = groupBy(batch.keys(), (i) => choices[i]?.[0]);
    const done: Row[] = [];
    for (const { action, number, evaluate } of actions) {
      const rows = chosen.get(number)?.map((i) => batch[i] as Row);
      if (!rows) continue;
      const values = yield* evaluate(frame, rows);
      if (action === 'insert') {
        const accepted = yield* writer.prepare(values);
        yield* writer.add(accepted);
        done.push(...rows.slice(0, accepted.length));
        continue;
      }
      const changes = rows.map((row, i) => ({
        row,
        old: pick(row, positions),
        now: action === 'update' ? must(values[i]) : null,
      }));
      const refused = yield* writer.change(changes, snapshot);
      for (const change of changes) {
        const refusal = refused.get(change);
        if (!refusal) done.push(change.row);
        else if (refusal.kind === 'rewritten') {
          const hint = 'Ensure that not more than one source row matches any one target row.';
          throw new SqlError(SqlState.cardinalityViolation, 'MERGE command cannot affect row a second time', { hint });
        } else if (refusal.kind === 'changed') {
          if (frame.statement.transaction.isolation !== 'read committed') throw concurrentUpdate();
          // The source row is judged again: against the new version if that still joins, and else as not matched.
          const latest = withTarget(change.row, refusal.row);
          const joins = refusal.row && (yield* stillJoins(frame, [latest]))[0]?.[0] === true;
          done.push(...(yield* merge(frame, writer, [joins ? latest : withTarget(latest, null)], refusal.timestamp)));
        }
      }
    }
    return done;
  }

  function* inTurn(frame: Frame, writer: Writer, rows: Batch): Task<Row[]> {
    const done: Row[] = [];
    for (const row of rows) done.push(...(yield* merge(frame, writer, [row])));
    return done;
  }

  return (frame) => {
    const writer = writerOf(frame);
    // Triggers can see the order in which rows are handled.
    return eachBatch(input(frame), (rows) => (table.triggers?.length ? inTurn : merge)(frame, writer, rows));
  };
}
