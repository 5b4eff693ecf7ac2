// Sources through a cluster: a file lies on one node, and every node answers for it.
import fs from 'node:fs';
import path from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { connect, hasPostgres, PASSWORD, scratchFolder, startLab, startPostgres } from './support/servers.mjs';
import { lite, liteRows, talkTo } from './support/sources.mjs';

const folder = scratchFolder();
let lab;
let clients;

beforeAll(async () => {
  lab = await startLab();
  clients = await Promise.all(lab.nodes.map(({ port }) => talkTo({ connect: () => connect(port) })));
  await clients[0].query(`CREATE TABLE sale (id int PRIMARY KEY, item int) WITH (fragments = 6);
    INSERT INTO sale SELECT n, n % 3 FROM generate_series(1, 30) n`);
});
afterAll(async () => {
  await lab.remove();
  fs.rmSync(folder, { recursive: true });
});

/** `item` starts as (1, 'nut') and (2, 'bolt'). Each node joins it, imports it, and writes to it. */
async function useThroughEachNode(item) {
  for (const [i, db] of clients.entries()) {
    const joined = `SELECT name, count(*) FROM sale s JOIN ${item} i ON i.id = s.item GROUP BY 1 ORDER BY 1`;
    expect(await db.bothWays(joined)).toEqual(['bolt|10', 'nut|10']);
    await db.query(`CREATE TABLE imported AS SELECT * FROM ${item} WHERE id < 10`);
    expect(await db.lines('SELECT * FROM imported ORDER BY id')).toEqual(['1|nut', '2|bolt']);
    await db.query('DROP TABLE imported');
    await db.query(`BEGIN; DELETE FROM ${item}`);
    expect(await db.lines(`SELECT count(*) FROM ${item}`)).toEqual(['0']);
    await db.query('ROLLBACK');
    await db.query(`INSERT INTO ${item} VALUES (${10 + i}, 'new')`);
    await db.query(`UPDATE ${item} SET name = 'by n${i + 1}' WHERE name = 'new'`);
  }
}
const ITEMS = "CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO item VALUES (1, 'nut'), (2, 'bolt')";
const NAMES = 'SELECT name FROM item ORDER BY id';
const WRITTEN = ['nut', 'bolt', 'by n1', 'by n2', 'by n3'];

test('a file on one node is joined, imported and written through each', async () => {
  const file = path.join(folder, 'shop.db');
  lite(file, ITEMS);
  await clients[0].attach('shop', file, ", node 'n2', writable 'true'");
  await useThroughEachNode('shop.item');
  expect(liteRows(file, NAMES).flat()).toEqual(WRITTEN);
});

test.runIf(hasPostgres())('a PostgreSQL server is joined, imported and written through each node', async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.remove);
  const remote = await talkTo(postgres);
  await remote.query(ITEMS);
  await clients[0].query(`CREATE SERVER crm FOREIGN DATA WRAPPER postgres_fdw
      OPTIONS (host '127.0.0.1', port '${postgres.port}', dbname 'postgres', writable 'true');
    CREATE USER MAPPING FOR PUBLIC SERVER crm OPTIONS (user 'postgres', password '${PASSWORD}');
    CREATE SCHEMA crm; IMPORT FOREIGN SCHEMA public FROM SERVER crm INTO crm`);
  await useThroughEachNode('crm.item');
  expect(await remote.lines(NAMES)).toEqual(WRITTEN);
  await remote.end();
});
