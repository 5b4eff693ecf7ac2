import { expect, onTestFinished, test } from 'vitest';
import { connect, startLab } from './support/servers.mjs';

const SPREAD = 'CREATE TABLE t (id int PRIMARY KEY, v int CHECK (v >= 0)) WITH (fragments = 6, copies = 1)';

test('a statement that writes several nodes commits on all or none, and every node sees it, also after a restart', async () => {
  let lab = await startLab();
  onTestFinished(() => lab.remove());
  const [a, b] = await Promise.all(lab.nodes.slice(1).map(({ port }) => connect(port)));
  await a.query(SPREAD);
  await b.query('INSERT INTO t SELECT n, n FROM generate_series(1, 3000) n');
  await expect(a.query('UPDATE t SET v = 2999 - v')).rejects.toMatchObject({ code: '23514' });
  await a.query('UPDATE t SET v = v + 1');
  await lab.stop();
  lab = await startLab({ data: lab.data });
  for (const { port } of lab.nodes) {
    expect(await (await connect(port)).rows('SELECT count(*), sum(v - id) FROM t')).toEqual([['3000', '3000']]);
  }
});

test('a dead node gives 58000 and never a shorter answer, while other tables carry on', async () => {
  const lab = await startLab();
  onTestFinished(() => lab.remove());
  const client = await lab.connect();
  await client.query(`${SPREAD}; INSERT INTO t SELECT n, 1 FROM generate_series(1, 100) n`);
  await client.query("CREATE TABLE safe (id int) WITH (nodes = 'n2', copies = 1); INSERT INTO safe VALUES (1)");
  process.kill(lab.nodes[2].pid, 'SIGKILL');
  await expect(client.query('SELECT count(*) FROM t')).rejects.toMatchObject({
    code: '58000',
    message: expect.stringContaining('n3'),
  });
  await expect(client.query('INSERT INTO t SELECT n, 1 FROM generate_series(101, 200) n')).rejects.toMatchObject({
    code: '58000',
  });
  expect(await client.value('SELECT count(*) FROM safe')).toBe('1');
  await expect
    .poll(() => client.value("SELECT state FROM skerry.nodes WHERE name = 'n3'"), { timeout: 20_000 })
    .toBe('down');
});
