import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { seeded } from '../bench/random.mjs';
import { runToEnd } from '../catalog/functions/stepwise.ts';
import { likeQuery, regexQuery } from '../catalog/inverted/patterns.ts';
import { eachTrigram } from '../catalog/inverted/trigrams.ts';
import { regexOf } from '../catalog/regex/regex.ts';
import { simulate } from './support/simulation/cluster.ts';
import { awaitWhole } from './support/simulation/failover.ts';

const CHARACTERS = [...'aabbcABé É😀%_\\.1\n'];

function generators(seed) {
  const { between, pick } = seeded(seed);
  const several = (low, high, make) => Array.from({ length: between(low, high) }, make);
  const text = () => several(0, 14, () => pick(CHARACTERS)).join('');
  const literal = () => several(1, 3, () => pick(CHARACTERS).replace(/[\\.]/, '\\$&')).join('');
  const atom = (depth) =>
    pick([
      literal,
      literal,
      literal,
      () => pick(['.', '[ab]', '[^a]', '[a-c1]', '\\d', '\\w', '[é😀]', '\\u00e9', '\\x41', '[[:upper:]]']),
      () => (depth > 0 ? `(${pick(['', '?:'])}${regex(depth - 1)})` : literal()),
    ])() + pick(['', '', '', '', '', '?', '+', '*', '{2}', '{1,2}', '{0}', '{4,}', '+?']);
  const constraint = () => pick(['^', '$', '\\m', '\\y', '\\A', '\\Z', '(?=a)', '(?!b)', '(?<=a)', '(ab|^)\\1']);
  const branch = (depth) => several(1, 4, () => (between(0, 7) > 0 ? atom(depth) : constraint())).join('');
  const regex = (depth) => several(1, pick([1, 1, 3]), () => branch(depth)).join('|');
  const like = () => several(1, 6, () => pick(['%', '%', '_', ...CHARACTERS.map((c) => c.replace(/[%_\\]/, '\\$&'))]));
  return {
    between,
    pick,
    text,
    regex: () => pick(['', '', '', '(?i)', '(?n)']) + regex(2),
    like: () => `${pick(['', '%'])}${like().join('')}${pick(['', '%'])}`,
  };
}

const termsOf = (text) => {
  const terms = new Set();
  eachTrigram(text, (term) => terms.add(term));
  return terms;
};
const admits = (query, terms) =>
  typeof query === 'number'
    ? terms.has(query)
    : query.parts.filter((part) => admits(part, terms)).length >= query.needs;

describe('the trigrams of a pattern', () => {
  test('are in every text that it matches', () => {
    const random = generators(Number(process.env.SEED ?? 1));
    const texts = Array.from({ length: 300 }, random.text).map((text) => ({ text, terms: termsOf(text) }));
    let narrowed = 0;
    for (let i = 0; i < 2500; i++) {
      const source = random.regex();
      let regex;
      try {
        regex = regexOf(source, random.pick(['', 'i']));
      } catch {
        continue;
      }
      const query = regexQuery(source);
      const left = texts.filter(({ terms }) => !admits(query, terms));
      expect(
        left.find(({ text }) => runToEnd(regex.test(text))),
        source,
      ).toBeUndefined();
      if (left.length > 0) narrowed++;
    }
    expect(narrowed).toBeGreaterThan(500);
  });

  test('are in any text that a LIKE pattern was cut from', () =>
    fc.assert(
      fc.property(fc.array(fc.tuple(fc.string({ unit: 'grapheme', maxLength: 5 }), fc.boolean())), (pieces) => {
        const pattern = pieces.map(([piece, hides]) => (hides ? '%' : piece.replace(/[%_\\]/g, '\\$&'))).join('');
        return admits(likeQuery(pattern), termsOf(pieces.map(([piece]) => piece).join('')));
      }),
      { seed: 1 },
    ));

  test.each([
    ['Google.*Search', 'a google web search', 'google seance'],
    ['ab[cd]e', 'xabde', 'abc bde'],
    ['^ab', 'abc', 'cab'],
    ['b$', 'cab', 'ab c'],
    ['(foo|bar)+baz', 'barbaz', 'bar baz'],
    ['colou?r', 'color', 'colon'],
    ['東京都', '東京都庁', '京都'],
  ])('of %s tell %s from %s', (source, yes, no) => {
    const query = regexQuery(source);
    expect([admits(query, termsOf(yes)), admits(query, termsOf(no))]).toEqual([true, false]);
  });

  test('are few, however large it is', () => {
    const size = (query) => (typeof query === 'number' ? 1 : query.parts.reduce((sum, part) => sum + size(part), 0));
    const words = Array.from({ length: 5000 }, (_, i) => `w${i}x`);
    const nested = `${'('.repeat(40)}[ab]c${'){3}'.repeat(40)}`;
    for (const source of [words.join('|'), words.join('.'), '[a-e]'.repeat(3000), nested])
      expect(size(regexQuery(source))).toBeLessThan(20_000);
  });
});

