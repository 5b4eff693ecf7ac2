// Real clients doing real work. Where output can be compared, PostgreSQL's is the right one.
import fs from 'node:fs';
import path from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { JAVASCRIPT_CLIENTS } from './clients/javascript.mjs';
import { newDatabase, psql, run, runPostgresTool } from './support/programs.mjs';
import { has, hasPostgres, PASSWORD, scratchFolder, startLab, startPostgres, startServer } from './support/servers.mjs';

const PYTHON_PACKAGES = '/usr/lib/python3/dist-packages';
const RUBY_GEMS = '/usr/share/rubygems-integration/all/gems';
const JDBC_DRIVER = '/usr/share/java/postgresql.jar';
const SHOP = fs.readFileSync('test/clients/shop.sql', 'utf8');
const DESCRIBE = fs.readFileSync('test/clients/describe.psql', 'utf8');
const CONTENTS = fs.readFileSync('test/clients/contents.psql', 'utf8');

function scratch() {
  const folder = scratchFolder();
  onTestFinished(() => fs.rmSync(folder, { recursive: true }));
  return folder;
}

async function withShop(url) {
  await psql(url, SHOP);
  return url;
}

let postgres;
/** What PostgreSQL gives for the shop. */
let expected;

beforeAll(async () => {
  if (!hasPostgres()) return;
  postgres = await startPostgres();
  const url = await withShop(await newDatabase(postgres));
  const [description, dump] = [await psql(url, DESCRIBE), await runPostgresTool('pg_dump', [url])];
  expected = { description, dump, contents: await psql(url, CONTENTS) };
});
afterAll(() => postgres?.remove());

describe.each([
  ['one node', startServer],
  ['three nodes', () => startLab({ args: ['--table-defaults', 'fragments = 3'] })],
])('%s', (_, start) => {
  let server;
  const fresh = () => newDatabase(server, server.nodes?.at(-1).port);
  beforeAll(async () => {
    server = await start();
  });
  afterAll(() => server.remove());

  test.each(Object.keys(JAVASCRIPT_CLIENTS))('%s', async (name) => JAVASCRIPT_CLIENTS[name](await fresh()));

  for (const name of ['psycopg', 'asyncpg', 'sqlalchemy', 'django']) {
    test.runIf(has(path.join(PYTHON_PACKAGES, name)))(name, async () => {
      await run('/usr/bin/python3', [`test/clients/${name}_app.py`, await fresh()]);
    });
  }

  test.runIf(has('ruby') && has(RUBY_GEMS))('Active Record', async () => {
    await run('ruby', ['test/clients/rails_app.rb', await fresh()]);
  });

  test.runIf(has('javac') && has(JDBC_DRIVER))('JDBC', async () => {
    await run('java', ['-XX:TieredStopAtLevel=1', '-cp', JDBC_DRIVER, 'test/clients/JdbcApp.java', await fresh()]);
  });

  describe.runIf(hasPostgres())("PostgreSQL's own programs", () => {
    test('psql describes a schema as it does on PostgreSQL', async () => {
      expect(await psql(await withShop(await fresh()), DESCRIBE)).toBe(expected.description);
    });

    test('psql copies a table out and in again', async () => {
      const file = path.join(scratch(), 'rows');
      const url = await withShop(await fresh());
      for (const options of ['', "(FORMAT csv, HEADER, DELIMITER ';')", '(FORMAT binary)']) {
        const script = `CREATE TEMP TABLE again (LIKE customer);
          \\copy customer TO '${file}' ${options}
          \\copy again FROM '${file}' ${options}
          COPY (SELECT count(*) FROM again a JOIN customer c ON a::text = c::text) TO STDOUT`;
        expect(await psql(url, script)).toBe('2\n');
      }
    });

    test('pgbench loads its tables and keeps its books in every mode', async () => {
      const url = await fresh();
      await runPostgresTool('pgbench', ['-i', '-q', url]);
      for (const mode of ['simple', 'extended', 'prepared'])
        expect(await runPostgresTool('pgbench', ['-M', mode, '-c', '3', '-t', '20', '-n', url])).toContain(
          'processed: 60/60',
        );
      const books = `SELECT count(*), sum(delta) = (SELECT sum(abalance) FROM pgbench_accounts),
        sum(delta) = (SELECT sum(bbalance) FROM pgbench_branches) FROM pgbench_history`;
      expect(await psql(url, `COPY (${books}) TO STDOUT`)).toBe('180\tt\tt\n');
    });

    test('a plain dump restores into PostgreSQL and into Skerry', async () => {
      const dump = await runPostgresTool('pg_dump', [await withShop(await fresh())]);
      for (const target of [await newDatabase(postgres), await fresh()]) {
        await psql(target, dump);
        expect(await psql(target, DESCRIBE)).toBe(expected.description);
        expect(await psql(target, CONTENTS)).toBe(expected.contents);
      }
    });

    test('a parallel dump restores into PostgreSQL and into Skerry', async () => {
      const folder = path.join(scratch(), 'dump');
      await runPostgresTool('pg_dump', ['-Fd', '-j2', '-f', folder, await withShop(await fresh())]);
      for (const target of [await newDatabase(postgres), await fresh()]) {
        await runPostgresTool('pg_restore', ['--exit-on-error', '-j2', '-d', target, folder]);
        expect(await psql(target, CONTENTS)).toBe(expected.contents);
      }
    });

    test("PostgreSQL's dump restores into Skerry", async () => {
      const url = await fresh();
      await psql(url, expected.dump);
      expect(await psql(url, DESCRIBE)).toBe(expected.description);
      expect(await psql(url, CONTENTS)).toBe(expected.contents);
    });

    test('PostgreSQL reads and writes through postgres_fdw', async () => {
      const url = await fresh();
      await psql(
        url,
        `CREATE TABLE part (id int PRIMARY KEY, name varchar(20) NOT NULL DEFAULT 'new', stock numeric(6,1));
        CREATE TABLE sale (part int, sold int); INSERT INTO part VALUES (1, 'bolt', 10), (2, 'nut', 20)`,
      );
      const { port, pathname } = new URL(url);
      const script = `CREATE EXTENSION postgres_fdw;
        CREATE SERVER skerry FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '${port}', dbname '${pathname.slice(1)}', batch_size '50');
        CREATE USER MAPPING FOR postgres SERVER skerry OPTIONS (user 'postgres', password '${PASSWORD}');
        IMPORT FOREIGN SCHEMA public FROM SERVER skerry INTO public OPTIONS (import_default 'true');
        CREATE TABLE recount AS SELECT 2 AS id, 7 AS stock;
        INSERT INTO sale SELECT n % 2 + 1, n FROM generate_series(1, 250) n;
        INSERT INTO part (id) VALUES (3);
        UPDATE part SET stock = stock + 1 WHERE id = 1;
        -- A join with a local table makes it address each row by its ctid.
        UPDATE part SET stock = recount.stock FROM recount WHERE recount.id = part.id;
        DELETE FROM sale USING recount WHERE sale.sold = recount.stock;
        BEGIN; DELETE FROM part; ROLLBACK;
        ANALYZE sale;
        ALTER SERVER skerry OPTIONS (use_remote_estimate 'true');
        COPY (SELECT name, stock, count(sold) FROM part LEFT JOIN sale ON part = id GROUP BY 1, 2 ORDER BY 1) TO STDOUT`;
      expect(await psql(await newDatabase(postgres), script)).toBe('bolt\t11.0\t125\nnew\t\\N\t0\nnut\t7.0\t124\n');
    });
  });
});
