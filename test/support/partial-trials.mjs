// Random queries over random placements with one node dead and some files gone. Each label is checked against the
// full answer, which comes from twin tables that are all on a live node.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { eventually, startLab } from './servers.mjs';
import { dice, lite, talkTo } from './sources.mjs';

const TABLES = 24;
const MODELS = ['query', 'operator', 'column', 'partition'];
const SOURCES = ['x', 'y', 'z'];
const COLUMNS = ['a', 'b', 'c', '_source'];
const NUMBERS = COLUMNS.slice(0, 3);

async function buildTables(db, folder, { pick, below, oneIn }) {
  const gone = [];
  const ranged = [];
  await db.query('CREATE SCHEMA whole; CREATE SCHEMA part');
  for (let i = 0; i < TABLES; i++) {
    const sign = pick(['', '', '>= 0', '<= 0']);
    const number = (low, high) => (oneIn(9) ? 'NULL' : low + below(high - low + 1));
    const c = () => number(sign === '>= 0' ? 0 : -3, sign === '<= 0' ? 0 : 3);
    const rows = Array.from({ length: 2 + below(7) }, () => [number(-1, 3), number(0, 2), c(), `'${pick(SOURCES)}'`]);
    const create = (name, options, kept = rows) =>
      db.query(`CREATE TABLE ${name} (a int8, b int8, c int8 ${sign && `CHECK (c ${sign})`}, _source text) WITH (copies = 1, ${options});
        INSERT INTO ${name} VALUES ${kept.map((row) => `(${row})`)}`);
    await create(`whole.t${i}`, "nodes = 'n1'");
    if (i % 6 === 0) {
      for (const source of SOURCES) {
        const file = path.join(folder, `g${i}`, `${source}.db`);
        const inserts = rows
          .filter((row) => row[3] === `'${source}'`)
          .map((row) => `INSERT INTO t${i} VALUES (${row.slice(0, 3)});`);
        lite(file, `CREATE TABLE t${i}(a INT, b INT, c INT); ${inserts.join('')}`);
        if (oneIn(3)) gone.push(file);
      }
      await db.query(`CREATE SERVER g${i} FOREIGN DATA WRAPPER sqlite OPTIONS (path '${folder}/g${i}/*.db');
        IMPORT FOREIGN SCHEMA main FROM SERVER g${i} INTO part`);
    } else if (i === 1)
      await create(`part.t${i}`, "nodes = 'n1', incomplete = true", rows.slice(0, 1 + below(rows.length)));
    else {
      const distribution = pick([
        "'hash(a)'",
        "'hash(a)'",
        "'hash(a, b)'",
        "'range(a)', bounds = '{0,2}'",
        "'range(c)', bounds = '{0,1}'",
        "'list(b)', bounds = '{0,1}'",
        "'list(_source)', bounds = '{x,y}'",
        "'round_robin'",
        "'replicated'",
        "'single'",
      ]);
      const [, column, bounds] = /range\((\w)\).*\{(.*)\}/.exec(distribution) ?? [];
      if (column) ranged.push({ table: `t${i}`, column, bounds: bounds.split(',') });
      const nodes = pick(['n1,n2,n3', 'n1,n3,n2', 'n3,n1,n2', 'n3,n1', 'n1,n3', 'n1,n2', 'n3']);
      await create(
        `part.t${i}`,
        `distribution = ${distribution}, nodes = '${nodes}'${/bounds/.test(distribution) ? '' : ', fragments = 3'}`,
      );
    }
  }
  return { gone, ranged };
}

