// Seeded random queries over seeded messy files give one answer, with pushdown on or off and under every join method.
import fs from 'node:fs';
import path from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { scratchFolder, startServer } from './support/servers.mjs';
import { dice, lite, talkTo } from './support/sources.mjs';

const SEEDS = Number(process.env.PUSHDOWN_SEEDS ?? 3);
const QUERIES = 120;
const METHODS = ['hashjoin', 'mergejoin', 'nestloop'];

/** For each column: its declarations, the values that are spelled alike, the strays, and literals to compare with. */
const COLUMNS = {
  i: {
    declared: ['INT', 'BIGINT', ''],
    usual: [0, 1, 2, 3, -4, 7, '9007199254740993'],
    stray: ["''", "'2'", '3.0', '9223372036854775807'],
    literals: [0, 2, 3, 2.5, '9007199254740993'],
  },
  f: {
    declared: ['REAL', 'DOUBLE'],
    usual: [0.5, -1.25, 2, 3, 1024],
    stray: ["''", "'-Infinity'", "'NaN'", '1e999'],
    literals: [0.5, 2, 0, "'NaN'", "'Infinity'"],
  },
  d: {
    declared: ['DECIMAL(8,2)'],
    usual: [0.1, 0.3, 2, -19.99, 3],
    stray: ["''", '0.1 + 0.2', "'NaN'"],
    literals: [0.3, 2, 0.295, -19.99, '1e30'],
  },
  n: { declared: ['NUMERIC'], usual: [0.1, 2, 3, 1.125], stray: ["''"], literals: [0.1, 2, '0.10000000000000000001'] },
  s: {
    declared: ['TEXT', 'TEXT COLLATE NOCASE', 'VARCHAR(9) COLLATE RTRIM', ''],
    usual: ["'a'", "'A'", "'a '", "'ab'", "'é'", "'😀'", "'ｚ'", "''", "'2'", "'a*%'"],
    stray: ['2', "x'6162'", '10'],
    literals: ["'a'", "'A'", "'2'", "'ab'", "'ｚ'", "''"],
  },
  b: { declared: ['BOOLEAN'], usual: [0, 1], stray: ["'t'", "'FALSE'", "'yes'", "''"], literals: ['true', 'false'] },
  t: {
    declared: ['DATETIME'],
    usual: ["'2024-01-01 00:00:00'", "'2023-12-31 23:59:59'", "'1999-03-04 05:06:07'"],
    stray: [
      1704067200,
      1704067200500,
      2460310.5,
      "'2024-01-01T02:00:00+02:00'",
      "'2023-12-31 23:00-01'",
      "'2024-01-01'",
      "''",
      -86400,
    ],
    literals: ["'2024-01-01'", "'2023-12-31 23:59:59.5'", "'infinity'", "date '2000-01-01'"],
  },
  e: {
    declared: ['TIMESTAMP'],
    usual: [1704067200, 1704067199, 920523967],
    stray: [1704067200000, "'2024-01-01'"],
    literals: ["'2024-01-01'", "'2001-01-01'"],
  },
  y: {
    declared: ['DATE'],
    usual: ["'2024-01-01'", "'1960-02-29'"],
    stray: [1704067200, "''", "'2024-01-02 00:00:00'"],
    literals: ["'2024-01-01'", "timestamp '2024-01-01 12:00'"],
  },
};
const NAMES = Object.keys(COLUMNS);

function makeFile(file, { pick, oneIn, below }) {
  const tables = ['p', 'q'].map((table) => {
    const pools = NAMES.map((name) => [...COLUMNS[name].usual, 'NULL', ...(oneIn(2) ? COLUMNS[name].stray : [])]);
    const first = `(0, ${NAMES.map((name) => COLUMNS[name].usual[0])})`;
    const rows = Array.from({ length: 10 + below(20) }, (_, id) => `(${id + 1}, ${pools.map(pick)})`);
    return `CREATE TABLE ${table}(id INTEGER PRIMARY KEY, ${NAMES.map((name) => `${name} ${pick(COLUMNS[name].declared)}`)})${oneIn(3) ? ' WITHOUT ROWID' : ''};
      INSERT INTO ${table} VALUES ${first}, ${rows};
      ${NAMES.map((name) => (oneIn(3) ? '' : `CREATE INDEX ${table}${name} ON ${table}(${name}${oneIn(4) ? `, ${pick(NAMES)}` : ''});`)).join('')}`;
  });
  // Small files are read without a look at their indexes.
  const padding = oneIn(4) ? '' : 'CREATE TABLE pad AS SELECT zeroblob(300000) x';
  lite(file, `${oneIn(6) ? "PRAGMA encoding = 'UTF-16le';" : ''} ${tables.join('')} ${padding}`);
}

