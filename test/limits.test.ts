// The limits of docs/limits.md. The server's heap is small, so that a runaway statement soon reaches its end.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { eventually, peakMegabytes, startServer } from './support/servers.mjs';

const ENDLESS = 'generate_series(1, 2000000000) n';
const list = (count, item, separator = ', ') => Array.from({ length: count }, (_, i) => item(i)).join(separator);
const doubling = (first) =>
  `WITH RECURSIVE r (v) AS (SELECT ${first} UNION ALL SELECT v || v FROM r) SELECT count(v) FROM r`;
const nested = (depth) => `${'{"a": '.repeat(depth)}1${'}'.repeat(depth)}`;

let server;
let client;
beforeAll(async () => {
  server = await startServer({ args: ['--temp-limit', '20'], env: { NODE_OPTIONS: '--max-old-space-size=256' } });
  client = await server.connect();
  await client.query('CREATE TABLE t (id int PRIMARY KEY, s text); INSERT INTO t VALUES (0)');
});
afterAll(() => server.remove());

test.each([
  ['a long string', "SELECT repeat('x', 300000000)", '54000'],
  ['a long array', 'SELECT array_fill(1, ARRAY[40000000])', '54000'],
  ['a long row', "CREATE TABLE wide AS SELECT array_fill(repeat('x', 1000000), ARRAY[1000000])", '54000'],
  ['a million statements', 'SELECT 1;'.repeat(1_000_000), '54000'],
  ['a deep expression', `SELECT id${' + id'.repeat(20_000)} FROM t`, '54001'],
  ['deep subqueries', `${'SELECT * FROM ('.repeat(3000)} SELECT 1 ${') s'.repeat(3000)}`, '54001'],
  ['deep JSON', "SELECT (repeat('[', 1001) || repeat(']', 1001))::jsonb", '54001'],
  ['deep JSON in a table', `CREATE TABLE deep AS SELECT '${nested(1000)}'::jsonb`, '54001'],
  ['deep calls', "CREATE FUNCTION f() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN f(); END'; SELECT f()", '54001'],
  ['columns of a table', `CREATE TABLE wide (${list(1601, (i) => `c${i} int`)})`, '54011'],
  ['columns of a result', `SELECT ${list(1665, String)}`, '54011'],
  ['columns of VALUES', `VALUES (${list(1665, String)})`, '54011'],
  ['parameters', 'PREPARE p AS SELECT $65536::int', '42P02'],
  ['arguments', `SELECT concat(${list(101, String)})`, '54023'],
  ['doubling text', doubling("'x'"), '53200'],
  ['doubling bytes', doubling("'x'::bytea"), '53200'],
  ['a doubling array', doubling('ARRAY[1]'), '53200'],
  ['doubling JSON', doubling("'[1]'::jsonb"), '53200'],
  ['splitting long text', "SELECT string_to_array(repeat('a', 30000000), NULL)", '53200'],
  ['reading long JSON', "SELECT ('[' || repeat('{},', 9000000) || '1]')::jsonb", '53200'],
  ['string_agg', `SELECT string_agg(n::text, ',') FROM ${ENDLESS}`, '53200'],
  ['a series into an array', `SELECT ARRAY(SELECT n FROM ${ENDLESS})`, '53200'],
  [
    'endless recursion',
    "WITH RECURSIVE r (n, s) AS (SELECT 1, repeat('x', 20000) UNION SELECT n + 1, s FROM r) SELECT count(*) FROM r",
    '53200',
  ],
  [
    'a growing variable',
    'DO $$ DECLARE a text[]; BEGIN FOR i IN 1..1e9 LOOP a[i] := upper(repeat(i::text, 20000)); END LOOP; END $$',
    '53200',
  ],
  ['a sort on disk', `SET LOCAL work_mem = '4MB'; SELECT repeat(n::text, 200) FROM ${ENDLESS} ORDER BY 1`, '53400'],
  ['a transaction on disk', `INSERT INTO t SELECT n, repeat(n::text, 200) FROM ${ENDLESS}`, '53400'],
])('past the limit, only the statement fails: %s', async (_, sql, code) => {
  await expect(client.query(sql)).rejects.toMatchObject({ code });
  await client.query("UPDATE t SET s = upper(repeat('x', 500000))");
  expect(await client.rows('SELECT id, length(s) FROM t')).toEqual([['0', '500000']]);
  expect(peakMegabytes(server.pid)).toBeLessThan(700);
});

test('of two long statements, the one that holds the memory is stopped', async () => {
  const [scanner, other] = [await server.connect(), await server.connect()];
  const pid = await scanner.value('SELECT pg_backend_pid()');
  const scanning = scanner.query(`SELECT count(ARRAY[n::text, n || 'x']) FROM ${ENDLESS}`).catch(({ code }) => code);
  await eventually(() => other.value(`SELECT 1 FROM pg_stat_activity WHERE pid = ${pid} AND state = 'active'`));
  await expect(client.query(`SELECT array_agg(ROW(n, n::text)) FROM ${ENDLESS}`)).rejects.toMatchObject({
    code: '53200',
  });
  await other.query(`SELECT pg_cancel_backend(${pid})`);
  expect(await scanning).toBe('57014');
});

test('a union of a thousand branches is not deep, and settles its types a pair at a time', async () => {
  const branches = list(1000, (i) => `SELECT ${i === 500 ? '0.5' : i}`, ' UNION ALL ');
  expect(await client.rows(`SELECT count(*), sum(n) FROM (${branches}) s (n)`)).toEqual([['1000', '499000.5']]);
});

test('what is just within the limits is stored, and outlasts a crash', async () => {
  const deep = nested(400);
  await client.query(`CREATE TABLE full_width (j jsonb, ${list(1599, (i) => `c${i} int`)})`);
  await client.query('INSERT INTO full_width (j, c1598) VALUES ($1, 7)', [deep]);
  const numbers = Array.from({ length: 65_535 }, (_, i) => i);
  expect(await client.value(`SELECT count(*) FROM t WHERE id IN (${numbers.map((i) => `$${i + 1}`)})`, numbers)).toBe(
    '1',
  );
  await server.kill();
  server = await startServer({ data: server.data });
  expect(await (await server.connect()).rows('SELECT j, c1598 FROM full_width')).toEqual([[deep, '7']]);
});
