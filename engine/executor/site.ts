// What a subplan is asked to do at one site, whether the asker is on the same node or another.
import { must } from '../../catalog/errors.ts';
import type { StorageId } from '../../catalog/schema/placement.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { Timestamp } from '../../storage/store/tree.ts';
import { BATCH_ROWS, type Stream } from '../../storage/stream.ts';
import type { ColumnId } from '../algebra/expression.ts';
import { checkAddresses } from '../growth/store-images.ts';
import { applyFilter, type BitFilter } from './bit-vector.ts';
import type { Frame, Runner } from './frame.ts';
import { Outbox, Outboxes, type Routing, type Scope } from './outbox.ts';

export interface Errand {
  /** Among its operator's sites. */
  readonly position: number;
  readonly scope?: Scope;
  /** Read one reader's part of an exchange, which runs the subplan only once for all. */
  readonly exchange?: Readonly<{ id: number; reader: number; routing?: Routing }>;
  /** Run once for each of `rows`, which hold values for these outer columns and last a tag to put behind each result. */
  readonly each?: Readonly<{ columns: readonly ColumnId[]; rows: readonly Row[] }>;
  readonly filter?: BitFilter;
  /** The address comes from an image of the table with these rows, and may have been wrong by this time. */
  readonly doubt?: Readonly<{ rows: StorageId; asOf: Timestamp }>;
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
  let out: Row[] = [];
  for (const values of rows) {
    for (const [i, id] of columns.entries()) frame.outer[id] = values[i] ?? null;
    for (const item of run(frame)) {
      if (item instanceof Promise) yield item;
      else for (const row of item) out.push([...row, values[columns.length] ?? null]);
      if (out.length < BATCH_ROWS) continue;
      yield out;
      out = [];
    }
    const pause = frame.control.pace();
    if (pause) yield pause;
  }
  if (out.length > 0) yield out;
}

function* runIfHere(run: Runner, frame: Frame, { doubt, ...errand }: Errand): Stream {
  const [{ id, store }, { rows, asOf }] = [must(frame.fragment), must(doubt)];
  yield* checkAddresses(frame.node.store(store).trees, rows, asOf, [id]);
  yield* runErrand(run, frame, errand);
}

/** `frame` is the site's own. */
export function runErrand(run: Runner, frame: Frame, errand: Errand): Stream {
  if (errand.doubt) return runIfHere(run, frame, errand);
  const { position, scope, exchange, each, filter } = errand;
  const stream =
    exchange && scope
      ? outboxFor(frame, scope, exchange.id, position, exchange.routing, (control) => run(frame.under(control))).read(
          exchange.reader,
          frame.control,
        )
      : each
        ? forEach(run, frame, each)
        : run(frame);
  return filter ? applyFilter(frame.env.catalog, stream, filter) : stream;
}
