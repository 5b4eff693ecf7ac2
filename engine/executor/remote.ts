// Runs a subplan on another node. The caller asks for each batch, one ahead of its own reading, so a slow consumer
// holds back the producer and nothing piles up. The subplan may itself read from further nodes.

import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { CatalogChange } from '../../catalog/schema/catalog.ts';
import type { Fragment, NodeName, StorageId, StoreId } from '../../catalog/schema/placement.ts';
import { defineSetting, unpackSettings } from '../../catalog/settings.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { ReadView } from '../../storage/store/tree.ts';
import { BATCH_ROWS, runTask, type Stream, type Task, wait } from '../../storage/stream.ts';
import type { Plan } from '../algebra/plan.ts';
import { outerColumnsOf } from '../algebra/walk.ts';
import { type Channel, Unreachable } from '../cluster/channel.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { admitRead } from '../cluster/reads.ts';
import { countShipped, drivingStorage } from '../measurement/accesses.ts';
import { Load } from '../statistics/load.ts';
import { compilePlan } from './compile.ts';
import { Control } from './control.ts';
import { withoutHomeInputs } from './exchange-scope.ts';
import { Frame, type Runner } from './frame.ts';
import { markLocalGathers } from './local-gather.ts';
import { addReport, newPartId, type Report, takeReport } from './measure.ts';
import { type PackedStream, unpackRows } from './row-packing.ts';
import { type Errand, runErrandPacked } from './site.ts';

defineSetting({
  name: 'skerry.compression',
  initial: 'auto',
  kind: 'enum',
  choices: ['auto', 'on', 'off'],
  planNeutral: true,
  description: 'Whether rows are compressed between nodes. With auto, they are on links that have proved slow.',
});

const MIN_COMPRESSED_BYTES = 512;
/** The first reply has one batch, so that a reader who wants few rows gets them soon. Later ones grow to this. */
const REPLY = { rows: 16 * BATCH_ROWS, bytes: 256 * 1024 };

const bytesIn = (batches: readonly Buffer[]): number => batches.reduce((sum, { length }) => sum + length, 0);

/** All that another node needs to know of a statement. */
interface Origin {
  readonly env: Omit<Env, 'catalog' | 'settings'>;
  readonly settings: string;
  readonly catalogVersion: number;
  readonly catalogChanges: readonly CatalogChange[];
  /** The transaction has written to these, so a read that cannot find those writes must fail. */
  readonly joined: readonly StoreId[];
}

const visitingOrigin = ({ env }: Frame): Origin | undefined => (env as { visiting?: Origin }).visiting;

export const hasJoined = (frame: Frame, store: StoreId): boolean =>
  visitingOrigin(frame)?.joined.includes(store) ?? frame.statement.transaction.stores.has(store);

function originOf(frame: Frame): Origin {
  const known = visitingOrigin(frame);
  if (known) return known;
  const { database, user, transactionTime, statementTime, transaction, settings, catalog } = frame.statement;
  return {
    env: { database, user, transactionTime, statementTime },
    settings: settings.packed,
    catalogVersion: catalog.version,
    // A plan names storage and not tables, so only types and functions are looked up there.
    catalogChanges: transaction.catalogChanges.filter(([, object]) => object?.kind !== 'table'),
    joined: [...transaction.stores.keys()],
  };
}

interface FetchRequest {
  readonly cursor: number;
  readonly compress: boolean;
}

interface OpenRequest extends FetchRequest {
  readonly planId: number;
  /** Left out once the node has had it. */
  readonly plan?: Plan;
  readonly fragment?: Fragment;
  readonly errand: Errand;
  readonly view: ReadView;
  readonly params: Row;
  readonly outer: Record<number, Value>;
  readonly origin: Origin;
}

interface Reply {
  readonly batches: readonly Buffer[];
  readonly compressed: boolean;
  readonly done: boolean;
  /** How long the rows took to make. The rest of the call's time is the link's. */
  readonly ms: number;
  readonly report?: Report;
}

interface Cursor {
  readonly control: Control;
  readonly transaction: string;
  stream?: PackedStream;
  replyRows: number;
  busy: boolean;
}

