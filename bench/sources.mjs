// Attached sources beside what people use without Skerry: a Node loop, the sqlite3 shell, and postgres_fdw.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import Database from 'better-sqlite3';
import { PASSWORD, scratchFolder, startServer } from '../test/support/servers.mjs';
import { lite, talkTo } from '../test/support/sources.mjs';
import { alternate, median, report, startTunedPostgres, timed } from './measure.mjs';

const ROWS = Number(process.env.ROWS ?? 5e6);
const parts = (process.env.PARTS ?? 'files,large,postgres').split(',');
const folder = scratchFolder();
const server = await startServer();
const db = await talkTo(server);

const sales = (
  rows,
) => `CREATE TABLE sale (id INTEGER PRIMARY KEY, kind TEXT, quantity INTEGER, amount REAL, at DATETIME);
  WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < ${rows})
  INSERT INTO sale SELECT i, 'kind ' || (i * 7919 % 12), i % 9, i * 31 % 1000 / 4.0, datetime(1.7e9 + i * 7, 'unixepoch') FROM s`;
const GROUPED = 'SELECT kind, count(*), sum(quantity), sum(amount) FROM sale GROUP BY kind';

async function race(name, ours, theirs, peer) {
  const runs = await alternate([ours, theirs], 5, timed);
  report(name, 'ms', runs.map(median), peer);
  report(
    '  the first run',
    'ms',
    runs.map(([first]) => first),
    peer,
  );
}

for (const rows of parts.includes('files') ? [20, 1000] : []) {
  const files = Array.from({ length: 2000 }, (_, i) => path.join(folder, `${rows}/${i}.db`));
  lite(files[0], sales(rows));
  for (const file of files.slice(1)) fs.copyFileSync(files[0], file);
  console.log(
    `attaching 2,000 files: ${(await timed(() => db.attach(`sites${rows}`, path.join(folder, `${rows}/*.db`)))).toFixed(0)} ms`,
  );
  await db.query(`SET search_path = sites${rows}`);
  const loop = () => {
    const totals = new Map();
    for (const file of files) {
      const site = new Database(file, { readonly: true });
      for (const [kind, count] of site.prepare(GROUPED).raw().all()) totals.set(kind, (totals.get(kind) ?? 0) + count);
      site.close();
    }
  };
  await race(`grouped sums over 2,000 files of ${rows} rows`, () => db.rows(GROUPED), loop, 'Node loop');
  console.log(
    `one _source: ${(await timed(() => db.rows("SELECT count(*) FROM sale WHERE _source = '7'"))).toFixed(1)} ms`,
  );
}

if (parts.includes('large')) {
  const file = path.join(folder, 'large.db');
  lite(file, sales(ROWS));
  await db.attach('large', file);
  await db.query('SET search_path = large');
  for (const [name, sql] of Object.entries({
    sums: 'SELECT count(*), sum(quantity), sum(amount) FROM sale',
    'a filtered sum': "SELECT sum(amount) FROM sale WHERE quantity > 4 AND kind <> 'kind 3'",
    'a sum over a time range': "SELECT sum(amount) FROM sale WHERE at >= '2024-03-01' AND at < '2024-06-01'",
    'grouped sums': GROUPED,
  }))
    await race(
      `${name}, one file`,
      () => db.rows(sql),
      () => execFileSync('sqlite3', [file, sql]),
      'sqlite3',
    );
}

if (parts.includes('postgres')) {
  const [remote, local] = [await startTunedPostgres(), await startTunedPostgres()];
  const [there, fdw] = [await talkTo(remote), await talkTo(local)];
  await there.query(`CREATE UNLOGGED TABLE event AS SELECT n AS id, n % 1000 AS amount, 'note ' || n AS note FROM generate_series(1, ${ROWS}) n;
    ALTER TABLE event ADD PRIMARY KEY (id); ANALYZE event`);
  await fdw.query('CREATE EXTENSION postgres_fdw');
  for (const client of [db, fdw]) {
    await client.query(`RESET search_path;
      CREATE SERVER remote FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '${remote.port}', dbname 'postgres');
      CREATE USER MAPPING FOR CURRENT_USER SERVER remote OPTIONS (user 'postgres', password '${PASSWORD}');
      IMPORT FOREIGN SCHEMA public FROM SERVER remote INTO public;
      CREATE TABLE watched AS SELECT n * ${Math.floor(ROWS / 1000)} AS id FROM generate_series(1, 1000) n; ANALYZE watched`);
  }
  const sql = 'SELECT count(*), sum(amount), max(note) FROM watched JOIN event USING (id)';
  assert.deepEqual(await db.rows(sql), await fdw.rows(sql));
  await race(
    '1,000 own rows joined with a server',
    () => db.rows(sql),
    () => fdw.rows(sql),
    'postgres_fdw',
  );
  await fdw.query("ALTER SERVER remote OPTIONS (ADD use_remote_estimate 'true')");
  await race(
    '  with use_remote_estimate',
    () => db.rows(sql),
    () => fdw.rows(sql),
    'postgres_fdw',
  );
  await Promise.all([remote.remove(), local.remove()]);
}

await server.remove();
fs.rmSync(folder, { recursive: true });
