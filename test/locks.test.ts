// Sessions that meet each other's locks, on three simulated nodes. Time is virtual, so its limits are exact.
import { expect, test } from 'vitest';
import { simulate } from './support/simulation/cluster.ts';

const SPREAD = "WITH (distribution = 'hash(id)', fragments = 6)";
const WAITS = 'waits';

/** `a`, `b` and `c` each run SQL on a node of their own, and give the first value or the SQLSTATE. */
function scenario(name, work) {
  test(name, async () => {
    await simulate({ seed: name }, async (cluster) => {
      const clients = await Promise.all(cluster.names.map((node) => cluster.connect(node)));
      const [a, b, c] = clients.map((client) => (sql) => client.value(sql).catch(({ code }) => code));
      await clients[0].rows(
        `CREATE TABLE t (id int PRIMARY KEY, v int) ${SPREAD}; INSERT INTO t SELECT n, 0 FROM generate_series(1, 12) n`,
      );
      const within = (ms, pending) => Promise.race([pending, cluster.sleep(ms).then(() => WAITS)]);
      await work({ a, b, c, clients, cluster, within });
    });
  });
}

const bump = (id) => `UPDATE t SET v = v + 1 WHERE id = ${id} RETURNING 'done'`;

scenario('a deadlock across nodes ends with exactly one 40P01, within two seconds', async ({ a, b, c, within }) => {
  for (const ids of [
    [1, 2],
    [3, 4, 5],
    [6, 7, 8],
    [9, 12],
  ]) {
    const sessions = [a, b, c].slice(0, ids.length);
    for (const [i, session] of sessions.entries()) await session(`BEGIN; ${bump(ids[i])}`);
    const outcomes = sessions.map((session, i) =>
      session(bump(ids[(i + 1) % ids.length])).finally(() => session('COMMIT')),
    );
    expect((await within(2000, Promise.all(outcomes))).sort()).toEqual(['40P01', ...ids.slice(1).map(() => 'done')]);
  }
});

scenario('a deadlock may run through an advisory lock and a table lock', async ({ a, b, c, within }) => {
  await a('CREATE TABLE u (id int); SELECT pg_advisory_lock(1)');
  await b('BEGIN; LOCK u');
  await c(`BEGIN; ${bump(1)}`);
  const outcomes = [a('INSERT INTO u VALUES (1)'), b(bump(1)), c('SELECT pg_advisory_lock(1)')];
  expect(await within(2000, Promise.race(outcomes))).toBe('40P01');
});

scenario('a long wait is no deadlock, and the views show it', async ({ a, b, c, within }) => {
  await a(`BEGIN; ${bump(1)}; SELECT pg_advisory_xact_lock(-5)`);
  const pid = await b('SELECT pg_backend_pid()');
  const blocked = b(bump(1));
  expect(await within(30_000, blocked)).toBe(WAITS);
  const described = "concat_ws(' ', lock_type, table_name, advisory_key, mode, granted, cardinality(blocked_by))";
  expect((await c(`SELECT string_agg(DISTINCT ${described}, '; ') FROM skerry.locks`)).split('; ')).toEqual([
    'advisory -5 ExclusiveLock t',
    'row t For No Key Update f 1',
    'row t For No Key Update t',
    'table t RowExclusiveLock t',
  ]);
  expect(await c('SELECT locktype FROM pg_locks WHERE NOT granted')).toBe('tuple');
  expect(await c(`SELECT cardinality(pg_blocking_pids(${pid}))`)).toBe('1');
  await a('COMMIT');
  expect(await blocked).toBe('done');
});

