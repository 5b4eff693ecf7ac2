// What each copy costs: pgbench's TPC-B and a bulk insert, on a three-node lab with one, two and three copies.
import { execFileSync } from 'node:child_process';
import { startLab } from '../test/support/servers.mjs';
import { alternate, median, pgbench, timed } from './measure.mjs';

const { SECONDS = '5', ROWS = 200_000 } = process.env;
const labs = [];
try {
  for (const copies of [1, 2, 3]) {
    labs.push(await startLab({ args: ['--table-defaults', `copies = ${copies}`] }));
    execFileSync('pgbench', ['-i', '-I', 'dtGp', '-s', '2', labs.at(-1).url], { stdio: 'ignore' });
  }
  const load = async (lab) => {
    const client = await lab.connect();
    await client.query('DROP TABLE IF EXISTS bulk; CREATE TABLE bulk (id int PRIMARY KEY, note text)');
    const insert = `INSERT INTO bulk SELECT n, 'row ' || n FROM generate_series(1, ${ROWS}) n`;
    return timed(() => client.query(insert)).finally(() => client.end());
  };
  const measures = {
    'TPC-B, 1 client (tps)': (lab) => pgbench(lab, ['-T', SECONDS]),
    'TPC-B, 8 clients (tps)': (lab) => pgbench(lab, ['-c', '8', '-T', SECONDS]),
    [`insert ${ROWS} rows (ms)`]: load,
  };
  const table = {};
  for (const [name, measure] of Object.entries(measures)) {
    const results = await alternate(labs, 3, measure);
    table[name] = Object.fromEntries(results.map((all, i) => [`copies = ${i + 1}`, Math.round(median(all))]));
  }
  console.table(table);
} finally {
  await Promise.all(labs.map((lab) => lab.remove()));
}
