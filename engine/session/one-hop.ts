// Under READ COMMITTED, a statement that reads at most one fragment needs no timestamp from the system store: that
// fragment's store has every acknowledged commit that matters to it. So it costs one hop, to that store.

import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import type { Row } from '../../catalog/types/type.ts';
import { nextBatch, type Task } from '../../storage/stream.ts';
import { type Plan, type PlanOf, passesThrough } from '../algebra/plan.ts';
import { somePlan } from '../algebra/walk.ts';
import { Misaddressed } from '../cluster/channel.ts';
import { isOneFragment } from '../executor/bounds.ts';
import { copyReadBy } from '../executor/conformal-read.ts';
import { partsOfEdit } from '../executor/edit.ts';
import { resumed } from '../executor/interleave.ts';
import { readsDirectly } from '../executor/local-gather.ts';
import { adjustImage } from '../growth/images.ts';
import { liesBeside, looksAround, tableOf } from '../growth/refit.ts';
import { isEveryNodeUp } from '../partial/missing.ts';
import { isPlainWhileWhole } from '../partial/profile.ts';
import { TableLayout } from '../tables/layout.ts';
import type { QueryPlan } from './query-plan.ts';
import type { Result } from './result.ts';
import { runPlan } from './run-plan.ts';
import type { Statement } from './statement.ts';

export interface OneHop {
  readonly plan: QueryPlan;
  /** The one that it reads, if any. */
  readonly table?: Table;
  /** It is an UPDATE or DELETE that the row's store can do by itself. */
  readonly isEdit?: boolean;
  /** Nothing can fail after its write, so the commit can go with that. */
  readonly endsWithWrite?: boolean;
}

/** These run their input once. */
const ONCE: readonly string[] = ['project', 'filter', 'limit', 'sort', 'aggregate', 'window'];
const NEED_SNAPSHOTS: readonly string[] = ['scan', 'foreign', 'dispatch', 'exchange', 'lock'];

const coreOf = (plan: Plan): Plan => (ONCE.includes(plan.kind) ? coreOf((plan as PlanOf<'filter'>).input) : plan);

function insertsOnePlainRow(catalog: Catalog, { action, input, table: oid }: PlanOf<'modify'>): boolean {
  const [source, table] = [coreOf(input), catalog.find(oid)];
  if (action !== 'insert' || source.kind !== 'values' || source.rows.length !== 1 || table?.kind !== 'table')
    return false;
  if (table.partitioning || table.triggers?.length || table.foreignKeys.length > 0) return false;
  const { hasExclusions, deferrable } = TableLayout.of(catalog, table);
  return !hasExclusions && deferrable.length === 0 && table.placement.distribution.kind !== 'replicated';
}

function oneHopOf(statement: Statement, plan: QueryPlan): OneHop | null {
  const { catalog } = statement;
  const { physical } = plan;
  const gathers: PlanOf<'gather'>[] = [];
  let writes = 0;
  const needsSnapshot = somePlan(physical, (part) => {
    if (part.kind === 'gather') gathers.push(part);
    if (part.kind === 'modify') writes++;
    return NEED_SNAPSHOTS.includes(part.kind) || looksAround(catalog, part);
  });
  if (needsSnapshot || plan.bound.tag === 'CALL') return null;
  if (plan.needsCare && !isPlainWhileWhole(statement, plan.bound.plan)) return null;
  const [gather, ...others] = gathers;
  const core = coreOf(physical);
  // Whatever stands above a write, such as RETURNING or a view's check, could still fail.
  const top = physical.kind === 'project' && physical.columns.every(passesThrough) ? physical.input : physical;
  const isLast = writes === 1 && top.kind === 'modify' && !plan.columns;
  if (!gather) return { plan, endsWithWrite: isLast && insertsOnePlainRow(catalog, top) };
  const table = tableOf(catalog, gather);
  if (core.kind === 'modify') {
    const isEdit = writes === 1 && others.length === 0 && partsOfEdit(catalog, core);
    return isEdit ? { plan, table, isEdit: true, endsWithWrite: isLast } : null;
  }
  const isAtOneStore =
    core === gather && isOneFragment(gather) && others.every((other) => liesBeside(catalog, other, gather));
  // Only a primary can read without a snapshot, and further conformal copies are at backups.
  if (copyReadBy(gather.input)) return null;
  return table && isAtOneStore && writes === 0 && !plan.isHeavy && !readsDirectly(gather) ? { plan, table } : null;
}

const known = new WeakMap<QueryPlan, OneHop | null>();

/** For a client's own statement in a cluster, under READ COMMITTED. */
export function* runInCluster(statement: Statement, given: QueryPlan, params: Row): Task<Result> {
  // With partial results on, it first runs as if they were off, unless something is known to be down.
  let mayLack = given.needsCare && !isEveryNodeUp(statement.node);
  for (let plan = given; ; plan = plan.fittedTo(statement)) {
    if (!known.has(plan)) known.set(plan, oneHopOf(statement, plan));
    // Other nodes know nothing of the transaction's own definitions.
    const isUsual = statement.catalog === statement.snapshot.catalog && !statement.session.isWary && !mayLack;
    const hop = (isUsual && known.get(plan)) || undefined;
    statement.hop = hop;
    try {
      const result = yield* runPlan(statement, plan, params);
      if (!hop?.table || plan.writes || !(statement.snapshot.isRecent || plan.needsCare)) return result;
      // The address may prove wrong or the store lost, and that must show while the statement can still start again.
      const rows = must(result.rows);
      statement.onClose(() => rows.return());
      return { ...result, rows: resumed(yield* nextBatch(rows), rows) };
    } catch (error) {
      if (!hop) throw error;
      if (!(error instanceof Misaddressed)) {
        mayLack = plan.needsCare && !plan.writes && error instanceof SqlError && error.code === SqlState.systemError;
        if (mayLack) continue;
        throw error;
      }
      // The image may be later than the snapshot.
      if (statement.snapshot.isRecent) yield* statement.renewSnapshot();
      yield* adjustImage(statement, must(hop.table), error.image, ++statement.forwards);
    }
  }
}
