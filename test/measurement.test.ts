import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { shapeText } from '../engine/measurement/shape-text.ts';
import { startServer } from './support/servers.mjs';
import { simulate } from './support/simulation/cluster.ts';

describe('the shape of a statement', () => {
  test.each([
    ["SELECT a1, 'x''y', -1.5e-3, .5 FROM \"t'1\" WHERE b = $2;", 'SELECT a1, $1, $2, $3 FROM "t\'1" WHERE b = $4'],
    ['SELECT 1 /* a /* b */ c */ -- d\n + 2', 'SELECT $1 + $2'],
    ['SELECT x IS NOT TRUE, y = false, a$1, $a$ $A$ z $a$', 'SELECT x IS NOT TRUE, y = $1, a$1, $2'],
    ["SELECT E'a\\'b'\n'c\\'d', U&'e', x'1f', date '2026-01-01'", 'SELECT $1, $2, $3, date $4'],
    ['SELECT * FROM t WHERE a IN (1, 2, -3) OR a IN (4)', 'SELECT * FROM t WHERE a IN ($1, ...) OR a IN ($2, ...)'],
    ["INSERT INTO t VALUES (1, f('a')), (2, NULL) RETURNING a", 'INSERT INTO t VALUES ($1, f($2)), ... RETURNING a'],
    [`INSERT INTO t VALUES ${Array(999).fill("(12, 'abc')")}`, 'INSERT INTO t VALUES ($1, $2), ...'],
    [`SELECT '${'secret'.repeat(9999)}'`, 'SELECT $1 ...'],
  ])('case %#', (sql, shape) => expect(shapeText(sql)).toBe(shape));

  test('holds no part of any string or comment', () => {
    const inside = fc
      .array(fc.constantFrom(...`' " \\ $ $$ -- /* */ \n é z z`.split(' ')))
      .map((parts) => parts.join(''));
    const forms = [
      (text) => `'${text.replaceAll("'", "''")}'`,
      (text) => `E'${text.replace(/['\\]/g, '\\$&')}'`,
      (text) => `$q$${text}$q$`,
      (text) => `1 --${text.replaceAll('\n', '')}\n`,
      (text) => `1 /*/* ${text.replaceAll('*', '')} */ z */`,
    ];
    const literal = fc.tuple(inside, fc.constantFrom(...forms)).map(([text, form]) => form(text));
    fc.assert(
      fc.property(fc.array(literal, { minLength: 1 }), (all) => {
        expect(shapeText(`SELECT ${all.join(' + ')}`)).toBe(`SELECT ${all.map((_, i) => `$${i + 1}`).join(' + ')}`);
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});

const TABLE = (options) => `CREATE TABLE t (id int PRIMARY KEY, a int, b text) WITH (${options}); CREATE INDEX ON t (b);
  INSERT INTO t SELECT n, n % 10, 'v' || n FROM generate_series(1, 1500) n`;

test('every node gives the figures of all, with where the requests came from, and keeps them through a crash', () =>
  simulate({ seed: 1, leaseMs: 1000 }, async (cluster) => {
    const [n1, n2] = [await cluster.connect('n1'), await cluster.connect('n2')];
    await n1.rows(TABLE("nodes = 'n3'"));
    await n1.rows('CALL skerry.reset_statistics()');
    await cluster.sleep(1000);
    for (const [i, client] of [n1, n1, n2].entries()) {
      await client.rows(`SELECT id FROM t WHERE a = ${i} ORDER BY b || 'x', id DESC`);
      await client.rows(`SELECT a FROM t WHERE b = 'v${i + 1}'`);
    }
    await n2.rows('UPDATE t SET a = a WHERE id IN (1, 2)');
    await n2.rows('UPDATE t SET a = 1 / (a - 1) WHERE id = 1').catch(() => {});
    const figures = `calls, rows_read, rows_returned, bytes_shipped > 0, total_ms >= max_ms AND max_ms > 0, calls_by_node`;
    const thrice = (read, returned) => ['3', read, returned, 't', 't', '{"n1": 2, "n2": 1}'];
    const check = async (client) => {
      expect(
        await client.rows(
          `SELECT query, errors, ${figures} FROM skerry.statement_statistics WHERE query ~ ' t ' ORDER BY 1`,
        ),
      ).toEqual([
        ['SELECT a FROM t WHERE b = $1', '0', ...thrice('3', '3')],
        ['SELECT id FROM t WHERE a = $1 ORDER BY b || $2, id DESC', '0', ...thrice('4500', '450')],
        ['UPDATE t SET a = $1 / (a - $2) WHERE id = $3', '1', '1', '1', '0', 'f', 't', '{"n2": 1}'],
        ['UPDATE t SET a = a WHERE id IN ($1, ...)', '0', '1', '2', '2', 't', 't', '{"n2": 1}'],
      ]);
      expect(
        await client.rows(`SELECT ${figures} FROM skerry.predicate_statistics WHERE predicate = '(a = $1)'`),
      ).toEqual([thrice('4500', '450')]);
      expect(await client.rows(`SELECT table_name, kind, keys, ${figures} FROM skerry.sort_statistics`)).toEqual([
        ['t', 'order', '(expression), id DESC', ...thrice('4500', '450')],
      ]);
      expect(
        await client.rows(`SELECT index_name, fragment, node, origin_node, lookups, scans, rows_read, rows_written, bytes_shipped > 0
          FROM skerry.access_statistics ORDER BY 1, 4`),
      ).toEqual([
        ['t_b_idx', '0', 'n3', 'n1', '0', '2', '2', '0', 't'],
        ['t_b_idx', '0', 'n3', 'n2', '0', '1', '1', '0', 't'],
        [null, '0', 'n3', 'n1', '0', '2', '3000', '0', 't'],
        [null, '0', 'n3', 'n2', '2', '1', '1503', '2', 't'],
      ]);
      expect(await client.rows('SELECT index_name, scans, calls_by_node FROM skerry.index_statistics')).toEqual([
        ['t_pkey', '3', '{"n1": 2, "n2": 3}'],
        ['t_b_idx', '3', '{"n1": 2, "n2": 1}'],
      ]);
      expect(
        await client.rows(
          'SELECT node, rows_read, rows_written, reads_by_node, bytes_sent > 0 FROM skerry.node_statistics',
        ),
      ).toEqual([
        ['n1', '0', '0', '{}', 'f'],
        ['n2', '0', '2', '{}', 'f'],
        ['n3', '4506', '0', '{"n1": 4, "n2": 4}', 't'],
      ]);
    };
    await check(n2);
    await cluster.sleep(5100);
    for (const name of ['n2', 'n3']) {
      cluster.crash(name);
      await cluster.start(name);
    }
    await cluster.sleep(3000);
    await check(await cluster.connect('n3'));
  }));

describe('through a client', () => {
  let server;
  let client;
  const as = async (role, sql) => {
    await client.query(`SET ROLE ${role}`);
    return client.rows(sql).finally(() => client.query('RESET ROLE'));
  };
  const restart = async (meanwhile = () => {}) => {
    await server.stop();
    meanwhile();
    server = await startServer({ data: server.data });
    client = await server.connect();
  };
  beforeAll(async () => {
    server = await startServer();
    client = await server.connect();
    await client.query(`${TABLE("layout = 'rows'")}; CREATE ROLE ann; CREATE ROLE monitor;
      GRANT SELECT ON t TO ann; GRANT pg_monitor TO monitor`);
  });
  afterAll(() => server.remove());

  test('simple, prepared and batched statements of one shape are counted together', async () => {
    await client.query('SELECT b FROM t WHERE id = 1');
    await client.query("SELECT 'é'; SELECT b FROM t WHERE id = 2; SELECT 3");
    await client.query({ name: 'one', text: 'SELECT b FROM t  WHERE id = $1', values: [3] });
    await client.query('SET skerry.measure = off; SELECT b FROM t WHERE id = 4; RESET skerry.measure');
    const counts =
      "SELECT calls, rows_read FROM skerry.statement_statistics WHERE query = 'SELECT b FROM t WHERE id = $1'";
    expect(await client.rows(counts)).toEqual([['3', '3']]);
  });

  test('a quick shape that is only sampled still has every call counted, and every wait timed', async () => {
    await client.query('SELECT a FROM t WHERE id = 1 FOR UPDATE;'.repeat(1500));
    const other = await server.connect();
    await other.query('BEGIN; SELECT FROM t WHERE id = 1 FOR UPDATE');

    await client.query('BEGIN; SET LOCAL lock_timeout = 300');
    await expect(client.query('SELECT a FROM t WHERE id = 1 FOR UPDATE')).rejects.toMatchObject({ code: '55P03' });
    await Promise.all([client.query('ROLLBACK'), other.end()]);
    const figures =
      "SELECT calls, errors, max_ms > 250 FROM skerry.statement_statistics WHERE query ~ '^SELECT a .*UPDATE'";
    expect(await client.rows(figures)).toEqual([['1501', '1', 't']]);
  });

  test("no role sees another's literals", async () => {
    for (let i = 0; i < 6; i++) await as('ann', `SELECT id FROM t WHERE b LIKE '%secret%' AND a = 777 /* secret */`);
    const tables = ['statement', 'predicate', 'sort', 'index', 'access', 'node'].map((name) => `${name}_statistics`);
    const shown = await as('monitor', tables.map((name) => `SELECT r::text FROM skerry.${name} r`).join(' UNION '));
    expect(`${shown}`).toContain('WHERE b LIKE $1 AND a = $2');
    expect(`${shown}`).not.toMatch(/secret|= 777/);
    for (const sql of [
      ...[...tables, 'advice', 'tuning_log'].map((name) => `TABLE skerry.${name}`),
      'CALL skerry.reset_statistics()',
      'SET skerry.measure = off',
      'SET skerry.auto_tune = on',
    ])
      await expect(as('ann', sql)).rejects.toMatchObject({ code: '42501' });
  });

  test('the figures and the advice outlive a restart, and a statement whose column has gone is passed over', async () => {
    const everything = `SELECT query || calls FROM skerry.statement_statistics WHERE query ~ 'FROM t '
      UNION ALL SELECT statement FROM skerry.advice ORDER BY 1`;
    const before = await client.rows(everything);
    expect(before).toContainEqual(['CREATE INDEX ON public.t (a)']);
    await restart();
    expect(await client.rows(everything)).toEqual(before);
    await client.query('ALTER TABLE t DROP b');
    expect(await client.rows('SELECT 1 FROM skerry.advice UNION SELECT 1 FROM skerry.predicate_statistics')).toEqual(
      [],
    );
  });

  test('a flood of shapes stays bounded, keeps the costly ones, and is still in the totals', async () => {
    await client.query('CALL skerry.reset_statistics(); SELECT pg_sleep(0.3)');
    await client.query(Array.from({ length: 1200 }, (_, i) => `SELECT 1 AS c${i};`).join(''));
    const [[shapes, kept]] = await client.rows(
      "SELECT count(*), bool_or(query ~ 'pg_sleep') FROM skerry.statement_statistics",
    );
    expect([Number(shapes) <= 1000, kept]).toEqual([true, 't']);
    expect(await client.value('SELECT calls FROM skerry.node_statistics')).toBe('1201');
  });

  test('a damaged file is dropped', async () => {
    await restart(() => fs.writeFileSync(path.join(server.data, 'measurements.sqlite'), 'nonsense'.repeat(999)));
    expect(await client.value('SELECT calls FROM skerry.node_statistics')).toBe('0');
  });
});
