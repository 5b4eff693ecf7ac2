// Set operations and aggregates that hold their input give PostgreSQL's answers, in memory and past work_mem.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hasPostgres, startPostgres, startServer } from './support/servers.mjs';

/** Half of the rows have one `skewed` value. */
const TABLE = `CREATE TABLE t (id int PRIMARY KEY, few int, many int, skewed int, price numeric(9,2), word text, f float8);
  INSERT INTO t SELECT n, nullif(n % 4, 3), n * 7 % 5003, CASE WHEN n % 2 = 0 THEN 0 ELSE n END,
    nullif(n * 31 % 9001, 5) / 100.0, CASE WHEN n % 97 > 0 THEN md5((n % 7000)::text) END, n % 6000 / 8.0
  FROM generate_series(1, 12000) n`;

const SET_OPERATIONS = ['EXCEPT', 'EXCEPT ALL', 'INTERSECT', 'INTERSECT ALL'].flatMap((operation) =>
  ['skewed', 'word', 'few, price'].map(
    (columns) => `SELECT ${columns} FROM t ${operation} SELECT ${columns} FROM t WHERE id % 3 > 0`,
  ),
);
const CALLS = [
  'count(DISTINCT word), sum(DISTINCT price), avg(DISTINCT skewed) FILTER (WHERE id > 9), sum(DISTINCT f), count(*)',
  `md5(string_agg(word, ',' ORDER BY word DESC NULLS LAST, id)), md5(array_agg(DISTINCT price)::text), max(DISTINCT 1)`,
  `percentile_cont(0.375) WITHIN GROUP (ORDER BY f), mode() WITHIN GROUP (ORDER BY price),
    percentile_disc(ARRAY[1, NULL, 0.5, 0, 0.5]) WITHIN GROUP (ORDER BY word DESC) FILTER (WHERE few > 0)`,
];
const AGGREGATES = CALLS.flatMap((calls) => [
  `SELECT ${calls} FROM t`,
  ...['few', 'many', 'skewed'].map((key) => `SELECT ${key}, ${calls} FROM t GROUP BY 1`),
  `SELECT s.* FROM generate_series(0, 1) g LEFT JOIN LATERAL (SELECT ${calls} FROM t WHERE id > g) s ON true`,
]);

const spilledBy = (plan) => (plan.Plans ?? []).reduce((sum, child) => sum + spilledBy(child), plan['Spilled Bytes']);

describe.runIf(hasPostgres())('past work_mem', () => {
  let servers;
  let skerry;
  let postgres;
  beforeAll(async () => {
    servers = await Promise.all([startServer(), startPostgres({ fsync: 'off', jit: 'off' })]);
    [skerry, postgres] = await Promise.all(servers.map((server) => server.connect()));
    for (const client of [skerry, postgres]) await client.query(TABLE);
    await skerry.query('CALL skerry.await_placement()');
  }, 120_000);
  afterAll(() => Promise.all(servers.map((server) => server.remove())));

  test.each([...SET_OPERATIONS, ...AGGREGATES])('%s', { timeout: 60_000 }, async (sql) => {
    const answerOf = async (client) => (await client.rows(sql)).map(String).sort().join('\n');
    const want = await answerOf(postgres);
    for (const memory of ['64MB', '64kB']) {
      await skerry.query(`SET work_mem = '${memory}'`);
      expect(await answerOf(skerry)).toBe(want);
    }
    const [{ Plan }] = JSON.parse(await skerry.value(`EXPLAIN (ANALYZE, FORMAT JSON) ${sql}`));
    expect(spilledBy(Plan)).toBeGreaterThan(0);
  });

  test('a join in memory whose one key has half of the rows is right, and can be stopped', async () => {
    await skerry.query('RESET work_mem; SET enable_mergejoin = off; SET enable_nestloop = off');
    const pairs = 'SELECT sum(a.id # b.id) FROM t a LEFT JOIN t b ON a.skewed = b.skewed AND a.id < b.id + 9';
    const few = `${pairs} WHERE a.many % 100 = 0`;
    expect(await skerry.value(few)).toBe(await postgres.value(few));
    await skerry.query('SET statement_timeout = 100');
    const endless = `${pairs} LEFT JOIN t c ON c.skewed = a.skewed AND c.id <> b.id`;
    await expect(skerry.query(endless)).rejects.toMatchObject({ code: '57014' });
  });
});
