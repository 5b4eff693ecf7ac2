// cluster_by = 'a;b': each copy has the rows in its own order.
import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { skerry } from './support/drill.mjs';
import { connect, eventually, startLab, startServer } from './support/servers.mjs';
import { simulate } from './support/simulation/cluster.ts';
import { awaitWhole } from './support/simulation/failover.ts';

const COLUMNS = 'id int PRIMARY KEY, day int, who text, amount int';

/** `plain` gets the same statements, and so has the right answers. */
const scenario = (seed, options, play) =>
  simulate({ seed }, async (cluster) => {
    const client = await cluster.connect('n3');
    await client.rows(`CREATE TABLE sale (${COLUMNS}) WITH (cluster_by = 'day;who', ${options});
      CREATE TABLE plain (${COLUMNS})`);
    const both = async (sql) => {
      for (const table of ['sale', 'plain']) await client.rows(sql.replaceAll('$', table));
    };
    const expectSame = async () => {
      for (const where of ["who BETWEEN 'w10' AND 'w19'", "who = 'w7'", 'who IS NULL', 'day BETWEEN 3 AND 5']) {
        const rows = (table) => client.rows(`SELECT * FROM ${table} WHERE ${where} ORDER BY who, id`);
        expect(await rows('sale'), where).toEqual(await rows('plain'));
      }
    };
    await both("INSERT INTO $ SELECT n, n % 50, 'w' || nullif(n % 97, 0), n FROM generate_series(1, 1500) n");
    await client.rows('ANALYZE');
    return play({ client, both, expectSame, cluster });
  });

const planOf = async (client, sql) => (await client.rows(`EXPLAIN ${sql}`)).join('\n');

test('the optimizer reads the order that suits the query, and both are there after either node is lost', () =>
  scenario(1, "nodes = 'n1,n2'", async ({ client, both, expectSame, cluster }) => {
    for (const name of ['n1', 'n2']) {
      await client.rows('CALL skerry.await_placement()');
      cluster.crash(name);
      await cluster.sleep(4000);
      expect(await planOf(client, 'SELECT * FROM sale WHERE day = 3')).toContain('using copy 1 (day) on sale');
      expect(await planOf(client, "SELECT * FROM sale WHERE who = 'w7'")).toContain('using copy 2 (who) on sale');
      const ordered = await planOf(client, 'SELECT * FROM sale ORDER BY who DESC LIMIT 3');
      expect(ordered).toContain('Backward using copy 2 (who)');
      expect(ordered).not.toContain('Sort');
      await both("UPDATE $ SET amount = amount + 1 WHERE who = 'w7'");
      await expectSame();
      await cluster.start(name);
    }
  }));

const ORDERS = "SELECT node || ' ' || cluster_by FROM skerry.fragments WHERE table_name = 'sale' ORDER BY 1";
const baseOn = (cluster, name) => cluster.node(name).copies.find('n1+n2@n1+n2').trees.base;

test('a scan goes to the copy that has its order, unless it is short or must see its own writes', () =>
  scenario(4, "nodes = 'n1,n2', layout = 'rows'", async ({ client, cluster }) => {
    await cluster.sleep(1000);
    const servers = async (sql) => {
      const uses = () => ['n1', 'n2'].map((name) => cluster.node(name).copies.find('n1+n2@n1+n2').trees.uses);
      const before = uses();
      await client.rows(sql);
      return ['n1', 'n2'].filter((_, i) => uses()[i] > before[i]).join();
    };
    const byWho = "SELECT sum(amount) FROM sale WHERE who BETWEEN 'w10' AND 'w25'";
    expect(await servers(byWho)).toBe('n2');
    expect(await servers('SELECT sum(amount) FROM sale WHERE day BETWEEN 3 AND 12')).toBe('n1');
    expect(await servers("SELECT * FROM sale WHERE who = 'w7'")).toBe('n1');
    expect(await servers(`BEGIN; DELETE FROM sale WHERE id = 10; ${byWho}; ROLLBACK`)).toBe('n1');
  }));

