// Speed-up: the same rows on more nodes. Scale-up: as many rows on each node, however many there are.
import type { Panel } from './chart.ts';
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

const NODES = [1, 2, 4];
const ROWS_PER_NODE = 60_000;
const RUNS = 7;

/** Each counts all the rows. */
const QUERIES: Record<string, (table: string) => string> = {
  scan: (table) => `SELECT count(*) FROM ${table} WHERE md5(id::text) <> ''`,
  'join on the key': (table) =>
    `SELECT count(*) FROM ${table} a JOIN ${table} b ON a.id = b.id WHERE a.other + b.other > 0`,
  'join off the key': (table) =>
    `SELECT count(*) FROM ${table} a JOIN ${table} b ON a.other = b.id WHERE a.id + b.other > 0`,
};

interface Times {
  readonly elapsed: number;
  /** The CPU time of the node that used most. */
  readonly busiest: number;
}

const cpuMs = ({ nodes }: Bench): Promise<number[]> =>
  Promise.all(
    nodes.map(async ({ httpPort }) => {
      const metrics = await (await fetch(`http://127.0.0.1:${httpPort}/metrics`)).text();
      return 1000 * Number(/^process_cpu_seconds_total (.+)$/m.exec(metrics)?.[1]);
    }),
  );

async function timesOf(bench: Bench, sql: string, rows: number): Promise<Times> {
  const run = async () => checkAnswer(sql, await valueFrom(bench.client, sql), rows);
  for (let warm = repeats(bench, 5); warm > 0; warm--) await run();
  const runs: Times[] = [];
  while (runs.length < repeats(bench, RUNS)) {
    const before = await cpuMs(bench);
    const elapsed = await timed(run);
    runs.push({ elapsed, busiest: Math.max(...(await cpuMs(bench)).map((ms, i) => ms - (before[i] ?? 0))) });
  }
  return { elapsed: median(runs.map(({ elapsed }) => elapsed)), busiest: median(runs.map(({ busiest }) => busiest)) };
}

async function trial(bench: Bench, nodes: number, rows: number): Promise<Times[]> {
  const { client } = bench;
  await client.query(`CREATE TABLE spread (id int PRIMARY KEY, other int)
      WITH (nodes = '${firstNodes(nodes)}', fragments = ${nodes}, copies = 1, layout = 'columns', split_rows = 0);
    INSERT INTO spread SELECT n, 1 + n::bigint * 7919 % ${rows} FROM generate_series(1, ${rows}) n`);
  await client.query('ANALYZE spread; CALL skerry.await_placement(); CHECKPOINT');
  const times: Times[] = [];
  for (const query of Object.values(QUERIES)) times.push(await timesOf(bench, query('spread'), rows));
  await client.query('DROP TABLE spread');
  return times;
}

export const speedup: Experiment = {
  title: 'Speed-up and scale-up',
  nodes: Math.max(...NODES),
  async run(bench) {
    const perNode = Math.ceil(ROWS_PER_NODE * bench.size);
    const all = perNode * Math.max(...NODES);
    await bench.client.query('SET max_parallel_workers_per_gather = 0');
    // Once unrecorded, so that every node has compiled its code.
    await trial(bench, Math.max(...NODES), perNode);
    const trials = new Map<string, Times[]>();
    const studies = [
      { name: 'Speed-up', rowsOn: () => all, ideal: NODES },
      { name: 'Scale-up', rowsOn: (nodes: number) => nodes * perNode, ideal: NODES.map(() => 1) },
    ];
    const rows: (string | number)[][] = [];
    const panels: Panel[] = [];
    for (const { name, rowsOn, ideal } of studies) {
      const found: Times[][] = [];
      for (const nodes of NODES) {
        const key = `${nodes} ${rowsOn(nodes)}`;
        trials.set(key, trials.get(key) ?? (await trial(bench, nodes, rowsOn(nodes))));
        found.push(trials.get(key) as Times[]);
      }
      const queries = Object.keys(QUERIES).map((query, q) => ({
        query,
        times: found.map((times) => times[q] as Times),
      }));
      for (const { query, times } of queries)
        for (const [i, nodes] of NODES.entries())
          rows.push([name, query, nodes, rowsOn(nodes), times[i]?.elapsed ?? 0, times[i]?.busiest ?? 0]);
      for (const [figure, by] of [
        ['elapsed', 'elapsed time'],
        ['busiest', "the busiest node's CPU time"],
      ] as const) {
        const series = queries.map(({ query, times }) => ({
          name: query,
          values: times.map((one) => (times[0] as Times)[figure] / one[figure]),
        }));
        panels.push({
          title: `${name}, by ${by}`,
          xLabel: 'nodes',
          steps: NODES,
          scaleGroup: name,
          series: [...series, { name: 'ideal', values: ideal, isIdeal: true }],
        });
      }
    }
    return {
      setup: `Speed-up spreads ${shown(all)} rows over the nodes, and scale-up puts ${shown(perNode)} on each. A node uses one thread. Times are medians of ${repeats(bench, RUNS)} runs.`,
      headings: ['Study', 'Query', 'Nodes', 'Rows', 'Elapsed ms', "Busiest node's CPU ms"],
      rows,
      panels,
    };
  },
};
