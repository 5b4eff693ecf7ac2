import { isTemporary } from '../../catalog/schema/names.ts';
import type { Row } from '../../catalog/types/type.ts';
import { inBatches, type Stream, type Task, wait } from '../../storage/stream.ts';
import { somePlan } from '../algebra/walk.ts';
import { Frame } from '../executor/frame.ts';
import { RowBuffer } from '../executor/row-buffer.ts';
import { Meter } from '../measurement/shapes.ts';
import { startWithCare } from '../partial/read.ts';
import { Admission } from '../resources/admission.ts';
import { supervise } from '../resources/supervise.ts';
import { mustQueue, Writers } from '../resources/writers.ts';
import { declareReads } from '../transactions/serializable.ts';
import type { QueryPlan } from './query-plan.ts';
import type { Result } from './result.ts';
import { checkWritable, type Statement } from './statement.ts';

const writesOnlyTemporaries = ({ catalog }: Statement, { bound }: QueryPlan): boolean =>
  !somePlan(
    bound.plan,
    (part) => (part.kind === 'modify' || part.kind === 'lock') && !isTemporary(catalog, catalog.find(part.table)),
  );

/** Asks the system store for what the plan cannot do without: a real snapshot, or the splits that its image lacks. */
function* withEnoughKnown(statement: Statement, given: QueryPlan): Task<QueryPlan> {
  if (statement.snapshot.isRecent) yield* statement.renewSnapshot();
  const plan = given.fittedTo(statement);
  if (statement.snapshot.splitsKnownTo === undefined) return plan.checkedFor(statement);
  if (plan.canBeForwarded && !statement.session.isWary) return plan;
  yield* wait(statement.node.snapshots.complete(statement.snapshot));
  return plan.checkedFor(statement);
}

/** A plan that writes runs to its end at once, whether or not anyone reads what it returns. */
export function* runPlan(statement: Statement, given: QueryPlan, params: Row): Task<Result> {
  const { isRecent, routesByImage } = statement.snapshot;
  const { hop } = statement;
  const mayLack = (isRecent || routesByImage) && !(hop?.plan === given && (isRecent || hop.isEdit));
  const plan = mayLack ? yield* withEnoughKnown(statement, given) : given;
  const { columns, bound } = plan;
  const isCall = bound.tag === 'CALL';
  if (plan.writes && statement.transaction.readOnly && !writesOnlyTemporaries(statement, plan))
    checkWritable(statement, bound.tag.replace(' 0', ''));
  if (statement.transaction.level === 'serializable') yield* declareReads(statement, plan.relations);
  if (typeof statement.origin === 'object') statement.session.control.running = { statement, plan, params };
  const meter = Meter.start(statement, plan, params);
  if (plan.writes && mustQueue(statement)) yield* statement.node.service(Writers).enter(statement);
  const ticket = plan.isSupervised ? yield* supervise(statement, plan) : undefined;
  const started =
    (plan.needsCare && hop?.plan !== plan) || statement.session.isWary
      ? yield* startWithCare(statement, plan, params)
      : plan.run(Frame.of(statement, params));
  const metered = meter ? meter.watch(started) : started;
  const rows = ticket ? statement.node.service(Admission).watch(ticket, metered) : metered;
  if (!plan.writes && !isCall)
    return { columns, rows, tag: (count) => `${bound.tag} ${count}`, close: () => statement.close() };
  statement.plan = plan;
  const returned =
    columns && new RowBuffer({ node: statement.node, env: statement, control: statement.session.control });
  if (returned) statement.onClose(() => returned.clear());
  let count = 0;
  for (const item of rows) {
    if (item instanceof Promise) yield item;
    else {
      count += item.length;
      if (returned) for (const row of item) returned.push(row);
    }
  }
  if (statement.hasWorkAtEnd) yield* statement.finish();
  const tag = isCall ? bound.tag : `${bound.tag} ${count}`;
  if (!returned || returned.isShort) return { columns, rows: returned && inBatches(returned.batchFrom(0)), tag };
  return { columns, rows: rowsOf(returned), tag, close: () => statement.close() };
}

function* rowsOf(buffer: RowBuffer): Stream {
  for (let position = 0; position < buffer.length; ) {
    const batch = buffer.batchFrom(position);
    position += batch.length;
    yield batch;
  }
}
