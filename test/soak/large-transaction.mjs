// One transaction inserts ten million rows and updates them all, in under 1 GB, and rolls back or commits whole.
import assert from 'node:assert/strict';
import { peakMegabytes, startServer } from '../support/servers.mjs';

const ROWS = Number(process.env.ROWS ?? 1e7);
const totals = async (client) => (await client.rows('SELECT count(*), sum(v - id) FROM t'))[0].map(Number);

let server = await startServer();
let client = await server.connect();
const reader = await server.connect();
await client.query('CREATE TABLE t (id int PRIMARY KEY, v int, note text)');
for (const end of ['ROLLBACK', 'COMMIT']) {
  const start = performance.now();
  await client.query(
    `BEGIN; INSERT INTO t SELECT n, n, 'row ' || n FROM generate_series(1, ${ROWS}) n; UPDATE t SET v = v + 1`,
  );
  assert.deepEqual(
    [await totals(client), await totals(reader)],
    [
      [ROWS, ROWS],
      [0, 0],
    ],
  );
  await client.query(end);
  assert.deepEqual(await totals(reader), end === 'COMMIT' ? [ROWS, ROWS] : [0, 0]);
  console.log(
    `${end}: ${((performance.now() - start) / 1000).toFixed(0)} s, peak ${peakMegabytes(server.pid).toFixed(0)} MB`,
  );
}
assert.ok(peakMegabytes(server.pid) < 1024);

// The rows are still on their way to the base, so this replays the log.
await server.kill();
server = await startServer({ data: server.data });
client = await server.connect();
assert.deepEqual(await totals(client), [ROWS, ROWS]);
await client.query('CALL skerry.await_placement()');
assert.deepEqual(await totals(client), [ROWS, ROWS]);
console.log(`after SIGKILL: peak ${peakMegabytes(server.pid).toFixed(0)} MB`);
assert.ok(peakMegabytes(server.pid) < 1024);
await server.remove();
