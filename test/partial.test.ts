// The most precise label for each operator, and what partial results do and refuse to do.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import Database from 'better-sqlite3';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { eventually, SKERRY, startLab } from './support/servers.mjs';
import { lite, talkTo } from './support/sources.mjs';

let lab;
let db;
let firstLookup;
const at = (name) => path.join(lab.data, 'files', name);

beforeAll(async () => {
  lab = await startLab();
  db = await talkTo(lab);
  for (const [i, node] of ['n1', 'n2', 'n3'].entries())
    lite(at(`${node}/site${i + 1}.db`), `CREATE TABLE log(n INT); INSERT INTO log VALUES (${i + 1})`);
  await db.attach('spread', at('{node}/*.db'), ", node 'n1,n2,n3'");
  expect(await db.lines('SELECT * FROM spread.log ORDER BY n')).toEqual(['1|site1', '2|site2', '3|site3']);
  // With n3 dead, `sale` and `stock` lack the west, and `reading` lacks ids from 20 on.
  await db.query(`
    CREATE TABLE sale (site text, item int, amount int CHECK (amount >= 0), change int) WITH (distribution = 'list(site)', bounds = '{east,west}', nodes = 'n1,n3,n2', copies = 1);
    CREATE TABLE stock (site text, item int) WITH (distribution = 'list(site)', bounds = '{east,west}', colocate_with = sale);
    CREATE TABLE reading (id int, next int) WITH (distribution = 'range(id)', bounds = '{10,20}', copies = 1);
    CREATE TABLE debt (n int CHECK (n <= 0)) WITH (distribution = 'range(n)', bounds = '{-5,0}', nodes = 'n1,n2,n3', copies = 1);
    CREATE TABLE item (item int PRIMARY KEY, name text) WITH (fragments = 3, copies = 2);
    CREATE TABLE kept (n int8) WITH (nodes = 'n1', copies = 1);
    INSERT INTO sale VALUES ('east', 1, 10, -1), ('west', 1, 5, 1), ('west', 2, 7, 2), ('north', 3, 1, 0);
    INSERT INTO stock VALUES ('east', 1), ('west', 2); INSERT INTO reading VALUES (1, 11), (11, 21), (21, 2);
    INSERT INTO item VALUES (1, 'nut'), (2, 'bolt'), (3, 'cam');
    CREATE VIEW totals AS SELECT item, sum(amount) AS total FROM sale GROUP BY item;
    CREATE FUNCTION sold(int) RETURNS int8 LANGUAGE sql AS 'SELECT count(*) FROM sale WHERE item = $1';
    CREATE FUNCTION named(int) RETURNS text LANGUAGE sql STABLE AS 'SELECT name FROM item WHERE item = $1';
    CREATE FUNCTION keep(int8) RETURNS int8 LANGUAGE sql AS 'INSERT INTO kept VALUES ($1) RETURNING n';
    CREATE MATERIALIZED VIEW summary WITH (nodes = 'n1', copies = 1) AS SELECT count(*) FROM sale`);
  await db.query('SET skerry.partial_results = on');
  expect(await labelOf('SELECT * FROM reading WHERE id = 21')).toBe('complete');
  process.kill(lab.nodes[2].pid, 'SIGSTOP');
  firstLookup = await labelOf('SELECT * FROM reading WHERE id = 21');
  process.kill(lab.nodes[2].pid, 'SIGKILL');
  await eventually(async () => (await labelOf('SELECT count(*) FROM item')) === 'complete');
});
afterAll(() => lab.remove());

/** Such as `incomplete n>= mean`: the cardinality, and then each non-credible column with its bound. */
async function labelOf(sql, values) {
  await db.query(sql, values);
  const [[cardinality, names, bounds]] = await db.rows(
    'SELECT cardinality, non_credible_columns, bounds FROM skerry.last_result',
  );
  return [
    cardinality,
    ...(names.match(/\w+/g) ?? []).map((name) => name + ({ lower: '>=', upper: '<=' }[JSON.parse(bounds)[name]] ?? '')),
  ].join(' ');
}

const UNSOLD = '(SELECT * FROM item WHERE item NOT IN (SELECT item FROM sale)) unsold';

