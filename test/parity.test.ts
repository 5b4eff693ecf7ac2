// Tables with parity, on the simulated cluster.
import { expect, test } from 'vitest';
import { simulate } from './support/simulation/cluster.ts';
import { awaitPlacement, awaitWhole } from './support/simulation/failover.ts';
import { delaySweeps, parityUnderFaults, wipe } from './support/simulation/parity.ts';

/** `SEED=7` replays one seed, and `SEEDS=400` tries more, from `FIRST_SEED` on. */
const { SEED, SEEDS = 4, FIRST_SEED = 1 } = process.env;
const seeds = SEED ? [Number(SEED)] : Array.from({ length: Number(SEEDS) }, (_, i) => i + Number(FIRST_SEED));

const run = async (cluster, sql, name = cluster.names.find((name) => cluster.node(name))) => {
  const client = await cluster.connect(name);
  return client.rows(sql).finally(() => client.end());
};
const lines = async (cluster, sql) => (await run(cluster, sql)).map((row) => row.join(' '));
const create = (cluster, options, rows = 600) =>
  run(
    cluster,
    `CREATE TABLE t (id int PRIMARY KEY, v int, mail text UNIQUE, f float8, b bigint, y bytea) WITH (${options});
    INSERT INTO t SELECT n, 0, 'é😀' || md5(n::text), (ARRAY['NaN', '-0', '2', NULL])[n % 4 + 1]::float8,
      9007199254740900 + n, 'x' FROM generate_series(1, ${rows}) n`,
  );
const CONTENTS = "SELECT count(*), md5(string_agg(concat(id, mail, f, b, y), ',' ORDER BY id)) FROM t";
const PLACES = "SELECT role, string_agg(DISTINCT node, ',') FROM skerry.fragments GROUP BY 1 ORDER BY 1 DESC";
const findings = (cluster) => lines(cluster, "SELECT * FROM skerry.check_table('t')");
const withCluster = (options, scenario) => simulate({ seed: 1, leaseMs: 1000, limitMs: 150_000, ...options }, scenario);

async function restart(cluster, names) {
  for (const name of names) await cluster.start(name);
  await awaitWhole(cluster);
  await awaitPlacement(cluster);
}

/** Wipes nodes, and expects the table to be read as before while they are away. */
async function survives(cluster, names) {
  const before = await run(cluster, CONTENTS);
  wipe(cluster, names);
  expect(await run(cluster, CONTENTS)).toEqual(before);
}

/** Changes a file behind a node's back. */
function tamper(cluster, name, file, sql) {
  for (const { trees } of cluster.node(name).stores.values()) trees.base.db.exec('COMMIT; BEGIN');
  cluster.node(name).host.disk.openDatabase(file).exec(sql).close();
}

test("a '4+2' table survives every pair of wiped nodes", () =>
  withCluster({ nodes: 6 }, async (cluster) => {
    await create(cluster, "parity = '4+2'");
    await awaitPlacement(cluster);
    const { names } = cluster;
    let updates = 0;
    const update = async () => {
      await run(cluster, 'UPDATE t SET v = v + 1 WHERE id % 50 = 0');
      updates++;
    };
    for (const pair of names.flatMap((name, i) => names.slice(i + 1).map((other) => [name, other]))) {
      // Parity has the earlier updates, and only the log's tail has this one.
      await update();
      await survives(cluster, pair);
      await update();
      await restart(cluster, pair);
      expect(await lines(cluster, PLACES)).toEqual(['primary n1,n2,n3,n4', 'parity n5,n6']);
    }
    expect(await run(cluster, 'SELECT sum(v) FROM t')).toEqual([[String(12 * updates)]]);
    expect(await findings(cluster)).toEqual([]);
  }));

