// Statements that differ only in their values share plans. Each must still give what PostgreSQL gives for its own.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { seeded } from '../bench/random.mjs';
import { hasPostgres, startLab, startPostgres, startServer } from './support/servers.mjs';

const SETUP = `
  CREATE TABLE t (a int, b int, k int, name text, state text, PRIMARY KEY (a, b));
  INSERT INTO t SELECT n / 4, n % 4, nullif(n * 7 % 2000, 7), (ARRAY['', 'a', 'ab%', 'é', '😀', 'b_'])[n % 6 + 1] || n,
    CASE n % 300 WHEN 0 THEN 'open' WHEN 1 THEN 'held' ELSE 'done' END FROM generate_series(1, 6000) n;
  CREATE INDEX ON t (k); CREATE INDEX ON t (name); CREATE INDEX t_open ON t (b) WHERE state = 'open';
  CREATE TABLE p (id int PRIMARY KEY, k int) PARTITION BY HASH (id);
  CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 0);
  CREATE TABLE p1 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 1);
  INSERT INTO p SELECT n, nullif(n % 1500, 3) FROM generate_series(1, 3000) n; CREATE INDEX ON p (k, id);
  CREATE TABLE e (id int PRIMARY KEY, g int, doc jsonb, day date, at timestamp);
  INSERT INTO e SELECT n, nullif(n * 11 % 700, n % 5), jsonb_build_object('x', n % 900, '1', n), date '2006-01-01' + n,
    timestamp '2026-10-24' + n * interval '1 minute' + n / 3001 * interval '150 days' FROM generate_series(1, 6000) n;
  INSERT INTO e VALUES (-1, NULL, NULL, 'infinity', 'infinity'), (-2, NULL, NULL, '-infinity', '-infinity'), (-3, 1, NULL, '400000-01-01', NULL);
  CREATE INDEX ON e (g); CREATE INDEX ON e ((doc ->> 'x')); CREATE INDEX ON e (day); CREATE INDEX ON e (at);
  CREATE SEQUENCE s; ANALYZE`;

const VALUES = {
  key: [0, 1, 2, 3, 7, 14, 15, 700, 1499, 5000],
  few: [0, 1, 2, 3, 9],
  state: ['open', 'open', 'held', 'done', ''],
  prefix: ['a1', 'a13', 'ab\\%1', 'é2', '😀', '😀10', '', '%', '_1', 'b\\_5', '12', '\u{10ffff}', '퟿'],
  regex: ['^a1', '^a13?', '^a1|2', '^a12*', '^a12{0}3', '^a1(?#)*', '^😀1', '^é?1', '1$', '^', '^a1+', '^a\\d'],
  zone: ['UTC', 'Europe/London', 'Pacific/Apia', 'America/Havana', 'Australia/Lord_Howe'],
  time: [
    '2026-10-25 00:30Z',
    '2026-10-25 01:10Z',
    '2027-03-28 01:00Z',
    '2011-12-30 10:00Z',
    '2012-11-04 04:30Z',
    'infinity',
    '-infinity',
  ],
  text: ['x', '1', '', "it's"],
};

