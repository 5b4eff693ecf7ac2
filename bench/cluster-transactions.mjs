// TPC-B on three nodes, with one copy of each row. Skerry commits on all nodes or none; postgres_fdw does not.
import { startLab } from '../test/support/servers.mjs';
import { alternate, median, pgbench, report } from './measure.mjs';
import { startShardedPostgres } from './peers.mjs';

const { SCALE = 10, SECONDS = 4, ROUNDS = 3 } = process.env;

const TABLES = {
  pgbench_accounts: [
    'aid',
    'aid int NOT NULL, bid int, abalance int, filler char(84)',
    "n, (n - 1) / 100000 + 1, 0, ''",
    1e5 * SCALE,
  ],
  pgbench_tellers: [
    'tid',
    'tid int NOT NULL, bid int, tbalance int, filler char(84)',
    'n, (n - 1) / 10 + 1, 0',
    10 * SCALE,
  ],
  pgbench_branches: ['bid', 'bid int NOT NULL, bbalance int, filler char(88)', 'n, 0', SCALE],
  pgbench_history: ['aid', 'tid int, bid int, aid int, delta int, mtime timestamp, filler char(22)'],
};

const servers = [await startLab(), await startShardedPostgres()];
const clients = [await servers[0].connect(), servers[1].clients[0]];
for (const [table, [key, columns, values, rows]] of Object.entries(TABLES)) {
  const options = `distribution = 'hash(${key})', fragments = 3, copies = 1`;
  await clients[0].query(`CREATE TABLE ${table} (${columns}${rows ? `, PRIMARY KEY (${key})` : ''}) WITH (${options})`);
  await servers[1].createSharded(table, columns, key, rows && key);
  for (const client of rows ? clients : [])
    await client.query(`INSERT INTO ${table} SELECT ${values} FROM generate_series(1, ${rows}) n`);
}
for (const client of servers[1].clients) await client.query('VACUUM ANALYZE');
// postgres_fdw runs its remote transactions under REPEATABLE READ, so a conflict there has to be tried again.
const runs = await alternate(servers, Number(ROUNDS), (server) =>
  pgbench(server, ['-c', '16', '-T', `${SECONDS}`, '--max-tries=0']),
);
report('TPC-B, three nodes, 16 clients', 'tps', runs.map(median));
for (const server of servers) await server.remove();
