import { expect, test } from 'vitest';
import { badDesigns, followAdvice, runWorkload, totalOf } from './support/bad-designs.mjs';
import { simulate } from './support/simulation/cluster.ts';

const onCluster = (scenario, nodes = 3) =>
  simulate({ seed: 1, nodes, leaseMs: 1000 }, async (cluster) => scenario(await cluster.connect('n1'), cluster));

const adviceOf = async (client) => {
  if (process.env.SHOW) console.log(await client.rows('SELECT * FROM skerry.advice'));
  return client.rows('SELECT kind, statement FROM skerry.advice ORDER BY step');
};
const repeat = (client, calls, statement) => runWorkload(client, { statement }, calls);

/** The workload must get exactly this advice, give the same answers once it is followed, and then get none. */
async function expectAdvice(client, workload, expected) {
  const answers = await workload();
  expect(await adviceOf(client)).toEqual(expected);
  expect(await client.value("SELECT bool_and(gain_ms > 0 AND reason LIKE '%.') FROM skerry.advice")).toBe('t');
  await followAdvice(client);
  expect(await workload()).toEqual(answers);
  expect(await adviceOf(client)).toEqual([]);
}

test.each(Object.entries(badDesigns(4000)))('following the advice on %s saves four fifths', (_, design) =>
  onCluster(async (client) => {
    await client.rows(design.schema);
    const measured = async () => {
      const before = await totalOf(client, design.cost);
      const answers = await runWorkload(client, design, 20);
      return { answers, cost: (await totalOf(client, design.cost)) - before };
    };
    const bad = await measured();
    await adviceOf(client);
    expect(await followAdvice(client)).toHaveLength(1);
    const good = await measured();
    expect(good.cost * 5).toBeLessThan(bad.cost);
    expect(good.answers.map((rows) => rows.map(([first]) => first).sort())).toEqual(
      bad.answers.map((rows) => rows.map(([first]) => first).sort()),
    );
    expect(await adviceOf(client)).toEqual([]);
  }),
);

const EVENTS = (options = '', rows = 3000) => `
  CREATE TABLE event (id int PRIMARY KEY, account int, day int, email text) ${options && `WITH (${options})`};
  INSERT INTO event SELECT n, n % 500, n * 7 % ${rows}, 'U' || n || '@x' FROM generate_series(1, ${rows}) n`;

test('indexes are advised for sorts, expressions, routines and foreign keys, under any names', () =>
  onCluster(async (client) => {
    await client.rows(`${EVENTS("layout = 'rows'")};
      CREATE SCHEMA "My ""own"; SET search_path = "My ""own", public;
      CREATE TABLE "Order" (id int PRIMARY KEY, "select" int REFERENCES event ON DELETE CASCADE) WITH (layout = 'rows');
      INSERT INTO "Order" SELECT n, n FROM generate_series(1, 2000) n;
      CREATE FUNCTION events_of(wanted int) RETURNS bigint LANGUAGE plpgsql AS $$
        BEGIN RETURN (SELECT count(*) FROM event WHERE account = wanted); END $$`);
    const workload = async () => [
      await repeat(client, 12, () => 'SELECT id FROM event ORDER BY day DESC LIMIT 3'),
      await repeat(client, 10, (i) => `SELECT id FROM event WHERE lower(email) = 'u${i}@x'`),
      await repeat(client, 8, (i) => `SELECT events_of(${i})`),
      await repeat(client, 6, (i) => `BEGIN; DELETE FROM event WHERE id = ${i + 1}; ROLLBACK`),
    ];
    await expectAdvice(client, workload, [
      ['add index', 'CREATE INDEX ON public.event (day)'],
      ['add index', 'CREATE INDEX ON public.event ((lower(email)))'],
      ['add index', 'CREATE INDEX ON public.event (account)'],
      ['add index', 'CREATE INDEX ON "My ""own"."Order" ("select")'],
    ]);
  }, 1));

test('selective searches inside values get inverted indexes, whose use is then counted', () =>
  onCluster(async (client) => {
    await client.rows(`CREATE TABLE note (id int PRIMARY KEY, title text, body text, tags jsonb) WITH (layout = 'rows');
      INSERT INTO note SELECT n, 'always ' || n, md5(n::text), jsonb_build_object('n', n) FROM generate_series(1, 1500) n`);
    const workload = async () => [
      await repeat(client, 9, (i) => `SELECT id FROM note WHERE body LIKE '%abc${i}%'`),
      await repeat(client, 6, (i) => `SELECT id FROM note WHERE tags @> '{"n": ${i}}'`),
      await repeat(client, 6, () => "SELECT count(*) FROM note WHERE title LIKE '%always%'"),
    ];
    await expectAdvice(client, workload, [
      [
        'add index',
        'CREATE EXTENSION IF NOT EXISTS pg_trgm; CREATE INDEX ON public.note USING gin (body gin_trgm_ops)',
      ],
      ['add index', 'CREATE INDEX ON public.note USING gin (tags)'],
    ]);
    expect(await client.rows("SELECT scans FROM skerry.index_statistics WHERE index_name ~ 'idx'")).toEqual([
      ['9'],
      ['6'],
    ]);
  }, 1));

