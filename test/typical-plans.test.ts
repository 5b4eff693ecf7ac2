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

test.each([
  ['a partial index', (n) => `SELECT count(*) FROM t WHERE state = 'open' AND k > ${n}`],
  ['a prefix', (n) => `SELECT count(*) FROM t WHERE name LIKE 'n${n}%'`],
  ['the select list and the offset', (n) => `SELECT id + ${n} FROM t WHERE id < 99 ORDER BY id LIMIT 1 OFFSET ${n}`],
])('texts that differ in %s share a plan that reads few rows', async (_, sql) => {
  const optimize = vi.spyOn(Planner.prototype, 'optimize');
  onTestFinished(() => optimize.mockRestore());
  await simulate({ seed: 1, nodes: 1 }, async (cluster) => {
    const client = await cluster.connect('n1');
    await client.rows(`CREATE TABLE t (id int PRIMARY KEY, k int, state text, name text) WITH (layout = 'rows');
      INSERT INTO t SELECT n, n, CASE WHEN n % 100 = 0 THEN 'open' END, 'n' || n FROM generate_series(1, 8000) n;
      CREATE INDEX ON t (k) WHERE state = 'open'; CREATE INDEX ON t (name); ANALYZE t`);
    for (let n = 11; n < 20; n++) await client.rows(sql(n));
    await client.rows('CALL skerry.reset_statistics()');
    optimize.mockClear();
    for (const n of [20, 21]) await client.rows(sql(n));
    expect(optimize.mock.calls.length).toBe(0);
    const read = Number(await client.value('SELECT sum(rows_read) FROM skerry.statement_statistics'));
    expect(read).toBeGreaterThan(0);
    expect(read).toBeLessThan(500);
  });
});
