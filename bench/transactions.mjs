// pgbench at scale 10 and sysbench, on one node.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { PASSWORD, peakMegabytes, startServer } from '../test/support/servers.mjs';
import { alternate, median, pgbench, report, startTunedPostgres } from './measure.mjs';

const run = promisify(execFile);
const servers = [await startServer(), await startTunedPostgres()];
const compare = async (name, measure) => report(name, 'tps', (await alternate(servers, 3, measure)).map(median));

for (const { url } of servers) await run('pgbench', ['-i', '-s', '10', '-q', url]);
for (const [name, script] of Object.entries({ 'select-only': 'select-only', 'TPC-B': 'tpcb-like' })) {
  for (const server of servers) await pgbench(server, ['-b', script, '-c', '16', '-T', '3']);
  for (const [clients, mode] of [
    [16, 'simple'],
    [16, 'prepared'],
    [1, 'prepared'],
  ]) {
    await compare(`${name}, ${clients} clients, ${mode}`, (server) =>
      pgbench(server, ['-b', script, '-M', mode, '-c', `${clients}`, '-T', '3']),
    );
  }
}

async function sysbench({ port }, command) {
  const target = {
    'db-driver': 'pgsql',
    'pgsql-host': '127.0.0.1',
    'pgsql-port': port,
    'pgsql-user': 'postgres',
    'pgsql-db': 'postgres',
  };
  const flags = Object.entries({ ...target, 'pgsql-password': PASSWORD, 'table-size': 100_000, threads: 16, time: 4 });
  const { stdout } = await run('sysbench', [
    'oltp_read_write',
    ...flags.map(([flag, value]) => `--${flag}=${value}`),
    command,
  ]);
  return Number(/transactions: +\d+ +\(([\d.]+)/.exec(stdout)?.[1]);
}
for (const server of servers) await sysbench(server, 'prepare');
await compare('sysbench oltp_read_write, 16 threads', (server) => sysbench(server, 'run'));
console.log(`Skerry's peak memory: ${peakMegabytes(servers[0].pid).toFixed(0)} MB`);
for (const server of servers) await server.remove();
