// Seeded reporting queries over two tables that are large enough for column copies, radix sorts and spills.
import { seeded } from '../../bench/random.mjs';

const orNull = (every, value) => `CASE WHEN n % ${every} > 0 THEN ${value} END`;

export const ANALYTIC_TABLES = `
  CREATE TABLE f (id int PRIMARY KEY, k int, few smallint, big bigint, price numeric(18, 2), free numeric, ratio float8,
    word text, long text, padded char(4), day date, at timestamp, flag boolean);
  CREATE TABLE d (id int PRIMARY KEY, name text, cost numeric(6, 3), size int);
  INSERT INTO f SELECT n, ${orNull(23, 'n * 7919 % 2500 - 40')}, n * 31 % 9,
    CASE WHEN n % 2999 = 0 THEN 9007199254740993 + n WHEN n % 7 > 0 THEN n % 700 * 5000000000 END,
    CASE WHEN n = 777 THEN 'NaN' WHEN n % 1500 = 1 THEN 90071992547409.93 WHEN n % 13 > 0 THEN n * 37 % 1000 / 4.0 - 50 END,
    CASE WHEN n % 1700 = 0 THEN 1e17 / 3 WHEN n % 5 > 0 THEN round(n % 300 / 7.0, n % 300 % 3) END,
    ${orNull(29, 'n * 17 % 640 / 8.0 - 20')}, ${orNull(17, "'w' || n % 6")}, ${orNull(19, "'a longer text, é' || n * 13 % 4001")},
    'p' || n % 3, date '2020-01-01' + n / 40, timestamp '2020-01-01' + n * 7 % 5000 * interval '1 hour', ${orNull(11, 'n % 2 = 0')}
    FROM generate_series(1, 7000) n;
  INSERT INTO d SELECT n, ${orNull(9, "'name' || n % 40")}, ${orNull(6, 'n % 90 / 8.0')}, n % 12 FROM generate_series(1, 2200) n;
  ANALYZE`;

const KEYS =
  `k|few|big|price|ratio|word|long|padded|day|at|flag|f.id % 700|extract(month FROM day)|upper(word)|price * 2
  |date_trunc('week', day)|abs(few - 4)|substr(long, 17, 2)|coalesce(price, 0.00)|-price`.split(/\s*\|/);
const NUMBERS =
  `k|few|big|price|free|ratio|price * (1 - price)|free * 2|price + few|CASE WHEN flag THEN price ELSE 0 END
  |coalesce(price, 1.5)|-price|round(price / (few + 1), 2)|free / 3|CASE WHEN few > 3 THEN price END`.split(/\s*\|/);
const CONDITIONS =
  `few IN (1, 4, 7)|few <> 3|word = 'w2'|word IN ('w1', 'w3')|word IS NULL|word NOT LIKE '%4'|padded = 'p1'
  |padded > 'p0 '|long LIKE '%é1%7%'|long NOT LIKE '%t, é2%'|long LIKE '%99'|long LIKE '%é39%'|long NOT LIKE '%_ é1_'|long LIKE '%0a l%'|price > 20|price BETWEEN -3.5 AND 70.125|k < 900|k % 5 = 1
  |extract(dow FROM day) = 2|day >= '2020-03-01'|flag|NOT flag|ratio < 7|k IN (SELECT id FROM d WHERE size = 3)
  |(few = 2 OR EXISTS (SELECT FROM d WHERE d.id = k AND size < 4))|(flag OR NOT EXISTS (SELECT FROM d WHERE size = few AND d.id = k))`.split(
    /\s*\|/,
  );
const JOINS = [
  'f JOIN d ON d.id = k',
  'f JOIN d ON d.id = few + 1',
  'f JOIN (SELECT * FROM d WHERE id < 12) d ON d.id = few',
  'f LEFT JOIN d ON d.id = k AND size > 2',
  'd LEFT JOIN f ON d.id = k AND few > 2',
  'f FULL JOIN d ON d.id = k',
  "f, generate_series(1, few % 3) size, regexp_split_to_table(word, '') name, abs(few * 0.5) cost",
  'f, LATERAL (SELECT name, cost + few AS cost, size FROM d WHERE d.id = k) d',
  'f LEFT JOIN LATERAL (SELECT * FROM d WHERE d.id = k AND size > few) d ON true',
];

