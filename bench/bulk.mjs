// Moving many rows through psql: COPY in and out, a large result, an index build, and lookups before a load settles.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { peakMegabytes, startServer } from '../test/support/servers.mjs';
import { report, startTunedPostgres, timed } from './measure.mjs';

const ROWS = Number(process.env.ROWS ?? 3e6);
const servers = [await startServer(), await startTunedPostgres()];
const psql = ({ url }, sql, output = '/dev/null') =>
  execFileSync('psql', [url, '-qAtX', '-v', 'ON_ERROR_STOP=1', '-o', output, '-c', sql]);
const file = path.join(servers[0].data, 'rows.txt');
psql(
  servers[1],
  `COPY (SELECT n, n::bigint * 7919 % 100003, (n % 100000 / 100.0)::numeric(10, 2), 'customer ' || n % 5000,
  date '2020-01-01' + n % 2000 FROM generate_series(1, ${ROWS}) n) TO STDOUT`,
  file,
);

for (const server of servers)
  psql(server, 'CREATE TABLE sale (id int PRIMARY KEY, item int, amount numeric(10, 2), who text, day date)');
for (const [name, sql] of Object.entries({
  'COPY in': `\\copy sale FROM '${file}'`,
  'COPY out': 'COPY sale TO STDOUT',
  'a third of the rows as a result': `SELECT * FROM sale WHERE id <= ${ROWS / 3}`,
  'CREATE INDEX': 'CREATE INDEX ON sale (item)',
})) {
  const times = [];
  for (const [i, server] of servers.entries()) {
    times.push(await timed(() => psql(server, sql)));
    // Each system finishes its background work before the other is timed.
    psql(server, ['CALL skerry.await_placement()', 'CHECKPOINT'][i]);
  }
  report(`${name}, ${ROWS} rows`, 'ms', times);
}
console.log(`Skerry's peak memory: ${peakMegabytes(servers[0].pid).toFixed(0)} MB`);
fs.rmSync(file);
const theirs = await (await servers[1].connect()).value("SELECT pg_total_relation_size('sale')");
await servers[0].stop();
report('on disk, with the index and the column copy', 'MB', [
  fs.statSync(path.join(servers[0].data, 'stores/n1/base.sqlite')).size / 2 ** 20,
  theirs / 2 ** 20,
]);

servers[0] = await startServer({ data: servers[0].data });
const atOnce = [];
for (const server of servers) {
  const client = await server.connect();
  await client.query(`CREATE TABLE fresh AS SELECT * FROM sale WHERE id <= ${ROWS / 3}; CREATE INDEX ON fresh (item)`);
  atOnce.push(
    await timed(async () => {
      for (let n = 0; n < 1000; n++) await client.query('SELECT * FROM fresh WHERE item = $1', [n * 97]);
    }),
  );
}
report('1,000 lookups straight after a load', 'ms', atOnce);
for (const server of servers) await server.remove();
