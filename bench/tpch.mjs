// TPC-H beside PostgreSQL, with every answer checked. SCALE (0.1), NODES (1), WORK_MEM, ROUNDS (3) and QUERIES, such
// as 3,5, change the run. FORCE=1 also times each query with each join method switched off, to check the optimizer.
import assert from 'node:assert/strict';
import { peakMegabytes, startLab, startServer } from '../test/support/servers.mjs';
import { alternate, median, report, startTunedPostgres, timed } from './measure.mjs';
import { startDuckDb } from './tpch/duckdb.mjs';
import { FOREIGN_KEY_INDEXES, loadTpch, spreadOver } from './tpch/load.mjs';
import { queries } from './tpch/queries.mjs';

const { SCALE = 0.1, NODES = 1, WORK_MEM, ROUNDS = 3, QUERIES, FORCE } = process.env;
const [scale, nodes] = [Number(SCALE), Number(NODES)];
const METHODS = [
  'hashjoin',
  'mergejoin',
  'nestloop',
  ...(nodes > 1 ? ['colocated_join', 'broadcast', 'repartition', 'local_join', 'bit_vector'] : []),
];

const servers = [
  await (nodes > 1 ? startLab({ args: ['--nodes', NODES] }) : startServer()),
  await startTunedPostgres(),
];
const clients = await Promise.all(servers.map((server) => server.connect()));
const [skerry, postgres] = clients;
const geometricMean = (values) => Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);
const planOf = async (sql) => String(await skerry.rows(`EXPLAIN (COSTS OFF) ${sql}`));

/** The fastest of the other plans that the settings can force. One that takes twice as long as `ms` is given up. */
async function bestForced(sql, ms) {
  const tried = new Set([await planOf(sql)]);
  let best = { ms };
  for (const method of METHODS) {
    await skerry.query(`SET enable_${method} = off`);
    const plan = await planOf(sql);
    if (!tried.has(plan)) {
      await skerry.query(`SET statement_timeout = ${Math.ceil(2 * ms + 1000)}`);
      const [times] = await alternate([skerry], Number(ROUNDS) + 1, () => timed(() => skerry.query(sql))).catch(() => [
        [0, Infinity],
      ]);
      if (median(times.slice(1)) < best.ms) best = { ms: median(times.slice(1)), method };
    }
    tried.add(plan);
    await skerry.query(`RESET statement_timeout; RESET enable_${method}`);
  }
  return best;
}

try {
  const loads = [
    await timed(async () => {
      await loadTpch(skerry, { scale, optionsFor: nodes > 1 ? spreadOver(nodes) : undefined });
      for (const table of ['part', 'supplier', 'partsupp', 'customer', 'orders', 'lineitem'])
        await skerry.query(`SELECT count(*) FROM ${table}`);
      await skerry.query('CALL skerry.await_placement()');
    }),
    await timed(() => loadTpch(postgres, { scale, indexes: FOREIGN_KEY_INDEXES })),
  ];
  report(`TPC-H scale ${scale} on ${nodes} node(s): load`, 'ms', loads);
  if (WORK_MEM) for (const client of clients) await client.query(`SET work_mem = '${WORK_MEM}'`);
  const duckDb = nodes === 1 && !WORK_MEM ? [await startDuckDb(servers[1])] : [];
  const medians = [];
  for (const [i, sql] of queries(scale).entries()) {
    if (QUERIES && !QUERIES.split(',').includes(`${i + 1}`)) continue;
    const [got, want] = [await skerry.rows(sql), await postgres.rows(sql)];
    // Some queries leave the order of ties open.
    assert.deepEqual(got.map(String).sort(), want.map(String).sort(), `Q${i + 1}`);
    const times = (
      await alternate([...clients, ...duckDb], Number(ROUNDS), (client) => timed(() => client.query(sql)))
    ).map(median);
    medians.push(times);
    report(`Q${i + 1}`, 'ms', times);
    const forced = FORCE && (await bestForced(sql, times[0]));
    if (forced?.method)
      console.log(`  ${(times[0] / forced.ms).toFixed(2)}x faster with enable_${forced.method} = off`);
  }
  const means = medians[0].map((_, side) => geometricMean(medians.map((times) => times[side])));
  report('geometric mean', 'ms', means);
  if (duckDb.length > 0) report('geometric mean', 'ms', [means[0], means[2]], 'DuckDB');
  const processes = servers[0].nodes ?? [{ name: 'n1', pid: servers[0].pid }];
  console.log(
    `peak memory, load included: ${processes.map(({ name, pid }) => `${name} ${peakMegabytes(pid).toFixed(0)} MB`).join(', ')}`,
  );
} finally {
  for (const client of clients) await client.end();
  for (const server of servers) await server.remove();
}
