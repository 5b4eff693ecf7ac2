// Which copy of a store serves a read.
import type { NodeName, StoreId } from '../../catalog/schema/placement.ts';
import type { LogPosition } from '../../storage/store/log.ts';
import type { Store } from '../../storage/store/store.ts';
import type { ReadView, Timestamp } from '../../storage/store/tree.ts';
import { type Stream, type Task, wait } from '../../storage/stream.ts';
import { NotServing } from './channel.ts';
import type { Node } from './node.ts';
import { defineProcedure } from './procedure.ts';
import { ReadLoad } from './read-load.ts';
import { seatOf } from './replication/store-record.ts';
import { asPrimary, Retries } from './routing.ts';

export interface StoreRead {
  readonly store: StoreId;
  readonly view: ReadView;
  /** The transaction has written to the store, so only the primary will do, and it must still have those writes. */
  readonly joined: boolean;
  /** Long enough to be worth sending to a backup that has less to do. */
  readonly long?: boolean;
  /** It scans this one of a table's conformal copies, so it is best sent to the node that has the rows in that order. */
  readonly order?: number;
}

/** How long a backup may take to reach a certified position, before the read goes elsewhere. */
const CATCH_UP_MS = 1000;

/** The copy that an order was first dealt to, if that is in sync. */
function keeperOf({ map, peers }: Node, store: StoreId, order: number): NodeName | undefined {
  const record = map.stores.get(store);
  return record?.inSync.find((name) => {
    const { position, copies } = seatOf(store, record, name);
    return order % copies === position && peers.isUp(name);
  });
}

/**
 * Reads at the best copy, and at another if that one is lost before the first row. `open` may be given this node's
 * own name, and may then read at once. Any other node must first call `admitRead`.
 */
export function* readStore(node: Node, read: StoreRead, open: (target: NodeName) => Stream): Stream {
  const { store, long, joined, order } = read;
  const load = long && node.lease ? node.service(ReadLoad) : undefined;
  let retries: Retries | undefined;
  for (let hasRows = false; ; ) {
    const preferred =
      joined || retries ? undefined : order === undefined ? load?.choose(store) : keeperOf(node, store, order);
    const target = preferred ?? node.map.primaryOf(store);
    load?.count(target, 1);
    try {
      if (target === node.name) yield* admitRead(node, read);
      for (const item of open(target)) {
        hasRows ||= !(item instanceof Promise);
        yield item;
      }
      return;
    } catch (error) {
      retries ??= new Retries(node, store);
      if (hasRows || !retries.isLoss(error, target)) throw error;
      yield retries.after(error);
    } finally {
      load?.count(target, -1);
    }
  }
}

/** Resolves once the log holds every commit that the snapshot sees, and no record that it sees can be undone. */
export async function settleCommitsUpTo(store: Store, snapshot: Timestamp): Promise<LogPosition> {
  for (const transaction of [...store.transactions.values()]) {
    while (transaction.state === 'pending' && transaction.timestamp <= snapshot) await transaction.released();
  }
  const { end } = store.log;
  if (store.log.written < end) await store.log.sync();
  return end;
}

const certify = defineProcedure('store.certify', async (node, [store, snapshot]: [StoreId, Timestamp]) => {
  const { reign } = node.copies.of(store);
  return { reign, end: await settleCommitsUpTo(node.store(store), snapshot) };
});

/** Returns once this node's copy holds all that the view can see. */
export function* admitRead(node: Node, { store, view, joined }: StoreRead): Task<void> {
  if (joined || node.map.primaryOf(store) === node.name) {
    yield* wait(asPrimary(node, store, () => void (joined && node.store(store).active(view.transaction))));
    return;
  }
  const { reign, end } = yield* wait(node.callStore(store, certify, [store, view.snapshot]));
  const copy = node.copies.of(store);
  const isReady = () => !copy.isChanging && copy.reign === reign && (copy.store?.log.end ?? -1) >= end;
  if (!isReady()) yield* wait(copy.grew.until(isReady, CATCH_UP_MS));
  if (!isReady()) throw new NotServing(node.name, store);
}
