import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import manifest from '../package.json' with { type: 'json' };
import { run } from './support/programs.mjs';
import {
  connect,
  eventually,
  freePort,
  has,
  PASSWORD,
  SKERRY,
  scratchFolder,
  startLab,
  startServer,
} from './support/servers.mjs';

const skerry = (...args) => run(process.execPath, [SKERRY, ...args]);
const LOAD = `SET skerry.progress_interval = 1; CREATE TABLE t (id int PRIMARY KEY, s text);
  INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, 8000) n`;

test('--version names the release, and each command has examples', async () => {
  expect(await skerry('--version')).toBe(`${manifest.version}\n`);
  const help = await skerry('--help');
  const commands = help.match(/(?<=^ {2})\w+(?= \[options\])/gm);
  expect(commands).toContain('serve');
  for (const text of [help, ...(await Promise.all(commands.map((name) => skerry(name, '--help'))))])
    expect(text).toMatch(/\nExamples:\n.*skerry /);
});

test('long work shows its progress to the client, in the log as JSON, and to other sessions', async () => {
  const [logged, told] = [[], []];
  const server = await startServer({
    env: { SKERRY_LOG_LEVEL: 'info' },
    onLog: (line) => logged.push(JSON.parse(line)),
  });
  onTestFinished(() => server.remove());
  const [client, other] = [await server.connect(), await server.connect()];
  client.on('notice', ({ message }) => told.push(message));
  const hears = async (sql, expected) => {
    await client.query(sql);
    expect(told.splice(0)).toContainEqual(expect.stringMatching(expected));
  };
  await hears(LOAD, /^loading t: [\d,]+ rows$/);
  await hears('CREATE INDEX ON t (s)', /^indexing t: [\d,]+ of about 8,000 rows \(\d+%\)$/);
  await hears('ALTER TABLE t SET (fragments = 2)', /^moving t: /);
  await hears(`CALL skerry.backup('${path.join(server.data, 'backup')}')`, /^backing up: \d+ MB$/);
  await eventually(() =>
    logged.some(({ level, node, msg }) => level === 'info' && node === 'n1' && /^loading/.test(msg)),
  );

  await other.query("BEGIN; INSERT INTO t VALUES (-5000, '')");
  const loading = client.query('INSERT INTO t SELECT -n FROM generate_series(1, 5000) n');
  const shown = 'SELECT action FROM skerry.progress WHERE done > 4000';
  expect(await eventually(() => other.value(shown))).toBe('loading t');
  await other.query('ROLLBACK');
  await loading;
  expect(await other.rows(shown)).toEqual([]);
});

test.runIf(has('script'))('a terminal gets logs as plain lines', async () => {
  const [data, port] = [scratchFolder(), await freePort()];
  const command = `exec '${process.execPath}' '${SKERRY}' serve --data '${data}' --port ${port}`;
  const terminal = spawn('script', ['-qec', command, '/dev/null'], {
    env: { ...process.env, SKERRY_PASSWORD: PASSWORD, NO_COLOR: '1' },
  });
  onTestFinished(async () => {
    terminal.stdin.write('\x03');
    await once(terminal, 'exit');
    fs.rmSync(data, { recursive: true });
  });
  let shown = '';
  terminal.stdout.on('data', (chunk) => (shown += chunk));
  await (await eventually(() => connect(port))).query(LOAD);
  await eventually(() => /^\[\d\d:\d\d:\d\d\] INFO.*: \[n1\] loading t: /m.test(shown));
});

test('a lab says so when a node ends that it did not end', async () => {
  const logged = [];
  const lab = await startLab({ args: ['--nodes=1'], onLog: (line) => logged.push(JSON.parse(line).msg) });
  onTestFinished(() => lab.remove());
  process.kill(lab.nodes[0].pid, 'SIGKILL');
  await eventually(() => logged.includes('node n1 ended with SIGKILL'));
});

test('a folder that cannot be made is an error, and stops nothing', async () => {
  const server = await startServer();
  onTestFinished(() => server.remove());
  const client = await server.connect();
  await expect(client.query("CALL skerry.backup('/proc/none/backup')")).rejects.toMatchObject({ code: '58030' });
  await expect(skerry('serve', '--data', path.join(server.data, 'format'))).rejects.toThrow('is a file');
});

test('mistakes with a backup each get a clear message', async () => {
  const server = await startServer();
  onTestFinished(() => server.remove());
  const [backup, data] = ['backup', 'restored'].map((name) => path.join(server.data, name));
  await (await server.connect()).query(`CALL skerry.backup('${backup}')`);
  await expect(skerry('restore', backup, '--data', data, '--node', 'a b')).rejects.toThrow("cannot be a node's name");
  await expect(skerry('serve', '--data', backup, '--port', '0')).rejects.toThrow('is a backup');
  fs.writeFileSync(path.join(backup, 'backup.json'), '{');
  await expect(skerry('restore', backup, '--data', data)).rejects.toThrow('backup.json is damaged');
});
