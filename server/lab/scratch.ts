// A lab in a scratch folder, on loopback, that lasts for one piece of work.
import { fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { UsageError } from '../cli/data-folder.ts';
import { untilAskedToStop } from '../cli/greeting.ts';

export interface Member {
  readonly name: string;
  readonly port: number;
  readonly httpPort?: number;
}

export interface ScratchLab {
  readonly folder: string;
  readonly nodes: readonly Member[];
  /** To the first node. Values come as text. */
  connect(): Promise<pg.Client>;
}

const types = { getTypeParser: () => (text: string) => text } as pg.CustomTypesConfig;

/** The lab and its folder go when the work ends, or when the user interrupts it. */
export async function withScratchLab(
  flags: readonly string[],
  work: (lab: ScratchLab) => Promise<void>,
): Promise<void> {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'skerry-lab-'));
  const password = randomBytes(18).toString('base64url');
  const args = ['lab', '--data', folder, '--port', '0', '--log-level', 'silent', ...flags];
  const lab = fork(String(process.argv[1]), args, {
    env: { PATH: process.env.PATH, SKERRY_PASSWORD: password },
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const exited = once(lab, 'exit');
  const run = async () => {
    const listing = path.join(folder, 'lab.json');
    while (!fs.existsSync(listing)) {
      if (lab.exitCode !== null) throw new UsageError('the lab did not start');
      await sleep(50);
    }
    const { nodes } = JSON.parse(fs.readFileSync(listing, 'utf8'));
    const connect = async () => {
      const login = { user: 'postgres', database: 'postgres', password };
      const client = new pg.Client({ host: '127.0.0.1', port: nodes[0].port, ...login, types });
      await client.on('error', () => {}).connect();
      return client;
    };
    await work({ folder, nodes, connect });
  };
  try {
    await Promise.race([run(), untilAskedToStop()]);
  } finally {
    lab.kill();
    await exited;
    fs.rmSync(folder, { recursive: true, force: true });
  }
}
