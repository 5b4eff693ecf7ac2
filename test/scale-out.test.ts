// The Wisconsin queries on simulated clusters. `NODES=4,8,16,32 ROWS=500000` prints the table in docs/optimizer.md.
import { expect, test } from 'vitest';
import { wisconsinQueries, wisconsinTables, workOf } from '../bench/wisconsin/workload.mjs';
import { simulate } from './support/simulation/cluster.ts';

const ROWS = Number(process.env.ROWS ?? 20_000);

test.each((process.env.NODES ?? '4').split(',').map(Number))(
  'the busiest of %i nodes does little more than its share',
  { timeout: 1_200_000 },
  async (nodes) => {
    const { result } = await simulate({ seed: 1, nodes }, async (cluster) => {
      const client = await cluster.connect('n1');
      for (const sql of wisconsinTables(ROWS, nodes)) await client.rows(sql);
      await cluster.sleep(500);
      const found = [];
      for (const [query, sql] of Object.entries(wisconsinQueries(ROWS))) {
        const { busiest, total, shippedBytes } = workOf(await client.value(`EXPLAIN (ANALYZE, FORMAT JSON) ${sql}`));
        found.push({ nodes, query, busiest, share: Number(((busiest * nodes) / total).toFixed(2)), shippedBytes });
      }
      return found;
    });
    if (process.env.NODES) console.log(result.map((row) => Object.values(row).join(' | ')).join('\n'));
    expect(result.filter(({ share }) => share > 1.3)).toEqual([]);
  },
);

test('many nodes merge their partial results in two steps', { timeout: 120_000 }, async () => {
  const queries = [
    'SELECT count(*), max(stringu1), avg(unique1) FROM a',
    'SELECT count(*), sum(ten) FROM a WHERE unique1 < 0',
    'SELECT ten, min(unique3), sum(unique1 / 7.0) FROM a GROUP BY 1 ORDER BY 1',
    'SELECT p.four, count(*) FROM a JOIN bprime p USING (unique1) GROUP BY 1 ORDER BY 1',
  ];
  const { result } = await simulate({ seed: 1, nodes: 12 }, async (cluster) => {
    const client = await cluster.connect('n1');
    await client.rows('SET enable_local_join = off; SET enable_repartition = off');
    const answers = [];
    for (const fragments of [24, 1]) {
      await client.rows('DROP TABLE IF EXISTS a, b, bprime');
      for (const sql of wisconsinTables(1200, fragments)) await client.rows(sql);
      await cluster.sleep(500);
      // A transaction's own rows must reach it through the merging nodes too.
      await client.rows('BEGIN; UPDATE a SET unique3 = -1 WHERE unique2 = 77');
      for (const sql of queries)
        answers.push({ rows: await client.rows(sql), plan: String(await client.rows(`EXPLAIN ${sql}`)) });
      await client.rows('ROLLBACK');
    }
    return answers;
  });
  for (const [i, { rows, plan }] of result.slice(0, queries.length).entries()) {
    expect(plan).toContain('24 of 24 fragments, shared by 5 nodes');
    expect(rows).toEqual(result[queries.length + i].rows);
  }
});
