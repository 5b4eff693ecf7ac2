// How the server's CPU time and peak memory grow when one thing is ten times its usual size. A ratio near 10 is linear.
// `SCALE=0.1` makes every size smaller, and `ONLY=pattern` picks cases.
import fs from 'node:fs';
import path from 'node:path';
import { cpuSeconds, peakMegabytes, scratchFolder, startServer } from '../test/support/servers.mjs';
import { lite } from '../test/support/sources.mjs';

const SCALE = Number(process.env.SCALE ?? 1);
const folder = scratchFolder();
const list = (count, item, separator = ', ') => Array.from({ length: count }, (_, i) => item(i)).join(separator);
const each = (count, statement) => Array.from({ length: count }, (_, i) => statement(i));

const TABLE = 'CREATE TABLE t (id int PRIMARY KEY, k int, s text)';
const rows = (count) => `INSERT INTO t SELECT n, n * 7 % 1000, md5(n::text) FROM generate_series(1, ${count}) n`;
const tables = (count) => each(count, (i) => `CREATE TABLE t${i} (id serial PRIMARY KEY, s text UNIQUE)`);
const partitions = (count) =>
  each(count, (i) => `CREATE TABLE p${i} PARTITION OF t FOR VALUES FROM (${i}) TO (${i + 1})`);

function files(count) {
  const first = path.join(folder, `${count}/0.db`);
  lite(first, 'CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1), (2)');
  for (let i = 1; i < count; i++) fs.copyFileSync(first, path.join(folder, `${count}/${i}.db`));
  return `CREATE SERVER f${count} FOREIGN DATA WRAPPER sqlite OPTIONS (path '${folder}/${count}/*.db')`;
}

/** The usual size, what to prepare, and what to measure. */
const CASES = {
  'rows, loaded and indexed': [30_000, () => TABLE, (n) => [rows(n), 'CREATE INDEX ON t (s)']],
  'rows, updated': [30_000, (n) => [TABLE, rows(n)], () => 'UPDATE t SET k = k + 1'],
  'rows per INSERT': [
    5000,
    () => TABLE,
    (n) => `INSERT INTO t VALUES ${list(n, (i) => `(${i}, ${i % 9}, 'row ${i}')`)}`,
  ],
  'IN-list items, on a key': [
    10_000,
    () => [TABLE, rows(1000)],
    (n) => `SELECT count(*) FROM t WHERE id IN (${list(n, String)})`,
  ],
  'IN-list items, of text': [
    10_000,
    () => [TABLE, rows(1000)],
    (n) => `SELECT count(*) FROM t WHERE s NOT IN (${list(n, (i) => `'${i}'`)})`,
  ],
  'IN-list pairs': [
    500,
    () => [TABLE, rows(1000)],
    (n) => `SELECT count(*) FROM t WHERE (id, k) IN (${list(n, (i) => `(${i}, 7)`)})`,
  ],
  'OR terms': [
    500,
    () => [TABLE, rows(1000)],
    (n) => `SELECT count(*) FROM t WHERE ${list(n, (i) => `id = ${i} AND k > 1`, ' OR ')}`,
  ],
  parameters: [
    2000,
    () => TABLE,
    (n) => ({
      text: `INSERT INTO t VALUES ${list(n, (i) => `($${2 * i + 1}, $${2 * i + 2})`)}`,
      values: each(2 * n, String),
    }),
  ],
  'statements in a query': [1000, () => TABLE, (n) => list(n, (i) => `INSERT INTO t VALUES (${i})`, ';')],
  savepoints: [
    500,
    () => TABLE,
    (n) => ['BEGIN', ...each(n, (i) => `SAVEPOINT s; INSERT INTO t VALUES (${i})`), 'COMMIT'],
  ],
  columns: [
    160,
    (n) => `CREATE TABLE t (${list(n, (i) => `c${i} int`)})`,
    (n) => [
      `INSERT INTO t VALUES (${list(n, String)})`,
      `SELECT ${list(n, (i) => `c${i} + 1`)} FROM t`,
      `UPDATE t SET ${list(n, (i) => `c${i} = 2`)}`,
    ],
  ],
  'WITH queries': [
    50,
    () => [],
    (n) => `WITH c0 AS (SELECT 1 a), ${list(n, (i) => `c${i + 1} AS (SELECT a + 1 a FROM c${i})`)} TABLE c${n}`,
  ],
  'UNION ALL branches': [40, () => TABLE, (n) => list(n, (i) => `SELECT id FROM t WHERE k = ${i}`, ' UNION ALL ')],
  joins: [10, () => TABLE, (n) => `SELECT 1 FROM t ${list(n, (i) => `JOIN t t${i} ON t${i}.id = t.k`, ' ')}`],
  'tables, made': [200, () => [], tables],
  'tables, made in one transaction': [200, () => [], (n) => tables(n).join(';')],
  'tables, each used': [200, tables, (n) => each(n, (i) => `INSERT INTO t${i} (s) VALUES ('x')`)],
  'tables, dropped': [200, tables, () => 'DROP SCHEMA public CASCADE'],
  partitions: [50, () => `${TABLE} PARTITION BY RANGE (id)`, (n) => [...partitions(n), rows(n - 1), 'TABLE t']],
  'lookups among partitions': [
    50,
    (n) => [`${TABLE} PARTITION BY RANGE (id)`, ...partitions(n), rows(n - 1)],
    () => each(2000, (i) => `SELECT s FROM t WHERE id = ${i % 50}`),
  ],
  'roles, each granted': [
    100,
    () => TABLE,
    (n) => each(n, (i) => `CREATE ROLE r${n}_${i}; GRANT SELECT ON t TO r${n}_${i}`),
  ],
  'array items, added in a routine': [
    50_000,
    () => [],
    (n) => `DO 'DECLARE a int[]; b int[]; BEGIN FOR i IN 1..${n} LOOP a[i] := i; b := b || a[i]; END LOOP; END'`,
  ],
  'advisory locks': [
    2000,
    () => [],
    (n) => ['lock', 'unlock'].map((verb) => `SELECT count(pg_advisory_${verb}(n)) FROM generate_series(1, ${n}) n`),
  ],
  files: [
    200,
    files,
    (n) => [`IMPORT FOREIGN SCHEMA main FROM SERVER f${n} INTO public`, 'SELECT _source, sum(n) FROM t GROUP BY 1'],
  ],
};

console.log('case | usual size | CPU ms | at ten times | ratio | peak MB');
for (const [name, [usual, prepare, work]] of Object.entries(CASES)) {
  if (!new RegExp(process.env.ONLY ?? '').test(name)) continue;
  const server = await startServer({ sourceMaps: false });
  const admin = await server.connect();
  const size = Math.ceil(usual * SCALE);
  const times = [];
  // The first run only warms the code up.
  for (const count of [size + 1, size, 10 * size]) {
    await admin.query(`CREATE DATABASE d${count}`);
    const client = await server.connect(`d${count}`);
    for (const statement of [prepare(count)].flat()) await client.query(statement);
    const before = cpuSeconds(server.pid);
    for (const statement of [work(count)].flat()) await client.query(statement);
    times.push(Math.round(1000 * (cpuSeconds(server.pid) - before)));
    await client.end();
  }
  const [, once, tenfold] = times;
  console.log(
    [name, size, once, tenfold, (tenfold / once).toFixed(1), peakMegabytes(server.pid).toFixed(0)].join(' | '),
  );
  await admin.end();
  await server.remove();
}
fs.rmSync(folder, { recursive: true });
