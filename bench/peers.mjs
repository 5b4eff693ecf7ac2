// The systems that Skerry is timed beside.
import { startPostgres, urlOf } from '../test/support/servers.mjs';
import { startTunedPostgres } from './measure.mjs';

/**
 * Three PostgreSQL servers that act as one: the first holds a third of each table, and reaches the rest by
 * postgres_fdw. `folders` may be those of an earlier run.
 */
export async function startShardedPostgres(folders = []) {
  const settings = { shared_buffers: '1GB', work_mem: '256MB', max_wal_size: '8GB' };
  const servers = [
    await startTunedPostgres(folders[0]),
    await startPostgres(settings, folders[1]),
    await startPostgres(settings, folders[2]),
  ];
  const clients = await Promise.all(servers.map((server) => server.connect()));
  const [front] = clients;
  await front.query('CREATE EXTENSION IF NOT EXISTS postgres_fdw');
  for (const setting of ['enable_partitionwise_join', 'enable_partitionwise_aggregate']) {
    await front.query(`ALTER DATABASE postgres SET ${setting} = on; SET ${setting} = on`);
  }
  for (const i of [1, 2]) {
    await front.query(`CREATE SERVER IF NOT EXISTS s${i} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '${servers[i].port}',
        dbname 'postgres', fetch_size '10000', batch_size '1000', async_capable 'true');
      ALTER SERVER s${i} OPTIONS (SET port '${servers[i].port}');
      CREATE USER MAPPING IF NOT EXISTS FOR postgres SERVER s${i} OPTIONS (user 'postgres', password '${new URL(urlOf(0)).password}')`);
  }
  return {
    ...servers[0],
    clients,
    /** `key` is each part's own primary key, since a table with foreign parts can have none. */
    async createSharded(table, columns, by, key) {
      await front.query(`CREATE TABLE ${table} (${columns}) PARTITION BY HASH (${by})`);
      for (const [i, client] of clients.entries()) {
        const bound = `FOR VALUES WITH (MODULUS 3, REMAINDER ${i})`;
        await client.query(`CREATE TABLE ${table}_${i} (${columns}${key ? `, PRIMARY KEY (${key})` : ''})`);
        if (i === 0) await front.query(`ALTER TABLE ${table} ATTACH PARTITION ${table}_0 ${bound}`);
        else await front.query(`CREATE FOREIGN TABLE ${table}_${i} PARTITION OF ${table} ${bound} SERVER s${i}`);
      }
    },
    async stop() {
      for (const server of servers) await server.stop();
    },
    async remove() {
      for (const server of servers) await server.remove();
    },
  };
}
