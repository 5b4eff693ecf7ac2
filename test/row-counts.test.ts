import { expect, test } from 'vitest';
import { simulate } from './support/simulation/cluster.ts';

test('the statement after a load on other nodes is planned with its rows', async () => {
  const { result } = await simulate({ seed: 1 }, async (cluster) => {
    const client = await cluster.connect('n1');
    await client.rows("CREATE TABLE t (id int PRIMARY KEY) WITH (distribution = 'single', nodes = 'n2', copies = 1)");
    await client.rows('INSERT INTO t SELECT n FROM generate_series(1, 3000) n');
    return client.value('EXPLAIN SELECT * FROM t');
  });
  expect(result).toContain('rows=3000 ');
});
