// Commit across stores. One of them, the decider, commits in one step once the others have prepared, and its
// commit record is the decision. So the outcome never depends on the client's node.
import type { MaybePromise } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { type StoreId, SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import type { Store } from '../../storage/store/store.ts';
import type { StoreTransaction } from '../../storage/store/transaction.ts';
import type { Timestamp, TransactionId } from '../../storage/store/tree.ts';
import { recallCatalogLeases } from '../cluster/catalog-leases.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { lostWork } from '../cluster/routing.ts';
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

/** Runs once the transaction has its timestamp. */
const check = defineProcedure(
  'store.check',
  (
    node,
    { store, id, timestamp, reads, leaves }: Addressed & { timestamp: Timestamp; reads: boolean; leaves: boolean },
  ) => {
    if (reads) node.store(store).validateReads(id, timestamp);
    if (leaves) node.store(store).leave(id);
  },
);

interface Commit extends Addressed {
  /** The other stores that it wrote, which have prepared. */
  readonly participants: readonly StoreId[];
  /** Those where it only locked or read. They log nothing, and need only show that they still know it. */
  readonly bystanders: readonly StoreId[];
  /** Those that noted its reads. */
  readonly readers: readonly StoreId[];
}

const abortIn = (node: Node, id: TransactionId, stores: readonly StoreId[]) =>
  Promise.allSettled(stores.map(async (store) => node.callStore(store, finish, { store, id, timestamp: null })));

async function checkedTimestamp(node: Node, { id, participants, bystanders, readers }: Commit): Promise<Timestamp> {
  try {
    const timestamp = await node.callStore(SYSTEM_STORE, commitTimestamp, null);
    const checkIn = async (store: StoreId) =>
      node.callStore(store, check, {
        store,
        id,
        timestamp,
        reads: readers.includes(store),
        leaves: bystanders.includes(store),
      });
    await Promise.all([...new Set([...readers, ...bystanders])].map(checkIn));
    return timestamp;
  } catch (error) {
    void abortIn(node, id, participants);
    throw error;
  }
}

const decide = defineProcedure(
  'store.commit',
  async (node, commit: Commit) => {
    const { store, id, participants, bystanders, readers } = commit;
    const copy = node.store(store);
    const takeTimestamp = () =>
      bystanders.length + readers.length === 0
        ? node.callStore(SYSTEM_STORE, commitTimestamp, null)
        : checkedTimestamp(node, commit);
    const redefines = store === SYSTEM_STORE && node.lease && node.requireAuthority().redefines(copy.active(id));
    await copy.commit(
      id,
      participants,
      redefines ? () => recallCatalogLeases(node).then(takeTimestamp) : takeTimestamp,
    );
    // The commit is durable. Readers wait on the participants' pending writes, so the client need not.
    if (participants.length > 0) void announce(node, copy, id);
  },
  { commits: true },
);

/** On the primary of the only store that a transaction has joined. */
export const commitHere = (node: Node, store: StoreId, id: TransactionId): MaybePromise<void> =>
  decide.run(node, { store, id, participants: [], bystanders: [], readers: [] });

async function announce(node: Node, store: Store, id: TransactionId): Promise<void> {
  const decision = store.decisions.get(id);
  if (!decision) return;
  const { participants, timestamp } = decision;
  const told = await Promise.allSettled(
    participants.map(async (store) => node.callStore(store, finish, { store, id, timestamp })),
  );
  if (told.every(({ status }) => status === 'fulfilled')) store.decisions.delete(id);
}

export async function commitEverywhere(
  node: Node,
  id: TransactionId,
  written: readonly StoreId[],
  bystanders: readonly StoreId[],
  readers: readonly StoreId[],
): Promise<void> {
  // The system store always decides, so the catalog is never in doubt because some other node is down.
  const decider = written.includes(SYSTEM_STORE)
    ? SYSTEM_STORE
    : (written.find((store) => node.stores.has(store)) ?? (written[0] as StoreId));
  const participants = written.filter((store) => store !== decider);
  try {
    if (participants.length > 0)
      await Promise.all(participants.map(async (store) => node.callStore(store, prepare, { store, id, decider })));
  } catch (error) {
    await abortIn(node, id, [...written, ...bystanders]);
    throw error;
  }
  const commit = { store: decider, id, participants, bystanders, readers };
  try {
    await despiteLostAnswer(
      node,
      commit,
      () => node.callStore(decider, decide, commit),
      (committed) => {
        if (!committed) throw lostWork(decider);
        void abortIn(node, id, bystanders);
      },
    );
  } catch (error) {
    // Only the decider knows the outcome, so the participants are left to ask it.
    void abortIn(node, id, bystanders);
    throw error;
  }
}

/** Makes a call that commits. If its answer is lost, `otherwise` gets the outcome from the store's next primary. */
export async function despiteLostAnswer<T>(
  node: Node,
  { store, id }: Addressed,
  call: () => MaybePromise<T>,
  otherwise: (committed: boolean) => T,
): Promise<T> {
  const after = node.snapshots.latest;
  try {
    return await call();
  } catch (error) {
    if (!(error instanceof SqlError) || error.code !== SqlState.transactionResolutionUnknown) throw error;
    const ask = async () => node.callStore(store, hasCommitted, { store, id, after });
    const committed = await ask().catch(() => undefined);
    if (typeof committed !== 'boolean') throw error;
    return otherwise(committed);
  }
}

/** For a commit whose answer was lost. If it has not begun by now, it never will. */
const hasCommitted = defineProcedure(
  'store.hasCommitted',
  async (node, { store, id, after }: Addressed & { after: Timestamp }) => {
    const copy = node.store(store);
    await copy.outcomeOf(id);
    return copy.recentCommits?.has(id, after);
  },
);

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
    const timestamp = await node.callStore(decider, outcome, { store: decider, id });
    // The decider forgets a commit once the participant's primary has it, and that may no longer be this node.
    await node.callStore(store.id, finish, { store: store.id, id, timestamp });
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    transaction.doubt = new SqlError(SqlState.systemError, `a transaction's outcome is unknown while ${error.message}`);
    transaction.wakeWaiters();
  }
}

export const isActive = defineProcedure(
  'store.isActive',
  (node, { store, id }: Addressed) => node.store(store).transactions.get(id)?.state === 'active',
);
