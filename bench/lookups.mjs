// Key lookups on one node: a million rows, 16 clients.
import fs from 'node:fs';
import path from 'node:path';
import { startServer } from '../test/support/servers.mjs';
import { alternate, median, pgbench, startTunedPostgres } from './measure.mjs';

const servers = [await startServer(), await startTunedPostgres()];
for (const server of servers) {
  const client = await server.connect();
  await client.query('CREATE TABLE account (id int PRIMARY KEY, balance int, filler char(84))');
  for (let from = 0; from < 1e6; from += 1e5) {
    await client.query(`INSERT INTO account SELECT n, n % 1000, '' FROM generate_series(${from + 1}, ${from + 1e5}) n`);
  }
  if (server === servers[1]) await client.query('VACUUM ANALYZE');
  await client.end();
}
const script = path.join(servers[0].data, 'lookup.sql');
fs.writeFileSync(script, '\\set id random(1, 1000000)\nSELECT balance FROM account WHERE id = :id;\n');
for (const mode of ['simple', 'prepared']) {
  const runs = await alternate(servers, 3, (server) =>
    pgbench(server, ['-f', script, '-M', mode, '-c', '16', '-T', '4']),
  );
  const [ours, theirs] = runs.map(median);
  console.log(
    `key lookups, ${mode}: Skerry ${ours.toFixed(0)}/s, PostgreSQL ${theirs.toFixed(0)}/s, ${(ours / theirs).toFixed(2)}x`,
  );
}
for (const server of servers) await server.remove();