/** Its rows come in one order only, or there is just one. */
export function analyticQuery(seed) {
  const { between, pick } = seeded(seed);
  const some = (least, most, make) => Array.from({ length: between(least, most) }, make);
  const joins = between(0, 2) === 0;
  const [key, number] = [
    () => pick(joins && between(0, 1) ? ['name', 'size', 'cost', 'lower(name)'] : KEYS),
    () => pick(joins && between(0, 2) === 0 ? ['cost', 'cost * price', 'size'] : NUMBERS),
  ];
  const from = `FROM ${joins ? pick(JOINS) : 'f'} WHERE ${some(0, 2, () => pick(CONDITIONS)).join(' AND ') || true}`;
  const sortKeys = () => some(1, 2, () => `${key()} ${pick(['', 'DESC', 'NULLS FIRST', 'DESC NULLS LAST'])}`);
  const digest = (value, order) => `md5(string_agg(coalesce((${value})::text, '-'), ',' ORDER BY ${order}))`;
  const aggregate = () =>
    pick([
      'count(*)',
      `count(${key()})`,
      `count(DISTINCT ${key()})`,
      `${pick(['sum', 'avg'])}(${number()})`,
      `sum(${number()}) FILTER (WHERE ${pick(CONDITIONS)})`,
      `sum(${pick(['price', 'big', 'k'])}) * 2 - 1`,
      `${pick(['min', 'max'])}(${pick(['price', 'big', 'ratio', 'long', 'day', 'at', 'padded', 'price * few'])})`,
      `percentile_disc(0.3) WITHIN GROUP (ORDER BY ${pick(['price', 'ratio', 'long DESC', 'big'])})`,
      digest(key(), `${sortKeys()}, f.id, ${joins ? 'name, size, cost' : 1}`),
    ]);
  const total = `f.id${joins ? ', name, size, cost' : ''}`;
  const ordered = (list, sql) => `SELECT count(*), ${digest('t', 't::text')} FROM (SELECT ${list} ${sql}) t`;
  const shapes = [
    () => `SELECT ${some(1, 4, aggregate)} ${from}`,
    () => {
      const keys = some(1, 3, key);
      const list = [...keys, ...some(0, 3, aggregate)].map((value, i) => `${value} AS c${i}`);
      return ordered(list, `${from} GROUP BY ${keys.map((_, i) => i + 1)}`);
    },
    () =>
      `SELECT f.id, ${number()} AS n ${from} ORDER BY ${sortKeys()}, ${total} LIMIT ${pick([1, 10, 300])} OFFSET ${pick([0, 5, 3000])}`,
    () => {
      const by = key();
      return ordered(`DISTINCT ON (${by}) f.id`, `${from} ORDER BY ${by}, ${sortKeys()}, ${total}`);
    },
    () => {
      const call = pick([
        `rank() OVER (PARTITION BY ${key()} ORDER BY ${sortKeys()})`,
        `row_number() OVER (PARTITION BY ${key()} ORDER BY ${sortKeys()}, ${total})`,
      ]);
      return ordered(
        '*',
        `FROM (SELECT f.id, ${call} r ${from}) w WHERE r ${pick(['= 1', '<= 3', '< 3', 'IN (2, 4)', '> 2'])}`,
      );
    },
    () =>
      ordered(`f.id, ${pick(['sum', 'count'])}(${number()}) OVER (PARTITION BY ${key()} ORDER BY ${sortKeys()})`, from),
    () => ordered(`${key()} AS c`, `${from} ${pick(['EXCEPT', 'INTERSECT', 'EXCEPT ALL'])} SELECT NULL`),
  ];
  return pick([shapes[1], ...shapes])();
}
