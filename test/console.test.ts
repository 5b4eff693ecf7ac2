import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import path from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ROWS, TABLES } from '../server/demo/suppliers.ts';
import { connect, eventually, has, PASSWORD, startLab, startServer } from './support/servers.mjs';

let lab;
let db;
let base;
let admin;

async function post(what, fields, token = '', headers = {}) {
  const response = await fetch(`${base}api/${what}`, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', Authorization: `Bearer ${token}`, ...headers },
    body: typeof fields === 'string' ? fields : JSON.stringify(fields),
  });
  return { status: response.status, ...(await response.json()) };
}

const query = (sql, token = admin, more = {}) => post('query', { sql, ...more }, token);

async function logInAsNew(user) {
  await db.query(`CREATE ROLE ${user} LOGIN PASSWORD 'pässword'`);
  return (await post('login', { user, password: 'pässword' })).token;
}

const sleepers = () =>
  db.value("SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'SELECT pg_sleep%'");

beforeAll(async () => {
  lab = await startLab({ args: ['--http-port', '0'] });
  base = `http://127.0.0.1:${lab.nodes[0].httpPort}/`;
  db = await connect(lab.nodes[0].port);
  for (const sql of [...TABLES, ROWS, 'CALL skerry.await_placement()', 'ANALYZE']) await db.query(sql);
  admin = (await post('login', { user: 'postgres', password: PASSWORD })).token;
});

afterAll(async () => {
  await db?.end();
  await lab?.remove();
});

