// Whether inserts and lookups keep their speed as a table grows and splits, on a three-node lab with two copies.
// Each size is a table of its own, and they are timed in turn, so that a slow moment of the machine hits them alike.
// The client is on a node that holds no row and hears of no split. ROWS=10000000 is the full run.
// With DATA=FOLDER the tables are kept there, and a second run only times them.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, cpuSeconds, startLab } from '../test/support/servers.mjs';
import { copyInto } from './copy.mjs';
import { alternate, median, timed } from './measure.mjs';

const { ROWS = 1_000_000, SPLIT_ROWS = Math.ceil(0.3 * ROWS), STATEMENTS = 500, ROUNDS = 5, DATA } = process.env;
const FIRST_ROWS = 100_000;
/** Loaded keys are multiples of this, and inserts fall anywhere among them. */
const SPACING = 1_000_000;
/** Long enough for commits to reach the base, so that the work of that is counted. */
const SETTLE_MS = 600;

function* textOf(rows) {
  for (let first = 1; first <= rows; first += 1000)
    yield Array.from({ length: 1000 }, (_, i) => `${(first + i) * SPACING}\t${i}\trow ${first + i}\n`).join('');
}

const lab = await startLab({ sourceMaps: false, data: DATA });
const cpu = () => lab.nodes.reduce((sum, { pid }) => sum + cpuSeconds(pid), 0);

/** Until the nodes have no more background work, such as a load's way to the base. */
async function rest() {
  for (let before = -1; cpu() - before > 0.1; await sleep(2000)) before = cpu();
}

async function fill(loader, rows) {
  if (await loader.value(`SELECT to_regclass('t${rows}')`)) return;
  const before = cpu();
  await loader.query(`CREATE TABLE t${rows} (id bigint PRIMARY KEY, v int, note text)
    WITH (nodes = 'n1,n3', fragments = 2, layout = 'rows', split_rows = ${SPLIT_ROWS})`);
  await copyInto(loader, `t${rows}`, textOf(rows));
  await loader.query('CALL skerry.await_placement()');
  await rest();
  const fragments = await loader.value(`SELECT fragments FROM skerry.storage_areas WHERE table_name = 't${rows}'`);
  console.log(`${rows} rows are in ${fragments} fragments, after ${(cpu() - before).toFixed(0)} s of CPU`);
}

/** Microseconds for each statement: the median time, and the CPU of all nodes. */
async function measure(client, statement) {
  const [before, times] = [cpu(), []];
  for (let n = 0; n < STATEMENTS; n++) times.push(await timed(() => client.query(statement())));
  await sleep(SETTLE_MS);
  return { time: 1000 * median(times), CPU: (1e6 * (cpu() - before)) / STATEMENTS };
}

try {
  const [loader, client] = await Promise.all(lab.nodes.slice(0, 2).map(({ port }) => connect(port)));
  const sizes = [];
  for (let rows = FIRST_ROWS; rows <= ROWS; rows *= 10) sizes.push(rows);
  for (const rows of sizes) await fill(loader, rows);
  await loader.query('CALL skerry.await_placement()');
  let inserted = Math.floor((Math.random() * SPACING) / 2);
  const anyKey = (rows) => SPACING * (1 + Math.floor(Math.random() * rows));
  const statements = {
    insert: (rows) => `INSERT INTO t${rows} VALUES (${anyKey(rows) + ++inserted}, 0, 'new')`,
    lookup: (rows) => `SELECT v, note FROM t${rows} WHERE id = ${anyKey(rows)}`,
  };
  const table = {};
  for (const [name, statement] of Object.entries(statements)) {
    await rest();
    // The first round warms the code.
    const rounds = await alternate(sizes, Number(ROUNDS) + 1, (rows) => measure(client, () => statement(rows)));
    for (const what of ['time', 'CPU']) {
      const figures = rounds.map((results) => median(results.slice(1).map((result) => result[what])));
      const shown = figures.map((value, i) => [
        sizes[i],
        `${value.toFixed(0)} µs (${(value / figures[0]).toFixed(2)}x)`,
      ]);
      table[`${name}, ${what}`] = Object.fromEntries(shown);
    }
  }
  console.table(table);
} finally {
  await (DATA ? lab.stop() : lab.remove());
}
