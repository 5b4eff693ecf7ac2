// LH* and RP*: nodes route by images that splits leave stale.
import { expect, test, vi } from 'vitest';
import { hashKey } from '../catalog/schema/placement.ts';
import { integerKey } from '../catalog/types/key.ts';
import { Planner } from '../engine/optimizer/planner.ts';
import { simulate } from './support/simulation/cluster.ts';

const scenario = (options, play) =>
  simulate(options, async (cluster) => {
    const clients = [];
    for (const name of cluster.names) clients.push(await cluster.connect(name));
    return play(clients, cluster);
  });

/** Asked of n1, which hands out timestamps and so knows every split. Asking another node would adjust its image. */
async function imageAt(first, node) {
  const [row] = await first.rows(
    `SELECT max(fragments), sum(requests), sum(forwards), max(most_forwards) FROM skerry.images WHERE node = '${node}'`,
  );
  const [fragments, requests, forwards, most] = row.map(Number);
  return { fragments, requests, forwards, most };
}

const fill = (from, to) => `INSERT INTO t SELECT n, n FROM generate_series(${from}, ${to}) n`;
const settle = (client) => client.rows('CALL skerry.await_placement()');

/** The first id whose hash ends in the same four bits as `key`. */
function idLike(key) {
  let id = 1;
  while (hashKey(integerKey(id)) % 16 !== key) id++;
  return id;
}

test('the published example: in a file of 11 buckets, key 15 goes from 0 to 7, and key 9 from 0 to 1 to 9', () =>
  scenario({ seed: 1, nodes: 11 }, async ([first, second, third]) => {
    await first.rows(`CREATE TABLE t (id int PRIMARY KEY, v int) WITH (copies = 1, split_rows = 20)`);
    for (const client of [second, third]) await client.rows('SELECT 1');
    // The eleventh bucket is the last that a load of 40% allows.
    const ids = [...Array(2000).keys()].filter((id) => id > 0 && hashKey(integerKey(id)) % 16 === 7).slice(0, 83);
    await first.rows(`INSERT INTO t SELECT n, n FROM unnest(ARRAY[${[...ids, idLike(15), idLike(9)]}]) n`);
    await settle(first);
    expect(await imageAt(first, 'n1')).toMatchObject({ fragments: 11 });
    expect(await imageAt(first, 'n2')).toMatchObject({ fragments: 1 });

    expect(await second.value(`SELECT v FROM t WHERE id = ${idLike(15)}`)).toBe(`${idLike(15)}`);
    // The image (3, 1), which is bucket 0's.
    expect(await imageAt(first, 'n2')).toEqual({ fragments: 2 ** 3 + 1, requests: 1, forwards: 1, most: 1 });
    expect(await third.value(`SELECT v FROM t WHERE id = ${idLike(9)}`)).toBe(`${idLike(9)}`);
    // Bucket 1's image is taken in too, and is one split later.
    expect(await imageAt(first, 'n3')).toEqual({ fragments: 2 ** 3 + 2, requests: 1, forwards: 2, most: 2 });
  }));

// `npm run soak -- images` grows the large one from a single bucket too.
const FILES = [
  [1, 130],
  [Number(process.env.FROM ?? 950), 1000],
];

test.each(FILES)(
  'from %i to %i buckets, a lookup needs at most two forwards, and averages under 1.05 hops',
  (from, to) =>
    scenario({ seed: 2, nodes: 5 }, async ([first, ...others]) => {
      // A table splits until its load is down to 40%.
      const rows = Math.ceil(to * 0.8);
      await first.rows(
        `CREATE TABLE t (id int PRIMARY KEY, v int) WITH (copies = 1, split_rows = 2, fragments = ${from})`,
      );
      for (const client of others) await client.rows('SELECT 1');
      await first.rows(fill(1, rows));
      await settle(first);
      expect((await imageAt(first, 'n1')).fragments).toBeGreaterThanOrEqual(to);
      for (const [i, client] of others.entries()) {
        expect(await imageAt(first, `n${i + 2}`)).toMatchObject({ fragments: from });
        for (let id = i + 1; id <= rows; id += Math.ceil(rows / 200))
          expect(await client.value(`SELECT v FROM t WHERE id = ${id}`)).toBe(`${id}`);
        const { requests, forwards, most } = await imageAt(first, `n${i + 2}`);
        if (process.env.FROM) console.log({ from, to, requests, forwards, most });
        expect(most).toBeOneOf([1, 2]);
        expect((requests + forwards) / requests).toBeLessThan(1.05);
      }
    }),
);

