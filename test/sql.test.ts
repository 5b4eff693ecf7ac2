// The answers in test/sql are PostgreSQL's: `npx vitest run test/sql.test.ts -u -t PostgreSQL` records them.
import fs from 'node:fs';
import path from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { runScript, scriptsIn } from './support/scripts.ts';
import { connect, hasPostgres, startLab, startPostgres, startServer } from './support/servers.mjs';

const scripts = scriptsIn('test/sql');

describe.runIf(hasPostgres())('PostgreSQL', () => {
  let server;
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server.remove());
  test.each(scripts)('%s', async (file) => {
    await expect(await runScript(server, file)).toMatchFileSnapshot(path.resolve(file));
  });
});

async function throughLastNode() {
  const lab = await startLab({ args: ['--table-defaults', 'fragments = 4'] });
  return { ...lab, connect: (database) => connect(lab.nodes.at(-1).port, database) };
}

describe.each([
  ['one node', startServer],
  ['three nodes', throughLastNode],
])('%s', (_, start) => {
  let server;
  beforeAll(async () => {
    server = await start();
  });
  afterAll(() => server.remove());
  test.each(scripts)('%s', async (file) => {
    expect(await runScript(server, file)).toBe(fs.readFileSync(file, 'utf8'));
  });
});