test.each([
  ['SELECT * FROM item', 'complete'],
  ['SELECT * FROM sale WHERE amount > 1', 'incomplete'],
  ['SELECT amount + 1 FROM sale ORDER BY 1', 'incomplete'],
  ['SELECT DISTINCT item FROM sale', 'incomplete'],
  ["SELECT count(*) FROM sale WHERE site IN ('east', 'north')", 'complete'],
  ["SELECT count(*) FROM sale WHERE site LIKE '%th'", 'complete'],
  ['SELECT sum(next) FROM reading WHERE id < 20', 'complete'],
  ['SELECT next FROM reading WHERE id <= 20', 'incomplete'],
  ['SELECT * FROM item JOIN reading ON id = item WHERE item = 1', 'complete'],
  ["SELECT n FROM spread.log WHERE _source <> 'site3'", 'complete'],
  ['SELECT _source, sum(n) FROM spread.log GROUP BY 1', 'incomplete'],
  ['SELECT count(*) n, min(item) lo, max(item) hi, avg(item) mean FROM sale', 'complete n>= lo<= hi>= mean'],
  ['SELECT sum(amount) checked, sum(change) signed FROM sale', 'complete checked>= signed'],
  ['SELECT sum(change) s FROM sale WHERE change < 0', 'complete s<='],
  ['SELECT sum(id) s FROM reading', 'complete s>='],
  ['SELECT sum(n) s FROM debt', 'complete s<='],
  [`SELECT count(*) n, min(item) lo FROM ${UNSOLD}`, 'complete n<= lo>='],
  ['SELECT * FROM totals', 'incomplete total>='],
  ['SELECT item FROM totals', 'incomplete'],
  ['SELECT total * -1 AS t FROM totals', 'incomplete t'],
  ['SELECT item FROM totals WHERE total > 5', 'indeterminate'],
  ['SELECT total, count(*) n FROM totals GROUP BY 1', 'indeterminate total>= n'],
  ['SELECT site, sum(change) FROM sale GROUP BY site HAVING count(*) > 0', 'incomplete'],
  ['SELECT item, count(*) n FROM sale GROUP BY ROLLUP (item)', 'incomplete n>='],
  ['SELECT * FROM item, sale', 'incomplete'],
  [`SELECT name FROM ${UNSOLD} JOIN reading ON id = item`, 'indeterminate'],
  ['SELECT * FROM sale LEFT JOIN item USING (item)', 'incomplete'],
  ['SELECT * FROM item LEFT JOIN sale USING (item)', 'indeterminate'],
  ['SELECT * FROM item FULL JOIN sale USING (item)', 'indeterminate'],
  ['SELECT * FROM sale LEFT JOIN stock USING (site, item)', 'incomplete'],
  ['SELECT * FROM item i WHERE EXISTS (SELECT FROM sale WHERE item = i.item)', 'incomplete'],
  ['SELECT * FROM item i WHERE NOT EXISTS (SELECT FROM sale WHERE item = i.item)', 'phantom'],
  ['SELECT * FROM item WHERE item IN (SELECT item FROM sale)', 'incomplete'],
  [`SELECT * FROM ${UNSOLD}`, 'phantom'],
  ['SELECT name, (SELECT count(*) FROM sale WHERE item = i.item) n FROM item i', 'complete n>='],
  ['SELECT item FROM item UNION ALL SELECT item FROM sale', 'incomplete'],
  ['SELECT item FROM item INTERSECT SELECT item FROM sale', 'incomplete'],
  ['SELECT item FROM item EXCEPT SELECT item FROM sale', 'phantom'],
  ['SELECT item FROM sale EXCEPT ALL SELECT item FROM item', 'incomplete'],
  [`SELECT item FROM item EXCEPT SELECT item FROM ${UNSOLD}`, 'incomplete'],
  ['SELECT * FROM sale ORDER BY amount LIMIT 1', 'indeterminate'],
  ['SELECT count(*) n FROM sale LIMIT 5', 'complete n>='],
  ['SELECT item, rank() OVER (ORDER BY amount) r FROM sale', 'incomplete r'],
  ['SELECT item, rank() OVER (PARTITION BY site ORDER BY amount) r FROM sale', 'incomplete'],
  ['WITH RECURSIVE r AS (SELECT 1 id UNION SELECT next FROM r JOIN reading USING (id)) SELECT * FROM r', 'incomplete'],
  ['SELECT item, sold(item) n FROM item', 'complete n'],
  ['SELECT item FROM item WHERE sold(item) = 0', 'indeterminate'],
  ['SELECT named(item) FROM item', 'complete'],
  ['SELECT n FROM sale, generate_series(1, amount) n', 'incomplete'],
])('%s is %s', async (sql, label) => {
  expect(await labelOf(sql)).toBe(label);
});

test.each([
  ['query', 'indeterminate site n'],
  ['operator', 'incomplete site n'],
  ['column', 'incomplete n>='],
  ['partition', 'incomplete'],
])('the %s model', async (model, label) => {
  await db.query(`BEGIN; SET LOCAL skerry.partial_model = '${model}'`);
  expect(await labelOf('SELECT site, count(*) n FROM sale GROUP BY site')).toBe(label);
  await db.query('COMMIT');
});

test('parameters decide what is needed', async () => {
  expect(await labelOf('SELECT * FROM sale WHERE site = $1', ['east'])).toBe('complete');
  expect(await labelOf('SELECT * FROM sale WHERE site = $1', ['west'])).toBe('incomplete');
});

test('rows that no missing piece can reach are exact', async () => {
  const sql =
    'SELECT n, (SELECT count(*) FROM reading WHERE id = n), skerry.row_is_exact() FROM (VALUES (1), (12), (21)) v(n) ORDER BY 1';
  expect(await db.lines(sql)).toEqual(['1|1|t', '12|0|t', '21|0|f']);
  expect((await db.failure('SELECT 1 FROM sale WHERE skerry.row_is_exact()')).code).toBe('0A000');
});