test("a '4+2' table takes at most 1.6 times the disk of one copy, also after many changes", () =>
  withCluster({ nodes: 6 }, async (cluster) => {
    await run(cluster, "CREATE TABLE t (id int PRIMARY KEY, body text) WITH (parity = '4+2', layout = 'rows')");
    for (const sql of [
      'INSERT INTO t SELECT 2 * n, repeat(md5(n::text), 8) FROM generate_series(1, 10000) n',
      'INSERT INTO t SELECT 30 * n + 1, repeat(md5(n::text), 8) FROM generate_series(1, 600) n',
      'DELETE FROM t WHERE id < 6000',
    ]) {
      await run(cluster, sql);
      await awaitPlacement(cluster);
      const [[all, rows]] = await run(
        cluster,
        "SELECT sum(bytes), sum(bytes) FILTER (WHERE role = 'primary') FROM skerry.fragments",
      );
      expect(all / rows).toBeGreaterThan(1.3);
      expect(all / rows).toBeLessThan(1.6);
    }
    const { disk } = cluster.node('n5').host;
    const tail = 'parity/n1+n2+n3+n4~2/0';
    expect(disk.list(tail).flatMap((name) => (name === 'reign' ? [] : disk.read(`${tail}/${name}`).length))).toEqual([
      0,
    ]);
  }));

/** Until the function that it gives is called, only what statements ask for is decoded. */
function holdRebuilds(cluster) {
  let isHeld = true;
  delaySweeps(async (goOn) => {
    while (isHeld && goOn()) await cluster.sleep(50);
  });
  return () => {
    isHeld = false;
  };
}

/** How many blocks the partial copies have. */
const decodedBlocks = (cluster) =>
  cluster.names
    .flatMap((name) => [...(cluster.node(name)?.stores.values() ?? [])])
    .filter(({ trees }) => trees.base.gaps)
    .reduce((sum, { trees }) => sum + trees.base.db.prepare('SELECT count(*) FROM skerry_blocks').pluck().get(), 0);

/** `t` has parity, in some 500 blocks. `plain` gets the same statements on a node that stays, and so has the answers. */
async function createTwins(cluster, parity) {
  const columns = '(id int PRIMARY KEY, mail text UNIQUE, v int, body text)';
  const name = cluster.names.at(-1);
  await run(cluster, `CREATE TABLE t ${columns} WITH (parity = '${parity}', layout = 'rows')`);
  await run(cluster, `CREATE TABLE plain ${columns} WITH (copies = 1, nodes = '${name}')`);
  const same = async (sql) => {
    const answer = (table) => run(cluster, sql.replaceAll('$', table), name).catch(({ code }) => code);
    const found = await answer('t');
    expect(found, sql).toEqual(await answer('plain'));
    return found;
  };
  await same(`INSERT INTO $ SELECT 2 * n, md5(n::text), 0, repeat('x', CASE n WHEN 700 THEN 20000 ELSE 800 END)
    FROM generate_series(1, 2000) n; ANALYZE`);
  await awaitPlacement(cluster);
  // Blocks split, go and move, and parity's index of them must follow.
  await same('DELETE FROM $ WHERE id BETWEEN 500 AND 700; UPDATE $ SET body = body || body WHERE id % 90 = 0');
  await awaitPlacement(cluster);
  return same;
}
const EVERYTHING = "SELECT count(*), md5(string_agg(concat(id, mail, v, body), ',' ORDER BY id)) FROM $";

test('a lost store is read and written at once, and decodes only what each statement needs', () =>
  withCluster({ nodes: 4 }, async (cluster) => {
    const same = await createTwins(cluster, '2+2');
    await same('UPDATE $ SET v = 1 WHERE id IN (10, 12, 14); DELETE FROM $ WHERE id IN (16, 18, 20)');
    const release = holdRebuilds(cluster);
    wipe(cluster, ['n1', 'n2']);
    for (const [sql, mostBlocks] of [
      ['SELECT * FROM $ WHERE id = 3000', 1],
      ['SELECT * FROM $ WHERE id IN (10, 16, 600, 3001, -5, 9000)', 10],
      ['SELECT md5(body) FROM $ WHERE id = 1400', 6],
      ["SELECT id FROM $ WHERE mail = md5('1234')", 4],
      ['SELECT id, v FROM $ WHERE id BETWEEN 2000 AND 2030 ORDER BY id', 8],
      ['SELECT id FROM $ WHERE id > 3960 ORDER BY id DESC', 10],
      ["INSERT INTO $ VALUES (2500, 'new')", 4],
      ["INSERT INTO $ VALUES (2501, md5('99'))", 4],
      ["INSERT INTO $ VALUES (2503, 'new') RETURNING id", 4],
      ['UPDATE $ SET v = v + 5 WHERE id = 3500 RETURNING v', 1],
      ['DELETE FROM $ WHERE id = 3600 RETURNING mail', 4],
      ['SELECT v FROM $ WHERE id = 3700 FOR UPDATE NOWAIT', 1],
    ]) {
      const before = decodedBlocks(cluster);
      await same(sql);
      expect(decodedBlocks(cluster) - before, sql).toBeLessThanOrEqual(mostBlocks);
    }
    expect(decodedBlocks(cluster)).toBeGreaterThan(12);
    await same(EVERYTHING);
    expect(decodedBlocks(cluster)).toBeGreaterThan(400);
    release();
    await restart(cluster, ['n1', 'n2']);
    await same(EVERYTHING);
    expect(await findings(cluster)).toEqual([]);
  }));

