// What a node holds for attached files: worker processes, and its view of its own files.
import { must } from '../../../catalog/errors.ts';
import type { NodeName } from '../../../catalog/schema/placement.ts';
import { errorOf, failureOf } from '../../../storage/sources/sqlite/failure.ts';
import type { Reply, RequestName } from '../../../storage/sources/sqlite/protocol.ts';
import { Survey } from '../../../storage/sources/sqlite/survey.ts';
import { type Lease, Workers } from '../../../storage/sources/sqlite/workers.ts';
import type { Channel } from '../../cluster/channel.ts';
import type { Node } from '../../cluster/node.ts';
import { defineProcedure } from '../../cluster/procedure.ts';
import type { Location } from '../servers.ts';

export class Site {
  readonly workers: Workers;
  readonly #surveys = new Map<string, Survey>();

  constructor(node: Node) {
    this.workers = new Workers(node.host.clock);
  }

  survey({ pattern, isGlob }: Location): Survey {
    const survey = this.#surveys.get(pattern) ?? new Survey(pattern, isGlob, this.workers);
    this.#surveys.set(pattern, survey);
    return survey;
  }
}

export const listFiles = defineProcedure('source.list', (node, location: Location) =>
  node.service(Site).survey(location).list(),
);

/** The workers that another node is using. They are freed when its channel ends. */
const visitors = new WeakMap<Channel, Map<number, Promise<Lease>>>();

function leasesOf(caller: Channel): Map<number, Promise<Lease>> {
  const known = visitors.get(caller);
  if (known) return known;
  const leases = new Map<number, Promise<Lease>>();
  visitors.set(caller, leases);
  caller.closed.promise.then(async () => {
    for (const lease of leases.values()) (await lease).release();
  });
  return leases;
}

type WorkerCall = Readonly<{ lease: number; first: boolean; name: RequestName; request: unknown }>;

const callWorker = defineProcedure('source.call', async (node, call: WorkerCall, caller): Promise<Reply> => {
  const leases = leasesOf(must(caller));
  if (call.first) leases.set(call.lease, node.service(Site).workers.lease());
  const lease = await leases.get(call.lease);
  if (!lease) return { failure: { code: '58000', message: `the link to node ${node.name} broke`, fields: {} } };
  return lease.call(call.name, call.request as never).then(
    (result) => ({ result }),
    (error) => ({ failure: failureOf(error) }),
  );
});

const releaseWorker = defineProcedure('source.release', async (_, id: number, caller) => {
  const leases = leasesOf(must(caller));
  const lease = leases.get(id);
  leases.delete(id);
  (await lease)?.release();
  return null;
});

let lastLease = 0;

/** A worker on any node. Requests wait, in order, until one is free. */
export function leaseOn(node: Node, target: NodeName): Lease {
  if (target === node.name) {
    const lease = node.service(Site).workers.lease();
    return {
      call: (name, request) => lease.then((worker) => worker.call(name, request)),
      release: () => void lease.then((worker) => worker.release()),
    };
  }
  const lease = ++lastLease;
  let calls = 0;
  return {
    async call(name, request) {
      const { result, failure } = await node.call(target, callWorker, { lease, first: calls++ === 0, name, request });
      if (failure) throw errorOf(failure);
      return result as never;
    },
    release: () => void (async () => node.call(target, releaseWorker, lease))().catch(() => {}),
  };
}
