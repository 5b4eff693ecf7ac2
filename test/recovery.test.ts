// Commits that meet crashes and bad disks, in the simulated cluster.
import { afterEach, expect, test } from 'vitest';
import { spillLimits } from '../storage/store/spill/limits.ts';
import { simulate } from './support/simulation/cluster.ts';
import { bankOn, bankUnderFaults } from './support/simulation/faults.ts';

const usualLimits = { ...spillLimits };
afterEach(() => void Object.assign(spillLimits, usualLimits));

const NODES = ['n1', 'n2', 'n3'];
const codeOf = (pending) =>
  pending.then(
    () => 'ok',
    ({ code }) => code,
  );

// A kill keeps a record that was written and not yet synced, and so lets a decision outlive its announcement.
const CRASHES = [...NODES.map((node) => [node, 'loses power']), ['n2', 'is killed']];

test.each(CRASHES)('a commit over three stores is whole or absent, whenever %s %s', async (victim, how) => {
  await simulate({ seed: victim }, async (cluster) => {
    const setup = await cluster.connect();
    for (const node of NODES)
      await setup.rows(
        `CREATE TABLE ${node} (v int) WITH (distribution = 'single', nodes = '${node}', copies = 1); INSERT INTO ${node} VALUES (0)`,
      );
    let [value, steps] = [0, 0];
    // It goes on past the answer, since the participants have yet to finish then.
    for (let afterAnswer = 0; afterAnswer < 12; steps++) {
      // n1 hands out timestamps, n2 decides, and n3 only takes part.
      const client = await cluster.eventually(async () => {
        const writer = await cluster.connect('n2');
        await writer
          .rows(`BEGIN; ${NODES.map((node) => `UPDATE ${node} SET v = v + 1`).join('; ')}`)
          .catch((error) => writer.end().then(() => Promise.reject(error)));
        return writer;
      });
      let answered = false;
      const commit = codeOf(client.rows('COMMIT')).finally(() => {
        answered = true;
      });
      await cluster.scheduler.afterEvents(steps);
      if (answered) afterAnswer++;
      cluster.crash(victim, how === 'is killed' ? undefined : cluster.random.pick(['drop', 'tear']));
      await cluster.start(victim);
      const outcome = await commit;
      const [values] = await cluster.eventually((reader) => reader.rows('SELECT * FROM n1, n2, n3'));
      const allowed = outcome === 'ok' ? [value + 1] : outcome.startsWith('08') ? [value, value + 1] : [value];
      expect(
        allowed.map((v) => [v, v, v].join()),
        `${outcome} after ${steps} steps`,
      ).toContain(values.join());
      value = Number(values[0]);
      // Else each restart would replay, and announce again, all the earlier rounds.
      await cluster.sleep(800);
      for (const name of NODES) for (const store of cluster.node(name).stores.values()) await store.checkpoint();
    }
    expect(steps).toBeGreaterThan(20);
  });
});

test('a prepared transaction keeps its locks through a restart', async () => {
  await simulate({ seed: 1 }, async (cluster) => {
    const [writer, other] = [await cluster.connect('n2'), await cluster.connect('n1')];
    const on = (node) => `WITH (distribution = 'single', nodes = '${node}', copies = 1)`;
    await writer.rows(
      `CREATE TABLE a (id int) ${on('n2')}; CREATE TABLE b (id int PRIMARY KEY) ${on('n3')}; INSERT INTO b VALUES (1)`,
    );
    await writer.rows(
      'BEGIN; INSERT INTO a VALUES (1); INSERT INTO b VALUES (2); SELECT FROM b WHERE id = 1 FOR SHARE',
    );
    cluster.disk('n2').syncMs = [8000, 8000];
    const commit = codeOf(writer.rows('COMMIT'));
    await cluster.sleep(100);
    cluster.crash('n3', 'drop');
    await cluster.start('n3');
    const locks = "SELECT mode FROM skerry.locks WHERE node = 'n3' AND store <> 'system' ORDER BY 1";
    await cluster.eventually(async () => expect((await other.rows(locks)).flat()).toContain('For Share'), 7000);
    expect(await commit).toBe('ok');
  });
});

