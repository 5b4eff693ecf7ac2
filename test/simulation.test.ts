import { expect, test } from 'vitest';
import { simulate } from './support/simulation/cluster.ts';
import { bankUnderFaults } from './support/simulation/faults.ts';

/** `SEED=7` replays one seed, and `SEEDS=500` tries more. */
const seeds = process.env.SEED
  ? [Number(process.env.SEED)]
  : Array.from({ length: Number(process.env.SEEDS ?? 3) }, (_, i) => i + 1);
const network = { lossRate: 0.002, repeatRate: 0.01, resetRate: 0.0002 };

test.each(seeds)('the bank survives losses of power on one node (seed %i)', async (seed) => {
  const { result } = await simulate({ seed, nodes: 1 }, (cluster) =>
    bankUnderFaults(cluster, { faults: ['kill', 'powerLoss'], rounds: 10 }),
  );
  expect(result.audits).toBeGreaterThan(0);
});

test.each(seeds)('the bank survives crashes, pauses and cuts on three nodes (seed %i)', async (seed) => {
  const { result } = await simulate({ seed, network }, (cluster) => bankUnderFaults(cluster));
  expect(result.audits).toBeGreaterThan(0);
});

test('a seed replays exactly', async () => {
  const run = async (seed) =>
    (await simulate({ seed, network }, (cluster) => bankUnderFaults(cluster, { rounds: 2 }))).fingerprint;
  const first = await run(1);
  expect(await run(1)).toBe(first);
  expect(await run(2)).not.toBe(first);
});
