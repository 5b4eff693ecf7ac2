// Windows, recursion, grouping sets, arrays, upserts, MERGE and cursors, on one node. ROWS sets the table's size.
import { startServer } from '../test/support/servers.mjs';
import { alternate, median, report, startTunedPostgres, timed } from './measure.mjs';

const ROWS = Number(process.env.ROWS ?? 200_000);
const SETUP = `
  CREATE TABLE event (id int PRIMARY KEY, parent int, kind int, amount int, tags int[]);
  INSERT INTO event SELECT n, n / 4, n % 1000, (n::int8 * 7919 % 10007)::int, ARRAY[n % 7, n % 11, n % 13] FROM generate_series(1, ${ROWS}) n;
  CREATE INDEX ON event (parent);
  CREATE TABLE tally (id int PRIMARY KEY, total int);
  INSERT INTO tally SELECT n, 0 FROM generate_series(1, ${ROWS / 10}, 2) n`;
const over = (call) => `SELECT max(x) FROM (SELECT ${call} AS x FROM event) s`;
const undone = (sql) => `BEGIN; ${sql}; ROLLBACK`;
const source = `SELECT id, amount FROM event WHERE id <= ${ROWS / 10}`;

const CASES = {
  'rank within groups': over('rank() OVER (PARTITION BY kind ORDER BY amount)'),
  'running sum': over('sum(amount) OVER (ORDER BY id)'),
  'moving average of 10 rows': over('avg(amount::float8) OVER (ORDER BY id ROWS 9 PRECEDING)'),
  'moving minimum of 200 rows': over('min(amount) OVER (ORDER BY id ROWS 199 PRECEDING)'),
  'DISTINCT ON': 'SELECT count(*) FROM (SELECT DISTINCT ON (kind) id FROM event ORDER BY kind, amount DESC) s',
  'CUBE of two keys': 'SELECT count(*), max(x) FROM (SELECT sum(amount) x FROM event GROUP BY CUBE (kind, id % 10)) s',
  'counting by recursion': `WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < ${ROWS}) SELECT sum(n) FROM t`,
  'walking a tree':
    'WITH RECURSIVE t AS (SELECT 5 AS id UNION ALL SELECT e.id FROM t JOIN event e ON e.parent = t.id) SELECT count(*) FROM t',
  'unnest and group': 'SELECT tag, count(*) FROM event, unnest(tags) tag GROUP BY tag',
  'array containment': "SELECT count(*) FROM event WHERE tags @> '{1, 2}'",
  'array_agg and string_agg':
    "SELECT max(cardinality(a)), max(s) FROM (SELECT array_agg(id) a, string_agg(id::text, ',') s FROM event GROUP BY kind) s",
  'median and deviation': 'SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY amount), stddev(amount) FROM event',
  'IN with two columns': 'SELECT count(*) FROM tally WHERE (id, total) NOT IN (SELECT amount, kind FROM event)',
  'upsert, half of them new': undone(
    `INSERT INTO tally ${source} ON CONFLICT (id) DO UPDATE SET total = tally.total + excluded.total`,
  ),
  'MERGE, half of them new': undone(`MERGE INTO tally t USING (${source}) s ON t.id = s.id
    WHEN MATCHED THEN UPDATE SET total = total + amount WHEN NOT MATCHED THEN INSERT VALUES (s.id, amount)`),
  'a cursor over every row': undone('DECLARE c CURSOR FOR SELECT id, amount FROM event; MOVE ALL c'),
};

const servers = [await startServer(), await startTunedPostgres()];
const clients = await Promise.all(servers.map((server) => server.connect()));
for (const client of clients) await client.query(SETUP);
await clients[1].query('ANALYZE');
for (const [name, sql] of Object.entries(CASES)) {
  const runs = await alternate(clients, 5, (client) => timed(() => client.query(sql)));
  report(name, 'ms', runs.map(median));
}
for (const client of clients) await client.end();
for (const server of servers) await server.remove();
