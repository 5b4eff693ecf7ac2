// How many calls between nodes a statement costs, and that doing with fewer weakens nothing.
import { expect, test } from 'vitest';
import { simulate } from './support/simulation/cluster.ts';

/** Fragment i is on node i + 1, and n1 hands out timestamps. */
const table = (name, columns, options = '') =>
  `CREATE TABLE ${name} (id int PRIMARY KEY, ${columns})
     WITH (distribution = 'range(id)', bounds = '{100,200}', copies = 1${options});`;

const scenario = (seed, play) =>
  simulate({ seed }, async (cluster) => {
    const clients = [];
    for (const name of cluster.names) clients.push(await cluster.connect(name));
    await clients[0].rows(`${table('t', 'v int NOT NULL CHECK (v >= 0), note text')}
      INSERT INTO t SELECT n, 0 FROM generate_series(1, 290) n`);
    await cluster.sleep(300);
    return play(clients, cluster);
  });

const BACKGROUND = /^(node\.heartbeat|statistics\.|copy\.)/;

/** The calls that all nodes make for `work`, as `from>to name`. */
async function callsFor(cluster, work) {
  await cluster.sleep(20);
  const calls = [];
  for (const name of cluster.names) {
    const { peers } = cluster.node(name);
    peers.call = (target, procedure, args) => {
      const called = procedure === 'store.call' ? args[1] : procedure;
      if (!BACKGROUND.test(called)) calls.push(`${name}>${target} ${called}`);
      return Object.getPrototypeOf(peers).call.call(peers, target, procedure, args);
    };
  }
  await work();
  await cluster.sleep(20);
  for (const name of cluster.names) delete cluster.node(name).peers.call;
  return calls;
}

const TIMESTAMP = 'n3>n1 authority.timestamp';

test('a statement on one fragment costs one hop, and a commit one more for its timestamp', () =>
  scenario(1, async ([, client], cluster) => {
    const whole = ['n2>n3 store.writeAndCommit', TIMESTAMP];
    for (const [sql, expected] of [
      ['SELECT 1', []],
      ['SELECT v FROM t WHERE id = 150', []],
      ['SELECT v FROM t WHERE id = 250', ['n2>n3 cursor.open']],
      ['SELECT count(*) FROM t WHERE id = 250 AND v = 0', ['n2>n3 cursor.open']],
      ['UPDATE t SET v = v + 1 WHERE id = 250', whole],
      ['UPDATE t SET v = v + 1 WHERE id = 999', ['n2>n3 store.writeAndCommit']],
      ['INSERT INTO t VALUES (300, 0)', whole],
      ['DELETE FROM t WHERE id = 300', whole],
      ['UPDATE t SET v = 7 WHERE id = 250 RETURNING v', ['n2>n3 store.write', 'n2>n3 store.commit', TIMESTAMP]],
      ['SELECT v FROM t WHERE id IN (150, 250)', ['n2>n1 authority.now', 'n2>n3 cursor.open']],
    ])
      expect(await callsFor(cluster, () => client.rows(sql)), sql).toEqual(expected);
    expect(await client.rows('SELECT count(*), sum(v) FROM t')).toEqual([['290', '7']]);
  }));

test('TPC-B costs one call for each statement on another node, and two for each store that prepares', () =>
  scenario(2, async ([first, client], cluster) => {
    await first.rows(`${table('teller', 'v int')} ${table('branch', 'v int')} ${table('history', 'at timestamp')}
      INSERT INTO teller VALUES (1, 0); INSERT INTO branch VALUES (150, 0)`);
    await cluster.sleep(300);
    const calls = await callsFor(cluster, async () => {
      for (const sql of [
        'BEGIN',
        'UPDATE t SET v = v + 5 WHERE id = 250',
        'SELECT v FROM t WHERE id = 250',
        'UPDATE teller SET v = v + 5 WHERE id = 1',
        'UPDATE branch SET v = v + 5 WHERE id = 150',
        'INSERT INTO history VALUES (250, CURRENT_TIMESTAMP)',
        'END',
      ])
        await client.rows(sql);
    });
    expect(calls).toEqual([
      ...['n2>n3 store.write', 'n2>n3 cursor.open', 'n2>n1 store.write', 'n2>n3 store.write'],
      ...['n2>n3 store.prepare', 'n2>n1 store.prepare', 'n2>n1 authority.timestamp'],
      ...['n2>n3 store.finish', 'n2>n1 store.finish'],
    ]);
  }));

test('a write that goes with its commit is refused as any other is, and leaves nothing behind', () =>
  scenario(3, async ([first, client]) => {
    for (const [sql, code] of [
      ['UPDATE t SET v = v - 1 WHERE id = 250', '23514'],
      ['UPDATE t SET v = NULL WHERE id = 250', '23502'],
      ['UPDATE t SET v = 1 / v WHERE id = 250', '22012'],
      ['INSERT INTO t VALUES (250, 1)', '23505'],
      ['UPDATE t SET v = 1 WHERE id = 250; SELECT 1 / 0', '22012'],
      ['UPDATE t SET v = 1 WHERE id = 250 RETURNING 1 / (v - 1)', '22012'],
    ])
      await expect(client.rows(sql), sql).rejects.toMatchObject({ code });
    expect(await first.value('SELECT v FROM t WHERE id = 250 FOR UPDATE NOWAIT')).toBe('0');
  }));

