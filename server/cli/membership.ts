// How a data folder becomes, and stays, a node of one cluster.

import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { MANIFEST_FILE } from '../../engine/cluster/backup.ts';
import { type Coordinator, persist, update } from '../../engine/cluster/coordinator.ts';
import { COORDINATOR_FILE, EmbeddedCoordinator } from '../../engine/cluster/embedded-coordinator.ts';
import type { Host } from '../../engine/cluster/host.ts';
import type { NodeOptions } from '../../engine/cluster/node.ts';
import { sleep } from '../../storage/host.ts';
import type { EtcdOptions } from '../coordinator/etcd.ts';
import { ThreadedCoordinator } from '../coordinator/threaded.ts';
import { realHost } from '../host/index.ts';
import { byCertificates, bySecret, networkWith, type Protection } from '../host/network.ts';
import { type Conditions, ShapedNetwork } from '../lab/shaped-network.ts';
import { checkNodeName, type DataFolder, UsageError } from './data-folder.ts';
import { keepStamped } from './stamp.ts';

export interface EtcdFlags {
  readonly etcd?: string;
  readonly etcdPrefix: string;
  readonly etcdCa?: string;
  readonly etcdCert?: string;
  readonly etcdKey?: string;
  readonly etcdUser?: string;
}

export interface MemberFlags extends EtcdFlags {
  readonly node: string;
  readonly logLevel: string;
  /** In megabytes. */
  readonly tempLimit: number;
  /** The lab's supervisor. */
  readonly coordinator?: string;
  readonly advertise?: string;
  readonly peerListen?: string;
  readonly peerCa?: string;
  readonly peerCert?: string;
  readonly peerKey?: string;
  /** These two are in seconds. */
  readonly lease: number;
  readonly rebuildAfter: number;
}

interface ClusterRecord {
  readonly id: string;
  /** The first node is still handing in what it had while it ran alone. */
  readonly founding?: boolean;
}

const textOf = (file?: string) => (file === undefined ? undefined : fs.readFileSync(file, 'utf8'));

function etcdOptions(urls: string, { etcdPrefix, etcdCa, etcdCert, etcdKey, etcdUser }: EtcdFlags): EtcdOptions {
  const endpoints = urls.split(',').map((url) => url.trim());
  if (!endpoints.every((url) => /^https?:\/\/[^/@\s]+:\d+\/?$/.test(url)))
    throw new UsageError('--etcd takes URLs such as http://HOST:2379, with commas between them and no password');
  if ((etcdCert || etcdKey) && !(etcdCa && etcdCert && etcdKey))
    throw new UsageError('a client certificate for etcd needs all of --etcd-ca, --etcd-cert and --etcd-key');
  const password = process.env.SKERRY_ETCD_PASSWORD;
  if (etcdUser && !password) throw new UsageError('--etcd-user needs SKERRY_ETCD_PASSWORD');
  const ca = textOf(etcdCa);
  return {
    endpoints: endpoints.map((url) => url.replace(/\/$/, '')),
    prefix: etcdPrefix,
    tls: ca === undefined ? undefined : { ca, cert: textOf(etcdCert), key: textOf(etcdKey) },
    auth: etcdUser && password ? { username: etcdUser, password } : undefined,
  };
}

function protection({ peerCa, peerCert, peerKey, advertise }: MemberFlags, secret: string): Protection {
  const [ca, cert, key] = [peerCa, peerCert, peerKey].map(textOf);
  if (ca && cert && key) return byCertificates({ ca, cert, key });
  if (peerCa || peerCert || peerKey)
    throw new UsageError('TLS between nodes needs all of --peer-ca, --peer-cert and --peer-key');
  return bySecret(secret, advertise);
}

/** A folder that ran alone, or was restored, brings its stores and counters to a coordinator that has none. */
async function found(folder: DataFolder, host: Host, coordinator: Coordinator): Promise<void> {
  const id = folder.keep('cluster', randomUUID);
  const earlier = await update<ClusterRecord>(coordinator, 'cluster', (record = { id, founding: true }) => record);
  if (earlier && earlier.id !== id) {
    throw new UsageError(
      `the data folder ${folder.path} has data of its own, so it can only be the first node of a new cluster`,
    );
  }
  if (!earlier || earlier.founding) {
    const own = new EmbeddedCoordinator(host);
    const entries = own.entries().filter(([key]) => !key.startsWith('nodes/'));
    own.close();
    for (const [key, value] of entries) await update(coordinator, key, () => JSON.parse(value));
    await update<ClusterRecord>(coordinator, 'cluster', () => ({ id }));
  }
  host.disk.remove(COORDINATOR_FILE);
}

