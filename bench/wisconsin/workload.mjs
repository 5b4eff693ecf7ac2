// The Wisconsin benchmark's scalable relations, and the selections, joins and aggregates that Gamma was measured on.

/** A prime, so that multiplying by it permutes the rows of any table that it does not divide. */
const SCRAMBLER = 1_000_003;
const padded = (number) => `rpad(lpad((${number})::text, 7, 'A'), 52, 'x')`;
const COLUMNS = {
  unique1: 'u',
  unique2: 'n',
  two: 'u % 2',
  four: 'u % 4',
  ten: 'u % 10',
  twenty: 'u % 20',
  onepercent: 'u % 100',
  tenpercent: 'u % 10',
  twentypercent: 'u % 5',
  fiftypercent: 'u % 2',
  unique3: 'u',
  evenonepercent: 'u % 100 * 2',
  oddonepercent: 'u % 100 * 2 + 1',
  stringu1: padded('u'),
  stringu2: padded('n'),
  string4: "rpad(repeat(substr('AHOV', n % 4 + 1, 1), 4), 52, 'x')",
};

/** `a` and `b` have `rows` rows, and `bprime` a tenth of that. All are hashed on `unique2`, their key. */
export function wisconsinTables(rows, fragments) {
  const columns = Object.keys(COLUMNS).map(
    (name) => `${name} ${name.startsWith('string') ? 'char(52)' : 'int'} NOT NULL`,
  );
  const options = fragments ? `WITH (distribution = 'hash(unique2)', fragments = ${fragments}, copies = 1)` : '';
  return [
    ...Object.entries({ a: rows, b: rows, bprime: rows / 10 }).flatMap(([name, count]) => [
      `CREATE TABLE ${name} (${columns}, PRIMARY KEY (unique2)) ${options}`,
      `INSERT INTO ${name} SELECT ${Object.values(COLUMNS)}
        FROM (SELECT n, (n::int8 * ${SCRAMBLER} % ${count})::int AS u FROM generate_series(0, ${count - 1}) n) s`,
    ]),
    'ANALYZE',
  ];
}

/** The benchmark stores each result in a table. These sum it up instead, so that the client is not what is measured. */
export const wisconsinQueries = (rows) => ({
  '1% selection': `SELECT count(*), max(stringu1) FROM a WHERE unique1 < ${rows / 100}`,
  '10% selection': `SELECT count(*), max(stringu1) FROM a WHERE unique1 < ${rows / 10}`,
  'joinABprime on the key': 'SELECT count(*), sum(a.unique1 + p.unique1) FROM a JOIN bprime p USING (unique2)',
  'joinABprime off the key': 'SELECT count(*), sum(a.unique2 + p.unique2) FROM a JOIN bprime p USING (unique1)',
  joinAselB: `SELECT count(*), sum(a.unique2 + b.unique2) FROM a JOIN b USING (unique1) WHERE b.unique3 < ${rows / 10}`,
  'joinAB off the key': 'SELECT count(*), sum(a.unique2 + b.unique2) FROM a JOIN b USING (unique1)',
  'minimum of 100 groups': 'SELECT onepercent, min(unique3) FROM a GROUP BY onepercent',
  '100% projection': 'SELECT count(*) FROM (SELECT DISTINCT unique1, two, four, ten FROM a) s',
});

/** From EXPLAIN (ANALYZE, FORMAT JSON): the rows that each node's operators emitted, and the bytes between nodes. */
export function workOf(explained) {
  const rowsByNode = {};
  let shippedBytes = 0;
  const add = (operator) => {
    for (const [node, rows] of Object.entries(operator['Rows by Node']))
      rowsByNode[node] = (rowsByNode[node] ?? 0) + rows;
    shippedBytes += operator['Shipped Bytes'];
    operator.Plans?.forEach(add);
  };
  add(JSON.parse(explained)[0].Plan);
  const rows = Object.values(rowsByNode);
  return { busiest: Math.max(...rows), total: rows.reduce((sum, count) => sum + count, 0), shippedBytes };
}