scenario('lock_timeout ends a wait for a row, a table or an advisory lock', async ({ a, b, within }) => {
  await a(`BEGIN; ${bump(1)}; SELECT pg_advisory_lock(1)`);
  await b("SET lock_timeout = '300ms'");
  for (const sql of [bump(1), 'BEGIN; LOCK t IN SHARE MODE', 'SELECT pg_advisory_lock(1)']) {
    const blocked = b(sql);
    expect([await within(290, blocked), await within(50, blocked)]).toEqual([WAITS, '55P03']);
    await b('ROLLBACK');
  }
  // The request that timed out has left the queue.
  await a('SELECT pg_advisory_unlock(1)');
  expect(await a('SELECT pg_try_advisory_lock(1)')).toBe('t');
});

scenario('the four row lock modes conflict as in PostgreSQL', async ({ a, b }) => {
  const modes = ['KEY SHARE', 'SHARE', 'NO KEY UPDATE', 'UPDATE'];
  const table = [];
  for (const held of modes) {
    await a(`BEGIN; SELECT FROM t WHERE id = 1 FOR ${held}`);
    let line = '';
    for (const wanted of modes)
      line += (await b(`SELECT id FROM t WHERE id = 1 FOR ${wanted} NOWAIT`)) === '55P03' ? 'X' : '.';
    table.push(line);
    await a('COMMIT');
  }
  expect(table).toEqual(['...X', '..XX', '.XXX', 'XXXX']);
});

scenario('LOCK TABLE holds off writers, and does not fix the snapshot', async ({ a, b, c, within }) => {
  await a(`BEGIN; ${bump(1)}`);
  expect(await b('BEGIN; LOCK t IN SHARE MODE NOWAIT')).toBe('55P03');
  const locked = b('ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ; LOCK t IN SHARE MODE');
  expect(await within(500, locked)).toBe(WAITS);
  await a('COMMIT');
  await locked;
  expect(await b('SELECT sum(v) FROM t')).toBe('1');
  const writing = c(bump(2));
  expect([await within(500, writing), await a('SELECT count(*) FROM t')]).toEqual([WAITS, '12']);
  await b('COMMIT');
  expect(await writing).toBe('done');
});

scenario('advisory locks may be shared, and end with their session', async ({ a, b, c, clients, within }) => {
  await a('SELECT pg_advisory_lock_shared(1, 2)');
  expect(await b('SELECT pg_try_advisory_lock_shared(1, 2) AND pg_advisory_unlock_shared(1, 2)')).toBe('t');
  expect(await b('SELECT pg_try_advisory_xact_lock(4294967298)')).toBe('t');
  expect(await a('SELECT pg_try_advisory_xact_lock(1, 2)')).toBe('t');
  const waiting = c('SELECT pg_advisory_lock(1, 2)');
  expect(await within(500, waiting)).toBe(WAITS);
  await clients[0].end();
  expect(await within(500, waiting)).toBe('');
});

scenario('the restart policy fails where it would wait', async ({ a, b, within }) => {
  await a(`BEGIN; ${bump(1)}`);
  await b('SET skerry.lock_policy = restart');
  expect([await within(50, b(bump(1))), await b(bump(2))]).toEqual(['40001', 'done']);
});

scenario('optimistic writers never wait, and the first to commit wins', async ({ a, b, c, within }) => {
  for (const session of [a, b]) await session('SET skerry.lock_policy = optimistic');
  for (const [winner, loser] of [
    [a, b],
    [b, a],
  ]) {
    for (const session of [a, b]) expect(await within(50, session(`BEGIN; ${bump(2)}; ${bump(1)}`))).toBe('done');
    expect([await winner('COMMIT'), await loser('COMMIT')]).toEqual([undefined, '40001']);
  }
  expect(await c('SELECT sum(v) FROM t')).toBe('4');

  // One that blocks keeps its lock, unless it rolls back.
  await c(`BEGIN; ${bump(3)}`);
  expect(await a(bump(3))).toBe('40001');
  await a(`BEGIN; ${bump(3)}`);
  await c('ROLLBACK');
  expect([await a('COMMIT'), await c('SELECT v FROM t WHERE id = 3')]).toEqual([undefined, '1']);
});

