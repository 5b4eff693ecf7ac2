import { expect, test } from 'vitest';
import { bucketOf } from '../catalog/schema/placement.ts';
import { simulate } from './support/simulation/cluster.ts';
import { awaitPlacement } from './support/simulation/failover.ts';
import { bankOn, FAULTS } from './support/simulation/faults.ts';

const scenario = (seed, play, options) =>
  simulate({ seed, ...options }, async (cluster) => play(await cluster.connect('n1'), cluster));
const primaries = async (client, table) =>
  (
    await client.rows(
      `SELECT node FROM skerry.fragments WHERE table_name = '${table}' AND role = 'primary' ORDER BY fragment`,
    )
  ).flat();
const sizes = async (client, table) =>
  (
    await client.rows(
      `SELECT row_count FROM skerry.fragments WHERE table_name = '${table}' AND role = 'primary' ORDER BY fragment`,
    )
  )
    .flat()
    .map(Number);

const people = (options) => `
  CREATE TABLE person (id int PRIMARY KEY, mail text UNIQUE, age int) WITH (${options});
  CREATE INDEX ON person ((age % 10)) WHERE age > 5;`;
const add = (from, to, id = 'n') =>
  `INSERT INTO person SELECT ${id}, 'm' || n, n % 100 FROM generate_series(${from}, ${to}) n;`;

/** Every row is there once, can be found by each key, and still holds its unique one. */
async function expectPeople(client, count) {
  expect(await client.rows('SELECT count(*), count(DISTINCT id) FROM person')).toEqual([[`${count}`, `${count}`]]);
  for (let n = 1; n <= count; n += 37) {
    const id = await client.value(`SELECT id FROM person WHERE mail = 'm${n}'`);
    expect(await client.value(`SELECT mail FROM person WHERE id = ${id}`)).toBe(`m${n}`);
    await expect(client.rows(`INSERT INTO person VALUES (${-n}, 'm${n}')`)).rejects.toMatchObject({ code: '23505' });
  }
}

test('linear hashing gives the published addresses, and a new bucket takes keys from exactly one other', () => {
  expect([15, 9].map((key) => bucketOf(key, 11))).toEqual([7, 9]);
  for (let buckets = 1; buckets <= 40; buckets++) {
    const moved = [...Array(256).keys()].filter((key) => bucketOf(key, buckets + 1) !== bucketOf(key, buckets));
    expect(new Set(moved.map((key) => `${bucketOf(key, buckets)} to ${bucketOf(key, buckets + 1)}`))).toEqual(
      new Set([`${buckets - 2 ** Math.floor(Math.log2(buckets))} to ${buckets}`]),
    );
  }
});

test('a hashed table grows a bucket at a time, over all nodes, with the tables that are colocated with it', () =>
  scenario(1, async (client) => {
    await client.rows(`${people('split_rows = 100')}
      CREATE TABLE pet (owner int REFERENCES person) WITH (distribution = 'hash(owner)', colocate_with = 'person');
      ${add(1, 700)} INSERT INTO pet SELECT id FROM person WHERE id % 7 = 0`);
    await client.rows('CALL skerry.await_placement()');
    expect(Math.max(...(await sizes(client, 'person')))).toBeLessThanOrEqual(100);
    expect((await primaries(client, 'person')).slice(0, 4)).toEqual(['n1', 'n2', 'n3', 'n1']);
    expect(await primaries(client, 'pet')).toEqual(await primaries(client, 'person'));
    expect(await client.value('SELECT count(*) FROM pet JOIN person ON id = owner')).toBe('100');
    await expectPeople(client, 700);
  }));

test('a range splits at its median, or at its end where keys rise', () =>
  scenario(2, async (client) => {
    await client.rows(people("distribution = 'range(id)', split_rows = 200") + add(1, 250));
    await client.rows('CALL skerry.await_placement()');
    expect(await sizes(client, 'person')).toEqual([200, 50]);
    await client.rows(add(251, 350, '-1000 - n * 37 % 101'));
    await client.rows('CALL skerry.await_placement()');
    expect(await sizes(client, 'person')).toEqual([150, 50, 150]);
    expect(await client.value('SELECT count(*) FROM person WHERE id BETWEEN 40 AND 209')).toBe('170');
    await expectPeople(client, 350);
  }));

test('one very common key does not make a table split for ever', () =>
  scenario(3, async (client) => {
    for (const kind of ['hash', 'range']) {
      await client.rows(`CREATE TABLE ${kind}_t (k int) WITH (distribution = '${kind}(k)', split_rows = 100);
        INSERT INTO ${kind}_t SELECT 1 FROM generate_series(1, 150)`);
      await client.rows('CALL skerry.await_placement()');
      expect((await sizes(client, `${kind}_t`)).length).toBeLessThan(5);
    }
  }));

test('ALTER TABLE changes any storage option, and rolls back with its transaction', () =>
  scenario(4, async (client) => {
    await client.rows(people('copies = 1') + add(1, 300));
    for (const [options, nodes] of [
      ['fragments = 4', 'n1,n2,n3,n1'],
      ["nodes = 'n3,n2', copies = 2", 'n3,n2,n3,n2'],
      ["distribution = 'range(age)', bounds = '{50}', cluster_by = 'mail'", 'n3,n2'],
    ]) {
      await client.rows(`ALTER TABLE person SET (${options})`);
      expect(String(await primaries(client, 'person'))).toBe(nodes);
      await expectPeople(client, 300);
    }
    const replicate =
      "ALTER TABLE person RESET (bounds, nodes, distribution); ALTER TABLE person SET (distribution = 'replicated')";
    await client.rows(`BEGIN; ${add(301, 310)} ${replicate}`);
    expect(await sizes(client, 'person')).toEqual([310, 310, 310]);
    await client.rows('ROLLBACK');
    await expectPeople(client, 300);
    await expect(client.rows('ALTER TABLE person SET (copies = 3)')).rejects.toMatchObject({ code: '22023' });
  }));

