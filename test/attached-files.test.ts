// SQLite files as other programs leave them.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import Database from 'better-sqlite3';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { run } from './support/programs.mjs';
import { eventually, SKERRY, scratchFolder, startServer } from './support/servers.mjs';
import { lite, liteRows, talkTo } from './support/sources.mjs';

const folder = scratchFolder();
const at = (name) => path.join(folder, name);
const series = (count) => `WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < ${count})`;
let server;
let db;
let files = 0;

beforeAll(async () => {
  server = await startServer();
  db = await talkTo(server);
});
afterAll(async () => {
  await server.remove();
  fs.rmSync(folder, { recursive: true });
});

/** Makes a file, and puts it first on the search path. */
async function attached(script, options) {
  const name = `f${++files}`;
  lite(at(`${name}.db`), script);
  db.notices.length = 0;
  await db.attach(name, at(`${name}.db`), options);
  await db.query(`SET search_path = ${name}, public`);
  return at(`${name}.db`);
}

const typesOf = async (table) =>
  (await db.query(`SELECT * FROM ${table} LIMIT 0`)).fields.map((field) => field.dataTypeID);
const said = () => db.notices.map(({ message }) => message).join('\n');

describe('types', () => {
  test('come from the declaration, even with no rows', async () => {
    await attached(
      'CREATE TABLE g(n INTEGER, x REAL, d DECIMAL(10,2), b BOOLEAN, t DATETIME, y DATE, l BLOB, v VARCHAR(3), u UUID, j JSON, p POINT)',
    );
    expect(await typesOf('g')).toEqual([20, 701, 1700, 16, 1114, 1082, 17, 25, 2950, 114, 25]);
  });

  test('come from the sample where none is declared', async () => {
    await attached("CREATE TABLE g(a, b, c, d); INSERT INTO g VALUES (1, 1, 'x', x'00'), ('', 2.5, '7', NULL)");
    expect(await typesOf('g')).toEqual([20, 701, 25, 17]);
    expect(await db.bothWays('SELECT * FROM g')).toEqual(['1|1|x|\\x00', 'NULL|2.5|7|NULL']);
  });

  test('widen for mixed values, with a notice', async () => {
    await attached(`CREATE TABLE m(n INT); INSERT INTO m VALUES (4),(''),('n/a'),(2.5);
      CREATE TABLE k(n INT); INSERT INTO k VALUES (4),(''),(2.5)`);
    expect(said()).toMatch(/column "n" of "m" is attached as text: it holds values such as 'n\/a'/);
    expect(await db.bothWays('SELECT n FROM m')).toEqual(['4', '', 'n/a', '2.5']);
    expect(await db.bothWays('SELECT n FROM k')).toEqual(['4', 'NULL', '2.5']);
    expect(await db.bothWays('SELECT count(*) FROM k WHERE n > 100')).toEqual(['0']);
  });

  test('the notice names a value that is at fault', async () => {
    await attached("CREATE TABLE u(d DATE); INSERT INTO u VALUES ('2024-01-01'),('0000-00-00')");
    expect(said()).toContain("it holds values such as '0000-00-00', which date cannot");
  });

  test('booleans in all their spellings', async () => {
    await attached("CREATE TABLE f(ok BOOLEAN); INSERT INTO f VALUES (1),(0),('t'),('FALSE'),('')");
    expect(await db.bothWays('SELECT count(*) FROM f WHERE ok')).toEqual(['2']);
    expect(await db.bothWays('SELECT ok, count(*) FROM f GROUP BY 1 ORDER BY 1')).toEqual(['f|2', 't|2', 'NULL|1']);
  });

  test('times in all their spellings', async () => {
    await attached(`CREATE TABLE e(at DATETIME); CREATE INDEX i ON e(at); CREATE TABLE pad(x); INSERT INTO pad VALUES (zeroblob(300000));
      INSERT INTO e VALUES ('2024-01-01 00:00:00'),('2024-01-01T01:00:00+01:00'),(1704067200),(1704067200000),(2460310.5),('2023-12-31T19:00-0500')`);
    expect(await db.bothWays("SELECT at, count(*) FROM e WHERE at = '2024-01-01' GROUP BY 1")).toEqual([
      '2024-01-01 00:00:00|6',
    ]);
  });

  test('a filter sees the converted value', async () => {
    await attached(
      "CREATE TABLE r(x REAL); INSERT INTO r VALUES ('-Infinity'),(3); CREATE TABLE n(x REAL); INSERT INTO n VALUES ('NaN'),(3)",
    );
    expect(await db.bothWays('SELECT * FROM r WHERE x < 0')).toEqual(['-Infinity']);
    expect(await db.bothWays('SELECT sum(x), max(x), min(x) FROM n')).toEqual(['NaN|NaN|3']);
  });

  test('integers are exact to 64 bits, and their sums beyond', async () => {
    await attached(
      'CREATE TABLE b(n INTEGER); INSERT INTO b VALUES (9223372036854775807),(9223372036854775806),(9007199254740993)',
    );
    expect(await db.bothWays('SELECT n FROM b WHERE n < 9223372036854775807 ORDER BY 1')).toEqual([
      '9007199254740993',
      '9223372036854775806',
    ]);
    expect(await db.bothWays('SELECT sum(n), count(*) FROM b')).toEqual(['18455751272964292606|3']);
    expect((await db.failure('SELECT sum(n * 2) FROM b')).code).toBe('22003');
  });

  test('a value that does not fit is named, and the type can be overridden', async () => {
    const file = await attached('CREATE TABLE t(n INT, s TEXT, d DATE); INSERT INTO t VALUES (1, NULL, NULL)');
    lite(file, "INSERT INTO t VALUES ('oops', CAST(x'e9' AS TEXT), '2023-02-30')");
    for (const sql of ['SELECT n FROM t', 'SELECT sum(n) FROM t', 'SELECT 1 FROM t WHERE n > 5']) {
      const { code, message, hint } = await db.failure(sql);
      expect(code).toBe('22P02');
      expect(message).toBe(`value 'oops' does not fit type bigint, in file ${file}, table "t", column "n", row 2`);
      expect(hint).toMatch(/ALTER FOREIGN TABLE f\d+\.t ALTER COLUMN n TYPE text/);
    }
    expect((await db.failure('SELECT max(d) FROM t')).message).toMatch(/'2023-02-30' does not fit/);
    expect((await db.failure('SELECT s FROM t')).message).toMatch(/text that is not UTF-8.*row 2/);
    await db.query('ALTER FOREIGN TABLE t ALTER COLUMN n TYPE text, ALTER COLUMN s TYPE bytea');
    await db.query(`CALL skerry.refresh('f${files}')`);
    expect(await db.bothWays('SELECT n, s FROM t')).toEqual(['1|NULL', 'oops|\\xe9']);
  });
});

