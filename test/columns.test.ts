// A table with a column copy must answer as its twin without one does, whatever has happened to both.
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startServer } from './support/servers.mjs';

let server;
let client;

const ROW = `n, CASE WHEN n % 11 > 0 THEN n % 7 END, CASE WHEN n % 9001 = 0 THEN 9007199254740993 * 1000 ELSE n * 100000::bigint END,
  CASE WHEN n = 777 THEN 'NaN' WHEN n % 13 > 0 THEN n * 1234567.89 END, n / 8.0 + n % 3, n / 4::float8,
  CASE WHEN n % 17 > 0 THEN 'w' || n % 5 END, CASE WHEN n % 19 > 0 THEN 'é' || n END, n % 2 = 0, date '2020-01-01' + n / 100, 'p' || n % 3`;
const QUERIES = [
  'SELECT count(*), count(k), sum(k), sum(big), avg(big), sum(price), min(price), sum(free), sum(f), max(word), min(long) FROM t',
  'SELECT word, flag, count(*), sum(price * (1 - price) + 2), avg(price), count(DISTINCT k) FROM t WHERE id <> 777 GROUP BY 1, 2 ORDER BY 1, 2',
  "SELECT count(*), sum(id) FROM t WHERE (word LIKE '%3' OR word IS NULL) AND price > 1e10 AND day < '2020-09-01'",
  "SELECT count(*), min(id) FROM t WHERE padded = 'p1' AND padded <= 'p1'",
  "SELECT * FROM t WHERE long LIKE 'é77%' ORDER BY id",
  'SELECT * FROM t WHERE id > 32700 ORDER BY id LIMIT 150',
  "SELECT id FROM t WHERE day = '2020-11-24' AND k = 3 ORDER BY id",
  'SELECT x, word, n FROM generate_series(1, 3) x, LATERAL (SELECT word, count(*) n FROM t WHERE id % 5 < x AND id < 3000 GROUP BY 1) g ORDER BY 1, 2',
  'SELECT a.word, count(*), sum(b.price) FROM t a LEFT JOIN t b ON b.id = a.id * 2 AND b.word = a.word GROUP BY 1 ORDER BY 1',
  'SELECT count(*), sum(n) FROM (SELECT long, count(*) n FROM t GROUP BY long) g',
];

const on = (table, sql) => sql.replace(/\bt\b/g, table);
const both = async (sql) => {
  for (const table of ['by_rows', 'by_columns']) await client.query(on(table, sql));
};

async function expectSameAnswers(reader = client) {
  for (const sql of QUERIES)
    expect(await reader.rows(on('by_columns', sql)), sql).toEqual(await reader.rows(on('by_rows', sql)));
}

const copiedRows = async () =>
  Number(await client.value("SELECT sum(row_count) FROM skerry.column_copies WHERE table_name = 'by_columns'"));

beforeAll(async () => {
  server = await startServer();
  client = await server.connect();
  for (const layout of ['rows', 'columns']) {
    await client.query(`CREATE TABLE by_${layout} (id int PRIMARY KEY, k smallint, big bigint, price numeric(18, 2), free numeric,
      f float8, word text, long text, flag boolean, day date, padded char(6)) WITH (layout = '${layout}')`);
  }
  await both(`INSERT INTO t SELECT ${ROW} FROM generate_series(1, 40000) n WHERE n % 100 <> 50`);
  await client.query('CALL skerry.await_placement()');
});
afterAll(() => server.remove());

test('a new copy holds every row, and gives the same answers', async () => {
  expect(await copiedRows()).toBe(39_600);
  expect(await client.value("SELECT count(*) FROM by_rows WHERE padded = 'p1' AND id < 9")).toBe('3');
  await expectSameAnswers();
});

test('scans are current with open, recent and settled changes, with old snapshots, and after a crash', async () => {
  const old = await server.connect();
  await old.query('BEGIN ISOLATION LEVEL REPEATABLE READ');
  const before = await old.rows(on('by_columns', QUERIES[0]));
  for (const [i, n] of fc.sample(fc.integer({ min: 1, max: 997 }), { seed: 9, numRuns: 3 }).entries()) {
    await client.query('BEGIN');
    await both(`UPDATE t SET price = price + 1, word = 'new${i}', day = '2020-11-24' WHERE id % 997 = ${n}`);
    await both(`DELETE FROM t WHERE id % 1999 = ${n}`);
    await both(`INSERT INTO t SELECT ${ROW} FROM generate_series(${i * 100 + 50}, 41000, 3000) n`);
    if (i === 0) await expectSameAnswers();
    await client.query('COMMIT');
  }
  expect(await old.rows(on('by_columns', QUERIES[0]))).toEqual(before);
  await old.end();
  await client.query('CALL skerry.await_placement()');
  await expectSameAnswers();
  await server.stop();
  server = await startServer({ data: server.data });
  client = await server.connect();
  expect(await copiedRows()).toBeGreaterThan(39_000);
  await both('UPDATE t SET k = 6 WHERE id % 5000 = 1');
  await server.kill();
  server = await startServer({ data: server.data });
  client = await server.connect();
  await expectSameAnswers();
});

test('joins and groups that outgrow work_mem give the same answers, skewed keys too', async () => {
  const heavy = [
    ...QUERIES.slice(-2),
    'SELECT count(*), count(a.id), count(b.id) FROM t a FULL JOIN t b ON b.long = a.long AND b.k < 3',
    'SELECT count(*), sum(b.id) FROM t a LEFT JOIN t b ON b.flag = a.flag AND b.id % 1000 = a.id AND b.long > a.long WHERE a.id BETWEEN 1 AND 9',
    'SELECT count(*), sum(p), sum(c) FROM (SELECT id / 3, word, sum(price) p, count(DISTINCT k) c FROM t WHERE id <> 777 GROUP BY 1, 2) g',
  ].map((sql) => on('by_columns', sql));
  await client.query('SET enable_mergejoin = off; SET enable_nestloop = off');
  for (const sql of heavy) {
    await client.query("SET work_mem = '256MB'");
    const expected = await client.rows(sql);
    await client.query("SET work_mem = '64kB'");
    expect(await client.rows(sql), sql).toEqual(expected);
  }
});

test('threads that share a scan give the answer of one thread, report errors, and can be cancelled', async () => {
  await client.query(`RESET ALL; CREATE TABLE wide (id int PRIMARY KEY, word text, price numeric(8, 2));
    INSERT INTO wide SELECT n, 'w' || n % 9, n % 1000 / 4.0 FROM generate_series(1, 300000) n`);
  await client.query('CALL skerry.await_placement()');
  await client.query('UPDATE wide SET price = 1 WHERE id % 5000 = 0');
  const sql = `SELECT w.word, flag, count(*), sum(w.price), min(day) FROM wide w LEFT JOIN by_columns c ON c.id = w.id % 50000
    GROUP BY 1, 2 ORDER BY 1, 2`;
  await client.query('SET max_parallel_workers_per_gather = 0');
  const expected = await client.rows(sql);
  await client.query('RESET ALL');
  // The helper thread starts with the first of these, and joins in once it is ready.
  for (let round = 0; round < 12; round++) expect(await client.rows(sql)).toEqual(expected);
  await expect(client.query('SELECT sum(1 / (id - 290000)) FROM wide')).rejects.toMatchObject({ code: '22012' });
  await client.query("SET statement_timeout = '50ms'");
  await expect(client.query('SELECT max(md5(repeat(id::text, 999))) FROM wide')).rejects.toMatchObject({
    code: '57014',
  });
  await client.query('RESET ALL');
  expect(await client.rows(sql)).toEqual(expected);
});
