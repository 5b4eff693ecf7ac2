// A query reads only the partitions that its values leave, and still gives what a plain table with the same rows does.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { seeded } from '../bench/random.mjs';
import { startServer } from './support/servers.mjs';

const range = (from, to) => `FOR VALUES FROM (${from}) TO (${to})`;
const hash = (modulus, remainder) => `FOR VALUES WITH (MODULUS ${modulus}, REMAINDER ${remainder})`;
const list = (values) => `FOR VALUES IN (${values})`;

/** A key, and the bounds in an order other than their own. A pair is a bound that is partitioned again. */
const LAYOUTS = {
  by_range: ['RANGE (a)', [range(6, 9), range('MINVALUE', 2), 'DEFAULT', range(2, 4), range(10, 'MAXVALUE')]],
  by_pair: ['RANGE (a, b)', [range('3, 2', '3, 7'), range('3, 7', '8, MINVALUE'), range('0, 4', '3, 2'), 'DEFAULT']],
  by_list: ['LIST (s)', [list("'7', '1'"), list("NULL, '3'"), 'DEFAULT', list("'10'")]],
  by_hash: ['HASH (a)', [hash(4, 3), hash(2, 0), hash(4, 1)]],
  by_hashes: ['HASH (s, b)', [hash(3, 2), hash(3, 0), hash(3, 1)]],
  by_sum: ['RANGE ((a + b))', [range(0, 8), 'DEFAULT']],
  nested: [
    'RANGE (a)',
    [
      [range(5, 9), ['HASH (b)', [hash(2, 0), hash(2, 1)]]],
      range(0, 5),
      ['DEFAULT', ['LIST (s)', [list("'1', '2'"), 'DEFAULT']]],
    ],
  ],
};

const partitionsSql = (table, bounds) =>
  bounds.flatMap((entry, i) => {
    const [bound, [key, below = []] = []] = [entry].flat();
    const made = `CREATE TABLE ${table}_${i} PARTITION OF ${table} ${bound} ${key ? `PARTITION BY ${key}` : ''}`;
    return [made, ...partitionsSql(`${table}_${i}`, below)];
  });

let server;
let client;

beforeAll(async () => {
  server = await startServer();
  client = await server.connect();
  await client.query(`CREATE TABLE plain (id int, a int, b bigint, s varchar(4));
    INSERT INTO plain SELECT n, nullif(n % 13, 12), nullif(n % 11, 10), nullif(n % 12, 11) FROM generate_series(1, 400) n;
    CREATE TABLE small AS SELECT n FROM generate_series(0, 12) n`);
  for (const [table, [key, bounds]] of Object.entries(LAYOUTS)) {
    const made = [`CREATE TABLE ${table} (LIKE plain) PARTITION BY ${key}`, ...partitionsSql(table, bounds)];
    await client.query([...made, `INSERT INTO ${table} TABLE plain`].join(';'));
  }
});
afterAll(() => server.remove());

/** `?` stands for each value. */
function condition({ pick, between }) {
  const term = () => {
    const [column, op] = [pick(['t.a', 't.a', 't.b', 't.s']), pick(['=', '=', '=', '<', '<=', '>', '>=', '<>'])];
    return pick([
      `${column} ${op} ?`,
      `${column} ${op} ?`,
      `? ${op} ${column}`,
      `${column} IN (?, ?)`,
      `${column} BETWEEN ? AND ?`,
      't.a = ANY (ARRAY[?, ?]::int[])',
      `(${column} = ? OR ${column} IS NULL)`,
      `t.a ${op} ? + length(current_database()) % 2`,
    ]);
  };
  return Array.from({ length: between(1, 3) }, term).join(' AND ');
}

const STATEMENTS = [
  (t, where) => `SELECT id FROM ${t} t WHERE ${where} ORDER BY 1`,
  (t, where) => `SELECT id FROM (SELECT * FROM ${t} ORDER BY id LIMIT 99) t WHERE ${where} ORDER BY 1`,
  (t, where) => `SELECT id FROM (SELECT id, b::int a, a b, s FROM ${t}) t WHERE ${where} ORDER BY 1`,
  (t, where) => `SELECT n, count(id) FROM small LEFT JOIN ${t} t ON n = t.b AND ${where} GROUP BY 1 ORDER BY 1`,
  (t, where) => `SELECT count(*), count(n) FROM ${t} t LEFT JOIN small ON n = t.b AND ${where}`,
  (t, where) => `SELECT count(*), count(n) FROM ${t} t FULL JOIN small ON n = t.b AND ${where}`,
  (t, where) => `SELECT count(*) FROM ${t} t JOIN ${t} u ON u.id = t.id + 1 WHERE ${where}`,
  (t, where) => `SELECT n FROM small WHERE NOT EXISTS (SELECT FROM ${t} t WHERE t.b = n AND ${where}) ORDER BY 1`,
  (t, where) => `SELECT n, (SELECT sum(id) FROM ${t} t WHERE a = n AND b = 12 - n AND ${where}) FROM small ORDER BY 1`,
  (t, where) =>
    `SELECT o.id, t.id FROM plain o, LATERAL (SELECT id FROM ${t} t WHERE (a, b, s) = (o.a, o.b, o.s) AND ${where}
      ORDER BY id LIMIT 2) t WHERE o.id < 40 ORDER BY 1, 2`,
  (t, where) => `WITH u AS (UPDATE ${t} t SET id = id WHERE ${where} RETURNING id) SELECT count(*), sum(id) FROM u`,
];