describe('over HTTP', () => {
  test('every node gives its health and metrics without a login', async () => {
    for (const { httpPort } of lab.nodes) {
      await eventually(async () => (await fetch(`http://127.0.0.1:${httpPort}/health`)).ok);
      const metrics = await (await fetch(`http://127.0.0.1:${httpPort}/metrics`)).text();
      expect(metrics).toContain('\nskerry_nodes 3\n');
      for (const line of metrics.trim().split('\n')) expect(line).toMatch(/^(# (HELP|TYPE) \w+ .+|\w+ [\d.]+)$/);
    }
    expect((await fetch(base)).headers.get('content-security-policy')).toContain("default-src 'none'");
    expect((await fetch(`${base}nothing`)).status).toBe(404);
  });

  test('a login follows the rules of SQL', async () => {
    await db.query(`CREATE ROLE barred PASSWORD 'x'; CREATE ROLE bare LOGIN;
      CREATE ROLE expired LOGIN PASSWORD 'x' VALID UNTIL '2001-01-01'`);
    for (const user of ['postgres', 'nobody', 'barred', 'bare', 'expired'])
      expect((await post('login', { user, password: 'x' })).status, user).toBe(401);
    expect((await post('login', { user: 'postgres', password: PASSWORD, database: 'no' })).error.code).toBe('3D000');
    expect((await query('SELECT 1', 'made-up')).status).toBe(401);
  });

  test('privileges apply, and only a superuser may cause faults', async () => {
    const token = await logInAsNew('clerk');
    expect((await query('SELECT current_user', token)).answer.rows).toEqual([['clerk']]);
    expect((await query('TABLE part', token)).error.code).toBe('42501');
    expect((await post('identity', {}, token)).mayCauseFaults).toBe(false);
    expect((await post('lab', { command: 'kill', node: 'n2' }, token)).status).toBe(403);
  });

  test('a login ends with its password, or by logging out', async () => {
    const [changed, left] = [await logInAsNew('changed'), await logInAsNew('leaver')];
    await db.query("ALTER ROLE changed PASSWORD 'another'");
    await post('logout', {}, left);
    for (const token of [changed, left]) expect((await query('SELECT 1', token)).status).toBe(401);
  });

  test('requests from other sites, and bad ones, are refused', async () => {
    const send = async (body, headers) => (await post('query', body, admin, headers)).status;
    const sql = 'SELECT 1';
    expect(await send({ sql }, { Origin: base.slice(0, -1) })).toBe(200);
    expect(await send({ sql }, { Origin: 'null' })).toBe(403);
    expect(await send({ sql }, { 'Sec-Fetch-Site': 'same-site' })).toBe(403);
    expect(await send({ sql }, { 'Content-Type': 'text/plain' })).toBe(400);
    for (const body of ['{', 'null', { sql: 1 }, { sql, explain: 'x' }]) expect(await send(body)).toBe(400);
    expect(await send({ sql: ' '.repeat(300_000) })).toBe(413);
  });

  test('a run commits whole or not at all, and a measured plan never', async () => {
    await query('CREATE TABLE log (n int); INSERT INTO log VALUES (1)');
    expect((await query('INSERT INTO log VALUES (2); SELECT 1 / 0')).error.code).toBe('22012');
    expect((await query('BEGIN; INSERT INTO log VALUES (3)')).error.code).toBe('25001');
    expect((await query('DELETE FROM log', admin, { explain: 'analyze' })).answer.rows[0][0]).toContain('Actual Rows');
    expect((await query('SELECT 1; DELETE FROM log', admin, { explain: 'plan' })).error.code).toBe('42601');
    expect(await db.rows('TABLE log')).toEqual([['1']]);
    expect((await query('DROP TABLE log')).answer.tag).toBe('DROP TABLE');
  });

  test('long answers are cut, and long statements time out', async () => {
    const { answer } = await query('SELECT generate_series(1, 5000)');
    expect([answer.rows.length, answer.rowCount]).toEqual([1000, 5000]);
    expect((await query('SET statement_timeout = 50; SELECT pg_sleep(600)')).error.code).toBe('57014');
  });

  test('asking whether rows are exact does not change a query', async () => {
    for (const sql of [
      'SELECT DISTINCT name FROM part ORDER BY 1',
      'SELECT name, count(*) FROM part GROUP BY 1 ORDER BY 1 LIMIT 2',
      'SELECT 1 UNION SELECT 2 ORDER BY 1',
      'SELECT name FROM supplier WHERE supplier = 10 FOR UPDATE',
      'SELECT generate_series(1, 2)',
    ])
      expect((await query(sql, admin, { partial: true })).answer?.rows, sql).toEqual(await db.rows(sql));
    expect((await query('SELECT 1 ORDER BY 2', admin, { partial: true })).error.code).toBe('42P10');
  });
});

test.skipIf(!has('openssl'))('a single node with a certificate speaks only HTTPS', async () => {
  const [cert, key] = ['cert.pem', 'key.pem'].map((name) => path.join(lab.data, name));
  const request = 'req -x509 -nodes -newkey rsa:2048 -subj /CN=skerry -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...request.split(' '), '-out', cert, '-keyout', key], { stdio: 'ignore' });
  const server = await startServer({ args: ['--http-port', '0', '--tls-cert', cert, '--tls-key', key] });
  try {
    const [url] = /https:\S+/.exec(server.output);
    const [response] = await once(https.get(`${url}health`, { ca: fs.readFileSync(cert) }), 'response');
    expect(response.resume().statusCode).toBe(200);
    await expect(fetch(url.replace('https', 'http'))).rejects.toThrow();
  } finally {
    await server.remove();
  }
});

test.skipIf(!has('chromium'))('in a browser', async () => {
  const browser = await chromium.launch({
    executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
    args: ['--disable-gpu', '--disable-quic'],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1360, height: 860 } });
    page.setDefaultTimeout(60_000);
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
    page.on('request', (request) => request.url().startsWith(base) || faults.push(request.url()));
    const press = (name, within = page) => within.getByRole('button', { name, exact: true }).click();
    const see = (selector, hasText?) => page.locator(selector, { hasText }).first().waitFor({ state: 'attached' });
    const run = async (sql, button = 'Run') => {
      await page.fill('#sql', sql);
      await press(button);
    };

    await page.goto(base);
    await page.getByLabel('Password').fill('wrong');
    await press('Log in');
    await see('#login-error', 'password authentication failed');
    await logInAsNew('viewer');
    await page.getByLabel('User').fill('viewer');
    await page.getByLabel('Password').fill('pässword');
    await press('Log in');
    await see('#fragments tr', 'public.supply');
    expect(await page.locator('#console .error').allTextContents()).toEqual([]);
    expect(await page.isVisible('#lab')).toBe(false);
    await see('#advice', 'pg_read_all_stats');
    await press('Log out');
    await page.getByLabel('Password').waitFor();
    await page.getByLabel('Password').fill(PASSWORD);
    await press('Log in');
    await see('#fragments tr', 'public.supply');
    expect(await page.locator('#nodes tbody tr').count()).toBe(3);
    expect(await page.locator('#fragments td:nth-child(2)').allTextContents()).toEqual(['6', '4', '9']);

    await run(`SELECT '<img src=x>' AS "<b>name</b>"`);
    await see('#result td', '<img src=x>');
    expect(await page.locator('#result th').allTextContents()).toEqual(['<b>name</b>']);

    await run('SELECT pg_sleep(600)');
    await see('#running td', 'pg_sleep(600)');
    await press('Cancel', page.locator('#running tr', { hasText: 'pg_sleep' }));
    await see('#result .error', '57014');
    await press('Run');
    await eventually(async () => (await sleepers()) === '1');
    await press('Stop');
    await eventually(async () => (await sleepers()) === '0');

    await run(
      'SELECT supplier, name,\n  (SELECT count(*) FROM supply WHERE supplier = s.supplier) AS parts\nFROM supplier s ORDER BY supplier',
      'Measure',
    );
    await see('#plan text', 'supply');
    await see('#plan .shipped');
    await see('#plan text', /^4 rows, \d+ B$/);

    await db.query(`CREATE TABLE delivery (id int PRIMARY KEY, part int, driver text) WITH (layout = 'rows');
      INSERT INTO delivery SELECT n, n % 900, 'd' || n % 700 FROM generate_series(1, 5000) n`);
    await db.query('CALL skerry.reset_statistics()');
    for (let i = 0; i < 12; i++) await db.query('SELECT id FROM delivery WHERE part = $1', [i]);
    for (let i = 0; i < 8; i++) await db.query('SELECT count(*) FROM delivery WHERE driver = $1', [`d${i}`]);
    await press('Look again');
    await see('#costliest td', 'WHERE part = $1');
    const onDriver = page.locator('#advice tr', { hasText: 'CREATE INDEX ON public.delivery (driver)' });
    page.once('dialog', (dialog) => dialog.accept());
    await press('Apply', onDriver);
    await onDriver.waitFor({ state: 'detached' });
    expect(await db.value("SELECT 'delivery_driver_idx'::regclass")).toBe('delivery_driver_idx');
    await see('#advice td', '12 calls searched or sorted delivery (5,000 rows) by part');

    await db.query("CREATE TABLE archive (id int PRIMARY KEY) WITH (parity = '2+1')");
    await see('#fragments tr:has-text("archive") td:nth-child(5) .parity');
    await db.query('DROP TABLE archive');

    // The map follows a move, and each fault can be undone.
    const primaryOn = (column) => `#fragments tr:has-text("delivery") td:nth-child(${column}) .leads`;
    await see(primaryOn(3));
    await db.query("CALL skerry.move_fragment('delivery', 0, 'n2')");
    await see(primaryOn(4));
    for (const action of ['Pause', 'Resume', 'Isolate', 'Heal'])
      await press(action, page.locator('#faults tr', { hasText: 'n3' }));
    await see('#faults tr:has-text("n3")', 'running');
    await db.query("CALL skerry.move_fragment('delivery', 0, 'n1')");
    await see(primaryOn(3));

    await press('Kill', page.locator('#faults tr', { hasText: 'n3' }));
    await see('#nodes .down');
    await see('#fragments .lost');
    await eventually(() => db.rows('TABLE supplier'));
    await page.check('#partial');
    await press('Run');
    await see('#result .notice', 'this answer is partial');
    expect(await page.locator('#result .doubtful').allTextContents()).toEqual([
      'parts (doubtful)',
      ...['≥ 0', 'doubtful', '≥ 0', 'doubtful'],
    ]);
    if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT, fullPage: true });

    expect(faults).toEqual([]);
  } finally {
    await browser.close();
  }
});
