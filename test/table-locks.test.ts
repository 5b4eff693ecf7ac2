// A table's lock is in each of its stores. The order in which those are reached must cost nobody a deadlock.
import { expect, test } from 'vitest';
import { simulate } from './support/simulation/cluster.ts';

const WAITS = 'waits';
const EACH_ID = [1, 2, 3, 4, 5, 6];

/** Row n is in store n % 3. Each session is on a node of its own, and gives the first value or the SQLSTATE. */
const scenario = (name, work) =>
  test(name, async () => {
    await simulate({ seed: name, limitMs: 60_000 }, async (cluster) => {
      const clients = await Promise.all([...cluster.names, 'n1'].map((node) => cluster.connect(node)));
      const [a, b, c, d] = clients.map((client) => (sql) => client.value(sql).catch(({ code }) => code));
      await clients[0].rows(`CREATE TABLE t (id int PRIMARY KEY, v int)
          WITH (distribution = 'range(id)', bounds = '{2,3,4,5,6}');
        INSERT INTO t SELECT n, 0 FROM generate_series(1, 6) n; CREATE TABLE u (id int)`);
      const within = (ms, pending) => Promise.race([pending, cluster.sleep(ms).then(() => WAITS)]);
      await work({ a, b, c, d, cluster, within });
    });
  });

const bump = (id) => `UPDATE t SET v = v + 1 WHERE id = ${id} RETURNING 'done'`;
const done = (sql) => `${sql}; SELECT 'done'`;

scenario('a writer goes on to other stores while DDL waits for it, and newcomers wait', async ({ a, b, c, within }) => {
  for (const [first, ddl] of [
    [1, 'ALTER TABLE t ADD COLUMN x int'],
    [2, 'CREATE INDEX ON t (v)'],
    [3, 'BEGIN; LOCK t IN SHARE MODE; COMMIT'],
    [4, "CALL skerry.repair_table('t')"],
    [5, 'TRUNCATE t'],
  ]) {
    await a(`BEGIN; ${bump(first)}`);
    const altering = b(done(ddl));
    expect(await within(300, altering), ddl).toBe(WAITS);
    const newcomer = c(done(bump(6)));
    for (const id of EACH_ID) expect(await within(400, a(bump(id))), ddl).toBe('done');
    expect(await within(2000, Promise.race([altering, newcomer])), ddl).toBe(WAITS);
    await a('COMMIT');
    expect(await within(1000, Promise.all([altering, newcomer])), ddl).toEqual(['done', 'done']);
  }
});

scenario('DDL sees what the writers that passed it wrote', async ({ a, b, c, within }) => {
  await a(`BEGIN; ${bump(1)}`);
  await c(`BEGIN; ${bump(3)}`);
  const altering = b('ALTER TABLE t ADD CHECK (v < 5)');
  expect(await within(300, altering)).toBe(WAITS);
  expect(await within(400, a("UPDATE t SET v = 9 WHERE id = 2 RETURNING 'done'"))).toBe('done');
  await c('COMMIT');
  await a('COMMIT');
  expect(await altering).toBe('23514');
});

scenario('a writer that alters the table goes before DDL that waits for it', async ({ a, b, within }) => {
  await a(`BEGIN; ${bump(2)}`);
  const altering = b(done('ALTER TABLE t ADD COLUMN y int'));
  expect(await within(300, altering)).toBe(WAITS);
  expect(await within(900, a(done('ALTER TABLE t ADD COLUMN x int; COMMIT')))).toBe('done');
  expect(await altering).toBe('done');
  const names = "SELECT string_agg(attname, '' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 't'::regclass";
  expect(await a(`${names} AND attnum > 2`)).toBe('xy');
});

scenario('and so does one that moves it', async ({ a, b, within }) => {
  await a(`BEGIN; ${bump(2)}`);
  const moving = b(done('ALTER TABLE t SET (copies = 3)'));
  expect(await within(500, moving)).toBe(WAITS);
  expect(await within(5000, a(done('ALTER TABLE t SET (copies = 1); COMMIT')))).toBe('done');
  expect(await moving).toBe('done');
});

scenario('two writers that both alter the table are a deadlock', async ({ a, b, within }) => {
  await a(`BEGIN; ${bump(1)}`);
  await b(`BEGIN; ${bump(2)}`);
  const outcomes = [a, b].map((session, i) =>
    session(done(`ALTER TABLE t ADD c${i} int`)).finally(() => session('END')),
  );
  expect((await within(2500, Promise.all(outcomes))).sort()).toEqual(['40P01', 'done']);
});

scenario('a queue is passed where that ends a cycle, as in PostgreSQL', async ({ a, b, c, within }) => {
  await a(`BEGIN; ${bump(1)}`);
  await c('BEGIN; LOCK u');
  const altering = b(done('ALTER TABLE t ADD COLUMN x int'));
  expect(await within(300, altering)).toBe(WAITS);
  const outcomes = [c(done(`${bump(4)}; COMMIT`)), a(done('INSERT INTO u VALUES (1); COMMIT')), altering];
  expect(await within(2000, Promise.all(outcomes))).toEqual(['done', 'done', 'done']);
});

scenario('statements that write every store meet each other and DDL with no error', async ({ a, b, c, d }) => {
  const repeat = async (session, times, sqlAt) => {
    for (let n = 0; n < times; n++) expect(await session(done(sqlAt(n)))).toBe('done');
  };
  const upsert = 'INSERT INTO t SELECT generate_series(1, 6), 0 ON CONFLICT (id) DO UPDATE SET v = t.v + 1';
  await Promise.all([
    repeat(a, 20, () => 'UPDATE t SET v = v + 1'),
    repeat(b, 20, () => upsert),
    repeat(c, 20, () => 'BEGIN; SELECT FROM t ORDER BY id FOR UPDATE; UPDATE t SET v = v + 1; COMMIT'),
    repeat(d, 6, (n) =>
      n % 3 === 2 ? `ALTER TABLE t SET (copies = ${n % 2 ? 2 : 3})` : `ALTER TABLE t ADD c${n} int`,
    ),
  ]);
  expect(await a("SELECT string_agg(DISTINCT v::text, ',') FROM t")).toBe('60');
});
