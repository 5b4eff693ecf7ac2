// One join, by each way of bringing its rows together, as the links between nodes narrow.
import { askLab } from '../lab/control.ts';
import {
  type Bench,
  checkAnswer,
  type Experiment,
  firstNodes,
  median,
  repeats,
  shown,
  timed,
  valueFrom,
} from './experiment.ts';

const NODES = 4;
const ROWS = 100_000;
const MEGABITS = [undefined, 30, 10, 3, 1];
const RUNS = 3;
const METHODS = ['local_join', 'broadcast', 'repartition', 'bit_vector', 'nestloop'];

/** What each leaves to the optimizer. */
const STRATEGIES: Record<string, readonly string[]> = {
  'gather both': ['local_join'],
  'bit vector': ['local_join', 'bit_vector'],
  repartition: ['repartition'],
  broadcast: ['broadcast'],
  optimizer: METHODS,
};

const JOIN = 'SELECT count(*), sum(amount * weight) FROM sale JOIN product USING (code)';

async function narrowLinks({ folder }: Bench, megabitsPerSecond?: number): Promise<void> {
  const names = firstNodes(NODES).split(',');
  for (const [i, one] of names.entries())
    for (const other of names.slice(0, i)) await askLab(folder, 'link', [one, other, { megabitsPerSecond }]);
}

async function trial(bench: Bench, allowed: readonly string[], expected: number) {
  const { client } = bench;
  await client.query(METHODS.map((method) => `SET enable_${method} = ${allowed.includes(method)}`).join(';'));
  await client.query('CALL skerry.reset_statistics()');
  const times: number[] = [];
  // A slow run is spent waiting for the link, and varies little.
  while (times.length < repeats(bench, RUNS) && (times[0] ?? 0) < 400)
    times.push(await timed(async () => checkAnswer(JOIN, await valueFrom(client, JOIN), expected)));
  const shipped = await valueFrom(client, 'SELECT sum(bytes_shipped) FROM skerry.statement_statistics');
  const plan = JSON.stringify((await client.query(`EXPLAIN ${JOIN}`)).rows);
  const exchanges = [...new Set(plan.match(/Broadcast|Repartition|Bit Vector/g) ?? ['Gather'])].join(', ');
  return { ms: median(times), kilobytes: Number(shipped) / times.length / 1000, exchanges };
}

export const joins: Experiment = {
  title: 'Join strategy against link bandwidth',
  nodes: NODES,
  async run(bench) {
    const { client } = bench;
    const products = Math.ceil((ROWS * bench.size) / 20);
    const options = `WITH (nodes = '${firstNodes(NODES)}', fragments = ${NODES}, copies = 1)`;
    await client.query(`CREATE TABLE sale (id int PRIMARY KEY, code int, amount int) ${options};
      CREATE TABLE product (id int PRIMARY KEY, code int, weight int) ${options};
      INSERT INTO sale SELECT n, n % ${10 * products}, n::bigint * 7919 % 100003 FROM generate_series(1, ${20 * products}) n;
      INSERT INTO product SELECT n, 10 * n - 1, n % 97 FROM generate_series(1, ${products}) n`);
    await client.query('ANALYZE; CALL skerry.await_placement(); SET skerry.compression = off');
    // Once unrecorded, so that no strategy pays for a cold start.
    for (const allowed of Object.values(STRATEGIES)) await trial(bench, allowed, 2 * products);
    const steps = MEGABITS.map((megabits) => megabits ?? 'no limit');
    const results = Object.entries(STRATEGIES).map(([name, allowed]) => ({
      name,
      allowed,
      trials: [] as Awaited<ReturnType<typeof trial>>[],
    }));
    for (const megabits of MEGABITS) {
      await narrowLinks(bench, megabits);
      for (const { allowed, trials } of results) trials.push(await trial(bench, allowed, 2 * products));
    }
    await narrowLinks(bench);
    return {
      setup: `${shown(20 * products)} sales join ${shown(products)} products on ${NODES} nodes. Neither table is distributed by the join's column, and one sale in ten has a match. Compression is off.`,
      headings: ['Strategy', 'Mbit/s', 'Plan', 'ms', 'kB shipped'],
      rows: results.flatMap(({ name, trials }) =>
        trials.map(({ ms, kilobytes, exchanges }, i) => [name, steps[i] ?? '', exchanges, ms, kilobytes]),
      ),
      panels: [
        {
          title: 'Milliseconds',
          xLabel: 'Mbit/s on each link',
          steps,
          style: 'log',
          series: results.map(({ name, trials }) => ({ name, values: trials.map(({ ms }) => ms) })),
        },
        {
          title: 'Kilobytes shipped, on the narrowest links',
          steps: results.map(({ name }) => name),
          style: 'bars',
          series: [{ name: 'kB', values: results.map(({ trials }) => trials.at(-1)?.kilobytes ?? 0) }],
        },
      ],
    };
  },
};
