// Starts real servers on loopback, each on a port and in a folder of its own. Tests and benchmarks share it.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import readline from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import pg from 'pg';

export const SKERRY = fileURLToPath(new URL('../../dist/skerry.js', import.meta.url));
export const PASSWORD = 'test-password';
export const POSTGRES_BIN = process.env.POSTGRES_BIN ?? '/usr/lib/postgresql/15/bin';

export const scratchFolder = () => fs.mkdtempSync(path.join(os.tmpdir(), 'skerry-'));
export const urlOf = (port, database = 'postgres') => `postgres://postgres:${PASSWORD}@127.0.0.1:${port}/${database}`;

/** Whether a program is there. A test may skip without it, but never in CI. */
export function has(program) {
  const folders = path.isAbsolute(program) ? [''] : process.env.PATH.split(path.delimiter);
  if (folders.some((folder) => fs.existsSync(path.join(folder, program)))) return true;
  if (process.env.CI) throw new Error(`${program} is needed in CI`);
  console.warn(`skipping the tests that need ${program}`);
  return false;
}

export const hasPostgres = () => has(path.join(POSTGRES_BIN, 'postgres'));

export async function freePort() {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Retries until `check` gives something true, and returns that. */
export async function eventually(check, timeoutMs = 30_000) {
  for (const deadline = Date.now() + timeoutMs; ; await sleep(25)) {
    try {
      const result = await check();
      if (result) return result;
      throw new Error(`still not true after ${timeoutMs} ms: ${check}`);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Values come as the server's own text, and rows as arrays. */
export async function connect(port, database) {
  const client = new pg.Client({
    connectionString: urlOf(port, database),
    types: { getTypeParser: () => (text) => text },
  });
  client.on('error', () => {});
  await client.connect();
  client.rows = async (text, values) => (await client.query({ text, values, rowMode: 'array' })).rows;
  client.value = async (text, values) => (await client.rows(text, values))[0]?.[0];
  return client;
}

function handleOf(child, data, port, stopSignal) {
  const exited = once(child, 'exit');
  const end = async (signal) => {
    child.kill(signal);
    return (await exited)[0];
  };
  return {
    data,
    port,
    pid: child.pid,
    url: urlOf(port),
    connect: (database) => connect(port, database),
    /** These two keep the folder, so that the server can start on it again. */
    stop: () => end(stopSignal),
    kill: () => end('SIGKILL'),
    async remove() {
      await end(stopSignal);
      fs.rmSync(data, { recursive: true, force: true });
    },
  };
}

/** `onLog` takes each line that would go to standard error. */
async function startSkerry(command, options) {
  const { program = SKERRY, data = scratchFolder(), args = [], env = {}, sourceMaps = true, user, onLog } = options;
  const child = spawn(
    process.execPath,
    [...(sourceMaps ? ['--enable-source-maps'] : []), program, command, '--data', data, '--port', '0', ...args],
    {
      env: { ...process.env, SKERRY_PASSWORD: PASSWORD, SKERRY_LOG_LEVEL: 'error', ...env },
      stdio: ['ignore', 'pipe', onLog ? 'pipe' : 'inherit'],
      ...user,
    },
  );
  if (onLog) readline.createInterface(child.stderr).on('line', onLog);
  const killChild = () => child.kill();
  process.once('exit', killChild);
  child.once('exit', () => process.off('exit', killChild));
  let output = '';
  await new Promise((resolve, reject) => {
    child.stdout.on('data', (chunk) => {
      output += chunk;
      if (/ -p \d+ /.test(output)) resolve();
    });
    child.once('exit', (code) => reject(new Error(`skerry ${command} ended with ${code}`)));
  });
  return { ...handleOf(child, data, Number(/ -p (\d+) /.exec(output)[1]), 'SIGTERM'), output };
}

export const startServer = (options = {}) => startSkerry('serve', options);

export async function startLab(options = {}) {
  const lab = await startSkerry('lab', options);
  return { ...lab, nodes: JSON.parse(fs.readFileSync(path.join(lab.data, 'lab.json'), 'utf8')).nodes };
}

/** PostgreSQL refuses to run as root, so root runs it as the `postgres` user. */
export async function startPostgres(settings = { fsync: 'off' }, data = scratchFolder()) {
  const id = (flag) => Number(execFileSync('id', [flag, 'postgres']));
  const options = { cwd: data, ...(process.getuid?.() === 0 && { uid: id('-u'), gid: id('-g') }) };
  if (options.uid) fs.chownSync(data, options.uid, options.gid);
  fs.writeFileSync(path.join(data, 'password'), PASSWORD);
  const init = [
    '-D',
    'db',
    '-U',
    'postgres',
    '-E',
    'UTF8',
    '--locale=C',
    '-A',
    'scram-sha-256',
    '--pwfile=password',
    '--no-sync',
  ];
  if (!fs.existsSync(path.join(data, 'db'))) execFileSync(path.join(POSTGRES_BIN, 'initdb'), init, options);
  const port = await freePort();
  const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', timezone: 'UTC', ...settings };
  const flags = Object.entries(all).map(([name, value]) => `--${name}=${value}`);
  const child = spawn(path.join(POSTGRES_BIN, 'postgres'), ['-D', 'db', ...flags], { ...options, stdio: 'ignore' });
  process.once('exit', () => child.kill('SIGINT'));
  await (await eventually(() => connect(port))).end();
  return handleOf(child, data, port, 'SIGINT');
}

/** A process's highest resident memory so far. */
export const peakMegabytes = (pid) =>
  Number(/VmHWM:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;

/** The CPU time of all of a process's threads so far. */
export function cpuSeconds(pid) {
  const [user, system] = fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13);
  return (Number(user) + Number(system)) / 100;
}
