import { isFull, parityOf } from '../../../engine/cluster/replication/store-record.ts';
import { simulate } from './cluster.ts';
import { FAULTS } from './faults.ts';
import { History } from './history.ts';

const LEASE_MS = 1000;

export const awaitPlacement = (cluster) => cluster.eventually((client) => client.rows('CALL skerry.await_placement()'));

/** Returns once every node is back in every in-sync set that it belongs to. */
export async function awaitWhole(cluster) {
  const isWhole = (node) =>
    node.lease.held && [...node.map.stores.values()].every((record) => isFull(record) && isFull(parityOf(record)));
  await cluster.eventually(() => {
    if (!cluster.names.every((name) => isWhole(cluster.node(name)))) throw new Error('a copy is still missing');
  });
}

export const CLUSTER_FAULTS = {
  ...FAULTS,
  async stop(cluster, name, ms) {
    await cluster.stop(name);
    await cluster.sleep(ms);
    await cluster.start(name);
  },
  async wipe(cluster, name, ms) {
    // Losing the only copy would lose data by any design.
    await awaitWhole(cluster);
    const { resetRate } = cluster.network.faults;
    cluster.network.faults.resetRate = 0;
    await cluster.sleep(600);
    await awaitWhole(cluster);
    cluster.crash(name);
    cluster.disk(name).wipe();
    await cluster.sleep(ms);
    await cluster.start(name);
    cluster.network.faults.resetRate = resetRate;
  },
  /** It can still reach the other nodes, so only its lease and their epochs stop it. */
  async cutFromCoordinator(cluster, name, ms) {
    cluster.network.cut(...(cluster.random.chance(0.5) ? [name, 'coordinator'] : ['coordinator', name]));
    await cluster.sleep(ms);
    cluster.heal();
  },
  /** Commits are held up on their way to a timestamp until it has been replaced, and then go on as if it had not. */
  async outlastLease(cluster, name) {
    cluster.network.cut(name, cluster.node(name).map.primaryOf('system'));
    for (const cut of [
      [name, 'coordinator'],
      ['coordinator', name],
    ])
      cluster.network.cut(...cut);
    await cluster.sleep(1.6 * LEASE_MS);
    cluster.heal();
    for (const cut of [
      [name, 'coordinator'],
      ['coordinator', name],
    ])
      cluster.network.cut(...cut);
    await cluster.sleep(LEASE_MS);
    cluster.heal();
  },
  async coordinatorCrash(cluster, _, ms) {
    await cluster.stopCoordinator();
    await cluster.sleep(ms);
    await cluster.startCoordinator();
  },
  async wallClockJump(cluster, name) {
    const { clock } = cluster.machines.get(name).process;
    const [{ wallMs }, jump] = [clock, cluster.random.between(-1e8, 1e8)];
    clock.wallMs = () => Math.floor(wallMs() + jump);
  },
};

/** One seed: a few faults, some longer than the lease, the next often striking before the last has been mended. */
export function historyUnderFaults(seed, { faults = Object.keys(CLUSTER_FAULTS), rounds = 3 } = {}) {
  const network = { lossRate: 0.002, repeatRate: 0.01, resetRate: 0.0003, delayMs: [0.05, seed % 2 ? 2 : 15] };
  const shape = { nodes: seed % 5 === 0 ? 4 : 3, leaseMs: LEASE_MS, rebuildAfterMs: seed % 4 === 0 ? 300 : undefined };
  return simulate({ seed, ...shape, network: { ...network, resetRate: 0 } }, async (cluster) => {
    const { random } = cluster;
    const history = new History(cluster);
    await history.create(`fragments = 3, copies = ${seed % 3 === 0 ? 3 : 2}`);
    history.start();
    cluster.network.faults.resetRate = network.resetRate;
    for (let round = 0; round < rounds; round++) {
      await cluster.sleep(random.between(20, 500));
      const fault = CLUSTER_FAULTS[random.pick(faults)];
      await fault(cluster, random.pick(cluster.names), random.between(0.2, 2.2) * LEASE_MS);
    }
    cluster.network.faults.resetRate = 0;
    await awaitWhole(cluster);
    await awaitPlacement(cluster);
    await history.check();
    return history;
  });
}
