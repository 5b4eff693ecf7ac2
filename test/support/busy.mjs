// Statements that keep a node busy in different ways, and how promptly each gives way and stops.
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { scratchFolder } from './servers.mjs';
import { serialize } from './wire.mjs';

export const tablesFor = (rows) => `CREATE EXTENSION pg_trgm;
  CREATE TABLE big (id int PRIMARY KEY, k int, s text, n numeric) WITH (fragments = 3);
  INSERT INTO big SELECT i, i % 1000, md5(i::text), i / 7.0 FROM generate_series(1, ${rows}) i;
  CREATE TABLE docs (id int, body text) WITH (fragments = 3);
  INSERT INTO docs SELECT i, repeat(md5(i::text) || ' some words, ', 500) FROM generate_series(1, ${rows / 200}) i;
  CREATE TABLE sink (LIKE big);
  CREATE FUNCTION fib(n int) RETURNS int LANGUAGE sql AS 'SELECT 1';
  CREATE OR REPLACE FUNCTION fib(n int) RETURNS int LANGUAGE sql AS 'SELECT CASE WHEN n < 2 THEN n ELSE fib(n - 1) + fib(n - 2) END'`;

const series = (count = '1e9') => `generate_series(1, ${count}::int) i`;

/** Those that do much work over many ordinary rows. */
export const LONG = {
  'a cross join': 'SELECT count(*) FROM big a, big b WHERE a.id + b.k = 7 * b.id % (a.k + 1)',
  'a hash join that multiplies': 'SELECT sum(a.id # b.id) FROM big a JOIN big b ON a.k % 2 = b.k % 2',
  'a merge join that multiplies':
    'SET LOCAL enable_hashjoin = off; SELECT sum(a.id # b.id) FROM big a JOIN big b ON a.k / 500 = b.k / 500',
  'an anti join':
    'SELECT count(*) FROM big a WHERE NOT EXISTS (SELECT FROM big b WHERE a.k / 500 = b.k / 500 AND a.s || b.s = a.s)',
  'a sort of text': `SELECT md5(i::text) FROM ${series()} ORDER BY 1 OFFSET 1e9`,
  'a sort in memory':
    "SET LOCAL work_mem = '1GB'; SELECT * FROM big, generate_series(1, 3) ORDER BY n DESC, s OFFSET 1e9",
  'a sort of integers': `SET LOCAL work_mem = '1GB'; SELECT i::bigint * 7919 % 1000003 FROM ${series('3e6')} ORDER BY 1 OFFSET 1e9`,
  'many groups': `SELECT count(*) FROM (SELECT i, count(*) FROM ${series()} GROUP BY i) g`,
  'many groups in memory': `SET LOCAL work_mem = '1GB'; SELECT count(*) FROM (SELECT i::text, count(*) FROM ${series('2e6')} GROUP BY 1) g`,
  'a distinct aggregate': 'SELECT count(DISTINCT s || i) FROM big, generate_series(1, 4) i',
  'an ordered aggregate':
    "SELECT length(string_agg(s, ',' ORDER BY n, s)), percentile_disc(0.5) WITHIN GROUP (ORDER BY s) FROM big",
  'a window with a wide frame':
    'SELECT max(m) FROM (SELECT string_agg(s, s) OVER (ORDER BY id ROWS 2000 PRECEDING EXCLUDE CURRENT ROW) < s AS b, 1 m FROM big) w WHERE b',
  ranks: 'SELECT max(r) FROM (SELECT rank() OVER (ORDER BY s) + ntile(9) OVER (ORDER BY n) r FROM big) w',
  'a set operation': `SELECT count(*) FROM (SELECT i FROM ${series()} EXCEPT SELECT id FROM big) e`,
  'endless recursion': 'WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n % 2 FROM r) SELECT count(*) FROM r',
  'a correlated subquery': 'SELECT sum((SELECT count(*) FROM big b WHERE b.k + b.id < a.k)) FROM big a',
  'a series that is filtered out': `SELECT i FROM ${series()} WHERE i < 0`,
  'a series in the select list': 'SELECT count(*) FROM (SELECT generate_series(1, 1e9::int)) s',
  'long numerics': `SELECT count(exp(i % 50 + 0.5::numeric(600, 500))) FROM ${series()}`,
  'long strings': `SELECT sum(length(md5(repeat(i::text, 300000)))) FROM ${series()}`,
  'documents, as words': "SELECT sum(length(to_tsvector('english', body || i))) FROM docs, generate_series(1, 99) i",
  'documents, on their nodes': "SELECT sum(length(to_tsvector('english', body))) FROM docs",
  'documents, filtered on their nodes':
    "SELECT count(*) FROM docs WHERE translate(initcap(body), 'abc', 'xyz') LIKE '%q%'",
  'short documents': "SELECT sum(length(to_tsvector('english', repeat(s || ' words ', 50)))) FROM big",
  arrays: 'SELECT count(array_positions(array_fill(k, ARRAY[20000]), id)) FROM big',
  'casts of an array':
    'SELECT count((CASE WHEN k >= 0 THEN (SELECT array_agg(i) FROM generate_series(1, 20000) i) END)::text::int[]) FROM big',
  'documents, by similarity': "SELECT max(word_similarity('some sword', body)) FROM docs",
  'a regular expression with back references': "SELECT repeat('a', 300) ~ '^(a*)*(a*)*(a*)*\\1\\2\\3b'",
  'an empty loop': 'DO $$ BEGIN LOOP END LOOP; END $$',
  'a loop that catches errors':
    'DO $$ BEGIN LOOP BEGIN PERFORM 1 / 0; EXCEPTION WHEN OTHERS THEN END; END LOOP; END $$',
  'a loop that builds a string':
    "DO $$ DECLARE s text = ''; BEGIN FOR i IN 1..1e9 LOOP s = md5(s) || repeat('x', 200000); END LOOP; END $$",
  'a recursive function': 'SELECT fib(50)',
  'an insert': `INSERT INTO sink SELECT i, i, 'x' FROM ${series()}`,
  'an update': 'UPDATE big SET id = -id',
  'an upsert': 'INSERT INTO big SELECT * FROM big ON CONFLICT (id) DO UPDATE SET k = 0',
  'a delete': 'DELETE FROM big',
  'row locks': 'SELECT count(*) FROM (SELECT FROM big FOR UPDATE) l',
  'COPY out': `COPY (SELECT i, 'x' FROM ${series()}) TO '/dev/null'`,
  'COPY in': "COPY big TO 'FOLDER/rows'; COPY sink FROM 'FOLDER/rows'",
  'an index build': 'CREATE INDEX ON big (s, n)',
  'a unique index build': 'CREATE UNIQUE INDEX ON big (s)',
  'a trigram index build':
    'CREATE INDEX ON big USING gin (s gin_trgm_ops); CREATE INDEX ON docs USING gin (body gin_trgm_ops)',
  'a rewrite': 'ALTER TABLE big ALTER k TYPE numeric',
  'a foreign key': 'ALTER TABLE big ADD FOREIGN KEY (id) REFERENCES big',
  ANALYZE: 'ANALYZE',
  'a check of a table': "SELECT * FROM skerry.check_table('big')",
  'a product of catalogs': 'SELECT count(*) FROM pg_proc a, pg_proc b, pg_type WHERE a.proname || b.proname = typname',
};

