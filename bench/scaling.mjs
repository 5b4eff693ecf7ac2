// Whether inserts and lookups keep their speed as a table grows and splits, on a three-node lab with two copies.
// The client is on a node that hears of no split. ROWS=10000000 is the full run.
import { connect, startLab } from '../test/support/servers.mjs';
import { median, timed } from './measure.mjs';

const { ROWS = 1_000_000, SPLIT_ROWS, STATEMENTS = 3000 } = process.env;
const LOAD_ROWS = 100_000;
const SPACING = 1_000_000;

const lab = await startLab();
try {
  const [loader, client] = await Promise.all(lab.nodes.slice(0, 2).map(({ port }) => connect(port)));
  // A fragment on each node from the start, so that the same share of statements is remote at every size.
  const options = `fragments = 3, layout = 'rows', split_rows = ${SPLIT_ROWS ?? Math.ceil(ROWS / 4)}`;
  await loader.query(`CREATE TABLE t (id bigint PRIMARY KEY, v int, note text) WITH (${options})`);
  // Loaded keys are multiples of SPACING, and inserts fall anywhere among them.
  let [loaded, inserted, first] = [0, 0, undefined];
  const anyKey = () => SPACING * (1 + Math.floor(Math.random() * loaded));
  const medianOf = async (statement) => {
    const times = [];
    for (let n = 0; n < STATEMENTS; n++) times.push(await timed(() => client.query(statement())));
    return 1000 * median(times);
  };
  const measure = async () => [
    await medianOf(() => `INSERT INTO t VALUES (${anyKey() + ++inserted}, 0, 'new')`),
    await medianOf(() => `SELECT v, note FROM t WHERE id = ${anyKey()}`),
  ];
  for (let size = LOAD_ROWS; size <= ROWS; size *= 10) {
    for (; loaded < size; loaded += LOAD_ROWS) {
      await loader.query(
        `INSERT INTO t SELECT n * ${SPACING}::bigint, n, 'row ' || n FROM generate_series(${loaded + 1}, ${loaded + LOAD_ROWS}) n`,
      );
    }
    await loader.query('CALL skerry.await_placement()');
    // The first round warms the code, and outlasts the load's way to the base.
    await measure();
    const times = await measure();
    first ??= times;
    const [insert, lookup] = times.map((time, i) => `${time.toFixed(0)} µs (${(time / first[i]).toFixed(2)}x)`);
    const fragments = await loader.value("SELECT fragments FROM skerry.storage_areas WHERE table_name = 't'");
    console.log(`${size} rows in ${fragments} fragments: insert ${insert}, lookup ${lookup}`);
  }
} finally {
  await lab.remove();
}