test('the warning is one sentence, with what is missing in its detail', async () => {
  db.notices.length = 0;
  expect(await db.lines('SELECT item, total FROM totals ORDER BY 1')).toEqual(['1|10', '3|1']);
  expect(db.notices).toMatchObject([
    {
      severity: 'WARNING',
      message: 'this answer is partial: some rows may be missing, and "total" may be too low',
      detail: 'Missing: fragment 1 of table public.sale, on node n3, which cannot be reached.',
    },
  ]);
});

test('a key lookup that is the first to meet a loss gets a label too', () => {
  expect(firstLookup).toBe('incomplete');
});

test('a cursor carries its label', async () => {
  expect(await labelOf('BEGIN; DECLARE c CURSOR FOR SELECT * FROM sale; FETCH ALL c; COMMIT')).toBe('incomplete');
});

test.each([
  'SET LOCAL skerry.partial_results = off; SELECT * FROM sale',
  'INSERT INTO kept SELECT count(*) FROM sale',
  'INSERT INTO kept SELECT sold(1)',
  'INSERT INTO kept SELECT n FROM spread.log',
  'SELECT keep(count(*)) FROM sale',
  'SELECT keep(sold(1))',
  'UPDATE sale SET change = 0',
  'SELECT * FROM sale FOR UPDATE',
  "CREATE TABLE copied WITH (nodes = 'n1', copies = 1) AS SELECT * FROM sale",
  'REFRESH MATERIALIZED VIEW summary',
  'ALTER TABLE sale ADD CHECK (item > 0)',
  'DO $$ DECLARE n int8; BEGIN SELECT count(*) INTO n FROM sale; INSERT INTO kept VALUES (n); END $$',
])('%s takes no partial input', async (sql) => {
  expect((await db.failure(sql)).code).toBe('58000');
  expect(await db.lines('SELECT * FROM kept')).toEqual([]);
});

test('a table that is declared incomplete always carries a label', async () => {
  const other = await talkTo(lab);
  await other.query(
    "CREATE TABLE loading (n int PRIMARY KEY) WITH (incomplete = true, nodes = 'n1', copies = 1); INSERT INTO loading VALUES (1); UPDATE loading SET n = 2",
  );
  expect(await other.lines('SELECT count(*) FROM loading')).toEqual(['1']);
  expect(other.notices).toMatchObject([{ detail: 'Missing: table public.loading is declared incomplete.' }]);
  expect((await other.failure('INSERT INTO kept SELECT n FROM loading')).code).toBe('58000');
  await other.query('ALTER TABLE loading RESET (incomplete); SELECT * FROM loading');
  expect(await other.value('SELECT cardinality FROM skerry.last_result')).toBe('complete');
  await other.end();
});

describe('files', () => {
  test('that are gone, locked or corrupt are all missing, however long the answer', async () => {
    const fill =
      'CREATE TABLE t AS WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 10000) SELECT i, hex(zeroblob(500)) pad FROM s';
    lite(at('g/a.db'), fill);
    for (const name of ['gone', 'locked', 'corrupt'])
      lite(at(`g/${name}.db`), 'CREATE TABLE t(i INT, pad TEXT); INSERT INTO t VALUES (0, NULL)');
    await db.attach('g', at('g/*.db'));
    fs.rmSync(at('g/gone.db'));
    fs.writeFileSync(at('g/corrupt.db'), 'spoilt'.repeat(999));
    const holder = new Database(at('g/locked.db')).exec('BEGIN EXCLUSIVE');
    await db.query('SET skerry.source_timeout = 50');
    for (const sql of ['SELECT i FROM g.t', 'SELECT * FROM g.t']) {
      expect((await db.rows(sql)).length).toBe(10_000);
      expect(await db.value('SELECT missing FROM skerry.last_result')).toMatch(
        /corrupt\.db.*not a SQLite.*locked\.db.*locked.*gone\.db.*gone/,
      );
    }
    holder.close();
    expect(await db.lines("SELECT count(*) FROM g.t WHERE _source IN ('a', 'locked')")).toEqual(['10001']);
  });
});

test('a node that is cut off still reads its own files', async () => {
  const cutOff = await talkTo({
    connect: async () => (await import('./support/servers.mjs')).connect(lab.nodes[1].port),
  });
  execFileSync(process.execPath, [SKERRY, 'lab', 'isolate', 'n2', '--data', lab.data]);
  await cutOff.query('SET skerry.partial_results = on');
  expect(await cutOff.lines('SELECT * FROM spread.log')).toEqual(['2|site2']);
  expect((await cutOff.failure('SELECT * FROM item')).code).toBe('58000');
});

test('skerry demo runs through', () => {
  const output = execFileSync(process.execPath, [SKERRY, 'demo', '--pause', '0'], { encoding: 'utf8' });
  expect(output).toMatch(/Merge Join[\s\S]*n3 is[\s\S]*58000[\s\S]*WARNING: {2}this answer is partial/);
});
