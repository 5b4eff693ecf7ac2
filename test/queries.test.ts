// What the scripts in test/sql/queries cannot show: concurrency, the extended protocol, temporary files and cancelling.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { eventually, startLab, startServer } from './support/servers.mjs';

describe.each([
  ['one node', startServer],
  ['three nodes', () => startLab({ args: ['--table-defaults', 'fragments = 4'] })],
])('%s', (_, start) => {
  let server;
  let a;
  let b;
  beforeAll(async () => {
    server = await start();
    [a, b] = [await server.connect(), await server.connect()];
  });
  afterAll(() => server.remove());

  /** Runs `first` in an open transaction, and commits that once `second` waits for it. */
  async function overlapping(first, second) {
    await a.query(`BEGIN; ${first}`);
    const waiting = b.query({ text: second, rowMode: 'array' });
    await eventually(async () => (await a.value('SELECT count(*) FROM pg_locks WHERE NOT granted')) !== '0');
    await a.query('COMMIT');
    return waiting;
  }

  test('a table is made from a query with parameters', async () => {
    await a.query('CREATE TABLE made_as AS SELECT n, $1::text s FROM generate_series(1, 9) n WHERE n < $2', ['x', 3]);
    await a.query({ name: 'into', text: 'SELECT n + $1 n INTO made_into FROM made_as WHERE s = $2', values: [5, 'x'] });
    expect(await a.rows('SELECT n FROM made_into ORDER BY 1')).toEqual([['6'], ['7']]);
    expect(`${await a.rows('EXPLAIN CREATE TABLE unmade AS SELECT * FROM made_as WHERE n = $1', [2])}`).toMatch(
      /n = 2/,
    );
  });

  test('a materialized view can be explained, and takes no parameter', async () => {
    const explained = await a.rows('EXPLAIN ANALYZE CREATE MATERIALIZED VIEW seven AS SELECT generate_series(1, 7)');
    expect(`${explained[0]}`).toMatch(/actual .*rows=7/);
    expect(await a.value('SELECT count(*) FROM seven')).toBe('7');
    await expect(a.query('CREATE MATERIALIZED VIEW m AS SELECT $1::int', [1])).rejects.toMatchObject({ code: '0A000' });
  });

  test.each(['', 'EXPLAIN ANALYZE'])("a routine's variables stay out of a materialized view: %s", async (explain) => {
    await a.query(`BEGIN; DO $$ #variable_conflict use_variable
      DECLARE n text := 'variable'; line text;
      BEGIN ${explain} CREATE MATERIALIZED VIEW unmixed AS SELECT n FROM generate_series(1, 1) n ${explain && 'INTO line'}; END $$`);
    const rows = await a.rows('TABLE unmixed');
    await a.query('ROLLBACK');
    expect(rows).toEqual([['1']]);
  });

  test('EXPLAIN ANALYZE makes the table, with the rights of its caller', async () => {
    const explained = await a.rows('EXPLAIN ANALYZE CREATE TABLE measured AS SELECT generate_series(1, $1::int)', [7]);
    expect(`${explained[0]}`).toMatch(/actual .*rows=7/);
    await a.query('EXPLAIN ANALYZE SELECT * INTO measured_again FROM measured');
    expect(await a.value('SELECT count(*) FROM measured_again')).toBe('7');
    await expect(
      a.query('CREATE ROLE visitor; SET LOCAL ROLE visitor; EXPLAIN ANALYZE CREATE TABLE forbidden AS SELECT 1'),
    ).rejects.toMatchObject({ code: '42501' });
    await expect(
      a.query('SET TRANSACTION READ ONLY; EXPLAIN ANALYZE CREATE TABLE forbidden AS SELECT 1'),
    ).rejects.toMatchObject({ code: '25006' });
  });

  test('EXPLAIN ANALYZE makes a table from a prepared query, whose arguments it evaluates once', async () => {
    await a.query('CREATE SEQUENCE sizes START 3; PREPARE series(int) AS SELECT generate_series(1, $1)');
    await a.query('EXPLAIN CREATE TABLE executed AS EXECUTE series(9)');
    const explained = await a.rows("EXPLAIN ANALYZE CREATE TABLE executed AS EXECUTE series(nextval('sizes'))");
    expect(`${explained[0]}`).toMatch(/actual .*rows=3/);
    expect(await a.rows('SELECT count(*), lastval() FROM executed')).toEqual([['3', '3']]);
  });

  test.each([
    ['CREATE STATISTICS', 's ON a, b FROM t'],
    ['CREATE OPERATOR FAMILY', 'f USING btree'],
    ['DROP TABLESPACE', 't'],
    ['ALTER TEXT SEARCH DICTIONARY', 'd (a = 1)'],
  ])('a refusal names %s in the words of SQL', async (words, rest) => {
    await expect(a.query(`${words} ${rest}`)).rejects.toThrow(`${words} is not supported`);
  });

  test.each(['id', 'name'])('concurrent upserts on %s lose no update and never fail', async (key) => {
    await a.query(
      `CREATE TABLE by_${key} (id serial PRIMARY KEY, name int, hits int); CREATE UNIQUE INDEX ON by_${key} (name)`,
    );
    const upsert = `INSERT INTO by_${key} AS t (${key}, hits) VALUES ($1, 1) ON CONFLICT (${key}) DO UPDATE SET hits = t.hits + 1`;
    const clients = await Promise.all([0, 1, 2, 3].map(() => server.connect()));
    await Promise.all(
      clients.map(async (client) => {
        for (let i = 0; i < 30; i++) await client.query(upsert, [i % 10]);
        await client.end();
      }),
    );
    expect(await a.rows(`SELECT count(*), min(hits), max(hits) FROM by_${key}`)).toEqual([['10', '12', '12']]);
  });

  test('an upsert inserts once the row that it waited for is deleted', async () => {
    await a.query('CREATE TABLE u (id int PRIMARY KEY, v int); INSERT INTO u VALUES (1, 1)');
    const { rows } = await overlapping(
      'DELETE FROM u',
      'INSERT INTO u VALUES (1, 5) ON CONFLICT (id) DO UPDATE SET v = -1 RETURNING v',
    );
    expect(rows).toEqual([['5']]);
  });

  test('MERGE judges a row again after waiting for it', async () => {
    await a.query('CREATE TABLE m (id int PRIMARY KEY, v int); INSERT INTO m VALUES (1, 1), (2, 1), (3, 1)');
    await overlapping(
      'UPDATE m SET v = 10 WHERE id = 1; DELETE FROM m WHERE id = 2',
      `MERGE INTO m USING generate_series(1, 3) s ON id = s WHEN MATCHED AND v < 5 THEN UPDATE SET v = v + 1
       WHEN MATCHED THEN UPDATE SET v = -v WHEN NOT MATCHED THEN INSERT VALUES (s, 0)`,
    );
    expect(await a.value('SELECT array_agg(v ORDER BY id) FROM m')).toBe('{-10,0,2}');
  });

  test('FOR UPDATE through a view computes its columns from the row as it is once locked', async () => {
    await a.query(
      'CREATE TABLE l (id int PRIMARY KEY, v int); INSERT INTO l VALUES (1, 1), (2, 1); CREATE VIEW doubled AS SELECT id, 2 * v AS twice FROM l',
    );
    const { rows } = await overlapping('UPDATE l SET v = id * 10', 'SELECT * FROM doubled WHERE twice < 30 FOR UPDATE');
    expect(rows).toEqual([['1', '20']]);
  });

  test('WITH TIES locks only the rows that it returns', async () => {
    await a.query('CREATE TABLE job (id int PRIMARY KEY, priority int); INSERT INTO job VALUES (1, 1), (2, 1), (3, 2)');
    await a.query('BEGIN; SELECT id FROM job ORDER BY priority FETCH FIRST ROW WITH TIES FOR UPDATE');
    expect(await b.rows('SELECT id FROM job FOR UPDATE SKIP LOCKED')).toEqual([['3']]);
    await a.query('COMMIT');
  });

  test('cursors and arrays take parameters, and DEALLOCATE frees a statement of the protocol', async () => {
    await a.query('BEGIN');
    await a.query('DECLARE c CURSOR FOR SELECT n FROM generate_series(1, $1::int) n WHERE n <> ALL ($2)', [5, [1, 3]]);
    const fetch = { name: 'next', text: 'FETCH 2 FROM c', rowMode: 'array' };
    expect((await a.query(fetch)).rows).toEqual([['2'], ['4']]);
    expect((await a.query(fetch)).rows).toEqual([['5']]);
    await a.query('COMMIT; DEALLOCATE next');
    await expect(a.query(fetch)).rejects.toMatchObject({ code: '26000' });
  });

  test('windows, WITH queries and cursors give the same rows from temporary files', async () => {
    const sql = `WITH s AS (SELECT n, repeat('x', n % 9) AS pad FROM generate_series(1, 20000) n)
      SELECT sum(near), sum(far), (SELECT count(*) FROM s) FROM (
        SELECT min(n + length(pad)) OVER (o ROWS 3000 PRECEDING) AS near, lead(n, 17000) OVER o AS far FROM s WINDOW o AS (ORDER BY n)) w`;
    const inMemory = await a.rows(sql);
    await a.query("BEGIN; SET LOCAL work_mem = '64kB'; DECLARE c SCROLL CURSOR FOR SELECT generate_series(1, 20000)");
    expect(await a.rows(sql)).toEqual(inMemory);
    expect([await a.value('FETCH LAST FROM c'), await a.value('FETCH ABSOLUTE 9000 FROM c')]).toEqual([
      '20000',
      '9000',
    ]);
    await a.query('COMMIT');
  });

  test('an endless recursion can be stopped', async () => {
    const endless = 'WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n FROM t) SELECT count(*) FROM t';
    await b.query('SET statement_timeout = 50');
    await expect(b.query(endless)).rejects.toMatchObject({ code: '57014' });
  });
});
