// Every release must open the data folders that earlier ones wrote. See test/fixtures/write.mjs.
import fs from 'node:fs';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { answerTo } from './fixtures/contents.mjs';
import { run } from './support/programs.mjs';
import { eventually, scratchFolder, startLab, startServer } from './support/servers.mjs';

const fixtures = fs.readdirSync('test/fixtures').filter((name) => name.endsWith('.tar.gz'));

test.each(fixtures)('%s opens with all that it held', async (name) => {
  const [, format, kind] = /^(format-\d+)-(\w+)/.exec(name);
  const data = scratchFolder();
  await run('tar', ['-xzf', `test/fixtures/${name}`, '-C', data]);
  const server = await { node: startServer, lab: startLab }[kind]({ data });
  onTestFinished(() => server.remove());
  const client = await server.connect();

  // A lab answers before all of its nodes have opened their stores. Nothing has scanned the table, so no copy is new.
  await eventually(
    async () => (await client.rows("SELECT FROM skerry.column_copies WHERE table_name = 'sale'")).length,
  );
  const recorded = fs.readFileSync(`test/fixtures/${format}.answers`, 'utf8').trim().split('\n');
  for (const [sql, answer] of recorded.map((line) => JSON.parse(line)))
    expect(await answerTo(client, sql), sql).toEqual(answer);
  for (const table of ['samples', 'shop.customer', 'shop.sale', 'shop.word', 'shop.old_event', 'shop.bulk'])
    expect(await client.rows('SELECT * FROM skerry.check_table($1)', [table]), table).toEqual([]);

  const ann = new pg.Client({
    host: '127.0.0.1',
    port: server.port,
    user: 'ann',
    password: 'kept secret',
    database: 'postgres',
  });
  await ann.connect();
  expect((await ann.query('SHOW work_mem')).rows).toEqual([{ work_mem: '7MB' }]);
  await ann.end();
});
