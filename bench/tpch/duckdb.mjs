// DuckDB, as the limit for analytics. It runs in this process, on PostgreSQL's copy of the data.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { scratchFolder } from '../../test/support/servers.mjs';
import { TABLES } from './generate.mjs';
import { createTable } from './load.mjs';

export async function openDuckDb(file) {
  const instance = await DuckDBInstance.create(file, { autoinstall_known_extensions: 'false' });
  const connection = await instance.connect();
  return {
    connect: () => ({ query: (sql) => connection.runAndReadAll(sql) }),
    load: (postgres) => load(connection, postgres),
    stop() {
      connection.closeSync();
      instance.closeSync();
    },
  };
}

async function load(connection, postgres) {
  const folder = scratchFolder();
  for (const table of TABLES) {
    const file = path.join(folder, table);
    execFileSync('psql', [postgres.url, '-qX', '-o', file, '-c', `COPY ${table} TO STDOUT CSV`]);
    // It needs no keys for these queries, and its char(n) is not padded.
    await connection.run(createTable(table).replace(/, PRIMARY KEY \(.*?\)| PRIMARY KEY/g, ''));
    await connection.run(`COPY ${table} FROM '${file}' (HEADER false)`);
    for (const [, column] of createTable(table).matchAll(/(\w+) char\(\d\d/g))
      await connection.run(`UPDATE ${table} SET ${column} = rtrim(${column})`);
    await connection.run(`CREATE OR REPLACE TABLE ${table} AS FROM ${table}`);
  }
  fs.rmSync(folder, { recursive: true });
  await connection.run('CHECKPOINT');
}
