// Reporting queries over column copies get PostgreSQL's answers. SEED and COUNT make the run longer.
import { expect, test } from 'vitest';
import { ANALYTIC_TABLES, analyticQuery } from './support/analytic-queries.mjs';
import { hasPostgres, startPostgres, startServer } from './support/servers.mjs';

const [SEED, COUNT] = [Number(process.env.SEED ?? 1), Number(process.env.COUNT ?? 200)];

test.runIf(hasPostgres())(
  'in memory and past work_mem, with and without changed rows',
  { timeout: 600_000 },
  async () => {
    const servers = [await startServer(), await startPostgres({ fsync: 'off', jit: 'off' })];
    try {
      const [skerry, postgres] = await Promise.all(servers.map((server) => server.connect()));
      const both = (sql) => Promise.all([skerry, postgres].map((client) => client.query(sql)));
      await both(ANALYTIC_TABLES);
      await skerry.query('CALL skerry.await_placement()');
      for (let seed = SEED; seed < SEED + COUNT; seed++) {
        if (seed === SEED + (COUNT >> 1))
          await both("UPDATE f SET word = 'w9', few = 4, day = day + 400 WHERE id % 300 = 7");
        await skerry.query(`SET work_mem = '${seed % 4 === 0 ? '64kB' : '64MB'}'`);
        const sql = analyticQuery(seed);
        const [got, want] = await Promise.all([skerry, postgres].map((client) => client.rows(sql)));
        expect.soft(got, `seed ${seed}: ${sql}`).toEqual(want);
      }
    } finally {
      for (const server of servers) await server.remove();
    }
  },
);