test('a fresh copy has its own order, even if it is taken while a large change is half settled', () =>
  scenario(5, "nodes = 'n1,n2'", async ({ client, both, expectSame, cluster }) => {
    await both("INSERT INTO $ SELECT n, n % 50, 'w' || n % 97, n FROM generate_series(1501, 6000) n");
    for (const [lost, left] of [
      ['n2', 'n1'],
      ['n1', 'n2'],
    ]) {
      await client.rows('CALL skerry.await_placement()');
      cluster.crash(lost);
      cluster.disk(lost).wipe();
      await cluster.sleep(4000);
      await both(`ALTER TABLE $ ADD COLUMN ${lost} text`);
      // The rows move in the order that this copy keeps, and the other's keys still point to their old places.
      const store = cluster.node(left).copies.find('n1+n2@n1+n2');
      const { settle } = store;
      store.settle = () => false;
      await both(`UPDATE $ SET day = (day + 1) % 50, who = 'w' || amount % 89, ${lost} = 'x'`);
      await cluster.sleep(1000);
      for (let steps = 0; steps < 3; steps++) settle.call(store, cluster.node(left).snapshots.horizon, 1);
      await store.checkpoint();
      await expectSame();
      await cluster.start(lost);
      await awaitWhole(cluster);
      store.settle = settle;
      await cluster.sleep(1000);
      await expectSame();
      expect((await client.rows(ORDERS)).flat()).toEqual(['n1 day', 'n2 who']);
      expect(await client.rows("SELECT * FROM skerry.check_table('sale')")).toEqual([]);
    }
    await client.rows('DROP TABLE sale');
    await cluster.sleep(5000);
    for (const name of ['n1', 'n2'])
      expect(baseOn(cluster, name).db.prepare("SELECT name FROM sqlite_schema WHERE name GLOB 't*'").all()).toEqual([]);
  }));

test.each(['n1', 'n2'])('a row that is damaged on %s is repaired from the other order', (name) =>
  scenario(6, "nodes = 'n1,n2', layout = 'rows'", async ({ client, expectSame, cluster }) => {
    await cluster.sleep(1000);
    const base = baseOn(cluster, name);
    const tree = [...base.rowCounts.keys()].find((tree) => base.keepsOrderOf(tree));
    base.db.exec(`UPDATE ${tree} SET c4 = -1 WHERE c1 = 7`);
    const check = "SELECT node, part, problem, repairable FROM skerry.check_table('sale')";
    expect(await client.rows(check)).toEqual([[name, 'rows', 'fails its checksum', 't']]);
    await client.rows("CALL skerry.repair_table('sale')");
    await cluster.sleep(1000);
    expect(await client.rows(check)).toEqual([]);
    await expectSame();
  }),
);

test('orders of any type are dealt to the copies in turn', () =>
  simulate({ seed: 7 }, async (cluster) => {
    const client = await cluster.connect('n3');
    await client.rows(`CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN price AS numeric;
      CREATE TYPE pair AS (a int, b int)`);
    for (const [options, expected] of [
      ["cluster_by = 'id;m,p;f,at', copies = 2", ['n1 id;f,at', 'n2 m,p']],
      ["cluster_by = 'f,at;id', copies = 3", ['n1 f,at', 'n2 id', 'n3 f,at']],
      ["cluster_by = 'id;m', copies = 1", ['n1 id;m']],
      ["cluster_by = 'id;two', copies = 2", ['n1 id;two', 'n2 id;two']],
    ]) {
      await client.rows(`CREATE TABLE sale (id bigint PRIMARY KEY, m mood, p price, f float8, at timestamp, two pair)
          WITH (nodes = 'n1,n2,n3', ${options});
        INSERT INTO sale SELECT 9007199254740900 + n, (ARRAY['sad', 'glad', NULL])[n % 3 + 1]::mood, n / 8.0,
          (ARRAY['NaN', '-0', '2', NULL])[n % 4 + 1]::float8, (ARRAY['infinity', '2026-01-01'])[n % 2 + 1]::timestamp,
          (n, 1)::pair FROM generate_series(1, 200) n`);
      await cluster.sleep(1000);
      if (expected.length > 1) {
        await cluster.node('n1').copies.find('n1+n2@n1+n2+n3')?.checkpoint();
        cluster.crash('n2');
        cluster.disk('n2').wipe();
        await cluster.start('n2');
        await client.rows('CALL skerry.await_placement()');
        await awaitWhole(cluster);
      }
      expect((await client.rows(ORDERS)).flat().map((line) => line.replace(', ', ','))).toEqual(expected);
      expect(await client.rows("SELECT * FROM skerry.check_table('sale')"), options).toEqual([]);
      await client.rows('DROP TABLE sale');
    }
  }));