const callOn = (megabytes) => (call) => [
  `${call} of ${megabytes} MB`,
  `SELECT ${call} IS NULL FROM (SELECT repeat('a bcé words, ', ${megabytes * 75_000}) s OFFSET 0) v`,
];

/** Those that make one call on a very large value. */
export const HUGE = {
  factorial: 'SELECT factorial(30000) > 0',
  power: 'SELECT 7.1 ^ 100000 > 0',
  logarithm: 'SELECT ln(2::numeric(1000, 990)) + sqrt(10::numeric ^ 100000) > 0',
  'long multiplication': "SELECT length((repeat('7', 60000)::numeric * repeat('3', 60000)::numeric / 17)::text)",
  ...Object.fromEntries(
    [
      'md5(s)',
      'upper(s)',
      'initcap(s)',
      'reverse(s)',
      "replace(s, 'a', 'bb')",
      "translate(s, 'ab', 'c')",
      "regexp_replace(s, '[aeiou]', '', 'g')",
      "string_to_array(s, ' ')",
      "regexp_split_to_array(s, '\\s')",
      "s LIKE '%a_c%q'",
      'to_tsvector(s)',
      'to_jsonb(s)::text',
      "encode(s::bytea, 'escape')",
      'quote_literal(s)',
      'show_trgm(s)',
    ].map(callOn(4)),
  ),
  ...Object.fromEntries(
    ["string_to_array(s, ' ')::text::text[]", "to_json(string_to_array(s, ' '))::jsonb"].map(callOn(1)),
  ),
};

const STUCK_MS = 10_000;
const QUIET_MS = 400;

const cpuOf = (pid) => Number.parseInt(fs.readFileSync(`/proc/${pid}/schedstat`, 'latin1'), 10) / 1e6;

/** Starts a server or a lab whose turns are measured. */
export async function metered(start) {
  const folder = scratchFolder();
  const log = path.join(folder, 'turns');
  const meter = new URL('turn-meter.mjs', import.meta.url).href;
  const server = await start({ env: { NODE_OPTIONS: `--import=${meter}`, TURN_LOG: log }, sourceMaps: false });
  const pids = server.nodes?.map(({ pid }) => pid) ?? [server.pid];
  const cpu = () => pids.reduce((sum, pid) => sum + cpuOf(pid), 0);
  const busiestSince = (before) => Math.round(Math.max(...pids.map((pid, i) => cpuOf(pid) - before[i])));
  const client = await server.connect();

  /**
   * Cancels a statement once the nodes have spent `budgetMs` on it. It gives the longest stretch without a turn, and
   * what the busiest node spent from the request until the client had its answer, and for a while afterwards. All
   * are milliseconds of CPU.
   */
  async function interrupt(sql, budgetMs) {
    fs.writeFileSync(log, '');
    await client.query('BEGIN');
    let outcome;
    const running = client.query(sql.replaceAll('FOLDER', folder)).then(
      () => (outcome = 'finished'),
      (error) => (outcome = error.code === '57014' ? 'cancelled' : error.message),
    );
    for (const end = cpu() + budgetMs; !outcome && cpu() < end; ) await sleep(5);
    const before = pids.map(cpuOf);
    if (!outcome) net.connect(server.port, '127.0.0.1').end(serialize.cancel(client.processID, client.secretKey));
    for (const end = cpu() + STUCK_MS; !outcome; await sleep(1)) {
      if (cpu() < end) continue;
      for (const pid of pids) process.kill(pid, 'SIGKILL');
      throw new Error(`this does not stop: ${sql}`);
    }
    await running;
    const toStop = busiestSince(before);
    await client.query('ROLLBACK');
    const stopped = pids.map(cpuOf);
    await sleep(QUIET_MS);
    const longest = Math.max(0, ...fs.readFileSync(log, 'utf8').split('\n').map(Number));
    return { outcome, longest, toStop, afterwards: busiestSince(stopped) };
  }

  const remove = () => server.remove().then(() => fs.rmSync(folder, { recursive: true }));
  return { client, interrupt, remove };
}
