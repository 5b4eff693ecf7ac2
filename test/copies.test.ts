// On the simulated cluster, with default settings, so that times are exact.
import { expect, onTestFinished, test, vi } from 'vitest';
import { ownShare, ReadLoad } from '../engine/cluster/read-load.ts';
import { Copy } from '../engine/cluster/replication/copy.ts';
import { simulate } from './support/simulation/cluster.ts';
import { awaitPlacement, awaitWhole, CLUSTER_FAULTS } from './support/simulation/failover.ts';
import { bankOn } from './support/simulation/faults.ts';

const FILL =
  'CREATE TABLE t (id int PRIMARY KEY, v int) WITH (fragments = 3); INSERT INTO t SELECT n, 1 FROM generate_series(1, 300) n';
const run = async (cluster, name, sql) => (await cluster.connect(name)).rows(sql);
const total = async (cluster, name) => (await run(cluster, name, 'SELECT sum(v) FROM t'))[0][0];
const recordOf = (cluster, store, name = 'n1') => cluster.node(name).map.stores.get(store);

function spyOn(object, method) {
  const spy = vi.spyOn(object, method);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

test.each(['kill', 'powerLoss', 'pause', 'isolate', 'wipe'])(
  'commits resume within 5 s of each node meeting: %s',
  (fault) =>
    simulate({ seed: 1 }, async (cluster) => {
      const bank = bankOn(cluster, { pauseMs: 200 });
      await bank.create('fragments = 3');
      await run(cluster, 'n1', FILL);
      bank.start();
      for (const name of cluster.names) {
        const survivor = cluster.names.find((other) => other !== name);
        const mended = CLUSTER_FAULTS[fault](cluster, name, 5500);
        while (fault === 'wipe' && cluster.node(name)) await cluster.sleep(1);
        const start = cluster.scheduler.now;
        await cluster.eventually(() => run(cluster, survivor, 'UPDATE t SET v = v + 1'));
        expect(cluster.scheduler.now - start).toBeLessThan(5000);
        await mended;
        await awaitWhole(cluster);
        await awaitPlacement(cluster);
        for (const [store, { primary }] of cluster.node(name).map.stores)
          expect(`${store} `).toMatch(store === 'system' ? '' : `${primary}+`);
      }
      await bank.stop();
      await bank.verify();
    }),
);

test('copies are chained, and the option is checked', () =>
  simulate({ seed: 1 }, async (cluster) => {
    await run(cluster, 'n2', FILL);
    const copies = await run(cluster, 'n3', 'SELECT fragment, role, node FROM skerry.fragments ORDER BY 1, 2 DESC');
    expect(copies.map((row) => row.join(' '))).toEqual([
      '0 primary n1',
      '0 backup n2',
      '1 primary n2',
      '1 backup n3',
      '2 primary n3',
      '2 backup n1',
    ]);
    for (const options of ['copies = 0', "copies = 'x'", 'copies = 4', "copies = 2, nodes = 'n1'"])
      await expect(run(cluster, 'n1', `CREATE TABLE u () WITH (${options})`)).rejects.toMatchObject({ code: '22023' });
  }));

test('a returning node catches up from the log, and an empty one takes a fresh copy', () =>
  simulate({ seed: 2 }, async (cluster) => {
    await run(cluster, 'n1', FILL);
    const load = spyOn(Copy.prototype, 'load');
    cluster.crash('n3');
    await cluster.eventually(() => run(cluster, 'n1', 'UPDATE t SET v = 2'));
    await cluster.start('n3');
    await awaitWhole(cluster);
    expect(load).not.toHaveBeenCalled();
    // Long enough for a checkpoint, so that the rows travel in the base and not in the log.
    await cluster.sleep(31_000);
    await CLUSTER_FAULTS.wipe(cluster, 'n3', 100);
    await awaitWhole(cluster);
    expect(load.mock.calls.some(([, step]) => step.rows?.length > 50)).toBe(true);
    cluster.crash('n2');
    expect(await total(cluster, 'n3')).toBe('600');
  }));

test('a copy that is behind never takes over', () =>
  simulate({ seed: 3 }, async (cluster) => {
    await run(cluster, 'n1', "CREATE TABLE t (v int) WITH (nodes = 'n2,n3'); INSERT INTO t VALUES (1)");
    cluster.crash('n3');
    await run(cluster, 'n1', 'UPDATE t SET v = 2');
    cluster.crash('n2');
    await cluster.start('n3');
    await cluster.sleep(5000);
    await expect(total(cluster, 'n3')).rejects.toMatchObject({ code: '58000' });
    await cluster.start('n2');
    expect(await cluster.eventually(() => total(cluster, 'n3'))).toBe('2');
  }));

test('a lost copy is rebuilt on another node, and goes home when its node returns', () =>
  simulate({ seed: 4, rebuildAfterMs: 2000 }, async (cluster) => {
    await run(cluster, 'n1', FILL);
    cluster.crash('n2');
    await cluster.sleep(3000);
    expect(recordOf(cluster, 'n2+n3').inSync).toEqual(['n3']);
    await cluster.sleep(3000);
    expect(recordOf(cluster, 'n2+n3').inSync.toSorted()).toEqual(['n1', 'n3']);
    cluster.crash('n3');
    expect(await total(cluster, 'n1')).toBe('300');
    for (const name of ['n2', 'n3']) await cluster.start(name);
    await cluster.sleep(1000);
    await awaitPlacement(cluster);
    expect(recordOf(cluster, 'n2+n3')).toMatchObject({ primary: 'n2', wanted: ['n2', 'n3'] });
    await cluster.sleep(31_000);
    expect(cluster.node('n1').host.disk.list('stores')).not.toContain('n2+n3');
  }));

test("a read outlives its node, and a dead node's reads spread along the chain", async () => {
  const ring = [0, 1, 2, 3, 4, 5, 6, 7].map(String);
  expect([2, 3, 4, 5, 6, 7, 0].map((node) => 7 * ownShare(ring, String(node), (name) => name !== '1'))).toEqual(
    [1, 2, 3, 4, 5, 6, 7].map((share) => expect.closeTo(share)),
  );
  await simulate({ seed: 5 }, async (cluster) => {
    await run(cluster, 'n1', FILL);
    cluster.pause('n2');
    expect(await total(cluster, 'n1')).toBe('300');
    const choose = spyOn(ReadLoad.prototype, 'choose');
    for (let v = 2; v < 22; v++) {
      await run(cluster, 'n3', `UPDATE t SET v = ${v} WHERE id IN (1, 2, 3, 4, 5, 6)`);
      expect(await total(cluster, 'n3')).toBe(String(294 + 6 * v));
    }
    const served = choose.mock.results.map(({ value }) => value);
    expect(served.filter((name) => name === 'n1').length).toBe(served.length / 2);
  });
});

test('scans go to a backup when the primary has much more to do', () =>
  simulate({ seed: 6 }, async (cluster) => {
    await run(cluster, 'n1', FILL);
    const choose = spyOn(ReadLoad.prototype, 'choose');
    cluster.node('n1').service(ReadLoad).count('n2', 10);
    await cluster.sleep(600);
    expect(await total(cluster, 'n3')).toBe('300');
    expect(choose.mock.results.map(({ value }) => value)).toEqual(['n1', 'n3', 'n3']);
  }));

test('with no coordinator the cluster refuses, and then resumes by itself', () =>
  simulate({ seed: 7 }, async (cluster) => {
    await run(cluster, 'n1', FILL);
    await cluster.stopCoordinator();
    await cluster.sleep(3000);
    for (const sql of ['SELECT sum(v) FROM t', 'UPDATE t SET v = 5'])
      await expect(run(cluster, 'n2', sql)).rejects.toMatchObject({ code: '58000', message: /coordinator/ });
    await cluster.startCoordinator();
    expect(await total(cluster, 'n2')).toBe('300');
  }));

test('a transaction fails with 40001 if its store changed primary, but a handover waits for it', () =>
  simulate({ seed: 8 }, async (cluster) => {
    await run(cluster, 'n1', "CREATE TABLE t (v int) WITH (nodes = 'n2,n3'); INSERT INTO t VALUES (1)");
    const client = await cluster.connect('n1');
    await client.rows('BEGIN; UPDATE t SET v = 2');
    cluster.crash('n2');
    await cluster.sleep(4000);
    await expect(client.rows('COMMIT')).rejects.toMatchObject({ code: '40001' });
    await client.rows('BEGIN; UPDATE t SET v = 3');
    await cluster.start('n2');
    await cluster.sleep(5000);
    await client.rows('COMMIT');
    await awaitPlacement(cluster);
    expect(
      await run(cluster, 'n1', "SELECT node, sum(v) FROM t, skerry.fragments WHERE role = 'primary' GROUP BY 1"),
    ).toEqual([['n2', '3']]);
  }));

test('a commit whose primary is lost on the way is resolved at the next one', async () => {
  const outcomes = new Set();
  for (const delayMs of [0.1, 1.5, 3, 4.5]) {
    await simulate({ seed: 8, leaseMs: 500, network: { delayMs: [1, 1] } }, async (cluster) => {
      const client = await cluster.connect('n1');
      await client.rows("CREATE TABLE t (v int) WITH (nodes = 'n2,n3'); COMMIT; BEGIN; INSERT INTO t VALUES (1)");
      const commit = client.rows('COMMIT').then(
        () => '1',
        ({ code }) => code,
      );
      await cluster.sleep(delayMs);
      cluster.crash('n2');
      outcomes.add(`${await commit} ${await total(cluster, 'n1')}`);
    });
  }
  expect([...outcomes]).toEqual(['40001 null', '1 1']);
});

test('a node whose disk fails hands its stores over', () =>
  simulate({ seed: 9 }, async (cluster) => {
    await run(cluster, 'n1', FILL);
    cluster.disk('n2').fault = 'EIO';
    await cluster.eventually(() => run(cluster, 'n1', 'UPDATE t SET v = 2'), 5000);
    expect(await total(cluster, 'n3')).toBe('600');
  }));

test('a large write that was streamed to the backups survives, and one that was cut short leaves nothing', () =>
  simulate({ seed: 10 }, async (cluster) => {
    const load = (first) =>
      `INSERT INTO t SELECT n, 1, repeat('x', 2000) FROM generate_series(${first}, ${first + 19_999}) n`;
    await run(cluster, 'n1', `CREATE TABLE t (id int PRIMARY KEY, v int, pad text) WITH (nodes = 'n2,n3'); ${load(1)}`);
    await run(cluster, 'n1', `BEGIN; ${load(20_001)}`);
    cluster.crash('n2');
    expect(await total(cluster, 'n1')).toBe('20000');
    await run(cluster, 'n1', 'INSERT INTO t VALUES (20001, 1)');
  }));
