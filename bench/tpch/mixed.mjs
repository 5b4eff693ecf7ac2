// TPC-H beside other work: just after updates, and while a client looks up keys.
import { setTimeout as sleep } from 'node:timers/promises';
import { timed } from '../measure.mjs';
import { seeded } from '../random.mjs';
import { firstColumnOf, LARGE_TABLES } from './load.mjs';

const UPDATED_SHARE = 0.001;
const WARMING_LOOKUPS = 200;
const KEYS_PER_STATEMENT = 500;
const ASSIGNED = {
  part: 'p_size',
  supplier: 's_acctbal',
  partsupp: 'ps_availqty',
  customer: 'c_acctbal',
  orders: 'o_totalprice',
  lineitem: 'l_quantity',
};

/** Rewrites one row in a thousand, at random. Each keeps its values, so that the answers can still be checked. */
export async function updateAtRandom(client) {
  for (const table of LARGE_TABLES) {
    const [key, column] = [firstColumnOf(table), ASSIGNED[table]];
    const second = { lineitem: 'l_linenumber', partsupp: 'ps_suppkey' }[table] ?? '0';
    const chosen = await client.rows(`SELECT ${key}, ${second} FROM ${table} WHERE random() < ${UPDATED_SHARE}`);
    while (chosen.length > 0) {
      const updates = chosen
        .splice(0, KEYS_PER_STATEMENT)
        .map(([a, b]) => `UPDATE ${table} SET ${column} = ${column} WHERE ${key} = ${a} AND ${second} = ${b}`);
      await client.query(updates.join(';'));
    }
  }
}

/** The times of key lookups, one a millisecond, for as long as `work` takes. In ascending order. */
export async function lookupsDuring(server, scale, work) {
  const client = await server.connect();
  const { between } = seeded(1);
  const lookUp = () => client.query(`SELECT * FROM customer WHERE c_custkey = ${between(1, 150_000 * scale)}`);
  for (let i = 0; i < WARMING_LOOKUPS; i++) await lookUp();
  const times = [];
  let isOver = false;
  const working = work().finally(() => {
    isOver = true;
  });
  for (; !isOver; await sleep(1)) times.push(await timed(lookUp));
  await working;
  await client.end();
  return times.sort((a, b) => a - b);
}
