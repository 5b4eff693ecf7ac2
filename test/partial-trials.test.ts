import { expect, test } from 'vitest';
import { runTrials } from './support/partial-trials.mjs';

test('labels, exact rows and bounds are true of the full answer', async () => {
  const seen = await runTrials(1, 2000);
  for (const count of Object.values(seen)) expect(count).toBeGreaterThan(5);
}, 600_000);