scenario('an exported snapshot can be taken up on another node', async ({ a, b, c, cluster }) => {
  const id = await b('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()');
  await a('UPDATE t SET v = 1; CREATE TABLE later ()');
  const take = `BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '${id}'`;
  await c(take);
  await b('COMMIT');
  await cluster.sleep(20_000);
  expect([await c('SELECT sum(v) FROM t'), await a(take)]).toEqual(['0', '22023']);
});

scenario('SERIALIZABLE fails only a transaction whose reads have changed', async ({ a, b, c }) => {
  const begin = 'BEGIN ISOLATION LEVEL SERIALIZABLE';
  await a(`${begin}; SELECT v FROM t WHERE id IN (1, 20); ${bump(2)}`);
  await b(`${begin}; SELECT sum(v) FROM t`);
  await c(bump(3));
  expect([await a('COMMIT'), await b('COMMIT')]).toEqual([undefined, undefined]);
  await a(`${begin}; SELECT v FROM t WHERE id IN (1, 20); ${bump(2)}`);
  await c('INSERT INTO t VALUES (20, 0)');
  expect([await a('COMMIT'), await c('SELECT v FROM t WHERE id = 2')]).toEqual(['40001', '1']);
});

scenario('of two transactions with one deferred key, the second to commit fails', async ({ a, b, c, within }) => {
  await a(`CREATE TABLE seat (id int PRIMARY KEY, n int UNIQUE INITIALLY DEFERRED) ${SPREAD}`);
  await a('BEGIN; INSERT INTO seat VALUES (1, 7)');
  await b('BEGIN; INSERT INTO seat VALUES (2, 7)');
  expect((await Promise.all([a('COMMIT'), b('COMMIT')])).sort()).toEqual(['23505', undefined]);
  await a('BEGIN; DELETE FROM seat');
  const insert = b('INSERT INTO seat VALUES (3, 7)');
  expect(await within(500, insert)).toBe(WAITS);
  await a('COMMIT');
  expect([await insert, await c('SELECT id FROM seat')]).toEqual([undefined, '3']);
});

scenario('a waiting UPDATE follows a row that moved to another fragment', async ({ a, b }) => {
  await a('UPDATE t SET v = 100 WHERE id = 1');
  for (let move = 1; move <= 4; move++) {
    await a('BEGIN; UPDATE t SET id = id + 101 WHERE v >= 100');
    const waiting = b("UPDATE t SET v = v + 1 WHERE v >= 100 RETURNING id || ' ' || v");
    await a('SELECT pg_sleep(0.1); COMMIT');
    expect(await waiting).toBe(`${1 + 101 * move} ${100 + move}`);
  }
});

scenario('bulk statements on three nodes never share a value of a sequence', async ({ a, b, c }) => {
  await a('CREATE TABLE numbered (id serial PRIMARY KEY, n int)');
  const load = 'INSERT INTO numbered (n) SELECT generate_series(1, 700)';
  await Promise.all([a(load), b(load), c(load)]);
  expect(await a('SELECT count(DISTINCT id) FROM numbered')).toBe('2100');
});

scenario('SERIALIZABLE notes what a join reads on other nodes', async ({ a, b }) => {
  await a(`CREATE TABLE u (id int PRIMARY KEY, v int) ${SPREAD}; CREATE TABLE r (v int) WITH (distribution = 'replicated');
    INSERT INTO u SELECT n, n FROM generate_series(1, 50) n; INSERT INTO r VALUES (0)`);
  for (const change of ['UPDATE u SET v = v + 1 WHERE id = 40', 'INSERT INTO r VALUES (1)']) {
    await b(
      `BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM t JOIN u ON u.v = t.id JOIN r ON r.v = t.v; ${bump(1)}`,
    );
    await a(change);
    expect(await b('COMMIT')).toBe('40001');
  }
});

