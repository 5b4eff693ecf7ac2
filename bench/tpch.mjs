// TPC-H beside PostgreSQL, with every answer checked. These settings change the run:
//   SCALE (0.1), NODES (1), WORK_MEM, ROUNDS (3), and QUERIES, such as 3,5
//   KEEP=folder  keeps the loaded data there, and starts from it the next time
//   ROUNDS=0     only checks the answers and the memory. Under KEEP, PostgreSQL is asked only the first time
//   FDW=1        compares with three PostgreSQL servers joined by postgres_fdw
//   FORCE=1      also times each query with each join method switched off, to check the optimizer
import assert from 'node:assert/strict';
import { peakMegabytes } from '../test/support/servers.mjs';
import { alternate, median, report, timed } from './measure.mjs';
import { lookupsDuring, updateAtRandom } from './tpch/mixed.mjs';
import { queries } from './tpch/queries.mjs';
import { duckDbSide, kept, postgresSide, shardedPostgresSide, skerrySide } from './tpch/sides.mjs';

const { SCALE = 0.1, NODES = 1, WORK_MEM, ROUNDS = 3, QUERIES, FORCE, FDW } = process.env;
const [scale, nodes, rounds] = [Number(SCALE), Number(NODES), Number(ROUNDS)];
const METHODS = [
  'hashjoin',
  'mergejoin',
  'nestloop',
  ...(nodes > 1 ? ['colocated_join', 'broadcast', 'repartition', 'local_join', 'bit_vector'] : []),
];
/** postgres_fdw takes many minutes over some correlated subqueries. It is stopped, and counted as having taken this. */
const FDW_LIMIT_MS = 100_000 * scale;
/** Long enough for a thousand lookups. */
const MIXED_MS = 4000;
const chosen = queries(scale)
  .map((sql, i) => ({ name: `Q${i + 1}`, sql }))
  .filter((_, i) => !QUERIES || QUERIES.split(',').includes(`${i + 1}`));
const isPlainRun = nodes === 1 && !WORK_MEM && !FORCE;

const geometricMean = (values) => Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);
const timesOf = async (clients, sql) =>
  (await alternate(clients, rounds, (client) => timed(() => client.query(sql)))).map(median);
/** Some queries leave the order of ties open. */
const answerOf = async (client, sql) => (await client.rows(sql)).map(String).sort();
const unlessStopped = (work) => work.catch((error) => (error.code === '57014' ? undefined : Promise.reject(error)));

/** V8 takes this many runs to optimize a plan's loops on every node. */
const WARM_UP_RUNS = 6;

/** The most that a plan forced by the settings gains. One that takes twice as long as `ms` is given up. */
async function bestForced(client, sql, ms) {
  const under = async (method, work) => {
    if (method) await client.query(`SET enable_${method} = off; SET statement_timeout = ${Math.ceil(2 * ms + 200)}`);
    return work().finally(() => method && client.query(`RESET statement_timeout; RESET enable_${method}`));
  };
  const planOf = (method) => under(method, async () => String(await client.rows(`EXPLAIN (COSTS OFF) ${sql}`)));
  const timeOf = (method) => under(method, () => timed(() => client.query(sql)));
  const tried = new Set([await planOf()]);
  let best = { gain: 1 };
  for (const method of METHODS) {
    const plan = await planOf(method);
    if (tried.has(plan)) continue;
    tried.add(plan);
    const times = await unlessStopped(alternate([undefined, method], WARM_UP_RUNS + rounds, timeOf));
    const [own, forced] = times?.map((runs) => median(runs.slice(WARM_UP_RUNS))) ?? [];
    if (own / forced > best.gain) best = { gain: own / forced, method };
  }
  return best;
}

async function compare([skerry, peer, ...others], peerName) {
  const results = [];
  for (const { name, sql } of chosen) {
    const [got, want] = [await answerOf(skerry, sql), await unlessStopped(answerOf(peer, sql))];
    if (want) assert.deepEqual(got, want, name);
    const times = want
      ? await timesOf([skerry, peer, ...others], sql)
      : [...(await timesOf([skerry], sql)), FDW_LIMIT_MS];
    results.push({ name, sql, answer: got, times });
    report(want ? name : `${name} (peer stopped, answer not checked)`, 'ms', times, peerName);
    const forced = FORCE && (await bestForced(skerry, sql, times[0]));
    if (forced?.method) console.log(`  ${forced.gain.toFixed(2)}x faster with enable_${forced.method} = off`);
  }
  return results;
}

async function measureMixed(sides, results, before) {
  const p99s = [];
  for (const { server, client } of sides) {
    const times = await lookupsDuring(server, scale, async () => {
      for (const end = Date.now() + MIXED_MS; Date.now() < end; ) for (const { sql } of chosen) await client.query(sql);
    });
    p99s.push(times[Math.floor(times.length * 0.99)]);
  }
  report('p99 of key lookups during the queries', 'ms', p99s);

  const [{ client }] = sides;
  await updateAtRandom(client);
  const after = [];
  for (const { name, sql, answer } of results) {
    assert.deepEqual(await answerOf(client, sql), answer, `${name} after updates`);
    after.push(...(await timesOf([client], sql)));
  }
  report('geometric mean after updating 0.1% of rows', 'ms', [geometricMean(after), before], 'before');
}

async function checkAnswers({ client }) {
  const wanted = await kept(`answers-${scale}.json`, async () => {
    const postgres = await postgresSide(scale);
    const answers = {};
    try {
      for (const [i, sql] of queries(scale).entries()) answers[`Q${i + 1}`] = await answerOf(postgres.client, sql);
    } finally {
      await postgres.close();
    }
    return answers;
  });
  for (const { name, sql } of chosen) assert.deepEqual(await answerOf(client, sql), wanted[name], name);
  console.log(`TPC-H scale ${scale} on ${nodes} node(s): ${chosen.length} answers are PostgreSQL's`);
}

/** Adds the peers to `sides`. */
async function measure(sides) {
  sides.push(await (FDW ? shardedPostgresSide : postgresSide)(scale));
  if (isPlainRun && !FDW) sides.push(await duckDbSide(scale, sides[1]));
  const [clients, peerName] = [sides.map(({ client }) => client), FDW ? 'postgres_fdw' : undefined];
  report(`TPC-H scale ${scale} on ${nodes} node(s): load`, 'ms', [sides[0].loadMs, sides[1].loadMs], peerName);
  if (FDW) await clients[1].query(`SET statement_timeout = ${FDW_LIMIT_MS}`);

  const results = await compare(clients, peerName);
  const means = sides.map((_, side) => geometricMean(results.map(({ times }) => times[side])));
  report('geometric mean', 'ms', means, peerName);
  if (sides[2]) report('geometric mean', 'ms', [means[0], means[2]], 'DuckDB');
  if (sides[2]) await measureMixed(sides.slice(0, 2), results, means[0]);
}

const sides = [await skerrySide(scale, nodes)];
try {
  const [{ client, server }] = sides;
  if (WORK_MEM) await client.query(`SET work_mem = '${WORK_MEM}'`);
  await (rounds === 0 ? checkAnswers(sides[0]) : measure(sides));
  const processes = server.nodes ?? [{ name: 'n1', pid: server.pid }];
  console.log(
    `peak memory: ${processes.map(({ name, pid }) => `${name} ${peakMegabytes(pid).toFixed(0)} MB`).join(', ')}`,
  );
} finally {
  for (const side of sides) await side.close();
}
