// The other half of ThreadedCoordinator.
import { parentPort, workerData } from 'node:worker_threads';
import { type Coordinator, CoordinatorUnavailable, type LeaseId } from '../../engine/cluster/coordinator.ts';
import { keepAlive } from '../../engine/cluster/lease.ts';
import { RemoteCoordinator } from '../../engine/cluster/remote-coordinator.ts';
import { realClock } from '../host/clock.ts';
import { realHost } from '../host/index.ts';
import { machineMs, type Reply, type Request, type ThreadOptions } from './threaded.ts';

/** A main thread that has taken no notice of this many renewals, a minute's worth by default, is stuck. */
const MAX_UNHEARD_RENEWALS = 120;

const { name, logLevel, target, origin } = workerData as ThreadOptions & { origin: number };
const host = realHost('', name, logLevel);
const clock = { ...realClock, monotonicMs: () => machineMs() - origin };
const coordinator: Coordinator =
  'etcd' in target
    ? new (await import('./etcd.ts')).EtcdCoordinator(target.etcd, host.log)
    : new RemoteCoordinator(host, target.address, { name, secret: target.secret });

const reply = (...message: Reply) => parentPort?.postMessage(message);
/** While cut off: the changes that the node has yet to hear of. */
let heldBack: Reply[] | undefined;
let unheard = 0;

async function reachable<T>(request: () => Promise<T>): Promise<T> {
  if (heldBack) throw new CoordinatorUnavailable('the lab has cut this node off');
  return request();
}

async function run([id, method, ...args]: Request): Promise<unknown> {
  switch (method) {
    case 'heard':
      unheard = 0;
      return undefined;
    case 'cutOff':
      for (const message of args[0] ? [] : (heldBack ?? [])) reply(...message);
      heldBack = args[0] ? (heldBack ?? []) : undefined;
      return undefined;
    case 'watch':
      return coordinator.watch((...change) =>
        heldBack ? heldBack.push([id, 'event', change]) : reply(id, 'event', change),
      );
    case 'keepAlive': {
      const onRenewed = (sentAt: number) => {
        unheard++;
        reply(id, 'event', sentAt);
      };
      const renewLease = (lease: LeaseId) => reachable(() => coordinator.renewLease(lease));
      const lease = args[0] as { id: LeaseId; ms: number };
      return keepAlive({ renewLease }, clock, lease, onRenewed, () => unheard < MAX_UNHEARD_RENEWALS);
    }
    default:
      return reachable(() => Reflect.apply(coordinator[method as 'get'], coordinator, args));
  }
}

parentPort?.on('message', (request: Request) =>
  run(request).then(
    (result) => reply(request[0], 'result', result),
    (error) => reply(request[0], 'error', error instanceof CoordinatorUnavailable ? error.why : error.message),
  ),
);