/** Every relation has the same four columns, so that any can go inside any other. */
function randomQuery({ pick, below, oneIn, run }, ranged) {
  let names = 0;
  // A deep query is mostly indeterminate, which is never wrong, so half have one operator alone.
  const isShallow = oneIn(2);
  const overTotals = isShallow && !oneIn(3);
  const number = (alias) => `${alias}.${pick(NUMBERS)}`;
  const all = (alias) => COLUMNS.map((name) => `${alias}.${name}`);
  const select = (items) => `SELECT ${items.map((item, i) => `${item} AS ${COLUMNS[i]}`)}`;
  const constant = () => below(5) - 1;
  const key = (x, y, name = pick(['a', 'a', 'b', 'c', '_source'])) =>
    `${x}.${name} = ${y}.${name === '_source' || !oneIn(4) ? name : pick(NUMBERS)}`;
  const aggregate = (x) =>
    run(
      () => 'count(*)',
      () => `${pick(['count', 'min', 'max', 'sum', 'sum'])}(${pick(['', '', 'DISTINCT'])} ${number(x)})::int8`,
      () => `avg(${number(x)})::int8`,
      () => `sum(${pick([`abs(${number(x)})`, `${x}.c + ${x}.c`, `${x}.c * ${x}.b`])})::int8`,
    );
  const simple = (x) =>
    run(
      () => `${number(x)} ${pick(['=', '=', '<', '<=', '>', '>=', '<>'])} ${constant()}`,
      () => `${x}.a = ${constant()} AND ${x}.b = ${constant()}`,
      () => `${number(x)} IN (${constant()}, ${constant()})`,
      () => `(${x}.a = ${constant()} OR ${number(x)} ${pick(['IS NULL', `= ${constant()}`])})`,
      () => `${x}._source ${pick(['=', '<>', 'LIKE', '>'])} '${pick(SOURCES)}'`,
    );
  const table = () => `t${below(TABLES)}`;
  /** Its rows are sound where its values may not be. Most rules about doubtful columns show only over such input. */
  const totals = (x = `r${++names}`, y = `r${++names}`) =>
    run(
      () => `${select([`${x}.a`, 'count(*)', aggregate(x), "'x'::text"])} FROM ${table()} ${x} GROUP BY ${x}.a`,
      () => `${select(['0::int8', 'count(*)', `sum(${x}.c)::int8`, "'x'::text"])} FROM ${table()} ${x}`,
      () => {
        const total = (list) => `(SELECT ${list} FROM ${table()} ${y} WHERE ${key(x, y)})`;
        return `${select([`${x}.a`, total('count(*)'), total(aggregate(y)), `${x}._source`])} FROM whole.${table()} ${x}`;
      },
    );
  const atBound = ({ table, column, bounds } = pick(ranged)) =>
    `SELECT * FROM ${table} WHERE ${column} ${pick(['<', '<=', '>', '>='])} ${pick(bounds)}`;
  const leaf = () => (overTotals ? !oneIn(5) && totals() : ranged.length > 0 && oneIn(isShallow ? 2 : 8) && atBound());
  function from(depth) {
    const alias = `r${++names}`;
    const query = depth > 0 ? relation(depth) : leaf();
    return [alias, `${query ? `(${query})` : table()} ${alias}`];
  }
  const inner = (depth) => from(oneIn(2) ? 0 : depth - 1);
  function subquery(x, depth, list, end = '') {
    const [y, source] = inner(depth);
    return `(SELECT ${list(y)} FROM ${source} WHERE ${pick([key(x, y), key(x, y), simple(y), `${number(x)} < ${number(y)}`])}${end})`;
  }
  const test = (x, depth) =>
    run(
      () => `${pick(['', 'NOT'])} EXISTS ${subquery(x, depth, () => '1')}`,
      () => `${number(x)} ${pick(['IN', 'NOT IN', '> ALL', '< ANY'])} ${subquery(x, depth, number)}`,
      () => `${number(x)} < ${subquery(x, depth, aggregate)}`,
    );
  function relation(depth) {
    const [x, left] = from(depth - 1);
    const other = () => inner(depth);
    const keys = [
      pick([`${x}.a`, overTotals ? `${x}.b` : `${x}.a`, number(x), '0::int8']),
      pick([`${x}._source`, "'x'::text", "'x'::text"]),
    ];
    const grouping = keys.filter((item) => item.startsWith(x)).join();
    return run(
      () => `${select(all(x))} FROM ${left} WHERE ${simple(x)}`,
      () => `${select(all(x))} FROM ${left} WHERE ${test(x, depth)}${oneIn(4) ? ` OR ${simple(x)}` : ''}`,
      () =>
        `${select([number(x), pick([`-${number(x)}`, '1::int8', `coalesce(${number(x)}, ${constant()})`, subquery(x, depth, aggregate), subquery(x, depth, number, ' ORDER BY 1 LIMIT 1'), `(${test(x, depth)})::int::int8`]), number(x), `${x}._source`])} FROM ${left}`,
      ...Array(2).fill(
        ([y, right] = other()) =>
          `${select([`${x}.a`, number(pick([x, y])), number(y), `${pick([x, y])}._source`])} FROM ${left} ${pick(['', 'LEFT', 'LEFT', 'FULL'])} JOIN ${right} ON ${key(x, y)}${oneIn(3) ? ` AND ${simple(pick([x, y]))}` : ''}`,
      ),
      ...Array(2).fill(
        () =>
          `${select([keys[0], aggregate(x), aggregate(x), keys[1]])} FROM ${left}${grouping && ` GROUP BY ${oneIn(8) ? `ROLLUP (${grouping})` : grouping}`}`,
      ),
      () => `SELECT DISTINCT ${select([`${x}.a`, number(x), '0::int8', keys[1]]).slice(7)} FROM ${left}`,
      ([y, right] = other()) =>
        `${select([`${x}.a`, `${x}.b`, '0::int8', keys[1]])} FROM ${left} ${pick(['UNION', 'INTERSECT', 'EXCEPT'])} ${pick(['', 'ALL'])} SELECT ${y}.a, ${number(y)}, 0, 'x' FROM ${right}`,
      () =>
        `${select([`${x}.a`, '0::int8', '0::int8', keys[1]])} FROM ${left} ORDER BY ${number(x)} ${pick(['', 'DESC'])}, ${all(x)} LIMIT ${1 + below(3)}`,
      () =>
        `${select([`${x}.a`, `${x}.b`, `${pick(['rank()', 'count(*)', `max(${number(x)})`])} OVER (${grouping && `PARTITION BY ${grouping}`} ORDER BY ${number(x)})`, `${x}._source`])} FROM ${left}`,
      ([y, right] = other()) =>
        `${select([`${x}.a`, `${x}.b`, 'l.n', `${x}._source`])} FROM ${left}, LATERAL (SELECT ${aggregate(y)} n FROM ${right} WHERE ${key(x, y)}) l`,
      () =>
        `WITH w AS ${pick(['', 'MATERIALIZED'])} (SELECT * FROM ${left}) ${select(['p.a', 'q.b', 'q.c', 'p._source'])} FROM w p JOIN w q ON ${key('p', 'q')} WHERE ${simple('p')}`,
      (
        [y, right] = other(),
      ) => `WITH RECURSIVE w AS (${select([`${x}.a`, '0::int8', `${x}.c`, `${x}._source`])} FROM ${left} UNION ${pick(['', 'ALL'])}
        SELECT ${number(y)}, w.b + 1, ${number(pick(['w', y]))}, w._source FROM w JOIN ${right} ON ${key('w', y)} WHERE w.b < 2) SELECT * FROM w`,
    );
  }
  const [x, source] = from(isShallow ? 1 : 1 + below(2) + Number(oneIn(3)));
  const columns = oneIn(3) ? COLUMNS.filter(() => oneIn(2)) : COLUMNS;
  const where = oneIn(3) ? ` WHERE ${simple(x)}` : '';
  return { columns, sql: (more = []) => `SELECT ${[...columns, ...more]} FROM ${source}${where}` };
}

