// Parity beside full copies on a six-node lab: disk, write cost, reads after the loss of two nodes, and rebuilding.
import fs from 'node:fs';
import path from 'node:path';
import { Drill } from '../test/support/drill.mjs';
import { cpuSeconds, startLab } from '../test/support/servers.mjs';
import { median, timed } from './measure.mjs';

const { ROWS = 200_000, COMMITS = 2400, SCHEMES = "copies = 1;copies = 3;parity = '4+2'" } = process.env;
const CLIENTS = 8;
const LOOKUPS = 31;
const LOST = ['n2', 'n3'];

const anyKey = () => 1 + Math.floor(Math.random() * ROWS);

/** Of every file but those of the catalog: bases, write-ahead files, logs and parity. */
function megabytes(folder) {
  const files = fs
    .readdirSync(folder, { recursive: true })
    .filter((name) => /\/(stores|parity)\/(?!system)/.test(name));
  const stats = files.map((name) => fs.statSync(path.join(folder, name), { throwIfNoEntry: false }));
  return stats.reduce((sum, stat) => sum + (stat?.isFile() ? stat.size : 0), 0) / 1e6;
}

async function measure(lab, scheme) {
  const clients = await Promise.all(Array.from({ length: CLIENTS }, () => lab.connect()));
  const [first] = clients;
  const settle = () => first.query('CALL skerry.await_placement()');
  const cpu = () => lab.nodes.reduce((sum, { pid }) => sum + cpuSeconds(pid), 0);
  const figures = {};
  /** The CPU includes that of the checkpoint that follows. */
  const note = async (name, units, work) => {
    const before = cpu();
    figures[`${name}, µs each`] = (1000 * (await timed(work))) / units;
    await settle();
    figures[`${name}, µs of CPU each`] = (1e6 * (cpu() - before)) / units;
  };
  await first.query(`CREATE TABLE t (id int PRIMARY KEY, v int, body text)
    WITH (${scheme}, fragments = 4, layout = 'rows')`);
  await note('rows loaded', ROWS, () =>
    first.query(`INSERT INTO t SELECT n, 0, repeat(md5(n::text), 3) FROM generate_series(1, ${ROWS}) n`),
  );
  const update = async (client) => {
    for (let done = 0; done < COMMITS / CLIENTS; done++)
      await client.query(`UPDATE t SET v = v + 1 WHERE id = ${anyKey()}`);
  };
  await note('random one-row commits', COMMITS, () => Promise.all(clients.map(update)));
  const scan = () => first.query('SELECT sum(v) FROM t');
  // Enough keys in a row to have some in every store.
  const readRange = (low = anyKey()) => first.query(`SELECT * FROM t WHERE id BETWEEN ${low} AND ${low + 19}`);
  const medianOf = async (read) => {
    const times = [];
    for (let n = 0; n < LOOKUPS; n++) times.push(await timed(read));
    return median(times);
  };
  figures['a read of 20 keys, ms'] = await medianOf(readRange);
  figures['a scan, ms'] = await timed(scan);
  figures['tables and parity, MB'] = (await first.value('SELECT sum(bytes) FROM skerry.fragments')) / 1e6;
  figures['all files, MB'] = megabytes(lab.data);
  if (scheme === 'copies = 1') return figures;

  const { command } = new Drill(lab);
  for (const { name, pid } of lab.nodes) if (LOST.includes(name)) process.kill(pid, 'SIGKILL');
  figures['the first read of 20 keys after two nodes are lost, ms'] = await timed(readRange);
  figures['the next reads of 20 keys, ms'] = await medianOf(readRange);
  figures['the first scan, ms'] = await timed(scan);
  figures['the next scan, ms'] = await timed(scan);
  for (const name of LOST) fs.rmSync(path.join(lab.data, name), { recursive: true });
  await Promise.all(LOST.map((name) => command('start', name)));
  figures['from their return, empty, until all is in place, ms'] = await timed(settle);
  return figures;
}

const table = {};
for (const scheme of SCHEMES.split(';')) {
  const onLog = (line) => {
    const [, ms] = /rebuilt from parity in (\d+) ms/.exec(line) ?? [];
    if (ms) table['decoding a quarter of the table, ms'] = { [scheme]: Number(ms) };
  };
  const lab = await startLab({ args: ['--nodes', '6'], env: { SKERRY_LOG_LEVEL: 'info' }, onLog, sourceMaps: false });
  try {
    for (const [name, value] of Object.entries(await measure(lab, scheme)))
      table[name] = { ...table[name], [scheme]: Number(value.toPrecision(3)) };
  } finally {
    await lab.remove();
  }
}
console.table(table);
