// Asks the optimizer what the recorded workload would cost if tables were stored otherwise. Nothing is built.
import { SqlError } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { type Index, isOrdered, type Oid, type Table } from '../../catalog/schema/objects.ts';
import {
  bucketOf,
  type NodeName,
  type Placement,
  type StorageId,
  type StoreId,
} from '../../catalog/schema/placement.ts';
import type { Task } from '../../storage/stream.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { somePlan } from '../algebra/walk.ts';
import type { Node } from '../cluster/node.ts';
import { groupOfStore } from '../cluster/parity/group.ts';
import { parseStoreId } from '../cluster/replication/store-record.ts';
import { COST } from '../optimizer/cost.ts';
import { Planner } from '../optimizer/planner.ts';
import { Load } from '../statistics/load.ts';
import { tableRows } from '../statistics/row-counts.ts';
import { treeName } from '../tables/layout.ts';
import { sumOf, WRITE_COST } from './advice.ts';
import { callsBeside, type Job, paced, type Workload } from './workload.ts';

export const copiesOf = ({ placement: { fragments } }: Table): number =>
  Math.min(...fragments.map(({ store }) => parseStoreId(store).home.length));

/** Such a table's fragments must lie in whole groups of nodes, so its placement is left alone. */
export const hasParity = ({ placement }: Table): boolean =>
  placement.fragments.some(({ store }) => groupOfStore(store));

/** An inverted index has many terms for a row, though each costs less than an entry. */
export const entriesForRow = (index: Index): number => (isOrdered(index) ? 1 : 4);

/** The planner leaves out what a write costs beyond finding its rows, since it has no choice in that. */
function writeCost({ placement, indexes }: Table, { action, sets }: PlanOf<'modify'>, rows: number, copies: number) {
  const { rowKey, distribution, fragments } = placement;
  const isChanged = (columns: readonly number[]) =>
    action !== 'update' || columns.some((column) => column < 0 || (sets?.includes(column) ?? true));
  const moves = isChanged([...rowKey, ...distribution.columns]);
  const touched = indexes.filter(({ keys }) => moves || isChanged(keys.map(({ column }) => column)));
  const guards = touched.filter(({ oid }) => placement.indexes[oid]?.guard !== undefined).length;
  const entries =
    guards + sumOf(touched, (index) => (placement.indexes[index.oid]?.entries ? entriesForRow(index) : 0));
  const places = distribution.kind === 'replicated' ? fragments.length : 1;
  // Each further store takes a call for the write, and two for the commit.
  const calls = 3 * (places - 1 + guards);
  return rows * (1 + entries * (action === 'update' ? 2 : 1)) * WRITE_COST * copies * places + calls * COST.remoteCall;
}

/** The planner counts the time that one statement waits, in which calls overlap. A workload pays for each in full. */
function fanOutCost(plan: Plan, isRemote: (store: StoreId) => boolean): number {
  let calls = 0;
  somePlan(plan, (part) => {
    if (part.kind !== 'gather' || part.colocated || part.distribution.kind === 'replicated') return false;
    const { equal, lower, upper } = part.bounds;
    if (equal.length === 0 && !lower && !upper)
      calls += Math.max(0, part.fragments.filter(({ store }) => isRemote(store)).length - 1);
    return false;
  });
  return calls * COST.remoteCall;
}

/** How a change of design would fare, over all recorded calls. */
export interface Verdict {
  readonly gain: number;
  /** What the jobs that get cheaper cost now, and how often they ran. */
  readonly before: number;
  readonly calls: number;

  /** What the other jobs would lose. It has been taken off the gain. */
  readonly loss: number;
}

/** Tables as they might be, by OID. Any other is as it is. */
export type Design = ReadonlyMap<Oid, Table>;

export const withTables = (design: Design, tables: readonly Table[]): Design =>
  new Map([...design, ...tables.map((table) => [table.oid, table] as const)]);

export class WhatIf {
  /** The rows of trees that do not exist. */
  readonly #rows = new Map<string, number>();
  readonly #costs = new Map<Job, Map<string, number>>();
  readonly #versions = new Map<Table | undefined, number>();
  readonly #catalogs = new WeakMap<Design, Catalog>();
  #lastId = 0;

  constructor(readonly workload: Workload) {}

