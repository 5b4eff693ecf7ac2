import { cpuSeconds, startLab } from '../test/support/servers.mjs';
import { alternate, median, timed } from './measure.mjs';

const { COMMITS = 8000, ROWS = 200_000 } = process.env;
const COPIES = [1, 2, 3];
const lab = await startLab();

const cpuMs = () => lab.nodes.reduce((sum, { pid }) => sum + cpuSeconds(pid) * 1000, 0);

async function compare(name, units, work) {
  const results = await alternate(COPIES, 3, async (copies) => {
    const before = cpuMs();
    return [await timed(() => work(`t${copies}`)), cpuMs() - before];
  });
  const each = (runs, which) => ((1000 * median(runs.map((run) => run[which]))) / units).toFixed(1);
  for (const [i, runs] of results.entries())
    console.log(`${name}, copies = ${COPIES[i]}: ${each(runs, 0)} µs each, ${each(runs, 1)} µs of CPU`);
}

try {
  const clients = await Promise.all(Array.from({ length: 8 }, () => lab.connect()));
  const [first] = clients;
  for (const copies of COPIES) {
    await first.query(`CREATE TABLE t${copies} (id serial PRIMARY KEY, v int) WITH (copies = ${copies});
      INSERT INTO t${copies} (v) SELECT 0 FROM generate_series(1, 8)`);
  }
  const update = (table, count) => async (client, i) => {
    for (let done = 0; done < count; done++) await client.query(`UPDATE ${table} SET v = v + 1 WHERE id = ${i + 1}`);
  };
  await compare('commits of 8 clients', COMMITS, (table) => Promise.all(clients.map(update(table, COMMITS / 8))));
  await compare('commits of 1 client', COMMITS / 8, (table) => update(table, COMMITS / 8)(first, 0));
  await compare('rows of a bulk insert', ROWS, (table) =>
    first.query(`INSERT INTO ${table} (v) SELECT generate_series(1, ${ROWS})`),
  );
} finally {
  await lab.remove();
}
