// What a subplan is asked to do at one site, whether the asker is on the same node or another.

import { must } from '../../catalog/errors.ts';
import type { StorageId } from '../../catalog/schema/placement.ts';
import type { Row } from '../../catalog/types/type.ts';
import { BatchGauge } from '../../storage/footprint.ts';
import type { Store } from '../../storage/store/store.ts';
import type { Timestamp } from '../../storage/store/tree.ts';
import { type Stream, type Task, wait } from '../../storage/stream.ts';
import type { ColumnId } from '../algebra/expression.ts';
import { Misaddressed } from '../cluster/channel.ts';
import { checkAddresses } from '../growth/store-images.ts';
import { applyFilter, type BitFilter } from './bit-vector.ts';
import type { Control } from './control.ts';
import type { Frame, Runner } from './frame.ts';
import { Outbox, Outboxes, type Routing, type Scope } from './outbox.ts';
import { type PackedStream, packed, unpacked } from './row-packing.ts';
import { receiveSieves, type SentSieve } from './sieves.ts';

export interface Errand {
  /** Among its operator's sites. */
  readonly position: number;
  readonly scope?: Scope;
  /** Read one reader's part of an exchange, which runs the subplan only once for all. */
  readonly exchange?: Readonly<{ id: number; reader: number; routing?: Routing }>;
  /** Run once for each of `rows`, which hold values for these outer columns and last a tag to put behind each result. */
  readonly each?: Readonly<{ columns: readonly ColumnId[]; rows: readonly Row[] }>;
  readonly filter?: BitFilter;
  readonly sieves?: readonly SentSieve[];
  /**
   * The address comes from an image of the table with these rows, and may have been wrong by this time. In place of a
   * time, the site is to read the latest commits: of the one `key` that the subplan reads, or of the whole `store`.
   */
  readonly doubt?: Readonly<{ rows: StorageId; asOf: Timestamp | 'key' | 'store'; catalogVersion?: number }>;
}

export function outboxFor(
  frame: Frame,
  scope: Scope,
  id: number,
  position: number,
  routing: Routing | undefined,
  open: ConstructorParameters<typeof Outbox>[4],
): Outbox {
  const { node, env } = frame;
  const create = (budget: { bytes: number }) => new Outbox(node, budget, env.catalog, routing, open);
  return node.service(Outboxes).find(scope, `${id}:${position}`, env.settings.number('work_mem') * 1024, create);
}

function* forEach(run: Runner, frame: Frame, { columns, rows }: NonNullable<Errand['each']>): Stream {
  const gauge = new BatchGauge();
  const out: Row[] = [];
  for (const values of rows) {
    for (const [i, id] of columns.entries()) frame.outer[id] = values[i] ?? null;
    for (const item of run(frame)) {
      if (item instanceof Promise) yield item;
      else {
        for (const row of item) {
          out.push([...row, values[columns.length] ?? null]);
          if (gauge.isFilledBy(row)) yield out.splice(0);
        }
      }
    }
    const pause = frame.control.pace();
    if (pause) yield pause;
  }
  if (out.length > 0) yield out;
}

/** A timestamp that covers every acknowledged commit in a store, and no later version of the catalog. */
function* latestIn({ node, view }: Frame, store: Store, catalogVersion: number): Task<Timestamp> {
  // One that has only prepared here may have been acknowledged, under a timestamp that this store has yet to hear.
  const hasPrepared = [...store.transactions.values()].some(({ decider }) => decider !== undefined);
  if (!hasPrepared && store.latestAlteration <= view.snapshot) return Math.max(store.latestCommit, view.snapshot);
  const snapshot = yield* wait(node.snapshots.take(true));
  snapshot.release();
  // The sender then takes a snapshot, and finds that it must start again.
  if (snapshot.catalog.version !== catalogVersion) throw new Misaddressed({ tables: [], fragments: [] });
  return snapshot.timestamp;
}

function* runIfHere(run: Runner, frame: Frame, { doubt, ...errand }: Errand): Stream {
  const [fragment, { rows, asOf, catalogVersion = 0 }] = [must(frame.fragment), must(doubt)];
  const store = frame.node.store(fragment.store);
  const snapshot = asOf === 'key' ? Infinity : asOf === 'store' ? yield* latestIn(frame, store, catalogVersion) : asOf;
  yield* checkAddresses(store.trees, rows, snapshot, [fragment.id]);
  yield* runErrand(run, snapshot === asOf ? frame : frame.seeing({ ...frame.view, snapshot }), errand);
}

function readOutbox(run: Runner, frame: Frame, { position, scope, exchange }: Errand): PackedStream {
  const { id, routing, reader } = must(exchange);
  const open = (control: Control) => run(frame.under(control));
  return outboxFor(frame, must(scope), id, position, routing, open).read(reader, frame.control);
}

/** `frame` is the site's own. */
export function runErrand(run: Runner, frame: Frame, errand: Errand): Stream {
  if (errand.doubt) return runIfHere(run, frame, errand);
  const { exchange, each, filter, sieves } = errand;
  if (sieves) receiveSieves(frame, sieves);
  const stream = exchange ? unpacked(readOutbox(run, frame, errand)) : each ? forEach(run, frame, each) : run(frame);
  return filter ? applyFilter(frame.env.catalog, stream, filter) : stream;
}

/** The same for another node. */
export const runErrandPacked = (run: Runner, frame: Frame, errand: Errand): PackedStream =>
  errand.exchange && !errand.filter ? readOutbox(run, frame, errand) : packed(runErrand(run, frame, errand));
