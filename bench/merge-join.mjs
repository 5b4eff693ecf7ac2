// Two tables of two million rows (or ROWS, a multiple of 50,000), on different nodes, joined through a third.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import pg from 'pg';
import { peakMegabytes, startLab } from '../test/support/servers.mjs';
import { alternate, median, startTunedPostgres } from './measure.mjs';

const ROWS = Number(process.env.ROWS ?? 2e6);
const servers = [await startLab(), await startTunedPostgres()];
const clients = await Promise.all(servers.map((server) => server.connect()));
for (const client of clients) {
  for (const [table, node] of Object.entries({ a: 'n2', b: 'n3' })) {
    const options = client === clients[0] ? `WITH (distribution = 'single', nodes = '${node}', copies = 1)` : '';
    await client.query(`CREATE TABLE ${table} (id int PRIMARY KEY, v int) ${options}`);
    for (let from = 0; from < ROWS; from += 5e4) {
      await client.query(`INSERT INTO ${table} SELECT n, n % 1000 FROM generate_series(${from + 1}, ${from + 5e4}) n`);
    }
  }
}
await clients[1].query('VACUUM ANALYZE');

async function timeJoin(client) {
  const start = performance.now();
  let [first, rows] = [0, 0];
  const query = client.query(new pg.Query({ text: 'SELECT id, a.v, b.v FROM a JOIN b USING (id)', rowMode: 'array' }));
  query.on('row', () => {
    if (rows++ === 0) first = performance.now() - start;
  });
  await once(query, 'end');
  assert.equal(rows, ROWS);
  return { first, all: performance.now() - start };
}

// A planner left to itself may choose a hash join, which sends nothing until its table is built.
for (const [method, hashing] of Object.entries({ 'merge join': 'off', "planner's choice": 'on' })) {
  for (const client of clients) await client.query(`SET enable_hashjoin = ${hashing}`);
  const runs = await alternate(clients, 3, timeJoin);
  for (const [i, name] of ['Skerry', 'PostgreSQL'].entries()) {
    const [first, all] = ['first', 'all'].map((field) => median(runs[i].map((run) => run[field])).toFixed(0));
    console.log(`${method}, ${name}: first row ${first} ms, all rows ${all} ms`);
  }
  const peaks = servers[0].nodes.map(({ name, pid }) => `${name} ${peakMegabytes(pid).toFixed(0)} MB`);
  console.log(`peak memory so far, load included: ${peaks.join(', ')}`);
}
for (const server of servers) await server.remove();
