// The bank on real processes, which are killed at random moments.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Bank } from './bank.mjs';
import { connect, eventually, SKERRY, startLab, startServer } from './servers.mjs';

const pick = (items) => items[Math.floor(Math.random() * items.length)];

async function run(connectAny, storage, kills, killAndRestart) {
  const bank = new Bank({ connect: connectAny, sleep, pauseMs: 10 });
  await bank.create(storage);
  bank.start();
  try {
    for (let kill = 0; kill < kills; kill++) {
      const target = bank.acknowledged.size + 10;
      await eventually(() => bank.acknowledged.size >= target, 90_000);
      await sleep(Math.random() * 200);
      await killAndRestart();
    }
  } finally {
    await bank.stop();
  }
  await bank.verify();
  return bank;
}

export async function bankOnKilledServer(kills) {
  let server = await startServer();
  try {
    return await run(
      () => server.connect(),
      undefined,
      kills,
      async () => {
        await server.kill();
        server = await startServer({ data: server.data });
      },
    );
  } finally {
    await server.remove();
  }
}

export async function bankOnKilledLab(kills, storage) {
  const lab = await startLab();
  const nodes = () => JSON.parse(fs.readFileSync(path.join(lab.data, 'lab.json'), 'utf8')).nodes;
  const order = (...args) => promisify(execFile)(process.execPath, [SKERRY, 'lab', ...args, '--data', lab.data]);
  try {
    return await run(
      () => connect(pick(nodes()).port),
      storage,
      kills,
      async () => {
        const { name } = pick(nodes());
        await order('kill', name);
        await order('start', name);
      },
    );
  } finally {
    await lab.remove();
  }
}