/** Whether each of `rows` can be paired with one of `others` of its own. */
function fitsInto(rows, others, matches) {
  const owners = [];
  const place = (row, tried) =>
    others.some((other, i) => {
      if (tried.has(i) || !matches(row, other)) return false;
      tried.add(i);
      if (owners[i] && !place(owners[i], tried)) return false;
      owners[i] = row;
      return true;
    });
  return rows.every((row) => {
    const free = others.findIndex((other, i) => !owners[i] && matches(row, other));
    if (free >= 0) owners[free] = row;
    return free >= 0 || place(row, new Set());
  });
}

function checkLabel(columns, truth, { rows, cardinality, doubtful, bounds }) {
  const agrees = (shown, actual) =>
    columns.every((name, i) => {
      if (!doubtful.includes(name)) return shown[i] === actual[i];
      if (!bounds[name] || shown[i] === null || actual[i] === null) return true;
      return bounds[name] === 'lower' ? Number(shown[i]) <= Number(actual[i]) : Number(shown[i]) >= Number(actual[i]);
    });
  if (cardinality === 'complete' || cardinality === 'incomplete')
    assert(fitsInto(rows, truth, agrees), 'a shown row is not a true one');
  if (cardinality === 'complete' || cardinality === 'phantom')
    assert(
      fitsInto(truth, rows, (actual, shown) => agrees(shown, actual)),
      'a true row is not shown',
    );
  const exact = rows.filter((row) => row.at(-1) === 't');
  assert(
    fitsInto(exact, truth, (shown, actual) => actual.every((value, i) => value === shown[i])),
    'an exact row is not a true one',
  );
}

