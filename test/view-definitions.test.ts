// A view's printed definition must mean the same, in Skerry and in PostgreSQL, whatever has changed below it.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hasPostgres, startPostgres, startServer } from './support/servers.mjs';

const SETUP = `
  CREATE TYPE mood AS ENUM ('sad', 'glad');
  CREATE TABLE t (a int PRIMARY KEY, b text, c numeric, d int[], m mood, ts timestamp);
  INSERT INTO t VALUES (1, 'x', 1.5, '{1,2}', 'sad', '2020-01-01'), (2, 'y''s', -2, '{3}', 'glad', '2021-06-01'), (3, NULL, NULL, NULL, NULL, NULL);
  CREATE TABLE u (a int, e text); INSERT INTO u VALUES (1, 'e'), (4, 'f');
  CREATE FUNCTION f(n int, OUT p int, OUT q text) LANGUAGE sql AS 'SELECT n, n::text';
  CREATE FUNCTION rows_of_u() RETURNS SETOF u LANGUAGE sql AS 'SELECT 7, ''g'''`;

const CHANGES = `
  CREATE SCHEMA s; ALTER TABLE t RENAME b TO "B b"; ALTER TABLE t RENAME TO renamed; ALTER TABLE renamed ADD e text;
  ALTER TABLE u RENAME a TO z; ALTER TABLE u SET SCHEMA s; ALTER FUNCTION f RENAME TO g; ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'`;

const QUERIES = [
  'SELECT * FROM t WHERE a > 1 AND b IS NOT NULL OR NOT c < 0 ORDER BY b DESC NULLS LAST LIMIT 5 OFFSET 0',
  "SELECT b, -a * (a - (1 - a)) AS n, - -1 AS o, (-1)::text || b AS p, m = 'sad' AS q, d[1], d[1:1] AS r FROM t",
  'SELECT * FROM t NATURAL FULL JOIN u',
  'SELECT a, e, j.b FROM (t JOIN u USING (a)) j',
  'SELECT x.a, y.e FROM t x LEFT JOIN (u y CROSS JOIN u w) ON y.a = x.a, LATERAL (SELECT x.b) l',
  "SELECT b, CASE WHEN b LIKE 'x%' THEN 1 WHEN b SIMILAR TO 'y%' THEN 2 END, CASE a WHEN 1 THEN 'one' ELSE b END AS w FROM t",
  "SELECT a IN (1, 2) AS i, a NOT BETWEEN SYMMETRIC 3 AND 2 AS j, a = ANY (d) AS k, b IS DISTINCT FROM 'x' AS l, (a, b) < (2, 'z') AS n FROM t",
  "SELECT extract(year FROM ts), substring(b FROM 1 FOR 1), trim(LEADING 'x' FROM b), ts AT TIME ZONE 'utc' > '2021-01-01' AS late, nullif(a, 1), least(a, 2) FROM t",
  'SELECT a FROM t WHERE EXISTS (SELECT FROM u WHERE u.a = t.a) OR a > ALL (SELECT a FROM u WHERE e = b) OR a IN (SELECT 2)',
  'SELECT DISTINCT ON (m) m, ARRAY(SELECT e FROM u ORDER BY 1) AS es FROM t ORDER BY m, a',
  "SELECT b, count(*) FILTER (WHERE a > 1), string_agg(DISTINCT b, ',' ORDER BY b), mode() WITHIN GROUP (ORDER BY a), grouping(b) FROM t GROUP BY ROLLUP (b) HAVING count(*) > 0",
  'SELECT a, sum(a) OVER (w ROWS BETWEEN 1 PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW), rank() OVER w FROM t WINDOW w AS (ORDER BY a)',
  '(SELECT a, b FROM t ORDER BY a LIMIT 1) UNION SELECT * FROM u EXCEPT (SELECT 4, b FROM t INTERSECT ALL SELECT * FROM u) ORDER BY b',
  'WITH RECURSIVE renamed (n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM renamed WHERE n < 2) SELECT n, b FROM renamed, t',
  "VALUES (1, 'a'::char(2), B'10'), (2, NULL, NULL)",
  'SELECT f.*, (f(2)).q AS r, o.* FROM f(1), unnest(ARRAY[5]) WITH ORDINALITY o (v, n)',
  'SELECT * FROM rows_of_u()',
  'SELECT (to_jsonb(e) ->> $$a$$) AS a, e IS NULL AS gone FROM t e',
  'SELECT (u).a, s.k FROM u, (SELECT * FROM t) s (k)',
];

describe.runIf(hasPostgres())('view definitions', () => {
  let servers;
  let clients;
  beforeAll(async () => {
    servers = await Promise.all([startServer(), startPostgres()]);
    clients = await Promise.all(servers.map((server) => server.connect()));
    const views = QUERIES.map((query, i) => `CREATE VIEW v${i} AS ${query}`).join(';');
    for (const client of clients) await client.query(`${SETUP}; ${views}; ${CHANGES}`);
  });
  afterAll(async () => {
    for (const client of clients) await client.end();
    for (const server of servers) await server.remove();
  });

  const answer = async (client, sql) => {
    const { fields, rows } = await client.query({ text: sql, rowMode: 'array' });
    return [fields.map(({ name }) => name), ...rows.map((row) => JSON.stringify(row)).sort()];
  };

  test.each([...QUERIES.entries()])('%i: %s', async (i) => {
    const [ours, theirs] = clients;
    const expected = await answer(theirs, `TABLE v${i}`);
    expect(await answer(ours, `TABLE v${i}`)).toEqual(expected);
    for (const pretty of [false, true]) {
      const definition = await ours.value(`SELECT pg_get_viewdef('v${i}', ${pretty})`);
      for (const client of clients) expect(await answer(client, definition), definition).toEqual(expected);
    }
  });
});
