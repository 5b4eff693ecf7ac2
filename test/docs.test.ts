// Runs the SQL in the manual, as CONTRIBUTING.md describes.
import fs from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { newDatabase, psql, runPostgresTool } from './support/programs.mjs';
import { hasPostgres, scratchFolder, startLab } from './support/servers.mjs';
import { lite } from './support/sources.mjs';

const read = (file) => (fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : '');
const blocksOf = (page) => [...read(`docs/${page}.md`).matchAll(/^```sql\n(.*?)^```/gms)].map(([, sql]) => sql);
const pages = fs.readdirSync('docs').flatMap((name) => /^(.*)\.md$/.exec(name)?.[1] ?? []);

describe.runIf(hasPostgres())('on a lab', () => {
  const folder = scratchFolder();
  let lab;
  beforeAll(async () => {
    lite(`${folder}/catalogue.db`, 'CREATE TABLE product (id INTEGER PRIMARY KEY, price INTEGER, weight REAL)');
    lite(`${folder}/shop.db`, 'CREATE TABLE maker (name TEXT)');
    lab = await startLab();
  });
  afterAll(() => lab.remove().then(() => fs.rmSync(folder, { recursive: true })));

  /** Files, hosts and numbers of nodes that a page makes up become this test's own. */
  const local = (sql) =>
    sql
      .replace(/'(\w+\.db|\/backups\/\w+)'/g, `'${folder}/$1'`)
      .replace(/host '[\w.]+'/g, `host '127.0.0.1', port '${lab.port}'`)
      .replace(/parity = '\d\+\d'/g, "parity = '2+1'");

  test("the README's transcript is what psql prints", async () => {
    const transcript = /^```\n(postgres=# .*?)^```/ms.exec(read('README.md'))[1];
    const typed = transcript.match(/(?<=^postgres=# ).*/gm).join('\n');
    const printed = await runPostgresTool('psql', ['-XqAt', '-v', 'ON_ERROR_STOP=1', lab.url], typed);
    expect(printed).toBe(transcript.replace(/^postgres=# .*\n/gm, ''));
  });

  test.each(pages.filter((page) => blocksOf(page).length > 0))('the SQL of %s.md runs', async (page) => {
    const script = [read(`test/docs/${page}.sql`), ...blocksOf(page), "SELECT 'the end'"].join('\n');
    expect(await psql(await newDatabase(lab), local(script))).toContain('the end');
  });
});

test.each(['README.md', 'CONTRIBUTING.md', ...pages.map((page) => `docs/${page}.md`)])(
  '%s links to files that exist',
  (file) => {
    const targets = [...read(file).matchAll(/\]\(([\w./-]+)[#)]/g)].map(([, target]) => file.replace(/[^/]*$/, target));
    expect(targets.filter((target) => !fs.existsSync(target))).toEqual([]);
  },
);
