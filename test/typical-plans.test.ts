import { expect, onTestFinished, test, vi } from 'vitest';
import { Planner } from '../engine/optimizer/planner.ts';
import { simulate } from './support/simulation/cluster.ts';

test('ranges of like size share a plan, and a much wider one gets its own', async () => {
  const optimize = vi.spyOn(Planner.prototype, 'optimize');
  onTestFinished(() => optimize.mockRestore());
  const { result } = await simulate({ seed: 1 }, async (cluster) => {
    const client = await cluster.connect('n1');
    await client.rows(
      `CREATE TABLE t (id int PRIMARY KEY, k int, v int) WITH (layout = 'rows', nodes = 'n1', copies = 1)`,
    );
    await client.rows('INSERT INTO t SELECT n, n * 7 % 8000, 1 FROM generate_series(1, 8000) n');
    await client.rows('CREATE INDEX ON t (k)');
    await client.rows('ANALYZE t');
    /** The sums, and how many plans they took. */
    const ask = async (...limits) => {
      optimize.mockClear();
      const sums = [];
      for (const limit of limits) sums.push(Number(await client.value(`SELECT sum(v) FROM t WHERE k < ${limit}`)));
      return [sums, optimize.mock.calls.length];
    };
    await ask(30, 31, 32, 33);
    return [await ask(34, 20, 45), await ask(7000)];
  });
  expect(result[0]).toEqual([[34, 20, 45], 0]);
  expect(result[1][0]).toEqual([7000]);
  expect(result[1][1]).toBeGreaterThan(0);
});
