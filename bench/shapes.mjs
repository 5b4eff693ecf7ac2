// Many kinds of statement, small and large, beside PostgreSQL. ONLY=word picks some by name.
// SET=reports times reporting queries instead, and RAW=1 starts on them straight after the load, with no ANALYZE.
// With NODES=3, Skerry is a lab whose tables have a fragment on each node.
import assert from 'node:assert/strict';
import { startLab, startServer } from '../test/support/servers.mjs';
import { alternate, median, report, startTunedPostgres, timed } from './measure.mjs';

const { SET = 'list', RAW, NODES } = process.env;
const { SETUP, LARGE, SMALL = {} } = await import(`./shape-${SET}.mjs`);

const args = ['--nodes', NODES, '--table-defaults', `fragments = ${NODES}`];
const servers = [await (NODES ? startLab({ args }) : startServer()), await startTunedPostgres()];
const clients = await Promise.all(servers.map((server) => server.connect()));
for (const client of clients) {
  for (const sql of SETUP.split(';')) await client.query(sql);
  if (!RAW) await client.query('VACUUM ANALYZE');
}
if (!RAW) await clients[0].query('CALL skerry.await_placement()');

const shapes = [
  ...Object.entries(LARGE).map(([name, sql]) => [name, () => [sql]]),
  ...Object.entries(SMALL).map(([name, make]) => [
    `${name} (300 times)`,
    (round) => Array.from({ length: 300 }, (_, i) => make(1 + round * 41 + i * 131)),
  ]),
];
for (const [name, statements] of shapes.filter(([name]) => new RegExp(process.env.ONLY ?? '').test(name))) {
  const answers = new Map();
  let turns = 0;
  try {
    const runs = await alternate(clients, 3, async (client) => {
      await client.query('BEGIN');
      const [queries, results] = [statements(Math.floor(turns++ / clients.length)), []];
      const ms = await timed(async () => {
        for (const query of queries)
          results.push(
            await client.query({ rowMode: 'array', ...(typeof query === 'string' ? { text: query } : query) }),
          );
      }).finally(() => client.query('ROLLBACK'));
      answers.set(
        client,
        results.flat().map(({ rows, rowCount }) => [rowCount, rows]),
      );
      return ms;
    });
    assert.deepEqual(...answers.values(), 'the answers differ');
    report(name, 'ms', runs.map(median));
    if (SET === 'reports')
      report(
        '  its first run',
        'ms',
        runs.map(([first]) => first),
      );
  } catch (error) {
    console.log(`${name}: FAILED, ${error.message}`);
    process.exitCode = 1;
  }
}
for (const server of servers) await server.remove();
