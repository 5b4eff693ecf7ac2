// cluster_by = 'a;b': the rows in two orders.
import { expect, test } from 'vitest';
import { simulate } from './support/simulation/cluster.ts';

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
