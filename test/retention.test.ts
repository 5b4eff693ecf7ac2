// What a node keeps after the work is done. `npm run soak -- steady` watches the whole heap.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { Statistics } from '../engine/statistics/statistics.ts';
import { realHeap } from '../server/host/heap.ts';
import { TableLock } from '../storage/store/lock-modes.ts';
import { TableLocks } from '../storage/store/table-locks.ts';
import { StoreTransaction } from '../storage/store/transaction.ts';
import { simulate } from './support/simulation/cluster.ts';

/** Runs `work` in rounds on one session, and gives the rounds whose version of the catalog some node still holds. */
async function versionsKept(cluster, node, work) {
  const client = await cluster.connect(node);
  await client.rows(`CREATE TABLE t (id int PRIMARY KEY, v int) WITH (fragments = 3);
    INSERT INTO t SELECT n, 0 FROM generate_series(1, 30) n`);
  const versions = [];
  for (let round = 0; round < 20; round++) {
    for (const sql of work(round)) await client.rows(sql);
    versions.push(cluster.names.map((name) => new WeakRef(cluster.node(name).snapshots.catalog)));
  }
  await cluster.sleep(2000);
  await nextTurn();
  realHeap.collect('major');
  return versions.slice(1, -1).flatMap((round, i) => (round.some((version) => version.deref()) ? i + 1 : []));
}

const HOLDERS = {
  'cached plans': (round) => [
    `CREATE FUNCTION f${round}() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN max(v) FROM t; END'`,
    `SELECT f${round}()`,
    `SELECT sum(v) AS sum${round} FROM t`,
    ...[1, 2, 3, 4].map((id) => `UPDATE t t${round} SET v = v + 1 WHERE id = ${id}`),
  ],
  'sequences that a session has used': (round) => [`CREATE SEQUENCE s${round}`, `SELECT nextval('s${round}')`],
  'tables that have been written': (round) => [
    `CREATE TABLE t${round} (id int PRIMARY KEY, name text UNIQUE)`,
    `INSERT INTO t${round} VALUES (1, 'one')`,
    `SELECT * FROM t${round} WHERE name = 'one'`,
  ],
};

// One node hands out timestamps and sequences' values, and the others ask it.
describe.each(['n1', 'n2'])('on %s', (node) => {
  test.each(Object.keys(HOLDERS))('%s keep no old version of the catalog alive', (holder) =>
    simulate({ seed: 1 }, async (cluster) => expect(await versionsKept(cluster, node, HOLDERS[holder])).toEqual([])),
  );
});

test('a session forgets the sequences that have been dropped', () =>
  simulate({ seed: 1 }, async (cluster) => {
    const client = await cluster.connect('n2');
    const sequences = [];
    for (let round = 0; round < 40; round++) {
      await client.rows(`CREATE SEQUENCE s`);
      await client.rows(`SELECT nextval('s')`);
      sequences.push(new WeakRef(cluster.node('n2').snapshots.catalog.all('sequence')[0]));
      await client.rows('DROP SEQUENCE s');
    }
    await cluster.sleep(2000);
    await nextTurn();
    realHeap.collect('major');
    expect(sequences.filter((sequence) => sequence.deref()).length).toBeLessThan(5);
  }));

test('nodes forget the statistics and row counts of dropped tables, and of no others', () =>
  simulate({ seed: 1 }, async (cluster) => {
    const client = await cluster.connect('n2');
    const oidOf = async (name, on = client) => {
      await on.rows(`CREATE TABLE ${name} (id int PRIMARY KEY) WITH (fragments = 3);
        INSERT INTO ${name} SELECT generate_series(1, 30); ANALYZE ${name}`);
      return Number((await on.rows(`SELECT '${name}'::regclass::oid`))[0][0]);
    };
    const [lasting, dropped] = [await oidOf('lasting'), []];
    const slow = await cluster.connect('n2');
    await slow.rows('BEGIN');
    const uncommitted = await oidOf('uncommitted', slow);
    await cluster.sleep(1000);
    const counted = () => cluster.names.map((name) => [...cluster.node(name).remoteRowCounts]);
    const before = counted();
    for (let round = 0; round < 300; round++) {
      dropped.push(await oidOf('passing'));
      await client.rows('DROP TABLE passing');
    }
    await cluster.sleep(5000);
    const ofTables = (counts) => counts.map((some) => some.filter(([tree]) => /^t\d/.test(tree)));
    expect(ofTables(counted())).toEqual(ofTables(before));
    expect(cluster.node('n2').service(Statistics).of(uncommitted).rows).toBe(30);
    for (const name of cluster.names) {
      const statistics = cluster.node(name).service(Statistics);
      expect(statistics.of(lasting).rows).toBe(30);
      expect(dropped.slice(0, 100).filter((oid) => statistics.of(oid))).toEqual([]);
    }
  }));

test('a store forgets the locks of tables that were rolled back, and keeps those that are held', async () => {
  const locks = new TableLocks(undefined);
  const lock = (table) => {
    const owner = new StoreTransaction(`n1:run:${table}:1`);
    expect(locks.acquireAtOnce(owner, 1, { table, mode: TableLock.rowExclusive })).toBe(true);
    return owner;
  };
  const [held] = lock(0).tableHolds;
  const queues = Array.from({ length: 3000 }, (_, i) => {
    const owner = lock(i + 1);
    const queue = new WeakRef(owner.tableHolds[0].queue);
    owner.rollBackTo(0);
    return queue;
  });
  await nextTurn();
  realHeap.collect('major');
  expect(queues.filter((queue) => queue.deref()).length).toBeLessThan(300);
  expect(lock(0).tableHolds[0].queue).toBe(held.queue);
});
