// The Wisconsin benchmark's speed-up from one node to two. ROWS sets the size of the large tables.
import { startLab } from '../test/support/servers.mjs';
import { alternate, median, timed } from './measure.mjs';
import { wisconsinQueries, wisconsinTables } from './wisconsin/workload.mjs';

const ROWS = Number(process.env.ROWS ?? 1_000_000);
const labs = [await startLab({ args: ['--nodes', '1'] }), await startLab({ args: ['--nodes', '2'] })];
try {
  const clients = await Promise.all(labs.map((lab) => lab.connect()));
  for (const [i, client] of clients.entries()) {
    // Helper threads would give one node both cores.
    await client.query('SET max_parallel_workers_per_gather = 0');
    for (const sql of [...wisconsinTables(ROWS, i + 1), ...Object.values(wisconsinQueries(ROWS))])
      await client.query(sql);
    await client.query('CALL skerry.await_placement()');
  }
  for (const [name, sql] of Object.entries(wisconsinQueries(ROWS))) {
    const [one, two] = (await alternate(clients, 21, (client) => timed(() => client.query(sql)))).map(median);
    console.log(
      `${name.padEnd(28)} one node ${one.toFixed(1)} ms   two nodes ${two.toFixed(1)} ms   ${(one / two).toFixed(2)}x`,
    );
  }
} finally {
  for (const lab of labs) await lab.remove();
}
