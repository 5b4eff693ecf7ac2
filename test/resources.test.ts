// Admission, load, spilling and the resource control tables, through real clients on a lab.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { connect, eventually, startLab } from './support/servers.mjs';

let lab;
let client;
const clientOn = (node) => connect(lab.nodes[node - 1].port);
const planOf = async (sql, options = 'COSTS OFF') => (await client.rows(`EXPLAIN (${options}) ${sql}`)).join('\n');
const sumOf = (plan, name) => (plan.Plans ?? []).reduce((sum, child) => sum + sumOf(child, name), plan[name]);
const analyzed = async (sql) => JSON.parse(await client.value(`EXPLAIN (ANALYZE, FORMAT JSON) ${sql}`))[0].Plan;
/** Costly by its estimate, and asleep until it is cancelled. */
const HEAVY = 'SELECT count(*) FROM generate_series(1, 1000000) WHERE pg_sleep(600) IS NULL';

async function startHeavy(node, setup = 'RESET ALL') {
  const sleeper = await clientOn(node);
  await sleeper.query(setup);
  const pid = await sleeper.value('SELECT pg_backend_pid()');
  const outcome = sleeper.query(HEAVY).catch((error) => error.code);
  await eventually(() => client.value('SELECT state FROM skerry.queries WHERE query_id = $1 AND is_heavy', [pid]));
  return {
    async cancel() {
      await client.query('SELECT pg_cancel_backend($1)', [pid]);
      expect(await outcome).toBe('57014');
      await sleeper.end();
    },
  };
}

beforeAll(async () => {
  lab = await startLab({ args: ['--nodes', '4'] });
  client = await clientOn(1);
  const placements = {
    a: "distribution = 'single', nodes = 'n2'",
    b: "distribution = 'single', nodes = 'n3'",
    h: 'fragments = 4',
  };
  for (const [name, options] of Object.entries(placements)) {
    await client.query(`CREATE TABLE ${name} (id int PRIMARY KEY, k int, v text) WITH (${options}, copies = 1);
      INSERT INTO ${name} SELECT n, n * 7 % 6000, md5((n % 50)::text) FROM generate_series(1, 6000) n`);
  }
  await client.query('ANALYZE a, b');
}, 120_000);
afterAll(() => lab.remove());

test('a table is analyzed by itself once it is queried, and every node learns the result', async () => {
  await client.query('SELECT count(*) FROM h');
  const other = await clientOn(3);
  const distinct = "SELECT distinct_values FROM skerry.column_statistics WHERE table_name = 'h' AND column_name = 'v'";
  expect(await eventually(() => other.value(distinct))).toBe('50');
  await other.end();
});

test.each(['skerry.max_active_statements = 1', "skerry.memory_budget = '64kB'"])(
  'heavy statements queue under %s, and light ones pass',
  async (limit) => {
    const first = await startHeavy(2, `SET ${limit}`);
    const waiting = [];
    for (const _ of [1, 2]) {
      const next = await clientOn(2);
      await next.query(`SET ${limit}`);
      const pid = await next.value('SELECT pg_backend_pid()');
      waiting.push({
        next,
        pid,
        done: next
          .value('SELECT max(n) FROM (SELECT n FROM generate_series(1, 200000) n ORDER BY -n OFFSET 1) s')
          .catch((error) => error.code),
      });
      const place = 'SELECT queue_position FROM skerry.queries WHERE query_id = $1';
      await eventually(async () => (await client.value(place, [pid])) === `${waiting.length}`);
    }
    const light = await clientOn(2);
    await light.query(`SET ${limit}`);
    expect(await light.value('SELECT k FROM a WHERE id = 1')).toBe('7');
    expect(
      await client.rows(
        "SELECT active_statements, queued_statements FROM skerry.machine_description WHERE node = 'n2'",
      ),
    ).toEqual([['1', '2']]);
    await client.query('SELECT pg_cancel_backend($1)', [waiting[0].pid]);
    expect(await waiting[0].done).toBe('57014');
    await first.cancel();
    expect(await waiting[1].done).toBe('199999');
    for (const one of [light, ...waiting.map(({ next }) => next)]) await one.end();
  },
);

test("the dictionary shows another node's running query, operator by operator", async () => {
  const runner = await clientOn(4);
  const pid = await runner.value('SELECT pg_backend_pid()');
  const outcome = runner
    .query('SELECT pg_sleep(600) FROM a JOIN b USING (k) WHERE a.id < 3000')
    .catch((error) => error.code);
  const rowsOf = (columns, table) =>
    client.rows(`SELECT ${columns} FROM skerry.${table} WHERE query_id = ${pid} ORDER BY 1`);
  await eventually(async () => (await rowsOf('condition', 'join_conditions')).length > 0);
  expect(await rowsOf('node, state', 'queries')).toEqual([['n4', 'running']]);
  expect(await rowsOf('table_name, node, predicate', 'volume_access')).toEqual([
    ['a', 'n2', '(a.id < 3000)'],
    ['b', 'n3', '*'],
  ]);
  expect(await rowsOf('predicate', 'select_predicates')).toEqual([['(a.id < 3000)']]);
  expect(await rowsOf('operation, arity', 'operations')).toContainEqual(['Hash Join', '2']);
  expect(await rowsOf('DISTINCT node', 'resource_usage')).toEqual([['n2'], ['n3'], ['n4']]);
  expect(await rowsOf('expression, type', 'derived_columns')).toContainEqual(['b.k', 'integer']);
  await client.query('SELECT pg_cancel_backend($1)', [pid]);
  expect(await outcome).toBe('57014');
  await eventually(async () => (await rowsOf('node', 'queries')).length === 0);
  await runner.end();
});

