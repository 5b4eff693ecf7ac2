import { expect, onTestFinished, test, vi } from 'vitest';
import { Copy } from '../engine/cluster/replication/copy.ts';
import { historyUnderFaults } from './support/simulation/failover.ts';
import { checkHistory } from './support/simulation/history.ts';

/** `SEED=7` replays one seed, and `SEEDS=2000` tries more, from `FIRST_SEED` on. */
const { SEED, SEEDS = 50, FIRST_SEED = 1 } = process.env;
const seeds = SEED ? [Number(SEED)] : Array.from({ length: Number(SEEDS) }, (_, i) => i + Number(FIRST_SEED));

test.each(seeds)('no write is lost, no read stale and no snapshot torn (seed %i)', async (seed) => {
  const { result } = await historyUnderFaults(seed);
  expect(result.commits.length).toBeGreaterThan(0);
});

test('without the epoch check, the checker finds a fault', async () => {
  const check = vi.spyOn(Copy.prototype, 'checkEpoch').mockImplementation(() => {});
  onTestFinished(() => check.mockRestore());
  for (let seed = 1; seed <= 200; seed++) {
    const error = await historyUnderFaults(seed, { faults: ['pause', 'isolate'] }).catch((error) => error);
    if (/lost write|stale read|torn snapshot|phantom write/.test(`${error.message} ${error.actual}`))
      return console.log(seed, error.message);
  }
  expect.unreachable('every seed passed');
});

test('the checker knows each kind of fault', () => {
  const write = { token: 0, cells: [0, 1], end: 5, outcome: 'committed' };
  const final = { 0: [0], 1: [0] };
  const faultsOf = (history) => checkHistory({ writes: [write], reads: [], final, ...history }).join();
  expect(faultsOf({ reads: [{ start: 4, end: 6, seen: { 0: [], 1: [] } }] })).toBe('');
  expect(faultsOf({ final: { 0: [], 1: [] } })).toMatch('lost write');
  expect(faultsOf({ writes: [{ ...write, outcome: 'aborted' }] })).toMatch('phantom write');
  expect(faultsOf({ reads: [{ start: 6, end: 7, seen: { 0: [] } }] })).toMatch('stale read');
  expect(faultsOf({ reads: [{ start: 4, end: 6, seen: { 0: [0], 1: [] } }] })).toMatch('torn snapshot');
});
