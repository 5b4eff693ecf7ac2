// Installs the last commit as a user would, from a git URL and from `npm pack`, and runs each installed command far from
// the checkout. It needs the registry, and may compile SQLite, which takes minutes.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import manifest from '../../package.json' with { type: 'json' };
import { run } from '../support/programs.mjs';
import { freePort, scratchFolder, startLab, startServer } from '../support/servers.mjs';
import { lite } from '../support/sources.mjs';

const folder = scratchFolder();
const at = (name) => path.join(folder, name);
const inFolder = (cwd, program, ...args) =>
  execFileSync(program, args, { cwd, stdio: ['ignore', 'inherit', 'inherit'] });

async function tryOut(program) {
  assert.equal(await run(program, ['--version']), `${manifest.version}\n`);
  assert.match(await run(program, ['--help']), /\nExamples:\n/);

  const httpPort = await freePort();
  const server = await startServer({ program, args: ['--attach', at('shop.db'), `--http-port=${httpPort}`] });
  assert.equal(await (await server.connect()).value('SELECT sum(price) FROM shop.product'), '12');
  assert.match(await (await fetch(`http://127.0.0.1:${httpPort}/`)).text(), /<html/);
  await server.remove();

  const lab = await startLab({ program });
  const client = await lab.connect();
  await client.query('CREATE TABLE t WITH (fragments = 3) AS SELECT generate_series(1, 100) n');
  assert.equal(await client.value('SELECT sum(n) FROM t'), '5050');
  await lab.remove();

  assert.match(await run(program, ['demo', '--pause=0']), /this answer is partial/);
  console.log(`${program} works`);
}

lite(at('shop.db'), 'CREATE TABLE product (price INTEGER); INSERT INTO product VALUES (5), (7)');
inFolder(folder, 'git', 'clone', '--quiet', fileURLToPath(new URL('../..', import.meta.url)), 'clone');

fs.mkdirSync(at('project'));
fs.writeFileSync(at('project/package.json'), '{}');
inFolder(at('project'), 'npm', 'install', `git+${pathToFileURL(at('clone'))}`);
await tryOut(at('project/node_modules/.bin/skerry'));

// Packing needs only the bundler, and the SQLite that was just compiled serves again.
inFolder(at('clone'), 'npm', 'ci', '--ignore-scripts');
inFolder(at('clone'), 'npm', 'pack', '--silent', `--pack-destination=${folder}`);
fs.rmSync(at('clone'), { recursive: true });
inFolder(
  folder,
  'npm',
  'install',
  '--global',
  '--ignore-scripts',
  '--prefix=global',
  `./skerry-${manifest.version}.tgz`,
);
const SQLITE = 'node_modules/better-sqlite3/build';
fs.cpSync(at(`project/${SQLITE}`), at(`global/lib/node_modules/skerry/${SQLITE}`), { recursive: true });
await tryOut(at('global/bin/skerry'));
fs.rmSync(folder, { recursive: true });
