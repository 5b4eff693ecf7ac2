// INSERT, UPDATE, DELETE and row locks. A row that another transaction changed since the snapshot fails the
// transaction under REPEATABLE READ. Under READ COMMITTED its new version is checked again, and then used.

import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { Timestamp } from '../../storage/store/tree.ts';
import type { Refusal } from '../../storage/store/write.ts';
import type { Batch, Stream, Task } from '../../storage/stream.ts';
import { and, FALSE } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import { Progress } from '../session/progress.ts';
import { pick, TableLayout } from '../tables/layout.ts';
import { leavesFor, rowIn } from '../tables/partition-routing.ts';
import type { Writer } from '../tables/table-writer.ts';
import { SKIPPED } from '../tables/triggered-writer.ts';
import { concurrentUpdate } from '../tables/violations.ts';
import { WriteSet } from '../tables/write-set.ts';
import { writerFor } from '../tables/writers.ts';
import { compilePlan, compileRowByRow, type Evaluator } from './compile.ts';
import { compileExpressions } from './evaluate.ts';
import type { Frame, Runner } from './frame.ts';
import { lookingAhead } from './look-ahead.ts';
import { positionsOf } from './row-order.ts';

/** Tries to write or lock the table row in the first input rows, or all. Gives an output row or a refusal for each. */
type Attempt = (frame: Frame, rows: Batch, snapshot?: Timestamp) => Task<(Row | Refusal)[]>;

/** Several times faster than `concat` on rows this short. */
export function joined(left: Row, right: Row): Row {
  const row = Array<Value>(left.length + right.length);
  for (let i = 0; i < left.length; i++) row[i] = left[i] as Value;
  for (let i = 0; i < right.length; i++) row[left.length + i] = right[i] as Value;
  return row;
}

export function* eachBatch(input: Stream, handle: (rows: Batch) => Task<Batch>): Stream {
  for (const item of input) {
    const out = item instanceof Promise ? item : yield* handle(item);
    if (out instanceof Promise || out.length > 0) yield out;
  }
}

function* singly(input: Stream): Stream {
  for (const item of input) {
    if (item instanceof Promise) yield item;
    else for (const row of item) yield [row];
  }
}

const ACTIONS = { insert: 'loading', update: 'updating', delete: 'deleting from', merge: 'merging into' } as const;

function compileRetries(catalog: Catalog, plan: PlanOf<'lock' | 'modify'>) {
  const input = outputOf(plan.input);
  const positions = positionsOf(input, plan.row);
  let recheck: Evaluator | undefined;

  function* follow(frame: Frame, attempt: Attempt, row: Row, refusal: Refusal): Task<Row | undefined> {
    if (refusal.kind !== 'changed') return undefined;
    if (frame.statement.transaction.isolation !== 'read committed') throw concurrentUpdate();
    if (!refusal.row) return undefined;
    const latest: Value[] = [...row];
    for (const [i, position] of positions.entries()) latest[position] = refusal.row[i] ?? null;
    recheck ??= compileRecheck(catalog, plan);
    if ((yield* recheck(frame, [latest]))[0]?.[0] !== true) return undefined;
    const [outcome] = (yield* attempt(frame, [latest], refusal.timestamp)) as [Row | Refusal];
    return 'kind' in outcome ? yield* follow(frame, attempt, latest, outcome) : outcome;
  }

  function* settle(frame: Frame, attempt: Attempt, rows: Batch, outcomes: (Row | Refusal)[]): Task<Batch> {
    const out: Row[] = [];
    for (const [i, outcome] of outcomes.entries()) {
      const row = 'kind' in outcome ? yield* follow(frame, attempt, rows[i] as Row, outcome) : outcome;
      if (row) out.push(row);
    }
    return out;
  }

  function* untilSettled(frame: Frame, attempt: Attempt, input: Stream): Stream {
    let progress: Progress | undefined;
    let first = 0;
    for (const item of input) {
      if (item instanceof Promise) {
        yield item;
        continue;
      }
      for (let rows = item; rows.length > 0; ) {
        const outcomes = yield* attempt(frame, rows);
        // Most statements have one batch, and those of triggers are a part of another's work.
        if (first === 0) first = outcomes.length;
        else if (plan.kind === 'modify' && typeof frame.statement.origin === 'object') {
          progress ??= new Progress(frame.statement, `${ACTIONS[plan.action]} ${catalog.find(plan.table)?.name}`);
          progress.advance(outcomes.length + (progress.done === 0 ? first : 0));
        }
        const out = outcomes.every(Array.isArray) ? (outcomes as Batch) : yield* settle(frame, attempt, rows, outcomes);
        if (out.length > 0) yield out;
        rows = rows.slice(outcomes.length);
      }
    }
  }
  return { positions, untilSettled };
}

