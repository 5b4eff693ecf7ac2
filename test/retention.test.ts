// What a node keeps after the work is done. `npm run soak -- steady` watches the whole heap.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { realHeap } from '../server/host/heap.ts';
import { simulate } from './support/simulation/cluster.ts';

test('no cache of plans keeps an old version of the catalog alive', () =>
  simulate({ seed: 1 }, async (cluster) => {
    const client = await cluster.connect('n1');
    await client.rows(`CREATE TABLE t (id int PRIMARY KEY, v int) WITH (fragments = 3);
      INSERT INTO t SELECT n, 0 FROM generate_series(1, 30) n`);
    const versions = [];
    for (let round = 0; round < 20; round++) {
      await client.rows(
        `CREATE FUNCTION f${round}() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN max(v) FROM t; END'`,
      );
      await client.rows(`SELECT f${round}()`);
      await client.rows(`SELECT sum(v) AS sum${round} FROM t`);
      for (let id = 1; id <= 4; id++) await client.rows(`UPDATE t t${round} SET v = v + 1 WHERE id = ${id}`);
      versions.push(cluster.names.map((name) => new WeakRef(cluster.node(name).snapshots.catalog)));
    }
    await cluster.sleep(2000);
    await nextTurn();
    realHeap.collect('major');
    const kept = versions.slice(1, -1).flatMap((round, i) => (round.some((version) => version.deref()) ? i + 1 : []));
    expect(kept).toEqual([]);
  }));