/** With what each one's plan has, if that is its point. */
const STATEMENTS = [
  ['SELECT a, b FROM t WHERE k = :key OR a = :key ORDER BY a DESC, b DESC', 't_k_idx or t_pkey'],
  ['SELECT a, b FROM t WHERE (a, b) IN ((:key, :few), (:key, :few), (:key, NULL)) ORDER BY 1, 2', 'Index Scan'],
  ['SELECT a FROM t WHERE b = :few AND (a = :key OR k BETWEEN :few AND :few OR name = :text) ORDER BY 1'],
  ['SELECT count(*), min(name) FROM t WHERE name LIKE :prefix'],
  ["SELECT name FROM t WHERE name LIKE :prefix || '%' ORDER BY name LIMIT 3"],
  ["SELECT count(*) FROM t WHERE name LIKE :prefix || '%' AND NOT name LIKE :prefix || '%1'"],
  ['SELECT count(*), min(name) FROM t WHERE name ~ :regex'],
  ['SELECT count(*) FROM t WHERE starts_with(name, :prefix)'],
  ['SELECT id FROM e WHERE doc ->> :text = :key::int::text ORDER BY id'],
  ['SELECT count(*), min(at) FROM e WHERE at >= :time::timestamptz AND at < :time::timestamptz'],
  ['SELECT id FROM e WHERE at = :time::timestamptz OR day = :time::timestamptz ORDER BY id'],
  ['SELECT day FROM e WHERE day >= :time::timestamptz ORDER BY day LIMIT 2'],
  ['SELECT at FROM e WHERE :time::timestamptz >= at ORDER BY at DESC LIMIT 70'],
  ['SELECT day FROM e WHERE day <= :time::timestamp ORDER BY day DESC LIMIT 2'],
  ['SELECT id FROM e WHERE g IS NULL AND id > :few ORDER BY id', 'e_g_idx'],
  ['SELECT g, id FROM e ORDER BY g DESC NULLS LAST, id DESC LIMIT 12', 'e_g_idx'],
  ['SELECT g, id FROM e WHERE id > :few ORDER BY g NULLS FIRST, id LIMIT 12', 'e_g_idx'],
  ['SELECT g, id FROM e WHERE g > :key ORDER BY g, id DESC LIMIT 12 OFFSET 3', 'with ties'],
  ['SELECT k, id FROM p ORDER BY k DESC, id LIMIT 5', 'with ties'],
  ['SELECT g AS h, count(*), max(doc ->> :text) FROM e GROUP BY g ORDER BY h DESC LIMIT 3', 'groups'],
  ['SELECT g FROM e GROUP BY g HAVING count(*) > 8 ORDER BY g LIMIT 3'],
  ['SELECT DISTINCT k, id % 2 FROM p WHERE k > :key ORDER BY 1, 2 LIMIT 5'],
  ['SELECT count(*) FROM e WHERE g = ANY (ARRAY(SELECT k FROM t WHERE a = :key))'],
  ['SELECT count(*), sum(a) FROM t WHERE state = :state AND b = :few'],
  ['SELECT a FROM t WHERE state IN (:state, :state) AND b = 0 ORDER BY a LIMIT :few'],
  ['SELECT id FROM p WHERE id > :key ORDER BY id LIMIT :few OFFSET :few', 'Merge Append'],
  ['SELECT k, id FROM p ORDER BY k DESC, id DESC LIMIT :few', 'Merge Append'],
  [
    'SELECT id, n FROM (SELECT id, row_number() OVER (ORDER BY id DESC) n FROM p WHERE k > :key) r WHERE n < 4 ORDER BY n',
    'Limit',
  ],
  ['SELECT min(k), max(k) FROM p WHERE k > :key'],
  ['SELECT count(*), avg(k), stddev(id), sum(k / 4.0), max(k::text) FROM p WHERE id <> :key', 'Partial Aggregate'],
  ['SELECT k % 3, count(*) FILTER (WHERE id > :key), min(id) FROM p GROUP BY 1 ORDER BY 1'],
  ['SELECT b, avg(a), count(k) FROM (TABLE t UNION ALL SELECT 1, 9, NULL, NULL, :text) u GROUP BY b ORDER BY b'],
  ['SELECT count(*) FROM (SELECT a, 1 / 0 FROM t WHERE false UNION ALL SELECT id, k FROM p) u WHERE :few > 0'],
  ['SELECT count(*) FROM e WHERE CASE WHEN id < -9 THEN 1 / (:few - length(now()::date::text) + 10) END IS NULL'],
  ['SELECT x FROM (SELECT a AS x FROM t UNION ALL SELECT id FROM p UNION ALL SELECT :key) u ORDER BY x DESC LIMIT 4'],
  ['SELECT a + :key, :text, concat(:text::text, b), :text::text IS NULL FROM t WHERE a = :few ORDER BY b'],
  ['SELECT b + 1, :few::int, count(*) FROM t WHERE a < :few GROUP BY ROLLUP (b + 1), b ORDER BY 1, 3'],
  ['SELECT n, (SELECT sum(a) FROM t WHERE k = n OR a = n) FROM generate_series(:few::int, 40) n ORDER BY 1'],
  ['SELECT n, id FROM unnest(ARRAY[:key, :key, :key]::int[]) n LEFT JOIN p ON id = n ORDER BY 1, 2'],
];
/** A parameter would have no type in these. */
const ONLY_LITERALS = [
  'SELECT :text IS NULL',
  'SELECT row_to_json(ROW(:text, 1))',
  'SELECT concat(:text, :few), json_build_array(:text)',
  'SELECT pg_typeof(:text)',
  'SELECT count(*) FROM t WHERE :state IS NULL OR state = :state',
];

