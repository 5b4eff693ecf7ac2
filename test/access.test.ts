// What needs several logins. Privileges themselves are in test/sql/privileges.sqltest.
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { eventually, startLab } from './support/servers.mjs';

let lab;
let admin;
beforeAll(async () => {
  lab = await startLab({ args: ['--nodes', '2'] });
  admin = await lab.connect();
});
afterAll(() => lab.remove());

/** On the other node than the one that roles are changed on. */
async function logIn(user, password = 'secret', database = 'postgres') {
  const client = new pg.Client({ host: '127.0.0.1', port: lab.nodes[1].port, user, password, database });
  client.on('error', () => {});
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

const refused = (attempt, code) => expect(attempt).rejects.toMatchObject({ code });

test('a login needs LOGIN, a valid password and CONNECT', async () => {
  await admin.query("CREATE ROLE ann PASSWORD 'secret'");
  await admin.query('CREATE DATABASE private');
  await refused(logIn('ann'), '28000');
  await admin.query("ALTER ROLE ann LOGIN VALID UNTIL '2001-01-01'");
  await refused(logIn('ann'), '28P01');
  await admin.query("ALTER ROLE ann VALID UNTIL 'infinity'; REVOKE CONNECT ON DATABASE private FROM PUBLIC");
  await refused(logIn('ann', 'secret', 'private'), '42501');
  await (await logIn('ann')).query("ALTER ROLE ann PASSWORD 'changed'");
  await refused(logIn('ann'), '28P01');
  await admin.query('ALTER ROLE ann CONNECTION LIMIT 1');
  await refused(logIn('ann', 'changed'), '53300');
});

test('a verifier can be copied to another role, and an MD5 hash is not taken for a password', async () => {
  await admin.query("CREATE USER bob PASSWORD 'secret'");
  await admin.query(
    `CREATE USER twin PASSWORD '${await admin.value("SELECT passwd FROM pg_shadow WHERE usename = 'bob'")}'`,
  );
  await logIn('twin');
  await refused(admin.query(`ALTER ROLE bob PASSWORD 'md5${'0'.repeat(32)}'`), '0A000');
});

test("a session starts with its role's and its database's settings", async () => {
  await admin.query("CREATE USER cy PASSWORD 'secret' CREATEDB");
  await (await logIn('cy')).query('CREATE DATABASE own');
  await admin.query(`ALTER DATABASE own SET work_mem = '1MB'; ALTER DATABASE own SET app.site = 'north';
    ALTER ROLE cy SET work_mem = '2MB'; ALTER ROLE cy IN DATABASE own SET statement_timeout = '1min'`);
  const cy = await logIn('cy', 'secret', 'own');
  const shown = await cy.query(
    "SELECT current_setting(name) FROM unnest('{work_mem,app.site,statement_timeout}'::text[]) name",
  );
  expect(shown.rows.flatMap(Object.values)).toEqual(['2MB', 'north', '1min']);
  await cy.query('CREATE TABLE public.allowed ()');
  await admin.query('DROP DATABASE own WITH (FORCE)');
  await expect(cy.query('SELECT 1')).rejects.toThrow();
});

test('a revoke stops a prepared statement', async () => {
  await admin.query("CREATE USER di PASSWORD 'secret'; CREATE TABLE memo (n int); GRANT SELECT ON memo TO di");
  const di = await logIn('di');
  const read = () => di.query({ name: 'read', text: 'SELECT * FROM memo' });
  await read();
  await admin.query('REVOKE SELECT ON memo FROM di');
  await refused(read(), '42501');
});

test("passwords, credentials, others' statements and hidden values stay out of sight", async () => {
  await admin.query(`CREATE USER eve PASSWORD 'secret';
    CREATE SERVER crm FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1');
    CREATE USER MAPPING FOR eve SERVER crm OPTIONS (user 'app', password 'remote-secret');
    CREATE TABLE staff (name text NOT NULL, salary int); INSERT INTO staff VALUES ('ann', 98765); GRANT UPDATE (name) ON staff TO eve`);
  const [eve, watcher] = [await logIn('eve'), await lab.connect()];
  const everything = async (client, views) =>
    JSON.stringify((await client.query(views.map((view) => `TABLE ${view}`).join(';'))).map(({ rows }) => rows));
  const views = [
    'pg_stat_activity',
    'pg_roles',
    'pg_user',
    'pg_foreign_server',
    'information_schema.foreign_server_options',
  ];
  expect(await everything(watcher, views)).not.toMatch(/secret|SCRAM/);
  expect(await everything(eve, [...views, 'pg_user_mappings', 'information_schema.user_mapping_options'])).not.toMatch(
    /secret|SCRAM|CREATE USER/,
  );
  for (const view of ['pg_authid', 'pg_shadow', 'pg_user_mapping', 'skerry.sources'])
    await refused(eve.query(`TABLE ${view}`), '42501');
  expect(JSON.stringify(await eve.query('UPDATE staff SET name = NULL').catch((error) => error))).toMatch(
    /^(?!.*98765).*23502/,
  );
  await refused(eve.query('SELECT pg_terminate_backend($1)', [admin.processID]), '42501');
  await refused(eve.query("CREATE SERVER files FOREIGN DATA WRAPPER sqlite OPTIONS (path 'any.db')"), '42501');
  await refused(eve.query('CALL skerry.await_placement()'), '42501');
  await refused(eve.query('SET SESSION AUTHORIZATION postgres'), '42501');
});

test('policies bind prepared statements, use indexes, and keep hidden rows out of errors and rechecks', async () => {
  await admin.query(`CREATE USER tenant PASSWORD 'secret';
    CREATE TABLE invoice (id int PRIMARY KEY, tenant int, code varchar(9) UNIQUE, total text) WITH (fragments = 2, layout = 'rows');
    INSERT INTO invoice SELECT n, n % 100, 'c' || n, n FROM generate_series(1, 3000) n;
    CREATE INDEX by_tenant ON invoice (tenant); GRANT ALL ON invoice TO tenant; ANALYZE invoice;
    CREATE POLICY own ON invoice USING (tenant = current_setting('app.tenant')::int)`);
  const client = await logIn('tenant');
  const count = async () => (await client.query({ name: 'count', text: 'SELECT count(*) FROM invoice' })).rows[0].count;
  expect(await count()).toBe('3000');
  await admin.query('ALTER TABLE invoice ENABLE ROW LEVEL SECURITY');
  for (const [tenant, rows] of [
    [500, '0'],
    [7, '30'],
  ]) {
    await client.query(`SET app.tenant = ${tenant}`);
    expect(await count()).toBe(rows);
  }

  const plan = async (where) =>
    JSON.stringify((await client.query(`EXPLAIN SELECT * FROM invoice WHERE ${where}`)).rows);
  expect(await plan('total::int > 0')).toContain('using by_tenant');
  expect(await plan('id = 7')).toContain('using invoice_pkey');
  expect(await plan("code = 'c7'")).toContain('using invoice_code_key');

  const taken = client.query("UPDATE invoice SET code = 'c' || id + 1 WHERE id = 7");
  await expect(taken).rejects.toMatchObject({ code: '23505', detail: 'Key (code)=(hidden) already exists.' });
  await refused(client.query('UPDATE invoice SET tenant = 8 WHERE id = 7'), '42501');
  await refused(client.query('INSERT INTO invoice VALUES (0, 8)'), '42501');

  await admin.query("BEGIN; UPDATE invoice SET tenant = NULL, total = 'secret' WHERE id = 7");
  const waiting = client.query("UPDATE invoice SET total = '' WHERE total::int = 7");
  await eventually(() => admin.value('SELECT 1 FROM pg_locks WHERE NOT granted'));
  await admin.query('COMMIT');
  expect((await waiting).rowCount).toBe(0);
});