test('an index is not advised where it would cost writers more than it saves, or for a few calls', () =>
  onCluster(async (client) => {
    await client.rows(EVENTS());
    await repeat(client, 4, (i) => `SELECT id FROM event WHERE day = ${i}`);
    await repeat(client, 6, (i) => `SELECT id FROM event WHERE account = ${i}`);
    await repeat(client, 2, () => 'UPDATE event SET account = account');
    expect(await adviceOf(client)).toEqual([]);
  }, 1));

test('an unread index and a repeated one are to be dropped, but not one that is read or enforces a key', () =>
  onCluster(async (client) => {
    await client.rows(`${EVENTS()}; CREATE INDEX unread ON event (day); CREATE INDEX wanted ON event (account);
      CREATE INDEX again ON event (account); CREATE UNIQUE INDEX ON event (email)`);
    const workload = async () => [
      await repeat(client, 5, (i) => `SELECT count(*) FROM event WHERE account = ${i}`),
      await repeat(client, 5, () => 'BEGIN; INSERT INTO event SELECT -n FROM generate_series(1, 50) n; ROLLBACK'),
    ];
    await expectAdvice(client, workload, [
      ['drop index', 'DROP INDEX public.unread'],
      ['drop index', 'DROP INDEX public.again'],
    ]);
  }, 1));

test('long ranges get clustering rather than an index', () =>
  onCluster(async (client) => {
    await client.rows(EVENTS("layout = 'rows'", 6000));
    const ranges = () => repeat(client, 6, (i) => `SELECT max(email) FROM event WHERE day BETWEEN ${i} AND ${i + 400}`);
    await expectAdvice(client, ranges, [['clustering', "ALTER TABLE public.event SET (cluster_by = 'day')"]]);
  }, 1));

test('a table that is searched by another column gets that as its key, unless it has few values', () =>
  onCluster(async (client, cluster) => {
    await client.rows(`${EVENTS("distribution = 'range(id)', bounds = '{1000,2000}'")};
      ALTER TABLE event ADD kind int DEFAULT 1; CREATE INDEX ON event (account)`);
    const clients = [client, await cluster.connect('n2'), await cluster.connect('n3')];
    const workload = async () => {
      const answers = [];
      for (const each of clients)
        answers.push(await repeat(each, 8, (i) => `SELECT sum(day) FROM event WHERE kind = 1 AND account = ${i}`));
      await repeat(client, 12, (i) => `UPDATE event SET day = day WHERE account = ${i}`);
      return answers;
    };
    await expectAdvice(client, workload, [
      ['distribution', "ALTER TABLE public.event RESET (bounds), SET (distribution = 'hash(account)', fragments = 3)"],
    ]);
  }));

test('a small table that every node reads is to be replicated', () =>
  onCluster(async (client, cluster) => {
    await client.rows('CREATE TABLE rate (id int PRIMARY KEY, value int); INSERT INTO rate VALUES (1, 10), (2, 20)');
    const clients = [client, await cluster.connect('n2'), await cluster.connect('n3')];
    const workload = () =>
      Promise.all(clients.map((each) => repeat(each, 10, () => 'SELECT * FROM rate WHERE id = 1')));
    await expectAdvice(client, workload, [
      ['replication', "ALTER TABLE public.rate SET (distribution = 'replicated')"],
    ]);
  }));

const REGIONS = `CREATE TABLE stock (region text, item int, count int, PRIMARY KEY (region, item))
    WITH (distribution = 'list(region)', bounds = '{east,west}');
  INSERT INTO stock SELECT region, n, 0 FROM unnest('{east,west}'::text[]) region, generate_series(1, 50) n`;

/** East's fragment starts on n1 and west's on n2. */
async function sellInRegions(cluster) {
  for (const [name, region] of Object.entries({ n3: 'east', n1: 'west' })) {
    const sale = (i) => `UPDATE stock SET count = count + 1 WHERE region = '${region}' AND item = ${i + 1}`;
    await repeat(await cluster.connect(name), 15, sale);
  }
}

test('each fragment is to move to the node that uses it', () =>
  onCluster(async (client, cluster) => {
    await client.rows(REGIONS);
    await expectAdvice(client, () => sellInRegions(cluster), [
      ['move', "CALL skerry.move_fragment('public.stock', 0, 'n3')"],
      ['move', "CALL skerry.move_fragment('public.stock', 1, 'n1')"],
    ]);
  }));