test('updates by key wait for each other, check the row again, and keep indexes and foreign keys right', () =>
  scenario(4, async ([first, second, third], cluster) => {
    await first.rows(`CREATE INDEX ON t (note); ${table('child', 'parent int REFERENCES t ON DELETE CASCADE')}
      INSERT INTO child VALUES (250, 251)`);
    await first.rows('BEGIN; UPDATE t SET v = 10 WHERE id = 250');
    const waiting = [
      second.rows('UPDATE t SET v = v + 1 WHERE id = 250'),
      third.rows('UPDATE t SET v = 99 WHERE id = 250 AND v = 0'),
    ];
    await cluster.sleep(200);
    await first.rows('COMMIT');
    await Promise.all(waiting);
    await first.rows('BEGIN; DELETE FROM t WHERE id = 260; INSERT INTO t VALUES (260, 5)');
    const late = second.rows('UPDATE t SET v = v + 1 WHERE id = 260 RETURNING v');
    await cluster.sleep(200);
    await first.rows('COMMIT');
    expect(await late).toEqual([]);
    await second.rows("UPDATE t SET note = 'x' WHERE id = 250");
    expect(await third.rows("SET enable_seqscan = off; SELECT id, v FROM t WHERE note = 'x'")).toEqual([['250', '11']]);
    await expect(second.rows('UPDATE child SET parent = 999 WHERE id = 250')).rejects.toMatchObject({ code: '23503' });
    await second.rows('DELETE FROM t WHERE id = 251');
    expect(await second.value('SELECT count(*) FROM child')).toBe('0');
    expect(await first.rows("SELECT * FROM skerry.check_table('t')")).toEqual([]);
  }));

test('a read without a snapshot sees each acknowledged commit, though its store has only prepared it', () =>
  scenario(5, async ([first, second], cluster) => {
    await first.rows(`CREATE TABLE far (id int, v int) WITH (nodes = 'n3'); INSERT INTO far VALUES (1, 0)`);
    cluster.network.faults.delayMs = [0.05, 20];
    for (let n = 1; n <= 40; n++) {
      await first.rows(`UPDATE t SET v = ${n} WHERE id IN (1, 250); UPDATE far SET v = ${n}`);
      expect(await second.value(n % 2 ? 'SELECT v FROM t WHERE id = 250' : 'SELECT max(v) FROM far')).toBe(`${n}`);
    }
  }));

test('a node that takes no snapshot still sees each acknowledged change of definition, even if it is cut off', () =>
  scenario(6, async ([first, second], cluster) => {
    const view = (n) => `CREATE OR REPLACE VIEW w AS SELECT ${n} AS n FROM t WHERE id = 150`;
    cluster.network.faults.delayMs = [0.05, 20];
    for (let n = 1; n <= 20; n++) {
      await first.rows(view(n));
      expect(await second.value('SELECT n FROM w')).toBe(`${n}`);
    }
    cluster.network.cut('n1', 'n2');
    await first.rows(view(21));
    const reading = second.value('SELECT n FROM w');
    await cluster.sleep(100);
    cluster.heal();
    expect(await reading).toBe('21');
  }));

test('when the answer to a write with its commit is lost, the write is made exactly once', () =>
  scenario(7, async ([first, client], cluster) => {
    await first.rows('ALTER TABLE t SET (copies = 2)');
    let [acknowledged, unknown] = [0, 0];
    cluster.network.faults.resetRate = 0.03;
    for (let n = 0; n < 150; n++) {
      try {
        await client.rows('UPDATE t SET v = v + 1 WHERE id = 250');
        acknowledged++;
      } catch (error) {
        expect(error.code).toBeOneOf(['40001', '58000', '08007']);
        if (error.code === '08007') unknown++;
      }
    }
    cluster.network.faults.resetRate = 0;
    expect(acknowledged).toBeGreaterThan(100);
    const made = Number(await cluster.eventually((other) => other.value('SELECT v FROM t WHERE id = 250')));
    expect(made).toBeGreaterThanOrEqual(acknowledged);
    expect(made).toBeLessThanOrEqual(acknowledged + unknown);
    expect(unknown).toBeLessThan(5);
  }));

test.each([
  ['SELECT sum((SELECT v + id FROM t WHERE id = n)) FROM generate_series(1, 300) n', '42195'],
  [
    'SELECT count(*) FROM generate_series(1, 300) n WHERE n - 1 = (SELECT max(id) FROM t WHERE id < n AND id > n - 9)',
    '290',
  ],
  [
    `SELECT sum(n * id) FROM generate_series(1, 300) n,
       LATERAL (SELECT id FROM t WHERE id BETWEEN n AND n + 120 ORDER BY id DESC LIMIT 1 OFFSET 1) second`,
    `${Array.from({ length: 289 }, (_, i) => (i + 1) * (Math.min(290, i + 121) - 1)).reduce((a, b) => a + b)}`,
  ],
])('what is asked for each row is fetched for many at once: %s', (sql, answer) =>
  scenario(20, async ([client], cluster) => {
    const calls = await callsFor(cluster, async () => expect(String(await client.rows(sql))).toBe(answer));
    expect(calls.length).toBeLessThan(30);
  }),
);

test('fetching ahead raises no error for a row that does not ask', () =>
  scenario(21, async ([client]) => {
    const sum = (guard) =>
      client.rows(`SELECT sum(CASE WHEN ${guard} THEN (SELECT 100 / (id - 150) FROM t WHERE id = n) END)
        FROM generate_series(101, 199) n`);
    expect(String(await sum('n <> 150'))).toBe('0');
    await expect(sum('n <> 151')).rejects.toMatchObject({ code: '22012' });
  }));

test('so is what an UPDATE asks, and it sees none of its own changes', () =>
  scenario(22, async ([client], cluster) => {
    const sql = 'UPDATE t a SET v = 1 + (SELECT sum(v) FROM t WHERE id IN (a.id - 1, 291 - a.id))';
    expect((await callsFor(cluster, () => client.rows(sql))).length).toBeLessThan(60);
    expect(await client.rows('SELECT min(v), max(v) FROM t')).toEqual([['1', '1']]);
  }));
