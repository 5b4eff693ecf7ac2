// Starts each system with the TPC-H tables in it. Under KEEP, its folder stays for the next run to start from.
import fs from 'node:fs';
import path from 'node:path';
import { scratchFolder, startLab, startServer } from '../../test/support/servers.mjs';
import { startTunedPostgres, timed } from '../measure.mjs';
import { startShardedPostgres } from '../peers.mjs';
import { openDuckDb } from './duckdb.mjs';
import { FOREIGN_KEY_INDEXES, loadShardedTpch, loadTpch, spreadOver } from './load.mjs';

const { KEEP } = process.env;

/** What `compute` gives, which under KEEP is computed only once. */
export async function kept(name, compute) {
  if (!KEEP) return compute();
  const file = path.resolve(KEEP, name);
  if (!fs.existsSync(file)) fs.writeFileSync(file, JSON.stringify(await compute()));
  return JSON.parse(fs.readFileSync(file, 'utf8'));
}

/** `start` gets a function that gives a folder by name. A load that was cut short is begun again. */
async function side(name, start, load) {
  const root = KEEP ? path.resolve(KEEP, name) : scratchFolder();
  const record = path.join(root, 'load-ms');
  if (!fs.existsSync(record)) fs.rmSync(root, { recursive: true, force: true });
  const server = await start((part) => {
    fs.mkdirSync(path.join(root, part), { recursive: true });
    return path.join(root, part);
  });
  const client = await server.connect();
  if (!fs.existsSync(record)) fs.writeFileSync(record, `${await timed(() => load(client, server))}`);
  return {
    server,
    client,
    loadMs: Number(fs.readFileSync(record, 'utf8')),
    async close() {
      await server.stop();
      if (!KEEP) fs.rmSync(root, { recursive: true });
    },
  };
}

export const skerrySide = (scale, nodes) =>
  side(
    `skerry-${scale}-on-${nodes}`,
    (folder) =>
      nodes > 1
        ? startLab({ data: folder('data'), args: ['--nodes', `${nodes}`] })
        : startServer({ data: folder('data') }),
    async (client) => {
      await loadTpch(client, { scale, optionsFor: nodes > 1 ? spreadOver(nodes) : undefined });
      await client.query('CALL skerry.await_placement()');
    },
  );

export const postgresSide = (scale) =>
  side(
    `postgres-${scale}`,
    (folder) => startTunedPostgres(folder('data')),
    (client) => loadTpch(client, { scale, indexes: FOREIGN_KEY_INDEXES }),
  );

export const shardedPostgresSide = (scale) =>
  side(
    `postgres-fdw-${scale}`,
    (folder) => startShardedPostgres(['a', 'b', 'c'].map(folder)),
    (_, server) => loadShardedTpch(server, { scale }),
  );

export const duckDbSide = (scale, postgres) =>
  side(
    `duckdb-${scale}`,
    (folder) => openDuckDb(path.join(folder('data'), 'tpch.duckdb')),
    (_, database) => database.load(postgres.server),
  );
