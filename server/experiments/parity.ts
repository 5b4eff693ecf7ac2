// Full copies against parity: what each costs in disk and in writes, and how long data is away when a node is lost.
import { randomInt } from 'node:crypto';
import type pg from 'pg';
import { askLab } from '../lab/control.ts';
import { type Bench, checkAnswer, type Experiment, firstNodes, shown, timed, valueFrom } from './experiment.ts';

const NODES = 6;
const [ROWS, COMMITS, CLIENTS] = [40_000, 1600, 8];
const SCHEMES = [
  { name: '1 copy', option: 'copies = 1', survives: 0 },
  { name: '2 copies', option: 'copies = 2', survives: 1 },
  { name: 'parity 4+1', option: "parity = '4+1'", survives: 1 },
  { name: '3 copies', option: 'copies = 3', survives: 2 },
  { name: 'parity 4+2', option: "parity = '4+2'", survives: 2 },
];

async function costsOf({ client, size }: Bench, writers: readonly pg.Client[], table: string, option: string) {
  const [rows, each] = [Math.ceil(ROWS * size), Math.ceil((COMMITS * size) / CLIENTS)];
  await client.query(`CREATE TABLE ${table} (id int PRIMARY KEY, value int, body text)
    WITH (${option}, nodes = '${firstNodes(NODES)}', fragments = 4, layout = 'rows')`);
  const loadMs = await timed(async () => {
    await client.query(`INSERT INTO ${table} SELECT n, 0, repeat(md5(n::text), 3) FROM generate_series(1, ${rows}) n`);
    await client.query('CALL skerry.await_placement()');
  });
  const update = async (writer: pg.Client) => {
    for (let done = 0; done < each; done++)
      await writer.query(`UPDATE ${table} SET value = value + 1 WHERE id = ${1 + randomInt(rows)}`);
  };
  const commitMs = await timed(() => Promise.all(writers.map(update)));
  await client.query('CALL skerry.await_placement()');
  const bytes = await valueFrom(client, `SELECT sum(bytes) FROM skerry.fragments WHERE table_name = '${table}'`);
  const commits = each * CLIENTS;
  return { megabytes: Number(bytes) / 1e6, loadRate: rows / loadMs, commitRate: (1000 * commits) / commitMs, commits };
}

export const parity: Experiment = {
  title: 'Copies against parity',
  nodes: NODES,
  async run(bench) {
    const writers = await Promise.all(Array.from({ length: CLIENTS }, () => bench.connect()));
    // Once unrecorded, so that every node has compiled its code.
    if (bench.size >= 0.1) await costsOf({ ...bench, size: bench.size / 2 }, writers, 'warm', "parity = '4+2'");
    await bench.client.query('DROP TABLE IF EXISTS warm');
    const costs = [];
    for (const [i, scheme] of SCHEMES.entries())
      costs.push({ ...scheme, table: `t${i}`, ...(await costsOf(bench, writers, `t${i}`, scheme.option)) });
    await askLab(bench.folder, 'kill', ['n2']);
    const results = await Promise.all(
      costs.map(async (found, i) => {
        const sum = `SELECT sum(value) FROM ${found.table}`;
        const read = async () => checkAnswer(sum, await valueFrom(writers[i] as pg.Client, sum), found.commits);
        return { ...found, awayMs: found.survives > 0 ? await timed(read) : undefined };
      }),
    );
    await Promise.all(writers.map((writer) => writer.end()));
    const bars = (title: string, figure: 'megabytes' | 'loadRate' | 'commitRate' | 'awayMs') => {
      const measured = results.filter((result) => result[figure] !== undefined);
      const values = measured.map((result) => result[figure] ?? 0);
      return {
        title,
        style: 'bars',
        steps: measured.map(({ name }) => name),
        series: [{ name: title, values }],
      } as const;
    };
    return {
      setup: `Each table has ${shown(Math.ceil(ROWS * bench.size))} rows in 4 fragments, on a lab of ${NODES}. ${CLIENTS} clients update a row each at random. Then n2 is killed, and all the tables are read at once.`,
      headings: ['Scheme', 'Losses survived', 'MB', 'Rows loaded a ms', 'Commits a second', 'ms to read after a loss'],
      rows: results.map((one) => [
        one.name,
        one.survives,
        one.megabytes,
        one.loadRate,
        one.commitRate,
        one.awayMs ?? 'never',
      ]),
      panels: [
        bars('Megabytes on all nodes', 'megabytes'),
        bars('Thousands of rows loaded a second', 'loadRate'),
        bars('Commits a second', 'commitRate'),
        bars('Milliseconds from the loss of a node to a whole answer', 'awayMs'),
      ],
    };
  },
};