test('commits to a store that is being decoded outlive the node that decodes it', () =>
  withCluster({ nodes: 4 }, async (cluster) => {
    const same = await createTwins(cluster, '2+2');
    const release = holdRebuilds(cluster);
    wipe(cluster, ['n1']);
    await same('UPDATE $ SET v = 7 WHERE id < 40');
    expect(cluster.node('n3').copies.of('n1~n1+n2~2').isPartial).toBe(true);
    cluster.crash('n3', 'drop');
    await same('UPDATE $ SET v = v + 1 WHERE id < 60');
    // Work on all of a store waits for the rest of it.
    const checked = findings(cluster);
    await cluster.sleep(9000);
    release();
    expect(await checked).toEqual([]);
    await same(EVERYTHING);
  }));

test('a node that returns with its disk gives its blocks, though it has fallen behind', () =>
  withCluster({ nodes: 3 }, async (cluster) => {
    const same = await createTwins(cluster, '2+1');
    const release = holdRebuilds(cluster);
    cluster.crash('n1');
    await same('UPDATE $ SET v = 7 WHERE id < 40');
    wipe(cluster, ['n2']);
    await expect(run(cluster, EVERYTHING.replace('$', 't'))).rejects.toMatchObject({ code: '58000' });
    cluster.crash('n3');
    release();
    await Promise.all(['n1', 'n3'].map((name) => cluster.start(name)));
    await cluster.eventually(() => same(EVERYTHING), 20_000);
  }));

test('a fresh parity node, and a repair, make the index of blocks', () =>
  withCluster({ nodes: 3 }, async (cluster) => {
    await create(cluster, "parity = '2+1'");
    await awaitPlacement(cluster);
    wipe(cluster, ['n3']);
    await restart(cluster, ['n3']);
    expect(await findings(cluster)).toEqual([]);
    tamper(cluster, 'n3', 'parity/n1+n2~1/piece/parity.sqlite', 'DELETE FROM blocks WHERE slot = 2');
    expect(await findings(cluster)).toEqual(['0 n3 parity stripe 2 differs from the rows t']);
    await run(cluster, "CALL skerry.repair_table('t')");
    expect(await findings(cluster)).toEqual([]);
  }));

test.each(seeds)('no write is lost when faults strike during checkpoints and rebuilds (seed %i)', async (seed) => {
  const { result } = await parityUnderFaults(seed);
  expect(result.commits.length).toBeGreaterThan(0);
});

test('lost stores and parity are made again on spares, and go home when their nodes return', () =>
  withCluster({ nodes: 6 }, async (cluster) => {
    await create(cluster, "parity = '2+2'");
    await awaitPlacement(cluster);
    await survives(cluster, ['n1', 'n3']);
    await awaitPlacement(cluster);
    expect(await lines(cluster, PLACES)).toEqual(['primary n2,n5', 'parity n4,n6']);
    await survives(cluster, ['n2', 'n5']);
    await restart(cluster, ['n1', 'n2', 'n3', 'n5']);
    expect(await lines(cluster, PLACES)).toEqual(['primary n1,n2', 'parity n3,n4']);
    await cluster.sleep(32_000);
    const folders = (name) => ['stores', 'parity'].flatMap((folder) => cluster.node(name).host.disk.list(folder));
    expect([folders('n6'), folders('n4')]).toEqual([['system'], ['system', 'n1+n2~2']]);
  }));

