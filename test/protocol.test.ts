import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import Database from 'better-sqlite3';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { psql } from './support/programs.mjs';
import { connect, eventually, has, hasPostgres, scratchFolder, startLab, startServer } from './support/servers.mjs';
import { certificateIn } from './support/tls.mjs';
import { message, rawConnection, serialize } from './support/wire.mjs';

const folder = scratchFolder();
afterAll(() => fs.rmSync(folder, { recursive: true }));

async function start(...args) {
  const server = await startServer({ args });
  onTestFinished(() => server.remove());
  return server;
}

const names = (replies) => replies.map(({ name }) => name);
const residentMegabytes = (pid) =>
  Number(/VmRSS:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
const BUSY = 'SELECT count(*) FROM generate_series(1, 1e5) a, generate_series(1, 1e5) b WHERE a + b = 7';

describe('one node', () => {
  let server;
  let client;
  beforeAll(async () => {
    const file = path.join(folder, 'tool.db');
    new Database(file).exec('CREATE TABLE g(n INTEGER, x REAL)').close();
    server = await startServer({ args: ['--attach', file] });
    client = await server.connect();
  });
  afterAll(() => server.remove());

  test('an empty table made by another tool has numeric types', async () => {
    expect((await client.query('SELECT n, x FROM g')).fields.map(({ dataTypeID }) => dataTypeID)).toEqual([20, 701]);
  });

  test('other spellings of a command work', async () => {
    await client.query("START TRANSACTION; SET application_name='q'; END");
    expect(await client.value('SHOW application_name')).toBe('q');
  });

  test('an index may name an operator class', async () => {
    await client.query('CREATE TABLE u(s text); CREATE INDEX ON u(s text_pattern_ops)');
    expect(await client.value("SELECT pg_get_indexdef('u_s_idx'::regclass)")).toContain('(s text_pattern_ops)');
  });

  test('catalog functions, arrays and object identifier casts work together', async () => {
    expect(await client.rows("SELECT 'public' = ANY(current_schemas(false)), 'int4'::regtype::oid")).toEqual([
      ['t', '23'],
    ]);
  });

  test('an error during Parse keeps the connection', async () => {
    const { ask } = await rawConnection(server);
    const failed = await ask([serialize.parse({ text: 'SELECT * FROM nowhere' }), serialize.sync()]);
    expect(failed).toMatchObject([{ code: '42P01' }, { name: 'readyForQuery' }]);
    expect((await ask([serialize.query('SELECT 1')]))[1].fields).toEqual(['1']);
  });

  test("a statement's types are described without running it", async () => {
    const { ask } = await rawConnection(server);
    const replies = await ask([
      serialize.parse({ text: 'SELECT n + $1 FROM g' }),
      serialize.describe({ type: 'S' }),
      serialize.sync(),
    ]);
    expect(replies.slice(1, 3)).toMatchObject([{ dataTypeIDs: [20] }, { fields: [{ dataTypeID: 20 }] }]);
  });

  test('unnamed statements that differ in their literals keep their own values, types and errors', async () => {
    const ask = (text) => client.query({ text, queryMode: 'extended', rowMode: 'array' });
    for (const [n, unit] of [
      [1, 'a'],
      [2, 'b'],
      [3, 'c'],
    ])
      expect((await ask(`SELECT ${n} + '1', '${unit}'::text`)).rows).toEqual([[`${n + 1}`, unit]]);
    expect((await ask(`SELECT 3000000000 + '1', 'd'::text`)).fields[0].dataTypeID).toBe(20);
    const raw = await rawConnection(server);
    const refused = await raw.ask([serialize.parse({ text: `SELECT 400 + 'x', 'e'::text` }), serialize.sync()]);
    expect(refused[0]).toMatchObject({ code: '22P02', position: '14' });
    for (const n of [1, 2, 3]) await expect(ask(`SELECT ${n}; SELECT 1`)).rejects.toMatchObject({ code: '42601' });
  });

  test('long lists of rows share a plan, and each keeps its values', async () => {
    await client.query('CREATE TABLE batch (n int, s text)');
    for (const round of [1, 2, 3]) {
      const rows = Array.from({ length: 2000 }, (_, i) => `(${round * i}, 'é${round}')`);
      await client.query(`INSERT INTO batch VALUES ${rows}`);
    }
    expect(await client.rows('SELECT s, sum(n) FROM batch GROUP BY s ORDER BY s')).toEqual(
      [1, 2, 3].map((round) => [`é${round}`, `${round * 1_999_000}`]),
    );
  });

  test('ReadyForQuery comes once, after Sync', async () => {
    const { ask } = await rawConnection(server);
    const run = [serialize.parse({ text: 'SELECT 1' }), serialize.bind(), serialize.execute(), serialize.flush()];
    expect(names(await ask(run, 'commandComplete'))).toEqual([
      'parseComplete',
      'bindComplete',
      'dataRow',
      'commandComplete',
    ]);
    expect(names(await ask([serialize.sync()]))).toEqual(['readyForQuery']);
    expect(names(await ask([serialize.query('')]))).toEqual(['emptyQuery', 'readyForQuery']);
  });

  test('FunctionCall runs a function by its OID', async () => {
    const call = Buffer.from([0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 2, 0x61, 0x62, 0, 0]);
    call.writeInt32BE(Number(await client.value("SELECT 'upper(text)'::regprocedure::oid")));
    const { socket } = await rawConnection(server);
    socket.removeAllListeners('data').write(message('F', call));
    expect((await once(socket, 'data'))[0]).toEqual(
      Buffer.concat([message('V', [0, 0, 0, 2], 'AB'), message('Z', 'I')]),
    );
  });

  test("text travels in the client's encoding", async () => {
    const { socket, ask } = await rawConnection(server);
    await ask([serialize.query("SET client_encoding = 'latin1'")]);
    expect((await ask([serialize.query('SELECT chr(8364)')]))[1].code).toBe('22P05');
    socket.removeAllListeners('data').write(message('Q', Buffer.from("SELECT '\xe9' || ascii('\xe9')\0", 'latin1')));
    expect((await once(socket, 'data'))[0].toString('latin1')).toContain('\xe9233');
  });

  test("so does text inside a value's binary form", async () => {
    const latin = await server.connect();
    await latin.query("SET client_encoding = 'latin1'");
    expect(await latin.value("SELECT encode(jsonb_send(to_jsonb(chr(233))), 'hex')")).toBe('0122e922');
    const array = Buffer.from('000000010000000000000019000000010000000100000001e9', 'hex');
    expect(await latin.value('SELECT ascii(($1::text[])[1])', [array])).toBe('233');
    expect(await latin.rows('SELECT ROW(chr(8364))::record *= ROW(chr(8364))::record')).toEqual([['t']]);
  });

  test('DISCARD ALL leaves a session as new', async () => {
    const used = await server.connect();
    await used.query(`SET work_mem = '1MB'; CREATE TEMP TABLE scratch (); PREPARE p AS SELECT 1; LISTEN news;
      DECLARE c CURSOR WITH HOLD FOR SELECT 1; SELECT pg_advisory_lock(1); SET ROLE pg_monitor`);
    await used.query('DISCARD ALL');
    const left = [
      'pg_prepared_statements',
      'pg_cursors',
      'pg_listening_channels()',
      "pg_locks WHERE locktype = 'advisory'",
    ];
    const counts = left.map((source) => `(SELECT count(*) FROM ${source})`).join(' + ');
    expect(
      await used.rows(`SELECT current_user, current_setting('work_mem'), to_regclass('scratch'), ${counts}`),
    ).toEqual([['postgres', '64MB', null, '0']]);
  });

  test('a huge statement is parsed while others are served, and keeps its error positions', async () => {
    const values = Array.from({ length: 40_000 }, (_, i) => `(${i}, 'row')`).join();
    await client.query('CREATE TABLE wide (n int, s text)');
    const other = await server.connect();
    let inserted;
    const inserting = client.query(`INSERT INTO wide VALUES ${values}`).then((result) => (inserted = result));
    await eventually(() =>
      other.value("SELECT pid FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'INSERT%'"),
    );
    expect(inserted).toBeUndefined();
    expect((await inserting).rowCount).toBe(40_000);
    await expect(client.query(`VALUES ${values} !`)).rejects.toMatchObject({
      code: '42601',
      position: `${values.length + 9}`,
    });
    await expect(client.query(`SELECT ${'1,'.repeat(5e6)}1`)).rejects.toMatchObject({ code: '54000' });
  });

  test('each statement of a query has the whole statement_timeout, and an idle session can be ended', async () => {
    const timed = await server.connect();
    await expect(timed.query(`SET statement_timeout = 50; ${BUSY}`)).rejects.toMatchObject({ code: '57014' });
    const costlyRows = 'SELECT count(md5(repeat(n::text, 1000000))) FROM generate_series(1, 200) n';
    await expect(timed.query(`SET statement_timeout = 50; ${costlyRows}`)).rejects.toMatchObject({ code: '57014' });
    const ended = once(timed, 'error');
    await timed.query('SET idle_session_timeout = 20');
    expect((await ended)[0].code).toBe('57P05');
  });
});

describe('three nodes', () => {
  let lab;
  const everywhere = () => Promise.all(lab.nodes.map(({ port }) => connect(port)));
  beforeAll(async () => {
    lab = await startLab({ args: ['--table-defaults', 'fragments = 3'] });
  });
  afterAll(() => lab.remove());

  test('a notification reaches every node at commit, in order and once', async () => {
    const clients = await everywhere();
    const heard = clients.map(() => []);
    for (const [i, client] of clients.entries()) {
      client.on('notification', ({ payload, processId }) => heard[i].push(`${payload} ${processId}`));
      await client.query('LISTEN news');
    }
    const [first, second] = clients;
    await first.query('BEGIN');
    await second.query("BEGIN; NOTIFY news, 'lost'; ROLLBACK");
    await second.query(
      "BEGIN; NOTIFY news, 'a'; SAVEPOINT s; NOTIFY news, 'lost'; ROLLBACK TO s; SELECT pg_notify('news', 'b'); NOTIFY news, 'a'; COMMIT",
    );
    await eventually(() => heard[2].length === 2);
    expect(heard[0]).toEqual([]);
    await first.query('COMMIT');
    await eventually(() => heard[0].length === 2);
    expect(heard).toEqual(clients.map(() => [`a ${second.processID}`, `b ${second.processID}`]));
  });

  test('a session on one node is seen, cancelled and ended from another', async () => {
    const [admin, victim] = await everywhere();
    await admin.query('CREATE TABLE numbers AS SELECT n FROM generate_series(1, 3000) n');
    const cancelRequest = () =>
      net.connect(lab.nodes[2].port, '127.0.0.1').end(serialize.cancel(victim.processID, victim.secretKey));
    const stops = [
      ['57014', cancelRequest],
      ['57014', () => admin.query('SELECT pg_cancel_backend($1)', [victim.processID])],
      ['57P01', () => admin.query('SELECT pg_terminate_backend($1, 30000)', [victim.processID])],
    ];
    const state = () => admin.value('SELECT state FROM pg_stat_activity WHERE pid = $1', [victim.processID]);
    for (const [code, stop] of stops) {
      const running = victim
        .query('SELECT count(*) FROM numbers a, numbers b, numbers c WHERE a.n * b.n % c.n = 1')
        .catch((error) => error);
      await eventually(async () => (await state()) === 'active');
      await stop();
      expect((await running).code).toBe(code);
    }
    expect(await state()).toBeUndefined();
  });
});

test('connections past the limit are refused, and so is a login that takes too long', async () => {
  const server = await start('--max-connections', '2', '--login-timeout', '3');
  const silent = net.connect(server.port, '127.0.0.1');
  const goodbye = once(silent, 'data');
  const [first] = [await eventually(server.connect), await eventually(server.connect)];
  await eventually(() =>
    server.connect().then(
      () => false,
      ({ code }) => code === '53300',
    ),
  );
  await first.end();
  await eventually(server.connect);
  expect(`${(await goodbye)[0]}`).toContain('authentication due to timeout');
});

test.runIf(has('openssl') && hasPostgres())('TLS is verified, bound to the login, and can be required', async () => {
  const { cert, args } = certificateIn(folder);
  const server = await start(...args, '--tls-mode', 'required');
  const url = `${server.url}?sslmode=verify-full&sslrootcert=${cert}&channel_binding=require`;
  expect(await psql(url, 'COPY (SELECT ssl, version FROM pg_stat_ssl) TO STDOUT')).toBe('t\tTLSv1.3\n');
  const client = new pg.Client({ connectionString: server.url, ssl: { ca: fs.readFileSync(cert), host: '127.0.0.1' } });
  await client.connect();
  expect((await client.query("SELECT repeat('x', 1000000) x")).rows[0].x).toHaveLength(1e6);
  await client.end();
  await expect(server.connect()).rejects.toMatchObject({ code: '28000' });

  const early = net.connect(server.port, '127.0.0.1');
  early.write(Buffer.concat([serialize.requestSsl(), serialize.startup({ user: 'postgres' })]));
  expect(`${(await once(early, 'data'))[0]}`).toContain('unencrypted data after SSL request');
});

test('1,000 idle connections, and a client that stops reading, take little memory', async () => {
  const server = await start();
  const first = await server.connect();
  await first.query('SELECT 1');
  const before = residentMegabytes(server.pid);
  const idle = [];
  while (idle.length < 1000) idle.push(...(await Promise.all(Array.from({ length: 20 }, () => server.connect()))));
  await Promise.all(idle.map((client) => client.query('SELECT 1')));
  expect(residentMegabytes(server.pid) - before).toBeLessThan(100);

  const { socket } = await rawConnection(server);
  socket.pause().write(serialize.query("SELECT n, repeat('x', 1000) FROM generate_series(1, 1e9) n"));
  await eventually(() => first.value("SELECT pid FROM pg_stat_activity WHERE query LIKE 'SELECT n,%'"));
  for (const client of idle) expect(await client.value('SELECT 2')).toBe('2');
  expect(residentMegabytes(server.pid) - before).toBeLessThan(150);
  socket.destroy();
  await eventually(async () => (await first.value('SELECT count(*) FROM pg_stat_activity')) === '1001');
});
