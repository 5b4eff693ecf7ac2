// A snapshot is held for ten minutes under pgbench. It keeps its answer, and memory stays bounded.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { peakMegabytes, startServer } from '../support/servers.mjs';

const SECONDS = Number(process.env.HOLD_SECONDS ?? 600);
const ROUNDS = 10;
const SUMS = `SELECT (SELECT sum(abalance) FROM pgbench_accounts), (SELECT sum(tbalance) FROM pgbench_tellers),
  (SELECT sum(bbalance) FROM pgbench_branches), (SELECT coalesce(sum(delta), 0) FROM pgbench_history)`;

const server = await startServer();
const pgbench = (...args) => promisify(execFile)('pgbench', [...args, server.url]);
await pgbench('-i', '-s', '4');
const [holder, reader] = [await server.connect(), await server.connect()];
await holder.query('BEGIN ISOLATION LEVEL REPEATABLE READ');
const before = await holder.rows(SUMS);
for (let round = 1; round <= ROUNDS; round++) {
  const { stdout } = await pgbench('-n', '-c', '8', '-M', 'prepared', '-T', String(SECONDS / ROUNDS));
  assert.deepEqual(await holder.rows(SUMS), before);
  console.log(`round ${round}: ${/tps = (\d+)/.exec(stdout)[1]} tps, peak ${peakMegabytes(server.pid).toFixed(0)} MB`);
}
const [after] = await reader.rows(SUMS);
assert.equal(new Set(after).size, 1);
await holder.query('COMMIT');
await reader.query('CALL skerry.await_placement()');
assert.deepEqual(await reader.rows(SUMS), [after]);
assert.ok(peakMegabytes(server.pid) < 600);
await server.remove();