/** What these give depends on how often each part runs. */
const COUNTED = [
  'SELECT count(*), sum(n) FROM (SELECT generate_series(1, 2) n, a FROM t) s',
  'SELECT count(*) FROM t, LATERAL (SELECT n + a AS x FROM generate_series(1, 2) n) s WHERE x > 0',
  "SELECT count(*) FROM (SELECT nextval('s') FROM p UNION ALL SELECT 1) u",
  "SELECT (SELECT g FROM e WHERE id = n) FROM (SELECT nextval('s') n FROM generate_series(1, 99)) z LIMIT 3",
  'SELECT (SELECT g FROM e WHERE id = n) FROM generate_series(1, 99) n WHERE 100 / (n - 5) < 0 LIMIT 3',
  ...['g FROM e WHERE id = n', 'count(*) FROM e WHERE g = n'].flatMap((subquery) =>
    ['', 'MATERIALIZED'].map(
      (kept) => `WITH RECURSIVE r (n) AS ${kept} (SELECT 1 UNION ALL SELECT n + 1 FROM r)
        SELECT (SELECT ${subquery}) FROM r WHERE n < 5 LIMIT 3`,
    ),
  ),
];

const literal = (value) => (typeof value === 'string' ? `'${value.replaceAll("'", "''")}'` : value);

describe.runIf(hasPostgres()).each([
  ['one node', () => startServer()],
  ['three nodes', () => startLab({ args: ['--table-defaults', 'fragments = 3'] })],
])('%s', (_, start) => {
  let [servers, clients] = [[], []];
  beforeAll(async () => {
    servers = await Promise.all([start(), startPostgres()]);
    clients = await Promise.all(servers.map((server) => server.connect()));
    for (const client of clients) await client.query(SETUP);
  });
  afterAll(async () => {
    for (const client of clients) await client.end();
    for (const server of servers) await server.remove();
  });

  test.each([...STATEMENTS, ...ONLY_LITERALS.map((sql) => [sql])])('%s', async (template, operator) => {
    const { pick } = seeded(1);
    const fill = (write) => template.replace(/(?<!:):(\w+)/g, (_, kind) => write(pick(VALUES[kind])));
    const agree = async (text, values) => {
      const [ours, theirs] = await Promise.all(clients.map((client) => client.rows(text, values)));
      expect(ours, `${text} ${values}`).toEqual(theirs);
    };
    for (let round = 0; round < 30; round++) {
      if (template.includes(':time')) await agree(`SET TimeZone = '${pick(VALUES.zone)}'`);
      await agree(fill(literal));
      if (ONLY_LITERALS.includes(template) || template.includes('SELECT :key')) continue;
      const values = [];
      const text = fill((value) => `$${values.push(round % 7 === 6 && values.length === 0 ? null : value)}`);
      await agree(text, values);
    }
    if (operator) expect(String(await clients[0].rows(`EXPLAIN ${fill(() => "'2'")}`))).toContain(operator);
  });

  test.each(COUNTED)('%s', async (sql) => {
    const ask = async (client) => [await client.rows(sql), await client.value("SELECT nextval('s')")];
    const [ours, theirs] = await Promise.all(clients.map(ask));
    expect(ours).toEqual(theirs);
  });

  test('an optional filter applies only when it is given', async () => {
    const text = 'SELECT count(*) FROM t WHERE ($1::int IS NULL OR a = $1) AND ($2::int IS NULL OR k = $2)';
    const { pick } = seeded(2);
    for (let round = 0; round < 20; round++) {
      const values = [pick([null, 0, 3]), pick([null, 14, 84])];
      const [ours, theirs] = await Promise.all(clients.map((client) => client.value(text, values)));
      expect(ours, `${values}`).toBe(theirs);
    }
  });
});
