// Bulk work on two million rows, beside PostgreSQL.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { peakMegabytes, scratchFolder, startLab, startServer } from '../test/support/servers.mjs';
import { startTunedPostgres } from './measure.mjs';

const ROWS = Number(process.env.ROWS ?? 2e6);
const folder = scratchFolder();
const file = path.join(folder, 'rows.tsv');
const COLUMNS = '(id int PRIMARY KEY, customer int, amount numeric(10, 2), note text)';
const SOURCE = `SELECT n, (n::bigint * 7919) % 100003, n % 10000 / 100.0, 'note ' || n FROM generate_series(1, ${ROWS}) n`;
for (let from = 1; from <= ROWS; from += 1e5) {
  const line = (n) => `${n}\t${(n * 7919) % 100003}\t${((n % 10000) / 100).toFixed(2)}\tnote ${n}\n`;
  fs.appendFileSync(file, Array.from({ length: Math.min(1e5, ROWS + 1 - from) }, (_, i) => line(from + i)).join(''));
}

const STEPS = {
  COPY: `\\copy a FROM '${file}'`,
  'INSERT ... SELECT': `INSERT INTO b ${SOURCE}`,
  'CREATE INDEX': 'CREATE INDEX ON a (customer)',
  'UPDATE of every row': 'UPDATE b SET customer = customer + 1',
  'INSERT in random key order': `INSERT INTO c SELECT (n::bigint * 7919) % 100000007, n, 0, '' FROM generate_series(1, ${ROWS}) n`,
  'DELETE of every row': 'DELETE FROM c',
};

async function psql({ url }, sql) {
  const start = performance.now();
  const [code] = await once(
    spawn('psql', ['-qX', '-v', 'ON_ERROR_STOP=1', '-c', sql, url], { stdio: 'inherit' }),
    'exit',
  );
  if (code !== 0) throw new Error(`failed: ${sql}`);
  return ((performance.now() - start) / 1000).toFixed(1);
}

const [skerry, postgres] = [await (process.env.LAB ? startLab() : startServer()), await startTunedPostgres()];
for (const server of [skerry, postgres])
  for (const table of 'abc') await psql(server, `CREATE TABLE ${table} ${COLUMNS}`);
const peak = () => Math.max(...(skerry.nodes ?? [skerry]).map(({ pid }) => peakMegabytes(pid))).toFixed(0);
for (const [name, sql] of Object.entries(STEPS)) {
  const own = await psql(skerry, sql);
  // Neither may be timed while the other is still writing in the background.
  const background = await psql(skerry, 'CALL skerry.await_placement()');
  const other = await psql(postgres, sql);
  await psql(postgres, 'CHECKPOINT');
  console.log(
    `${name}: Skerry ${own} s (then ${background} s in the background, peak ${peak()} MB), PostgreSQL ${other} s`,
  );
}
for (const server of [skerry, postgres]) await server.remove();
fs.rmSync(folder, { recursive: true });
