// Commit across stores. One of them, the decider, commits in one step once the others have prepared, and its
// commit record is the decision. So the outcome never depends on the client's node.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { type StoreId, SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import type { Store } from '../../storage/store/store.ts';
import type { StoreTransaction } from '../../storage/store/transaction.ts';
import type { Timestamp, TransactionId } from '../../storage/store/tree.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { commitTimestamp } from '../cluster/snapshots.ts';

interface Addressed {
  readonly store: StoreId;
  readonly id: TransactionId;
}

const prepare = defineProcedure('store.prepare', (node, { store, id, decider }: Addressed & { decider: StoreId }) =>
  node.store(store).prepare(id, decider),
);

const finish = defineProcedure(
  'store.finish',
  (node, { store, id, timestamp }: Addressed & { timestamp: Timestamp | null }) =>
    node.store(store).finish(id, timestamp),
);

const outcome = defineProcedure('store.outcome', (node, { store, id }: Addressed) => node.store(store).outcomeOf(id));

const decide = defineProcedure(
  'store.commit',
  async (node, { store, id, participants }: Addressed & { participants: StoreId[] }) => {
    const copy = node.store(store);
    await copy.commit(id, participants, () => node.callStore(SYSTEM_STORE, commitTimestamp, null));
    // The commit is durable. Readers wait on the participants' pending writes, so the client need not.
    if (participants.length > 0) void announce(node, copy, id);
  },
  { commits: true },
);

async function announce(node: Node, store: Store, id: TransactionId): Promise<void> {
  const decision = store.decisions.get(id);
  if (!decision) return;
  const { participants, timestamp } = decision;
  const told = await Promise.allSettled(
    participants.map(async (store) => node.callStore(store, finish, { store, id, timestamp })),
  );
  if (told.every(({ status }) => status === 'fulfilled')) store.decisions.delete(id);
}

export async function commitEverywhere(node: Node, id: TransactionId, stores: readonly StoreId[]): Promise<void> {
  // The system store always decides, so the catalog is never in doubt because some other node is down.
  const decider = stores.includes(SYSTEM_STORE)
    ? SYSTEM_STORE
    : (stores.find((store) => node.stores.has(store)) ?? stores[0]);
  if (decider === undefined) return;
  const participants = stores.filter((store) => store !== decider);
  try {
    if (participants.length > 0)
      await Promise.all(participants.map(async (store) => node.callStore(store, prepare, { store, id, decider })));
  } catch (error) {
    await Promise.allSettled(
      stores.map(async (store) => node.callStore(store, finish, { store, id, timestamp: null })),
    );
    throw error;
  }
  await node.callStore(decider, decide, { store: decider, id, participants });
}

/** Background work that finishes commits whose messages were lost to a crash. It acts on what outlasts one round. */
export function recoverTransactions(node: Node, store: Store): () => Promise<void> {
  let seen = new Set<TransactionId>();
  return async () => {
    const prepared = [...store.transactions.values()].filter(({ decider }) => decider !== undefined);
    const earlier = seen;
    seen = new Set([...prepared.map(({ id }) => id), ...store.decisions.keys()]);
    await Promise.all([
      ...prepared.filter(({ id }) => earlier.has(id)).map((transaction) => resolve(node, store, transaction)),
      ...[...store.decisions.keys()].filter((id) => earlier.has(id)).map((id) => announce(node, store, id)),
    ]);
  };
}

/** How long a client's node gets to bring a prepared transaction to its decider, before asking would abort it. */
const PATIENCE_MS = 10_000;
const firstNoticed = new WeakMap<StoreTransaction, number>();

async function resolve(node: Node, store: Store, transaction: StoreTransaction): Promise<void> {
  const { id, decider = store.id } = transaction;
  const now = node.host.clock.monotonicMs();
  if (!firstNoticed.has(transaction)) firstNoticed.set(transaction, now);
  try {
    const patient = now - (firstNoticed.get(transaction) ?? now) < PATIENCE_MS;
    if (patient && (await node.callStore(decider, isActive, { store: decider, id }))) return;
    await store.finish(id, await node.callStore(decider, outcome, { store: decider, id }));
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    transaction.doubt = new SqlError(SqlState.systemError, `a transaction's outcome is unknown while ${error.message}`);
    transaction.wakeWaiters();
  }
}

const isActive = defineProcedure(
  'store.isActive',
  (node, { store, id }: Addressed) => node.store(store).transactions.get(id)?.state === 'active',
);
