// Grouping one side of a join first gives PostgreSQL's answers, and is done only where it is sound.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hasPostgres, startPostgres, startServer } from './support/servers.mjs';

/** Some shops have no sale, some sales no shop, and two shops share each code. */
const TABLES = `CREATE TABLE shop (id int PRIMARY KEY, code int, town text);
  CREATE TABLE sale (code int, n int, price numeric(7,2));
  INSERT INTO shop SELECT n, nullif(n / 2, 3), 'town ' || n % 7 FROM generate_series(1, 100) n;
  INSERT INTO sale SELECT nullif(n % 60 + 10, 20), CASE WHEN n % 60 > 50 THEN 2000000000 WHEN n % 60 <> 7 THEN n END, n % 999 / 4.0
    FROM generate_series(1, 60000) n;
  ANALYZE`;
const ALL = 'count(*), count(n), sum(n), sum(price * 2), min(price), max(n)';

describe.runIf(hasPostgres())('an aggregate over a join', () => {
  let servers;
  let clients;
  beforeAll(async () => {
    servers = await Promise.all([startServer(), startPostgres({ fsync: 'off', jit: 'off' })]);
    clients = await Promise.all(servers.map((server) => server.connect()));
    await Promise.all(clients.map((client) => client.query(TABLES)));
  }, 120_000);
  afterAll(() => Promise.all(servers.map((server) => server.remove())));

  test.each([
    [2, `SELECT id, ${ALL} FROM shop LEFT JOIN sale USING (code) GROUP BY id`],
    [2, `SELECT town, sale.code, ${ALL} FROM sale JOIN shop USING (code) GROUP BY 1, 2`],
    [2, `SELECT ${ALL} FROM shop JOIN sale ON sale.code = shop.code + 1000`],
    [2, `SELECT town, ${ALL} FROM shop LEFT JOIN sale ON sale.code = shop.code AND id > 50 GROUP BY 1`],
    [1, 'SELECT town, sum(n * 2) FROM shop JOIN sale USING (code) GROUP BY 1'],
    [1, 'SELECT id, sum(coalesce(price, 1)) FROM shop LEFT JOIN sale USING (code) GROUP BY 1'],
    [1, 'SELECT town, count(DISTINCT price) FROM shop JOIN sale USING (code) GROUP BY 1'],
  ])('takes %i step(s): %s', async (steps, sql) => {
    const [got, want] = await Promise.all(clients.map(async (client) => (await client.rows(sql)).map(String).sort()));
    expect(got).toEqual(want);
    expect(String(await clients[0].rows(`EXPLAIN ${sql}`)).match(/Aggregate/g)).toHaveLength(steps);
  });
});
