// A node that holds a catalog lease knows without asking that its definitions are the latest. The system store's
// primary grants one with each answer, and calls them all in before it commits a change of definition.
import type { NodeName } from '../../catalog/schema/placement.ts';
import { SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { sleep } from '../../storage/host.ts';
import type { Authority, Moment } from './authority.ts';
import type { Channel } from './channel.ts';
import { MAX_DRIFT } from './lease.ts';
import type { Node } from './node.ts';
import { defineProcedure } from './procedure.ts';

/** Outlasts two heartbeats. It is also the longest that DDL waits for a holder that does not answer. */
const LEASE_MS = 600;

export type LeasedMoment = Moment & { readonly isLeased?: boolean };

/** The holder's side. */
export class CatalogLease {
  #recalls = 0;
  #held: Readonly<{ until: number; version: number; term: string | undefined }> | undefined;

  constructor(private readonly node: Node) {}

  covers(version: number): boolean {
    const { host, lease } = this.node;
    const held = this.#held;
    return (
      held?.version === version && host.clock.monotonicMs() < held.until && held.term === lease?.term && !!lease?.held
    );
  }

  /** Call it before asking, and what it gives with the answer. A recall may overtake that, as it takes another link. */
  ask(): (moment: LeasedMoment) => void {
    const { host, term } = this.node;
    const [recalls, until] = [this.#recalls, host.clock.monotonicMs() + LEASE_MS * (1 - MAX_DRIFT)];
    return ({ isLeased, catalogVersion: version }) => {
      if (isLeased && recalls === this.#recalls) this.#held = { until, version, term };
    };
  }

  giveUp(): void {
    this.#recalls++;
    this.#held = undefined;
  }
}

const recall = defineProcedure('catalog.recall', (node, _: null) => node.service(CatalogLease).giveUp());

/** When each node's lease ends at the latest. */
const grants = new WeakMap<Authority, Map<NodeName, number>>();

function grantsOf({ map, host, name }: Node, authority: Authority): Map<NodeName, number> {
  let known = grants.get(authority);
  if (!known) {
    // Any live node may hold one from the primary before.
    const holders = map.nodeNames().filter((other) => other !== name && map.isAlive(other));
    known = new Map(holders.map((other) => [other, host.clock.monotonicMs() + LEASE_MS]));
    grants.set(authority, known);
  }
  return known;
}

/** The lease is noted first, so that a change of definition either is in the moment or recalls the lease. */
export async function leasedMoment(node: Node, caller: Channel): Promise<LeasedMoment> {
  const authority = node.requireAuthority();
  const isLeased = node.serves(SYSTEM_STORE);
  if (isLeased) grantsOf(node, authority).set(caller.peer, node.host.clock.monotonicMs() + LEASE_MS);
  return { ...(await authority.now()), isLeased };
}

/** For a change that is pending, so that no lease can be renewed. Resolves once each is given up or has run out. */
export function recallCatalogLeases(node: Node): Promise<unknown> {
  const { clock } = node.host;
  return Promise.all(
    [...grantsOf(node, node.requireAuthority())].map(([holder, until]) => {
      if (until <= clock.monotonicMs()) return undefined;
      const lapsed = sleep(clock, until - clock.monotonicMs());
      return Promise.race([lapsed, Promise.resolve(node.call(holder, recall, null)).catch(() => lapsed)]);
    }),
  );
}
