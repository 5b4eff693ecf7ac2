// Seeded queries that are mostly joins, subqueries and groups, over tables with NULLs, duplicates and skew.
import { seeded } from '../../bench/random.mjs';

const SIZES = { p: 60, q: 45, r: 25, s: 8 };
const KEYS = ['id', 'id', 'k', 'k', 'g'];

export const DISTRIBUTIONS = [
  "distribution = 'hash(id)', fragments = 3",
  "distribution = 'hash(id)', fragments = 3",
  "distribution = 'hash(k)', fragments = 3",
  "distribution = 'hash(k, g)', fragments = 4",
  "distribution = 'range(id)', bounds = '{10,30}'",
  "distribution = 'range(k)', bounds = '{10,30}'",
  "distribution = 'list(g)', bounds = '{1,2}'",
  "distribution = 'round_robin', fragments = 2",
  "distribution = 'replicated'",
  "distribution = 'single', nodes = 'n2'",
  "distribution = 'single', nodes = 'n3'",
];

/** The rows depend only on the seed. `optionsFor` gives each table's storage options. */
export function joinTables(seed, optionsFor = () => '') {
  const { between, pick } = seeded(seed);
  const maybe = (value) => (between(0, 7) === 0 ? 'NULL' : value);
  const row = (_, id) =>
    `(${id}, ${maybe(pick([3, between(0, 40), between(0, 40)]))}, ${maybe(between(0, 4))}, ${maybe(between(-5, 20))}, ${maybe(`'${pick(['a', 'ab', 'b', 'bc'])}'`)})`;
  return Object.entries(SIZES).flatMap(([name, rows]) => {
    const options = optionsFor(name);
    return [
      `CREATE TABLE ${name} (id int PRIMARY KEY, k bigint, g int CHECK (g < 5), v int, t text) ${options && `WITH (${options})`}`,
      `INSERT INTO ${name} VALUES ${Array.from({ length: rows }, row)}`,
      ...['k', pick(['v', 't', 'g, v'])].map((columns) => `CREATE INDEX ON ${name} (${columns})`),
    ];
  });
}

export function joinQuery(seed) {
  const { between, pick } = seeded(seed);
  const chance = (percent) => between(1, 100) <= percent;
  let aliases = 0;
  const key = (seen) => `${pick(seen)}.${pick(KEYS)}`;
  const restriction = (seen) =>
    pick([
      () => `${key(seen)} ${pick(['=', '<', '>', '>=', '<>'])} ${between(0, 30)}`,
      () => `${key(seen)} IN (${between(0, 4)}, ${between(0, 40)})`,
      () => `${key(seen)} = ANY ('{${between(0, 4)},${between(0, 40)},NULL}')`,
      () => `${pick(seen)}.v ${pick(['<', '>'])} ${pick(seen)}.v`,
      () => `${key(seen)} IS ${pick(['', 'NOT '])}NULL`,
      () => `coalesce(${pick(seen)}.v, 0) < 8`,
      () => `${pick(seen)}.t LIKE '${pick(['a', 'b', 'ab'])}%'`,
      () => `((${restriction(seen)} AND ${restriction(seen)}) OR (${restriction(seen)} AND ${restriction(seen)}))`,
    ])();
  const link = (own, others) =>
    `${key(own)} = ${key(others)}${chance(15) ? ` AND ${key(own)} = ${key(others)}` : ''}${chance(25) ? ` AND ${restriction([...own, ...others])}` : ''}`;

  function source(depth) {
    const alias = `t${aliases++}`;
    if (depth === 0 || chance(70)) return { sql: `${pick(Object.keys(SIZES))} ${alias}`, seen: [alias] };
    const { sql, seen } = body(depth - 1, between(1, 2));
    const [x, y] = [pick(seen), pick(seen)];
    const plain = `SELECT ${x}.id, ${y}.k, ${pick([`${x}.g`, '1', `coalesce(${y}.g, 2)`])} AS g, ${y}.v, ${x}.t ${sql}`;
    const query = pick([
      plain,
      plain,
      `${plain} ${pick(['UNION', 'UNION ALL', 'EXCEPT'])} SELECT id, k, g, v, t FROM r`,
      `${plain} ORDER BY 1, 2, 3, 4, 5 LIMIT 20`,
      `SELECT min(${x}.id) AS id, ${x}.k, count(*) AS g, max(${y}.v) AS v, min(${y}.t) AS t ${sql} GROUP BY 2`,
      `SELECT ${x}.id, ${y}.k, count(*) OVER (PARTITION BY ${y}.k) AS g, ${y}.v, ${x}.t ${sql}`,
    ]);
    return { sql: `(${query}) ${alias}`, seen: [alias] };
  }

  function subquery(outer, depth) {
    const inner = () => body(depth - 1, between(1, 2), outer);
    const aggregate = ({ sql, seen }) => `(SELECT ${pick(['count', 'max', 'min', 'sum'])}(${key(seen)}) ${sql})`;
    const list = ({ sql, seen }) => `(SELECT ${key(seen)} ${sql})`;
    return pick([
      () => `${pick(['', 'NOT '])}EXISTS ${list(inner())}`,
      () => `${key(outer)} ${pick(['', 'NOT '])}IN ${list(chance(50) ? inner() : body(depth - 1, 1))}`,
      () => `${key(outer)} ${pick(['=', '<', '>'])} ${aggregate(chance(70) ? inner() : body(0, 1))}`,
    ])();
  }

  function body(depth, tables, outer) {
    let { sql, seen } = source(depth);
    while (seen.length < tables) {
      const next = source(depth);
      const type = pick(['', '', '', 'LEFT', 'LEFT', 'RIGHT', 'FULL']);
      const on = type === 'FULL' ? `${key(next.seen)} = ${key(seen)}` : link(next.seen, seen);
      [sql, seen] = [`${sql} ${type} JOIN ${next.sql} ON ${on}`, [...seen, ...next.seen]];
    }
    const conditions = [
      outer && link(seen, outer),
      chance(55) && restriction(seen),
      depth > 0 && chance(35) && subquery(seen, depth),
    ];
    return { sql: `FROM ${sql} WHERE ${conditions.filter(Boolean).join(' AND ') || true}`, seen };
  }

  const { sql, seen } = body(2, between(1, 4));
  const sums = seen.map((alias) => `sum(${alias}.v), count(${alias}.id)`);
  const [select, ordered] = pick([
    [`count(*), ${sums} ${sql}`],
    [`min(${key(seen)}), max(${key(seen)}) ${sql}`],
    [`${key(seen)}, count(*), ${sums} ${sql} GROUP BY 1`],
    [`${key(seen)}, ${pick(seen)}.t, count(DISTINCT ${key(seen)}) ${sql} GROUP BY 1, 2`],
    [`${key(seen)}, ${key(seen)}, ${pick(seen)}.t ${sql} ORDER BY 1 ${pick(['', 'DESC'])}, 2, 3 LIMIT 30`, true],
  ]);
  return { sql: `SELECT ${select}`, ordered };
}
