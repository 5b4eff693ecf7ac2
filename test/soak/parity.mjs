// Wipes every pair of nodes of a real lab under the bank, and then runs many seeds of the simulated cluster.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { Drill } from '../support/drill.mjs';
import { startLab } from '../support/servers.mjs';

const { SEEDS = '400', FIRST_PAIR = 0, PAIRS = 15 } = process.env;
const lab = await startLab({ args: ['--nodes', '6'], sourceMaps: false });
const drill = new Drill(lab, { storage: "parity = '4+2'", pauseMs: 100 });
try {
  await drill.start();
  await drill.run("CREATE TABLE t (id int PRIMARY KEY, body text) WITH (parity = '4+2')");
  await drill.run('INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, 20000) n');
  const names = lab.nodes.map(({ name }) => name);
  const pairs = names.flatMap((name, i) => names.slice(i + 1).map((other) => [name, other]));
  for (const pair of pairs.slice(Number(FIRST_PAIR)).slice(0, Number(PAIRS))) {
    await drill.run('CALL skerry.await_placement()');
    await drill.whole();
    await Promise.all(pair.map((name) => drill.command('kill', name)));
    for (const name of pair) fs.rmSync(path.join(lab.data, name), { recursive: true });
    const ms = await drill.timeToCommit(...pair);
    assert.deepEqual(await drill.run('SELECT count(*) FROM t WHERE body = md5(id::text)', ...pair), [['20000']]);
    console.log(`${pair.join(' and ')} wiped: commits resumed after ${Math.round(ms)} ms`);
    await Promise.all(pair.map((name) => drill.command('start', name)));
  }
  await drill.run('CALL skerry.await_placement()');
  await drill.verify();
  assert.deepEqual(await drill.run("SELECT * FROM skerry.check_table('t')"), []);
  console.log(`none of ${drill.bank.acknowledged.size} acknowledged transfers was lost`);
} finally {
  await drill.bank.stop();
  await lab.remove();
}

if (SEEDS !== '0')
  execFileSync('npx', ['vitest', 'run', 'test/parity.test.ts'], { env: { ...process.env, SEEDS }, stdio: 'inherit' });