test.each(Object.keys(LAYOUTS))('%s gives the rows of a plain table, for literals and parameters', async (table) => {
  for (let seed = 1; seed <= Number(process.env.SEEDS ?? 30); seed++) {
    const random = seeded(seed + 1000 * Object.keys(LAYOUTS).indexOf(table));
    const [statement, where] = [random.pick(STATEMENTS), condition(random)];
    const sqlWith = (name, valueAt) => {
      let position = 0;
      return statement(name, where).replaceAll('?', () => valueAt(position++));
    };
    const prepared = { name: `${table} ${seed}`, text: sqlWith(table, (i) => `$${i + 1}`), rowMode: 'array' };
    for (let run = 0; run < 5; run++) {
      const values = where.match(/\?/g).map(() => (random.fraction() < 0.05 ? null : random.between(-1, 12)));
      const literal = (i) => (values[i] === null ? 'NULL' : `'${values[i]}'`);
      const rowsOf = async (query) => (await client.query({ rowMode: 'array', ...query })).rows;
      const [sql, wanted] = [sqlWith(table, literal), await rowsOf({ text: sqlWith('plain', literal) })];
      expect(await rowsOf({ text: sql }), sql).toEqual(wanted);
      expect(await rowsOf({ ...prepared, values }), `prepared: ${sql}`).toEqual(wanted);
    }
  }
});

const partitionsRead = async (sql) => [...new Set(`${await client.rows(`EXPLAIN ${sql}`)}`.match(/\w+_\d\b/g))];

test.each([
  ['SELECT * FROM by_range WHERE a = 7', ['by_range_0']],
  ['SELECT * FROM by_range WHERE a = 5', ['by_range_2']],
  ["SELECT * FROM by_list WHERE s IN ('1', '10')", ['by_list_0', 'by_list_3']],
  ["SELECT * FROM by_range WHERE a = ANY ('{3, NULL, 7}')", ['by_range_0', 'by_range_3']],
  ['SELECT * FROM by_pair WHERE a = 3 AND b = 7', ['by_pair_1']],
  ['SELECT * FROM by_hash WHERE a = 1', ['by_hash_1']],
  ["SELECT * FROM nested WHERE a = 11 AND s = '2'", ['nested_2_0']],
  ['SELECT * FROM by_range WHERE a = extract(year FROM now())::int', ['by_range_4']],
])('%s reads %s', async (sql, partitions) => {
  expect(await partitionsRead(sql)).toEqual(partitions);
});

test('a prepared statement follows partitions that come and go', async () => {
  await client.query(`CREATE TABLE late (k int) PARTITION BY LIST (k); CREATE TABLE late_1 PARTITION OF late ${list(1)};
    PREPARE counted AS SELECT count(*) FROM late WHERE k = $1 + 1`);
  const count = async (k) => Number(await client.rows(`EXECUTE counted (${k})`));
  expect(await count(1)).toBe(0);
  await client.query(`CREATE TABLE late_2 PARTITION OF late ${list(2)}; INSERT INTO late VALUES (1), (2), (2)`);
  expect([await count(0), await count(1)]).toEqual([1, 2]);
  await client.query('ALTER TABLE late DETACH PARTITION late_2');
  expect([await count(0), await count(1)]).toEqual([1, 0]);
});

test('a lookup for each row reads one partition, and so does an upsert', async () => {
  await client.query(`CREATE TABLE keyed (k int PRIMARY KEY, hits int DEFAULT 1) PARTITION BY HASH (k);
    ${partitionsSql('keyed', [hash(3, 0), hash(3, 1), hash(3, 2)]).join(';')}`);
  const scans = async (sql) => {
    const lines = (await client.rows(`EXPLAIN ANALYZE ${sql}`)).map(String).filter((line) => /on keyed_/.test(line));
    return lines.reduce((sum, line) => sum + Number(/loops=(\d+)/.exec(line)?.[1] ?? 0), 0);
  };
  const upsert = 'INSERT INTO keyed SELECT n FROM small ON CONFLICT (k) DO UPDATE SET hits = keyed.hits + 1';
  await client.query(upsert);
  expect(await scans(upsert)).toBe(13);
  expect(await scans('SELECT (SELECT hits FROM keyed WHERE k = n LIMIT 1) FROM small')).toBe(13);
  expect(await client.rows('SELECT DISTINCT hits FROM keyed')).toEqual([['2']]);
});
