// Production nodes on simulated hosts, in one process. The same seed gives the same run.
import { pino } from 'pino';
import '../../../engine/index.ts';
import { EmbeddedCoordinator } from '../../../engine/cluster/embedded-coordinator.ts';
import { Node } from '../../../engine/cluster/node.ts';
import { RemoteCoordinator } from '../../../engine/cluster/remote-coordinator.ts';
import { bootstrap } from '../../../engine/session/bootstrap.ts';
import { loadParser } from '../../../engine/sql/parse.ts';
import { SimulatedClient } from './client.ts';
import { SimulatedDisk } from './disk.ts';
import { SimulatedNetwork } from './network.ts';
import { Process, Random, Scheduler } from './scheduler.ts';

const SECRET = 'simulated';
const COORDINATOR = 'coordinator:1';

export class SimulatedCluster {
  scheduler = new Scheduler();
  sleep = this.scheduler.sleep;
  /** By name: `{ disk, process, node }`, with `node` set while it serves. */
  machines = new Map();
  /** What nodes logged as bugs. A run with any fails. */
  bugs = [];

  constructor({ seed, network, drift = 0.001, tableDefaults, leaseMs, rebuildAfterMs }) {
    this.random = new Random(seed);
    this.network = new SimulatedNetwork(this.scheduler, this.random, network);
    Object.assign(this, { drift, tableDefaults, times: { leaseMs, rebuildAfterMs } });
  }

  get names() {
    return [...this.machines.keys()].filter((name) => name !== 'coordinator');
  }

  node = (name) => this.machines.get(name).node;
  disk = (name) => this.machines.get(name).disk;

  async startCoordinator() {
    this.coordinator = new EmbeddedCoordinator(this.#boot('coordinator'));
    await this.coordinator.serve(COORDINATOR, SECRET);
  }

  /** It syncs each write, and this disk keeps a database only when that is closed. */
  async stopCoordinator() {
    this.coordinator.close();
    this.crash('coordinator');
  }

  /** Tries `work` on a new client until it no longer throws. */
  async eventually(work, timeoutMs = 60_000) {
    for (const deadline = this.scheduler.now + timeoutMs; ; await this.sleep(100)) {
      let client;
      try {
        client = await this.connect();
        return await work(client);
      } catch (error) {
        if (this.scheduler.now > deadline) throw error;
      } finally {
        await client?.end();
      }
    }
  }

  /** Starts a new node, or a dead one on its old disk. */
  async start(name) {
    const host = this.#boot(name);
    const machine = this.machines.get(name);
    const coordinator = new RemoteCoordinator(host, COORDINATOR, { name, secret: SECRET });
    const cluster = { listen: `${name}:1`, secret: SECRET, ...this.times };
    const node = await Node.start({ name, host, coordinator, cluster, tableDefaults: this.tableDefaults });
    await bootstrap(node, () => '');
    machine.node = node;
  }

  /** Ends a node at once. With `power`, `drop` or `tear`, its disk also loses what was not synced. */
  crash(name, power) {
    const machine = this.machines.get(name);
    machine.process.alive = false;
    machine.node = undefined;
    this.network.disconnect(machine.process, power !== undefined);
    if (power) machine.disk.losePower(power);
    for (const tell of machine.process.onDeath) tell();
  }

  async stop(name) {
    await this.node(name).stop();
    this.crash(name);
  }

  pause = (name) => this.machines.get(name).process.pause();
  resume = (name) => this.machines.get(name).process.resume();

  /** Cuts a node off in both directions, from the coordinator too. `network.cut` cuts one direction of one pair. */
  isolate(name) {
    for (const other of this.machines.keys()) {
      this.network.cut(name, other);
      this.network.cut(other, name);
    }
  }

  heal = () => this.network.heal();

  async connect(name = this.random.pick(this.names)) {
    await this.sleep(1);
    const { node, process } = this.machines.get(name);
    if (!node) throw Object.assign(new Error(`node ${name} is down`), { code: '08006' });
    return new SimulatedClient(node, process);
  }

  #boot(name) {
    if (!this.machines.has(name)) this.machines.set(name, { disk: new SimulatedDisk(this.random) });
    const machine = this.machines.get(name);
    const process = Object.assign(new Process(this.scheduler, this.random, name, this.drift), { onDeath: new Set() });
    machine.process = process;
    const write = (line) => {
      const { err, level } = JSON.parse(line);
      if (process.alive && level >= 50 && err?.type !== 'SqlError' && err) this.bugs.push(`${name}: ${err.stack}`);
      if (globalThis.process.env.SIMULATION_LOG) console.log(this.scheduler.now.toFixed(1), name, line.trim());
    };
    return {
      clock: process.clock,
      disk: machine.disk.seenBy(process),
      network: this.network.seenBy(process),
      log: pino({ level: 'info', base: undefined, timestamp: false }, { write }),
      randomBytes: this.random.bytes,
    };
  }
}

/**
 * Runs `scenario` on a new cluster of nodes `n1`, `n2`, ..., and gives its result with the run's fingerprint. The
 * scenario may wait only for the cluster: for its clients, and for `cluster.sleep`.
 */
export async function simulate({ nodes = 3, limitMs, ...options }, scenario) {
  await loadParser();
  const cluster = new SimulatedCluster(options);
  try {
    const result = await cluster.scheduler.run(async () => {
      await cluster.startCoordinator();
      for (let number = 1; number <= nodes; number++) await cluster.start(`n${number}`);
      await cluster.sleep(1000);
      return scenario(cluster);
    }, limitMs);
    if (cluster.bugs.length > 0) throw new Error('a node logged a bug');
    return { result, fingerprint: cluster.scheduler.fingerprint };
  } catch (error) {
    error.message = [`seed ${options.seed}: ${error.message}`, ...cluster.bugs.slice(0, 3)].join('\n');
    throw error;
  } finally {
    for (const { disk } of cluster.machines.values()) disk.cleanUp();
  }
}
