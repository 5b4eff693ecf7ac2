// Rows of megabytes, on a node whose heap holds only a few dozen. Narrow rows come first and in between, as a sample
// of those must not decide how many are taken at once.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { peakMegabytes, startServer } from './support/servers.mjs';

const [ROWS, LONG_ROWS, LENGTH] = [340, 120, 1_000_000];
const IS_LONG = 'id > 100 AND id % 2 = 0';
const VALUE = `repeat(CASE WHEN ${IS_LONG} THEN lpad(id::text, 1000) END, ${LENGTH / 1000})`;
const TOTAL = String(LONG_ROWS * LENGTH);
const options = { env: { NODE_OPTIONS: '--max-old-space-size=256' }, args: ['--delta-memory', '8'] };

let server;
let client;
beforeAll(async () => {
  server = await startServer(options);
  client = await server.connect();
  await client.query(`SET work_mem = '4MB'; CREATE TABLE t (id int PRIMARY KEY, s text);
    INSERT INTO t SELECT id, ${VALUE} FROM generate_series(1, ${ROWS}) id`);
});
afterAll(() => server.remove());

const sumOf = (query) => `SELECT sum(octet_length(s)) FROM (${query} OFFSET 0) q`;

test.each([
  ['a scan', sumOf('TABLE t')],
  ['lookups', sumOf(`SELECT s FROM t WHERE id = ANY (ARRAY(SELECT generate_series(1, ${ROWS})))`)],
  ['a sort', sumOf('TABLE t ORDER BY id % 7')],
  ['a join', sumOf('SELECT b.s FROM t a FULL JOIN t b ON a.id + 0 = b.id + 0')],
  ['groups', sumOf('SELECT max(s) s FROM t GROUP BY id + 0')],
  ['a window', sumOf('SELECT s, count(*) OVER () FROM t')],
  ['a WITH query', `WITH kept AS MATERIALIZED (TABLE t) ${sumOf('TABLE kept')}`],
])('%s', async (_, sql) => {
  expect(await client.value(sql)).toBe(TOTAL);
});

test('an update that makes narrow rows long, with RETURNING', async () => {
  await client.query(`BEGIN; CREATE TABLE u AS SELECT id, NULL::text s FROM t`);
  const update = `WITH changed AS (UPDATE u SET s = ${VALUE} RETURNING s) ${sumOf('TABLE changed')}`;
  expect(await client.value(update)).toBe(TOTAL);
  expect(await client.value(sumOf('TABLE u'))).toBe(TOTAL);
  await client.query('ROLLBACK');
});

test('a statement that keeps them all fails alone', async () => {
  await expect(client.query('SELECT cardinality(array_agg(s)) FROM t')).rejects.toMatchObject({ code: '53200' });
});

test('they are moved and given a column copy', async () => {
  await client.query("ALTER TABLE t SET (fragments = 2, layout = 'columns')");
  await client.query('CALL skerry.await_placement()');
  expect(Number(await client.value('SELECT count(*) FROM skerry.column_copies'))).toBeGreaterThan(0);
  expect(peakMegabytes(server.pid)).toBeLessThan(900);
});

test('they are checked, and outlast a crash', async () => {
  expect(await client.rows("SELECT * FROM skerry.check_table('t')")).toEqual([]);
  await server.kill();
  server = await startServer({ ...options, data: server.data });
  expect(await (await server.connect()).value(sumOf('TABLE t'))).toBe(TOTAL);
});
