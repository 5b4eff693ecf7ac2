// A sample of `npm run soak -- cancelling`. The bound is on CPU time, and leaves room for a machine whose caches are shared.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { HUGE, LONG, metered, tablesFor } from './support/busy.mjs';
import { startLab } from './support/servers.mjs';

let lab;
beforeAll(async () => {
  lab = await metered((options) => startLab({ ...options, args: ['--nodes', '2'] }));
  await lab.client.query(tablesFor(20_000));
});
afterAll(() => lab.remove());

const ENDLESS = [
  'a cross join',
  'endless recursion',
  'long numerics',
  'short documents',
  'arrays',
  'an empty loop',
  'a recursive function',
  'an insert',
  'COPY out',
];

test.each(ENDLESS)('%s stops within 200 ms of a CancelRequest', async (name) => {
  const { outcome, toStop } = await lab.interrupt(LONG[name], 300);
  expect(outcome).toBe('cancelled');
  expect(toStop).toBeLessThan(200);
});

test('statement_timeout stops the work of every node', async () => {
  const { outcome, afterwards } = await lab.interrupt(
    `SET LOCAL statement_timeout = 300; ${LONG['short documents']}`,
    10_000,
  );
  expect(outcome).toBe('cancelled');
  expect(afterwards).toBeLessThan(200);
});

test('one call on megabytes stops within 200 ms too', async () => {
  const { outcome, toStop } = await lab.interrupt(
    `SET LOCAL statement_timeout = 50; ${HUGE['to_tsvector(s) of 4 MB']}`,
    10_000,
  );
  expect(outcome).toBe('cancelled');
  expect(toStop).toBeLessThan(200);
});

test('statement_timeout stops the planning of a huge statement', async () => {
  const branches = Array.from({ length: 1000 }, (_, i) => `SELECT s FROM big JOIN docs USING (id) WHERE k = ${i}`);
  const { outcome, longest } = await lab.interrupt(
    `SET LOCAL statement_timeout = 100; ${branches.join(' UNION ALL ')}`,
    10_000,
  );
  expect(outcome).toBe('cancelled');
  expect(longest).toBeLessThan(200);
});