test("under load, a join moves to a node that is neither the client's nor the data's", async () => {
  const sql = 'SELECT max(a.k + b.k) FROM a JOIN b USING (v)';
  await eventually(async () => !/Hash Join.*\[n4\]/.test(await planOf(sql)));
  const sleepers = [];
  for (const node of [1, 2, 3]) for (const _ of [1, 2, 3]) sleepers.push(await startHeavy(node));
  await eventually(async () => /Hash Join.*\[n4\]/.test(await planOf(sql)));
  await client.query('SET skerry.max_active_statements = 100');
  expect(await client.value(sql)).toBe('11998');
  for (const sleeper of sleepers) await sleeper.cancel();
}, 120_000);

test('sorts, windows and exchanges spill past work_mem, and give the same rows', async () => {
  const queries = [
    'SELECT n, md5(n::text) FROM generate_series(1, 70000) n ORDER BY n % 3, 2',
    'SELECT id, v FROM h ORDER BY v, id LIMIT 2500',
    'SELECT id, sum(k) OVER (PARTITION BY v ORDER BY id) FROM h ORDER BY id',
    'SELECT x.id, x.v, y.v FROM h x JOIN h y USING (k) ORDER BY 1',
  ];
  await client.query('SET enable_local_join = off');
  for (const sql of queries) {
    const want = await client.rows(sql);
    await client.query("SET work_mem = '64kB'");
    expect(String(await client.rows(sql))).toBe(String(want));
    expect(sumOf(await analyzed(sql), 'Spilled Bytes')).toBeGreaterThan(0);
    await client.query('RESET work_mem');
  }
  await client.query('RESET enable_local_join');
}, 120_000);

test.each([
  ['Merge Join', 'enable_hashjoin = off; SET enable_nestloop = off', 'x.k = y.k'],
  ['Nested Loop', 'enable_mergejoin = off', 'x.k <= y.k'],
])('a %s spills when one key has all the rows', async (method, setting, on) => {
  const side = (rows) => `(SELECT n, n / 100000 AS k FROM generate_series(1, ${rows}) n OFFSET 0)`;
  const sql = `SELECT count(*), sum(y.n) FROM ${side(3)} x LEFT JOIN ${side(5000)} y ON ${on}`;
  await client.query(`SET work_mem = '64kB'; SET ${setting}`);
  const join = (await analyzed(sql)).Plans[0];
  expect([join['Node Type'], join['Spilled Bytes'] > 0]).toEqual([method, true]);
  expect(await client.rows(sql)).toEqual([['15000', '37507500']]);
  await client.query('RESET ALL');
});

test('compression and bit vectors cut the bytes that are shipped', async () => {
  const shipped = async (sql, setting) => {
    await client.query(`SET ${setting}`);
    return sumOf(await analyzed(sql), 'Shipped Bytes');
  };
  expect(await shipped('SELECT * FROM a', 'skerry.compression = on')).toBeLessThan(
    (await shipped('SELECT * FROM a', 'skerry.compression = off')) / 3,
  );
  const join = 'SELECT v FROM a JOIN generate_series(1, 100) n ON n = k AND random() < 2';
  await client.query('SET enable_nestloop = off');
  expect(await shipped(join, 'enable_bit_vector = on')).toBeLessThan(
    (await shipped(join, 'enable_bit_vector = off')) / 5,
  );
  await client.query('RESET ALL');
});

test('EXPLAIN takes parameters', async () => {
  expect(String(await client.rows('EXPLAIN SELECT * FROM h WHERE id = $1', [5]))).toMatch(/1 of 4 fragments.*h.id = 5/);
});

test('a sum over fragments never sees half of a transfer', async () => {
  await client.query(`CREATE TABLE account (id int PRIMARY KEY, balance int) WITH (distribution = 'range(id)', bounds = '{2}');
    INSERT INTO account VALUES (1, 50), (2, 50)`);
  const mover = await clientOn(2);
  let moving = true;
  const moves = (async () => {
    for (let i = 0; i < 30; i++)
      await mover.query(`BEGIN; UPDATE account SET balance = balance - 1 WHERE id = ${1 + (i % 2)};
        UPDATE account SET balance = balance + 1 WHERE id = ${2 - (i % 2)}; COMMIT`);
  })().finally(() => {
    moving = false;
  });
  while (moving) expect(await client.value('SELECT sum(balance) FROM account')).toBe('100');
  await moves;
  await mover.end();
});

test('a second unique column holds across fragments, when two nodes insert at once', async () => {
  await client.query(
    "CREATE TABLE member (id int PRIMARY KEY, mail text UNIQUE) WITH (distribution = 'hash(id)', fragments = 4)",
  );
  const clients = [await clientOn(2), await clientOn(3)];
  for (let round = 0; round < 15; round++) {
    const insert = (one, i) =>
      one.query(`INSERT INTO member VALUES (${2 * round + i}, 'mail ${round}')`).then(
        () => 'ok',
        (error) => error.code,
      );
    expect((await Promise.all(clients.map(insert))).sort()).toEqual(['23505', 'ok']);
  }
  for (const one of clients) await one.end();
});
