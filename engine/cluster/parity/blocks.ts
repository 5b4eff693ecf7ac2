import { SqlError } from '../../../catalog/errors.ts';
import type { NodeName, StoreId } from '../../../catalog/schema/placement.ts';
import { NotServing } from '../channel.ts';
import type { Node } from '../node.ts';
import { defineProcedure, type Procedure } from '../procedure.ts';

/** Undefined if the node cannot say. Parity goes on with whatever answers it gets. */
export async function tryCall<Args, Result>(
  node: Node,
  target: NodeName,
  procedure: Procedure<Args, Result>,
  args: Args,
): Promise<Result | undefined> {
  if (target !== node.name && !node.map.isAlive(target)) return undefined;
  try {
    return await node.call(target, procedure, args);
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    return undefined;
  }
}

const readBlocks = defineProcedure(
  'parity.blocks',
  (node, [store, slots, isAwaited]: [StoreId, readonly number[], boolean]) => {
    const { coded, isFit } = node.copies.of(store);
    if (!coded || !isFit) throw new NotServing(node.name, store);
    return slots.map((slot) => {
      const bytes = coded.read(slot);
      if (!bytes && isAwaited) coded.suspect(slot);
      return bytes;
    });
  },
);

export interface BlockRequest {
  /** New parity cannot be made without them, so the next checkpoint must deal with any damage. */
  readonly isAwaited?: boolean;
  /** A copy that has fallen behind will do if there is no other. Its blocks are seen to fit, or not to. */
  readonly takesStale?: boolean;
}

/** What a store's last checkpoint has in some slots, with null for any that is damaged. Undefined if no copy can say. */
export async function fetchBlocks(
  node: Node,
  store: StoreId,
  slots: readonly number[],
  { isAwaited = false, takesStale = false }: BlockRequest = {},
): Promise<(Buffer | null)[] | undefined> {
  const { map } = node;
  const { primary, inSync = [], wanted = [], reigns = [] } = map.stores.get(store) ?? {};
  if (slots.length === 0 || reigns.length === 0) return slots.map(() => Buffer.alloc(0));
  const holders = [...inSync, ...(takesStale ? wanted : [])].filter((name) => map.isAlive(name));
  const holder = holders.find((name) => name === primary) ?? holders[0];
  return holder === undefined ? undefined : tryCall(node, holder, readBlocks, [store, slots, isAwaited]);
}