test('a move shows its progress, waits for an open writer without holding up others, and spares old snapshots', () =>
  scenario(5, async (client, cluster) => {
    await client.rows(people('fragments = 3') + add(1, 300));
    const [writer, reader, other] = await Promise.all(['n1', 'n2', 'n3'].map((name) => cluster.connect(name)));
    await reader.rows('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM person');
    await writer.rows(`BEGIN; UPDATE person SET mail = mail || 'x' WHERE id > 100`);
    const move = client.rows("CALL skerry.move_fragment('person', 1, 'n3')");
    await cluster.sleep(500);
    expect(await other.rows('SELECT table_name, action FROM skerry.moves')).toEqual([['person', 'move']]);
    await other.rows(add(301, 320));
    await writer.rows(`UPDATE person SET mail = rtrim(mail, 'x') WHERE id > 100; COMMIT`);
    await move;
    expect(await primaries(client, 'person')).toEqual(['n1', 'n3', 'n3']);
    await cluster.sleep(4000);
    expect(await reader.value('SELECT count(*) FROM person')).toBe('300');
    await reader.rows('COMMIT');
    await cluster.sleep(4000);
    expect([...cluster.node('n2').store('n2+n3').trees.names()]).toEqual([]);
    await expectPeople(client, 320);
    for (const args of ["'person', 9, 'n1'", "'person', 0, 'n9'"])
      await expect(client.rows(`CALL skerry.move_fragment(${args})`)).rejects.toMatchObject({ code: '22023' });
  }));

test('a node that joins takes its share by itself, of colocated and replicated tables too', () =>
  scenario(6, async (client, cluster) => {
    await client.rows(`${people('fragments = 8')} ${add(1, 200)}
      CREATE TABLE pet (owner int) WITH (distribution = 'hash(owner)', colocate_with = 'person');
      CREATE TABLE kind (name text) WITH (distribution = 'replicated');
      CREATE TABLE pinned (id int) WITH (fragments = 4, nodes = 'n1,n2');
      CREATE TABLE small (id int) WITH (fragments = 3)`);
    await cluster.start('n4');
    await cluster.sleep(15_000);
    expect(String((await primaries(client, 'person')).sort())).toBe('n1,n1,n2,n2,n3,n3,n4,n4');
    expect(await primaries(client, 'pet')).toEqual(await primaries(client, 'person'));
    expect(await primaries(client, 'kind')).toContain('n4');
    for (const table of ['pinned', 'small']) expect(await primaries(client, table)).not.toContain('n4');
    await expectPeople(client, 200);
    // From then on, what is moved by hand stays until someone asks.
    for (const fragment of [6, 7]) await client.rows(`CALL skerry.move_fragment('person', ${fragment}, 'n1')`);
    await client.rows('CALL skerry.await_placement()');
    expect(await primaries(client, 'person')).not.toContain('n4');
    await client.rows('CALL skerry.rebalance()');
    expect(String((await primaries(client, 'person')).sort())).toBe('n1,n1,n2,n2,n3,n3,n4,n4');
  }));

const { SEED, SEEDS = 1 } = process.env;
const seeds = SEED ? [Number(SEED)] : Array.from({ length: 2 * Number(SEEDS) }, (_, i) => i + 1);

test.each(seeds)(
  'the bank runs while it grows to 64 fragments, a node joins and one drains (seed %i; odd ones kill)',
  (seed) =>
    scenario(
      seed,
      async (_, cluster) => {
        const run = (sql) => cluster.eventually((client) => client.rows(sql));
        const bank = bankOn(cluster, { accounts: 2000, pauseMs: 40 });
        await bank.create('split_rows = 0');
        const times = [];
        bank.around = async (transfer) => {
          const start = cluster.scheduler.now;
          await transfer().finally(() => times.push(cluster.scheduler.now - start));
        };
        bank.start({ writers: 3, auditors: 0 });
        await run('ALTER TABLE account SET (split_rows = 47)');
        for (const name of seed % 2 ? ['n2', 'n1', 'n3'] : []) {
          await cluster.eventually(async (client) =>
            expect(await client.rows('SELECT 1 FROM skerry.moves')).toHaveLength(1),
          );
          await FAULTS.kill(cluster, name, 500);
        }
        await awaitPlacement(cluster);
        await cluster.start('n4');
        await awaitPlacement(cluster);
        const client = await cluster.connect('n4');
        const homes = await primaries(client, 'account');
        expect(homes.length).toBeGreaterThanOrEqual(64);
        expect(homes.filter((name) => name === 'n4').length).toBeGreaterThanOrEqual(Math.floor(homes.length / 4));
        await run("CALL skerry.drain('n1')");
        await bank.stop();
        cluster.crash('n1');
        await bank.verify();
        expect(await client.value("SELECT count(*) FROM skerry.fragments WHERE node = 'n1'")).toBe('0');
        if (seed % 2 === 0) expect(Math.max(...times)).toBeLessThan(1000);
      },
      { leaseMs: 1000 },
    ),
);