export function compileInput(catalog: Catalog, plan: PlanOf<'modify'>): Runner {
  if (plan.inTurn) return compileRowByRow(catalog, plan.input);
  return lookingAhead(catalog, plan) ?? compilePlan(catalog, plan.input);
}

/** Gives the writer for each run of a statement. */
export function compileWriter(
  catalog: Catalog,
  { table: oid, sets, admits }: PlanOf<'modify'>,
): (frame: Frame) => Writer {
  const table = catalog.get(oid, 'table');
  if (!admits) return (frame) => writerFor(frame.statement, table, sets);
  const checks = {
    insert: compileExpressions(catalog, admits.row, [admits.insert]),
    update: compileExpressions(catalog, admits.row, [admits.update]),
  };
  return (frame) => writerFor(frame.statement, table, sets, (action, rows) => checks[action](frame, rows));
}

/** Whether the new version of a row still qualifies. No condition sees one that an earlier has not passed, as it may hide it. */
export const compileRecheck = (catalog: Catalog, plan: PlanOf<'lock' | 'modify'>): Evaluator =>
  compileExpressions(catalog, outputOf(plan.input), [
    and(plan.recheck.map((condition) => ({ kind: 'coalesce', type: condition.type, args: [condition, FALSE] }))),
  ]);

export function compileModify(catalog: Catalog, plan: PlanOf<'modify'>): Runner {
  const writerOf = compileWriter(catalog, plan);
  const input = compileInput(catalog, plan);
  const evaluate =
    plan.action === 'delete' ? undefined : compileExpressions(catalog, outputOf(plan.input), plan.values);
  const { positions, untilSettled } = compileRetries(catalog, plan);
  function* attempt(frame: Frame, given: Batch, snapshot?: Timestamp): Task<(Row | Refusal)[]> {
    const writer = writerOf(frame);
    const updated = evaluate && (yield* evaluate(frame, given, true));
    const rows = updated && updated.length < given.length ? given.slice(0, updated.length) : given;
    if (plan.action === 'insert' && updated) {
      const kept = yield* writer.insert(updated);
      const some = kept.length < rows.length ? new Set(kept) : undefined;
      return rows.map((row, i) => (some?.has(updated[i] as Row) === false ? SKIPPED : joined(row, updated[i] as Row)));
    }
    const changes = rows.map((row, i) => ({ row, old: pick(row, positions), now: updated?.[i] ?? null }));
    const refused = yield* writer.change(changes, snapshot);
    return changes.map((change) => refused.get(change) ?? joined(change.row, change.now ?? change.old));
  }
  return (frame) => untilSettled(frame, attempt, input(frame));
}

export function compileLock(catalog: Catalog, plan: PlanOf<'lock'>): Runner {
  const table = catalog.get(plan.table, 'table');
  const input = compilePlan(catalog, plan.input);
  const { positions, untilSettled } = compileRetries(catalog, plan);
  function* attempt(frame: Frame, [row = []]: Batch, snapshot?: Timestamp): Task<(Row | Refusal)[]> {
    const stored = pick(row, positions);
    const [holder = table] = table.partitioning ? yield* leavesFor(frame.statement, table, [stored]) : [];
    const locks = new WriteSet<null>(holder, plan.onBusy !== 'wait');
    locks.add(null, TableLayout.of(catalog, holder).addressOf(rowIn(table, holder, stored)), 'lock', plan.mode);
    const refusal = (yield* locks.send(frame.statement, { snapshot }))[0]?.[1];
    if (refusal?.kind === 'busy' && plan.onBusy === 'error') {
      throw new SqlError(SqlState.lockNotAvailable, `could not obtain lock on row in relation "${table.name}"`);
    }
    return [
      refusal?.kind === 'changed' && refusal.row
        ? { ...refusal, row: rowIn(holder, table, refusal.row) }
        : (refusal ?? row),
    ];
  }
  // A row at a time, so that a LIMIT above locks no more rows than it returns.
  return (frame) => untilSettled(frame, attempt, singly(input(frame)));
}