test.each([
  ['ENOSPC', '53100'],
  ['EIO', '58030'],
])('%s fails the commit with %s, and the data reopens whole', async (fault, code) => {
  await simulate({ seed: 1, nodes: 1 }, async (cluster) => {
    const bank = bankOn(cluster);
    await bank.create();
    bank.start();
    await cluster.sleep(300);
    cluster.disk('n1').fault = fault;
    await cluster.sleep(10);
    const acknowledged = bank.acknowledged.size;
    await cluster.sleep(300);
    await bank.stop();
    expect([bank.acknowledged.size, bank.errors[code] > 0]).toEqual([acknowledged, true]);
    cluster.crash('n1', 'tear');
    cluster.disk('n1').fault = undefined;
    await cluster.start('n1');
    await bank.verify();
  });
});

test.each([1, 2])('the bank survives faults while every transaction spills (seed %i)', async (seed) => {
  Object.assign(spillLimits, { largeKeys: 2, transactionBytes: 400, committedBytes: 3000, blockRecords: 2, runs: 4 });
  const isolation = seed % 2 ? 'serializable' : 'read committed';
  const { result } = await simulate({ seed }, (cluster) => bankUnderFaults(cluster, { isolation }));
  expect(result.audits).toBeGreaterThan(0);
});

test('a snapshot keeps its answer for ten minutes of writes, which do not stay in memory', async () => {
  Object.assign(spillLimits, { committedBytes: 100_000, runs: 4 });
  await simulate({ seed: 1, nodes: 1 }, async (cluster) => {
    const bank = bankOn(cluster, { pauseMs: 1000 });
    await bank.create();
    const reader = await cluster.connect();
    const read = () => reader.rows('SELECT *, (SELECT count(*) FROM transfer) FROM account ORDER BY id');
    await reader.rows('BEGIN ISOLATION LEVEL REPEATABLE READ');
    const before = await read();
    bank.start({ writers: 2 });
    await cluster.sleep(600_000);
    await bank.stop();
    expect(await read()).toEqual(before);
    const deltas = [...cluster.node('n1').stores.values()].flatMap(({ trees }) => [...trees.deltas.values()]);
    expect(bank.acknowledged.size).toBeGreaterThan(1000);
    expect(Math.max(...deltas.map(({ size }) => size))).toBeLessThan(100);
    await bank.verify();
  });
});

test('a large transaction ends on the backup as it did on the primary', async () => {
  await simulate({ seed: 1 }, async (cluster) => {
    const client = await cluster.connect('n1');
    const load = (from) => `INSERT INTO t SELECT n, n % 7 FROM generate_series(${from}, ${from + 9999}) n`;
    await client.rows("CREATE TABLE t (id int PRIMARY KEY, v int) WITH (nodes = 'n2,n3'); CREATE INDEX ON t (v)");
    await client.rows(
      `BEGIN; ${load(1)}; SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; UPDATE t SET v = 7 WHERE v = 0; COMMIT`,
    );
    await client.rows(`BEGIN; ${load(20_001)}; ROLLBACK; BEGIN; ${load(40_001)}`);
    await cluster.sleep(100);
    cluster.crash('n2', 'tear');
    const counts = 'SELECT count(*), (SELECT count(*) FROM t WHERE v = 7) FROM t';
    expect(await cluster.eventually((reader) => reader.rows(counts))).toEqual([['10000', '1428']]);
    expect(await codeOf(client.rows('COMMIT'))).toBe('40001');
    expect(await codeOf(client.rows(load(40_001)))).toBe('ok');
  });
});

test('a sequence repeats no value after a crash or a failover, and skips none after a clean stop', async () => {
  for (const nodes of [1, 3]) {
    await simulate({ seed: 1, nodes }, async (cluster) => {
      const next = async () => Number(await cluster.eventually((client) => client.value("SELECT nextval('s')")));
      await cluster.eventually((client) => client.rows('CREATE SEQUENCE s'));
      expect([await next(), await next()]).toEqual([1, 2]);
      await cluster.stop('n1');
      await cluster.start('n1');
      expect(await next()).toBe(3);
      const serving = cluster.names.find((name) => cluster.node(name).authority);
      cluster.crash(serving, 'drop');
      if (nodes === 1) await cluster.start(serving);
      expect(await next()).toBe(3 + 32 + 1);
    });
  }
});
