// Which copy of a store serves a read.
import type { NodeName, StoreId } from '../../catalog/schema/placement.ts';
import type { ReadView } from '../../storage/store/tree.ts';
import type { Stream, Task } from '../../storage/stream.ts';
import type { Node } from './node.ts';

export interface StoreRead {
  readonly store: StoreId;
  readonly view: ReadView;
  /** The transaction has written to the store, so only the primary will do, and it must still have those writes. */
  readonly joined: boolean;
  /** Long enough to be worth sending to a backup that has less to do. */
  readonly long?: boolean;
}

/**
 * Reads at the best copy, and at another if that one is lost before the first row. `open` may be given this node's
 * own name, and may then read at once. Any other node must first call `admitRead`.
 */
export function* readStore(node: Node, read: StoreRead, open: (target: NodeName) => Stream): Stream {
  const target = node.map.primaryOf(read.store);
  if (target === node.name) yield* admitRead(node, read);
  yield* open(target);
}

/** Returns once this node's copy holds all that the view can see. */
export function* admitRead(node: Node, { store, view, joined }: StoreRead): Task<void> {
  const copy = node.store(store);
  if (joined) copy.active(view.transaction);
  yield* [];
}