test('one loss too many is an error, and never a short answer', () =>
  withCluster({ nodes: 3 }, async (cluster) => {
    await create(cluster, "parity = '2+1'");
    await awaitPlacement(cluster);
    const before = await run(cluster, CONTENTS);
    wipe(cluster, ['n1']);
    cluster.crash('n2');
    await expect(run(cluster, CONTENTS)).rejects.toMatchObject({ code: '58000' });
    await cluster.start('n1');
    await expect(run(cluster, CONTENTS)).rejects.toMatchObject({ code: '58000' });
    await cluster.start('n2');
    expect(await run(cluster, CONTENTS)).toEqual(before);
  }));

test.each(['n1', 'n3'])('a table outlives the failing disk of %s', (name) =>
  withCluster({ nodes: 4 }, async (cluster) => {
    await create(cluster, "parity = '2+2'");
    await awaitPlacement(cluster);
    cluster.disk(name).fault = 'EIO';
    await cluster.eventually(() => run(cluster, 'UPDATE t SET v = 1', 'n4'));
    wipe(cluster, ['n2']);
    expect(await cluster.eventually(() => run(cluster, 'SELECT sum(v) FROM t', 'n4'))).toEqual([['600']]);
  }),
);

test('a decision that only the log held outlives its decider and a participant', () =>
  withCluster({ nodes: 4 }, async (cluster) => {
    await create(cluster, "parity = '2+2'");
    await awaitPlacement(cluster);
    for (const name of ['n1', 'n2'])
      for (const [id, store] of cluster.node(name).stores)
        if (id.includes('~')) store.finish = () => new Promise(() => {});
    await run(cluster, 'UPDATE t SET v = 1');
    // Long enough for checkpoints, which must not trim the decision or the prepare away.
    await cluster.sleep(5000);
    wipe(cluster, ['n1', 'n2']);
    expect(await cluster.eventually(() => run(cluster, 'SELECT sum(v) FROM t'))).toEqual([['600']]);
  }));

test("parity follows splits, and 'k+auto' gains a node as the table grows", () =>
  withCluster({ nodes: 4 }, async (cluster) => {
    await create(cluster, "parity = '2+auto', split_rows = 200", 100);
    await awaitPlacement(cluster);
    expect(await lines(cluster, PLACES)).toEqual(['primary n1,n2', 'parity n3']);
    await run(cluster, "INSERT INTO t SELECT n, 0, 'm' || n FROM generate_series(101, 700) n");
    await awaitPlacement(cluster);
    expect(await lines(cluster, PLACES)).toEqual(['primary n1,n2', 'parity n3,n4']);
    await cluster.sleep(6000);
    expect(await findings(cluster)).toEqual([]);
    await survives(cluster, ['n1', 'n2']);
  }));

test('parity is set and reset on a table in use, and a node of its group is drained', () =>
  withCluster({ nodes: 4 }, async (cluster) => {
    await create(cluster, 'copies = 1');
    let [writing, updates] = [true, 0];
    const writer = (async () => {
      for (; writing; await cluster.sleep(100)) await run(cluster, `UPDATE t SET v = v + 1 WHERE id = ${++updates}`);
    })();
    await run(cluster, "ALTER TABLE t SET (parity = '2+1')");
    await run(cluster, 'ALTER TABLE t ADD COLUMN extra int DEFAULT 5');
    expect(await lines(cluster, PLACES)).toEqual(['primary n1,n2', 'parity n3']);
    await run(cluster, "CALL skerry.drain('n3')");
    expect(await lines(cluster, PLACES)).toEqual(['primary n1,n2', 'parity n4']);
    await expect(run(cluster, "CALL skerry.drain('n4')")).rejects.toMatchObject({ code: '22023' });
    await run(cluster, "CALL skerry.undrain('n3'); CALL skerry.drain('n2')");
    expect(await lines(cluster, PLACES)).toEqual(['primary n1,n4', 'parity n3']);
    writing = false;
    await writer;
    await survives(cluster, ['n2', 'n4']);
    await run(cluster, 'ALTER TABLE t RESET (parity)');
    expect((await lines(cluster, PLACES)).join()).not.toMatch('parity');
    expect(await run(cluster, 'SELECT sum(v), min(extra) FROM t')).toEqual([[String(updates), '5']]);
  }));

