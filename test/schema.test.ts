// What the SQL scripts cannot show: several sessions, restarts, the extended protocol and plans.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { eventually, startServer } from './support/servers.mjs';

let server;
let a;
let b;
beforeAll(async () => {
  server = await startServer();
  [a, b] = [await server.connect(), await server.connect()];
});
afterAll(() => server.remove());

const codeOf = (query) =>
  query.then(
    () => 'ok',
    (error) => error.code,
  );
const someoneWaits = () => eventually(() => a.value('SELECT 1 FROM pg_locks WHERE NOT granted'));
const planOf = async (sql) => (await a.rows(`EXPLAIN ${sql}`)).join('\n');

test("temporary tables are their session's own, and go with it", async () => {
  const other = await server.connect();
  await other.query('CREATE TEMP TABLE scratch AS SELECT 1 AS n');
  expect(await codeOf(a.query('SELECT * FROM scratch'))).toBe('42P01');
  await other.end();
  await eventually(async () => (await a.value("SELECT count(*) FROM pg_class WHERE relname = 'scratch'")) === '0');
});

test('a table cannot be dropped under a view that is being created', async () => {
  await a.query('CREATE TABLE needed (n int)');
  await a.query('BEGIN; CREATE VIEW needing AS SELECT * FROM needed');
  const drop = codeOf(b.query('DROP TABLE needed'));
  await someoneWaits();
  await a.query('COMMIT');
  expect(await drop).toBe('2BP01');
});

test('an exclusion constraint holds between open transactions', async () => {
  await a.query('CREATE TABLE booking (during int4range, EXCLUDE USING gist (during WITH &&))');
  await a.query("BEGIN; INSERT INTO booking VALUES ('[1,5)')");
  const rival = codeOf(b.query("INSERT INTO booking VALUES ('[4,9)')"));
  await someoneWaits();
  await a.query('COMMIT');
  expect(await rival).toBe('23P01');
});

test('a change of type includes the rows of a writer that it waited for', async () => {
  await a.query('CREATE TABLE retyped (n int)');
  await a.query('BEGIN; INSERT INTO retyped VALUES (1)');
  const change = b.query("ALTER TABLE retyped ALTER n TYPE text USING n || '!'");
  await someoneWaits();
  await a.query('COMMIT');
  await change;
  expect(await a.rows('TABLE retyped')).toEqual([['1!']]);
});

test('an update is not lost when its row moves to another partition', async () => {
  await a.query(`CREATE TABLE moving (k int, n int) PARTITION BY LIST (k); CREATE TABLE here PARTITION OF moving FOR VALUES IN (1);
    CREATE TABLE there PARTITION OF moving DEFAULT; INSERT INTO moving VALUES (1, 0)`);
  await a.query('BEGIN; UPDATE moving SET k = 2');
  const rival = codeOf(b.query('UPDATE moving SET n = n + 1'));
  await someoneWaits();
  await a.query('COMMIT');
  expect(await rival).toBe('40001');
});

test('CALL takes parameters, and may commit', async () => {
  await a.query("CREATE PROCEDURE bump(INOUT n int) LANGUAGE plpgsql AS 'BEGIN n := n + 1; COMMIT; END'");
  expect(await a.rows('CALL bump($1)', [41])).toEqual([['42']]);
});

test('an endless routine can be cancelled', async () => {
  await b.query('SET statement_timeout = 50');
  expect(await codeOf(b.query('DO $$ BEGIN LOOP BEGIN NULL; EXCEPTION WHEN OTHERS THEN END; END LOOP; END $$'))).toBe(
    '57014',
  );
  await b.query('RESET statement_timeout');
});

test('partial and expression indexes are used where they apply, and partitions are pruned', async () => {
  await a.query(`CREATE TABLE job (id int, name text, done bool);
    INSERT INTO job SELECT n, 'J' || n, n > 3 FROM generate_series(1, 5000) n;
    CREATE INDEX by_name ON job (lower(name)); CREATE INDEX pending ON job (id) WHERE NOT done;
    CREATE INDEX early ON job (name) WHERE id < 100; ANALYZE job;
    CREATE TABLE sale (day int) PARTITION BY RANGE (day);
    CREATE TABLE before PARTITION OF sale FOR VALUES FROM (0) TO (10); CREATE TABLE later PARTITION OF sale FOR VALUES FROM (10) TO (20)`);
  expect(await planOf("SELECT id FROM job WHERE lower(name) = 'j7'")).toContain('by_name');
  expect(await planOf('SELECT id FROM job WHERE NOT done')).toContain('pending');
  expect(await planOf("SELECT id FROM job WHERE name = 'J7' AND id <= 50")).toContain('early');
  expect(await planOf("SELECT id FROM job WHERE name = 'J100' AND id <= 100")).not.toContain('early');
  const pruned = await planOf('SELECT * FROM sale WHERE day = 10');
  expect([pruned.includes('before'), pruned.includes('later')]).toEqual([false, true]);
});

test('definitions and added columns survive a kill, and temporary tables are cleared after it', async () => {
  const first = await startServer();
  const before = await first.connect();
  await before.query(`CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TABLE t (n int); INSERT INTO t VALUES (1);
    ALTER TABLE t ADD m mood DEFAULT 'glad'; CREATE VIEW v AS SELECT n, m, '2020-01-02'::date AS d FROM t WHERE m > 'sad';
    CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n := -NEW.n; RETURN NEW; END';
    CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f(); CREATE TEMP TABLE left_over (n int)`);
  await first.kill();
  const second = await startServer({ data: first.data });
  try {
    const after = await second.connect();
    await after.query('INSERT INTO v (n) VALUES (2); CREATE TEMP TABLE fresh (n int)');
    expect((await after.rows('SELECT * FROM v ORDER BY n')).join(' ')).toBe('-2,glad,2020-01-02 1,glad,2020-01-02');
    await eventually(
      async () => (await after.value("SELECT count(*) FROM pg_class WHERE relname = 'left_over'")) === '0',
    );
  } finally {
    await second.remove();
  }
});