/** What one peer has open on this node. It all ends with that peer's channel. */
class Visitor {
  static readonly #all = new WeakMap<Channel, Visitor>();
  /** By the catalog's definitions, and weakly, as a plan keeps its version alive. */
  readonly #plans = new WeakMap<object, LRUCache<number, Runner>>();
  readonly cursors = new Map<number, Cursor>();

  private constructor(private readonly node: Node) {}

  static of(node: Node, caller: Channel | undefined): Visitor {
    const channel = must(caller);
    const known = Visitor.#all.get(channel);
    if (known) return known;
    const visitor = new Visitor(node);
    Visitor.#all.set(channel, visitor);
    channel.closed.promise.then(() => {
      for (const id of visitor.cursors.keys()) visitor.close(id);
    });
    return visitor;
  }

  get plans(): LRUCache<number, Runner> {
    const { definitions } = this.node.snapshots.catalog;
    const plans = this.#plans.get(definitions) ?? new LRUCache({ max: 1000 });
    this.#plans.set(definitions, plans);
    return plans;
  }

  add(id: number, transaction: string): Cursor {
    const cursor = { control: new Control(this.node.host.clock), transaction, replyRows: BATCH_ROWS, busy: true };
    this.cursors.set(id, cursor);
    this.node.service(Load).count(this.node.name, transaction, 1);
    return cursor;
  }

  close(id: number): void {
    const cursor = this.cursors.get(id);
    if (!cursor) return;
    this.cursors.delete(id);
    this.node.service(Load).count(this.node.name, cursor.transaction, -1);
    if (cursor.busy) cursor.control.stop(stopped());
    else cursor.stream?.return();
  }

  *read(cursor: Cursor, { cursor: id, compress }: FetchRequest): Task<Reply> {
    const { clock } = this.node.host;
    const stream = must(cursor.stream);
    const start = clock.monotonicMs();
    const { totals } = this.node.service(Load);
    const batches: Buffer[] = [];
    let [done, rows, bytes] = [true, 0, 0];
    cursor.busy = true;
    try {
      for (let { value } = stream.next(); value; { value } = stream.next()) {
        if (value instanceof Promise) {
          yield value;
          continue;
        }
        batches.push(value.bytes);
        rows += value.count;
        bytes += value.bytes.length;
        if (rows < cursor.replyRows && bytes < REPLY.bytes) continue;
        done = false;
        break;
      }
      const compressed = compress && bytes >= MIN_COMPRESSED_BYTES;
      const sent = compressed ? batches.map((batch) => deflateRawSync(batch, { level: 1 })) : batches;
      cursor.replyRows = Math.min(REPLY.rows, 4 * cursor.replyRows);
      totals.rowsSent += rows;
      totals.bytesSent += bytesIn(sent);
      return { batches: sent, compressed, done, ms: clock.monotonicMs() - start, report: takeReport(cursor.control) };
    } finally {
      cursor.busy = false;
      if (done) this.close(id);
      if (!this.cursors.has(id)) stream.return();
    }
  }
}

const stopped = () => new SqlError(SqlState.queryCanceled, 'the caller has stopped reading');

function* openCursor(node: Node, request: OpenRequest, visitor: Visitor, cursor: Cursor): Task<Reply | null> {
  const { planId, plan, fragment, errand, view, origin } = request;
  const { catalogVersion, catalogChanges, joined } = origin;
  try {
    if (node.snapshots.catalog.version < catalogVersion)
      yield* wait(node.snapshots.catchUp({ timestamp: 0, catalogVersion, lastSplit: 0 }));
    const catalog = catalogChanges.length > 0 ? node.snapshots.catalog.with(catalogChanges) : node.snapshots.catalog;
    if (plan) {
      markLocalGathers(plan, node);
      visitor.plans.set(planId, compilePlan(catalog, plan));
    }
    const run = visitor.plans.get(planId);
    if (!run) return null;
    if (fragment) yield* admitRead(node, { store: fragment.store, view, joined: joined.includes(fragment.store) });
    const env = { ...origin.env, catalog, settings: unpackSettings(origin.settings), visiting: origin };
    const frame = new Frame(node, env, view, cursor.control, request.params, request.outer, fragment, errand);
    if (errand.exchange) cursor.replyRows = REPLY.rows;
    cursor.stream = runErrandPacked(run, frame, errand);
  } finally {
    if (!cursor.stream) visitor.close(request.cursor);
  }
  return yield* visitor.read(cursor, request);
}