async function clusterIdOf(folder: DataFolder, host: Host, coordinator: Coordinator): Promise<string> {
  if (folder.has(COORDINATOR_FILE)) await found(folder, host, coordinator);
  for (; ; await sleep(host.clock, 100)) {
    const stored = await coordinator.get('cluster');
    if (!stored && folder.has('cluster')) {
      throw new UsageError(
        `the data folder ${folder.path} belongs to a cluster that the coordinator does not know: check --etcd and --etcd-prefix`,
      );
    }
    if (!stored) await coordinator.compareAndSwap('cluster', 0, JSON.stringify({ id: randomUUID() }));
    const record = stored && (JSON.parse(stored.value) as ClusterRecord);
    if (!record || record.founding) continue;
    if (folder.keep('cluster', () => record.id) === record.id) return record.id;
    throw new UsageError(`the data folder ${folder.path} belongs to another cluster`);
  }
}

/** Lets the lab's supervisor spoil this node's network. */
function underLabControl(host: Host, coordinator: ThreadedCoordinator): Host {
  const network = new ShapedNetwork(host.network);
  process.on('message', async (conditions: Conditions) => {
    network.impose(conditions);
    await coordinator.cutOff(conditions.isolated);
    process.send?.({});
  });
  return { ...host, network };
}

/** What a node needs in order to run alone, or to join the cluster that the flags name. */
export async function membershipOf(folder: DataFolder, flags: MemberFlags): Promise<NodeOptions> {
  const { node: name, logLevel, advertise = '127.0.0.1:0' } = flags;
  checkNodeName(name);
  if (folder.has(MANIFEST_FILE))
    throw new UsageError(`${folder.path} is a backup: make a data folder of it with skerry restore`);
  if (folder.has('restoring'))
    throw new UsageError(`a restore into ${folder.path} did not finish: empty it and try again`);
  const owner = folder.keep('node', () => name);
  if (owner !== name) throw new UsageError(`the data folder ${folder.path} belongs to node ${owner}, not ${name}`);
  const alone = realHost(folder.path, name, logLevel, flags.tempLimit ? flags.tempLimit * 2 ** 20 : undefined);
  if (!flags.etcd && !flags.coordinator) {
    if ((folder.has('stores') || folder.has('cluster')) && !folder.has(COORDINATOR_FILE))
      throw new UsageError(`the data folder ${folder.path} is part of a cluster, and cannot run alone`);
    return { name, host: alone, coordinator: new EmbeddedCoordinator(alone) };
  }

  const secret = process.env.SKERRY_CLUSTER_SECRET;
  if (!secret) throw new UsageError('a node of a cluster needs SKERRY_CLUSTER_SECRET');
  const listen = flags.peerListen ?? advertise;
  if (![listen, advertise].every((address) => /^\S+:\d+$/.test(address)))
    throw new UsageError('--advertise and --peer-listen take HOST:PORT');
  if (flags.lease < 2) throw new UsageError('--lease must be at least 2 seconds');
  const target = flags.etcd ? { etcd: etcdOptions(flags.etcd, flags) } : { address: String(flags.coordinator), secret };
  const networked = { ...alone, network: networkWith(protection(flags, secret)) };
  const coordinator = new ThreadedCoordinator({ name, logLevel, target });
  const host = process.env.SKERRY_IN_LAB ? underLabControl(networked, coordinator) : networked;
  const id = await persist(host, () => clusterIdOf(folder, host, coordinator));
  await keepStamped(folder, name, host, coordinator);
  const times = { leaseMs: 1000 * flags.lease, rebuildAfterMs: 1000 * flags.rebuildAfter };
  return {
    name,
    host,
    coordinator,
    cluster: { id, secret, listen, advertise: flags.peerListen && advertise, ...times },
  };
}