const STATEMENTS = [
  { sql: 'SELECT v FROM t WHERE id = 77' },
  { sql: 'SELECT id FROM t WHERE id IN (3, 150, 299) ORDER BY id' },
  { sql: 'SELECT id FROM t ORDER BY id DESC' },
  { sql: 'SELECT id FROM t WHERE id BETWEEN 40 AND 209 ORDER BY id' },
  { sql: 'SELECT count(*), sum(v) FROM t' },
  { sql: 'SELECT id, count(*) FROM t GROUP BY id ORDER BY id LIMIT 7 OFFSET 130' },
  { sql: 'SELECT count(*), sum(t.v * u.v) FROM t JOIN u USING (id)' },
  { sql: 'SELECT count(*) FROM t JOIN u ON t.v = u.v + 1' },
  // Rows go from site to site, so all must agree on the sites.
  { sql: 'SET enable_local_join = off; SELECT count(*) FROM t JOIN u ON t.id = u.v', asksFirst: true },
  { sql: 'SELECT sum((SELECT v FROM t WHERE id = n)) FROM generate_series(1, 300, 11) n', asksFirst: true },
];

test.each(['hash', 'range'])('a split of %s fragments is not broadcast, and cached plans stay right', (kind) =>
  scenario({ seed: 3, nodes: 2 }, async ([first, second], cluster) => {
    const options = `distribution = '${kind}(id)', ${kind === 'hash' ? 'fragments = 2' : "bounds = '{100}'"}`;
    const optimize = vi.spyOn(Planner.prototype, 'optimize');
    for (const { sql, asksFirst } of STATEMENTS) {
      await first.rows(`DROP TABLE IF EXISTS t, u;
        CREATE TABLE t (id int PRIMARY KEY, v int) WITH (${options}, split_rows = 100000);
        CREATE TABLE u (id int PRIMARY KEY, v int) WITH (${options}, colocate_with = 't');
        ${fill(1, 300)}; INSERT INTO u SELECT * FROM t WHERE id % 3 = 0; ANALYZE`);
      await cluster.sleep(300);
      await first.rows('ALTER TABLE t SET (split_rows = 60)');
      const expected = await second.rows(sql);
      const { fragments } = await imageAt(first, 'n2');
      await settle(first);
      await cluster.sleep(300);
      expect((await imageAt(first, 'n1')).fragments).toBeGreaterThan(fragments);
      expect(await imageAt(first, 'n2')).toMatchObject({ fragments, forwards: 0 });
      optimize.mockClear();
      for (const client of [second, second]) expect(await client.rows(sql), sql).toEqual(expected);
      expect(optimize.mock.calls.length, sql).toBe(0);
      expect((await imageAt(first, 'n2')).most, sql).toBeOneOf(asksFirst ? [0] : [1, 2]);
    }
    optimize.mockRestore();
  }),
);

test.each(['hash', 'range'])('writes by a stale image of %s fragments keep keys, guards and sequences', (kind) =>
  scenario({ seed: 4 }, async ([first, second, third], cluster) => {
    const start = kind === 'hash' ? 'fragments = 2' : "bounds = '{5}'";
    await first.rows(`CREATE TABLE t (id int PRIMARY KEY, v int UNIQUE) WITH (distribution = '${kind}(id)', ${start}, split_rows = 20);
      CREATE TABLE child (n serial, id int REFERENCES t)`);
    let rows = 0;
    const grow = async () => {
      await first.rows(fill(rows + 1, rows + 60));
      rows += 60;
      await settle(first);
      await cluster.sleep(3000);
    };
    for (const client of [second, third]) await client.rows('SELECT 1');
    const steps = [
      () => expect(second.rows(`INSERT INTO t VALUES (-1, ${rows})`)).rejects.toMatchObject({ code: '23505' }),
      () => expect(second.rows(`INSERT INTO t VALUES (${rows}, -1)`)).rejects.toMatchObject({ code: '23505' }),
      async () => expect(await second.value(`INSERT INTO child (id) VALUES (${rows}) RETURNING n`)).toBe('1'),
      () =>
        second.rows(
          `INSERT INTO t SELECT n, n FROM generate_series(1, ${rows}) n ON CONFLICT (id) DO UPDATE SET v = -t.v`,
        ),
      () => second.rows(`UPDATE t SET v = abs(v) WHERE id = ANY (ARRAY(SELECT generate_series(1, ${rows})))`),
      () => third.rows(`BEGIN ISOLATION LEVEL SERIALIZABLE; UPDATE t SET v = v WHERE id = ${rows}; COMMIT`),
    ];
    for (const step of steps) {
      await grow();
      await step();
    }
    const { forwards, most } = await imageAt(first, 'n2');
    expect(forwards).toBeGreaterThan(3);
    expect(most).toBeLessThanOrEqual(2);
    expect(await third.rows('SELECT count(*), count(*) FILTER (WHERE id = v) FROM t')).toEqual([
      [`${rows}`, `${rows}`],
    ]);
    expect(await first.rows("SELECT * FROM skerry.check_table('t')")).toEqual([]);
  }),
);