function checkFiner(finer, coarser) {
  assert(
    [finer.cardinality, 'indeterminate'].includes(coarser.cardinality) || finer.cardinality === 'complete',
    'a weaker cardinality',
  );
  assert(
    finer.doubtful.every((name) => coarser.doubtful.includes(name)),
    'fewer credible columns',
  );
  assert(
    Object.entries(coarser.bounds).every(
      ([name, bound]) => finer.bounds[name] === bound || !finer.doubtful.includes(name),
    ),
    'fewer bounds',
  );
  const exact = ({ rows }) => rows.filter((row) => row.at(-1) === 't').length;
  assert(exact(finer) >= exact(coarser), 'fewer exact rows');
}

/** Gives how many answers had each cardinality under the finest model. */
export async function runTrials(seed, count) {
  const random = dice(seed);
  const lab = await startLab();
  try {
    const [whole, ...parts] = await Promise.all([lab, ...MODELS].map(() => talkTo(lab)));
    const { gone, ranged } = await buildTables(whole, path.join(lab.data, 'files'), random);
    for (const file of gone) fs.rmSync(file);
    process.kill(lab.nodes[2].pid, 'SIGKILL');
    await eventually(async () => (await whole.value("SELECT state FROM skerry.nodes WHERE name = 'n3'")) === 'down');
    await whole.query('SET search_path = whole');
    for (const [i, db] of parts.entries())
      await db.query(
        `SET search_path = part; SET client_min_messages = error; SET skerry.partial_results = on; SET skerry.partial_model = '${MODELS[i]}'`,
      );
    const seen = { complete: 0, incomplete: 0, phantom: 0, indeterminate: 0 };
    for (let trial = 0; trial < count; trial++) {
      const { columns, sql } = randomQuery(random, ranged);
      const ask = async (db) => {
        const rows = await db.rows(sql(['skerry.row_is_exact()']));
        const [[cardinality, doubtful, bounds]] = await db.rows(
          'SELECT cardinality, non_credible_columns, bounds FROM skerry.last_result',
        );
        return { rows, cardinality, doubtful: doubtful.match(/\w+/g) ?? [], bounds: JSON.parse(bounds) };
      };
      let context = '';
      try {
        // Each trial takes two neighbouring models, and most the finest two.
        const finest = random.pick([3, 3, 3, 3, 2, 1]);
        const [truth, finer, coarser] = await Promise.all([
          whole.rows(sql()),
          ask(parts[finest]),
          ask(parts[finest - 1]),
        ]);
        context = JSON.stringify({ model: MODELS[finest], truth, finer, coarser });
        for (const answer of [finer, coarser]) checkLabel(columns, truth, answer);
        checkFiner(finer, coarser);
        if (finest === 3) seen[finer.cardinality]++;
      } catch (error) {
        throw new Error(`seed ${seed}, trial ${trial}: ${error.message}\n${sql()}\n${context.slice(0, 2000)}`);
      }
    }
    return seen;
  } finally {
    await lab.remove();
  }
}
