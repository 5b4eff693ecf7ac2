// One query has one answer, whatever the placement, statistics and settings. SEED and ROUNDS make the run longer.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { seeded } from '../bench/random.mjs';
import { DISTRIBUTIONS, joinQuery, joinTables } from './support/join-queries.mjs';
import { connect, hasPostgres, startPostgres } from './support/servers.mjs';
import { simulate } from './support/simulation/cluster.ts';

const [SEED, ROUNDS] = [Number(process.env.SEED ?? 1), Number(process.env.ROUNDS ?? 4)];
const QUERIES = 50;
const METHODS =
  'hashjoin mergejoin nestloop seqscan indexscan bitmapscan colocated_join broadcast repartition bit_vector local_join';
const OPERATORS = [
  'Hash Join',
  'Merge Join',
  'Nested Loop',
  'Batched Nested Loop',
  'Semi Join',
  'Anti Join',
  'builds left',
  'Colocated',
  'Broadcast',
  'Repartition',
  'by bit vector',
  'Finalize HashAggregate',
];

const linesOf = (rows, ordered) => (ordered ? rows.map(String) : rows.map(String).sort());

describe.runIf(hasPostgres())('every plan gives the answer that PostgreSQL gives', () => {
  let postgres;
  const seen = new Set();
  beforeAll(async () => {
    postgres = await startPostgres({ fsync: 'off', jit: 'off' });
  });
  afterAll(() => postgres.remove());

  test.each(Array.from({ length: ROUNDS }, (_, i) => SEED + i))('seed %i', { timeout: 300_000 }, async (seed) => {
    const oracle = await connect(postgres.port);
    await oracle.query(['DROP TABLE IF EXISTS p, q, r, s', ...joinTables(seed)].join(';'));
    const queries = [];
    for (let i = 0; i < QUERIES; i++) {
      const { sql, ordered } = joinQuery(seed * 1000 + i);
      queries.push({ sql, ordered, want: linesOf(await oracle.rows(sql), ordered) });
    }
    await oracle.end();

    const { between, pick } = seeded(seed);
    const { result } = await simulate({ seed }, async (cluster) => {
      const first = await cluster.connect('n1');
      const common = seed % 3 === 0 ? DISTRIBUTIONS[0] : undefined;
      for (const sql of joinTables(seed, () => `${common ?? pick(DISTRIBUTIONS)}, autovacuum_enabled = false`))
        await first.rows(sql);
      await cluster.sleep(1000);
      if (seed % 2 === 0) await first.rows('ANALYZE');
      // The planner is told that the tables are large, and so plans as it would for those.
      let magnified = 1;
      for (const node of cluster.names.map(cluster.node)) {
        const counted = node.estimatedRows.bind(node);
        node.estimatedRows = (store, tree) => counted(store, tree) * magnified;
      }
      const wrong = [];
      for (const { sql, ordered, want } of [...queries, ...queries]) {
        magnified = pick([1, 100, 10_000]);
        const off = METHODS.split(' ').filter((method) => between(1, 100) <= (method === 'local_join' ? 60 : 20));
        const settings = [
          ...off.map((method) => `enable_${method} = off`),
          `skerry.compression = ${pick(['on', 'off'])}`,
        ];
        const client = await cluster.connect();
        await client.rows(settings.map((setting) => `SET ${setting}`).join(';'));
        const plan = (await client.rows(`EXPLAIN (COSTS OFF) ${sql}`)).join('\n');
        for (const operator of OPERATORS) if (plan.includes(operator)) seen.add(operator);
        const got = await client.rows(sql).then(
          (rows) => linesOf(rows, ordered),
          (error) => [error.message],
        );
        if (String(got) !== String(want))
          wrong.push(`${sql}\n${settings}\n${plan}\nwant ${want.join(' ')}\ngot  ${got.join(' ')}`);
        await client.end();
      }
      return wrong;
    });
    expect(result.sort((a, b) => a.length - b.length)[0]).toBeUndefined();
  });

  test('those plans used every method', () => expect(OPERATORS.filter((operator) => !seen.has(operator))).toEqual([]));
});
