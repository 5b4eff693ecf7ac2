// 100,000 random queries against live PostgreSQL, with new data for every 5,000. SEED and QUERIES change the run.
import assert from 'node:assert/strict';
import { disagreements, randomTables } from '../support/random-queries.mjs';
import { startPostgres, startServer } from '../support/servers.mjs';

const SEED = Number(process.env.SEED ?? 100_000);
const QUERIES = Number(process.env.QUERIES ?? 100_000);
const ROUND = 5000;
/** See docs/sql.md. */
const POSTGRES_IS_WRONG = [195_492, 1_312_614];

const servers = [await startPostgres({ fsync: 'off', jit: 'off' }), await startServer()];
const clients = await Promise.all(servers.map((server) => server.connect()));
let differing = 0;
try {
  for (let done = 0; done < QUERIES; done += ROUND) {
    const count = Math.min(ROUND, QUERIES - done);
    for (const sql of ['DROP TABLE IF EXISTS a, b, c', ...randomTables(SEED + done)])
      await Promise.all(clients.map((client) => client.query(sql)));
    const found = (await disagreements(...clients, SEED + done, count)).filter(
      ({ seed }) => !POSTGRES_IS_WRONG.includes(seed),
    );
    for (const difference of found) console.log(JSON.stringify({ tables: SEED + done, ...difference }));
    differing += found.length;
    console.log(`random queries: ${done + count} compared, ${differing} differ`);
  }
} finally {
  for (const server of servers) await server.remove();
}
assert.equal(differing, 0);