describe('files', () => {
  test('tables without a rowid, odd names, strict, generated and virtual tables', async () => {
    await attached(`CREATE TABLE w(a TEXT, b INT, PRIMARY KEY(a,b)) WITHOUT ROWID; CREATE TABLE s(rowid TEXT);
      INSERT INTO w VALUES ('a', 1); INSERT INTO s VALUES ('r');
      CREATE TABLE [my tab](\`order\` INT, "a""b" TEXT DEFAULT '', MixedCase); CREATE INDEX \`i 1\` ON [my tab](\`order\`);
      INSERT INTO [my tab] VALUES (1, 'q', 2);
      CREATE TABLE st(a INT CHECK (a > 0), b ANY, c INT AS (a * 2)) STRICT; INSERT INTO st VALUES (2, 'x');
      CREATE VIRTUAL TABLE doc USING fts5(body); INSERT INTO doc VALUES ('hello')`);
    expect(await db.bothWays('SELECT * FROM w, s, st, doc')).toEqual(['a|1|r|2|x|4|hello']);
    expect(await db.bothWays('SELECT "order", "a""b", mixedcase FROM "my tab" WHERE "order" = 1')).toEqual(['1|q|2']);
    expect((await db.failure('SELECT * FROM doc_data')).code).toBe('42P01');
  });

  test('UTF-16 text sorts as UTF-8 does', async () => {
    await attached(
      "PRAGMA encoding = 'UTF-16le'; CREATE TABLE u(s TEXT); INSERT INTO u VALUES ('Ā'),('b'),('😀'),('ｚ')",
    );
    expect(await db.bothWays("SELECT s FROM u WHERE s > 'a' ORDER BY s LIMIT 4")).toEqual(['b', 'Ā', 'ｚ', '😀']);
    expect(await db.bothWays("SELECT max(s), min(s), count(*) FILTER (WHERE s = 'Ā') FROM u")).toEqual(['😀|b|1']);
  });

  test('an object that cannot be read spoils only itself', async () => {
    await attached(`CREATE TABLE gone(z); CREATE VIEW bad AS SELECT z FROM gone; DROP TABLE gone;
      CREATE VIEW fine AS SELECT iif(1,'y','n') s`);
    expect(await db.lines('SELECT * FROM fine')).toEqual(['y']);
    expect((await db.failure('SELECT * FROM bad')).message).toMatch(/cannot read "bad": no such table/);
    expect(
      await db.lines(`SELECT table_name FROM skerry.table_statistics WHERE schema_name = 'f${files}' ORDER BY 1`),
    ).toEqual(['bad', 'fine']);
  });

  test("the source's collation decides nothing", async () => {
    await attached("CREATE TABLE c(s TEXT COLLATE NOCASE); INSERT INTO c VALUES ('Ab'),('ab')");
    expect(await db.bothWays("SELECT s FROM c WHERE s <> 'ab'")).toEqual(['Ab']);
    expect(await db.bothWays("SELECT s FROM c WHERE s NOT LIKE 'a%'")).toEqual(['Ab']);
    expect(await db.bothWays('SELECT count(DISTINCT s) FROM c')).toEqual(['2']);
  });

  test('a file that is not SQLite is named as such', async () => {
    fs.writeFileSync(at('notes.txt'), 'not a database, but long enough to be taken for one '.repeat(9));
    await expect(db.attach('notes', at('notes.txt'))).rejects.toThrow(
      `${at('notes.txt')}: it is not a SQLite database`,
    );
  });

  test('columns that differ in the case of a letter outside ASCII stay apart', async () => {
    const file = await attached('CREATE TABLE t("É" INT, "é" TEXT); INSERT INTO t VALUES (1, \'one\')');
    lite(file, 'ALTER TABLE t ADD c INT DEFAULT 3');
    expect(await db.lines('SELECT * FROM t')).toEqual(['1|one|3']);
  });

  test('schema changes are noticed', async () => {
    const file = await attached('CREATE TABLE t(a INT, b INT); INSERT INTO t VALUES (1, 2); CREATE TABLE old(x)');
    expect(await db.lines('SELECT * FROM t')).toEqual(['1|2']);
    lite(file, "ALTER TABLE t ADD c TEXT DEFAULT 'c'; ALTER TABLE t DROP b");
    expect(await db.lines('SELECT * FROM t')).toEqual(['1|c']);
    lite(file, 'CREATE TABLE fresh AS SELECT 7 n; DROP TABLE old');
    expect(await db.lines('SELECT n FROM fresh')).toEqual(['7']);
    expect((await db.failure('SELECT * FROM old')).code).toBe('42P01');
  });

  test.each(['wal', 'delete'])('beside a live writer in %s mode, each statement sees one state', async (mode) => {
    const file = await attached(`PRAGMA journal_mode = ${mode}; CREATE TABLE t(n INT)`);
    const script = `const db = new (require('better-sqlite3'))(process.argv[1]); db.pragma('synchronous = off');
      setInterval(() => db.exec('BEGIN IMMEDIATE; INSERT INTO t VALUES (1); INSERT INTO t VALUES (2); COMMIT'), 1)`;
    const writer = spawn(process.execPath, ['-e', script, file], { stdio: 'inherit' });
    try {
      const counts = new Set();
      while (counts.size < 25) {
        const [[count, odd, difference]] = await db.rows(
          'SELECT count(*), count(*) % 2, count(*) - (SELECT count(n) FROM t) FROM t',
        );
        expect([odd, difference]).toEqual(['0', '0']);
        counts.add(count);
      }
    } finally {
      writer.kill();
      await once(writer, 'exit');
    }
  });

  test('a lock costs a bounded wait, and reading changes nothing', async () => {
    const file = await attached('CREATE TABLE t(n INT)');
    const before = fs.readFileSync(file);
    const other = new Database(file).exec('BEGIN EXCLUSIVE');
    await db.query('SET skerry.source_timeout = 100');
    expect(await db.failure('SELECT * FROM t')).toMatchObject({
      code: '58000',
      message: expect.stringMatching(/locked/),
    });
    await db.query('RESET skerry.source_timeout');
    other.close();
    expect((await db.failure('INSERT INTO t VALUES (1)')).code).toBe('42501');
    expect(await db.lines('SELECT * FROM t')).toEqual([]);
    expect(fs.readFileSync(file).equals(before)).toBe(true);
  });

  test('a statement that never ends can be cancelled while others carry on', async () => {
    const file = await attached(
      'CREATE TABLE size(n); INSERT INTO size VALUES (1); CREATE VIEW endless AS WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < (SELECT n FROM size)) SELECT i FROM s',
    );
    lite(file, 'UPDATE size SET n = 1e15');
    const other = await talkTo(server);
    const pid = await other.value('SELECT pg_backend_pid()');
    const running = other.failure(`SELECT count(*) FROM f${files}.endless`);
    for (let i = 0; i < 5; i++) expect(await db.lines('SELECT count(*) FROM size')).toEqual(['1']);
    await eventually(() => db.value(`SELECT 1 FROM pg_stat_activity WHERE pid = ${pid} AND state = 'active'`));
    await db.query(`SELECT pg_cancel_backend(${pid})`);
    expect((await running).code).toBe('57014');
    expect(await other.lines(`SELECT count(*) FROM f${files}.size`)).toEqual(['1']);
    await other.end();
  });
});

