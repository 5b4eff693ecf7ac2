import { expect, test } from 'vitest';
import { FUZZERS, fuzz } from './fuzz/index.ts';

// `npm run soak -- fuzz` tries a million of each.
test.each(Object.keys(FUZZERS))('spoilt input is refused or handled whole: %s', async (name) => {
  const { outcomes, faults } = await fuzz(FUZZERS[name], 3000);
  expect(faults).toEqual([]);
  expect(outcomes.rearranged).toBeUndefined();
  expect(Object.keys(outcomes).length).toBeGreaterThan(1);
});
