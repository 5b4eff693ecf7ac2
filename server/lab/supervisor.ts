// Runs a cluster on one machine: a process for each node and, unless etcd is used, the coordinator in this one.
import fs from 'node:fs';
import path from 'node:path';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { Channel } from '../../engine/cluster/channel.ts';
import { EmbeddedCoordinator } from '../../engine/cluster/embedded-coordinator.ts';
import type { Host } from '../../engine/cluster/host.ts';
import { DataFolder, UsageError } from '../cli/data-folder.ts';
import { consoleLine, firstPassword, psqlCommand, untilAskedToStop } from '../cli/greeting.ts';
import { realHost } from '../host/index.ts';
import { LabNode } from './lab-node.ts';
import type { LinkShape } from './shaped-network.ts';

export interface LabOptions {
  readonly data: string;
  readonly host: string;
  /** The first node's. With 0, the system chooses each. */
  readonly port: number;
  readonly httpPort?: number;
  readonly tlsCert?: string;
  readonly nodes: number;
  readonly etcd?: string;
  readonly tableDefaults?: string;
  readonly logLevel: string;
}

class Lab {
  readonly nodes: LabNode[] = [];

  constructor(
    private readonly log: Host['log'],
    private readonly folder: DataFolder,
    private readonly first: Pick<LabOptions, 'port' | 'httpPort'>,
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  /** Starts `count` nodes, or as many as the folder already has. */
  async open(count: number): Promise<void> {
    const isNew = !this.folder.has('n2');
    while (this.nodes.length < count || this.folder.has(`n${this.nodes.length + 1}`)) this.#enrol();
    // The first to start takes the system store. Later on, any of them may be the one that has its last commit.
    if (isNew) await this.nodes[0]?.start(this.env);
    await Promise.all(this.nodes.slice(isNew ? 1 : 0).map((node) => node.start(this.env)));
    this.#publish();
  }

  /** Gives what to tell the user. */
  async run(command: string, [name, other, shape]: [string, string, LinkShape]): Promise<string> {
    if (command === 'status') return this.#status();
    const node = command === 'add' ? this.#enrol() : this.#node(name);
    switch (command) {
      case 'add':
      case 'start':
        await node.start(this.env);
        this.#publish();
        return `${node.name} is running on port ${node.port}`;
      case 'kill':
        await node.kill();
        break;
      case 'pause':
      case 'resume':
        node.signal(command === 'pause' ? 'SIGSTOP' : 'SIGCONT');
        node.paused = command === 'pause';
        break;
      case 'isolate':
      case 'heal':
        node.requireRunning();
        node.isolated = command === 'isolate';
        await node.impose();
        break;
      default:
        return this.#shapeLink(node, this.#node(other), shape);
    }
    return `${node.name} is ${node.state}`;
  }

  async #shapeLink(a: LabNode, b: LabNode, shape: LinkShape): Promise<string> {
    if (a === b) throw new UsageError('a link joins two different nodes');
    for (const [from, to] of [
      [a, b],
      [b, a],
    ] as const) {
      if (shape.delayMs || shape.megabitsPerSecond) from.links[to.name] = shape;
      else delete from.links[to.name];
      await from.impose();
    }
    return describeLink(a.name, b.name, shape);
  }

  #status(): string {
    const lines = this.nodes.map(({ name, state, port, pid }) => `${name}\t${state}\tport ${port}\tpid ${pid}`);
    for (const { name, links } of this.nodes)
      for (const [peer, shape] of Object.entries(links)) if (name < peer) lines.push(describeLink(name, peer, shape));
    return lines.join('\n');
  }

  #node(name: string): LabNode {
    const node = this.nodes.find((node) => node.name === name);
    if (!node)
      throw new UsageError(`the lab has no node "${name}", only ${this.nodes.map(({ name }) => name).join(', ')}`);
    return node;
  }

  #enrol(): LabNode {
    const name = `n${this.nodes.length + 1}`;
    const node = new LabNode(
      this.log,
      name,
      path.join(this.folder.path, name),
      this.first.port && this.first.port + this.nodes.length,
      this.first.httpPort && this.first.httpPort + this.nodes.length,
    );
    this.nodes.push(node);
    return node;
  }

  #publish(): void {
    const nodes = this.nodes.map(({ name, port, httpPort, pid, dir }) => ({ name, port, httpPort, pid, dir }));
    this.folder.write('lab.json', JSON.stringify({ nodes }, null, 2));
  }
}

const describeLink = (a: string, b: string, { delayMs, megabitsPerSecond }: LinkShape): string =>
  `${a} to ${b}: ${delayMs ?? 0} ms each way, ${megabitsPerSecond ? `${megabitsPerSecond} Mbit/s` : 'no limit'}`;

export async function runLab(options: LabOptions): Promise<void> {
  const stopRequested = untilAskedToStop();
  const folder = new DataFolder(options.data);
  if (options.nodes < 1) throw new UsageError('a lab needs at least one node');
  fs.rmSync(path.join(folder.path, 'lab.json'), { force: true });
  const secret = folder.keepSecret('cluster-secret');
  const host = realHost(folder.path, 'lab', options.logLevel);
  const coordinator = options.etcd ? undefined : new EmbeddedCoordinator(host);
  const lab = new Lab(host.log, folder, options, {
    ...process.env,
    SKERRY_LAB_FOLDER: folder.path,
    SKERRY_CLUSTER_SECRET: secret,
    SKERRY_COORDINATOR: (await coordinator?.serve('127.0.0.1:0', secret))?.address,
    SKERRY_HOST: options.host,
    SKERRY_PASSWORD: firstPassword(folder),
    SKERRY_TABLE_DEFAULTS: options.tableDefaults,
    SKERRY_LOG_LEVEL: options.logLevel,
  });
  const obey = (command: string, args: unknown) =>
    lab.run(command, args as [string, string, LinkShape]).catch((error) => {
      throw error instanceof UsageError ? new SqlError(SqlState.invalidParameterValue, error.message) : error;
    });
  const control = await host.network.listen('127.0.0.1:0', (link) => {
    Channel.open(host, link, 'listener', { name: 'lab', secret }, obey).catch(() => {});
  });
  folder.write('control', control.address);

  try {
    if (await Promise.race([lab.open(options.nodes), stopRequested.then(() => 'stop')])) return;
    const ports = lab.nodes.map(({ name, port }) => `${name} on port ${port}`).join(', ');
    const psql = psqlCommand(folder, options.host, lab.nodes[0]?.port ?? 0);
    console.log(
      `The lab is ready: ${ports}. Connect to any, such as:\n\n  ${psql}\n${consoleLine(options, lab.nodes[0]?.httpPort)}`,
    );
    await stopRequested;
  } finally {
    control.close();
    fs.rmSync(path.join(folder.path, 'control'));
    await Promise.all(lab.nodes.map((node) => node.stop()));
    coordinator?.close();
    folder.close();
  }
}
