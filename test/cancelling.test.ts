// A snapshot that is never released holds back every store's base, so that logs and memory grow without end.
import { expect, test } from 'vitest';
import { SqlError } from '../catalog/errors.ts';
import { Sessions } from '../engine/session/sessions.ts';
import { simulate } from './support/simulation/cluster.ts';

const STATEMENTS = [
  'SELECT count(*) FROM t a JOIN t b ON a.id = b.n',
  'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM t WHERE id = 1; UPDATE t SET n = n + 1',
  'INSERT INTO t VALUES (1, 1), (2, 2) ON CONFLICT (id) DO UPDATE SET n = t.n + 1',
  'BEGIN; CREATE INDEX ON t (n)',
  'BEGIN; DROP TABLE t',
];

test.each(STATEMENTS)('cancelled at any step, it leaves no snapshot or lock behind: %s', async (sql) => {
  await simulate({ seed: 1 }, async (cluster) => {
    const admin = await cluster.connect('n1');
    await admin.rows(`CREATE TABLE t (id int PRIMARY KEY, n int) WITH (fragments = 3);
      INSERT INTO t SELECT n, n FROM generate_series(1, 9) n`);
    let cancelled = 0;
    for (let steps = 1; steps < 60; steps += 3) {
      const client = await cluster.connect('n2');
      const running = client.rows(sql).catch(() => cancelled++);
      await cluster.scheduler.afterEvents(steps);
      for (const { control } of cluster.node('n2').service(Sessions).values())
        control.stop(new SqlError('57014', 'cancelled'));
      await running;
      await client.end();
    }
    expect(cancelled).toBeGreaterThan(1);
    await admin.rows('DELETE FROM t');
    await cluster.sleep(3000);
    for (const { snapshots, stores } of cluster.names.map(cluster.node)) {
      expect(snapshots.horizon).toBe(snapshots.latest);
      expect([...stores.values()].flatMap(({ transactions }) => [...transactions.keys()])).toEqual([]);
    }
  });
});
