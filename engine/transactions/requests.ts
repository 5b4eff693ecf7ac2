// What a transaction asks of a store while it is open.
import type { MaybePromise } from '../../catalog/env.ts';
import type { StorageId, StoreId } from '../../catalog/schema/placement.ts';
import type { Store, WriteRequest, WriteResult } from '../../storage/store/store.ts';
import { runTask } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { type Edit, type Edited, editRow } from '../executor/edit-site.ts';
import { writeByImage } from '../growth/store-images.ts';
import { DeadlockDetector } from './deadlocks.ts';
import { commitHere, despiteLostAnswer } from './two-phase.ts';

export interface StoreRequest extends WriteRequest {
  /** The addresses come from an image of the table with these rows, which may be stale. */
  readonly imageOf?: StorageId;
  /** In place of `writes`: a row for the store itself to read and change. */
  readonly edit?: Edit;
}

function perform(node: Node, store: Store, request: StoreRequest): MaybePromise<WriteResult | Edited> {
  const { imageOf, edit } = request;
  const result = runTask<WriteResult | Edited>(
    edit
      ? editRow(node, store, request, edit)
      : imageOf === undefined
        ? store.write(request)
        : writeByImage(store, request, imageOf),
  );
  if (result instanceof Promise) node.service(DeadlockDetector).watch();
  return result;
}

export const write = defineProcedure('store.write', (node, [store, request]: [StoreId, StoreRequest]) =>
  perform(node, node.store(store), request),
);

/** After `declined`, nothing is left of the request. `noRow` is an edit that found nothing to change. */
export type Ending = 'committed' | 'declined' | 'noRow';

const writeAndCommit = defineProcedure(
  'store.writeAndCommit',
  async (node, [name, request]: [StoreId, StoreRequest]): Promise<Ending> => {
    const store = node.store(name);
    try {
      const result = await perform(node, store, request);
      if (result === 'noRow') return result;
      if (typeof result === 'string' || !('old' in result ? result.isValid : result.length === 0)) return 'declined';
      await commitHere(node, name, request.transaction);
      return 'committed';
    } finally {
      store.abort(request.transaction);
    }
  },
  { commits: true },
);

/** A whole transaction in one call. Since that cannot be cancelled, the store declines to wait for an open one. */
export function sendWhole(node: Node, store: StoreId, request: StoreRequest): Promise<Ending> {
  const lock = request.lock && { ...request.lock, noWait: true };
  const whole = { ...request, lock, writes: request.writes.map((write) => ({ ...write, noWait: true })) };
  return despiteLostAnswer<Ending>(
    node,
    { store, id: request.transaction },
    () => node.callStore(store, writeAndCommit, [store, whole]),
    (committed) => (committed ? 'committed' : 'declined'),
  );
}
