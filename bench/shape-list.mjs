// The tables and statements of `shapes.mjs`.
export const SETUP = `
  CREATE TABLE person (id int PRIMARY KEY, name text NOT NULL, mail text UNIQUE, city text, born date, profile jsonb);
  CREATE TABLE visit (id bigint PRIMARY KEY, person int NOT NULL REFERENCES person ON DELETE CASCADE, at timestamptz,
    page text, seconds float8, spent numeric(10, 2), tags int[]);
  CREATE TABLE tally (k int PRIMARY KEY, n int);
  INSERT INTO person SELECT n, 'Name ' || md5(n::text), 'p' || n || '@example.org', 'city' || n * 31 % 200,
    date '1950-01-01' + n % 20000, jsonb_build_object('plan', 'p' || n % 4, 'score', n % 97) FROM generate_series(1, 50000) n;
  INSERT INTO visit SELECT n, n::bigint * 7919 % 50000 + 1, timestamptz '2026-01-01' + n * interval '1 minute',
    '/shop/' || n % 997 || '/item', n % 600 / 4.0, n % 9973 / 100.0, ARRAY[n % 7, n % 11] FROM generate_series(1, 500000) n;
  CREATE INDEX ON visit (person); CREATE INDEX ON visit (at)`;

/** These run once for each timing. A change is rolled back. */
export const LARGE = {
  'count of all': 'SELECT count(*) FROM visit',
  'sum and average': 'SELECT sum(spent), avg(spent), max(seconds) FROM visit WHERE seconds > 10',
  'few groups': 'SELECT page, count(*), sum(spent) FROM visit GROUP BY 1 ORDER BY 1',
  'many groups': 'SELECT count(*), max(s) FROM (SELECT id / 2, sum(spent) s FROM visit GROUP BY 1) g',
  'count distinct': 'SELECT count(DISTINCT person), count(DISTINCT page) FROM visit',
  'select distinct': 'SELECT count(*) FROM (SELECT DISTINCT person % 100, page FROM visit) d',
  percentiles:
    'SELECT percentile_cont(0.9) WITHIN GROUP (ORDER BY seconds), percentile_disc(0.5) WITHIN GROUP (ORDER BY spent) FROM visit',
  'standard deviation': 'SELECT round(stddev(spent), 6), round(corr(seconds, id)::numeric, 6) FROM visit',
  rollup: 'SELECT count(*), sum(s) FROM (SELECT sum(spent) s FROM visit GROUP BY ROLLUP (page, person % 10)) g',
  'top ten': 'SELECT id FROM visit ORDER BY spent DESC, id LIMIT 10',
  'full sort': 'SELECT id FROM visit ORDER BY page, seconds, id OFFSET 499990',
  'window rank':
    'SELECT count(*) FROM (SELECT rank() OVER (PARTITION BY person ORDER BY spent DESC) r FROM visit) w WHERE r = 1',
  'moving sum': 'SELECT max(s) FROM (SELECT sum(spent) OVER (ORDER BY id ROWS 50 PRECEDING) s FROM visit) w',
  lag: 'SELECT max(gap) FROM (SELECT at - lag(at) OVER (PARTITION BY page ORDER BY at) gap FROM visit) w',
  'distinct on': 'SELECT sum(id) FROM (SELECT DISTINCT ON (person) id FROM visit ORDER BY person, at DESC) d',
  'join and group': 'SELECT city, sum(spent) FROM visit JOIN person p ON p.id = person GROUP BY 1 ORDER BY 1',
  'anti join': 'SELECT count(*) FROM person p WHERE NOT EXISTS (SELECT FROM visit WHERE person = p.id AND spent > 90)',
  'correlated scalar':
    "SELECT sum((SELECT max(spent) FROM visit WHERE person = p.id)) FROM person p WHERE city = 'city7'",
  'lateral top':
    'SELECT sum(v.id) FROM person p, LATERAL (SELECT id FROM visit WHERE person = p.id ORDER BY at DESC LIMIT 2) v WHERE p.id < 2000',
  except: 'SELECT count(*) FROM (SELECT person FROM visit EXCEPT SELECT id * 2 FROM person) e',
  recursion: 'WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 100000) SELECT sum(n) FROM r',
  like: "SELECT count(*) FROM person WHERE name LIKE '%abc%' OR mail ILIKE 'P12%'",
  'regular expression': "SELECT count(*) FROM person WHERE name ~ '[a-f]{4}\\d{3}$'",
  'text functions':
    "SELECT max(upper(substr(name, 6, 8)) || split_part(mail, '@', 1) || replace(city, 'c', 'C')) FROM person",
  'string aggregate':
    "SELECT max(length(s)) FROM (SELECT string_agg(name, ',' ORDER BY id) s FROM person GROUP BY city) g",
  'date functions':
    "SELECT date_trunc('month', at), count(*) FROM visit WHERE extract(dow FROM at) < 5 GROUP BY 1 ORDER BY 1",
  'date formatting': "SELECT max(to_char(born, 'YYYY Mon DD')), min(age(date '2026-01-01', born)) FROM person",
  'jsonb fields': "SELECT profile ->> 'plan', sum((profile -> 'score')::int) FROM person GROUP BY 1 ORDER BY 1",
  'jsonb containment': `SELECT count(*) FROM person WHERE profile @> '{"plan": "p1"}'`,
  'json building': "SELECT length(json_agg(json_build_object('id', id, 'name', name) ORDER BY id)::text) FROM person",
  arrays: 'SELECT t, count(*) FROM visit, unnest(tags) t WHERE id < 100000 GROUP BY 1 ORDER BY 1',
  'numeric division': 'SELECT sum(spent / (person + 1)) FROM visit WHERE id < 100000',
  'generated series': 'SELECT sum(n % 7) FROM generate_series(1, 1000000) n',
  'bulk insert': 'INSERT INTO tally SELECT id, person FROM visit WHERE id <= 100000',
  'bulk update': 'UPDATE visit SET seconds = seconds + 1 WHERE id % 10 = 0',
  'bulk delete': 'DELETE FROM visit WHERE id <= 50000',
  'bulk upsert': 'INSERT INTO tally SELECT id, 1 FROM person ON CONFLICT (k) DO UPDATE SET n = tally.n + 1',
  'cascading delete': 'DELETE FROM person WHERE id <= 1000',
};

