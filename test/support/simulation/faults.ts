import { Bank } from '../bank.mjs';

/** Each makes trouble for one node, and mends it after `ms`. */
export const FAULTS = {
  async kill(cluster, name, ms) {
    cluster.crash(name);
    await cluster.sleep(ms);
    await cluster.start(name);
  },
  async powerLoss(cluster, name, ms) {
    cluster.crash(name, cluster.random.pick(['drop', 'tear']));
    await cluster.sleep(ms);
    await cluster.start(name);
  },
  async pause(cluster, name, ms) {
    cluster.pause(name);
    await cluster.sleep(ms);
    cluster.resume(name);
  },
  async oneWayCut(cluster, name, ms) {
    cluster.network.cut(name, cluster.random.pick(cluster.names));
    await cluster.sleep(ms);
    cluster.heal();
  },
  async isolate(cluster, name, ms) {
    cluster.isolate(name);
    await cluster.sleep(ms);
    cluster.heal();
  },
};

export function bankOn(cluster, options) {
  const { random, sleep } = cluster;
  return new Bank({ connect: () => cluster.connect(), sleep, random: () => random.next(), pauseMs: 5, ...options });
}

/** Runs the bank through `rounds` faults, one at a time, and checks it. */
export async function bankUnderFaults(cluster, { faults = Object.keys(FAULTS), rounds = 6, storage, ...options } = {}) {
  const { random } = cluster;
  const bank = bankOn(cluster, options);
  await bank.create(storage ?? 'fragments = 6');
  bank.start();
  for (let round = 0; round < rounds; round++) {
    // A fault is worth most while commits are under way.
    const [target, deadline] = [bank.acknowledged.size + 5 + random.below(20), cluster.scheduler.now + 60_000];
    while (bank.acknowledged.size < target && cluster.scheduler.now < deadline)
      await cluster.sleep(random.between(1, 20));
    if (bank.acknowledged.size < target) throw new Error(`no progress after a fault: ${JSON.stringify(bank.errors)}`);
    const ms = random.chance(0.15) ? 12_000 : random.between(1, 600);
    await FAULTS[random.pick(faults)](cluster, random.pick(cluster.names), ms);
  }
  await bank.stop();
  await bank.verify();
  return bank;
}