  tableIn(design: Design, oid: Oid): Table {
    return design.get(oid) ?? this.workload.env.catalog.get(oid, 'table');
  }

  rowsOf({ oid }: Table): number {
    return tableRows(this.workload.node, this.workload.env.catalog.get(oid, 'table'));
  }

  /** An OID or a storage id that nothing real has. */
  newId(): number {
    return --this.#lastId;
  }

  /** Storage for rows as linear hashing would deal them, which is even only over a power of two. */
  newRows({ distribution, fragments }: Pick<Placement, 'distribution' | 'fragments'>, rows: number): StorageId {
    const storage = this.newId();
    const span = 2 ** Math.ceil(Math.log2(fragments.length));
    const shares = fragments.map((): number => 0);
    for (let hash = 0; hash < span; hash++) (shares[bucketOf(hash, fragments.length)] as number) += 1 / span;
    for (const [i, { id }] of fragments.entries())
      this.#rows.set(treeName(storage, id), rows * (distribution.kind === 'replicated' ? 1 : (shares[i] ?? 0)));
    return storage;
  }

  /** The cluster as the planner on `origin` would see it when idle, so that advice does not follow a moment's load. */
  #seenFrom(origin: NodeName): Node {
    const { node } = this.workload;
    const view: Node = Object.create(node);
    const idle = new Load(view);
    return Object.assign(view, {
      name: origin,
      service: <T>(Service: new (node: Node) => T) => (Object.is(Service, Load) ? idle : node.service(Service)),
      estimatedRows: (store: StoreId, tree: string) => this.#rows.get(tree) ?? node.estimatedRows(store, tree),
    });
  }

  /** The optimizer's estimate for one call, averaged over the job's samples. */
  #estimate({ samples, role, origin }: Job, design: Design): number {
    const { env, node } = this.workload;
    const catalog = this.#catalogs.get(design) ?? (design.size > 0 ? env.catalog.with(design) : env.catalog);
    this.#catalogs.set(design, catalog);
    const costOf = ({ plan, output }: Job['sample']) => {
      const physical = new Planner({ ...env, catalog, user: role }, this.#seenFrom(origin)).optimize(plan, output);
      return physical.estimate.cost + fanOutCost(physical, (store) => node.map.primaryOf(store) !== origin);
    };
    return sumOf(samples, costOf) / samples.length;
  }

  /** Of one call. A job that can no longer be planned costs nothing under any design. */
  *cost(job: Job, design: Design): Task<number> {
    const key = job.tables.map((oid) => this.#versionOf(design.get(oid))).join();
    const known = this.#costs.get(job) ?? new Map<string, number>();
    this.#costs.set(job, known);
    if (known.has(key)) return known.get(key) as number;
    yield* paced(this.workload);
    let cost = 0;
    try {
      cost = this.#estimate(job, design);
      for (const { table, plan } of job.sample.usage.writes) {
        const written = this.tableIn(design, table.oid);
        cost += writeCost(written, plan, job.rows, copiesOf(written));
      }
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
    }
    known.set(key, cost);
    return cost;
  }

  #versionOf(table: Table | undefined): number {
    if (!this.#versions.has(table)) this.#versions.set(table, this.#versions.size);
    return this.#versions.get(table) as number;
  }

  *compare(design: Design, changed: readonly Table[], matters = (_: Job) => true): Task<Verdict> {
    const next = withTables(design, changed);
    const outcomes = [];
    for (const job of new Set(changed.flatMap(({ oid }) => this.workload.jobsOn(oid).filter(matters)))) {
      const before = yield* this.cost(job, design);
      outcomes.push({ job, before, saved: before - (yield* this.cost(job, next)) });
    }
    // A hair's difference would only water down the share that is saved.
    const helped = outcomes.filter(({ before, saved }) => saved > 0.01 * before);
    const gainers = helped.map(({ job }) => job);
    const loss = sumOf(outcomes, ({ job, saved }) => (saved < 0 ? -saved * callsBeside(job, gainers) : 0));
    return {
      gain: sumOf(helped, ({ job, saved }) => job.calls * saved) - loss,
      before: sumOf(helped, ({ job, before }) => job.calls * before),
      calls: sumOf(gainers, ({ calls }) => calls),
      loss,
    };
  }
}
