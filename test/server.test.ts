import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import Database from 'better-sqlite3';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { has, SKERRY, scratchFolder, startServer } from './support/servers.mjs';

async function start(options?) {
  const server = await startServer(options);
  onTestFinished(() => server.remove());
  return server;
}

const refusal = (...args) =>
  spawnSync(process.execPath, [SKERRY, 'serve', ...args], { encoding: 'utf8', timeout: 60_000 });

test.runIf(has('psql'))(
  'the printed command works as pasted, with a password that only the owner can read',
  async () => {
    const server = await start({ env: { SKERRY_PASSWORD: '' } });
    const command = /^ +(PGPASSWORD.*)$/m.exec(server.output)[1];
    expect(execFileSync('sh', ['-c', `${command} -Atc 'SELECT 6 * 7'`], { encoding: 'utf8' })).toBe('42\n');
    expect(fs.statSync(path.join(server.data, 'password')).mode & 0o777).toBe(0o600);
    await expect(server.connect()).rejects.toMatchObject({ code: '28P01' });
  },
);

test('a busy port, a folder in use and a format that is newer or unknown each get a clear message', async () => {
  const server = await start();
  expect(refusal('--data', server.data, '--port', '0')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/in use by another/),
  });
  const other = scratchFolder();
  onTestFinished(() => fs.rmSync(other, { recursive: true }));
  expect(refusal('--data', other, '--port', `${server.port}`).stderr).toMatch(/port \d+ on 127.0.0.1 is in use/);
  fs.writeFileSync(path.join(other, 'format'), '999');
  expect(refusal('--data', other, '--port', '0').stderr).toMatch(/has format 999/);
  fs.writeFileSync(path.join(other, 'format'), '');
  expect(refusal('--data', other, '--port', '0').stderr).toMatch(/has the unknown format ""/);
});

test.each(['stop', 'kill'])('commits survive a %s, and open transactions do not', async (end) => {
  const first = await startServer();
  const [client, open] = [await first.connect(), await first.connect()];
  await client.query('CREATE TABLE t (id int PRIMARY KEY, s text UNIQUE)');
  await client.query(
    "INSERT INTO t SELECT n, 's' || n FROM generate_series(1, 5000) n; DELETE FROM t WHERE id % 2 = 0",
  );
  await open.query("BEGIN; INSERT INTO t VALUES (0, 'open')");
  expect(await first[end]()).toBe(end === 'stop' ? 0 : null);
  const again = await (await start({ data: first.data })).connect();
  expect(await again.rows('SELECT count(*), min(id) FROM t')).toEqual([['2500', '1']]);
  expect(await again.value("SELECT id FROM t WHERE s = 's77'")).toBe('77');
});

test('stock SQLite reads the base', async () => {
  const server = await start();
  const client = await server.connect();
  await client.query("CREATE TABLE t (id int PRIMARY KEY, s text, n numeric); INSERT INTO t VALUES (7, 'seven', 7.50)");
  const [[store, table]] = await client.rows('SELECT store, sqlite_table FROM skerry.fragments');
  await server.stop();
  const base = new Database(path.join(server.data, 'stores', store, 'base.sqlite'));
  expect(base.prepare(`SELECT c1, c2, c3 FROM ${table}`).raw().all()).toEqual([[7, 'seven', '7.50']]);
});

test('an attached file joins with own tables', async () => {
  const data = scratchFolder();
  const file = path.join(data, 'Shop.db');
  new Database(file)
    .exec("CREATE TABLE Item (Id INTEGER PRIMARY KEY, Name TEXT); INSERT INTO Item VALUES (1, 'pen'), (2, 'ink')")
    .close();
  const client = await (await start({ data, args: ['--attach', file] })).connect();
  await client.query('CREATE TABLE sold (id int, count int); INSERT INTO sold VALUES (2, 5)');
  expect(await client.rows('SELECT name, count FROM item JOIN sold USING (id)')).toEqual([['ink', '5']]);
  expect(await client.value('SELECT count(*) FROM shop.item')).toBe('2');
});

test('only ASCII white space ends a startup option, a bound or a query', async () => {
  const server = await start();
  const options = encodeURIComponent('-c app.a=Taro\u3000Yamada -c app.Ä=x\u00a0y\\ z -c app.ä=other');
  const client = new pg.Client(`${server.url}?options=${options}`);
  await client.connect();
  const { rows } = await client.query("SELECT current_setting('app.a') a, current_setting('app.Ä') b");
  expect(rows).toEqual([{ a: 'Taro\u3000Yamada', b: 'x\u00a0y z' }]);
  await client.query("CREATE TABLE k (Ä text) WITH (distribution = 'list(Ä)', bounds = '{a, a\u3000}')");
  expect(await client.query(' \n')).toMatchObject({ command: null });
  await expect(client.query('\ufeff')).rejects.toMatchObject({ code: '42601' });
  await client.end();
});
