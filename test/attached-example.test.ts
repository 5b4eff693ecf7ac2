// The worked example of docs/sources.md, run as it is written there.
import fs from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { hasPostgres, scratchFolder, startPostgres, startServer } from './support/servers.mjs';
import { lite, talkTo } from './support/sources.mjs';

const SALE = 'CREATE TABLE sale (product INTEGER, customer INTEGER, quantity INTEGER, at DATETIME)';

test.runIf(hasPostgres())('the example joins a file, a glob, a server and an own table', async () => {
  const folder = scratchFolder();
  onTestFinished(() => fs.rmSync(folder, { recursive: true }));
  lite(
    path.join(folder, 'shop.db'),
    'CREATE TABLE product (id INTEGER PRIMARY KEY, price INTEGER); INSERT INTO product VALUES (1, 10), (2, 25)',
  );
  for (const [site, rows] of Object.entries({
    leeds: "(1, 1, 3, '2024-02-01'), (2, 1, 2, '2024-03-01 09:30'), (2, 2, 9, '2024-03-01'), (1, 1, 7, '2023-12-31')",
    york: "(2, 1, 4, '2024-01-01')",
  })) {
    lite(path.join(folder, `sites/${site}.db`), `${SALE}; INSERT INTO sale VALUES ${rows}`);
  }
  const crm = await startPostgres();
  onTestFinished(crm.remove);
  const owner = await crm.connect();
  await owner.query("CREATE TABLE customer AS SELECT * FROM (VALUES (1, 'trade'), (2, 'retail')) AS c (id, segment)");
  await owner.end();
  const targets = [path.join(folder, 'shop.db'), `sales=${path.join(folder, 'sites/*.db')}`, `crm=${crm.url}`];
  const server = await startServer({ args: targets.flatMap((target) => ['--attach', target]) });
  onTestFinished(server.remove);

  const db = await talkTo(server);
  const page = fs.readFileSync(new URL('../docs/sources.md', import.meta.url), 'utf8');
  const [, , report] = await db.query(/```sql\n(.*?)```/s.exec(page)[1]);
  expect(report.rows.map((row) => Object.values(row).join('|')).sort()).toEqual(['leeds|80|500', 'york|100|200']);
  expect(await db.lines('SELECT count(*) FROM sale_2024')).toEqual(['4']);
  await db.end();
});