test('the option is checked', () =>
  withCluster({ nodes: 3 }, async (cluster) => {
    await run(cluster, 'CREATE TABLE plain (id int PRIMARY KEY)');
    const values = ['2', '0+1', '2+0', '17+1', '1+5', 'auto+1', '2+2', '3+auto'].map((value) => `parity = '${value}'`);
    const clashes = ['copies = 2', "nodes = 'n1,n2'", "distribution = 'replicated'", "colocate_with = 'plain'"];
    for (const options of [...values, ...clashes.map((other) => `parity = '2+1', ${other}`)]) {
      const creating = run(cluster, `CREATE TABLE u (id int PRIMARY KEY) WITH (${options})`);
      await expect(creating, options).rejects.toMatchObject({ code: '22023' });
    }
  }));

test('damage to rows, indexes and parity is found, located and repaired', () =>
  withCluster({ nodes: 4 }, async (cluster) => {
    await create(cluster, "parity = '2+2'");
    await awaitPlacement(cluster);
    const before = await run(cluster, CONTENTS);
    const [[store, tree]] = await run(cluster, "SELECT store, sqlite_table FROM skerry.fragments WHERE node = 'n2'");
    const { db } = cluster.node('n2').store(store).trees.base;
    const index = db.prepare('SELECT name FROM skerry_trees WHERE name <> ? ORDER BY 1').pluck().get(tree);
    const [first, second] = db.prepare(`SELECT key FROM ${tree} LIMIT 2`).pluck().all();
    const damage = (sql) => tamper(cluster, 'n2', `stores/${store}/base.sqlite`, sql);
    damage(`UPDATE ${tree} SET c3 = 'x' WHERE key = ${first}; DELETE FROM ${tree} WHERE key = ${second};
      DELETE FROM ${index} WHERE c0 = ${first}`);
    expect(await findings(cluster)).toEqual([
      `1 n2 rows id = ${first} differs from parity t`,
      `1 n2 rows id = ${second} is missing t`,
      '1 n2 t_mail_key  is missing t',
    ]);
    await run(cluster, "CALL skerry.repair_table('t')");
    expect([await findings(cluster), await run(cluster, CONTENTS)]).toEqual([[], before]);

    const piece = 'parity/n1+n2~2/piece/parity.sqlite';
    tamper(cluster, 'n4', piece, 'UPDATE stripes SET bytes = substr(bytes, 2) WHERE slot = 3');
    expect(await findings(cluster)).toEqual(['0 n4 parity stripe 3 differs from the rows t']);
    await run(cluster, "CALL skerry.repair_table('t')");
    expect(await findings(cluster)).toEqual([]);

    // A write beside damage that nobody has noticed must not pass that on to parity.
    damage(`UPDATE ${tree} SET c3 = 'x' WHERE key = ${first}`);
    await run(cluster, `UPDATE t SET v = 1 WHERE id = ${second}`);
    await awaitPlacement(cluster);
    expect([await findings(cluster), await run(cluster, CONTENTS)]).toEqual([[], before]);

    damage(`UPDATE ${tree} SET c3 = 'x' WHERE key = ${first}`);
    for (const name of ['n3', 'n4']) tamper(cluster, name, piece, "UPDATE stripes SET bytes = x'01'");
    await expect(run(cluster, "CALL skerry.repair_table('t')")).rejects.toMatchObject({ code: 'XX001' });
    for (const trusted of [", 'n2'", ", 'n2'", '']) await run(cluster, `CALL skerry.repair_table('t'${trusted})`);
    await cluster.sleep(3000);
    await awaitWhole(cluster);
    await run(cluster, "CALL skerry.repair_table('t')");
    expect(await findings(cluster)).toEqual([]);
    await survives(cluster, ['n1', 'n2']);
  }));
