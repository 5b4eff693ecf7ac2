// Runs a subplan on the node that holds its fragment. The caller asks for each batch, one ahead of its own
// reading, so a slow consumer holds back the producer and nothing piles up.
import { LRUCache } from 'lru-cache';
import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { CatalogChange } from '../../catalog/schema/catalog.ts';
import type { Fragment, NodeName } from '../../catalog/schema/placement.ts';
import { Settings } from '../../catalog/settings.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { ReadView } from '../../storage/store/tree.ts';
import { BATCH_ROWS, nextBatch, runTask, type Stream, type Task, wait } from '../../storage/stream.ts';
import type { Plan } from '../algebra/plan.ts';
import { outerColumnsOf } from '../algebra/walk.ts';
import { type Channel, Unreachable } from '../cluster/channel.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { admitRead } from '../cluster/reads.ts';
import { compilePlan } from './compile.ts';
import { Control } from './control.ts';
import { Frame, type Runner } from './frame.ts';

interface OpenRequest {
  readonly cursor: number;
  readonly planId: number;
  /** Left out once the node has had it. */
  readonly plan?: Plan;
  readonly fragment: Fragment;
  readonly view: ReadView;
  /** The transaction has written to this store, so a read that cannot find those writes must fail. */
  readonly joined: boolean;
  readonly params: Row;
  readonly outer: Record<number, Value>;
  readonly env: Omit<Env, 'catalog' | 'settings'>;
  readonly settings: Settings['changed'];
  readonly catalogVersion: number;
  readonly catalogChanges: readonly CatalogChange[];
}

interface Reply {
  readonly rows: Row[];
  readonly done: boolean;
}

interface Cursor {
  readonly control: Control;
  stream?: Stream;
  busy: boolean;
}

/** What one peer has open on this node. It all ends with that peer's channel. */
class Visitor {
  static readonly #all = new WeakMap<Channel, Visitor>();
  readonly plans = new LRUCache<number, Runner>({ max: 1000 });
  readonly cursors = new Map<number, Cursor>();

  static of(caller: Channel | undefined): Visitor {
    const channel = must(caller);
    const known = Visitor.#all.get(channel);
    if (known) return known;
    const visitor = new Visitor();
    Visitor.#all.set(channel, visitor);
    channel.closed.promise.then(() => {
      for (const id of visitor.cursors.keys()) visitor.close(id);
    });
    return visitor;
  }

  close(id: number): void {
    const cursor = this.cursors.get(id);
    this.cursors.delete(id);
    if (cursor?.busy) cursor.control.stop(new SqlError(SqlState.queryCanceled, 'the caller has stopped reading'));
    else cursor?.stream?.return();
  }

  *read(id: number): Task<Reply> {
    const cursor = must(this.cursors.get(id));
    const stream = must(cursor.stream);
    const rows: Row[] = [];
    let done = true;
    cursor.busy = true;
    try {
      for (let batch = yield* nextBatch(stream); batch; batch = yield* nextBatch(stream)) {
        rows.push(...batch);
        if (rows.length < BATCH_ROWS) continue;
        done = false;
        break;
      }
      return { rows, done };
    } finally {
      cursor.busy = false;
      if (done) this.close(id);
      if (!this.cursors.has(id)) stream.return();
    }
  }
}

function* openCursor(node: Node, request: OpenRequest, visitor: Visitor, cursor: Cursor): Task<Reply | null> {
  const { planId, plan, fragment, view, catalogVersion, catalogChanges } = request;
  try {
    if (node.snapshots.catalog.version < catalogVersion)
      yield* wait(node.snapshots.catchUp({ timestamp: 0, catalogVersion }));
    const catalog = catalogChanges.length > 0 ? node.snapshots.catalog.with(catalogChanges) : node.snapshots.catalog;
    if (plan) visitor.plans.set(planId, compilePlan(catalog, plan));
    const run = visitor.plans.get(planId);
    if (!run) return null;
    yield* admitRead(node, { store: fragment.store, view, joined: request.joined });
    const env = { ...request.env, catalog, settings: new Settings(request.settings) };
    cursor.stream = run(new Frame(node, env, view, cursor.control, request.params, request.outer, fragment));
  } finally {
    if (!cursor.stream) visitor.cursors.delete(request.cursor);
  }
  return yield* visitor.read(request.cursor);
}

/** Gives null if the node does not have the plan. */
const open = defineProcedure('cursor.open', (node, request: OpenRequest, caller) => {
  const visitor = Visitor.of(caller);
  const cursor = { control: new Control(node.host.clock), busy: true };
  visitor.cursors.set(request.cursor, cursor);
  return runTask(openCursor(node, request, visitor, cursor), cursor.control);
});

const fetch = defineProcedure('cursor.fetch', (node, id: number, caller) => {
  const visitor = Visitor.of(caller);
  const cursor = visitor.cursors.get(id);
  if (!cursor) throw new Unreachable(node.name, `the link to node ${node.name} broke during the read`);
  return runTask(visitor.read(id), cursor.control);
});

const close = defineProcedure('cursor.close', (_, id: number, caller) => Visitor.of(caller).close(id));

let lastId = 0;
const ignore = () => {};

export class RemotePlan {
  readonly #id = ++lastId;
  readonly #sentTo = new Set<NodeName>();

  constructor(
    private readonly plan: Plan,
    private readonly table: string,
  ) {}

  *open(frame: Frame, fragment: Fragment, target: NodeName): Stream {
    const { node } = frame;
    const request = this.#request(frame, fragment);
    const send = (withPlan: boolean) =>
      wait(node.call(target, open, withPlan ? { ...request, plan: this.plan } : request));
    let done = false;
    try {
      let reply = (yield* send(!this.#sentTo.has(target))) ?? must(yield* send(true));
      this.#sentTo.add(target);
      while (!reply.done) {
        const next = Promise.resolve(node.call(target, fetch, request.cursor));
        next.catch(ignore);
        yield reply.rows;
        reply = yield* wait(next);
      }
      done = true;
      if (reply.rows.length > 0) yield reply.rows;
    } catch (error) {
      if (error instanceof Unreachable && error.constructor === Unreachable)
        error.message = `fragment ${fragment.id} of table "${this.table}" is on node ${target}, which cannot be reached`;
      throw error;
    } finally {
      if (!done) Promise.resolve(node.call(target, close, request.cursor)).catch(ignore);
    }
  }

  #request({ statement, view, params, outer }: Frame, fragment: Fragment): OpenRequest {
    const { database, user, transactionTime, statementTime, transaction } = statement;
    return {
      cursor: ++lastId,
      planId: this.#id,
      fragment,
      view,
      joined: transaction.stores.has(fragment.store),
      params,
      outer: Object.fromEntries([...outerColumnsOf(this.plan)].map((id) => [id, outer[id] ?? null])),
      env: { database, user, transactionTime, statementTime },
      settings: statement.settings.changed,
      catalogVersion: statement.catalog.version,
      // A plan names storage and not tables, so only types and functions are looked up there.
      catalogChanges: transaction.catalogChanges.filter(([, object]) => object?.kind !== 'table'),
    };
  }
}