let serial = 0;
/** These run 300 times for each timing, with a new number each time. */
export const SMALL = {
  'key lookup': (n) => `SELECT * FROM person WHERE id = ${n}`,
  'unique index lookup': (n) => `SELECT id FROM person WHERE mail = 'p${n}@example.org'`,
  'key range': (n) => `SELECT id, page, spent FROM visit WHERE id BETWEEN ${n} AND ${n + 99} ORDER BY id`,
  'index range': (n) => `SELECT sum(spent) FROM visit WHERE person BETWEEN ${n} AND ${n + 4}`,
  'count of an index range': (n) => `SELECT count(*) FROM visit WHERE person BETWEEN ${n} AND ${n + 99}`,
  'latest few': (n) =>
    `SELECT id, page FROM visit WHERE at < timestamptz '2026-03-01' + ${n} * interval '1 minute' ORDER BY at DESC LIMIT 10`,
  'page of a join': (n) =>
    `SELECT v.id, name FROM visit v JOIN person p ON p.id = person WHERE p.id = ${n} ORDER BY at DESC LIMIT 5`,
  'IN list': (n) =>
    `SELECT name FROM person WHERE id IN (${Array.from({ length: 20 }, (_, i) => n + i * 7)}) ORDER BY id`,
  'seen only once': (n) =>
    `SELECT name AS a${serial++}, count(*) FROM person p JOIN visit ON person = p.id WHERE p.id = ${n} GROUP BY 1`,
  'literal by the extended protocol': (n) => ({
    text: `SELECT name FROM person WHERE id = ${n}`,
    queryMode: 'extended',
  }),
  'two statements at once': (n) =>
    `UPDATE person SET city = 'c${n}' WHERE id = ${n}; SELECT city FROM person WHERE id = ${n}`,
  'insert of 300 rows': (n) =>
    `INSERT INTO tally VALUES ${Array.from({ length: 300 }, (_, i) => `(${n * 3 + i}, ${n})`)}`,
  'one insert': (n) => `INSERT INTO visit (id, person, at) VALUES (${1e6 + n}, ${n}, now())`,
  'one upsert': (n) => `INSERT INTO tally VALUES (${n % 50}, 1) ON CONFLICT (k) DO UPDATE SET n = tally.n + 1`,
  'one indexed update': (n) => `UPDATE person SET mail = 'new${n}' WHERE id = ${n}`,
};