test('two orders take little more disk than one, and either real node takes over', async ({ onTestFinished }) => {
  const lab = await startLab();
  onTestFinished(() => lab.remove());
  const client = await connect(lab.nodes[2].port);
  onTestFinished(() => client.end());
  const bytesOf = async (table, orders) => {
    await client.query(`CREATE TABLE ${table} (id int, day int, who text, note text)
        WITH (cluster_by = '${orders}', nodes = 'n1,n2', layout = 'rows');
      INSERT INTO ${table} SELECT n, n % 50, 'w' || n % 97, repeat(md5(n::text), 5) FROM generate_series(1, 4000) n`);
    return eventually(async () => {
      const sum = Number(await client.value(`SELECT sum(bytes) FROM skerry.fragments WHERE table_name = '${table}'`));
      expect(sum).toBeGreaterThan(2 * 4000 * 160);
      return sum;
    });
  };
  expect((await bytesOf('sale', 'day;who')) / (await bytesOf('plain', 'day'))).toBeLessThan(1.2);
  const answers = (table, from = client) =>
    Promise.all(
      ["who < 'w3'", 'day < 20'].map((where) => from.rows(`SELECT * FROM ${table} WHERE ${where} ORDER BY id`)),
    );
  for (const name of ['n1', 'n2']) {
    await skerry(['lab', 'kill', name, '--data', lab.data]);
    fs.rmSync(path.join(lab.data, name), { recursive: true });
    for (const table of ['sale', 'plain'])
      await eventually(() => client.query(`UPDATE ${table} SET who = 'w1', day = 1 WHERE id % 100 = ${name[1]}`));
    expect(await answers('sale')).toEqual(await answers('plain'));
    await skerry(['lab', 'start', name, '--data', lab.data]);
    await eventually(async () => expect((await client.rows(ORDERS)).flat()).toEqual(['n1 day', 'n2 who']));
    await client.query('CALL skerry.await_placement()');
  }
  const expected = await answers('plain');
  expect(await answers('sale')).toEqual(expected);

  const [backup, data] = ['backup', 'restored'].map((folder) => path.join(lab.data, folder));
  await client.query(`CALL skerry.backup('${backup}')`);
  await skerry(['restore', backup, '--data', data]);
  const restored = await startServer({ data });
  onTestFinished(() => restored.stop());
  const reader = await restored.connect();
  onTestFinished(() => reader.end());
  expect([await answers('sale', reader), await reader.rows(ORDERS)]).toEqual([expected, [['n1 day;who']]]);
});

test.each(['split_rows = 400', "distribution = 'replicated'"])(
  'every kind of change reaches both orders (%s)',
  (options) =>
    scenario(2, options, async ({ client, both, expectSame }) => {
      for (const sql of [
        'UPDATE $ SET amount = -amount WHERE id % 3 = 0',
        "UPDATE $ SET who = 'w7' WHERE day = 4",
        "UPDATE $ SET day = 5, id = -id WHERE who = 'w11'",
        "DELETE FROM $ WHERE who = 'w12'",
        "INSERT INTO $ VALUES (7, 0, 'x', 0), (9000, 3, 'w7', 1) ON CONFLICT (id) DO UPDATE SET amount = 99",
        "BEGIN; UPDATE $ SET who = 'w13' WHERE id < 50; SAVEPOINT s; DELETE FROM $; ROLLBACK TO s; COMMIT",
        'ALTER TABLE $ ADD COLUMN extra int DEFAULT 5',
        'CALL skerry.await_placement()',
        "UPDATE $ SET extra = 6 WHERE who = 'w14'",
        'ALTER TABLE $ ALTER who TYPE varchar(9), DROP amount',
      ]) {
        await both(sql);
        await expectSame();
        expect(await client.rows("SELECT * FROM skerry.check_table('sale')"), sql).toEqual([]);
      }
    }),
);

test('the orders can be changed online, and are checked', () =>
  scenario(3, 'fragments = 2', async ({ client, both, expectSame }) => {
    const orders = () => client.value("SELECT cluster_by FROM skerry.storage_areas WHERE table_name = 'sale'");
    await client.rows("ALTER TABLE sale SET (cluster_by = 'id;who,day;amount')");
    expect(await planOf(client, 'SELECT * FROM sale WHERE amount < 9')).toContain('copy 3 (amount)');
    // The rows are now in the order of their key, so a store can change one by itself.
    await both('UPDATE $ SET day = 4 WHERE id = 7');
    await both('DELETE FROM $ WHERE id = 104');
    await expectSame();
    await both('ALTER TABLE $ RENAME amount TO total');
    expect(await orders()).toMatch(/^id;who, ?day;total$/);
    await both('ALTER TABLE $ DROP total');
    expect(await orders()).toBe('id');
    await expectSame();
    for (const bad of ['day;', 'day;day', 'id;day;who;id,day;who,day'])
      await expect(client.rows(`ALTER TABLE sale SET (cluster_by = '${bad}')`)).rejects.toMatchObject({
        code: '22023',
      });
    await expect(client.rows("ALTER TABLE sale SET (cluster_by = 'day;no')")).rejects.toMatchObject({ code: '42703' });
  }));
