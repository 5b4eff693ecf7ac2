import { expect, test } from 'vitest';
import { simulate } from './support/simulation/cluster.ts';
import { awaitWhole } from './support/simulation/failover.ts';

/** Runs `play` with a table of all storage classes, and a way to change one node's files behind its back. */
const withTable = (options, play) =>
  simulate({ seed: 1 }, async (cluster) => {
    const run = async (sql) => (await cluster.connect('n1')).rows(sql);
    await run(`
      CREATE TABLE t (id int PRIMARY KEY, v int, mail text UNIQUE, n numeric, f float8, b bigint, j jsonb, y bytea, ok bool)
        WITH (${options});
      INSERT INTO t SELECT n, n, 'é😀' || n, n / 7.0, (ARRAY['NaN', '-0', '1.5', NULL])[n % 4 + 1]::float8,
        9007199254740900 + n, jsonb_build_object('n', n), 'x', n % 2 = 0 FROM generate_series(1, 200) n`);
    await cluster.sleep(1000);
    await run('CALL skerry.await_placement()');
    const [[store, tree]] = await run('SELECT store, sqlite_table FROM skerry.fragments');
    const tamper = async (name, sql) => {
      const { disk } = cluster.node(name).host;
      await cluster.node(name).stop();
      const db = disk.openDatabase(`stores/${store}/base.sqlite`);
      const index = db.prepare('SELECT name FROM skerry_trees WHERE name <> ?').pluck().get(tree);
      db.exec(sql.replace('ROWS', tree).replace('INDEX', index)).close();
      cluster.crash(name);
      await cluster.start(name);
      await awaitWhole(cluster);
      await run('CALL skerry.await_placement()');
    };
    const check = async () => (await run("SELECT * FROM skerry.check_table('t')")).map((row) => row.join('|'));
    expect(await check()).toEqual([]);
    await play({ run, tamper, check, repair: (more = '') => run(`CALL skerry.repair_table('t'${more})`) });
    expect(await check()).toEqual([]);
    expect(await run("SELECT count(*), sum(v), (SELECT id FROM t WHERE mail = 'é😀9') FROM t")).toEqual([
      ['200', '20100', '9'],
    ]);
  });

test.each(['n2', 'n3'])('a value changed on %s, one of two copies, is found, located and repaired', (name) =>
  withTable("nodes = 'n2,n3'", async ({ tamper, check, repair }) => {
    await tamper(name, 'UPDATE ROWS SET c2 = -1 WHERE key = 42');
    expect(await check()).toEqual([`0|${name}|rows|id = 42|fails its checksum|t`]);
    await repair();
  }),
);

test('a row that one of two copies lacks is repaired only when told which to believe', () =>
  withTable("nodes = 'n2,n3'", async ({ tamper, check, repair }) => {
    await tamper('n2', 'DELETE FROM ROWS WHERE key = 7');
    expect(await check()).toEqual(['0|n2|rows|id = 7|is missing|f', '0|n3|rows|id = 7|differs from another copy|f']);
    await expect(repair()).rejects.toMatchObject({ code: 'XX001' });
    await repair(", 'n3'");
  }));

test('three copies vote', () =>
  withTable("nodes = 'n2,n3,n1', copies = 3", async ({ tamper, check, repair }) => {
    await tamper('n2', 'DELETE FROM ROWS WHERE key = 7');
    expect(await check()).toEqual(['0|n2|rows|id = 7|is missing|t']);
    await repair();
  }));

test('indexes and column copies are mended from the rows', () =>
  withTable("nodes = 'n2,n3', layout = 'columns'", async ({ tamper, check, repair }) => {
    await tamper('n3', 'DELETE FROM INDEX WHERE c0 = 9');
    await tamper('n2', 'UPDATE skerry_vectors SET bytes = substr(bytes, 1, length(bytes) / 2) WHERE position = 2');
    expect(await check()).toEqual(['0|n3|t_mail_key|id = 9|is missing|t', '0|n2|column copy||differs from the rows|t']);
    await repair();
  }));
