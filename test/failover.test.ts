// Real processes. How soon commits resume is checked in virtual time by test/copies.test.ts, and on the wall clock by
// test/soak/failover.mjs.
import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { Drill, skerry } from './support/drill.mjs';
import { hasEtcd, startEtcd } from './support/etcd.mjs';
import { connect, eventually, startLab } from './support/servers.mjs';

test.concurrent('the bank survives a frozen and a wiped node, on the embedded coordinator', async ({
  onTestFinished,
}) => {
  const lab = await startLab();
  onTestFinished(() => lab.remove());
  const drill = new Drill(lab);
  await drill.start();
  await drill.strike('freeze', 'n1');
  await drill.strike('wipe', 'n2');
  await drill.verify();
  expect(drill.bank.acknowledged.size).toBeGreaterThan(0);
  const { nodes } = JSON.parse(fs.readFileSync(path.join(lab.data, 'lab.json'), 'utf8'));
  expect(nodes[1].pid).not.toBe(lab.nodes[1].pid);
});

test.concurrent.runIf(hasEtcd())(
  "the bank survives etcd's leader, a cut-off and a killed node",
  async ({ onTestFinished }) => {
    const etcd = await startEtcd({ size: 3 });
    const lab = await startLab({ args: ['--etcd', etcd.urls] });
    onTestFinished(() => lab.remove().then(etcd.remove));
    const drill = new Drill(lab);
    await drill.start();
    await etcd.leader().kill();
    await drill.timeToCommit();
    await drill.strike('cut', 'n1');
    await drill.strike('kill', 'n3');
    await drill.verify();
    expect(drill.bank.acknowledged.size).toBeGreaterThan(0);
  },
);

test.concurrent('a node whose main thread is stuck for longer than its lease is not failed over', async ({
  onTestFinished,
}) => {
  const stall = new URL('./support/stall.mjs', import.meta.url);
  const lab = await startLab({ args: ['--nodes', '2'], env: { NODE_OPTIONS: `--import=${stall}` } });
  onTestFinished(() => lab.remove());
  const client = await connect(lab.nodes[1].port);
  await client.query('CREATE TABLE t (id int) WITH (copies = 2); CALL skerry.await_placement()');
  const stores = () => client.rows('SELECT name, primary_node, epoch FROM skerry.stores ORDER BY 1');
  const before = await stores();
  process.kill(lab.nodes[0].pid, 'SIGUSR2');
  await eventually(() => fs.existsSync(path.join(lab.nodes[0].dir, 'stalled')));
  await client.query('INSERT INTO t VALUES (1)');
  expect(await stores()).toEqual(before);
});

test("the lab's commands add a node, slow a link, and say what is wrong", async ({ onTestFinished }) => {
  const lab = await startLab({ args: ['--nodes', '1'] });
  onTestFinished(() => lab.remove());
  const { command } = new Drill(lab);
  const port = Number(/n2 is running on port (\d+)/.exec(await command('add'))[1]);
  const client = await connect(port);
  await client.query("CREATE TABLE far (id int) WITH (nodes = 'n1'); INSERT INTO far VALUES (1)");
  await command('link', 'n1', 'n2', '--delay', '100', '--bandwidth', '8');
  const start = performance.now();
  await client.query('SELECT repeat(id::text, 300000) FROM far');
  expect(performance.now() - start).toBeGreaterThan(400);
  expect(await command('status')).toMatch(/n1\trunning.*\nn2\trunning.*\nn1 to n2: 100 ms each way, 8 Mbit\/s/);
  await expect(command('kill', 'n7')).rejects.toThrow('the lab has no node "n7", only n1, n2');
  await expect(command('start', 'n1')).rejects.toThrow('node n1 is already running');
  await expect(skerry(['lab', 'status', '--data', lab.nodes[0].dir])).rejects.toThrow('no lab is running');
});
