// Gets a call to a store's primary, waiting out a failover if need be.
import type { MaybePromise } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { NodeName, StoreId } from '../../catalog/schema/placement.ts';
import { type Channel, Deposed, NotServing, Unreachable } from './channel.ts';
import type { Node } from './node.ts';
import { canRebuild } from './parity/group.ts';
import { defineProcedure, type Procedure, procedureNamed } from './procedure.ts';

const RETRY_MS = 25;
/** How many lease times a request waits for a store to have a primary again. */
export const FAILOVER_LEASES = 6;

export const lostWork = (store: StoreId): SqlError =>
  new SqlError(SqlState.serializationFailure, `store ${store} has lost this transaction's earlier work`, {
    hint: 'The transaction might succeed if retried.',
  });

/** Runs `work` once this node has checked that it is the primary. Requests that must wait keep their order. */
export function asPrimary<T>(node: Node, store: StoreId, work: () => MaybePromise<T>): MaybePromise<T> {
  if (node.serves(store)) return work();
  if (!node.stores.has(store)) throw node.copies.refusalFor(store);
  return node.copies.leaseSettled().then(() => asPrimary(node, store, work));
}

const callPrimary = defineProcedure(
  'store.call',
  (node, [store, name, args]: [StoreId, string, unknown], caller?: Channel) =>
    asPrimary(node, store, () => {
      // Its caller's transactions ended with the link, and nothing would end one that a late request began.
      if (caller?.isOpen === false) throw new Unreachable(caller.peer);
      return procedureNamed(name).run(node, args, caller);
    }),
);

/** Decides, after each failure of one request, whether it is worth sending again. */
export class Retries {
  #deadline = 0;

  constructor(
    private readonly node: Node,
    private readonly store: StoreId,
  ) {
    this.#restart();
  }

  /** Whether the copy on `target` failed, as opposed to the work that was asked of it. */
  isLoss(error: unknown, target: NodeName): error is Unreachable {
    return error instanceof Unreachable && error.peer === target;
  }

  /** Resolves when it is time for another try, or throws what the client should see. */
  after(error: Unreachable): Promise<void> {
    const { host, map, lease, name, stopped } = this.node;
    const { inSync, rebuilding, term, primary = name } = map.stores.get(this.store) ?? {};
    // Work that needs all of a store waits for its rebuild, which takes as long as the store is large.
    const isRebuilding = rebuilding || (!inSync?.includes(primary) && canRebuild(map, this.store));
    if (isRebuilding && map.terms.get(primary) === term && lease?.held) this.#restart();
    const answered = error instanceof NotServing ? !error.final : error instanceof Deposed;
    const mayReturn = answered || !inSync || inSync.some((node) => node !== error.peer && map.isAlive(node));
    if ((mayReturn || canRebuild(map, this.store)) && !stopped && host.clock.monotonicMs() < this.#deadline)
      return map.changed.next(RETRY_MS);
    const cause = lease?.held === false ? `node ${name} cannot reach the coordinator` : error.message;
    throw new Unreachable(error.peer, cause);
  }

  #restart(): void {
    this.#deadline = this.node.host.clock.monotonicMs() + FAILOVER_LEASES * (this.node.lease?.ms ?? 0);
  }
}

export interface StoreCall<Args, Result> {
  readonly store: StoreId;
  readonly procedure: Procedure<Args, Result>;
  readonly args: Args;
  /** Asked before each repeat, since later calls may have overtaken this one. */
  readonly stillWanted?: () => boolean;
}

/** A repeat is safe by default: a transaction's open work ends with its link, and with its store's primary. */
export function routeCall<Args, Result>(
  node: Node,
  call: StoreCall<Args, Result>,
  retries?: Retries,
): MaybePromise<Result> {
  const { store, procedure, args } = call;
  const target = node.map.primaryOf(store);
  const recover = (error: unknown) => repeatCall(node, call, target, error, retries ?? new Retries(node, store));
  try {
    const result =
      target === node.name
        ? asPrimary(node, store, () => procedure.run(node, args))
        : (node.call(target, callPrimary, [store, procedure.name, args]) as Promise<Result>);
    return result instanceof Promise ? result.catch(recover) : result;
  } catch (error) {
    if (error instanceof Unreachable) return recover(error);
    throw error;
  }
}

async function repeatCall<Args, Result>(
  node: Node,
  call: StoreCall<Args, Result>,
  target: NodeName,
  error: unknown,
  retries: Retries,
): Promise<Result> {
  if (!retries.isLoss(error, target)) throw error;
  if (call.procedure.commits && error.mayHaveRun) {
    throw new SqlError(SqlState.transactionResolutionUnknown, `node ${target} was lost while it was committing`, {
      detail: 'The transaction has either committed on every node or on none.',
    });
  }
  await retries.after(error);
  if (call.stillWanted?.() === false) throw lostWork(call.store);
  return routeCall(node, call, retries);
}
