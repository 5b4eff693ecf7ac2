// The Wisconsin queries on simulated clusters. `NODES=4,8,16,32 ROWS=100000` prints the table in docs/optimizer.md.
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
    else expect(result.filter(({ share }) => share > 1.3)).toEqual([]);
  },
);