/** Gives null if the node does not have the plan. */
const open = defineProcedure('cursor.open', (node, request: OpenRequest, caller) => {
  const visitor = Visitor.of(node, caller);
  const cursor = visitor.add(request.cursor, request.view.transaction);
  return runTask(openCursor(node, request, visitor, cursor), cursor.control);
});

const fetch = defineProcedure('cursor.fetch', (node, request: FetchRequest, caller) => {
  const visitor = Visitor.of(node, caller);
  const cursor = visitor.cursors.get(request.cursor);
  if (!cursor) throw new Unreachable(node.name, `the link to node ${node.name} broke during the read`);
  return runTask(visitor.read(cursor, request), cursor.control);
});

const close = defineProcedure('cursor.close', (node, id: number, caller) => Visitor.of(node, caller).close(id));

const ignore = () => {};

export class RemotePlan {
  readonly #id = newPartId();
  readonly #sentTo = new Set<NodeName>();
  readonly #plan: Plan;
  readonly #storage: StorageId | undefined;

  constructor(
    plan: Plan,
    private readonly table: string,
  ) {
    this.#plan = withoutHomeInputs(plan);
    this.#storage = drivingStorage(plan);
  }

  open(frame: Frame, target: NodeName, errand: Errand, fragment?: Fragment): Stream {
    const { view, params } = frame;
    const outer = Object.fromEntries([...outerColumnsOf(this.#plan)].map((id) => [id, frame.outer[id] ?? null]));
    const request = {
      cursor: newPartId(),
      compress: false,
      planId: this.#id,
      fragment,
      errand,
      view,
      params,
      outer,
      origin: originOf(frame),
    };
    return this.#read(frame, target, request);
  }

  *#read(frame: Frame, target: NodeName, request: OpenRequest): Stream {
    const { node, env, view, control } = frame;
    const { cursor, fragment } = request;
    const load = node.service(Load);
    const compression = env.settings.text('skerry.compression');
    const compress = () => compression === 'on' || (compression === 'auto' && load.isSlow(target));
    const send = (plan?: Plan) => wait(node.call(target, open, { ...request, plan, compress: compress() }));
    const fetchNext = async () => {
      const start = node.host.clock.monotonicMs();
      const reply = await node.call(target, fetch, { cursor, compress: compress() });
      load.noteTransfer(target, bytesIn(reply.batches), node.host.clock.monotonicMs() - start - reply.ms);
      return reply;
    };
    let done = false;
    load.count(target, view.transaction, 1);
    try {
      let reply = (yield* send(this.#sentTo.has(target) ? undefined : this.#plan)) ?? must(yield* send(this.#plan));
      this.#sentTo.add(target);
      for (;;) {
        done = reply.done;
        const next = done ? undefined : fetchNext();
        next?.catch(ignore);
        const bytes = bytesIn(reply.batches);
        addReport(control, reply.report);
        control.shippedBytes += bytes;
        if (fragment && this.#storage) countShipped(frame, this.#storage, fragment, bytes);
        load.totals.bytesReceived += bytes;
        for (const [i, batch] of reply.batches.entries()) {
          const pause = i > 0 && control.pace();
          if (pause) yield pause;
          const rows = unpackRows(reply.compressed ? inflateRawSync(batch) : batch);
          load.totals.rowsReceived += rows.length;
          yield rows;
        }
        if (!next) return;
        reply = yield* wait(next);
      }
    } catch (error) {
      if (fragment && error instanceof Unreachable && error.constructor === Unreachable)
        error.message = `fragment ${fragment.number ?? fragment.id} of table "${this.table}" is on node ${target}, which cannot be reached`;
      throw error;
    } finally {
      load.count(target, view.transaction, -1);
      if (!done) Promise.resolve(node.call(target, close, cursor)).catch(ignore);
    }
  }
}