const quoted = (text) => `'${text}'`;
const ownRows = /Index Scan.*actual.* rows=(\d+)/;

test.each([
  ['id int PRIMARY KEY', 'split_rows = 500'],
  ['id int, UNIQUE (id)', "distribution = 'replicated'"],
  ['id int, tag text GENERATED ALWAYS AS (md5(id::text)) STORED PRIMARY KEY', "fragments = 2, layout = 'columns'"],
])('random patterns give the same rows with an index as without, through writes: %s, %s', (columns, options) =>
  simulate({ seed: 1 }, async (cluster) => {
    const { between, pick, text, regex, like } = generators(options.length);
    const [client, writer] = [await cluster.connect('n1'), await cluster.connect('n2')];
    let next = 0;
    const insert = (count) =>
      `INSERT INTO t (id, s) VALUES ${Array.from({ length: count }, () => `(${next++}, ${quoted(text())})`)}`;
    const change = () =>
      pick([
        () => insert(pick([1, 30, 150])),
        () => `UPDATE t SET s = reverse(s) || ${quoted(text())} WHERE id % 20 = ${between(0, 19)} AND length(s) < 20`,
        () => `UPDATE t SET id = -id WHERE id % 30 = ${between(0, 29)}`,
        () => `DELETE FROM t WHERE id % 40 = ${between(0, 39)}`,
      ])();
    const condition = () =>
      pick([
        () => `${pick(['~', '~*'])} ${quoted(regex())}`,
        () => `${pick(['LIKE', 'ILIKE'])} ${quoted(like())}`,
        () => `${pick(['%', '%>', '%>>', '='])} ${quoted(text())}`,
      ])();
    const outcome = (sql) => client.rows(sql).catch(async (error) => (await client.rows('ROLLBACK')) && error.code);
    async function compare() {
      for (let i = 0; i < 5; i++) {
        const test = condition();
        const matching = (value) => outcome(`SELECT id FROM t WHERE ${value} ${test} ORDER BY id`);
        expect(await matching('s'), test).toEqual(await matching("(s || '')"));
      }
    }

    await client.rows(
      `CREATE EXTENSION pg_trgm; CREATE TABLE t (${columns}, s text) WITH (${options}); ${insert(400)}`,
    );
    await client.rows('CREATE INDEX ON t USING gin (s gin_trgm_ops); SET enable_seqscan = off');
    for (let round = 0; round < 8; round++) {
      for (let i = 0; i < 4; i++) await writer.rows(change());
      await client.rows(`BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 FROM t LIMIT 1`);
      await writer.rows(insert(100));
      await cluster.sleep(pick([0, 700]));
      await compare();
      await client.rows(`ROLLBACK; BEGIN; ${change()}`);
      if (round % 3 === 0) await client.rows(`SAVEPOINT s; REINDEX TABLE t; ${pick(['ROLLBACK TO s', 'RELEASE s'])}`);
      await compare();
      await client.rows(pick(['COMMIT', 'ROLLBACK']));
    }
    await client.rows('CALL skerry.await_placement()');
    await compare();
    expect(await client.rows("SELECT * FROM skerry.check_table('t')")).toEqual([]);
    const plan = await client.rows("EXPLAIN ANALYZE SELECT id FROM t WHERE s LIKE '%abcab%'");
    expect(Number(ownRows.exec(plan.join('\n'))?.[1])).toBeLessThan(next / 5);
  }),
);

const withNotes = (play) =>
  simulate({ seed: 1 }, async (cluster) => {
    const run = async (sql) => (await cluster.connect('n1')).rows(sql);
    await run(`CREATE EXTENSION pg_trgm; CREATE TABLE t (id int PRIMARY KEY, s text) WITH (nodes = 'n2,n3');
      INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, 3000) n;
      CREATE INDEX words ON t USING gin (s gin_trgm_ops)`);
    const fetched = async (pattern) =>
      Number(ownRows.exec((await run(`EXPLAIN ANALYZE SELECT id FROM t WHERE s LIKE '${pattern}'`)).join('\n'))[1]);
    await play({ cluster, run, fetched });
  });

