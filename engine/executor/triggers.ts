// The parts of a write that are triggers' alone: those for each statement, and INSTEAD OF on views.
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { TriggerEvent, View } from '../../catalog/schema/definitions.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { Batch, Stream, Task } from '../../storage/stream.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import { fireBefore, fireStatementTriggers, type Triggered, triggersFor } from '../routines/triggers.ts';
import type { Statement } from '../session/statement.ts';
import { notingLoad } from '../statistics/after-load.ts';
import { pick } from '../tables/layout.ts';
import { transitionOf } from '../tables/triggered-writer.ts';
import { compilePlan } from './compile.ts';
import { compileEdit } from './edit.ts';
import { compileExpressions } from './evaluate.ts';
import type { Frame, Runner } from './frame.ts';
import { compileMerge } from './merge.ts';
import { compileModify, eachBatch } from './modify.ts';
import { positionsOf } from './row-order.ts';
import { compileUpsert } from './upsert.ts';

const EVENTS: readonly TriggerEvent[] = ['insert', 'update', 'delete'];

/** Several parts of one statement may write a relation, and its triggers still fire once. */
const fired = new WeakMap<Statement, Set<string>>();

function* withStatementTriggers(frame: Frame, relation: Triggered, plan: PlanOf<'modify'>, run: Runner): Stream {
  const { statement } = frame;
  const seen = fired.get(statement) ?? new Set();
  const does = (event: TriggerEvent) => plan.action === event || plan.cases?.some(({ action }) => action === event);
  const events = EVENTS.filter((event) => does(event) && !seen.has(`${relation.oid} ${event}`));
  for (const event of events) {
    fired.set(statement, seen.add(`${relation.oid} ${event}`));
    yield* fireStatementTriggers(statement, relation, 'before', event, plan.sets);
  }
  yield* run(frame);
  for (const event of events.reverse()) {
    const transition = relation.kind === 'table' ? transitionOf(statement, relation, event) : undefined;
    statement.atEnd(() => fireStatementTriggers(statement, relation, 'after', event, plan.sets, transition));
  }
}

function compileInsteadOf(catalog: Catalog, view: View, plan: PlanOf<'modify'>): Runner {
  const event = plan.action as TriggerEvent;
  const input = compilePlan(catalog, plan.input);
  const evaluate = compileExpressions(catalog, outputOf(plan.input), plan.values);
  const positions = positionsOf(outputOf(plan.input), plan.row);
  function* handle(frame: Frame, rows: Batch): Task<Batch> {
    const triggers = triggersFor(frame.statement, view, 'instead of', event, true);
    const done: Row[] = [];
    for (const row of rows) {
      const old = event === 'insert' ? undefined : pick(row, positions);
      const now = event === 'delete' ? undefined : (yield* evaluate(frame, [row]))[0];
      if (yield* fireBefore(frame.statement, view, triggers, { event, old, now }))
        done.push(row.concat(now ?? old ?? []));
    }
    return done;
  }
  return (frame) => eachBatch(input(frame), (rows) => handle(frame, rows));
}

/** A write that is expected to have fewer rows is not watched. COPY's are unknown, and guessed at more. */
const FEW_ROWS = 100;

export function compileWrite(catalog: Catalog, plan: PlanOf<'modify'>): Runner {
  const relation = catalog.find(plan.table) as Triggered;
  const write =
    relation.kind === 'view'
      ? compileInsteadOf(catalog, relation, plan)
      : (plan.conflict ? compileUpsert : plan.action === 'merge' ? compileMerge : compileModify)(catalog, plan);
  const mayLoad = relation.kind === 'table' && plan.action !== 'update' && (plan.estimate?.rows ?? 0) >= FEW_ROWS;
  const run: Runner = mayLoad ? (frame) => notingLoad(frame.node, relation, write(frame)) : write;
  if (relation.triggers?.some(({ forEachRow }) => !forEachRow))
    return (frame) => withStatementTriggers(frame, relation, plan, run);
  let edit: Runner | undefined;
  return (frame) => {
    if (!frame.statement.hop?.isEdit) return run(frame);
    edit ??= compileEdit(catalog, plan);
    return edit(frame);
  };
}