test('nodes that hear of no split drop the old trees and keep the new, and an old snapshot reads the old', () =>
  scenario({ seed: 5 }, async ([first, second, third], cluster) => {
    await first.rows(`CREATE TABLE t (id int PRIMARY KEY, v int) WITH (split_rows = 50); ${fill(1, 40)}`);
    await second.rows('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    await first.rows(fill(41, 300));
    await settle(first);
    const lookUp = 'SELECT v FROM t WHERE id = 7';
    expect(await (await cluster.connect('n2')).value(lookUp)).toBe('7');
    expect(await second.value(lookUp)).toBe('7');
    expect(await second.value('SELECT count(*) FROM t')).toBe('40');
    await second.rows('COMMIT');
    await cluster.sleep(6000);
    const { fragments } = await imageAt(first, 'n1');
    expect((await imageAt(first, 'n3')).fragments).toBe(1);
    const trees = ['n1', 'n2', 'n3'].flatMap((name) =>
      [...cluster.node(name).stores].flatMap(([id, store]) => (id === 'system' ? [] : [...store.trees.names()])),
    );
    expect(trees.filter((name) => /_\d+$/.test(name))).toHaveLength(fragments);
    cluster.crash('n1');
    expect(await third.value('SELECT count(*) FROM t')).toBe('300');
  }));

const { SEED, SEEDS = 1 } = process.env;
const seeds = SEED ? [Number(SEED)] : Array.from({ length: 2 * Number(SEEDS) }, (_, i) => i + 1);

test.each(seeds)('clients that change nodes see their own writes through splits, moves and DDL (seed %i)', (seed) =>
  scenario({ seed, network: { delayMs: [0.05, 4] } }, async ([first], cluster) => {
    const { random } = cluster;
    const order = seed % 4 === 3 ? ", cluster_by = 'id;v'" : '';
    await first.rows(`CREATE TABLE t (id int PRIMARY KEY, tag int UNIQUE, v int)
      WITH (distribution = '${seed % 2 ? 'hash' : 'range'}(id)', split_rows = 8${order})`);

    /** Each worker has the ids that leave its number, so it knows what they hold. */
    async function work(worker) {
      const clients = [];
      for (const name of cluster.names) clients.push(await cluster.connect(name));
      const model = new Map();
      for (let step = 0; step < 150; step++) {
        await cluster.sleep(random.between(0, 40));
        const client = random.pick(clients);
        const id = 3 * Math.floor(random.between(0, 70)) + worker;
        const kind = random.pick(['write', 'write', 'write', 'delete', 'lookup', 'lookup', 'scan', 'clash']);
        if (kind === 'write') {
          await client.rows(
            model.has(id) ? `UPDATE t SET v = v + 1 WHERE id = ${id}` : `INSERT INTO t VALUES (${id}, ${-id}, 0)`,
          );
          model.set(id, (model.get(id) ?? -1) + 1);
        } else if (kind === 'delete' && step % 3 === 0) {
          await client.rows(`DELETE FROM t WHERE id = ${id}`);
          model.delete(id);
        } else if (kind === 'scan') {
          const expected = [...model].sort(([a], [b]) => a - b).map((row) => row.map(String));
          expect(await client.rows(`SELECT id, v FROM t WHERE id % 3 = ${worker} ORDER BY id`)).toEqual(expected);
        } else if (kind === 'clash' && model.has(id)) {
          await expect(client.rows(`INSERT INTO t VALUES (${id + 3000}, ${-id}, 0)`)).rejects.toMatchObject({
            code: '23505',
          });
        } else expect(await client.value(`SELECT v FROM t WHERE id = ${id}`)).toBe(model.get(id)?.toString());
      }
    }

    const meddle = async () => {
      for (const sql of ['CREATE INDEX i ON t (v)', "CALL skerry.move_fragment('t', 0, 'n3')", 'DROP INDEX i']) {
        await cluster.sleep(1100);
        await cluster.eventually((client) => client.rows(sql));
      }
    };
    await Promise.all([...[0, 1, 2].map(work), meddle()]);
    expect((await imageAt(first, 'n1')).fragments).toBeGreaterThan(8);
    for (const node of ['n2', 'n3']) expect((await imageAt(first, node)).most).toBeLessThanOrEqual(2);
    expect(await first.rows("SELECT * FROM skerry.check_table('t')")).toEqual([]);
  }),
);
