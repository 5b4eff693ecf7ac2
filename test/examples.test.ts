import fs from 'node:fs';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { newDatabase, psql, run } from './support/programs.mjs';
import { hasPostgres, scratchFolder, startLab, startPostgres, startServer } from './support/servers.mjs';

const scriptOf = (name) => fs.readFileSync(`examples/${name}.sql`, 'utf8');

describe.runIf(hasPostgres())('examples', () => {
  const files = scratchFolder();
  afterAll(() => fs.rmSync(files, { recursive: true }));

  test('of attached files, on the server that each asks for', async () => {
    await run(process.execPath, ['examples/make-files.mjs', files]);
    for (const name of ['tenants', 'memex']) {
      const flags = /skerry serve (.*)/.exec(scriptOf(name))[1];
      const server = await startServer({
        args: flags.replaceAll("'", '').replaceAll('files/', `${files}/`).split(' '),
      });
      onTestFinished(server.remove);
      await expect(await psql(server.url, scriptOf(name))).toMatchFileSnapshot(`../examples/${name}.out`);
    }
  });

  test('on three nodes, which print what PostgreSQL does without the storage options', async () => {
    const [lab, postgres] = await Promise.all([startLab(), startPostgres()]);
    onTestFinished(() => Promise.all([lab.remove(), postgres.remove()]));
    for (const name of ['link-graph', 'matrix']) {
      const printed = await psql(await newDatabase(lab), scriptOf(name));
      expect(printed).toBe(await psql(await newDatabase(postgres), scriptOf(name).replace(/WITH \(.*\);/g, ';')));
      await expect(printed).toMatchFileSnapshot(`../examples/${name}.out`);
    }
  });
});