describe('pushdown', () => {
  test("uses the source's indexes", async () => {
    const file = await attached(`CREATE TABLE r(id INTEGER PRIMARY KEY, x REAL, s TEXT, at DATETIME, d DECIMAL(9,2));
      ${series(30_000)} INSERT INTO r SELECT i, i, 'k' || i, datetime(1e9 + i * 86400, 'unixepoch'), i / 100.0 FROM s;
      CREATE INDEX rx ON r(x); CREATE INDEX rs ON r(s); CREATE INDEX ra ON r(at); CREATE INDEX rd ON r(d)`);
    // Any full scan now fails, at a page in the middle of the table.
    const [[page]] = liteRows(
      file,
      "SELECT pageno FROM dbstat WHERE name = 'r' AND pagetype = 'leaf' LIMIT 1 OFFSET 100",
    );
    const handle = fs.openSync(file, 'r+');
    fs.writeSync(handle, Buffer.alloc(4096, 0xff), 0, 4096, (page - 1) * 4096);
    fs.closeSync(handle);
    expect((await db.failure('SELECT sum(x + d::float8) FROM r')).message).toMatch(/it is corrupt/);
    expect(await db.lines('SELECT x, s FROM r ORDER BY x LIMIT 1')).toEqual(['1|k1']);
    for (const condition of [
      'id = 5',
      'x = 5',
      'x BETWEEN 4.5 AND 5.5',
      "s = 'k5'",
      "s IN ('k5', 'z')",
      "at = '2001-09-14 01:46:40'",
      'd = 0.05',
      "id = 5 OR s = 'z'",
    ])
      expect(await db.lines(`SELECT x, s FROM r WHERE ${condition}`), condition).toEqual(['5|k5']);
    expect(await db.lines("SELECT x FROM r WHERE s LIKE 'k29999%'")).toEqual(['29999']);
    await db.query("CREATE TABLE public.wanted AS SELECT 'k' || n AS s FROM generate_series(1, 3) n");
    expect(await db.plan('SELECT x FROM wanted JOIN r USING (s)')).toMatch(/Ship Join Keys[\s\S]*IN \(join keys\)/);
    expect(await db.lines('SELECT x FROM wanted JOIN r USING (s) ORDER BY 1')).toEqual(['1', '2', '3']);
    expect(await db.lines('SELECT x FROM r WHERE s IN (SELECT s FROM wanted) ORDER BY 1')).toEqual(['1', '2', '3']);
  });

  test('a large table gives the same totals, however often it is read and as it changes', async () => {
    const file = await attached(`CREATE TABLE big(n INT, at DATETIME);
      ${series(120_000)} INSERT INTO big SELECT i % 10, datetime(1.7e9 + i, 'unixepoch') FROM s`);
    const ask = async () => [
      ...(await db.lines('SELECT count(n), sum(n) FROM big')),
      await db.value("SELECT count(*) FROM big WHERE at < '2023-11-14 22:13:30'"),
    ];
    for (let i = 0; i < 4; i++) expect(await ask()).toEqual(['120000|540000', '9']);
    lite(file, "INSERT INTO big VALUES ('', '2023-11-15 00:00+09'), (9223372036854775807, NULL)");
    for (let i = 0; i < 4; i++) expect(await ask()).toEqual(['120001|9223372036855315807', '10']);
  });

  test('sends joins and aggregates, and EXPLAIN shows the statement', async () => {
    await attached(`CREATE TABLE a(id INTEGER PRIMARY KEY, name TEXT); CREATE TABLE b(a INT, price DECIMAL(8,2), n INT);
      INSERT INTO a VALUES (1, 'x'), (2, 'y'); INSERT INTO b VALUES (1, 0.1, 3), (1, 0.2, 1), (2, 5, 2)`);
    const sql = 'SELECT name, sum(price * n) FROM a JOIN b ON b.a = a.id WHERE n > 0 GROUP BY 1 ORDER BY 1';
    expect(await db.bothWays(sql)).toEqual(['x|0.50', 'y|10.00']);
    expect(await db.plan(sql)).toMatch(/Remote SQL: SELECT .*sum\(.* JOIN .*"n" > .* GROUP BY 1/);
  });
});

describe('globs', () => {
  test('match columns by name, and report files with nothing in them', async () => {
    lite(at('t/a.db'), 'CREATE TABLE v(x); INSERT INTO v VALUES (1)');
    lite(at('t/b.db'), "CREATE TABLE V(y, X); INSERT INTO v VALUES ('why', 2.5)");
    fs.writeFileSync(at('t/c.db'), '');
    await db.attach('t', at('t/*.db'));
    expect(said()).toContain(`${at('t/c.db')} has no tables`);
    expect(await db.bothWays('SELECT * FROM t.v ORDER BY x')).toEqual(['1|NULL|a', '2.5|why|b']);
    expect(await db.bothWays('SELECT _source, count(y), sum(x) FROM t.v GROUP BY 1 ORDER BY 1')).toEqual([
      'a|0|1',
      'b|1|2.5',
    ]);
  });

  test('new files join, and one that has gone is unavailable until a refresh', async () => {
    lite(at('g/eu/a.db'), 'CREATE TABLE v(x INT); INSERT INTO v VALUES (1)');
    await db.attach('g', at('g/**/*.db'));
    lite(at('g/us/b.db'), 'CREATE TABLE v(x INT, y INT); INSERT INTO v VALUES (2, 3)');
    expect(await db.lines('SELECT _source, x, y FROM g.v ORDER BY x')).toEqual(['eu/a|1|NULL', 'us/b|2|3']);
    fs.rmSync(at('g/us/b.db'));
    expect(await db.failure('SELECT count(*) FROM g.v')).toMatchObject({
      code: '58000',
      message: expect.stringContaining('us/b.db on node n1'),
    });
    expect(await db.bothWays("SELECT x FROM g.v WHERE _source LIKE 'eu/%'")).toEqual(['1']);
    await db.query("CALL skerry.refresh('g')");
    expect(await db.lines('SELECT count(*) FROM g.v')).toEqual(['1']);
  });

  test('keep few files open, and open only those that _source allows', async () => {
    lite(at('many/0.db'), 'CREATE TABLE v(x INT); INSERT INTO v VALUES (1), (2)');
    for (let i = 1; i < 300; i++) fs.copyFileSync(at('many/0.db'), at(`many/${i}.db`));
    await db.attach('many', at('many/*.db'));
    const open = () =>
      fs
        .readFileSync(`/proc/${server.pid}/task/${server.pid}/children`, 'utf8')
        .trim()
        .split(' ')
        .flatMap((pid) => fs.readdirSync(`/proc/${pid}/fd`).map((fd) => fs.readlinkSync(`/proc/${pid}/fd/${fd}`)))
        .filter((name) => name.startsWith(at('many')));
    expect(await db.lines('SELECT count(*), sum(x) FROM many.v')).toEqual(['600|900']);
    expect(await eventually(() => open().length < 150)).toBe(true);
    lite(at('many/7.db'), 'UPDATE v SET x = x + 1');
    expect(await db.lines('SELECT count(*), sum(x) FROM many.v')).toEqual(['600|902']);
    // Any other file that was opened would fail the query.
    for (let i = 1; i < 300; i++) fs.writeFileSync(at(`many/${i}.db`), 'spoilt'.repeat(99));
    expect(await db.lines('SELECT sum(x) FROM many.v WHERE _source = $1', ['0'])).toEqual(['3']);
    expect((await db.failure('SELECT sum(x) FROM many.v')).message).toMatch(/it is not a SQLite database/);
    await db.query('DROP SERVER many CASCADE');
  });
});

describe('writes', () => {
  const writable = (script) => attached(script, ", writable 'true'");

  test("keep each column's spelling", async () => {
    const file =
      await writable(`CREATE TABLE ev(at DATETIME, ms DATETIME, iso DATETIME, jd DATETIME, ok BOOLEAN, flag BOOLEAN, d DECIMAL(6,2));
      INSERT INTO ev VALUES (1704067200, 1704067200000, '2024-01-01T00:00:00.000Z', 2460310.5, 'TRUE', 1, 1.5)`);
    await db.query(
      "UPDATE ev SET at = '2030-05-05', ms = '2030-05-05', iso = '2030-05-05', jd = '2030-05-05', ok = false, flag = false, d = d + 1",
    );
    expect(liteRows(file, 'SELECT typeof(at), * FROM ev')).toEqual([
      ['integer', 1904169600, 1904169600000, '2030-05-05T00:00:00.000Z', 2462626.5, 'FALSE', 0, 2.5],
    ]);
  });

  test("are transactional, with the source's own defaults and constraints", async () => {
    const file = await writable(`CREATE TABLE t(id INTEGER PRIMARY KEY, s TEXT UNIQUE DEFAULT 'none');
      CREATE TABLE w(a TEXT, b INT, c INT, PRIMARY KEY(a, b)) WITHOUT ROWID; INSERT INTO w VALUES ('a', 1, 1), ('a', 2, 2)`);
    expect(await db.lines('INSERT INTO t DEFAULT VALUES RETURNING *')).toEqual(['1|none']);
    await db.query("BEGIN; INSERT INTO t (s) VALUES ('a'), ('b'); SAVEPOINT p; DELETE FROM t WHERE s = 'a'");
    expect(await db.lines('SELECT s FROM t ORDER BY id')).toEqual(['none', 'b']);
    expect(liteRows(file, 'SELECT count(*) FROM t')).toEqual([[1]]);
    expect((await db.failure("INSERT INTO t (s) VALUES ('c'), ('b')")).code).toBe('23505');
    await db.query('ROLLBACK TO p; COMMIT');
    await db.query('BEGIN; DELETE FROM t; ROLLBACK');
    expect((await db.query("INSERT INTO t (s) SELECT s || '2' FROM t")).rowCount).toBe(3);
    expect(liteRows(file, 'SELECT s FROM t ORDER BY id').flat()).toEqual(['none', 'a', 'b', 'none2', 'a2', 'b2']);
    expect(await db.lines('UPDATE w SET c = c + 10 FROM generate_series(1, 3) WHERE b = 2 RETURNING w.*')).toEqual([
      'a|2|12',
    ]);
  });

  test('cannot share a transaction with other writes', async () => {
    const file = await writable('CREATE TABLE t(n INT); INSERT INTO t VALUES (1)');
    await db.query('CREATE TABLE public.copied AS SELECT * FROM t');
    for (const order of [
      ['t', 'copied'],
      ['copied', 't'],
    ])
      expect((await db.failure(order.map((name) => `INSERT INTO ${name} VALUES (2)`).join(';'))).code).toBe('0A000');
    expect(liteRows(file, 'SELECT * FROM t')).toEqual([[1]]);
    expect(await db.lines('SELECT * FROM copied')).toEqual(['1']);
  });
});

test('--attach shows ordinary tables with their keys, and can be repeated', async () => {
  lite(
    at('Shop.db'),
    `CREATE TABLE Item(Id INTEGER PRIMARY KEY, Name TEXT UNIQUE, Price REAL CHECK (Price > 0));
    CREATE TABLE Line(Item INT REFERENCES Item); CREATE INDEX part ON Item(lower(Name)) WHERE Price > 1; INSERT INTO Item VALUES (1, 'nut', 2)`,
  );
  for (const site of ['a', 'b']) lite(at(`sites/${site}.db`), 'CREATE TABLE v AS SELECT 1 n');
  const args = ['--attach', at('Shop.db'), '--attach', `sales=${at('sites/*.db')}`];
  const first = await startServer({ args });
  await first.stop();
  const again = await startServer({ args, data: first.data });
  const client = await talkTo(again);
  expect(await client.lines('SELECT name, (SELECT count(*) FROM v) FROM item')).toEqual(['nut|2']);
  expect(await client.lines("SELECT relkind FROM pg_class WHERE oid = 'shop.item'::regclass")).toEqual(['r']);
  expect(
    await client.lines("SELECT conname FROM pg_constraint WHERE connamespace = 'shop'::regnamespace ORDER BY 1"),
  ).toEqual(['item_check', 'item_name_key', 'item_pkey', 'line_item_fkey']);
  expect(await client.lines('SELECT conname FROM pg_constraint WHERE NOT convalidated ORDER BY 1')).toEqual([
    'item_check',
    'line_item_fkey',
  ]);
  expect(await client.value("SELECT indexdef FROM pg_indexes WHERE indexname = 'part'")).toBe(
    'CREATE INDEX part ON shop.item USING btree (lower(name)) WHERE (price > (1)::double precision)',
  );
  await again.remove();
});

test('--attach takes a folder that exists as it is spelled, wildcards and all', async () => {
  const below = (name) => at(`Backup [2024] {a,b} *?/${name}`);
  for (const name of ['shop.db', 'data[1].db', 'sites/a.db', 'sites/b.db'])
    lite(below(name), 'CREATE TABLE v AS SELECT 1 n');
  const odd = await startServer({
    args: ['shop.db', 'data[1].db', 'sites/[a-b].db'].flatMap((name) => ['--attach', below(name)]),
  });
  const client = await talkTo(odd);
  expect(await client.lines('SELECT * FROM shop.v, "data[1]".v w')).toEqual(['1|1']);
  await client.query("ALTER SERVER sites OPTIONS (ADD writable 'false')");
  expect(await client.lines('SELECT _source FROM sites.v ORDER BY 1')).toEqual(['a', 'b']);
  await odd.remove();
});

test('a folder with brackets that has gone keeps its tables, as any other does', async () => {
  lite(at('Old [2020]/a.db'), 'CREATE TABLE v AS SELECT 1 n');
  const args = ['--attach', `one=${at('Old [2020]/a.db')}`, '--attach', `many=${at('Old [2020]/*.db')}`];
  const first = await startServer({ args });
  await first.stop();
  fs.rmSync(at('Old [2020]'), { recursive: true });
  const again = await startServer({ args, data: first.data });
  const client = await talkTo(again);
  for (const name of ['one', 'many']) expect(await client.failure(`TABLE ${name}.v`)).toMatchObject({ code: '58000' });
  await again.remove();
});

test.each(['skerry', 'pg_x', 'information_schema'])('--attach does not make a schema named %s', async (name) => {
  lite(at(`${name}.db`), 'CREATE TABLE v(n)');
  const args = ['serve', '--port', '0', '--data', at(`data-${name}`), '--attach', at(`${name}.db`)];
  await expect(run(process.execPath, [SKERRY, ...args])).rejects.toThrow(`the schema name "${name}" is reserved`);
});
