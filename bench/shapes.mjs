// Many kinds of statement, small and large, beside PostgreSQL. ONLY=word picks some by name.
import assert from 'node:assert/strict';
import { startServer } from '../test/support/servers.mjs';
import { alternate, median, report, startTunedPostgres, timed } from './measure.mjs';
import { LARGE, SETUP, SMALL } from './shape-list.mjs';

const servers = [await startServer(), await startTunedPostgres()];
const clients = await Promise.all(servers.map((server) => server.connect()));
for (const client of clients) {
  for (const sql of SETUP.split(';')) await client.query(sql);
  await client.query('VACUUM ANALYZE');
}
await clients[0].query('CALL skerry.await_placement()');

const shapes = [
  ...Object.entries(LARGE).map(([name, sql]) => [name, () => [sql]]),
  ...Object.entries(SMALL).map(([name, make]) => [
    `${name} (300 times)`,
    () => Array.from({ length: 300 }, (_, i) => make(1 + i * 131)),
  ]),
];
for (const [name, statements] of shapes.filter(([name]) => new RegExp(process.env.ONLY ?? '').test(name))) {
  const answers = new Map();
  try {
    const runs = await alternate(clients, 3, async (client) => {
      await client.query('BEGIN');
      const results = [];
      const ms = await timed(async () => {
        for (const text of statements()) results.push(await client.query({ text, rowMode: 'array' }));
      }).finally(() => client.query('ROLLBACK'));
      answers.set(
        client,
        results.map(({ rows, rowCount }) => [rowCount, rows]),
      );
      return ms;
    });
    assert.deepEqual(...answers.values(), 'the answers differ');
    report(name, 'ms', runs.map(median));
  } catch (error) {
    console.log(`${name}: FAILED, ${error.message}`);
    process.exitCode = 1;
  }
}
for (const server of servers) await server.remove();
