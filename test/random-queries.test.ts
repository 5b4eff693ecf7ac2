import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { disagreements, randomTables } from './support/random-queries.mjs';
import { hasPostgres, startLab, startPostgres, startServer } from './support/servers.mjs';

describe.runIf(hasPostgres())('random queries get the answers that PostgreSQL gives', () => {
  let postgres;
  let expected;
  beforeAll(async () => {
    postgres = await startPostgres({ fsync: 'off', jit: 'off' });
    expected = await postgres.connect();
    for (const sql of randomTables(1)) await expected.query(sql);
  });
  afterAll(() => postgres.remove());

  test.each([
    ['on one node', startServer, 0, 2000],
    ['on three nodes', () => startLab({ args: ['--table-defaults', 'fragments = 4'] }), 10_000, 500],
  ])('%s', { timeout: 300_000 }, async (_, start, firstSeed, count) => {
    const server = await start();
    try {
      const actual = await server.connect();
      for (const sql of randomTables(1)) await actual.query(sql);
      expect(await disagreements(expected, actual, firstSeed, count)).toEqual([]);
    } finally {
      await server.remove();
    }
  });
});