/** Runs `step` in six sessions at once, over and over, and counts the SQLSTATEs. */
async function contend(cluster, step, rounds = 25) {
  const outcomes = {};
  const work = async () => {
    const client = await cluster.connect();
    for (let round = 0; round < rounds; round++) {
      const code = await step(client).then(
        () => 'ok',
        (error) => error.code ?? Promise.reject(error),
      );
      outcomes[code] = (outcomes[code] ?? 0) + 1;
      if (code !== 'ok') await client.rows('ROLLBACK');
      await cluster.sleep(cluster.random.below(20));
    }
  };
  await Promise.all(Array.from({ length: 6 }, work));
  return Object.keys(outcomes).sort();
}

scenario('SERIALIZABLE allows no write skew under contention', async ({ cluster }) => {
  const outcomes = await contend(cluster, async (client) => {
    await client.rows('BEGIN ISOLATION LEVEL SERIALIZABLE');
    const taken = await client.value('SELECT sum(v) FROM t');
    if (taken > 1) throw new Error('two transactions both saw that nothing was taken');
    await client.rows(taken === '0' ? bump(1 + cluster.random.below(12)) : 'UPDATE t SET v = 0 WHERE v = 1');
    await client.rows('COMMIT');
  });
  expect(outcomes).toEqual(['40001', 'ok']);
});

for (const policy of ['block', 'restart', 'optimistic']) {
  scenario(`keys hold across fragments while rows move, under the ${policy} policy`, async ({ a, cluster }) => {
    await a(`CREATE TABLE parent (id int PRIMARY KEY, code int UNIQUE) ${SPREAD};
      CREATE TABLE child (id int PRIMARY KEY, code int REFERENCES parent (code)) ${SPREAD}`);
    const n = () => cluster.random.below(6);
    const statements = [
      () => `INSERT INTO parent VALUES (${n()}, ${n()})`,
      () => `UPDATE parent SET id = ${n()} WHERE code = ${n()}`,
      () => `UPDATE parent SET code = ${n()} WHERE id = ${n()}`,
      () => `DELETE FROM parent WHERE id = ${n()}`,
      () => `INSERT INTO child VALUES (${n()}, ${n()})`,
      () => `DELETE FROM child WHERE id = ${n()}`,
    ];
    const broken = `SELECT (SELECT count(*) - count(DISTINCT code + 0) FROM parent)
      + (SELECT count(*) FROM child WHERE code NOT IN (SELECT code + 0 FROM parent))
      + (SELECT count(*) FROM parent p WHERE id IS DISTINCT FROM (SELECT id FROM parent WHERE code = p.code))`;
    const outcomes = await contend(
      cluster,
      async (client) => {
        if ((await client.value(broken)) !== '0') throw new Error('a constraint is broken');
        await client.rows(`BEGIN; SET LOCAL skerry.lock_policy = ${policy}`);
        for (const _ of [1, 2]) await client.rows(cluster.random.pick(statements)());
        await client.rows('COMMIT');
      },
      Number(process.env.ROUNDS ?? 40),
    );
    expect(outcomes.filter((code) => !code.startsWith('40'))).toEqual(['23503', '23505', 'ok']);
  });
}

test("an update that waits for a lock survives the settling of another row's commit", () =>
  simulate({ seed: 1, nodes: 1 }, async (cluster) => {
    const [holder, other, waiter] = await Promise.all([1, 2, 3].map(() => cluster.connect()));
    await holder.rows('CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 0)');
    const add = (id) => `UPDATE t SET n = n + 1 WHERE id = ${id}`;
    // One of these begins while the other commit has its timestamp, and is not yet shown.
    for (const delay of [0.02, 0.1, 0.2, 0.5, 1]) {
      await holder.rows(`BEGIN; ${add(1)}`);
      await Promise.all([
        other.rows(add(2)),
        cluster.sleep(delay).then(() => waiter.rows(`BEGIN; ${add(1)}; COMMIT`)),
        cluster.sleep(500).then(() => holder.rows('COMMIT')),
      ]);
    }
    expect(await holder.rows('SELECT n FROM t ORDER BY id')).toEqual([['10'], ['5']]);
  }));