function randomQuery({ pick, oneIn, run, below }, schemas) {
  const aliases = ['a', ...(oneIn(2) ? ['b'] : [])];
  const column = (name = pick(NAMES), alias = pick(aliases)) => `${alias}.${name}`;
  const operator = () => pick(['=', '=', '<>', '<', '<=', '>', '>=']);
  const literal = (name) => pick(COLUMNS[name].literals);
  const condition = (depth = 0, name = pick(NAMES)) =>
    run(
      () => `${column(name)} ${operator()} ${literal(name)}`,
      () => `${column(name)} ${operator()} ${literal(name)}`,
      () => `${column(name)} ${operator()} ${column(name)}`,
      () => `${column(name)} ${pick(['IN', 'NOT IN'])} (${literal(name)}, ${oneIn(5) ? 'NULL' : literal(name)})`,
      () => `${column(name)} IS ${pick(['', 'NOT'])} NULL`,
      () => `${column('s')} ${pick(['LIKE', 'NOT LIKE', 'ILIKE'])} ${pick(["'a%'", "'_'", "'a*\\%'", "'%b'", "'2%'"])}`,
      () =>
        pick([
          column('b'),
          `${column('i')} % 2 = 0`,
          `lower(${column('s')}) = 'a'`,
          `${column('i')} < ${column('f')}`,
          `${column('t')}::date = ${column('y')}`,
          `${column('d')} > ${column('i')}`,
        ]),
      () => (depth > 1 ? 'true' : `(${condition(depth + 1)} ${pick(['OR', 'AND', 'OR NOT'])} ${condition(depth + 1)})`),
    );
  const schema = pick(schemas);
  const table = () => `${oneIn(4) ? pick(schemas) : schema}.${pick(['p', 'q'])}`;
  const key = (alias, name = pick([...NAMES, 'id', 'i'])) => `${alias}.${name} = a.${name}`;
  let from = `${table()} a`;
  if (aliases.length > 1) from += ` ${pick(['', '', 'LEFT', 'FULL'])} JOIN ${table()} b ON ${key('b')}`;
  if (aliases.length > 1 && schema === 'glob' && oneIn(2))
    from = `glob.p a JOIN glob.q b ON ${key('b')} AND a._source = b._source`;
  const conditions = Array.from({ length: below(3) }, () => condition());
  if (oneIn(5))
    conditions.push(`${pick(['', 'NOT'])} EXISTS (SELECT FROM ${table()} c WHERE ${key('c')} AND c.id > ${below(9)})`);
  from += conditions.length > 0 ? ` WHERE ${conditions.join(' AND ')}` : '';
  const value = () =>
    oneIn(4)
      ? pick([
          `date_trunc('${pick(['month', 'day', 'year'])}', ${column('t')})`,
          `length(${column('s')})`,
          `coalesce(${column('i')}, 0)`,
          `CASE WHEN ${condition(2)} THEN ${column('s')} END`,
        ])
      : column();
  const aggregate = () =>
    run(
      () => `count(${pick(['*', column(), `DISTINCT ${column()}`])})`,
      () => `${pick(['min', 'max'])}(${column(pick(NAMES.filter((name) => name !== 'b')))})`,
      () =>
        `${pick(['sum', 'avg'])}(${pick([column('i'), column('f'), column('d'), column('n'), `${column('d')} * ${column('id')}`, `${column('d')} - 0.125`])})`,
    ) + (oneIn(6) ? ` FILTER (WHERE ${condition(2)})` : '');
  const order = () => `${pick(['', 'DESC'])} ${pick(['', 'NULLS FIRST', 'NULLS LAST'])}`;
  return run(
    () => `SELECT ${value()}, ${value()} FROM ${from}`,
    () =>
      `SELECT ${value()}, ${value()} FROM ${from} ORDER BY 1 ${order()}, 2 ${order()} LIMIT ${below(6)} OFFSET ${below(2)}`,
    () => `SELECT ${aggregate()}${oneIn(2) ? `, ${aggregate()}` : ''} FROM ${from}`,
    () => `SELECT ${value()}, ${aggregate()} FROM ${from} GROUP BY 1`,
  );
}

const folder = scratchFolder();
let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(async () => {
  await server.remove();
  fs.rmSync(folder, { recursive: true });
});

test.each(Array.from({ length: SEEDS }, (_, seed) => seed))('seed %i', async (seed) => {
  const random = dice(seed);
  const db = await talkTo(server);
  for (const name of ['one', 'two', 'g/x', 'g/y']) makeFile(path.join(folder, `${seed}/${name}.db`), random);
  for (const [name, target] of [
    ['one', 'one.db'],
    ['two', 'two.db'],
    ['glob', 'g/*.db'],
  ])
    await db.attach(name, path.join(folder, `${seed}/${target}`));
  await db.query(
    'CREATE SCHEMA own; CREATE TABLE own.p AS SELECT * FROM one.p LIMIT 4; CREATE TABLE own.q AS SELECT * FROM two.q',
  );
  const answer = async (sql, pushdown, method) => {
    const settings = METHODS.map((other) => `SET enable_${other} = ${!method || other === method};`).join('');
    await db.query(`SET skerry.pushdown = ${pushdown}; ${settings}`);
    const lines = await db.lines(sql);
    return sql.includes('ORDER BY') ? lines : lines.sort();
  };
  for (let i = 0; i < QUERIES; i++) {
    const sql = randomQuery(random, ['one', 'one', 'two', 'glob', 'own']);
    const expected = await answer(sql, 'off');
    for (const method of /JOIN|EXISTS/.test(sql) ? METHODS : [undefined])
      expect(await answer(sql, 'on', method), `${method}: ${sql}`).toEqual(expected);
  }
  await db.query('DROP SCHEMA one, two, glob, own CASCADE; DROP SERVER one, two, glob');
  await db.end();
});