test('tables that are joined move together, and the option nodes gives way only by hand', () =>
  onCluster(async (client) => {
    await client.rows(`CREATE TABLE a (id int PRIMARY KEY) WITH (nodes = 'n3'); INSERT INTO a VALUES (1);
      CREATE TABLE b (id int PRIMARY KEY) WITH (nodes = 'n3'); INSERT INTO b VALUES (1)`);
    const workload = () => repeat(client, 12, () => 'SELECT * FROM a JOIN b USING (id)');
    await workload();
    expect(await client.value('SELECT is_automatic FROM skerry.advice')).toBe('f');
    await expectAdvice(client, workload, [
      ['move', "ALTER TABLE public.a SET (nodes = 'n1'); ALTER TABLE public.b SET (nodes = 'n1')"],
    ]);
  }));

test('an overloaded node is to give up fragments, and share a table that is in one piece', () =>
  onCluster(async (client) => {
    await client.rows(`${EVENTS("fragments = 3, layout = 'rows'", 15_000)};
      CALL skerry.move_fragment('event', 1, 'n1')`);
    const scans = () => repeat(client, 45, (i) => `SELECT max(day + ${i}) FROM event`);
    await expectAdvice(client, scans, [['overload', "CALL skerry.move_fragment('public.event', 0, 'n2')"]]);
    await client.rows('ALTER TABLE event SET (fragments = 1)');
    expect(await adviceOf(client)).toEqual([['overload', 'ALTER TABLE public.event SET (fragments = 3)']]);
  }));

test('an aggregate that is repeated gets a materialized view, unless it depends on the time', () =>
  onCluster(async (client) => {
    await client.rows(EVENTS("layout = 'rows'", 15_000));
    const report = 'SELECT account % 3, sum(day), sum(id) FROM event GROUP BY 1 ORDER BY 1';
    const [answer] = await repeat(client, 5, () => `${report};`);
    await repeat(client, 5, () => 'SELECT now(), sum(day) FROM event');
    const [[kind, statement], ...others] = await adviceOf(client);
    expect([kind, others]).toEqual(['materialized view', []]);
    await client.rows(statement);
    expect(await client.rows(`SELECT * FROM ${statement.split(' ')[3]} ORDER BY 1`)).toEqual(answer);
    expect(await adviceOf(client)).toEqual([]);
  }, 1));

test('a table with one copy is to get another once a node has failed', () =>
  onCluster(async (client, cluster) => {
    await client.rows(`CREATE TABLE lone (id int PRIMARY KEY) WITH (copies = 1); CREATE TABLE safe (id int)`);
    await cluster.sleep(1500);
    expect(await adviceOf(client)).toEqual([]);
    cluster.crash('n3');
    await cluster.sleep(5000);
    await cluster.start('n3');
    await cluster.sleep(2000);
    expect(await client.rows('SELECT node FROM skerry.node_statistics WHERE failures = 1')).toEqual([['n3']]);
    expect(await adviceOf(client)).toEqual([['copies', 'ALTER TABLE public.lone SET (copies = 2)']]);
    await followAdvice(client);
    expect(await adviceOf(client)).toEqual([]);
  }));

test('auto_tune adds indexes and moves fragments, logs that, and does nothing else', () =>
  onCluster(async (client, cluster) => {
    await client.rows(`${REGIONS}; ${EVENTS("layout = 'rows'")}; CREATE INDEX unread ON event (day)`);
    await sellInRegions(cluster);
    await repeat(client, 10, (i) => `SELECT id FROM event WHERE account = ${i}`);
    await repeat(client, 5, (i) => `INSERT INTO event SELECT -n - 50 * ${i} FROM generate_series(1, 50) n`);
    const log = () => client.rows('SELECT statement, error FROM skerry.tuning_log');
    await cluster.sleep(4000);
    expect(await log()).toEqual([]);

    // A writer that stays open is in the index's way, and the tuner gives up rather than hold up others.
    await client.rows('BEGIN; UPDATE event SET day = day WHERE id = 1');
    await (await cluster.connect('n2')).rows('SET skerry.auto_tune = on');
    await cluster.sleep(14_000);
    await client.rows('COMMIT; ALTER DATABASE postgres SET skerry.auto_tune = on');
    await cluster.sleep(65_000);
    expect(await log()).toEqual([
      ['CREATE INDEX ON public.event (account)', expect.stringContaining('lock timeout')],
      ["CALL skerry.move_fragment('public.stock', 0, 'n3')", null],
      ["CALL skerry.move_fragment('public.stock', 1, 'n1')", null],
      ['CREATE INDEX ON public.event (account)', null],
    ]);
    expect(await adviceOf(client)).toEqual([['drop index', 'DROP INDEX public.unread']]);
  }));
