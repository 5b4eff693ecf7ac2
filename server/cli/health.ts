import pg from 'pg';
import { UsageError } from './data-folder.ts';

const TIMEOUT_MS = 5000;

/** Succeeds only if the node takes a login and can get a snapshot, which needs its cluster. */
export async function health({ host, port }: { host: string; port: number }): Promise<void> {
  const client = new pg.Client({
    host: host === '0.0.0.0' || host === '::' ? 'localhost' : host,
    port,
    user: 'postgres',
    database: 'postgres',
    password: process.env.SKERRY_PASSWORD ?? '',
    connectionTimeoutMillis: TIMEOUT_MS,
    query_timeout: TIMEOUT_MS,
  });
  try {
    await client.connect();
    const { rows } = await client.query('SELECT name, state FROM skerry.nodes');
    console.log(rows.map(({ name, state }) => `${name} ${state}`).join(', '));
  } catch (error) {
    throw new UsageError(`the node on port ${port} is not serving: ${(error as Error).message || 'no connection'}`);
  }
}
