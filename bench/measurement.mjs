// What measuring costs a key lookup: the server's CPU time for each, with skerry.measure on and off, in short runs that
// take turns. ROUNDS=40 LOOKUPS=16000 MODES=simple,prepared.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { startServer } from '../test/support/servers.mjs';
import { alternate, cpuMs, median } from './measure.mjs';

const [rounds, lookups, clients] = [Number(process.env.ROUNDS ?? 40), Number(process.env.LOOKUPS ?? 16_000), 16];
const server = await startServer({ sourceMaps: false });
const client = await server.connect();
await client.query(`CREATE TABLE account (id int PRIMARY KEY, balance int);
  INSERT INTO account SELECT n, n % 1000 FROM generate_series(1, 100000) n`);
await client.end();
const script = path.join(server.data, 'lookup.sql');
fs.writeFileSync(script, '\\set id random(1, 100000)\nSELECT balance FROM account WHERE id = :id;\n');

const cpuMicroseconds = () => cpuMs({ nodes: [server] }) * 1000;

function costOf(mode, measure) {
  const before = cpuMicroseconds();
  execFileSync('pgbench', ['-n', '-f', script, '-M', mode, '-c', clients, '-t', lookups / clients, server.url], {
    env: { ...process.env, PGOPTIONS: `-c skerry.measure=${measure}` },
  });
  return (cpuMicroseconds() - before) / lookups;
}

for (const mode of (process.env.MODES ?? 'simple,prepared').split(',')) {
  const pair = (order) => Object.fromEntries(order.map((measure) => [measure, costOf(mode, measure)]));
  const pairs = Array.from({ length: rounds + 2 }, (_, i) => pair(i % 2 ? ['on', 'off'] : ['off', 'on'])).slice(2);
  const extras = pairs.map(({ on, off }) => 100 * (on / off - 1)).sort((a, b) => a - b);
  // The median's 95% interval lies this many ranks to either side.
  const [low, high] = [-1, 1].map((side) =>
    extras[Math.floor(rounds / 2 + side * 0.98 * Math.sqrt(rounds))]?.toFixed(1),
  );
  const [on, off] = ['on', 'off'].map((measure) => median(pairs.map((costs) => costs[measure])).toFixed(2));
  console.log(
    `key lookups, ${mode}: ${on} µs measured, ${off} µs not, ${median(extras).toFixed(1)}% more (${low} to ${high})`,
  );
}

// Batches leave out the sockets, which are most of the cost and of the noise, and so give the difference more exactly.
const batch = Array.from({ length: 600 }, (_, i) => `SELECT balance FROM account WHERE id = ${1 + i * 163};`);
const sessions = [await server.connect(), await server.connect()];
await sessions[1].query('SET skerry.measure = off');
const [measured, unmeasured] = await alternate(sessions, 10 * rounds, async (session) => {
  const before = cpuMicroseconds();
  for (let i = 0; i < batch.length; i += 200) await session.query(batch.slice(i, i + 200).join(''));
  return (cpuMicroseconds() - before) / batch.length;
});
console.log(
  `in batches: ${median(measured.map((cost, i) => cost - unmeasured[i])).toFixed(2)} µs more for each lookup`,
);
for (const session of sessions) await session.end();
await server.remove();
