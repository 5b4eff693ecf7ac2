// PostgreSQL servers as sources.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { eventually, has, hasPostgres, PASSWORD, startPostgres, startServer } from './support/servers.mjs';
import { talkTo } from './support/sources.mjs';

describe.runIf(hasPostgres())('an attached PostgreSQL', () => {
  let postgres;
  let server;
  let remote;
  let db;

  beforeAll(async () => {
    postgres = await startPostgres();
    remote = await talkTo(postgres);
    await remote.query(`
      CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
      CREATE TABLE word (s text COLLATE "en-US-x-icu" PRIMARY KEY, loose text COLLATE blind);
      INSERT INTO word VALUES ('a', 'X'), ('B', 'x'), ('_c', 'y'), ('x.zip', NULL);
      CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN cents AS numeric(8, 2);
      CREATE TABLE kinds (i int2, f float4, n cents, t timestamptz, b bytea, j jsonb, a int[], m mood, u uuid, v varchar(5), p point);
      INSERT INTO kinds VALUES (1, 0.1, 2.5, '2024-01-01 01:00+01', '\\x00ff', '{"a": 1}', '{1,NULL}', 'glad', '00000000-0000-0000-0000-000000000001', 'it''s', '(1,2)');
      CREATE TABLE big (id int PRIMARY KEY, kind int, note text); INSERT INTO big SELECT n, n % 7, 'n' || n FROM generate_series(1, 30000) n;
      CREATE TABLE item (id serial PRIMARY KEY, name text UNIQUE DEFAULT 'none');
      CREATE VIEW slow AS SELECT 1 AS n FROM pg_sleep(60); ANALYZE`);
    server = await startServer({ args: ['--attach', `crm=${postgres.url}`] });
    db = await talkTo(server);
  });
  afterAll(async () => {
    await server.remove();
    await postgres.remove();
  });

  const sleepers = async () =>
    Number(await remote.value("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"));

  test('keeps types and values', async () => {
    expect(await db.lines('SELECT * FROM kinds')).toEqual(await remote.lines('SELECT * FROM kinds'));
    expect(
      await db.bothWays("SELECT i FROM kinds WHERE m < 'sad' AND v = 'it''s' AND n = 2.5 AND t = '2024-01-01 00:00Z'"),
    ).toEqual(['1']);
  });

  test('its collations decide nothing', async () => {
    expect(await db.bothWays("SELECT s FROM word WHERE s < 'B'")).toEqual([]);
    expect(await db.bothWays("SELECT s FROM word WHERE s LIKE 'x.%'")).toEqual(['x.zip']);
    expect(await db.bothWays('SELECT s FROM word ORDER BY s LIMIT 2')).toEqual(['B', '_c']);
    expect(
      await db.bothWays("SELECT min(s), count(DISTINCT loose), count(*) FILTER (WHERE loose = 'x') FROM word"),
    ).toEqual(['B|3|1']);
  });

  test.each(['mergejoin', 'hashjoin', 'nestloop'])('an anti join by %s is right', async (method) => {
    await db.query("BEGIN; CREATE TABLE public.own (s text PRIMARY KEY); INSERT INTO own VALUES ('a'), ('B'), ('_c')");
    for (const other of ['mergejoin', 'hashjoin', 'nestloop'])
      await db.query(`SET LOCAL enable_${other} = ${other === method}`);
    expect(await db.bothWays('SELECT * FROM own WHERE NOT EXISTS (SELECT FROM word WHERE word.s = own.s)')).toEqual([]);
    expect(await db.bothWays('SELECT own.s FROM own LEFT JOIN word USING (s) WHERE word.s IS NULL')).toEqual([]);
    await db.query('ROLLBACK');
  });

  test('streams, aggregates and takes join keys', async () => {
    expect((await db.rows('SELECT * FROM big')).length).toBe(30_000);
    const grouped = 'SELECT kind, count(*), avg(id), max(note) FROM big GROUP BY 1 ORDER BY 1';
    expect(await db.bothWays(grouped)).toEqual(await remote.lines(grouped));
    expect(await db.plan(grouped)).toMatch(/Remote SQL: SELECT .*GROUP BY 1/);
    await db.query('CREATE TABLE public.few AS SELECT n * 100 AS id FROM generate_series(1, 3) n');
    const joined = 'SELECT note FROM few JOIN big USING (id) ORDER BY id';
    expect(await db.bothWays(joined)).toEqual(['n100', 'n200', 'n300']);
    expect(await db.plan(joined)).toMatch(/= ANY \(join keys\)/);
  });

  test('a cancelled statement is cancelled there too', async () => {
    const other = await talkTo(server);
    const pid = await other.value('SELECT pg_backend_pid()');
    const running = other.failure('SELECT * FROM slow');
    await eventually(sleepers);
    await db.query(`SELECT pg_cancel_backend(${pid})`);
    expect((await running).code).toBe('57014');
    await eventually(async () => (await sleepers()) === 0);
    await other.end();
  });

  test('a slow server is an error, or a missing piece', async () => {
    const other = await talkTo(server);
    await other.query('SET skerry.source_timeout = 300');
    expect(await other.failure('SELECT * FROM slow')).toMatchObject({
      code: '58000',
      message: expect.stringContaining('server "crm"'),
    });
    await eventually(() => db.value('SELECT count(*) FROM word'));
    await other.query('SET skerry.partial_results = on');
    expect(await other.lines('SELECT n FROM slow UNION ALL SELECT 7')).toEqual(['7']);
    expect(await other.value('SELECT cardinality FROM skerry.last_result')).toBe('incomplete');
    await eventually(() => db.value('SELECT count(*) FROM word'));
    await other.end();
  });

  test('writes are transactional once it is writable', async () => {
    expect((await db.failure('DELETE FROM item')).code).toBe('42501');
    await db.query("ALTER SERVER crm OPTIONS (ADD writable 'true')");
    expect(await db.lines("INSERT INTO item (name) VALUES ('a'), (DEFAULT) RETURNING *")).toEqual(['1|a', '2|none']);
    await db.query("BEGIN; UPDATE item SET name = name || '!' WHERE id = 1; SAVEPOINT p");
    expect((await db.failure("INSERT INTO item (name) VALUES ('none')")).code).toBe('23505');
    await db.query('ROLLBACK TO p; DELETE FROM item WHERE id = 2');
    expect(await remote.lines('SELECT name FROM item ORDER BY id')).toEqual(['a', 'none']);
    await db.query('COMMIT');
    expect(await remote.lines('SELECT name FROM item')).toEqual(['a!']);
  });

  test('its password is shown nowhere', async () => {
    const shown = [...(await db.lines('SELECT * FROM skerry.sources')), await db.plan('SELECT * FROM big')];
    expect(shown.join()).not.toContain(PASSWORD);
    await db.query('CREATE ROLE visitor; SET ROLE visitor');
    expect((await db.lines('SELECT * FROM pg_user_mappings')).join()).not.toContain(PASSWORD);
    expect((await db.failure("CREATE SERVER s FOREIGN DATA WRAPPER sqlite OPTIONS (path 'x')")).code).toBe('42501');
    await db.query('RESET ROLE');
  });

  const declare = (name, options, password = PASSWORD) =>
    db.query(`CREATE SERVER ${name} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '${postgres.port}', dbname 'postgres'${options});
      CREATE USER MAPPING FOR CURRENT_USER SERVER ${name} OPTIONS (user 'postgres', password '${password}');
      CREATE FOREIGN TABLE public.${name} (w text OPTIONS (column_name 's')) SERVER ${name} OPTIONS (table_name 'word')`);

  test('can be declared in SQL', async () => {
    await declare('plain', '');
    expect(await db.bothWays("SELECT w FROM plain WHERE w < 'a' ORDER BY 1")).toEqual(['B', '_c']);
    await declare('wrong', '', 'guess');
    expect((await db.failure('SELECT * FROM wrong')).code).toBe('08001');
    await db.query('CREATE SCHEMA some_of; IMPORT FOREIGN SCHEMA public LIMIT TO (big) FROM SERVER plain INTO some_of');
    expect(
      await db.lines(
        "SELECT relname, relkind FROM pg_class WHERE relnamespace = 'some_of'::regnamespace AND relkind <> 'i'",
      ),
    ).toEqual(['big|f']);
    expect((await db.failure("ALTER SERVER plain OPTIONS (ADD password 'x')")).code).toBe('HV00D');
  });

  test.runIf(has('openssl'))('TLS is required and verified on request', async () => {
    await declare('required', ", sslmode 'require'");
    expect((await db.failure('SELECT * FROM required')).message).toMatch(/does not support SSL/);
    const [key, certificate] = ['server.key', 'server.crt'].map((name) => path.join(postgres.data, 'db', name));
    const subject = ['-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1'];
    execFileSync(
      'openssl',
      ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', key, '-out', certificate, ...subject],
      { stdio: 'ignore' },
    );
    const { uid, gid } = fs.statSync(postgres.data);
    fs.chownSync(key, uid, gid);
    await remote.query('ALTER SYSTEM SET ssl = on');
    await remote.query('SELECT pg_reload_conf()');
    await eventually(() => db.value('SELECT count(*) FROM required'));
    await declare('untrusted', ", sslmode 'verify-full'");
    expect((await db.failure('SELECT * FROM untrusted')).message).toMatch(/self.signed/);
    await declare('verified', `, sslmode 'verify-full', sslrootcert '${certificate}'`);
    expect(await db.value('SELECT count(*) FROM verified')).toBe('4');
  });

  test('a server that is down is an error, or a missing piece', async () => {
    await postgres.stop();
    expect((await db.failure('SELECT * FROM word')).code).toBe('58000');
    await db.query('SET skerry.partial_results = on');
    expect(await db.lines('SELECT id FROM few WHERE id NOT IN (SELECT id FROM big) ORDER BY 1')).toEqual([
      '100',
      '200',
      '300',
    ]);
    expect(await db.value('SELECT cardinality FROM skerry.last_result')).toBe('phantom');
  });
});
