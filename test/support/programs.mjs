import { execFile } from 'node:child_process';
import path from 'node:path';
import { POSTGRES_BIN, urlOf } from './servers.mjs';

/** Gives what a program printed. If it fails, the error has what it complained of. */
export function run(program, args, input = '') {
  return new Promise((resolve, reject) => {
    const env = { ...process.env, PGTZ: 'UTC', PGCLIENTENCODING: 'UTF8', PYTHONDONTWRITEBYTECODE: '1' };
    const child = execFile(program, args, { env, maxBuffer: 2 ** 28 }, (error, stdout, stderr) =>
      error ? reject(new Error(`${path.basename(program)}: ${stderr || error.message}`)) : resolve(stdout),
    );
    child.stdin.on('error', () => {}).end(input);
  });
}

export const runPostgresTool = (name, args, input) => run(path.join(POSTGRES_BIN, name), args, input);

export const psql = (url, script) => runPostgresTool('psql', ['-Xq', '-v', 'ON_ERROR_STOP=1', url], script);

let databases = 0;

/** Gives its URL. */
export async function newDatabase(server, port = server.port) {
  const name = `db_${databases++}`;
  const admin = await server.connect();
  await admin.query(`CREATE DATABASE ${name}`);
  await admin.end();
  return urlOf(port, name);
}