test('written rows are packed in the background, and old entries go', () =>
  withNotes(async ({ cluster, run, fetched }) => {
    expect(await fetched('%c4ca4238%')).toBe(1);
    expect(await fetched('%a%b%c4c%')).toBeLessThan(50);
    for (let round = 0; round < 3; round++) {
      await run(`UPDATE t SET s = md5(s) WHERE id <= 1400`);
      await cluster.sleep(2000);
      expect(await fetched('%no such text%')).toBeLessThan(5);
    }
    expect(await fetched('%c4ca4238%')).toBe(0);
  }));

test('a delete has the index built again only once it has committed', () =>
  withNotes(async ({ cluster, run }) => {
    const client = await cluster.connect('n1');
    const latestCommit = () => Math.max(...[...cluster.node('n2').stores.values()].map((store) => store.latestCommit));
    await client.rows('BEGIN; DELETE FROM t WHERE id > 100');
    await cluster.sleep(1000);
    const before = latestCommit();
    await cluster.sleep(2000);
    expect(latestCommit()).toBe(before);
    await client.rows('COMMIT');
    await cluster.sleep(2000);
    expect(Number((await run("SELECT pg_relation_size('words')"))[0][0])).toBeLessThan(60_000);
    await run("UPDATE t SET s = 'changed by its key' WHERE id = 5");
    await client.rows('SET enable_seqscan = off');
    expect(await client.rows("SELECT id FROM t WHERE s LIKE '%its key%'")).toEqual([['5']]);
  }));

test('a transaction that builds an index still sees the rows of its own snapshot', () =>
  withNotes(async ({ cluster, run }) => {
    const client = await cluster.connect('n1');
    await client.rows('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t');
    await run('DELETE FROM t WHERE id = 1');
    await client.rows('REINDEX INDEX words');
    expect(await client.rows("SELECT id FROM t WHERE s LIKE 'c4ca4238%'")).toEqual([['1']]);
  }));

test('a search under SERIALIZABLE conflicts with an insert that it would have found', () =>
  withNotes(async ({ cluster }) => {
    const clients = [await cluster.connect('n1'), await cluster.connect('n2')];
    for (const client of clients)
      await client.rows("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT id FROM t WHERE s ~ 'unique'");
    for (const [i, client] of clients.entries()) await client.rows(`INSERT INTO t VALUES (-${i}, 'unique')`);
    await clients[0].rows('COMMIT');
    await expect(clients[1].rows('COMMIT')).rejects.toMatchObject({ code: '40001' });
  }));

test("an index's expression runs with the rights of the table's owner", () =>
  withNotes(async ({ cluster, run }) => {
    await run(`CREATE TABLE u (id int PRIMARY KEY, s text) WITH (split_rows = 300); CREATE ROLE ann; ALTER TABLE u OWNER TO ann;
      CREATE FUNCTION who(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1 || current_user; END';
      CREATE INDEX ON u USING gin (who(s) gin_trgm_ops); CREATE INDEX ON u (who(s))`);
    const ann = await cluster.connect('n1');
    await ann.rows("SET ROLE ann; INSERT INTO u SELECT n, n || 'x' FROM generate_series(1, 400) n");
    await run('CALL skerry.await_placement()');
    await ann.rows('SET enable_seqscan = off');
    for (const test of ["LIKE '%377xann%'", "= '377xann'"])
      expect(await ann.rows(`SELECT id FROM u WHERE who(s) ${test}`)).toEqual([['377']]);
  }));

test.each([
  ['n2', 'DELETE FROM INDEX WHERE key = 1048580', 'cannot be read'],
  ['n2', 'UPDATE INDEX SET c0 = zeroblob(6) WHERE key = 1048580', 'misses'],
  ['n3', 'UPDATE INDEX SET c0 = zeroblob(6) WHERE key = 1048580', 'differs from another copy'],
])('damage on %s is found and repaired: %s', (name, sql, problem) =>
  withNotes(async ({ cluster, run, fetched }) => {
    await cluster.sleep(1000);
    const [[store, rows]] = await run('SELECT store, sqlite_table FROM skerry.fragments');
    const { disk } = cluster.node(name).host;
    await cluster.node(name).stop();
    const db = disk.openDatabase(`stores/${store}/base.sqlite`);
    db.exec(
      sql.replace('INDEX', db.prepare('SELECT name FROM skerry_trees WHERE name <> ?').pluck().get(rows)),
    ).close();
    cluster.crash(name);
    await cluster.start(name);
    await awaitWhole(cluster);
    await run('CALL skerry.await_placement()');
    const check = () => run("SELECT node, part, problem FROM skerry.check_table('t')");
    expect(await check()).toEqual([[name, 'words', expect.stringContaining(problem)]]);
    await run("CALL skerry.repair_table('t')");
    expect(await check()).toEqual([]);
    expect(await fetched('%c4ca4238%')).toBe(1);
  }),
);
