import { copyInto } from '../copy.mjs';
import { copyText, TABLES } from './generate.mjs';

const COLUMNS = {
  region: 'r_regionkey int PRIMARY KEY, r_name char(25), r_comment varchar(152)',
  nation: 'n_nationkey int PRIMARY KEY, n_name char(25), n_regionkey int, n_comment varchar(152)',
  part: `p_partkey int PRIMARY KEY, p_name varchar(55), p_mfgr char(25), p_brand char(10), p_type varchar(25),
    p_size int, p_container char(10), p_retailprice numeric(15,2), p_comment varchar(23)`,
  supplier: `s_suppkey int PRIMARY KEY, s_name char(25), s_address varchar(40), s_nationkey int, s_phone char(15),
    s_acctbal numeric(15,2), s_comment varchar(101)`,
  partsupp: 'ps_partkey int, ps_suppkey int, ps_availqty int, ps_supplycost numeric(15,2), ps_comment varchar(199)',
  customer: `c_custkey int PRIMARY KEY, c_name varchar(25), c_address varchar(40), c_nationkey int, c_phone char(15),
    c_acctbal numeric(15,2), c_mktsegment char(10), c_comment varchar(117)`,
  orders: `o_orderkey int PRIMARY KEY, o_custkey int, o_orderstatus char(1), o_totalprice numeric(15,2),
    o_orderdate date, o_orderpriority char(15), o_clerk char(15), o_shippriority int, o_comment varchar(79)`,
  lineitem: `l_orderkey int, l_partkey int, l_suppkey int, l_linenumber int, l_quantity numeric(15,2),
    l_extendedprice numeric(15,2), l_discount numeric(15,2), l_tax numeric(15,2), l_returnflag char(1),
    l_linestatus char(1), l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct char(25),
    l_shipmode char(10), l_comment varchar(44)`,
};
const COMPOUND_KEYS = { partsupp: 'ps_partkey, ps_suppkey', lineitem: 'l_orderkey, l_linenumber' };

/** Without these, PostgreSQL takes hours over the correlated subqueries of Q17 and Q20. */
const FOREIGN_KEYS = { lineitem: 'l_partkey, l_suppkey', orders: 'o_custkey', partsupp: 'ps_suppkey' };
export const FOREIGN_KEY_INDEXES = Object.entries(FOREIGN_KEYS).map(
  ([table, columns]) => `CREATE INDEX ON ${table} (${columns})`,
);

export const LARGE_TABLES = TABLES.filter((table) => table !== 'region' && table !== 'nation');
export const firstColumnOf = (table) => COLUMNS[table].split(' ')[0];

/** Storage options for a cluster: the two small tables everywhere, and the others hashed on their first column. */
export const spreadOver = (fragments) => (table) =>
  LARGE_TABLES.includes(table)
    ? `distribution = 'hash(${firstColumnOf(table)})', fragments = ${fragments}, copies = 1`
    : "distribution = 'replicated'";

export function createTable(table, options) {
  const columns = COLUMNS[table].split(/,\s+/).map((column) => `${column} NOT NULL`);
  if (COMPOUND_KEYS[table]) columns.push(`PRIMARY KEY (${COMPOUND_KEYS[table]})`);
  return `CREATE TABLE ${table} (${columns.join(', ')})${options ? ` WITH (${options})` : ''}`;
}

/** Creates, fills and analyzes the eight tables. `optionsFor` gives a table's storage options. */
export async function loadTpch(client, { scale, seed = 1, optionsFor = () => '', indexes = [] }) {
  for (const table of TABLES) {
    await client.query(createTable(table, optionsFor(table)));
    await copyInto(client, table, copyText(table, scale, seed));
  }
  for (const index of indexes) await client.query(index);
  await client.query('VACUUM ANALYZE');
}

/** The same on `startShardedPostgres`, with the tables divided as `spreadOver` divides them. */
export async function loadShardedTpch({ clients, createSharded }, { scale, seed = 1 }) {
  const [front] = clients;
  for (const table of TABLES) {
    const isSharded = LARGE_TABLES.includes(table);
    await front.query(createTable(table));
    await copyInto(front, table, copyText(table, scale, seed));
    if (!isSharded) continue;
    // COPY would send the other servers one row at a time, while INSERT sends batches.
    await front.query(`ALTER TABLE ${table} RENAME TO staged`);
    const columns = COLUMNS[table].replace(' PRIMARY KEY', '');
    await createSharded(table, columns, firstColumnOf(table), COMPOUND_KEYS[table] ?? firstColumnOf(table));
    await front.query(`INSERT INTO ${table} TABLE staged; DROP TABLE staged`);
    for (const [i, client] of FOREIGN_KEYS[table] ? clients.entries() : [])
      await client.query(`CREATE INDEX ON ${table}_${i} (${FOREIGN_KEYS[table]})`);
  }
  for (const client of clients) await client.query('VACUUM ANALYZE');
  await front.query(`ANALYZE ${LARGE_TABLES}`);
}
