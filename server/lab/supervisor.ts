// Runs a cluster on one machine: a process for each node, and the coordinator in this one.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { EmbeddedCoordinator } from '../../engine/cluster/embedded-coordinator.ts';
import { DataFolder, UsageError } from '../cli/data-folder.ts';
import { firstPassword, psqlCommand, untilAskedToStop } from '../cli/greeting.ts';
import { realHost } from '../host/index.ts';

export interface LabOptions {
  readonly data: string;
  readonly host: string;
  /** The first node's. With 0, the system chooses each. */
  readonly port: number;
  readonly nodes: number;
  readonly tableDefaults?: string;
  readonly logLevel: string;
}

const STOP_MS = 30_000;

async function stop(child: ChildProcess): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return;
  const timer = setTimeout(() => child.kill('SIGKILL'), STOP_MS);
  child.kill('SIGCONT');
  child.kill('SIGTERM');
  await once(child, 'exit');
  clearTimeout(timer);
}

export async function runLab(options: LabOptions): Promise<void> {
  const stopRequested = untilAskedToStop();
  const folder = new DataFolder(options.data);
  if (options.nodes < 1) throw new UsageError('a lab needs at least one node');
  fs.rmSync(path.join(folder.path, 'lab.json'), { force: true });
  const secret = folder.keepSecret('cluster-secret');
  const coordinator = new EmbeddedCoordinator(realHost(folder.path, 'lab', options.logLevel));
  const { address } = await coordinator.serve('127.0.0.1:0', secret);
  const children: ChildProcess[] = [];

  function start(position: number) {
    const name = `n${position + 1}`;
    const dir = path.join(folder.path, name);
    const flags = {
      data: dir,
      node: name,
      coordinator: address,
      host: options.host,
      port: options.port && options.port + position,
    };
    const env = {
      ...process.env,
      SKERRY_CLUSTER_SECRET: secret,
      SKERRY_PASSWORD: firstPassword(folder),
      SKERRY_TABLE_DEFAULTS: options.tableDefaults,
      SKERRY_LOG_LEVEL: options.logLevel,
    };
    const child = fork(
      String(process.argv[1]),
      ['serve', ...Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`)],
      { env },
    );
    children.push(child);
    return new Promise<{ name: string; port: number; pid?: number; dir: string }>((resolve, reject) => {
      child.once('message', ({ port }: { port: number }) => resolve({ name, port, pid: child.pid, dir }));
      child.once('exit', () => reject(new UsageError(`node ${name} did not start`)));
    });
  }

  try {
    let count = options.nodes;
    while (folder.has(`n${count + 1}`)) count++;
    // The first node takes the system store, so it starts before the others.
    const first = await start(0);
    const nodes = [first, ...(await Promise.all(Array.from({ length: count - 1 }, (_, i) => start(i + 1))))];
    folder.write('lab.json', JSON.stringify({ nodes }, null, 2));
    const ports = nodes.map(({ name, port }) => `${name} on port ${port}`).join(', ');
    console.log(
      `The lab is ready: ${ports}. Connect to any, such as:\n\n  ${psqlCommand(folder, options.host, first.port)}\n`,
    );
    await stopRequested;
  } finally {
    await Promise.all(children.map(stop));
    coordinator.close();
    folder.close();
  }
}
